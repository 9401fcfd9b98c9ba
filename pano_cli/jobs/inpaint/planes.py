"""Seen square on, a floor's or a wall's pattern repeats exactly, by plain shifts."""

import math
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from pano_cli.jobs.inpaint.bond import BONDED, mismatch_of
from pano_cli.jobs.inpaint.holes import Hole
from pano_cli.jobs.inpaint.views import PERSPECTIVE_UP_TO, STEEP_UP_TO, steep_view_of, view_facing
from pano_cli.jobs.inpaint.weave import weave_of
from pano_cli.jobs.vanishing import BEARINGS, Circles
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import dilate
from pano_cli.sphere.charts import Chart
from pano_cli.sphere.resample import coverage, reproject, resize
from pano_cli.sphere.rotation import Aim

SMALLEST = 16  # pixels of radius
LEAST_SLANT, MOST_SLANT = 3, 72  # degrees from a plane's normal: of the hole's middle, and of its far side
LINE_SIDE, TRIAL_SIDE = 320, 192  # pixels
LONG_LINE, RULED = 6, 0.8  # degrees; and the radians of such line that paving has and grass lacks
PROMISING, BETTER = 0.7, 0.9  # a mismatch that tilting may bring down; and the share of it that is worth a new view
TILTS = [(Aim(*turn), Aim(*-turn)) for step in (4, 2) for turn in step * np.eye(2)]  # degrees


def square_on(hole: Hole, view: Chart, pixels: np.ndarray, unknown: np.ndarray) -> Chart | None:
    """A view of the hole's plane, if its surroundings repeat better there, or have lines that `view` bends."""
    if hole.radius * hole.chart.density < SMALLEST:
        return None
    small = view.scaled(min(1, LINE_SIDE / math.sqrt(view.width * view.height)))
    rgb = resize(rgb8 := to_rgb8(pixels), small.width, small.height)
    hidden = coverage(unknown, small.width, small.height) > 0
    known = (~dilate(hidden, 1)).view(np.uint8)

    if PERSPECTIVE_UP_TO < hole.radius < STEEP_UP_TO:
        return _if_ruled(steep_view_of(hole), rgb, small)

    weave = weave_of(rgb8, unknown, small.width, small.height)

    @cache
    def mismatch(normal: Aim) -> float:
        chart = view if normal == hole.aim else view_facing(hole, normal)
        scale = min(1, TRIAL_SIDE / math.sqrt(chart.width * chart.height))
        # Rounding the sides up speeds the transforms, and a stretched pattern repeats as well.
        trial = chart.resized(*(cv2.getOptimalDFTSize(round(side * scale)) for side in (chart.width, chart.height)))
        seen = reproject(known, small, trial, "nearest").view(bool)
        gap = reproject(1 - known, small, trial, "nearest").view(bool)
        return mismatch_of(reproject(weave, small, trial, "linear"), seen, gap)

    normal = min([hole.aim, *_normals(hole, Circles.seen([(rgb, small)], shortest=1))], key=mismatch)
    if mismatch(normal) > PROMISING:
        return None
    for turns in TILTS:  # few panoramas are quite level, and few floors
        normal = min(normal, *map(normal.then, turns), key=mismatch)
    return view_facing(hole, normal) if mismatch(normal) < min(BONDED, BETTER * mismatch(hole.aim)) else None


def _if_ruled(view: Chart, rgb: np.ndarray, seen_in: Chart) -> Chart | None:
    """The view, if it shows long, level and parallel lines."""
    trial = view.scaled(LINE_SIDE / math.sqrt(view.width * view.height))
    circles = Circles.seen([(reproject(rgb, seen_in, trial, "linear"), trial)], LONG_LINE)
    return view if circles.level_support().max() > RULED else None


def _normals(hole: Hole, circles: Circles) -> Iterator[Aim]:
    """Of the floor or ceiling, and of the wall that the level lines run along."""
    wall = BEARINGS[circles.level_support().argmax()]
    for normal in Aim(hole.aim.yaw, math.copysign(90, hole.aim.pitch)), Aim(wall + 90), Aim(wall - 90):
        slant = normal.degrees_from(hole.aim)
        if LEAST_SLANT < slant < MOST_SLANT - math.degrees(hole.radius):
            yield normal
