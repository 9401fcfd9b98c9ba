"""The one way in: any supported file to upright pixels at their own depth, with their metadata."""

import io
import re
import struct
import warnings
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pano_cli.errors import PanoError, needing
from pano_cli.files import colour, exif, exr, jpeg, png, tiff, xmp
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import Picture, upright
from pano_cli.limits import check_size

Image.MAX_IMAGE_PIXELS = None  # we have our own limit
warnings.filterwarnings("ignore", module=r"PIL\.")  # quirks of EXIF that cost nothing
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

ROTATIONS = {3: cv2.ROTATE_180, 6: cv2.ROTATE_90_CLOCKWISE, 8: cv2.ROTATE_90_COUNTERCLOCKWISE}
DAMAGE = OSError, SyntaxError, ValueError, EOFError, LookupError, RuntimeError, struct.error, zlib.error, cv2.error
NCLX = re.compile(rb"colrnclx(.{4})", re.DOTALL)  # the box that holds H.273's numbers for primaries and transfer


def read_picture(source: Path | bytes, at_least: int = 0) -> Picture:
    """`at_least` lets a JPEG be decoded smaller, as long as both sides keep that many pixels."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    readers = {
        rb"\xff\xd8\xff": lambda data: _read_jpeg(data, at_least),
        rb"\x89PNG": _read_png,
        rb"II[*+]\0|MM\0[*+]": lambda data: _picture(*tiff.read(data), "tif"),
        rb"RIFF....WEBP": _read_webp,
        rb"#\?(RADIANCE|RGBE)": _read_radiance,
        rb"v/1\x01": lambda data: _picture(*exr.read(data), "exr"),
        rb"....ftyp(....){0,6}avi[fs]": _read_avif,
        rb"....ftyp(hei|hev|mif|msf)": _read_heic,
    }
    reader = next((reader for magic, reader in readers.items() if re.match(magic, data, re.DOTALL)), None)
    if reader is None:
        formats = "JPEG, PNG, TIFF, WebP, AVIF, HEIC, OpenEXR or Radiance"
        raise PanoError(f"not a {formats} picture" if data else "the file is empty")
    try:
        return reader(data)
    except Image.UnidentifiedImageError as error:
        raise PanoError("the file's header is truncated or damaged") from error
    except DAMAGE as error:
        raise PanoError(f"the file is truncated or damaged ({error})") from error


def _opened(data: bytes) -> tuple[Image.Image, Metadata]:
    image = Image.open(io.BytesIO(data))
    check_size(*image.size)
    return image, _metadata(image.info)


def _metadata(info: dict) -> Metadata:
    tags = info.get("exif") or b""
    return Metadata(tags.removeprefix(b"Exif\0\0"), info.get("xmp") or b"", info.get("icc_profile") or b"")


def _picture(stored: np.ndarray, metadata: Metadata, format: str, lossy: bool = False) -> Picture:
    turn = exif.orientation(exif.parse(metadata.exif))
    shown = cv2.rotate(stored, ROTATIONS[turn]) if turn in ROTATIONS else upright(stored, turn)
    pixels = np.require(np.atleast_3d(shown), requirements=["C", "W"])
    packet, lost = xmp.readable(metadata.xmp)
    icc = metadata.icc if metadata.icc[16:20] in (b"RGB ", b"GRAY") else b""  # inks are sRGB by now
    notes = ["its XMP is damaged, so only the panorama's tags are kept from it"] * lost
    return Picture(pixels, replace(metadata, xmp=packet, icc=icc), format, lossy, notes=notes)


def _pillow_pixels(image: Image.Image) -> np.ndarray:
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.array(image if image.mode == mode else image.convert(mode))


def _deep_pixels(data: bytes) -> np.ndarray:
    """16-bit and float pixels, which Pillow would cut to 8 bits."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    if pixels.ndim == 3:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, pixels)
    return pixels


def _read_jpeg(data: bytes, at_least: int) -> Picture:
    image, metadata = _opened(data)
    iptc = image.info.get("photoshop", {}).get(0x0404, b"")
    metadata = replace(metadata, iptc=iptc, comment=image.info.get("comment", b""))
    metadata = replace(metadata, xmp=jpeg.whole_xmp(metadata.xmp, [body for _, body in getattr(image, "applist", ())]))
    pixels, stream = jpeg.decode(jpeg.bare(data), image.mode, at_least)
    if image.mode == "CMYK":
        return _picture(colour.from_cmyk(pixels, metadata.icc), metadata, "jpg", lossy=True)
    picture = _picture(pixels, metadata, "jpg", lossy=True)
    stored_as_rgb = image.info.get("adobe_transform") == 0 or getattr(image, "layer")[0][0] == ord("R")  # noqa: B009
    if (image.mode == "L" or not stored_as_rgb) and pixels.shape[:2] == image.size[::-1]:
        picture.jpeg = stream
    return picture


def _read_png(data: bytes) -> Picture:
    header, kept = png.split(data)
    image, metadata = _opened(header)
    raw = {name: png.raw_profile(image.info, name) for name in ("exif", "xmp", "iptc")}
    tags = metadata.exif or raw["exif"].removeprefix(b"Exif\0\0")
    metadata = replace(metadata, exif=tags, xmp=metadata.xmp or raw["xmp"], iptc=raw["iptc"])
    depth, colour_type = data[24:26]
    pixels = _deep_pixels(data) if depth == 16 else _pillow_pixels(Image.open(io.BytesIO(data)))
    if depth == 16 and colour_type == png.GREY_ALPHA:
        pixels = pixels[..., [0, 3]]
    icc = png.profile(kept, metadata.icc, grey=colour_type in (0, png.GREY_ALPHA))
    return _picture(pixels, replace(metadata, icc=icc, png_chunks=kept), "png")


def _read_webp(data: bytes) -> Picture:
    image, metadata = _opened(data)
    return _picture(_pillow_pixels(image), metadata, "webp", lossy=_webp_is_lossy(data))


def _webp_is_lossy(data: bytes) -> bool:
    at = 12
    while at + 8 <= len(data) and data[at : at + 4] not in (b"VP8 ", b"VP8L"):
        at += 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 1 & ~1)
    return data[at : at + 4] != b"VP8L"


def _read_radiance(data: bytes) -> Picture:
    if size := re.search(rb"\n-Y (\d{1,9}) \+X (\d{1,9})\n", data[:65536]):
        check_size(int(size[2]), int(size[1]))
    return _picture(_deep_pixels(data), Metadata(), "hdr")


def _read_avif(data: bytes) -> Picture:
    image, metadata = _opened(data)
    return _picture(_pillow_pixels(image), _with_nclx(metadata, data), "avif", lossy=True)


def _read_heic(data: bytes) -> Picture:
    with needing("heic"):
        import pillow_heif
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check_size(*file.size)
    metadata = _with_nclx(_metadata(file.info), data)
    metadata = replace(metadata, exif=exif.refreshed(metadata.exif, *file.size))  # the decoder has turned the picture
    pixels = np.array(file)
    return _picture(pixels, metadata, "jpg" if pixels.dtype == np.uint8 and not file.has_alpha else "png", lossy=True)


def _with_nclx(metadata: Metadata, data: bytes) -> Metadata:
    if metadata.icc or not (found := NCLX.search(data, 0, 1 << 18)):
        return metadata
    return replace(metadata, icc=colour.profile_for_codes(*struct.unpack(">HH", found[1])))
