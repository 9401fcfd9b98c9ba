"""A floor's or a wall's bond: the shifts that carry its bricks, planks or tiles onto one another."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from pano_cli.jobs.inpaint.kinds import BLACK
from pano_cli.jobs.inpaint.levels import Level
from pano_cli.jobs.inpaint.shifts import Shifts, change_to_copy, shifted
from pano_cli.jobs.inpaint.weave import weave_of
from pano_cli.pixels.filters import blur_where, distance_to

RING, BROAD = 24, 10  # pixels: of surroundings that must repeat, and of what need not
FAINT = 0.05  # of a weave; matching what is fainter counts for little
COLOUR_WEIGHT = 0.7  # beside the weave
SHIFTS, SAME_SHIFT = 4, 4  # one might match by chance; and the pixels within which two are one
STANDS_OUT = 0.2  # how much better a shift matches than part of it does
BONDED, EXACT, OVERRULED = 0.55, 0.08, 0.9  # mismatches; the last is with the colours
STRICTNESS, DEAREST = 5, 100  # a shift's cost is its mismatch to this power, up to that many times the best one's
STRAY, STRAY_BLUR = 5, 1.5  # times what a pixel differs from a good repeat of it; and pixels
OVER_THE_GRAIN = 5  # times the usual step between pixels


@dataclass
class Bond:
    """At the generator's resolution."""

    costs: np.ndarray  # a factor for each shift
    strays: np.ndarray  # what lies or stands on the pattern
    faintest_line: float  # a step in colour levels, under which an edge is part of the pattern's own grain
    shifts: np.ndarray  # the best, as x and y

    def draw(self, colour: np.ndarray, level: Level) -> None:
        """What most of the hole's repeats show, in place. The generator cannot know of a hidden inlay."""
        usable, area = (~(level.missing | self.strays)).astype(np.float32), level.missing & (level.hold == 0)
        changes = [np.zeros_like(colour[area])]
        for shift in np.unique(np.vstack([self.shifts, -self.shifts]), axis=0):
            change, seen = change_to_copy(colour, usable, shift)
            changes.append(np.where(seen[area, None], change[area], np.nan))
        colour[area] += np.nanmedian(changes, 0)


def bond_of(full: Level, small: Level) -> Bond | None:
    seen, weave = ~small.missing, weave_of(full.rgb, full.missing, *small.size)
    if mismatch_of(weave, seen, small.missing) > BONDED:
        return None
    # Colours seldom repeat well enough to find a bond by, but they may show that only every other shift is true.
    logs = np.log(small.rgb + np.float32(BLACK))
    details = [_detail(maps, seen) for maps in (weave, logs)]
    ring = seen & (distance_to(small.missing) <= RING)
    alike = [detail / (FAINT * math.sqrt((detail[ring] ** 2).sum(1).mean() + 1e-4)) for detail in details]
    shifts = Shifts(np.dstack([alike[0], COLOUR_WEIGHT * alike[1]]), seen, small.missing, RING)
    mismatch, best = _best_of(shifts)
    if mismatch > OVERRULED:
        return None
    costs = ((shifts.mismatches.clip(EXACT, 1) / max(mismatch, EXACT)) ** STRICTNESS).clip(max=DEAREST)
    strays = _strays((weave, logs), seen, ring, best)
    rows = slice(None, None, small.zoom)
    steps = cv2.morphologyEx(full.rgb[rows, :, 1], cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8))[~full.missing[rows]]
    return Bond(costs, strays, OVER_THE_GRAIN * float(np.median(steps)), best)


def mismatch_of(weave: np.ndarray, seen: np.ndarray, hole: np.ndarray) -> float:
    return _best_of(Shifts(_detail(weave, seen) / FAINT, seen, hole, RING))[0]


def _detail(maps: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return maps - blur_where(maps, seen, BROAD)


def _best_of(shifts: Shifts) -> tuple[float, np.ndarray]:
    """The mean mismatch of the best few, and their x and y."""
    is_peak = shifts.mismatches <= cv2.erode(shifts.mismatches, np.ones((2 * SAME_SHIFT + 1,) * 2, np.uint8))
    found = shifts.best(is_peak & (shifts.part_way() > shifts.mismatches + STANDS_OUT), SAME_SHIFT)
    mismatches, best = zip(*islice(found, SHIFTS), strict=True)
    return float(np.mean(mismatches)), np.array(best)


def _strays(features: Iterable[np.ndarray], seen: np.ndarray, ring: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The pixels that differ, in any feature, from most of their known repeats."""
    known, shifts = seen.view(np.uint8), (*best, *-best)
    compared = np.array([shifted(known, shift) & known for shift in shifts], bool)  # [shift, y, x]
    strays = np.zeros_like(seen)
    for maps in (blur_where(maps, seen, STRAY_BLUR) for maps in features):
        apart = np.array([np.abs(shifted(maps, shift) - maps).sum(2) for shift in shifts])
        differs = compared & (apart > STRAY * np.quantile(apart[compared & ring], 0.25))
        strays |= differs.sum(0) > compared.sum(0) / 2
    return strays
