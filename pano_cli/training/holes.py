"""The masks that networks learn to fill. True is missing."""

import math
from functools import cache

import cv2
import numpy as np

from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.rotation import Aim


def square(rng: np.random.Generator, height: int, width: int, side: int) -> np.ndarray:
    mask = np.zeros((height, width), bool)
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    mask[top : top + side, left : left + side] = True
    return mask


def half(width: int) -> np.ndarray:
    mask = np.ones((width // 2, width), bool)
    mask[:, width // 4 : 3 * width // 4] = False
    return mask


def free_form(rng: np.random.Generator, height: int, width: int, scale: float = 1) -> np.ndarray:
    """An object or a box near the middle, often with brush strokes, sometimes with a side of the frame missing."""
    mask = np.zeros((height, width), np.uint8)
    size = np.array([width, height])
    centre, radii = size * rng.uniform(0.38, 0.62, 2), size * rng.uniform(0.12, 0.3, 2) * scale
    if rng.random() < 0.3:
        outline = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 0.9 + rng.normal(0, 0.1, (4, 2))
    else:
        angles = np.linspace(0, math.tau, 32)
        lobes = 1 + rng.uniform(0, 0.25) * np.sin(rng.integers(2, 6) * angles + rng.uniform(0, 7))
        outline = np.stack([np.cos(angles), np.sin(angles)], 1) * lobes[:, None]
    cv2.fillPoly(mask, [(centre + radii * outline).astype(np.int32)], [1])
    for _ in range(rng.choice(3, p=[0.55, 0.3, 0.15])):
        path = size * (rng.random(2) + np.cumsum(rng.normal(0, 0.25, (rng.integers(2, 5), 2)), 0))
        cv2.polylines(mask, [path.astype(np.int32)], False, [1], int(rng.integers(2, max(3, width // 8))))
    if rng.random() < 0.08:
        np.rot90(mask, int(rng.integers(4)))[: int(min(height, width) * rng.uniform(0.1, 0.35))] = 1
    return mask.view(bool)


def random_camera(rng: np.random.Generator, aim: Aim) -> Perspective:
    width, height = rng.choice([(4, 3), (3, 2), (16, 9), (3, 4), (9, 16)], p=[0.4, 0.2, 0.15, 0.18, 0.07])
    long_fov = np.clip(rng.normal(74, 18), 30, 120)
    fov = 2 * math.atan(math.tan(math.radians(long_fov / 2)) * width / max(width, height))
    return Perspective(int(width), int(height), math.degrees(fov), aim=aim)


def unseen(rng: np.random.Generator, width: int) -> np.ndarray:
    """What one photo, several photos, a sweep or a partial panorama leaves out of the sphere."""
    kind = rng.random()
    known = np.zeros((width // 2, width), bool)
    if kind < 0.68:
        for _ in range(1 if kind < 0.58 else rng.integers(2, 5)):
            camera = random_camera(rng, Aim(rng.uniform(-180, 180), rng.choice([0, rng.normal(0, 12)])))
            known |= camera.contains(*camera.locate(sphere_rays(width)))
    elif kind < 0.88:
        known[:, : round(width * rng.choice([0.5, rng.uniform(0.25, 0.85)]))] = True
    else:
        top, bottom = (round(width / 2 * rng.uniform(*span)) for span in ((0.1, 0.4), (0.6, 0.9)))
        known[top:bottom, : round(width * min(1, rng.uniform(0.3, 1.5)))] = True
    return ~np.roll(known, rng.integers(width), 1)


@cache
def sphere_rays(width: int) -> np.ndarray:
    return Equirect.whole(width).grid()
