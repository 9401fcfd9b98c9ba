"""Writing JPEG: afresh, or as the original with only the changed blocks replaced."""

import hashlib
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
from pano_cli.files.xmp import Xmp

SEGMENT = 65533  # bytes that one can hold
XMP_ROOM = 65000
EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"  # then a 32-digit name, the whole length and this part's offset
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
    standard, extension = _split_xmp(metadata.xmp)
    name = _digest(extension).encode() + struct.pack(">I", len(extension))
    segments = [
        segment(0xE1, "EXIF", b"Exif\0\0", metadata.exif),
        segment(0xE1, "XMP", b"http://ns.adobe.com/xap/1.0/\0", standard),
        *(
            segment(0xE1, "XMP", EXTENSION + name + struct.pack(">I", at), extension[at : at + XMP_ROOM])
            for at in range(0, len(extension), XMP_ROOM)
        ),
        *(segment(0xE2, "profile", b"ICC_PROFILE\0" + bytes([n, len(parts)]), part) for n, part in enumerate(parts, 1)),
        segment(0xED, "IPTC record", resource, metadata.iptc + bytes(len(metadata.iptc) % 2)),
        segment(0xFE, "comment", b"", metadata.comment),
    ]
    start = 4 + int.from_bytes(file[4:6]) if file[2:4] == b"\xff\xe0" else 2  # JFIF must come first
    return [file[:start], *segments, memoryview(file)[start:]]


def whole_xmp(standard: bytes, segments: list[bytes]) -> bytes:
    """With the extension, in which a JPEG keeps the XMP that does not fit one segment."""
    parts = [part.removeprefix(EXTENSION) for part in segments if part.startswith(EXTENSION)]
    if not (parts := sorted(part for part in parts if part[:32] in standard)):
        return standard
    xmp = Xmp(standard)
    xmp.absorb(Xmp(b"".join(part[40:] for part in parts)))
    return xmp.packet()


def _split_xmp(packet: bytes) -> tuple[bytes, bytes]:
    if len(packet) <= XMP_ROOM:
        return packet, b""
    standard = Xmp(packet)
    extension = standard.split_off(XMP_ROOM - 2000).packet(wrapped=False)
    standard.write("xmpNote", {"HasExtendedXMP": _digest(extension)})
    return standard.packet(), extension


def _digest(extension: bytes) -> str:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()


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
        sizes = (finest // sampling * 8).tolist()
        return cls(
            original, [_changed_blocks(pixels, changed, across, down, n) for n, (across, down) in enumerate(sizes)]
        )

    def apply(self, metadata: Metadata) -> list[bytes | memoryview]:
        """Uses the patch up."""
        import jpeglib

        with _libjpeg, tempfile.TemporaryDirectory() as folder, jpeglib.version("turbo210"):
            (path := Path(folder, "picture.jpg")).write_bytes(self.original)
            file = jpeglib.read_dct(str(path))
            for index, name in enumerate(("Y", "Cb", "Cr")[: len(self.blocks)]):
                rows, columns, samples = self.blocks.pop(0)
                coefficients = getattr(file, name)
                steps = file.qt[file.quant_tbl_no[index]].astype(np.float32)
                for at in range(0, len(rows), 4096):
                    part = slice(at, at + 4096)
                    coefficients[rows[part], columns[part]] = np.rint(
                        DCT @ samples[part].astype(np.float32) @ DCT.T / steps
                    )
                setattr(file, name, coefficients.view(_Uncopied))
            del samples
            file.markers = []
            file.write_dct(str(path))
            return with_metadata(path.read_bytes(), metadata)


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


class _Uncopied(np.ndarray):
    """jpeglib copies coefficients to cast them to the type that they have, which costs a large file 360 MB."""

    def astype(self, dtype: type) -> np.ndarray:  # type: ignore[override]
        return np.asarray(self, dtype)
