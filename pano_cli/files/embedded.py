"""Pictures hidden inside metadata. They show the scene before it was repaired, so none may be passed on."""

import re
import struct
from collections.abc import Iterator

# JPEG, PNG, GIF, WebP and TIFF. Some cameras overwrite a preview's first byte, so JPEG's is not asked for.
JPEG_START = re.compile(rb"\xd8\xff[\xc0-\xc4\xdb\xdd\xe0-\xef\xfe]")
PNG = re.compile(rb"\x89PNG\r\n\x1a\n.*?(?:IEND|\Z)", re.DOTALL)
AS_TEXT = re.compile(r"(?<![\w+/])(?:/9j/|iVBORw0KGg|R0lGOD|UklGR|SUkqA|TU0AK)[\w+/=\s\\]{60}")  # in Base64
# Records and datasets: a rasterised caption, and the preview's format, version and data. Records 7 to 9 are a file.
IPTC_PICTURES = {(2, 125), (2, 200), (2, 201), (2, 202)}
IPTC_LAST_TEXT_RECORD = 6


def blanked(block: bytes) -> bytearray:
    """With zeros over every JPEG and PNG, so that nothing else in it moves."""
    data = bytearray(PNG.sub(lambda found: bytes(len(found[0])), block))
    for start, end in _jpegs(block):
        data[start:end] = bytes(end - start)
    return data


def _jpegs(block: bytes) -> Iterator[tuple[int, int]]:
    """The segments are followed to the scan, because a preview may hold a thumbnail, whose end is not its own."""
    for found in JPEG_START.finditer(block):
        at = found.start() + 1
        while block[at : at + 1] == b"\xff" and block[at + 1 : at + 2] != b"\xda":
            at += 2 + int.from_bytes(block[at + 2 : at + 4])
        if block[at : at + 2] == b"\xff\xda":
            end = block.find(b"\xff\xd9", at)
            yield max(found.start() - 1, 0), end + 2 if end > 0 else len(block)


def holds_picture(block: bytes) -> bool:
    return bool(AS_TEXT.search(block.decode("latin-1"))) or blanked(block) != block


def iptc_without_pictures(record: bytes) -> bytes:
    kept, at = [], 0
    while record[at : at + 1] == b"\x1c" and at + 5 <= len(record):
        number, dataset, length = struct.unpack_from(">BBH", record, at + 1)
        start = at + 5
        if length & 0x8000:  # the rest says how many bytes the real length takes
            start += length & 0x7FFF
            length = int.from_bytes(record[at + 5 : start])
        whole, at = record[at : start + length], start + length
        if number <= IPTC_LAST_TEXT_RECORD and (number, dataset) not in IPTC_PICTURES and not holds_picture(whole):
            kept.append(whole)
    return b"".join(kept)
