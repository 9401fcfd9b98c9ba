"""Stitching faults: steps in exposure, and lines broken or doubled by parallax."""
