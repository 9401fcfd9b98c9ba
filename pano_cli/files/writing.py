"""The one way out: pixels and metadata to the bytes of a file."""

import io
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from pano_cli.errors import PanoError
from pano_cli.files import embedded, exif, exr, jpeg, png, tiff
from pano_cli.files.metadata import Metadata, is_for_grey
from pano_cli.files.picture import Picture
from pano_cli.files.xmp import Xmp
from pano_cli.pixels.channels import colour_of, full_scale, has_alpha, to_depth, with_colour

DEFAULT_QUALITY = 95
LONGEST_SIDES = {"webp": 16383, "avif": 16384}
Pieces = list[bytes | memoryview]


@dataclass(frozen=True)
class Encoding:
    format: str
    mark: str  # the kind of result, written into the file so that later runs can tell it from the user's own
    quality: int | None = None  # without one, WebP is lossless

    @property
    def holds_alpha(self) -> bool:
        return self.format not in ("jpg", "hdr")

    def keeps_profile(self, pixels: np.ndarray) -> bool:
        """Whether pixels like these are written as the numbers that they are, beside their profile."""
        return self.format == "tif" or (self.format not in ("hdr", "exr") and pixels.dtype != np.float32)


def refreshed(metadata: Metadata, mark: str, width: int, height: int, orientation: int = 1) -> Metadata:
    """Metadata that no longer describes or shows the old pixels."""
    xmp = Xmp(metadata.xmp)
    xmp.forget_old_pixels()
    xmp.write("pano", {"Result": mark})
    return replace(
        metadata,
        exif=exif.refreshed(metadata.exif, width, height, orientation),
        xmp=xmp.packet(),
        iptc=embedded.iptc_without_pictures(metadata.iptc),
        comment=b"" if embedded.holds_picture(metadata.comment) else metadata.comment,
        png_chunks=png.without_pictures(metadata.png_chunks),
    )


def encode(pixels: np.ndarray, metadata: Metadata, encoding: Encoding) -> Pieces:
    pixels, metadata = _storable(pixels, metadata, encoding)
    metadata = refreshed(metadata, encoding.mark, pixels.shape[1], pixels.shape[0])
    match encoding.format:
        case "jpg":
            return jpeg.encode(pixels, metadata, encoding.quality or DEFAULT_QUALITY)
        case "png":
            return png.encode(pixels, metadata)
        case "tif":
            return tiff.encode(pixels, metadata)
        case "exr":
            return exr.encode(pixels, metadata)
        case "hdr":
            file = cv2.imencode(".hdr", np.maximum(pixels[..., ::-1], 0))[1].data
            first_line = bytes(file[:20]).index(b"\n") + 1
            return [file[:first_line], f"# pano:Result={encoding.mark}\n".encode(), file[first_line:]]
    return _encode_with_pillow(pixels, metadata, encoding)


def _storable(pixels: np.ndarray, metadata: Metadata, encoding: Encoding) -> tuple[np.ndarray, Metadata]:
    """The nearest thing that the format holds."""
    format, picture = encoding.format, Picture(pixels, metadata, encoding.format)
    if format == "hdr" or (format == "exr" and not metadata.primaries):  # neither has a place for a profile
        picture = picture.converted(np.float32, b"")
    elif format not in ("tif", "exr") and pixels.dtype == np.float32:
        picture = picture.converted(np.uint16, b"")
    elif is_for_grey(metadata.icc) and (pixels.shape[2] > 2 or format in LONGEST_SIDES):
        picture = picture.converted(pixels.dtype.type, b"")
    pixels = picture.pixels
    if has_alpha(pixels) and not encoding.holds_alpha:
        alpha = cv2.merge([pixels[..., -1]] * (pixels.shape[2] - 1))
        pixels = np.atleast_3d(cv2.multiply(colour_of(pixels), alpha, scale=1 / full_scale(pixels.dtype)))
    if format in ("webp", "avif", "hdr"):
        pixels = with_colour(pixels)
    return to_depth(pixels, np.uint8) if format in ("jpg", "webp", "avif") else pixels, picture.metadata


def _encode_with_pillow(pixels: np.ndarray, metadata: Metadata, encoding: Encoding) -> Pieces:
    format, quality = encoding.format, encoding.quality
    if max(pixels.shape) > LONGEST_SIDES[format]:
        raise PanoError(f".{format} holds {LONGEST_SIDES[format]} pixels a side at most: choose another --format")
    effort: dict = {"lossless": True, "quality": 20, "exact": True} if quality is None else {"quality": quality}
    effort = {"quality": quality or DEFAULT_QUALITY, "speed": 9} if format == "avif" else effort | {"method": 2}
    blocks = {"exif": metadata.exif, "xmp": metadata.xmp, "icc_profile": metadata.icc}
    Image.fromarray(pixels).save(stream := io.BytesIO(), format, **effort, **blocks)
    return [stream.getbuffer()]
