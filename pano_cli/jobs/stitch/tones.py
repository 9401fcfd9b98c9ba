"""Measuring steps of brightness between a panorama's columns."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.pixels.channels import colour_of, full_scale
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.rotation import yaws_apart

ROWS = 192  # that the picture is averaged into
LOCAL_REACH = 10.0  # degrees over which a step that varies along the seam is faded out
# Fractions of the height. A seam crosses all three zones; a trunk or a wall's corner stops at the ground.
ZONES = (0, 0.3), (0.3, 0.68), (0.68, 0.92)
BLENDS = 0.0, 0.8, 3.0  # degrees over which stitchers fade one lens into the other
LEAST_STEP, MOST_STEP = 0.025, 0.33  # of the brightness; anything larger is an edge in the scene
BLACK, WHITE = 0.03, 0.98  # clipped pixels show no step
LEAST_USABLE, LEAST_ZONES = 0.15, 2  # of a zone's rows; zones
NOISE, MOST_SAY = 0.003, 5  # in log brightness; and what one row can count for, in its own noise
SEARCH = 1.0  # degrees either side of a given yaw


@dataclass(frozen=True)
class Step:
    column: int  # the first on its right
    blend: int  # half the width of the fade between its sides, in columns
    yaw: float
    size: float  # how much brighter its right side is: 0.1 is 10%


class ColumnTones:
    """A panorama's log colours, in few rows but every column."""

    def __init__(self, image: np.ndarray, chart: Equirect) -> None:
        self.chart, self.per_degree = chart, chart.period / 360
        bands = np.array_split(colour_of(image), min(ROWS, len(image)))
        means = np.array(
            [cv2.reduce(band, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F).reshape(image.shape[1], -1) for band in bands]
        )
        self.logs = np.log(means / np.float32(full_scale(image.dtype)) + 0.01)
        self.blends = [round(degrees * self.per_degree / 2) for degrees in BLENDS]

    def steps(self, blend: int, logs: np.ndarray | None = None) -> np.ndarray:
        """Right less left at each column's left edge, beyond the fade, less the slope on either side."""
        logs = self.logs if logs is None else logs
        span = max(2, blend // 2, round(0.1 * self.per_degree))
        padded = np.pad(logs, ((0, 0), (0, span), (0, 0)), "wrap")
        means = np.atleast_3d(cv2.blur(padded, (span, 1), anchor=(0, 0)))[:, :-span]
        across = np.roll(means, -blend, 1) - np.roll(means, blend + span, 1)
        if blend:
            across = across - (np.roll(across, 2 * blend + span, 1) + np.roll(across, -2 * blend - span, 1)) / 2
        return across

    def evidence(self, blend: int) -> np.ndarray:
        """For each column, how clearly a step holds in the zone where it is least clear; negative for a step down."""
        steps, light = self.steps(blend).mean(2), self.logs.mean(2)
        noise = cv2.blur(np.abs(steps), (4 * blend + 31, 3)) + NOISE
        usable = (light < math.log(WHITE)) & (light > math.log(BLACK))
        usable = (np.roll(usable, blend + 1, 1) | np.roll(usable, -blend, 1)).astype(np.float32)
        scores, seen = [], []
        for top, bottom in ZONES:
            rows = slice(int(top * len(steps)), math.ceil(bottom * len(steps)))
            clipped = np.clip(steps[rows] / noise[rows], -MOST_SAY, MOST_SAY)
            score = (clipped * usable[rows]).sum(0) / np.sqrt(usable[rows].sum(0) + 1)
            scores.append(score / (1.5 * np.median(np.abs(score)) + 0.3))
            seen.append(usable[rows].mean(0) > LEAST_USABLE)
        sign = np.sign(np.sum(scores, 0))
        least = np.where(seen, np.array(scores) * sign, 99).min(0)
        evidence = sign * np.maximum(least, 0) * (np.sum(seen, 0) >= LEAST_ZONES)
        if not self.chart.wraps:
            evidence[: 4 * blend + 4] = evidence[-4 * blend - 4 :] = 0
        return evidence

    def step_at(self, column: int, blend: int) -> Step:
        column %= self.chart.width
        size = float(np.exp(self.usual_step(column, blend).mean()) - 1)
        return Step(column, blend, self.yaw_of(column), round(size, 4))

    def yaw_of(self, column: int) -> float:
        """Of its left edge; the picture's own edge is at 180."""
        yaw = (self.chart.left * 360 + int(column) / self.per_degree) % 360
        return round(yaw - 180 if yaw else 180, 2)

    def usual_step(self, column: int, blend: int) -> np.ndarray:
        """For each channel, over the rows that are not burnt out."""
        reach = 5 * blend + 8 + round(self.per_degree)
        logs = self.logs.take(range(column - reach, column + reach), 1, mode="wrap")
        usable = logs[:, [reach - blend - 1, reach + blend]].max((1, 2)) < math.log(0.99)
        return np.median(self.steps(blend, logs)[usable if usable.any() else slice(None), reach], 0)

    def fade(self, step: Step, offsets: np.ndarray) -> np.ndarray:
        """From -0.5 on the left of a seam to 0.5 on its right, at these distances, as the smoothest rows show it."""
        if not step.blend or abs(step.size) < LEAST_STEP:
            return (offsets / max(step.blend, 0.5)).clip(-1, 1) / 2
        places = np.arange(-2 * step.blend, 2 * step.blend + 1)
        logs = self.logs.take(step.column + np.append(places[0] - 1, places), 1, mode="wrap").mean(2)
        slopes = np.diff(logs, axis=1) * np.sign(step.size)
        weights = (slopes.sum(1) > LEAST_STEP / 2) / (slopes.var(1) + 1e-5) + 1e-9
        rise = np.cumsum(np.maximum(np.average(slopes, 0, weights), 1e-9))
        return np.interp(offsets, places + 0.5, rise / rise[-1], left=0).astype(np.float32) - 0.5

    def near(self, yaw: float, reach: float = SEARCH) -> np.ndarray:
        """The columns within `reach` degrees, nearest first."""
        yaws = self.chart.left * 360 - 180 + np.arange(self.chart.width) / self.per_degree
        apart = yaws_apart(yaws, yaw)
        apart[0] += 0 if self.chart.wraps else 999
        return np.argsort(apart)[: np.count_nonzero(apart <= max(reach, 0.51 / self.per_degree))]
