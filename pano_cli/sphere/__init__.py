"""Projections as pixel <-> ray pairs, and one resampler between any two."""
