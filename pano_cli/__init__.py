"""Outpaint, repair and convert 360° photographs. The Python API is `pano_cli.workflows`."""

import os

__version__ = "0.2.0"

# Both libraries read these when they are imported, so it must be before any module of ours could do that.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
