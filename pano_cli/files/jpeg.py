"""Writing JPEG: afresh, or as the original with only the changed blocks replaced."""

import io
import struct
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from pano_cli.errors import PanoError
from pano_cli.files.metadata import Metadata

SEGMENT = 65533  # bytes that one can hold
LONGEST_SIDE = 65500
TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
DCT = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T
_libjpeg = threading.Lock()  # jpeglib keeps its state in globals


def encode(pixels: np.ndarray, metadata: Metadata, quality: int) -> list[bytes | memoryview]:
    if max(pixels.shape) > LONGEST_SIDE:
        raise PanoError(f"JPEG holds {LONGEST_SIDE} pixels a side at most: choose another --format")
    space, sampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "444" if quality > 95 else "420")
    return with_metadata(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, space, sampling), metadata)


def with_metadata(file: bytes, metadata: Metadata) -> list[bytes | memoryview]:
    """`file` has none yet."""

    def segment(marker: int, name: str, header: bytes, body: bytes) -> bytes:
        if len(header) + len(body) > SEGMENT:
            raise PanoError(f"its {name} is too long for JPEG ({len(body)} bytes): choose --format png or tif")
        return body and struct.pack(">BBH", 0xFF, marker, len(header) + len(body) + 2) + header + body

    parts = [metadata.icc[at : at + SEGMENT - 14] for at in range(0, len(metadata.icc), SEGMENT - 14)]
    resource = b"Photoshop 3.0\x008BIM" + struct.pack(">HHI", 0x0404, 0, len(metadata.iptc))
    segments = [
        segment(0xE1, "EXIF", b"Exif\0\0", metadata.exif),
        segment(0xE1, "XMP", b"http://ns.adobe.com/xap/1.0/\0", metadata.xmp),
        *(segment(0xE2, "profile", b"ICC_PROFILE\0" + bytes([n, len(parts)]), part) for n, part in enumerate(parts, 1)),
        segment(0xED, "IPTC record", resource, metadata.iptc + bytes(len(metadata.iptc) % 2)),
        segment(0xFE, "comment", b"", metadata.comment),
    ]
    start = 4 + int.from_bytes(file[4:6]) if file[2:4] == b"\xff\xe0" else 2  # JFIF must come first
    return [file[:start], *segments, memoryview(file)[start:]]


@dataclass
class Patch:
    """New content for some blocks of a JPEG. It is small, so that the decoded picture can be let go before `apply`."""

    original: bytes
    blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # for each component: rows, columns, samples

    @classmethod
    def between(cls, original: bytes, pixels: np.ndarray, changed: np.ndarray) -> "Patch":
        """`pixels` and `changed` are as the file stores them, before any EXIF rotation."""
        from PIL import JpegImagePlugin

        sampling = [layer[1:3] for layer in JpegImagePlugin.JpegImageFile(io.BytesIO(original)).layer]
        finest = np.max(sampling, axis=0)
        blocks = []
        for component, factors in enumerate(sampling):
            across, down = (finest // factors * 8).tolist()
            found = [
                _changed_blocks(pixels, changed, top, across, down, component) for top in range(0, len(pixels), down)
            ]
            rows, columns, samples = (np.concatenate(part) for part in zip(*found, strict=True))
            blocks.append((rows, columns, samples))
        return cls(original, blocks)

    def apply(self, metadata: Metadata) -> list[bytes | memoryview]:
        import jpeglib

        with _libjpeg, tempfile.TemporaryDirectory() as folder, jpeglib.version("turbo210"):
            (path := Path(folder, "picture.jpg")).write_bytes(self.original)
            file = jpeglib.read_dct(str(path))
            for index, (name, (rows, columns, samples)) in enumerate(zip(("Y", "Cb", "Cr"), self.blocks, strict=False)):
                coefficients = getattr(file, name)
                coefficients[rows, columns] = np.rint(
                    DCT @ samples @ DCT.T / file.qt[file.quant_tbl_no[index]].astype(np.float32)
                )
                setattr(file, name, coefficients.view(_Uncopied))
            file.markers = []
            file.write_dct(str(path))
            return with_metadata(path.read_bytes(), metadata)


def _changed_blocks(
    pixels: np.ndarray, changed: np.ndarray, top: int, across: int, down: int, component: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One row of one component's blocks, each `across` by `down` pixels, centred on zero as the DCT takes them."""
    width = pixels.shape[1]
    columns = np.flatnonzero(np.logical_or.reduceat(changed[top : top + down].any(0), np.arange(0, width, across)))
    if not len(columns):
        return columns, columns, np.empty((0, 8, 8), np.float16)
    xs = np.minimum(columns[:, None] * across + np.arange(across), width - 1).ravel()
    strip = pixels[top : top + down].take(xs, 1).take(range(down), 0, mode="clip").astype(np.float32) - 128
    plane = cv2.transform(strip, TO_YCBCR[component : component + 1]) if strip.shape[2] == 3 else strip
    plane = cv2.resize(plane, (8 * len(columns), 8), interpolation=cv2.INTER_AREA)
    return np.full(len(columns), top // down), columns, plane.reshape(8, -1, 8).swapaxes(0, 1).astype(np.float16)


class _Uncopied(np.ndarray):
    """jpeglib copies coefficients to cast them to the type that they have, which costs a large file 360 MB."""

    def astype(self, dtype: type) -> np.ndarray:  # type: ignore[override]
        return np.asarray(self, dtype)
