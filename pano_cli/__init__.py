"""Outpaint, repair and convert 360° photographs. The Python API is in `pano_cli.jobs` and `pano_cli.sphere`."""

__version__ = "0.1.0"
