"""Moving pixels between colour profiles, which only mixing pictures or leaving CMYK calls for."""

import io

import numpy as np
from PIL import Image

from pano_cli.errors import PanoError
from pano_cli.jobs.pixels import has_alpha, to_depth, to_rgb8


def converted(image: Image.Image, source: bytes, target: bytes = b"") -> np.ndarray:
    """As RGB. No profile means sRGB."""
    from PIL import ImageCms

    try:
        a, b = (io.BytesIO(icc) if icc else ImageCms.createProfile("sRGB") for icc in (source, target))
        return np.array(ImageCms.profileToProfile(image, a, b, outputMode="RGB"))
    except ImageCms.PyCMSError as error:
        raise PanoError(f"its colour profile cannot be used ({error})") from error


def in_profile(pixels: np.ndarray, source: bytes, target: bytes) -> np.ndarray:
    source, target = (icc if icc[16:20] == b"RGB " else b"" for icc in (source, target))
    if source == target:
        return pixels
    rgb = converted(Image.fromarray(to_rgb8(pixels)), source, target)
    return np.dstack([rgb, to_depth(pixels[..., -1], np.uint8)]) if has_alpha(pixels) else rgb
