"""Conversion between any two projections, in one resampling step."""

from collections.abc import Sequence

import cv2
import numpy as np

from pano_cli.pixels.channels import full_scale, has_alpha, quantise
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import LIGHT, resample, same_pixels

LIGHT_SOURCE = 8  # times the brightness of all but a hundredth of the picture


def convert(
    images: Sequence[np.ndarray],
    source: Atlas,
    target: Atlas,
    interp: str = "cubic",
    out: Sequence[np.ndarray] | None = None,
) -> list[np.ndarray]:
    """One image for each chart of `target`, written into `out` if given. What the source lacks is left at zero."""
    first = images[0]
    if out is None:
        out = [np.zeros((chart.height, chart.width, first.shape[2]), first.dtype) for chart in target.charts]
    if first.dtype == np.float32 and interp == "cubic":
        interp = LIGHT
    if first.dtype == np.float32 and interp != "nearest" and not same_pixels(source, target):
        images = [_with_wide_lights(image) for image in images]
    opaque = not has_alpha(first) or all(image[..., -1].min() == full_scale(first.dtype) for image in images)
    if opaque or interp == "nearest" or same_pixels(source, target):
        resample(images, source, target, interp, out)
    else:  # the colour under transparent pixels must not bleed into the visible ones
        results = resample([_premultiplied(image) for image in images], source, target, interp)
        for result, canvas in zip(results, out, strict=True):
            _straighten(result, canvas)
    return list(out)


def covers_sphere(atlas: Atlas) -> bool:
    return atlas.joins != "none" or (isinstance(chart := atlas.charts[0], Equirect) and chart.is_whole)


def _with_wide_lights(image: np.ndarray) -> np.ndarray:
    """A sun of a few pixels would gain or lose energy by where the samples fall, so it is spread a little first."""
    ceiling = np.float32(LIGHT_SOURCE * np.percentile(image[::8, ::8], 99))
    if not 0 < ceiling < image.max():
        return image
    excess = np.maximum(image - ceiling, 0)
    return image - excess + np.atleast_3d(cv2.GaussianBlur(excess, (7, 7), 1.1))


def _premultiplied(image: np.ndarray) -> np.ndarray:
    """Colour times alpha, halved so that 16 bits have room for a cubic kernel's overshoot."""
    opaque = np.full(image.shape[:2], full_scale(image.dtype), image.dtype)
    factors = cv2.merge([image[..., -1]] * (image.shape[2] - 1) + [opaque])
    return cv2.multiply(image, factors, scale=0.5, dtype=cv2.CV_16U if image.dtype == np.uint8 else cv2.CV_32F)


def _straighten(premultiplied: np.ndarray, canvas: np.ndarray) -> None:
    scale = full_scale(canvas.dtype)
    for top in range(0, len(canvas), 256):
        rows = premultiplied[top : top + 256] * np.float32(2)
        alpha = rows[..., -1:] / scale
        rows[..., :-1] *= (alpha > 1e-3 * scale) / np.maximum(alpha, 1e-3 * scale)
        rows[..., -1:] = alpha.clip(0, scale)
        canvas[top : top + 256] = quantise(rows, canvas.dtype)
