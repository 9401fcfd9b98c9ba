"""Finding a cut by the pixels on its two sides, which match only once they have slipped back."""

from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.stitch.cuts import FINEST, MOST_JUMP, Cut, seen, view_at
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.rotation import Aim

DIRECTIONS = 9
LARGEST_RADIUS = 90  # pixels, at the finest scale that is searched
LEAST_SLIP, MOST_SLIP = 3, 13  # pixels at each scale; a slanting edge explains anything less
BESIDE = 4  # pixels from the cut at which an edge must show too
NOISE = 3.0  # colour levels
SWERVE_COST, WORST_LOSS = 0.25, -0.7  # in logs of a mismatch's ratio, as gains are
SCALE_STEP, MOST_SCALES = 2.5, 3
NEAR_SLIPS, NEAR_ROLLS = (0.8, 0.9, 1, 1.1, 1.2), (-10, 0, 10)  # tried round the rough find
STRETCH_SHARE = np.array([0.03, 0.97])  # of the evidence


def find_hard_cut(image: np.ndarray, chart: Equirect, aim: Aim, radius: float) -> tuple[Cut, float]:
    """The likeliest within `radius` degrees, and its score: about 4 for each clear edge that it joins."""
    finest = min(chart.period / 360, FINEST)
    scales = [min(finest, LARGEST_RADIUS / radius)]
    while MOST_SLIP / scales[-1] < min(MOST_JUMP, radius) and len(scales) < MOST_SCALES:
        scales.append(scales[-1] / SCALE_STEP)
    slips = [slip for slip in range(-MOST_SLIP, MOST_SLIP + 1) if abs(slip) >= LEAST_SLIP]
    found = []
    for per_degree in scales:
        picture = seen(image, chart, view_at(aim, 1.2 * radius + 10 / per_degree, per_degree)).mean(2)
        for roll in np.arange(DIRECTIONS) * 180 / DIRECTIONS:
            turn = cv2.getRotationMatrix2D(((len(picture) - 1) / 2,) * 2, roll, 1)
            turned = cv2.warpAffine(picture, turn, picture.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
            found.append(_best(turned, replace(aim, roll=roll), radius, per_degree, slips))
    rough, score = max(found, key=lambda pair: pair[1])
    # Again at full size, and a little turned either way, since the sides slip along the cut's own direction.
    slips = sorted({round(rough.slip * finest * share) + step for share in NEAR_SLIPS for step in (-1, 0, 1)})
    found = []
    for turned_aim in (replace(aim, roll=rough.aim.roll + turn) for turn in NEAR_ROLLS):
        picture = seen(image, chart, view_at(turned_aim, 1.2 * radius + 1, finest)).mean(2)
        found.append(_best(picture, turned_aim, radius, finest, slips))
    exact, exact_score = max(found, key=lambda pair: pair[1])
    return (exact, max(score, exact_score)) if exact_score > 0.5 * score else (rough, score)


def _best(picture: np.ndarray, aim: Aim, radius: float, per_degree: float, slips: list[int]) -> tuple[Cut, float]:
    """The way from top to bottom of a square picture, and the one slip, that gains most."""
    offsets = np.arange(len(picture), dtype=np.float32) - (len(picture) - 1) / 2
    window = 1 / (1 + (np.hypot(offsets, offsets[:, None]) / (radius * per_degree)) ** 8)
    gains = _gains(picture, slips) * window  # (slip, row, column)
    totals = gains.copy()
    for row in range(1, len(picture)):
        above = totals[:, row - 1]
        totals[:, row] += above if row % 2 else np.maximum(above, cv2.dilate(above, np.ones((1, 3))) - SWERVE_COST)
    which, column = np.unravel_index(totals[:, -1].argmax(), totals[:, -1].shape)
    path = [int(column)]
    for row in range(len(picture) - 1, 0, -1):
        above, steps = totals[which, row - 1], (0,) if row % 2 else (0, -1, 1)
        options = [x for step in steps if 0 <= (x := path[-1] + step) < len(above)]
        path.append(max(options, key=lambda x: above[x] - SWERVE_COST * (x != path[-1])))
    columns = np.array(path[::-1])
    evidence = np.cumsum(np.maximum(gains[which, np.arange(len(columns)), columns], 0) ** 2 + 1e-9)
    first, last = offsets[np.searchsorted(evidence, evidence[-1] * STRETCH_SHARE)] / per_degree
    acrosses = cv2.blur(offsets[columns, None], (1, 7))[:, 0] / per_degree
    cut = Cut(aim, offsets / per_degree, acrosses, slips[which] / per_degree, 1.5 / per_degree, (first, last))
    return cut, float(totals[which, -1, column])


def _gains(picture: np.ndarray, slips: list[int]) -> np.ndarray:
    """Were the cut through a pixel: how much better its two neighbours match with that slip than with next to none."""
    most, (height, width) = max(*map(abs, slips), LEAST_SLIP), picture.shape
    padded = cv2.copyMakeBorder(picture, most, most, BESIDE, BESIDE, cv2.BORDER_REPLICATE)

    def mismatch(*offsets: tuple[int, int]) -> np.ndarray:
        a, b = (padded[most + down :, BESIDE + across :][:height, :width] for down, across in offsets)
        return cv2.blur(cv2.absdiff(a, b), (1, 5)) + np.float32(NOISE)

    def across(slip: int) -> np.ndarray:
        return mismatch((-(slip // 2), -1), (slip - slip // 2, 1))

    in_place = np.minimum.reduce([across(slip) for slip in range(1 - LEAST_SLIP, LEAST_SLIP)])
    down, sideways = (cv2.blur(cv2.Sobel(padded, -1, *order) ** 2, (3, 9)) for order in ((0, 1), (1, 0)))
    crossing = np.clip(5 * down / (down + sideways + 1) - 1.2, 0, 1)[most:-most]
    crossing = np.minimum(crossing[:, :width], crossing[:, -width:])
    gains = []
    for slip in slips:
        # An edge that runs nearly along the cut matches itself at some slip too, but does not come in from the sides.
        from_sides = np.minimum(mismatch((-slip, -BESIDE), (0, -BESIDE)), mismatch((0, BESIDE), (slip, BESIDE)))
        slipped = across(slip)
        rival = np.minimum(in_place, np.maximum(from_sides, slipped))
        gain = np.log(rival / slipped).clip(WORST_LOSS)
        gains.append(np.minimum(gain, gain * crossing))
    return np.array(gains)
