"""The soft edge that an object leaves just outside a tight mask."""

import cv2
import numpy as np

from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import byte_step
from pano_cli.pixels.filters import distance_to

WIDEST = 4  # pixels
STEEPER, LEAST_STEP = 2, 1.5  # than the picture further out: as a ratio, and in colour levels


def with_fringe(pixels: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Also the rings round a hole in which colour changes faster, going outward, than it does beyond them."""
    box = Box.around(unknown).grown(2 * WIDEST + 2, *unknown.shape[::-1])
    away, near = distance_to(unknown[box.slices]), pixels[box.slices]
    y, x = np.nonzero(cv2.inRange(away, 0.5, 2 * WIDEST))
    if not len(y):
        return unknown
    around = [
        ((y + dy).clip(0, box.height - 1), (x + dx).clip(0, box.width - 1))
        for dy, dx in np.mgrid[-1:2, -1:2].reshape(2, -1).T
    ]
    outward = np.argmax([away[at] for at in around], 0)
    further = tuple(np.array(around)[outward, :, np.arange(len(y))].T)
    steps = np.abs(near[y, x].astype(np.float32) - near[further]).max(1) / byte_step(pixels.dtype)
    rings = np.rint(away[y, x]).astype(int) - 1
    means = np.bincount(rings, steps, 2 * WIDEST) / np.maximum(np.bincount(rings, None, 2 * WIDEST), 1)
    steep = np.flatnonzero(means[:WIDEST] > STEEPER * means[WIDEST:].mean() + LEAST_STEP)
    if not len(steep):
        return unknown
    wider = unknown.copy()
    wider[box.slices] = away < steep[-1] + 2.5
    return unknown if wider.all() else wider
