"""How much texture each part of a view has, as a picture that a generator can complete."""

import cv2
import numpy as np

from pano_cli.pixels.filters import dilate
from pano_cli.sphere.resample import resize

FINE_SPAN, COARSE_SPAN = 3, 5  # pixels, at full resolution and at the generator's
TEXTURE_SCALE = 30  # the square root of an amplitude, times this, spans about what colours do


def texture_map(full: np.ndarray, full_missing: np.ndarray, small: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """At the small picture's size, from 0 to 255: fine texture, coarse texture and their mean."""
    fine = _texture(full, dilate(full_missing, 1), FINE_SPAN, missing.shape[::-1])
    coarse = _texture(small, missing, COARSE_SPAN, missing.shape[::-1])
    return np.dstack([fine, coarse, (fine + coarse) / 2])


def _texture(rgb: np.ndarray, missing: np.ndarray, span: int, size: tuple[int, ...]) -> np.ndarray:
    """How much the known pixels differ from their neighbours within `span`."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    steps = cv2.absdiff(grey, cv2.blur(grey, (span, span)))
    # In bytes, to spare memory; scaled up so that averaging keeps the fractions.
    steps = cv2.convertScaleAbs(steps, steps, 5)
    known = cv2.compare(missing.view(np.uint8), np.zeros(1), cv2.CMP_EQ)
    cv2.bitwise_and(steps, known, steps)
    amount, share = (cv2.blur(resize(a, *size) / np.float32(scale), (4, 4)) for a, scale in ((steps, 5), (known, 255)))
    return np.minimum(TEXTURE_SCALE * np.sqrt(np.maximum(amount, 0) / np.maximum(share, 0.01)), 255)
