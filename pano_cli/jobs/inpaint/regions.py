"""Masks that need no painting."""

import math

import cv2
import numpy as np

from pano_cli.pixels.filters import distance_to
from pano_cli.sphere.charts import Equirect


def disc(chart: Equirect, yaw: float, pitch: float, radius: float) -> np.ndarray:
    """The pixels within `radius` degrees of a direction."""
    lon = (chart.left + (np.arange(chart.width) + 0.5) / chart.width * chart.across - 0.5) * math.tau
    lat = (0.5 - chart.top - (np.arange(chart.height) + 0.5) / chart.height * chart.down) * math.pi
    yaw, pitch, radius = map(math.radians, (yaw, pitch, radius))
    least = (math.cos(radius) - np.sin(lat) * math.sin(pitch)) / (np.cos(lat) * math.cos(pitch))
    return np.cos(lon - yaw) > least[:, None]


def grown(mask: np.ndarray, pixels: int, wraps: bool) -> np.ndarray:
    pad = min(pixels, mask.shape[1]) if wraps else 0
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 0, 0, pad, pad, cv2.BORDER_WRAP).view(bool)
    return distance_to(padded)[:, pad : pad + mask.shape[1]] <= pixels
