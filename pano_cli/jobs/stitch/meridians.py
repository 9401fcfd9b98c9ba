"""Seams that run from pole to pole, as two lenses or the ends of a generated panorama leave them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.stitch.matching import scores_across, slips
from pano_cli.jobs.stitch.realign import clashes, realigned
from pano_cli.pixels.channels import byte_step, colour_of, quantise, to_rgb8
from pano_cli.sphere.charts import Equirect

REACH = 10.0  # degrees over which a move fades out
MOST_SLIP = 2.5  # degrees
FADES = 0.25, 0.5, 0.75, 1.0, 1.25, 1.5  # half the degrees over which stitchers mix one lens into the other
STRIP = 0.4  # degrees either side of a seam that are filled where its sides still clash
HARD, SURE_HARD = 0.12, 0.25  # how far a column's steps stand out, for a seam that was named and one that was not
LEAST_GAIN = 3.0  # in matched rows of edge: less than this and the sides were aligned already


@dataclass(frozen=True)
class Meridian:
    column: int  # the first on its right
    gap: float  # columns either side in which the sides are mixed
    slips: np.ndarray  # for each row, in pixels
    gain: float  # how much better the sides match once moved

    @property
    def has_slipped(self) -> bool:
        return self.gain > LEAST_GAIN


def columns_round(image: np.ndarray, chart: Equirect, column: int, half: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the columns either side of one's left edge, and their colours as floats from 0 to 255."""
    indices = np.arange(column - half, column + half)
    indices = indices % chart.width if chart.wraps else indices.clip(0, chart.width - 1)
    return indices, colour_of(image).take(indices, 1) / byte_step(image.dtype)


def hardness(image: np.ndarray) -> np.ndarray:
    """For each column's left edge, how much more often than its neighbours' it has the largest step of a few."""
    grey = cv2.cvtColor(to_rgb8(image[:: 1 + len(image) // 1024]), cv2.COLOR_RGB2GRAY)
    steps = cv2.absdiff(grey, np.roll(grey, 1, 1))
    padded = cv2.copyMakeBorder(steps, 0, 0, 4, 4, cv2.BORDER_WRAP)
    others = cv2.dilate(padded, np.array([[1, 1, 1, 0, 0, 0, 1, 1, 1]], np.uint8))[:, 4:-4]
    largest = cv2.compare(steps, cv2.add(others, 1), cv2.CMP_GT)
    shares = cv2.reduce(largest, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0] / 255
    # JPEG's blocks stand out too, but so do those beside them.
    return shares - np.median([np.roll(shares, shift) for shift in (-32, -16, 16, 32)], 0)


def measure(image: np.ndarray, chart: Equirect, column: int, search: float) -> Meridian:
    """The seam within `search` degrees of a column's left edge."""
    per_degree = chart.period / 360
    reach, most = round(search * per_degree), math.ceil(MOST_SLIP * per_degree)
    half = reach + round(4 * FADES[-1] * per_degree) + 40
    strip = columns_round(image, chart, column, half)[1]
    hard = hardness(quantise(strip, np.dtype(np.uint8)))[half - reach : half + reach + 1]
    trials = [(int(hard.argmax()) - reach if hard.max() > HARD / 2 else 0, 0.0)]
    if hard.max() < HARD:
        trials.append(_fade(strip, half, reach, per_degree))
    found = []
    for offset, gap in trials:
        centred = strip[:, reach + offset : 2 * half - reach + offset]
        found.append(Meridian((column + offset) % chart.width, gap, *slips(scores_across(centred, gap, most))))
    return max(found, key=lambda meridian: meridian.gain)


def _fade(strip: np.ndarray, half: int, reach: int, per_degree: float) -> tuple[int, float]:
    """The likeliest middle and half-width of a cross-fade. Mixing two unlike pictures dims their fine detail."""
    rise = np.diff(strip.mean(2), axis=0) ** 2
    bands = np.log(np.add.reduceat(rise, np.arange(0, len(rise), 32), 0) / 32 + 0.5)
    profile, offsets = bands.mean(0), np.arange(-reach, reach + 1)
    fits, span = [], round(2 * FADES[-1] * per_degree) + 3
    for gap in (max(1.5, degrees * per_degree) for degrees in FADES):
        across = np.arange(-span, span) + 0.5
        dip = np.log(0.5 + 0.5 * np.minimum(across / gap, 1).clip(-1) ** 2)
        dip -= np.polyval(np.polyfit(across, dip, 2), across)  # the scene has slow changes of its own
        scores = [profile[half + at - len(dip) // 2 :][: len(dip)] @ dip / np.linalg.norm(dip) for at in offsets]
        best = int(np.argmax(scores * (1 - 0.3 * np.abs(offsets) / max(reach, 1))))
        fits.append((scores[best], int(offsets[best]), gap))
    return max(fits)[1:]


def realign(image: np.ndarray, chart: Equirect, seam: Meridian, changed: np.ndarray) -> None:
    """In place, marking what it alters in `changed`."""
    half = round(REACH * chart.period / 360)
    indices, strip = columns_round(image, chart, seam.column, half)
    result, moved = realigned(
        strip, np.full(len(strip), half - 0.5), seam.slips, seam.gap, np.linspace(1, 0, half), evenly_mixed=True
    )
    rows, columns = np.nonzero(moved)
    colour_of(image)[rows, indices[columns]] = quantise(result[moved] * byte_step(image.dtype), image.dtype)
    changed[rows, indices[columns]] = True


def mark_clashes(image: np.ndarray, chart: Equirect, column: int, mask: np.ndarray) -> None:
    """Adds strips over the seam to `mask`, along the stretches where its sides do not continue each other."""
    half = max(2, round(STRIP * chart.period / 360))
    strip = columns_round(image, chart, column, 10)[1]
    rows = clashes(strip, np.full(len(strip), 9.5), max(5, len(image) // 64)).view(np.uint8)[:, None]
    mask[:, columns_round(image, chart, column, half)[0]] |= cv2.dilate(rows, np.ones((4 * half + 1, 1))).view(bool)
