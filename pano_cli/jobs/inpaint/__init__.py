"""Filling holes at the picture's own resolution."""

from pano_cli.jobs.inpaint.repair import inpaint

__all__ = ["inpaint"]
