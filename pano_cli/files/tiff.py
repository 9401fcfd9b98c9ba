"""TIFF through Pillow's tag reader and writer alone, which keep EXIF and GPS at any depth, as no whole codec does."""

import io
import struct
from typing import Any

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, TiffTags

from pano_cli.errors import PanoError
from pano_cli.files import exif
from pano_cli.files.metadata import Metadata

Tag, Ifd = ExifTags.Base, ExifTags.IFD
DESCRIPTIVE = (
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime, Tag.Artist),
    *(Tag.HostComputer, Tag.Copyright, Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit, Tag.Rating),
    *(Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
)
DEPTHS = {(8, 1): "u1", (16, 1): "u2", (32, 3): "f4"}  # by BitsPerSample and SampleFormat
GREY, RGB, PREMULTIPLIED, STRAIGHT_ALPHA = 1, 2, 1, 2


def _descriptive(tags: Image.Exif) -> Image.Exif:
    """The tags that are about the photograph, and not about how its pixels were stored."""
    kept = Image.Exif()
    kept.endian = "<"
    kept.update({tag: _as_stored(tags[tag]) for tag in DESCRIPTIVE if tag in tags})
    for directory in (Ifd.Exif, Ifd.GPSInfo):
        if nested := tags.get_ifd(directory):
            kept[directory] = {tag: _as_stored(value) for tag, value in nested.items() if tag != Ifd.Interop}
    return kept


def _as_stored(value: Any) -> Any:
    """Pillow reads text as Latin-1 and would write it as ASCII, losing every accent."""
    return value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value


class Tags:
    def __init__(self, data: bytes) -> None:
        self.data, self.tags = data, Image.Exif()
        self.tags.bigtiff = b"+" in data[2:4]
        self.tags.endian = "<" if data[:2] == b"II" else ">"
        first = struct.unpack_from(self.tags.endian + ("8xQ" if self.tags.bigtiff else "4xI"), data)[0]
        self.tags.load_from_fp(io.BytesIO(data), first)
        self.width, self.height = self._all(Tag.ImageWidth, 0)[0], self._all(Tag.ImageLength, 0)[0]
        if not self.width or not self.height:
            raise PanoError("the file's header is truncated or damaged")
        self.bits, self.channels = self._all(Tag.BitsPerSample, 1)[0], self._all(Tag.SamplesPerPixel, 1)[0]
        self.orientation = turn if (turn := self._all(Tag.Orientation, 1)[0]) in range(1, 9) else 1
        self.interleaved = self._all(Tag.PlanarConfiguration, 1) == (1,) or self.channels == 1
        self.straight = self._all(Tag.ExtraSamples, STRAIGHT_ALPHA) != (PREMULTIPLIED,)
        self.model = self._all(Tag.PhotometricInterpretation, 0)[0]

    def _all(self, tag: int, default: int) -> tuple[int, ...]:
        value = self.tags.get(tag, default)
        return tuple(map(int, value)) if isinstance(value, tuple) else (int(value),)

    def plain_pixels(self) -> np.ndarray | None:
        """The pixels without any decoding, if they lie in the file as they would in memory."""
        depth = DEPTHS.get((self.bits, self._all(Tag.SampleFormat, 1)[0]))
        starts, lengths = np.array(self._all(Tag.StripOffsets, 0)), np.array(self._all(Tag.StripByteCounts, 0))
        simple = self.interleaved and self.straight and self.channels in {GREY: (1, 2), RGB: (3, 4)}.get(self.model, ())
        unbroken = starts[0] and np.array_equal(np.diff(starts), lengths[:-1])
        if not (depth and simple and unbroken and self._all(Tag.Compression, 1) == (1,)):
            return None
        count = self.height * self.width * self.channels
        samples = np.frombuffer(self.data, f"{self.tags.endian}{depth}", count, starts[0])
        return samples.astype(depth).reshape(self.height, self.width, self.channels)

    def check_decodable(self) -> None:
        """OpenCV misreads these without a word."""
        usual = self.interleaved and self.straight and self.channels in {GREY: (1,), RGB: (3, 4)}.get(self.model, ())
        if self.bits > 8 and not usual:
            raise PanoError(f"a {self.bits}-bit TIFF must be grey or RGB, with interleaved channels and straight alpha")

    def metadata(self) -> Metadata:
        def block(tag: int) -> bytes:
            value = self.tags.get(tag, b"")
            value = value[0] if isinstance(value, tuple) and isinstance(value[0], bytes) else value
            if isinstance(value, tuple):  # Photoshop stores IPTC as 32-bit numbers
                return struct.pack(f"{self.tags.endian}{len(value)}I", *value)
            return value.encode("latin-1") if isinstance(value, str) else bytes(value)

        kept = _descriptive(self.tags)
        stream = kept.tobytes().removeprefix(b"Exif\0\0") if kept else b""
        return Metadata(stream, block(Tag.XMLPacket), block(Tag.InterColorProfile), block(Tag.IPTCNAA))


def encode(pixels: np.ndarray, metadata: Metadata) -> list[bytes | memoryview]:
    """Uncompressed, which every editor opens fastest."""
    height, width, channels = pixels.shape
    if pixels.nbytes > 2**32 - 2**24:
        raise PanoError("the result is over TIFF's limit of 4 GB: choose a smaller --size or another --format")
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update(_descriptive(exif.parse(metadata.exif)))
    rows = max(1, 2**20 // pixels[0].nbytes)
    starts = range(0, pixels.nbytes, rows * pixels[0].nbytes)
    tags.update(
        {
            Tag.ImageWidth: width,
            Tag.ImageLength: height,
            Tag.BitsPerSample: (8 * pixels.itemsize,) * channels,
            Tag.SampleFormat: (3 if pixels.dtype == np.float32 else 1,) * channels,
            Tag.SamplesPerPixel: channels,
            Tag.Compression: 1,
            Tag.PlanarConfiguration: 1,
            Tag.PhotometricInterpretation: RGB if channels > 2 else GREY,
            Tag.RowsPerStrip: rows,
            Tag.StripOffsets: tuple(starts),  # Pillow adds the length of the header
            Tag.StripByteCounts: tuple(min(starts.step, pixels.nbytes - start) for start in starts),
        }
    )
    if channels in (2, 4):
        tags[Tag.ExtraSamples] = STRAIGHT_ALPHA
    blocks = {Tag.XMLPacket: metadata.xmp, Tag.InterColorProfile: metadata.icc, Tag.IPTCNAA: metadata.iptc}
    for tag, block in blocks.items():
        if block:
            tags.tagtype[tag] = TiffTags.BYTE if tag == Tag.XMLPacket else TiffTags.UNDEFINED
            tags[tag] = block
    tags.save(header := io.BytesIO())
    return [header.getvalue(), np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data.cast("B")]
