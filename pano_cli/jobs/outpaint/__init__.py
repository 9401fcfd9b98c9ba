"""Growing photos into a whole sphere."""

from pano_cli.jobs.outpaint.mosaic import Photo
from pano_cli.jobs.outpaint.panorama import outpaint

__all__ = ["Photo", "outpaint"]
