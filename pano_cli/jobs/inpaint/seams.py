"""Stitch lines: finding them, levelling the step across them, and marking where the two sides disagree."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.pixels import colour_of, full_scale, quantise
from pano_cli.sphere.charts import Equirect

ROWS = 192  # that the picture is averaged into
# Fractions of the height. A seam crosses all three zones; a trunk or a wall's corner stops at the ground.
ZONES = (0, 0.3), (0.3, 0.68), (0.68, 0.92)
# Evidence is in units of the other columns' spread. Less is asked where a seam is expected.
SURE_ALONE, SURE_AT_EDGE, SURE_PAIR, SURE_LENSES = 5.0, 2.5, 2.8, 1.5
BLENDS = 0.0, 0.8, 3.0  # degrees over which stitchers fade one lens into the other
LEAST_STEP, MOST_STEP = 0.025, 0.33  # of the brightness; anything larger is an edge in the scene
SEARCH = 1.0  # degrees either side of a given yaw
STRIP = 0.5  # degrees either side of a seam that are regenerated
LOCAL_REACH = 10.0  # degrees over which a step that varies along the seam is faded out


@dataclass(frozen=True)
class Seam:
    column: int  # the first on its right
    blend: int  # half the width of the fade between its sides, in columns
    yaw: float
    step: float  # how much brighter its right side is: 0.1 is 10%


class Survey:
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
        noise = cv2.blur(np.abs(steps), (4 * blend + 31, 3)) + 0.003
        usable = (light < math.log(0.98)) & (light > math.log(0.03))  # clipped pixels show no step
        usable = (np.roll(usable, blend + 1, 1) | np.roll(usable, -blend, 1)).astype(np.float32)
        scores, seen = [], []
        for top, bottom in ZONES:
            rows = slice(int(top * len(steps)), math.ceil(bottom * len(steps)))
            clipped = np.clip(steps[rows] / noise[rows], -5, 5)
            score = (clipped * usable[rows]).sum(0) / np.sqrt(usable[rows].sum(0) + 1)
            scores.append(score / (1.5 * np.median(np.abs(score)) + 0.3))
            seen.append(usable[rows].mean(0) > 0.15)
        sign = np.sign(np.sum(scores, 0))
        least = np.where(seen, np.array(scores) * sign, 99).min(0)
        evidence = sign * np.maximum(least, 0) * (np.sum(seen, 0) >= 2)
        if not self.chart.wraps:
            evidence[: 4 * blend + 4] = evidence[-4 * blend - 4 :] = 0
        return evidence

    def seam_at(self, column: int, blend: int) -> Seam:
        column %= self.chart.width
        yaw = (self.chart.left * 360 + column / self.per_degree) % 360
        step = float(np.exp(self.usual_step(column, blend).mean()) - 1)
        return Seam(column, blend, round(yaw - 180 if yaw else 180, 2), round(step, 4))

    def usual_step(self, column: int, blend: int) -> np.ndarray:
        """For each channel, over the rows that are not burnt out."""
        reach = 5 * blend + 8 + round(self.per_degree)
        logs = self.logs.take(range(column - reach, column + reach), 1, mode="wrap")
        usable = logs[:, [reach - blend - 1, reach + blend]].max((1, 2)) < math.log(0.99)
        return np.median(self.steps(blend, logs)[usable if usable.any() else slice(None), reach], 0)

    def fade(self, seam: Seam, offsets: np.ndarray) -> np.ndarray:
        """From -0.5 on the left of a seam to 0.5 on its right, at these distances, as the smoothest rows show it."""
        if not seam.blend or abs(seam.step) < LEAST_STEP:
            return (offsets / max(seam.blend, 0.5)).clip(-1, 1) / 2
        places = np.arange(-2 * seam.blend, 2 * seam.blend + 1)
        logs = self.logs.take(seam.column + np.append(places[0] - 1, places), 1, mode="wrap").mean(2)
        slopes = np.diff(logs, axis=1) * np.sign(seam.step)
        weights = (slopes.sum(1) > LEAST_STEP / 2) / (slopes.var(1) + 1e-5) + 1e-9
        rise = np.cumsum(np.maximum(np.average(slopes, 0, weights), 1e-9))
        return np.interp(offsets, places + 0.5, rise / rise[-1], left=0).astype(np.float32) - 0.5

    def near(self, yaw: float, reach: float = SEARCH) -> np.ndarray:
        """The columns within `reach` degrees, nearest first."""
        yaws = self.chart.left * 360 - 180 + np.arange(self.chart.width) / self.per_degree
        apart = np.abs((yaws - yaw + 180) % 360 - 180)
        apart[0] += 0 if self.chart.wraps else 999
        return np.argsort(apart)[: np.count_nonzero(apart <= max(reach, 0.51 / self.per_degree))]


def find_seams(image: np.ndarray, chart: Equirect, yaws: list[float], auto: bool) -> list[Seam]:
    """The seams near the given yaws and, with `auto`, any others. A yaw outside the picture gives none."""
    survey = Survey(image, chart)
    evidence = np.array([survey.evidence(blend) for blend in survey.blends])

    def best_near(yaw: float, reach: float = SEARCH) -> Seam:
        columns = survey.near(yaw, reach)
        if np.abs(evidence[:, columns]).max() < 1:
            return survey.seam_at(int(columns[0]), 0)
        found = []
        for blend, clear in zip(survey.blends, np.abs(evidence[:, columns]), strict=True):
            size = np.abs(np.median(survey.steps(blend)[:, columns].mean(2), 0))
            found.append(survey.seam_at(int(columns[np.argmax(size * (clear > 0.5 * clear.max()))]), blend))
        largest = max(abs(seam.step) for seam in found)
        return next(seam for seam in found if abs(seam.step) >= 0.7 * largest)  # the narrowest fade that explains it

    seams = [best_near(yaw) for yaw in yaws if len(survey.near(yaw))]
    if auto:
        suspects = [best_near(*suspect) for suspect in _suspects(survey, evidence)]
        seams += [seam for seam in suspects if LEAST_STEP < abs(seam.step) < MOST_STEP]
        if chart.wraps and _disagreement(image, 0, 0).mean() > 0.4:
            seams.append(survey.seam_at(0, 0))
    distinct: list[Seam] = []
    for seam in seams:
        if all(abs((seam.yaw - other.yaw + 180) % 360 - 180) > 2 * SEARCH for other in distinct):
            distinct.append(seam)
    return sorted(distinct, key=lambda seam: seam.column)


def _suspects(survey: Survey, evidence: np.ndarray) -> Iterator[tuple[float, float]]:
    """Yaws with enough evidence, and how far off each may be.

    Two lenses leave a step up on one side and a step down on the other.
    """
    hard = evidence[0]
    clear = np.abs(hard) / SURE_ALONE
    if survey.chart.wraps:
        clear[0] = abs(hard[0]) / SURE_AT_EDGE
        opposite = np.roll(hard, len(hard) // 2)
        clear = np.maximum(clear, np.sqrt(np.maximum(-hard * opposite, 0)) / SURE_PAIR)
    while clear.max() > 1:
        yield (yaw := survey.seam_at(int(clear.argmax()), 0).yaw), 0.2
        clear[survey.near(yaw, 3)] = 0
    for kind, (profile, blend) in enumerate(zip(evidence, survey.blends, strict=True)):
        left, right = (profile[survey.near(yaw, blend / survey.per_degree / 2)] for yaw in (-90, 90))
        # A faded step is more easily the scene's own light.
        if -np.outer(left, right).min(initial=0) > (SURE_LENSES + 0.5 * (kind > 0)) ** 2:
            yield from ((-90, SEARCH), (90, SEARCH))
            return


def level(image: np.ndarray, chart: Equirect, seams: list[Seam]) -> None:
    """Remove the steps in place. Opposite steps become one gain between them; a lone one is spread all round."""
    survey = Survey(image, chart)
    gains = np.zeros_like(survey.logs)
    sides = []
    for seam in seams:
        offsets = np.arange(chart.width, dtype=np.float32) + 0.5 - seam.column
        if chart.wraps:
            offsets = (offsets + chart.width / 2) % chart.width - chart.width / 2
        side = survey.fade(seam, offsets)
        ramp = side - offsets / chart.width if chart.wraps else side
        gains -= ramp[:, None] * survey.usual_step(seam.column, seam.blend)
        sides.append(side * np.exp(-np.abs(offsets) / (LOCAL_REACH * survey.per_degree)))
    for seam, side in zip(seams, sides, strict=True):
        left = survey.steps(seam.blend, np.minimum(survey.logs + gains, np.log(1.01)))[:, seam.column]
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(left, ((7, 7), (0, 0)), "symmetric"), 15, 0)
        gains -= side[:, None] * np.atleast_2d(cv2.blur(np.median(windows, 2), (1, 5)))[:, None]
    colour, factors = colour_of(image), np.exp(gains)
    for top in range(0, len(image), 64):
        rows = ((np.arange(top, min(top + 64, len(image))) + 0.5) * len(factors) / len(image) - 0.5).clip(
            0, len(factors) - 1
        )
        upper, share = rows.astype(int), (rows % 1).astype(np.float32)[:, None, None]
        factor = factors[upper] + (factors[np.minimum(upper + 1, len(factors) - 1)] - factors[upper]) * share
        colour[top : top + 64] = quantise(colour[top : top + 64] * factor, image.dtype)


def mismatched(image: np.ndarray, chart: Equirect, seams: list[Seam]) -> np.ndarray:
    """A mask of strips over the seams, along the stretches where the sides do not continue each other."""
    mask, half = np.zeros(image.shape[:2], bool), max(2, round(STRIP * chart.period / 360))
    for seam in seams:
        rows = _disagreement(image, seam.column, half - 1).view(np.uint8)[:, None]
        rows = cv2.dilate(rows, np.ones((4 * half + 1, 1), np.uint8)).view(bool)
        columns = np.arange(seam.column - half, seam.column + half)
        mask[:, columns % chart.width if chart.wraps else columns.clip(0, chart.width - 1)] |= rows
    return mask


def _disagreement(image: np.ndarray, column: int, slack: int) -> np.ndarray:
    """The rows in which the largest jump within `slack` of the column is far larger than any just beside it."""
    reach, run = 2 * slack + 8, max(5, len(image) // 64)
    strip = colour_of(image).take(range(column - reach - 1, column + reach + 1), 1, mode="wrap")
    jumps = np.abs(np.diff(strip * np.float32(255 / full_scale(image.dtype)), axis=1)).mean(2)
    jumps = cv2.blur(jumps, (1, run))
    inside = np.abs(np.arange(-reach, reach + 1)) <= slack
    return jumps[:, inside].max(1) > 2 * np.percentile(jumps[:, ~inside], 80, axis=1) + 4
