"""The one way out: pixels and metadata to the bytes of a file."""

import io
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from pano_cli.errors import PanoError
from pano_cli.files import exif, jpeg, png, tiff
from pano_cli.files.metadata import Metadata
from pano_cli.files.xmp import Xmp
from pano_cli.jobs.pixels import colour_of, full_scale, has_alpha, to_depth, with_colour

DEFAULT_QUALITY = 95
WEBP_LONGEST_SIDE = 16383
Pieces = list[bytes | memoryview]


@dataclass(frozen=True)
class Encoding:
    format: str
    quality: int | None = None  # without one, WebP is lossless

    @property
    def holds_alpha(self) -> bool:
        return self.format in ("png", "tif", "webp")


def refreshed(metadata: Metadata, width: int, height: int, orientation: int = 1) -> Metadata:
    """Metadata that no longer describes or shows the old pixels."""
    xmp = Xmp(metadata.xmp)
    xmp.forget_old_pixels()
    return replace(metadata, exif=exif.refreshed(metadata.exif, width, height, orientation), xmp=xmp.packet())


def encode(pixels: np.ndarray, metadata: Metadata, encoding: Encoding) -> Pieces:
    pixels = _storable(pixels, encoding)
    metadata = refreshed(metadata, pixels.shape[1], pixels.shape[0])
    if metadata.icc[16:20] == b"GRAY" and pixels.shape[2] > 2:
        metadata = replace(metadata, icc=b"")
    match encoding.format:
        case "jpg":
            return jpeg.encode(pixels, metadata, encoding.quality or DEFAULT_QUALITY)
        case "png":
            return png.encode(pixels, metadata)
        case "tif":
            return tiff.encode(pixels, metadata)
        case "webp":
            return _encode_webp(pixels, metadata, encoding.quality)
    return [cv2.imencode(".hdr", np.maximum(pixels[..., ::-1], 0))[1].data]


def _storable(pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
    """The nearest thing that the format holds. Float is linear light, and whole numbers are sRGB."""
    format = encoding.format
    if has_alpha(pixels) and not encoding.holds_alpha:
        alpha = cv2.merge([pixels[..., -1]] * (pixels.shape[2] - 1))
        pixels = np.atleast_3d(cv2.multiply(colour_of(pixels), alpha, scale=1 / full_scale(pixels.dtype)))
    if format in ("webp", "hdr"):
        pixels = with_colour(pixels)
    if format == "hdr" and pixels.dtype != np.float32:
        pixels = to_depth(pixels, np.float32)
        return np.where(pixels <= 0.04045, pixels / 12.92, ((pixels + 0.055) / 1.055) ** 2.4)
    if format not in ("hdr", "tif") and pixels.dtype == np.float32:
        colour = colour_of(pixels := pixels.clip(0, 1))
        colour[:] = np.where(colour <= 0.0031308, colour * 12.92, 1.055 * colour ** (1 / 2.4) - 0.055)
        pixels = to_depth(pixels, np.uint16)
    return to_depth(pixels, np.uint8) if format in ("jpg", "webp") else pixels


def _encode_webp(pixels: np.ndarray, metadata: Metadata, quality: int | None) -> Pieces:
    if max(pixels.shape) > WEBP_LONGEST_SIDE:
        raise PanoError(f"WebP holds {WEBP_LONGEST_SIDE} pixels a side at most: choose another --format")
    effort = {"lossless": True, "quality": 20, "exact": True} if quality is None else {"quality": quality}
    blocks = {"exif": metadata.exif, "xmp": metadata.xmp, "icc_profile": metadata.icc}
    Image.fromarray(pixels).save(stream := io.BytesIO(), "WEBP", method=2, **effort, **blocks)
    return [stream.getbuffer()]
