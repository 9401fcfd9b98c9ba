"""Painting things as a camera sees them from above.

Lengths are in units of the canvas's side, and the camera is over its middle.
"""

import math
from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np

from pano_cli.pixels.segments import normal

SIDE = 384


class Canvas:
    """RGBA, painted in shaded strokes."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.pixels = rng, np.zeros((SIDE, SIDE, 4), np.uint8)
        self.light = along(rng.uniform(0, math.tau))

    def material(self) -> np.ndarray:
        """Mostly black plastic, sometimes metal or paint."""
        kind, rng = self.rng.random(), self.rng
        if kind > 0.9:
            return rng.uniform(20, 220, 3)
        return rng.uniform(*((8, 65) if kind < 0.68 else (65, 190))) * rng.normal(1, 0.07, 3)

    def finish(self) -> np.ndarray:
        """Furniture is paler than a rig, and more often wooden or painted."""
        rng = self.rng
        wood, grey = rng.uniform(0.35, 1) * np.array([235, 180, 120]), rng.uniform(90, 225) * rng.normal(1, 0.04, 3)
        return rng.choice([wood, grey, rng.uniform(20, 220, 3), self.material()], p=[0.25, 0.35, 0.15, 0.25])

    def solid(self, outline: np.ndarray, colour: np.ndarray, axis: np.ndarray | None = None) -> None:
        """A polygon that brightens toward a highlight: a ridge along `axis`, or else a spot."""
        middle, gloss = outline.mean(0), self.rng.uniform(0, 1) ** 2
        offsets = outline - middle
        across = offsets if axis is None else offsets - np.outer(offsets @ axis, axis)
        shift = 0.45 * np.abs(across).max() * (self.light if axis is None else self.light - axis * (self.light @ axis))
        for depth in np.linspace(0, 0.85, 5):
            points = outline - depth * across + depth * shift
            tone = (colour * (0.75 + 0.6 * depth) + 110 * gloss * depth**3).clip(0, 255)
            cv2.fillPoly(self.pixels, [((points + 0.5) * SIDE * 8).astype(np.int32)], [*tone.tolist(), 255], shift=3)

    def tube(self, start: np.ndarray, end: np.ndarray, widths: tuple[float, float], colour: np.ndarray) -> None:
        axis = (end - start) / (np.linalg.norm(end - start) + 1e-9)
        a, b = (normal(axis) * width / 2 for width in widths)
        self.solid(np.array([start - a, start + a, end + b, end - b]), colour, axis)

    def bent(self, path: Iterable[np.ndarray], width: float, colour: np.ndarray) -> None:
        for start, end in pairwise(path):
            self.tube(start, end + (end - start) / 5, (width, width), colour)

    def lump(self, centre: np.ndarray, radii: np.ndarray, colour: np.ndarray, boxiness: float = 1.0) -> None:
        angles = np.linspace(0, math.tau, 28)[:-1]
        ring = np.stack([np.cos(angles), np.sin(angles)], 1)
        wobble = 1 + self.rng.uniform(0, 0.15) * np.sin(self.rng.integers(2, 5) * angles + self.rng.uniform(0, 7))
        x, y = (np.sign(ring) * np.abs(ring) ** (1 / boxiness) * wobble[:, None] * radii).T
        turn = self.rng.uniform(0, math.tau)
        self.solid(centre + np.outer(x, along(turn)) + np.outer(y, along(turn + math.pi / 2)), colour)

    def mottled(self) -> np.ndarray:
        mottle = self.rng.normal(1, self.rng.uniform(0, 0.25), [self.rng.integers(6, 90)] * 2)
        self.pixels[..., :3] = (self.pixels[..., :3] * cv2.resize(mottle, (SIDE, SIDE))[..., None]).clip(0, 255)
        return self.pixels


def along(angle: float) -> np.ndarray:
    return np.array([math.cos(angle), math.sin(angle)])
