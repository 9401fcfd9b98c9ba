"""Stitch lines: finding them, levelling the step across them, and marking where the two sides disagree."""

from collections.abc import Iterator

import cv2
import numpy as np

from pano_cli.jobs.inpaint.exposure_steps import LEAST_STEP, MOST_STEP, SEARCH, ColumnTones, Seam
from pano_cli.pixels.channels import colour_of, full_scale, quantise
from pano_cli.sphere.charts import Equirect

# Evidence is in units of the other columns' spread. Less is asked where a seam is expected.
SURE_ALONE, SURE_AT_EDGE, SURE_PAIR, SURE_LENSES = 5.0, 2.5, 2.8, 1.5
STRIP = 0.5  # degrees either side of a seam that are regenerated
LOCAL_REACH = 10.0  # degrees over which a step that varies along the seam is faded out


def find_seams(image: np.ndarray, chart: Equirect, yaws: list[float], auto: bool) -> list[Seam]:
    """The seams near the given yaws and, with `auto`, any others. A yaw outside the picture gives none."""
    tones = ColumnTones(image, chart)
    evidence = np.array([tones.evidence(blend) for blend in tones.blends])

    def best_near(yaw: float, reach: float = SEARCH) -> Seam:
        columns = tones.near(yaw, reach)
        if np.abs(evidence[:, columns]).max() < 1:
            return tones.seam_at(int(columns[0]), 0)
        found = []
        for blend, clear in zip(tones.blends, np.abs(evidence[:, columns]), strict=True):
            size = np.abs(np.median(tones.steps(blend)[:, columns].mean(2), 0))
            found.append(tones.seam_at(int(columns[np.argmax(size * (clear > 0.5 * clear.max()))]), blend))
        largest = max(abs(seam.step) for seam in found)
        return next(seam for seam in found if abs(seam.step) >= 0.7 * largest)  # the narrowest fade that explains it

    seams = [best_near(yaw) for yaw in yaws if len(tones.near(yaw))]
    if auto:
        suspects = [best_near(*suspect) for suspect in _suspects(tones, evidence)]
        seams += [seam for seam in suspects if LEAST_STEP < abs(seam.step) < MOST_STEP]
        if chart.wraps and _disagreement(image, 0, 0).mean() > 0.4:
            seams.append(tones.seam_at(0, 0))
    distinct: list[Seam] = []
    for seam in seams:
        if all(abs((seam.yaw - other.yaw + 180) % 360 - 180) > 2 * SEARCH for other in distinct):
            distinct.append(seam)
    return sorted(distinct, key=lambda seam: seam.column)


def _suspects(tones: ColumnTones, evidence: np.ndarray) -> Iterator[tuple[float, float]]:
    """Yaws with enough evidence, and how far off each may be.

    Two lenses leave a step up on one side and a step down on the other.
    """
    hard = evidence[0]
    clear = np.abs(hard) / SURE_ALONE
    if tones.chart.wraps:
        clear[0] = abs(hard[0]) / SURE_AT_EDGE
        opposite = np.roll(hard, len(hard) // 2)
        clear = np.maximum(clear, np.sqrt(np.maximum(-hard * opposite, 0)) / SURE_PAIR)
    while clear.max() > 1:
        yield (yaw := tones.seam_at(int(clear.argmax()), 0).yaw), 0.2
        clear[tones.near(yaw, 3)] = 0
    for kind, (profile, blend) in enumerate(zip(evidence, tones.blends, strict=True)):
        left, right = (profile[tones.near(yaw, blend / tones.per_degree / 2)] for yaw in (-90, 90))
        # A faded step is more easily the scene's own light.
        if -np.outer(left, right).min(initial=0) > (SURE_LENSES + 0.5 * (kind > 0)) ** 2:
            yield from ((-90, SEARCH), (90, SEARCH))
            return


def level(image: np.ndarray, chart: Equirect, seams: list[Seam]) -> None:
    """Remove the steps in place. Opposite steps become one gain between them; a lone one is spread all round."""
    tones = ColumnTones(image, chart)
    gains = np.zeros_like(tones.logs)
    sides = []
    for seam in seams:
        offsets = np.arange(chart.width, dtype=np.float32) + 0.5 - seam.column
        if chart.wraps:
            offsets = (offsets + chart.width / 2) % chart.width - chart.width / 2
        side = tones.fade(seam, offsets)
        ramp = side - offsets / chart.width if chart.wraps else side
        gains -= ramp[:, None] * tones.usual_step(seam.column, seam.blend)
        sides.append(side * np.exp(-np.abs(offsets) / (LOCAL_REACH * tones.per_degree)))
    for seam, side in zip(seams, sides, strict=True):
        left = tones.steps(seam.blend, np.minimum(tones.logs + gains, np.log(1.01)))[:, seam.column]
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
