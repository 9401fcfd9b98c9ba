"""A surface's weave: which way its finest lines run. No two bricks or planks match, but a floor's weave repeats."""

import cv2
import numpy as np

from pano_cli.pixels.filters import dilate
from pano_cli.sphere.resample import resize

FAINTEST = 30  # a squared Sobel slope, under which there is no direction to speak of
SIGMA = 0.8  # pixels of the weave
SAMPLES = 4  # across each of them


def weave_of(rgb: np.ndarray, missing: np.ndarray, width: int, height: int) -> np.ndarray:
    """At that size: the cosine and sine of twice the lines' angle, shortened by how much they disagree."""
    step = max(rgb.shape[1] // (SAMPLES * width), 1)
    known = ~dilate(missing, 2)[::step, ::step]
    slopes = cv2.spatialGradient(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    across, down = (slope[::step, ::step].astype(np.float32) * known for slope in slopes)
    pairs = (across, across), (down, down), (across, down)
    xx, yy, xy = (cv2.GaussianBlur(resize(a * b, width, height), (0, 0), SIGMA) for a, b in pairs)
    return np.dstack([xx - yy, 2 * xy]) / (xx + yy + FAINTEST)[..., None]
