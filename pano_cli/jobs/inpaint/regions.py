"""Masks from shapes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from pano_cli.pixels.filters import distance_to
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.resample import reproject

SUBPIXEL_BITS = 4


def disc(chart: Equirect, yaw: float, pitch: float, radius: float) -> np.ndarray:
    """The pixels within `radius` degrees of a direction."""
    lon, lat = (np.radians(degrees, dtype=float).ravel() for degrees in chart.bearings())
    yaw, pitch, radius = map(math.radians, (yaw, pitch, radius))
    least = (math.cos(radius) - np.sin(lat) * math.sin(pitch)) / (np.cos(lat) * math.cos(pitch))
    inside = np.zeros((chart.height, chart.width), bool)  # its untouched rows take no memory
    inside[least < 1] = np.cos(lon - yaw) > least[least < 1, None]
    return inside


def drawn(chart: Equirect, view: Perspective, points: Sequence[Sequence[float]], radius: float | None) -> np.ndarray:
    """The pixels under a stroke through those pixels of a view, or without a radius, inside their outline."""
    path = np.rint(np.array([*points, points[-1]]) * 2**SUBPIXEL_BITS).astype(np.int32)
    canvas = np.zeros((view.height, view.width), np.uint8)
    if radius is None:
        cv2.fillPoly(canvas, [path], 255, cv2.LINE_AA, SUBPIXEL_BITS)
    else:
        cv2.polylines(canvas, [path], False, 255, max(1, round(2 * radius)), cv2.LINE_AA, SUBPIXEL_BITS)
    return reproject(canvas, view, chart, "linear") > 127


def grown(mask: np.ndarray, pixels: int, wraps: bool) -> np.ndarray:
    pad = min(pixels, mask.shape[1]) if wraps else 0
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 0, 0, pad, pad, cv2.BORDER_WRAP).view(bool)
    return distance_to(padded)[:, pad : pad + mask.shape[1]] <= pixels
