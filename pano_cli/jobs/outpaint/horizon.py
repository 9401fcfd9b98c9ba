"""A photo's pitch and roll, from a small network and from its upright lines and its horizon."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from pano_cli.jobs.find.classes import GROUND, SKY, UPRIGHT
from pano_cli.jobs.find.scene import classify
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.jobs.vanishing import Circles
from pano_cli.pixels.channels import to_rgb8
from pano_cli.runtime import Model, load_model
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.rotation import Aim, unit

STEP, MOST_ROLL = 0.5, 15  # degrees
UNSURE = 16  # degrees of spread at which an estimate of pitch is halved
LINE_TOLERANCE = math.radians(1.0)
LINE_WEIGHT = 6.0  # in log-probability, for each radian of line that agrees
ROLL_COST = 1.8  # in log-probability, for the log of one more than the degrees: most photos are nearly level
UPRIGHT_ENOUGH = 0.55  # the sine of a line's lean
SKYLINE_SIDE = 288  # pixels
BARE, STRAIGHT = 12, 1.5  # pixels: of things on the horizon, and of its bends
OPEN_SHARE, HORIZON_WORTH = 0.5, 2  # of the photo's width; and beside another line as long


def estimate_aim(photo: Photo, model: Model, roll: float | None) -> Aim:
    """`photo`'s chart is not aimed. A `roll` that is given is kept."""
    rolls = np.arange(-MOST_ROLL, MOST_ROLL + STEP, STEP) if roll is None else np.array([roll])
    steepest, lines = model.assumes["steepest"], photo.lines()
    pitches = np.arange(-steepest, steepest + STEP, STEP)
    by_lines = LINE_WEIGHT * np.array([_support(lines, pitches, one) for one in rolls])
    by_lines -= ROLL_COST * np.log1p(np.abs(rolls))[:, None]
    if (horizon := _open_horizon(photo, model.device)) is not None:
        by_lines += [LINE_WEIGHT * horizon.upright_support(_ups(pitches, one), LINE_TOLERANCE) for one in rolls]
    belief_at = cache(lambda roll: _belief(photo, roll, pitches, model))
    best = 0 if roll is not None else int((by_lines + belief_at(0.0)).max(1).argmax())
    belief = by_lines[best] + belief_at(float(rolls[best]))
    mass = np.cumsum(np.exp(belief - belief.max()))
    low, middle, high = pitches[np.searchsorted(mass, mass[-1] * np.array([0.16, 0.5, 0.84]))]
    # A picture that gives nothing away, such as a close-up, is better taken as level.
    return Aim(0, round(float(middle / (1 + ((high - low) / UNSURE) ** 4)), 1), float(rolls[best]))


def _belief(photo: Photo, roll: float, pitches: np.ndarray, model: Model) -> np.ndarray:
    """The network's log-probabilities. It sees every photo at one scale."""
    assert model.size
    rolled = replace(photo, chart=replace(photo.chart, aim=Aim(roll=roll)))
    pixels, known = lay_out([rolled], Perspective(*model.size, model.assumes["fov"]))
    rgb = to_rgb8(pixels)
    scores = sum(model(rgb[:, ::way], ~known[:, ::way])["pitch"] for way in (1, -1)) / 2
    return np.interp(pitches, np.linspace(pitches[0], pitches[-1], np.size(scores)), scores)


def _ups(pitches: np.ndarray, roll: float) -> np.ndarray:
    """[3, pitch], as the camera sees them."""
    return Aim(roll=roll).matrix.T @ np.stack([0 * pitches, np.cos(np.radians(pitches)), np.sin(np.radians(pitches))])


def _support(lines: Circles, pitches: np.ndarray, roll: float) -> np.ndarray:
    ups = _ups(pitches, roll)
    pointing = lines.pointing(ups, LINE_TOLERANCE)
    # A lone level line may be any edge, so it tells the roll but not the pitch.
    level = lines.upright_support(ups, LINE_TOLERANCE) - pointing @ lines.lengths
    return pointing @ (lines.lengths * (np.abs(lines.normals[1]) < UPRIGHT_ENOUGH)) + level.max()


def _open_horizon(photo: Photo, device: str) -> Circles | None:
    """Where sky meets sea or plain in a straight line. A shore may have the stronger edge, and need not be level."""
    rgb, chart = photo.view(SKYLINE_SIDE)
    heights = classify(rgb, None, load_model("scene", None, device)).sum(0)  # [column, class]
    columns = np.flatnonzero((heights[:, UPRIGHT] < BARE) & (heights[:, [SKY, GROUND]].min(1) > BARE))
    if len(columns) < OPEN_SHARE * chart.width:
        return None
    rows = heights[columns, SKY] - 0.5
    if np.median(np.abs(rows - (straight := np.polyval(np.polyfit(columns, rows, 1), columns)))) > STRAIGHT:
        return None
    left, right = unit(chart.rays(columns[[0, -1]].astype(np.float32), straight[[0, -1]].astype(np.float32))).T
    normal = np.cross(left, right)[:, None]
    return Circles(unit(normal), HORIZON_WORTH * np.linalg.norm(normal, axis=0), (left + right)[:, None])
