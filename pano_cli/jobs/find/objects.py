"""Finding things by name with the pretrained detector, and outlining each in a view of its own."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pano_cli.pretrained.networks import CANVAS, Detection, Detector, Outlines, Segmenter, box_prompt
from pano_cli.sphere.charts import Chart, Equirect, Stereographic
from pano_cli.sphere.resample import reproject
from pano_cli.sphere.rotation import Aim, unit

BAND_TOP, BAND_BOTTOM = 45, -63  # degrees of pitch; the detector cannot read an ERP that is stretched further
OVERLAP = 40  # degrees by which the band runs on past ±180°, so that whoever stands there is seen whole
SAME_PLACE, SAME_SCORE = 0.3, 0.1  # in radii, and in scores: within these, two finds are one
DIMMEST = 0.22  # of full scale: a view's median is raised to this, and more would raise its noise too far
FRAMING = 1.3  # a thing's view, over its box


@dataclass(frozen=True, eq=False)
class Thing:
    name: str
    score: float
    rim: np.ndarray  # (3, point): unit rays round its box
    cut: bool = False  # by the edge of the view that it was found in

    @cached_property
    def aim(self) -> Aim:
        return Aim.toward(self.rim.mean(1))

    @cached_property
    def radius(self) -> float:
        """In degrees."""
        return math.degrees(math.acos(np.clip((self.aim.forward @ self.rim).min(), -1, 1)))

    def view(self, side: int) -> Stereographic:
        probe = Stereographic(2, 2, 90, aim=self.aim)
        half = np.abs(np.array(probe.locate(self.rim)) - 0.5).max() * probe.half_width * FRAMING
        return Stereographic(side, side, probe.fov_for(half), aim=self.aim)

    def corners_in(self, view: Chart) -> np.ndarray:
        points = (np.stack(view.locate(self.rim), 1) + 0.5) / (view.width, view.height)
        return np.array([points.min(0), points.max(0)])

    def degrees_from(self, other: Thing) -> float:
        return self.aim.degrees_from(other.aim)

    def adds_nothing_to(self, other: Thing) -> bool:
        """Whether this is the other again, or a part of it."""
        misfit = self.degrees_from(other) + abs(self.radius - other.radius)
        return self.name == other.name and (misfit < SAME_PLACE * self.radius or (self.cut and self.touches(other)))

    def touches(self, other: Thing) -> bool:
        """Whether this is the smaller, and their boxes meet."""
        if self.radius > other.radius or self.degrees_from(other) > self.radius + other.radius:
            return False
        view = other.view(100)
        (first, last), (own_first, own_last) = other.corners_in(view), self.corners_in(view)
        return bool((own_last > first).all() and (own_first < last).all())


def horizon_band(width: int) -> Equirect:
    """Of a panorama `width` wide."""
    rows = [round((90 - pitch) / 360 * width) for pitch in (BAND_TOP, BAND_BOTTOM)]
    return Equirect.whole(width).crop(0, rows[0], round(width * (1 + OVERLAP / 360)), rows[1] - rows[0])


def detect(rgb: np.ndarray, chart: Chart, views: Iterable[Chart], detector: Detector, least: float) -> list[Thing]:
    """What scores at least `least` in any of the views, once each, the surest first."""
    return distinct([_placed(found, view) for view in views for found in detector(reproject(rgb, chart, view), least)])


def distinct(found: list[Thing]) -> list[Thing]:
    things: list[Thing] = []
    for thing in sorted(found, key=lambda thing: (thing.cut, -thing.score)):
        if not any(thing.adds_nothing_to(other) and other.score > thing.score - SAME_SCORE for other in things):
            things.append(thing)
    return sorted(things, key=lambda thing: -thing.score)


def _placed(detection: Detection, view: Chart) -> Thing:
    along = np.linspace(0, 1, 5)
    shares = np.concatenate([np.stack(np.broadcast_arrays(*xy), 1) for e in (0, 1) for xy in ((along, e), (e, along))])
    first, last = detection.corners
    x, y = ((first + shares * (last - first)) * (view.width, view.height) - 0.5).T
    at_the_edge = bool(first.min() < 0.01 or last.max() > 0.99)
    return Thing(detection.name, detection.score, unit(view.rays(x, y)), cut=at_the_edge)


def _lifted(rgb: np.ndarray) -> np.ndarray:
    """In deep shade the segmenter loses a dark sleeve, and the hand beyond it."""
    power = min(math.log(DIMMEST) / math.log((np.median(rgb[::4, ::4]) + 1) / 257), 1)
    return cv2.LUT(rgb, np.rint(255 * np.linspace(0, 1, 256) ** power).astype(np.uint8))


def outline(things: Iterable[tuple[Thing, np.ndarray, Chart]], segmenter: Segmenter, across: int) -> Iterator[Outlines]:
    """For each thing, with the picture that it is in, its outlines in `Thing.view`. `across`² share a canvas."""

    def framed(thing: Thing, rgb: np.ndarray, chart: Chart) -> tuple[np.ndarray, list]:
        shown = 2 * round(math.radians(thing.view(2).fov) * chart.density / 2)
        view = thing.view(max(shown, CANVAS // across))
        return _lifted(reproject(rgb, chart, view, antialias=False)), [box_prompt(thing.corners_in(view))]

    return (answers[0] for answers in segmenter((framed(*entry) for entry in things), across, across))
