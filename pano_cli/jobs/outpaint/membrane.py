"""Carrying colours smoothly over the sphere from the edge of what is known."""

import cv2
import numpy as np

MOST_SITES = 240
SOFTNESS = 0.06  # radians; finer changes along the edge are averaged
STRIDE = 2  # cells between those that are worked out


def membrane(values: np.ndarray, weights: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Near a cell with weight, its value; further off, an ever broader mean. Zero if none has any.

    Weights that fall with the cube of distance give what a stretched sheet would, with no kink beside the edge.
    """
    sites = np.flatnonzero(weights > 0.01)
    sites = sites[:: 1 + len(sites) // MOST_SITES]
    coarse = cv2.resize(np.moveaxis(rays, 0, -1), None, fx=1 / STRIDE, fy=1 / STRIDE, interpolation=cv2.INTER_AREA)
    coarse = coarse / np.linalg.norm(coarse, axis=2, keepdims=True)
    apart = 2 + SOFTNESS**2 - 2 * coarse.reshape(-1, 3) @ rays.reshape(3, -1)[:, sites]  # [cell, site], squared
    pull = weights.ravel()[sites].astype(np.float32) / (apart * np.sqrt(apart))
    spread = pull @ values.reshape(-1, 3)[sites].astype(np.float32) / (pull.sum(1, keepdims=True) + 1e-9)
    return cv2.resize(spread.reshape(coarse.shape), weights.shape[::-1])
