"""Running the scene network."""

import cv2
import numpy as np

from pano_cli.runtime import Model
from pano_cli.sphere.charts import Equirect

SPHERE = Equirect.whole(640)  # that a whole panorama is classified on
GUTTER = 32  # pixels; the network joins left to right, so a flat picture gets this much of nothing between them


def classify(rgb: np.ndarray, known: np.ndarray | None, model: Model, wraps: bool = False) -> np.ndarray:
    """(row, column, class) shares from 0 to 1. A picture that `wraps` must be a multiple of 32 wide."""
    height, width = rgb.shape[:2]
    across, down = (width, height + -height % model.multiple) if wraps else model.padded_size(width + GUTTER, height)
    padding = (0, down - height), (0, across - width)
    missing = np.zeros((height, width), bool) if known is None else ~known
    classes = model(np.pad(rgb, (*padding, (0, 0))), np.pad(missing, padding, constant_values=True))["classes"]
    return cv2.resize(classes, (across, down))[:height, :width]
