"""What the outpainter learns besides colour: where a whole panorama is open overhead, is ground, and is busy."""

import cv2
import numpy as np

from pano_cli.jobs.find.classes import CEILING, GROUND, SKY
from pano_cli.jobs.find.scene import SPHERE, classify
from pano_cli.jobs.outpaint.forecast import GRID
from pano_cli.pixels.filters import local_contrast
from pano_cli.runtime import load_model
from pano_cli.sphere.resample import resize


def roles_of(panorama: np.ndarray) -> np.ndarray:
    """Bytes at the panorama's size: sky or ceiling and ground, as the shipped scene network sees them, and contrast."""
    seen = cv2.resize(panorama, (SPHERE.width, SPHERE.height))
    classes = classify(seen, None, load_model("scene", None, "cpu"), wraps=True)
    overhead = classes[..., SKY] + classes[..., CEILING]
    open_areas = np.dstack([overhead, classes[..., GROUND]])
    contrast = local_contrast(resize(panorama, GRID.width, GRID.height))
    roles = np.dstack([resize(open_areas, GRID.width, GRID.height), contrast])
    return cv2.convertScaleAbs(cv2.resize(roles, panorama.shape[1::-1]), alpha=255)
