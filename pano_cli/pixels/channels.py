"""Depth, colour and alpha."""

from collections.abc import Sequence

import cv2
import numpy as np


def full_scale(dtype: np.dtype) -> float:
    return float(np.iinfo(dtype).max) if np.issubdtype(dtype, np.integer) else 1.0


def byte_step(dtype: np.dtype) -> np.float32:
    """One of a byte's 255 colour levels, on the scale of `dtype`."""
    return np.float32(full_scale(dtype) / 255)


def has_alpha(image: np.ndarray) -> bool:
    return image.shape[2] in (2, 4)


def transparent(image: np.ndarray) -> np.ndarray:
    """The pixels that count as missing: those less than half opaque."""
    return image[..., -1] < full_scale(image.dtype) / 2 if has_alpha(image) else np.zeros(image.shape[:2], bool)


def colour_of(image: np.ndarray) -> np.ndarray:
    return image[..., :-1] if has_alpha(image) else image


def with_alpha(image: np.ndarray) -> np.ndarray:
    if has_alpha(image):
        return image
    return cv2.merge([image, np.full(image.shape[:2], full_scale(image.dtype), image.dtype)])


def with_colour(image: np.ndarray) -> np.ndarray:
    return image if image.shape[2] > 2 else image.take([0, 0, 0, 1][: image.shape[2] + 2], 2)


def quantise(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Values already on the scale of `dtype`, rounded and clipped to it."""
    if np.issubdtype(dtype, np.integer):
        values = np.fmax(np.rint(values), 0)  # NaN is black
        values = np.fmin(values, full_scale(dtype))
    return values.astype(dtype, copy=False)


def to_depth(image: np.ndarray, dtype: type) -> np.ndarray:
    if image.dtype == dtype:
        return image
    return quantise(image * np.float32(full_scale(np.dtype(dtype)) / full_scale(image.dtype)), np.dtype(dtype))


def to_rgb8(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(with_colour(to_depth(colour_of(image), np.uint8)))


def alike(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """At the greatest depth among them, and with every channel that any has."""
    depth = max((image.dtype for image in images), key=lambda dtype: dtype.itemsize).type
    if any(image.shape[2] > 2 for image in images):
        images = [with_colour(image) for image in images]
    if any(map(has_alpha, images)):
        images = [with_alpha(image) for image in images]
    return [to_depth(image, depth) for image in images]
