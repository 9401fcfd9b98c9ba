"""EXIF as a TIFF stream. It is edited in place, because rewriting it breaks the offsets inside maker notes."""

import contextlib
import math
import re
import struct
from collections.abc import Iterator

from PIL import ExifTags, Image

Tag, Ifd = ExifTags.Base, ExifTags.IFD
EMBEDDED_JPEG = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef].*?\xff\xd9", re.DOTALL)
FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit


def parse(exif: bytes) -> Image.Exif:
    """The tags; none, if the stream is damaged."""
    tags = Image.Exif()
    try:
        tags.load(exif)
    except (SyntaxError, struct.error, OSError):
        return Image.Exif()
    return tags


def orientation(exif: bytes) -> int:
    value = parse(exif).get(Tag.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def refreshed(exif: bytes, width: int, height: int, turn: int = 1) -> bytes:
    """For new pixels: their size and orientation, and no thumbnail or preview of the old ones."""
    data = bytearray(EMBEDDED_JPEG.sub(lambda found: bytes(len(found[0])), exif))
    order = "<" if data[:2] == b"II" else ">"

    def number(code: str, at: int) -> int:
        return struct.unpack_from(order + code, data, at)[0]

    def entries(directory: int) -> Iterator[tuple[int, int, int]]:
        """Each entry's tag, its position and its value as one integer."""
        for at in range(directory + 2, directory + 2 + 12 * number("H", directory), 12):
            yield number("H", at), at, number("H" if number("H", at + 2) == 3 else "I", at + 8)

    values: dict[int, int] = {Tag.ImageWidth: width, Tag.ImageLength: height, Tag.Orientation: turn}
    values |= {Tag.ExifImageWidth: width, Tag.ExifImageHeight: height}
    with contextlib.suppress(struct.error):  # what can be read of a damaged stream is still kept
        first = number("I", 4)
        nested = [value for tag, _, value in entries(first) if tag == Ifd.Exif]
        link = first + 2 + 12 * number("H", first)
        thumbnail = number("I", link)
        struct.pack_into("I", data, link, 0)
        for directory in (first, *nested):
            for tag, at, _ in entries(directory):
                if tag in values:
                    code, kind = ("H2x", 3) if values[tag] < 2**16 else ("I", 4)
                    struct.pack_into(f"{order}HI{code}", data, at + 2, kind, 1, values[tag])
        raw = {tag: value for tag, _, value in entries(thumbnail)} if thumbnail else {}
        strip = slice(start := raw.get(Tag.StripOffsets, 0), start + raw.get(Tag.StripByteCounts, 0))
        data[strip] = bytes(len(data[strip]))
    return bytes(data)


def field_of_view(exif: bytes, width: int, height: int) -> tuple[float, str] | None:
    """Degrees across the upright picture, and what that rests on, if the lens data are plausible."""
    tags = parse(exif).get_ifd(Ifd.Exif)

    def positive(tag: int) -> float:
        try:
            return value if (value := float(tags[tag])) > 0 else 0.0
        except (KeyError, TypeError, ValueError):
            return 0.0

    widths = []  # of the picture, over the focal length
    if equivalent := positive(Tag.FocalLengthIn35mmFilm):
        widths.append((FULL_FRAME_DIAGONAL * width / math.hypot(width, height) / equivalent, "35 mm equivalent"))
    if (focal := positive(Tag.FocalLength)) and (resolution := positive(Tag.FocalPlaneXResolution)):
        # The resolution counts the pixels as shot, and the file may have been resized since.
        long_side = max(positive(Tag.ExifImageWidth), positive(Tag.ExifImageHeight)) or max(width, height)
        sensor = long_side / resolution * MM_PER_UNIT.get(int(positive(Tag.FocalPlaneResolutionUnit)), 25.4)
        if 2 <= sensor <= 60:
            widths.append((sensor * width / max(width, height) / focal, "focal length and focal plane"))
    fovs = ((math.degrees(2 * math.atan(ratio / 2)), f"EXIF {basis}") for ratio, basis in widths)
    return next((found for found in fovs if 5 <= found[0] <= 140), None)
