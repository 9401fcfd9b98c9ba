"""Sorting pixels by how they look: lightness, two axes of colour, and local contrast."""

import cv2
import numpy as np

from pano_cli.pixels.filters import local_contrast

BINS = 12


def appearance_bins(rgb: np.ndarray) -> np.ndarray:
    """Each pixel's bin."""
    red, green, blue = cv2.split(cv2.blur(rgb, (3, 3)).astype(np.float32))
    light = 0.3 * red + 0.59 * green + 0.11 * blue
    features = np.dstack([light / 256, (red - green) / 140 + 0.5, (light - blue) / 130 + 0.5, local_contrast(rgb)])
    return (features * BINS).clip(0, BINS - 1).astype(np.int32) @ (BINS ** np.arange(4, dtype=np.int32))


def histogram(bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Counts for every bin, each of which lends some to its neighbours."""
    counts = np.bincount(bins, weights, BINS**4).astype(np.float32)
    for axis in range(4):
        own = counts.reshape(BINS**axis, BINS, -1)
        counts = own * 0.6
        counts[:, 1:] += own[:, :-1] * 0.2
        counts[:, :-1] += own[:, 1:] * 0.2
    return counts.ravel()
