"""Steps in exposure across a seam: finding them, and levelling them."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pano_cli.jobs.stitch.tones import LEAST_STEP, LOCAL_REACH, MOST_STEP, SEARCH, ColumnTones, Step
from pano_cli.pixels.channels import colour_of, quantise
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.rotation import yaws_apart

# Evidence is in units of the other columns' spread. Less is asked where a seam is expected.
SURE_ALONE, SURE_AT_EDGE, SURE_PAIR, SURE_LENSES = 5.0, 2.5, 2.8, 1.5
SURE_NAMED = 1.6
FADED_EXTRA = 0.5
THIN, STEPS_BACK = 0.5, 0.6  # a line narrower than these degrees, whose far edge has that share of the evidence
EXPLAINED = 0.7  # of the largest step that any fade gives
ROW_SMOOTHING = 15  # rows of the tones over which a step may vary


def find_steps(tones: ColumnTones, yaws: Sequence[float], auto: bool) -> list[Step]:
    """The real steps near the given yaws and, with `auto`, any others."""
    evidence = np.array([tones.evidence(blend) for blend in tones.blends])

    def best_near(yaw: float, reach: float = SEARCH) -> Step:
        columns = tones.near(yaw, reach)
        if np.abs(evidence[:, columns]).max() < 1:
            return tones.step_at(int(columns[0]), 0)
        found = []
        for blend, clear in zip(tones.blends, np.abs(evidence[:, columns]), strict=True):
            size = np.abs(np.median(tones.steps(blend)[:, columns].mean(2), 0))
            found.append(tones.step_at(int(columns[np.argmax(size * (clear > 0.5 * clear.max()))]), blend))
        largest = max(abs(seam.size) for seam in found)
        return next(seam for seam in found if abs(seam.size) >= EXPLAINED * largest)  # the narrowest such fade

    def is_real(seam: Step) -> bool:
        clear = np.abs(evidence[:, tones.near(seam.yaw, 0.3)]).max()
        return bool(clear > SURE_NAMED and LEAST_STEP < abs(seam.size) < MOST_STEP)

    seams = list(filter(is_real, (best_near(yaw) for yaw in yaws if len(tones.near(yaw)))))
    if auto:
        suspects = [best_near(*suspect) for suspect in _suspects(tones, evidence)]
        seams += [seam for seam in suspects if LEAST_STEP < abs(seam.size) < MOST_STEP]
    distinct: list[Step] = []
    for seam in seams:
        if all(yaws_apart(seam.yaw, other.yaw) > 2 * SEARCH for other in distinct):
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
        # A door frame beside the ±180° edge must not pass for the edge, which needs less evidence.
        yaw = tones.yaw_of(column := int(clear.argmax()))
        is_thin_line = (hard[tones.near(yaw, THIN)] / hard[column]).min() < -STEPS_BACK  # it steps straight back
        if not is_thin_line and (column or abs(tones.step_at(0, 0).size) > LEAST_STEP):
            yield yaw, 0.2 * bool(column)
        clear[tones.near(yaw, 3)] = 0
    for kind, (profile, blend) in enumerate(zip(evidence, tones.blends, strict=True)):
        left, right = (profile[tones.near(yaw, blend / tones.per_degree / 2)] for yaw in (-90, 90))
        # A faded step is more easily the scene's own light.
        if -np.outer(left, right).min(initial=0) > (SURE_LENSES + FADED_EXTRA * (kind > 0)) ** 2:
            yield from ((-90, SEARCH), (90, SEARCH))
            return


def level(image: np.ndarray, chart: Equirect, seams: list[Step]) -> None:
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
        windows = sliding_window_view(np.pad(left, ((ROW_SMOOTHING // 2,), (0,)), "symmetric"), ROW_SMOOTHING, 0)
        gains -= side[:, None] * np.atleast_2d(cv2.blur(np.median(windows, 2), (1, 5)))[:, None]
    colour, factors = colour_of(image), np.exp(gains)
    for top in range(0, len(image), 64):
        centres = np.arange(top, min(top + 64, len(image))) + 0.5
        rows = (centres * len(factors) / len(image) - 0.5).clip(0, len(factors) - 1)
        upper, share = rows.astype(int), (rows % 1).astype(np.float32)[:, None, None]
        factor = factors[upper] + (factors[np.minimum(upper + 1, len(factors) - 1)] - factors[upper]) * share
        colour[top : top + 64] = quantise(colour[top : top + 64] * factor, image.dtype)
