"""EXIF as a TIFF stream. It is edited in place, because rewriting it breaks the offsets inside maker notes."""

import contextlib
import math
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from PIL import ExifTags, Image

from pano_cli.files.embedded import blanked

Tag, Ifd = ExifTags.Base, ExifTags.IFD
SHORT, LONG = 3, 4
# Where a further directory keeps its picture, and how long each part is.
PICTURE_PARTS = {
    Tag.StripOffsets: Tag.StripByteCounts,
    Tag.TileOffsets: Tag.TileByteCounts,
    Tag.JpegIFOffset: Tag.JpegIFByteCount,
}
FULL_FRAME_DIAGONAL = math.hypot(36, 24)  # mm
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit


def parse(exif: bytes) -> Image.Exif:
    """The tags; none, if the stream is damaged."""
    tags = Image.Exif()
    try:
        tags.load(exif)
    except SyntaxError, struct.error, OSError:
        return Image.Exif()
    return tags


def orientation(tags: Image.Exif) -> int:
    value = tags.get(Tag.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


class Entry(NamedTuple):
    at: int  # the position of its twelve bytes
    kind: int
    length: int
    value: int  # or, if that takes over four bytes, where it is


class Stream:
    """The directories of a TIFF stream, for editing where they lie. Reading past the end raises `struct.error`."""

    def __init__(self, data: bytearray) -> None:
        self.data, self.order = data, "<" if data[:2] == b"II" else ">"

    def get(self, code: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from(self.order + code, self.data, at)

    def put(self, code: str, at: int, *values: int) -> None:
        struct.pack_into(self.order + code, self.data, at, *values)

    @property
    def first(self) -> int:
        return self.get("I", 4)[0]

    def link(self, directory: int) -> int:
        """The position of the pointer to the next directory."""
        return directory + 2 + 12 * self.get("H", directory)[0]

    def entries(self, directory: int) -> dict[int, Entry]:
        places = range(directory + 2, self.link(directory), 12)
        return {self.get("H", at)[0]: Entry(at, *self.get("HII", at + 2)) for at in places}

    def nested(self, tag: int) -> dict[int, Entry]:
        entry = self.entries(self.first).get(tag)
        return self.entries(entry.value) if entry else {}

    def numbers(self, entry: Entry) -> tuple[int, ...]:
        code, size = ("H", 2) if entry.kind == SHORT else ("I", 4)
        return self.get(f"{entry.length}{code}", entry.at + 8 if entry.length * size <= 4 else entry.value)

    def remove(self, directory: int, tag: int) -> None:
        if entry := self.entries(directory).get(tag):
            end = self.link(directory) + 4
            self.data[entry.at : end] = self.data[entry.at + 12 : end].ljust(len(self.data[entry.at : end]), b"\0")
            self.put("H", directory, self.get("H", directory)[0] - 1)


def refreshed(exif: bytes, width: int, height: int, turn: int = 1) -> bytes:
    """For new pixels: their size and orientation, and no thumbnail or preview of the old ones."""
    stream = Stream(blanked(exif))
    values: dict[int, int] = {Tag.ImageWidth: width, Tag.ImageLength: height, Tag.Orientation: turn}
    values |= {Tag.ExifImageWidth: width, Tag.ExifImageHeight: height}
    for directory in _directories(stream):
        with contextlib.suppress(struct.error):  # what can be read of a damaged stream is still kept
            _blank_picture(stream, directory)
    with contextlib.suppress(struct.error):
        stream.put("I", stream.link(stream.first), 0)
        stream.remove(stream.first, Tag.SubIFDs)
    for tag in (None, Ifd.Exif):
        with contextlib.suppress(struct.error):
            entries = stream.nested(tag) if tag else stream.entries(stream.first)
            for name in values.keys() & entries:
                code, kind = ("H2x", SHORT) if values[name] < 2**16 else ("I", LONG)
                stream.put(f"HI{code}", entries[name].at + 2, kind, 1, values[name])
    return bytes(stream.data)


def _directories(stream: Stream) -> Iterator[int]:
    """Those that may describe a picture: the chain from the first, and their sub-directories."""
    with contextlib.suppress(struct.error):
        waiting, seen = [stream.first], {0}
        while waiting:
            if (directory := waiting.pop()) not in seen:
                seen.add(directory)
                yield directory
                with contextlib.suppress(struct.error):
                    waiting += stream.get("I", stream.link(directory))
                    if below := stream.entries(directory).get(Tag.SubIFDs):
                        waiting += stream.numbers(below)


def _blank_picture(stream: Stream, directory: int) -> None:
    entries = stream.entries(directory)
    for starts, lengths in PICTURE_PARTS.items():
        # In the first directory, strips are a leftover from the TIFF that the tags were copied from.
        if starts in entries and lengths in entries and (directory != stream.first or starts == Tag.JpegIFOffset):
            for start, length in zip(stream.numbers(entries[starts]), stream.numbers(entries[lengths]), strict=False):
                stream.data[start : start + length] = bytes(len(stream.data[start : start + length]))


def redirected(exif: bytes, turn: Callable[[float], float | None]) -> bytes:
    """With the compass direction of the picture's centre changed by `turn`, or without it if that gives None."""
    stream = Stream(bytearray(exif))
    with contextlib.suppress(struct.error):
        if entry := stream.nested(Ifd.GPSInfo).get(ExifTags.GPS.GPSImgDirection):
            over, under = stream.get("II", entry.value)
            if under and (direction := turn(over / under)) is not None:
                stream.put("II", entry.value, round(direction * 100) % 36000, 100)
            else:
                for tag in (ExifTags.GPS.GPSImgDirection, ExifTags.GPS.GPSImgDirectionRef):
                    stream.remove(stream.entries(stream.first)[Ifd.GPSInfo].value, tag)
    return bytes(stream.data)


def credit(exif: bytes) -> dict[str, str]:
    """Whose picture it is."""
    tags = parse(exif)
    texts = {tag.name: tags.get(tag) for tag in (Tag.Artist, Tag.Copyright)}
    return {
        name: text.encode("latin-1").decode(errors="replace") for name, text in texts.items() if isinstance(text, str)
    }


def crediting(names: dict[str, str]) -> bytes:
    """A stream that holds what `credit` returned, and nothing else."""
    tags = Image.Exif()
    tags.update({tag: str(names[tag.name]).encode() for tag in (Tag.Artist, Tag.Copyright) if tag.name in names})
    return tags.tobytes().removeprefix(b"Exif\0\0") if tags else b""


def field_of_view(exif: bytes, width: int, height: int) -> tuple[float, str] | None:
    """Degrees across the upright picture, and what that rests on, if the lens data are plausible."""
    tags = parse(exif).get_ifd(Ifd.Exif)

    def positive(tag: int) -> float:
        try:
            return value if (value := float(tags[tag])) > 0 else 0.0
        except KeyError, TypeError, ValueError:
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
