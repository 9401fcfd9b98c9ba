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
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import JpegImagePlugin

from pano_cli.atomic import staged
from pano_cli.files.jpeg_bands import in_bands

TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
DCT = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T
_libjpeg = threading.Lock()  # jpeglib keeps its state in globals


def can_patch() -> bool:
    """jpeglib has no wheel for Linux on Arm, so it is not installed there."""
    return find_spec("jpeglib") is not None


Blocks = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns and samples


class Coefficients:
    """A JPEG's quantised blocks, as its file holds them."""

    def __init__(self, original: bytes) -> None:
        import jpeglib
        from jpeglib._bind import CJpegLib

        (self.width, self.height), self.sizes = _block_sizes(original)
        grids = [(-(-self.height // down), -(-self.width // across)) for across, down in self.sizes]
        self.planes = [np.zeros((*grid, 8, 8), np.int16) for grid in grids]
        self.tables, self.table_numbers = np.zeros((4, 8, 8), np.uint16), np.zeros(4, np.int16)
        with _libjpeg, jpeglib.version("turbo210"), _unnamed() as source:
            source.write_bytes(original)
            CJpegLib.read_jpeg_dct(
                _rewound(source), *_pointers(self.planes), _pointer(self.tables), _pointer(self.table_numbers)
            )

    def patched(self, blocks: list[Blocks]) -> bytes:
        """The file, without metadata, once it has these blocks in each component."""
        import jpeglib

        for plane, number, (rows, columns, samples) in zip(self.planes, self.table_numbers, blocks, strict=False):
            for at in range(0, len(rows), 4096):
                part = slice(at, at + 4096)
                spectra = DCT @ samples[part].astype(np.float32) @ DCT.T
                plane[rows[part], columns[part]] = np.rint(spectra / self.tables[number])
        with _libjpeg, jpeglib.version("turbo210"):
            return in_bands(self._band, self.width, self.height, tuple(self.sizes.max(0).tolist()))

    def _band(self, top: int, bottom: int) -> bytes:
        from jpeglib._bind import CJpegLib

        downs = self.sizes[:, 1]
        planes = [plane[top // down : -(-bottom // down)] for plane, down in zip(self.planes, downs, strict=True)]
        sampling = (self.sizes.max(0) // self.sizes)[:, ::-1]
        shapes = {"image_dims": (bottom - top, self.width), "block_dims": [plane.shape[:2] for plane in planes]}
        with _unnamed() as result:
            CJpegLib.write_jpeg_dct(
                *(None, str(result), *_pointers(planes)),
                **{name: _pointer(np.array(shape, np.intc)) for name, shape in shapes.items()},
                samp_factor=_pointer(np.ascontiguousarray(sampling, np.intc)),
                in_color_space=len(planes),  # libjpeg happens to number grey 1 and YCbCr 3
                in_components=len(planes),
                # A table for each component, in slots of their own: jpeglib mixes up any other numbering.
                qt=_pointer(self.tables[self.table_numbers]),
                quality=-1,
                num_markers=0,
                flags=[],
                **dict.fromkeys(("quant_tbl_no", "marker_types", "marker_lengths", "markers")),
            )
            return Path(_rewound(result)).read_bytes()


def changed_blocks(original: bytes, pixels: np.ndarray, changed: np.ndarray) -> list[Blocks]:
    """Small, so that the decoded picture can then be let go. Both arrays are as stored, before any EXIF rotation."""
    sizes = _block_sizes(original)[1].tolist()
    return [_changed_blocks(pixels, changed, across, down, index) for index, (across, down) in enumerate(sizes)]


def _block_sizes(original: bytes) -> tuple[tuple[int, int], np.ndarray]:
    """The picture's width and height, and those of a block in each component."""
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(original))
    sampling = [layer[1:3] for layer in image.layer]
    return image.size, np.max(sampling, axis=0) // sampling * 8


def _pointers(planes: list[np.ndarray]) -> list[ctypes.c_void_p | None]:
    return [*map(_pointer, planes), None, None, None][:4]


def _pointer(array: np.ndarray) -> ctypes.c_void_p:
    return array.ctypes.data_as(ctypes.c_void_p)  # which keeps the array alive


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


def _changed_blocks(pixels: np.ndarray, changed: np.ndarray, across: int, down: int, component: int) -> Blocks:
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
        plane = cv2.resize(plane, (8 * int(count), 8), interpolation=cv2.INTER_AREA)
        samples[first : first + count] = plane.reshape(8, -1, 8).swapaxes(0, 1)
    return rows, columns, samples
