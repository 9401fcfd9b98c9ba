"""A JPEG as it was, with only the changed blocks replaced.

jpeglib's own classes copy the original to a temporary file, and its handling of metadata can crash. So its two
coefficient functions are called directly, on a stream without metadata, in a file that has no name.
"""

import ctypes
import io
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import JpegImagePlugin

from pano_cli.atomic import staged
from pano_cli.files.jpeg import with_metadata
from pano_cli.files.metadata import Metadata

TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
DCT = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T
_libjpeg = threading.Lock()  # jpeglib keeps its state in globals


def can_patch() -> bool:
    """jpeglib has no wheel for Linux on Arm, so it is not installed there."""
    return find_spec("jpeglib") is not None


@dataclass
class Patch:
    """New content for some blocks of a JPEG. It is small, so that the decoded picture can be let go before `apply`."""

    original: bytes
    size: tuple[int, int]  # rows and columns of pixels
    grids: list[list[int]]  # for each component: rows and columns of blocks
    blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # for each component: rows, columns, samples

    @classmethod
    def between(cls, original: bytes, pixels: np.ndarray, changed: np.ndarray) -> "Patch":
        """`pixels` and `changed` are as the file stores them, before any EXIF rotation."""
        sampling = [layer[1:3] for layer in JpegImagePlugin.JpegImageFile(io.BytesIO(original)).layer]
        sizes = (np.max(sampling, axis=0) // sampling * 8).tolist()
        height, width = changed.shape
        grids = [[-(-height // down), -(-width // across)] for across, down in sizes]
        blocks = [_changed_blocks(pixels, changed, across, down, n) for n, (across, down) in enumerate(sizes)]
        return cls(original, (height, width), grids, blocks)

    def apply(self, metadata: Metadata) -> list[bytes | memoryview]:
        import jpeglib
        from jpeglib._bind import CJpegLib

        planes = [np.zeros((*grid, 8, 8), np.int16) for grid in self.grids]
        pointers = [*map(_pointer, planes), None, None, None][:4]
        tables, table_numbers = np.zeros((4, 8, 8), np.uint16), np.zeros(4, np.int16)
        with _libjpeg, jpeglib.version("turbo210"), _unnamed() as source, _unnamed() as result:
            source.write_bytes(self.original)
            CJpegLib.read_jpeg_dct(_rewound(source), *pointers, _pointer(tables), _pointer(table_numbers))
            for plane, number, (rows, columns, samples) in zip(planes, table_numbers, self.blocks, strict=False):
                for at in range(0, len(rows), 4096):
                    part = slice(at, at + 4096)
                    spectra = DCT @ samples[part].astype(np.float32) @ DCT.T
                    plane[rows[part], columns[part]] = np.rint(spectra / tables[number])
            CJpegLib.write_jpeg_dct(
                *(_rewound(source), str(result), *pointers),
                image_dims=(ctypes.c_int * 2)(*self.size),
                in_color_space=len(planes),  # libjpeg happens to number grey 1 and YCbCr 3
                in_components=len(planes),
                quality=-1,
                num_markers=0,
                flags=[],
                # None takes them from the source.
                **dict.fromkeys(("block_dims", "samp_factor", "qt", "quant_tbl_no")),
                **dict.fromkeys(("marker_types", "marker_lengths", "markers")),
            )
            return with_metadata(Path(_rewound(result)).read_bytes(), metadata)


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


@contextmanager
def _unnamed() -> Iterator[Path]:
    """A path to a file that is in no folder, so that not even a kill leaves it behind. Windows has no such path."""
    if os.name == "nt":
        with staged(Path(tempfile.gettempdir())) as path:
            yield path
    else:
        with tempfile.TemporaryFile() as file:
            yield Path(f"/dev/fd/{file.fileno()}")


def _rewound(path: Path) -> str:
    """On macOS, everyone who opens a path under /dev/fd shares one position in the file."""
    with path.open("rb", buffering=0) as file:
        file.seek(0)
    return str(path)


def _changed_blocks(
    pixels: np.ndarray, changed: np.ndarray, across: int, down: int, component: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One component's blocks, each `across` by `down` pixels: rows, columns, and samples centred on zero."""
    height, width = changed.shape
    strips = np.array([changed[top : top + down].any(0) for top in range(0, height, down)])
    rows, columns = np.nonzero(np.logical_or.reduceat(strips, np.arange(0, width, across), 1))
    samples = np.empty((len(rows), 8, 8), np.float16)
    for row, first, count in zip(*np.unique(rows, return_index=True, return_counts=True), strict=True):
        xs = (columns[first : first + count, None] * across + np.arange(across)).ravel()
        strip = pixels[row * down : (row + 1) * down].take(xs, 1, mode="clip").take(range(down), 0, mode="clip")
        plane = strip - np.float32(128)
        plane = cv2.transform(plane, TO_YCBCR[component : component + 1]) if plane.shape[2] == 3 else plane
        plane = cv2.resize(plane, (8 * count, 8), interpolation=cv2.INTER_AREA)
        samples[first : first + count] = plane.reshape(8, -1, 8).swapaxes(0, 1)
    return rows, columns, samples
