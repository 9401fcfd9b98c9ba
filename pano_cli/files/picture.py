"""A picture in memory."""

from dataclasses import dataclass

import numpy as np

from pano_cli.files.metadata import Metadata


@dataclass
class Picture:
    pixels: np.ndarray  # upright, (row, column, channel): grey or RGB, then maybe alpha; uint8, uint16 or float32
    metadata: Metadata
    format: str  # the one that results are written in by default
    lossy: bool = False
    jpeg: bytes = b""  # the file, if it is a JPEG whose blocks can be kept


def upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored pixels as EXIF's Orientation says to show them."""
    if orientation > 4:
        stored = stored.swapaxes(0, 1)
    return stored[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def as_stored(shown: np.ndarray, orientation: int) -> np.ndarray:
    return upright(shown, {6: 8, 8: 6}.get(orientation, orientation))
