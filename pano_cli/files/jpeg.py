"""JPEG: its segments, strict decoding, and writing afresh."""

import hashlib
import io
import re
import struct

import numpy as np
import simplejpeg
from PIL import Image

from pano_cli.errors import PanoError
from pano_cli.files.jpeg_bands import SCAN, SEQUENTIAL, in_bands
from pano_cli.files.metadata import Metadata
from pano_cli.files.xmp import Xmp, readable

SEGMENT = 65533  # bytes that one can hold
XMP_ROOM = 65000
EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"  # then a 32-digit name, the whole length and this part's offset
LONGEST_SIDE = 65500
MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # those that have a length
ADOBE = 0xEE
LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
HARMLESS_LEFT_OVER = 8  # bytes after the last block, as some encoders flush; damage leaves many more


def bare(file: bytes) -> bytes:
    """Only what decoding needs, with phones' quirks put right, so that any complaint of the decoder means damage."""
    kept, at, sequential = [file[:2]], 2, False
    while found := MARKER.search(file, at):
        marker, at = found[0][1], found.end() + int.from_bytes(file[found.end() : found.end() + 2])
        segment = file[found.start() : at]
        sequential |= marker in SEQUENTIAL
        if marker == SCAN:
            header = segment[:-3] + b"\0\x3f\0" if sequential else segment
            return b"".join([*kept, header, memoryview(file)[at:]])
        if marker < 0xE0 or (marker == ADOBE and segment[4:9] == b"Adobe"):
            kept.append(segment)
    raise ValueError("no picture data")


def decode(stream: bytes, mode: str, at_least: int) -> tuple[np.ndarray, bytes]:
    """The pixels of a `bare` stream, as grey, RGB or inks, and the stream without any padding at its end."""
    space = {"L": "GRAY", "CMYK": "CMYK"}.get(mode, "RGB")
    options = {"min_height": at_least, "min_width": at_least}
    try:
        pixels = simplejpeg.decode_jpeg(stream, space, **options)
    except ValueError as error:
        if left_over := LEFT_OVER.search(str(error)):
            end, count = stream.index(b"\xff\xd9", stream.index(b"\xff\xda")), int(left_over[1])
            if count > HARMLESS_LEFT_OVER and stream[end - count : end].strip(b"\0"):
                raise
            stream = stream[: end - count] + b"\xff\xd9"
            pixels = simplejpeg.decode_jpeg(stream, space, strict=False, **options)
        elif "subsampling" in str(error):  # a rare kind, which this decoder lacks
            return np.array(Image.open(io.BytesIO(stream))), stream
        else:
            raise
    return 255 - pixels if mode == "CMYK" else pixels, stream


def encode(pixels: np.ndarray, metadata: Metadata, quality: int) -> list[bytes | memoryview]:
    if max(pixels.shape) > LONGEST_SIDE:
        raise PanoError(f"JPEG holds {LONGEST_SIDE} pixels a side at most: choose another --format")
    space, sampling = ("GRAY", "Gray") if pixels.shape[2] == 1 else ("RGB", "444" if quality > 95 else "420")
    unit = 16 if sampling == "420" else 8

    def band(top: int, bottom: int) -> bytes:
        return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels[top:bottom]), quality, space, sampling)

    return with_metadata(in_bands(band, pixels.shape[1], len(pixels), (unit, unit)), metadata)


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
    xmp = Xmp(readable(standard)[0])
    xmp.absorb(Xmp(readable(b"".join(part[40:] for part in parts))[0]))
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
