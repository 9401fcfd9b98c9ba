"""PNG's chunks: the metadata that the codecs drop or only find after decoding."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files import colour
from pano_cli.files.embedded import holds_picture
from pano_cli.files.metadata import Metadata

GREY_ALPHA = 4
TEXT = (b"tEXt", b"zTXt", b"iTXt")
COLOUR = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
KEPT = (*TEXT, *COLOUR, b"pHYs")
LONGEST_TEXT = 1 << 26  # bytes, once inflated
XMP_KEY = b"XML:com.adobe.xmp"
HEADER_END = 33  # the signature and IHDR


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body), kind) + body + struct.pack(">I", zlib.crc32(kind + body))


def _chunks(data: bytes, at: int = 0) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's kind, and the whole of it."""
    while at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        yield kind, memoryview(data)[at : (at := at + length + 12)]


def split(data: bytes) -> tuple[bytes, bytes]:
    """The file without its pixels, with all metadata in front, and the chunks that are carried over as they are."""
    header: list[bytes | memoryview] = [data[:8]]
    kept: list[memoryview] = []
    for kind, whole in _chunks(data, 8):
        if kind == b"IEND":
            return b"".join([*header, chunk(b"IDAT", b""), chunk(b"IEND", b"")]), b"".join(kept)
        if kind not in (b"IDAT", b"fdAT", b"fcTL", b"acTL"):
            header.append(whole)
            if kind in KEPT and not bytes(whole[8:40]).startswith((XMP_KEY, b"Raw profile type")):
                kept.append(whole)
    raise PanoError("the file is truncated")


def without_colour(chunks: bytes) -> bytes:
    return b"".join(whole for kind, whole in _chunks(chunks) if kind not in COLOUR)


def without_pictures(chunks: bytes) -> bytes:
    return b"".join(whole for kind, whole in _chunks(chunks) if not holds_picture(_text(kind, bytes(whole[8:-4]))))


def _text(kind: bytes, body: bytes) -> bytes:
    text = body.partition(b"\0")[2]
    if kind == b"zTXt" or (kind == b"iTXt" and text.startswith(b"\1")):
        packed = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[-1]
        with suppress(zlib.error):
            return zlib.decompressobj().decompress(packed, LONGEST_TEXT)
    return text


def profile(chunks: bytes, icc: bytes, grey: bool) -> bytes:
    """What the colour chunks come to, in the order of precedence that the standard gives them."""
    bodies = {kind: bytes(whole[8:-4]) for kind, whole in _chunks(chunks)}
    if len(codes := bodies.get(b"cICP", b"")) == 4:
        return colour.profile_for_codes(codes[0], codes[1], grey)
    if icc or b"sRGB" in bodies:
        return icc
    primaries: tuple[float, ...] = colour.SRGB_PRIMARIES
    if len(corners := bodies.get(b"cHRM", b"")) == 32:  # white comes first
        primaries = tuple(np.roll(np.frombuffer(corners, ">u4"), -2) / 1e5)
    gamma = 1e5 / (int.from_bytes(bodies.get(b"gAMA", b"")) or 45455)
    like_srgb = abs(gamma - 2.2) < 0.03  # which is how programs write sRGB for readers that know no better
    if like_srgb and colour.is_srgb(primaries):
        return b""
    return colour.profile_for(primaries, None if like_srgb else gamma, grey)


def raw_profile(texts: dict, name: str) -> bytes:
    """A block as ImageMagick and GIMP store it: a name and a length, then hexadecimal."""
    block = bytes.fromhex("".join(texts.get(f"Raw profile type {name}", "").split()[2:]))
    if name == "iptc" and (resource := re.search(rb"8BIM\x04\x04\0\0(....)", block, re.DOTALL)):
        return block[resource.end() : resource.end() + int.from_bytes(resource[1])]
    return block


def encode(pixels: np.ndarray, metadata: Metadata) -> list[bytes | memoryview]:
    file, iptc = _without_metadata(pixels), metadata.iptc
    iptc_text = b"\niptc\n%8d\n%b\n" % (len(iptc), iptc.hex("\n", -36).encode())  # see `raw_profile`
    chunks = [
        metadata.xmp and chunk(b"iTXt", XMP_KEY + bytes(5) + metadata.xmp),
        metadata.icc and chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)),
        metadata.exif and chunk(b"eXIf", metadata.exif),
        iptc and chunk(b"tEXt", b"Raw profile type iptc\0" + iptc_text),
        metadata.comment and chunk(b"tEXt", b"Comment\0" + metadata.comment.replace(b"\0", b"")),
    ]
    return [file[:HEADER_END], *chunks, metadata.png_chunks, file[HEADER_END:]]


def _without_metadata(pixels: np.ndarray) -> memoryview:
    height, width, channels = pixels.shape
    if channels > 2:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if channels == 3 else cv2.COLOR_RGBA2BGRA)
    if channels != 2:
        return cv2.imencode(".png", pixels)[1].data
    # OpenCV writes no grey with alpha.
    rows = pixels.astype(pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    unfiltered = zlib.compress(np.pad(rows, ((0, 0), (1, 0))).data, 1)
    header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, GREY_ALPHA))
    return memoryview(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", unfiltered) + chunk(b"IEND", b""))
