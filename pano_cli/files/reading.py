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
import simplejpeg
from PIL import Image

from pano_cli.errors import PanoError
from pano_cli.files import exif, jpeg, png, tiff
from pano_cli.files.colour import converted
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import Picture, upright
from pano_cli.limits import check_size

Image.MAX_IMAGE_PIXELS = None  # we have our own limit
warnings.filterwarnings("ignore", module=r"PIL\.")  # quirks of EXIF that cost nothing
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

JPEG_DAMAGE = re.compile("premature end|bad huffman|instead of RST", re.IGNORECASE)
ROTATIONS = {3: cv2.ROTATE_180, 6: cv2.ROTATE_90_CLOCKWISE, 8: cv2.ROTATE_90_COUNTERCLOCKWISE}


def read_picture(source: Path | bytes, at_least: int = 0) -> Picture:
    """`at_least` lets a JPEG be decoded smaller, as long as both sides keep that many pixels."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    readers = {
        rb"\xff\xd8\xff": lambda data: _read_jpeg(data, at_least),
        rb"\x89PNG": _read_png,
        rb"II[*+]\0|MM\0[*+]": _read_tiff,
        rb"RIFF....WEBP": _read_webp,
        rb"#\?(RADIANCE|RGBE)": _read_radiance,
        rb"....ftyp(hei|hev|mif|msf)": _read_heic,
    }
    reader = next((reader for magic, reader in readers.items() if re.match(magic, data, re.DOTALL)), None)
    if reader is None:
        raise PanoError("not a JPEG, PNG, TIFF, WebP, HEIC or Radiance picture" if data else "the file is empty")
    try:
        return reader(data)
    except Image.UnidentifiedImageError as error:
        raise PanoError("the file's header is truncated or damaged") from error
    except (OSError, SyntaxError, ValueError, EOFError, KeyError, struct.error, zlib.error, cv2.error) as error:
        raise PanoError(f"the file is truncated or damaged ({error})") from error


def _opened(data: bytes) -> tuple[Image.Image, Metadata]:
    image = Image.open(io.BytesIO(data))
    check_size(*image.size)
    info = image.info
    tags = info.get("exif") or b""
    return image, Metadata(tags.removeprefix(b"Exif\0\0"), info.get("xmp") or b"", info.get("icc_profile") or b"")


def _picture(stored: np.ndarray, metadata: Metadata, format: str, lossy: bool = False) -> Picture:
    turn = exif.orientation(metadata.exif)
    shown = cv2.rotate(stored, ROTATIONS[turn]) if turn in ROTATIONS else upright(stored, turn)
    if metadata.icc[16:20] == b"CMYK":  # the pixels are sRGB by now
        metadata = replace(metadata, icc=b"")
    return Picture(np.require(np.atleast_3d(shown), requirements=["C", "W"]), metadata, format, lossy)


def _pillow_pixels(image: Image.Image) -> np.ndarray:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        return converted(image, profile)
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return np.array(image if image.mode == mode else image.convert(mode))


def _deep_pixels(data: bytes) -> np.ndarray:
    """16-bit and float pixels, which Pillow would cut to 8 bits."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise PanoError("the file is truncated or damaged, or stores its pixels in a way that pano cannot read")
    if pixels.dtype not in (np.uint16, np.float32):
        raise PanoError(f"its samples are {pixels.dtype}; pano reads 8-bit, 16-bit and 32-bit float")
    if pixels.ndim == 3:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, pixels)
    return pixels


def _read_jpeg(data: bytes, at_least: int) -> Picture:
    image, metadata = _opened(data)
    iptc = image.info.get("photoshop", {}).get(0x0404, b"")
    metadata = replace(metadata, iptc=iptc, comment=image.info.get("comment", b""))
    metadata = replace(metadata, xmp=jpeg.whole_xmp(metadata.xmp, [body for _, body in getattr(image, "applist", ())]))
    try:
        space = {"L": "GRAY", "CMYK": "CMYK"}.get(image.mode, "RGB")
        pixels = simplejpeg.decode_jpeg(data, space, min_height=at_least, min_width=at_least)
    except ValueError as error:
        if JPEG_DAMAGE.search(str(error)):
            raise
        pixels = _pillow_pixels(image)  # stray bytes and odd headers, as some phones write, harm no pixel
        if (pixels[-2:, -8:] == 128).all():  # what the decoder pads missing data with
            raise ValueError("premature end of data") from error
    if image.mode == "CMYK":  # decoded above only to be checked
        return _picture(_pillow_pixels(image), metadata, "jpg", lossy=True)
    picture = _picture(pixels, metadata, "jpg", lossy=True)
    if image.info.get("adobe_transform") != 0 and pixels.shape[:2] == image.size[::-1]:
        picture.jpeg = data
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
    return _picture(pixels, replace(metadata, png_chunks=kept), "png")


def _read_tiff(data: bytes) -> Picture:
    tags = tiff.Tags(data)
    check_size(tags.width, tags.height)
    if (pixels := tags.plain_pixels()) is not None:
        pixels = upright(pixels, tags.orientation)
    else:  # both libraries turn a TIFF upright themselves
        tags.check_decodable()
        pixels = _deep_pixels(data) if tags.bits > 8 else _pillow_pixels(Image.open(io.BytesIO(data)))
    return _picture(pixels, tags.metadata(), "tif")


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


def _read_heic(data: bytes) -> Picture:
    try:
        import pillow_heif
    except ImportError as error:
        raise PanoError("reading HEIC needs pano's `heic` extra: pip install pillow-heif") from error
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check_size(*file.size)
    tags = (file.info.get("exif") or b"").removeprefix(b"Exif\0\0")
    # The decoder has turned the picture already.
    metadata = Metadata(
        exif.refreshed(tags, *file.size), file.info.get("xmp") or b"", file.info.get("icc_profile") or b""
    )
    pixels = np.array(file)
    return _picture(pixels, metadata, "jpg" if pixels.dtype == np.uint8 and not file.has_alpha else "png", lossy=True)
