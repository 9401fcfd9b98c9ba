"""A picture in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pano_cli.files import png
from pano_cli.files.colour import converted
from pano_cli.files.metadata import Metadata, is_for_grey


@dataclass
class Picture:
    pixels: np.ndarray  # upright, (row, column, channel): grey or RGB, then maybe alpha; uint8, uint16 or float32
    metadata: Metadata
    format: str  # the one that results are written in by default
    lossy: bool = False
    jpeg: bytes = b""  # the file without its metadata, if it is a JPEG whose blocks can be kept
    notes: list[str] = field(default_factory=list)  # what the user should hear about how it was read

    def converted(self, dtype: type, icc: bytes) -> Picture:
        """The same colours at another depth and under another profile."""
        pixels, metadata = converted(self.pixels, self.metadata.icc, dtype, icc), self.metadata
        if icc != metadata.icc:
            metadata = replace(metadata, icc=icc, png_chunks=png.without_colour(metadata.png_chunks), primaries=b"")
        return replace(self, pixels=pixels, metadata=metadata, jpeg=b"")


def in_one_colour_space(pictures: Sequence[Picture]) -> list[Picture]:
    """At the greatest depth among them, and under the profile of the first picture that has its kind of number."""
    depth = max((picture.pixels.dtype for picture in pictures), key=lambda dtype: dtype.itemsize)
    icc = next(picture.metadata.icc for picture in pictures if picture.pixels.dtype.kind == depth.kind)
    if is_for_grey(icc) and any(picture.metadata.icc != icc for picture in pictures):
        icc = b""
    return [picture.converted(depth.type, icc) for picture in pictures]


def upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored pixels as EXIF's Orientation says to show them."""
    if orientation > 4:
        stored = stored.swapaxes(0, 1)
    return stored[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def as_stored(shown: np.ndarray, orientation: int) -> np.ndarray:
    return upright(shown, {6: 8, 8: 6}.get(orientation, orientation))
