"""A piece of the photo, moved to another part of the sphere.

A move is a matrix from the sphere's rays to the photo's.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.outpaint.forecast import GRID
from pano_cli.pixels.box import Box


@dataclass
class Piece:
    """Coarse maps over a box of the chart that the piece is laid on."""

    box: Box
    sources: np.ndarray  # x and y on GRID
    correction: np.ndarray  # added to the colour
    opacity: np.ndarray
    scale: float  # the photo's angle for each unit of the sphere's


def sources_of(rays: np.ndarray) -> np.ndarray:
    x, y = GRID.locate(rays)
    return cv2.merge([x, y.clip(0, GRID.height - 1)])


def read(maps: np.ndarray, sources: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.remap(maps, sources, None, interpolation, None, cv2.BORDER_WRAP)


def try_out(maps: np.ndarray, moves: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """What each move would bring to each ray, as (move, ray, ...)."""
    return read(maps, sources_of((moves @ rays).swapaxes(0, 1)), cv2.INTER_NEAREST)


def matrices(*rows: tuple[np.ndarray | float, ...]) -> np.ndarray:
    """A stack of 3×3 matrices, from entries that are arrays or constants."""
    return np.stack(np.broadcast_arrays(*(entry for row in rows for entry in row)), -1).reshape(-1, 3, 3)


def draw_scales(span: tuple[float, float], count: int, rng: np.random.Generator) -> np.ndarray:
    return span[0] * (span[1] / span[0]) ** rng.random(count)


def draw_cells(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Flat indices, each as likely as its weight."""
    totals = np.cumsum(weights + 1e-12, dtype=np.float64)
    return np.searchsorted(totals, rng.random(count) * totals[-1])
