"""PNG's chunks: the metadata that the codecs drop or only find after decoding."""

import re
import struct
import zlib

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files.metadata import Metadata

GREY_ALPHA = 4
TEXT = (b"tEXt", b"zTXt", b"iTXt")
KEPT = (*TEXT, b"gAMA", b"cHRM", b"sRGB", b"cICP", b"pHYs")
XMP_KEY = b"XML:com.adobe.xmp"
HEADER_END = 33  # the signature and IHDR


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body), kind) + body + struct.pack(">I", zlib.crc32(kind + body))


def split(data: bytes) -> tuple[bytes, bytes]:
    """The file without its pixels, with all metadata in front, and the chunks that are carried over as they are."""
    header, at = [data[:8]], 8
    kept: list[bytes] = []
    while True:
        if at + 12 > len(data):
            raise PanoError("the file is truncated")
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            return b"".join([*header, chunk(b"IDAT", b""), chunk(b"IEND", b"")]), b"".join(kept)
        if kind not in (b"IDAT", b"fdAT", b"fcTL", b"acTL"):
            header.append(whole := data[at : at + length + 12])
            if kind in KEPT and not whole[8:].startswith((XMP_KEY, b"Raw profile type")):
                kept.append(whole)
        at += length + 12


def raw_profile(texts: dict, name: str) -> bytes:
    """A block as ImageMagick and GIMP store it: a name and a length, then hexadecimal."""
    block = bytes.fromhex("".join(texts.get(f"Raw profile type {name}", "").split()[2:]))
    if name == "iptc" and (resource := re.search(rb"8BIM\x04\x04\0\0(....)", block, re.DOTALL)):
        return block[resource.end() : resource.end() + int.from_bytes(resource[1])]
    return block


def encode(pixels: np.ndarray, metadata: Metadata) -> list[bytes | memoryview]:
    height, width, channels = pixels.shape
    if channels == 2:  # OpenCV writes no grey with alpha
        rows = np.pad(
            pixels.astype(pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1), ((0, 0), (1, 0))
        )
        header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, GREY_ALPHA))
        file = memoryview(
            b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows.data, 1)) + chunk(b"IEND", b"")
        )
    else:
        swapped = (
            cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if channels == 3 else cv2.COLOR_RGBA2BGRA)
            if channels > 1
            else pixels
        )
        file = cv2.imencode(".png", swapped)[1].data
    chunks = [
        metadata.icc and chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)),
        metadata.exif and chunk(b"eXIf", metadata.exif),
        metadata.xmp and chunk(b"iTXt", XMP_KEY + bytes(5) + metadata.xmp),
        metadata.iptc
        and chunk(
            b"tEXt",
            b"Raw profile type iptc\0\niptc\n%8d\n%b\n" % (len(metadata.iptc), metadata.iptc.hex("\n", -36).encode()),
        ),
        metadata.comment and chunk(b"tEXt", b"Comment\0" + metadata.comment.replace(b"\0", b"")),
    ]
    return [file[:HEADER_END], *chunks, metadata.png_chunks, file[HEADER_END:]]
