"""What a picture's own pixels say about how it was packed."""

import cv2
import numpy as np

from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.light import viewable
from pano_cli.sphere.resample import resize

DARK = 24  # colour levels


def _thumbnail(pixels: np.ndarray, height: int) -> np.ndarray:
    stride = max(1, len(pixels) // (2 * height))
    return cv2.resize(to_rgb8(viewable(pixels[::stride, ::stride])), (128, height), interpolation=cv2.INTER_AREA)


def ends_step(pixels: np.ndarray) -> float | None:
    """How unlike the first and last columns are, exposure aside, over columns far apart. None if it cannot tell."""
    columns = np.linspace(0, pixels.shape[1] - 1, 17).round().astype(int)
    strips = resize(to_rgb8(viewable(pixels[:, columns])), len(columns), min(len(pixels), 128)).astype(np.float32)
    strips = strips[strips[:, [0, -1]].max(2).min(1) > DARK / 2]  # a stitcher's black border joins anything
    if len(strips) < 16:
        return None
    strips -= strips.mean(0)
    apart = float(np.median(np.abs(strips[:, 2:] - strips[:, :-2]).mean((0, 2))))
    return float(np.abs(strips[:, 0] - strips[:, -1]).mean()) / apart if apart > 1.5 else None


def has_two_circles(pixels: np.ndarray) -> bool:
    """Dark all round outside the two circles that fit its halves, and a picture just inside them."""
    level = _thumbnail(pixels, 64).max(2)
    y, x = np.indices(level.shape)
    radii = np.hypot(x % 64 - 31.5, y - 31.5) / 32
    # Sorted by hand: the first call of np.percentile imports more than this whole test costs.
    outside, inside = np.sort(level[radii > 1.08]), np.sort(level[(radii > 0.8) & (radii < 0.93)])
    darkness, usual = (int(outside[int(share * len(outside))]) for share in (0.9, 0.75))
    return darkness < DARK and int(inside[int(0.3 * len(inside))]) > 2 * usual + 6


def has_two_eyes(pixels: np.ndarray) -> bool:
    """Its upper and lower halves show the same things, give or take a little parallax."""
    grey = _thumbnail(pixels, 128).mean(2, dtype=np.float32)
    upper, lower = (half - cv2.blur(half, (9, 9)) for half in np.vsplit(grey, 2))
    upper, lower = (half - half.mean(1, keepdims=True) for half in (upper, lower))  # level stripes prove nothing
    energy = float(np.linalg.norm(upper) * np.linalg.norm(lower)) + upper.size / 10
    likeness = max(float((upper * np.roll(lower, shift, 1)).sum()) / energy for shift in range(-3, 4))
    # Tiles match in the same way, but also a period higher or lower.
    elsewhere = max(float((upper * np.roll(lower, shift, 0)).sum()) / energy for shift in range(8, 57))
    return likeness > max(0.6, elsewhere + 0.1) and (ends_step(pixels[: len(pixels) // 2]) or 0) < 0.6
