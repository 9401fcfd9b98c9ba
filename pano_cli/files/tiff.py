"""TIFF. tifffile decodes the pixels. Tags go through Pillow, which knows EXIF and GPS, and pixels are written raw."""

import io
import logging
import struct
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, TiffTags

from pano_cli.errors import PanoError
from pano_cli.files import exif
from pano_cli.files.colour import from_cmyk
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import upright
from pano_cli.limits import check_size
from pano_cli.pixels.channels import full_scale, quantise, to_depth

Tag, Ifd = ExifTags.Base, ExifTags.IFD
DESCRIPTIVE = (
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime, Tag.Artist),
    *(Tag.HostComputer, Tag.Copyright, Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit, Tag.Rating),
    *(Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject),
)
WHITE_IS_ZERO, GREY, RGB, PALETTE, INKS, YCBCR = 0, 1, 2, 3, 5, 6
COLOUR_CHANNELS = {WHITE_IS_ZERO: 1, GREY: 1, RGB: 3, PALETTE: 1, INKS: 4, YCBCR: 3}
PREMULTIPLIED, STRAIGHT_ALPHA = 1, 2
JPEG_COMPRESSIONS = 6, 7
NOTE_ROOM = 56_000  # bytes; a maker note that ends within this keeps its place, and the EXIF still fits a JPEG
# Maker notes that count their offsets from their own start, and so survive a move.
MOVABLE_NOTES = b"Nikon\0\2", b"Apple iOS", b"FUJIFILM", b"OLYMPUS\0", b"OM SYSTEM", b"PENTAX \0"


class _Tags(Image.Exif):
    """Pillow looks for BigTIFF's number in the third byte alone, where only a little-endian file has it."""

    class _BigHead(bytes):
        def __getitem__(self, at: Any) -> Any:
            return 43 if at == 2 else super().__getitem__(at)

    def _get_head(self) -> bytes:
        return self._BigHead(super()._get_head()) if self.bigtiff else super()._get_head()


def read(data: bytes) -> tuple[np.ndarray, Metadata]:
    """The first page, upright."""
    import tifffile

    logging.getLogger("tifffile").disabled = True
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        if not file.pages:
            raise ValueError("it has no page")
        page = file.pages.first
        check_size(page.imagewidth, page.imagelength, page.imagedepth * -(-page.samplesperpixel // 5))
        if any(start + count > len(data) for start, count in zip(page.dataoffsets, page.databytecounts, strict=False)):
            raise ValueError("its pixels end early")
        tags = _Tags()
        tags.bigtiff, tags.endian = file.is_bigtiff, file.byteorder
        tags.load_from_fp(io.BytesIO(data), page.offset)
        metadata = _metadata(tags, data)
        # tifffile's axes: (plane, depth, row, column, interleaved channel)
        samples = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        return upright(_pixels(samples, page, metadata.icc), exif.orientation(tags)), metadata


def _pixels(samples: np.ndarray, page: Any, icc: bytes) -> np.ndarray:
    """Grey or RGB with straight alpha, from samples as they are stored."""
    model, count = page.photometric, COLOUR_CHANNELS.get(page.photometric, 0)
    if not 0 < count <= samples.shape[2] or (model == YCBCR and page.compression not in JPEG_COMPRESSIONS):
        raise PanoError(f"its colours are stored as {getattr(model, 'name', model)}; save it as RGB")
    if model == PALETTE:
        return to_depth(page.colormap.T, np.uint8)[samples[..., 0].astype(np.intp)]
    if samples.dtype.kind == "f":
        samples = samples.astype(np.float32, copy=False)
    elif samples.dtype.kind not in "ub":
        raise PanoError(f"its samples are {samples.dtype}; pano reads unsigned whole numbers and floats")
    elif (bits := np.max(page.bitspersample)) not in (8, 16):
        depth = np.uint8 if bits < 8 else np.uint16
        samples = to_depth(samples.astype(np.float32) / (2.0**bits - 1), depth)
    colour = samples[..., :count]
    if model == WHITE_IS_ZERO:
        colour = samples.dtype.type(full_scale(samples.dtype)) - colour
    elif model == INKS:
        colour = from_cmyk(colour, icc)
    # A channel that is not declared to be alpha is a saved selection or padding. OpenCV declares nothing.
    kinds = list(page.extrasamples) or [STRAIGHT_ALPHA] * (samples.shape[2] == count + 1)
    extra = next((index for index, kind in enumerate(kinds) if kind in (PREMULTIPLIED, STRAIGHT_ALPHA)), None)
    if extra is None:
        return colour
    alpha = samples[..., count + extra, None]
    if kinds[extra] == PREMULTIPLIED:
        colour = quantise(colour / np.where(alpha > 0, to_depth(alpha, np.float32), 1), samples.dtype)
    return np.concatenate([colour, alpha], 2)


def _metadata(tags: Image.Exif, data: bytes) -> Metadata:
    def block(tag: int) -> bytes:
        value = tags.get(tag, b"")
        value = value[0] if isinstance(value, tuple) and isinstance(value[0], bytes) else value
        if isinstance(value, tuple):  # Photoshop stores IPTC as 32-bit numbers
            return struct.pack(f"{tags.endian}{len(value)}I", *value)
        return value.encode("latin-1") if isinstance(value, str) else bytes(value)

    return Metadata(_exif(tags, data), block(Tag.XMLPacket), block(Tag.InterColorProfile), block(Tag.IPTCNAA))


def _exif(tags: Image.Exif, data: bytes) -> bytes:
    """The tags that are about the photograph, as a stream of their own."""
    kept = Image.Exif()
    kept.endian = tags.endian
    kept.update(_descriptive(tags))
    for directory in (Ifd.Exif, Ifd.GPSInfo):
        if nested := tags.get_ifd(directory):
            kept[directory] = {tag: _as_stored(value) for tag, value in nested.items() if tag != Ifd.Interop}
    if not kept:
        return b""
    note = kept.get(Ifd.Exif, {}).pop(Tag.MakerNote, b"")
    if place := _place_for(note, data):
        return _with_note(kept, note, place)
    return kept.tobytes().removeprefix(b"Exif\0\0")


def _place_for(note: object, data: bytes) -> int | None:
    """Most maker notes hold offsets from the start of the stream, so they stay where the file has them, or are lost."""
    if not isinstance(note, bytes) or len(note) <= 4:
        return None
    place = data.find(note, 8, NOTE_ROOM)
    return place if place > 0 else 8 if note.startswith(MOVABLE_NOTES) else None


def _with_note(tags: Image.Exif, note: bytes, place: int) -> bytes:
    """The stream's header, the note at its place, and then the directories."""
    tags[Ifd.Exif][Tag.MakerNote] = b"room"
    first = place + len(note) + (place + len(note)) % 2
    written = tags.tobytes(first).removeprefix(b"Exif\0\0")
    stream = exif.Stream(bytearray((written[:8].ljust(place, b"\0") + note).ljust(first, b"\0") + written[8:]))
    stream.put("I", 4, first)
    stream.put("HII", stream.nested(Ifd.Exif)[Tag.MakerNote].at + 2, TiffTags.UNDEFINED, len(note), place)
    return bytes(stream.data)


def _descriptive(tags: Image.Exif) -> dict[int, Any]:
    return {tag: _as_stored(tags[tag]) for tag in DESCRIPTIVE if tag in tags}


def _as_stored(value: Any) -> Any:
    """Pillow reads text as Latin-1 and would write it as ASCII, losing every accent."""
    return value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value


def encode(pixels: np.ndarray, metadata: Metadata) -> list[bytes | memoryview]:
    """Uncompressed, which every editor opens fastest. The EXIF stream comes first, so no offset in it moves."""
    height, width, channels = pixels.shape
    if pixels.nbytes > 2**32 - 2**24:
        raise PanoError("the result is over TIFF's limit of 4 GB: choose a smaller --size or another --format")
    about = exif.parse(metadata.exif)
    head = exif.Stream(bytearray(metadata.exif + bytes(len(metadata.exif) % 2) if about else b"II*\0\0\0\0\0"))
    tags = TiffImagePlugin.ImageFileDirectory_v2(prefix=bytes(head.data[:2]))
    tags.update(_descriptive(about))
    for directory in about.keys() & {Ifd.Exif, Ifd.GPSInfo}:
        with suppress(struct.error):
            if head.nested(directory):
                tags[directory] = about[directory]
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
            Tag.StripOffsets: tuple(starts),  # Pillow adds where the directory ends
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
    head.put("I", 4, len(head.data))
    raw = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(head.order))  # type: ignore[arg-type]
    return [bytes(head.data), tags.tobytes(len(head.data)), raw.reshape(-1).view(np.uint8).data]
