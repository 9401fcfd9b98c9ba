"""The directions that a picture's straight lines point in."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pano_cli.pixels.segments import find_segments
from pano_cli.sphere.charts import Chart, Perspective
from pano_cli.sphere.resample import reproject
from pano_cli.sphere.rotation import Aim, unit

BEARINGS = np.arange(-90, 90, 0.25)
LEVEL = np.stack([np.sin(np.radians(BEARINGS)), 0 * BEARINGS, np.cos(np.radians(BEARINGS))])
TOLERANCE = math.radians(0.6)
TELLING = math.sin(math.radians(4))  # a line nearer than this to upright, or to the horizon, says nothing of bearing


@dataclass
class Circles:
    """Segments, each as the great circle that it lies on."""

    normals: np.ndarray  # [3, segment]
    lengths: np.ndarray  # in radians
    middles: np.ndarray  # [3, segment]

    @classmethod
    def seen(cls, views: list[tuple[np.ndarray, Chart]], shortest: float) -> Circles:
        """In some RGB pictures. `shortest` is in degrees."""
        found = ((find_segments(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)), chart) for rgb, chart in views)
        tips = [[unit(chart.rays(*points)) for points in ends.transpose(1, 2, 0)] for ends, chart in found]
        starts, ends = np.concatenate(tips, 2)
        lengths = np.linalg.norm(normals := np.cross(starts, ends, axis=0), axis=0)
        long = lengths > math.radians(shortest)
        return cls(normals[:, long] / lengths[long], lengths[long], (starts + ends)[:, long])

    @classmethod
    def all_round(cls, rgb: np.ndarray, sphere: Chart, front: Perspective, shortest: float) -> Circles:
        """In that view of a panorama, and in the three to its sides and behind it."""
        views = [replace(front, aim=front.aim.then(Aim(bearing))) for bearing in (0, 90, 180, 270)]
        return cls.seen([(reproject(rgb, sphere, view, "linear", antialias=False), view) for view in views], shortest)

    @property
    def slanting(self) -> np.ndarray:
        return (np.abs(self.normals[1]) > TELLING) & (np.hypot(*self.normals[::2]) > TELLING)

    def pointing(self, directions: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
        """[direction, segment], from 0 to 1, for directions given as [3, direction]."""
        return np.exp(-((directions.T @ self.normals / tolerance) ** 2) / 2)

    def upright_support(self, ups: np.ndarray, tolerance: float) -> np.ndarray:
        """For each of [3, direction], the length of line that would be upright, or on the horizon, if that were up."""
        level = np.exp(((ups.T @ self.normals) ** 2 - 1) / tolerance**2 / 2)
        return (self.pointing(ups, tolerance) + level) @ self.lengths

    def level_support(self) -> np.ndarray:
        """For each of `BEARINGS`, the length of level line that runs that way or the opposite."""
        return self.pointing(LEVEL) @ (self.lengths * self.slanting)
