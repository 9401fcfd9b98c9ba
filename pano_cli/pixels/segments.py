"""Straight edges in a picture. Points are (x, y)."""

import cv2
import numpy as np


def find_segments(grey: np.ndarray, shortest: float = 0, noise: float = 2, density: float = 0.7) -> np.ndarray:
    """[segment, end, point]. Each runs so that the brighter side is on the same hand.

    A higher `density` splits a segment sooner where it bends.
    """
    found = cv2.createLineSegmentDetector(quant=noise, density_th=density).detect(grey)[0]
    ends = np.zeros((0, 2, 2), np.float32) if found is None else found.reshape(-1, 2, 2)
    return ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) >= shortest]


def normal(direction: np.ndarray) -> np.ndarray:
    return direction[..., ::-1] * (-1, 1)


def sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`points` is [row, column, point]."""
    x, y = (points[..., axis].astype(np.float32) for axis in (0, 1))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
