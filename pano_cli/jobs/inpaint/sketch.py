"""A smooth drawing of the lines in a hole. It steers the fill, which is then held to it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.inpaint.arms import HALF_WIDTH
from pano_cli.jobs.inpaint.lines import Line, find_lines
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import dilate, distance_to, nearest_true, smooth_fill
from pano_cli.pixels.segments import normal

FADE_OVER = 0.4  # of a line that has no reason to stop
FIRM, LOOSE = 3, 8  # pixels from a line, between which its hold on the fill falls away
LEAST_HOLD, OWN_SIDE = 0.15, 30  # and the pixels from there over which a side keeps its own colour
RIM_FADE = 10  # pixels over which a line's colours turn from those that it really meets at the rim into its own
GRAIN = 4.0  # how far the fill may stray from a line, in spreads of the real line's pixels
LENGTHWISE = range(-16, 17, 4)  # pixels along a line, over which texture averages out


@dataclass
class Sketch:
    """Float maps. All but `colour` mean something only where `hold` is above zero."""

    colour: np.ndarray  # from 0 to 255
    hold: np.ndarray  # 1 on a line in the hole, and 0 away from any
    spread: np.ndarray  # in colour levels
    along: np.ndarray  # the direction of the nearest line
    lines: list[Line]

    def correction(self, filled: np.ndarray) -> np.ndarray:
        """What to add to a fill so that its lines are the sketch's, and only its texture is its own."""
        places = np.argwhere(self.hold)
        held, limits = tuple(places.T), np.subtract(self.hold.shape, 1)
        difference, change, along = filled - self.colour, np.zeros_like(self.colour), self.along[held][:, ::-1]
        # A line that is out of place differs in the same way all along, where texture does not.
        beside = (np.rint(places + reach * along).astype(int).clip(0, limits) for reach in LENGTHWISE)
        grain = difference[held] - sum(difference[tuple(at.T)] for at in beside) / len(LENGTHWISE)
        allowed = GRAIN * self.spread[held][:, None] + 1
        change[held] = (allowed * np.tanh(grain / allowed) - difference[held]) * self.hold[held][:, None]
        return change


def sketch_of(rgb: np.ndarray, missing: np.ndarray, pole: np.ndarray, lines: list[Line] | None) -> Sketch | None:
    """Of these lines, or of all that enter the hole. None if there are none."""
    rgb = quantise(smooth_fill(rgb.astype(np.float32), ~missing), rgb.dtype)
    lines = find_lines(rgb, missing, pole) if lines is None else lines
    return _drawn(lines, rgb, missing) if lines else None


def _drawn(lines: list[Line], rgb: np.ndarray, missing: np.ndarray) -> Sketch:
    """Each pixel takes its colour from the cross-sections of the lines that are nearest."""
    sums, along = np.zeros((*missing.shape, 4), np.float32), np.zeros((*missing.shape, 2), np.float32)
    total, hold, nearest = np.zeros((3, *missing.shape), np.float32)
    near, across = dilate(missing, 3), np.arange(-HALF_WIDTH, HALF_WIDTH + 1)
    for line in lines:
        (x, y), share, aside = _band(line, near)
        first, last = (np.stack([np.interp(aside, across, v) for v in section.T], 1) for section in line.sections)
        fade = ((1 - share) / FADE_OVER).clip(0, 1) if line.fades else 1
        weight = fade * math.sqrt(line.step) / ((np.abs(aside) + 1.5) * line.zoom) ** 3
        sums[y, x] += weight[:, None] * (first + (last - first) * share.clip(0, 1)[:, None])
        total[y, x] += weight
        grip = (LOOSE - np.abs(aside) * math.sqrt(line.zoom)) / (LOOSE - FIRM)
        hold[y, x] = np.maximum(hold[y, x], fade * grip.clip(0, 1))
        closer = weight > nearest[y, x]
        nearest[y[closer], x[closer]], along[y[closer], x[closer]] = weight[closer], line.direction
    sums /= total[..., None] + 1e-12
    colour, rim = sums[..., :3], (hold > 0.2) & ~missing
    colour += smooth_fill(rgb - colour, rim) * np.exp(-distance_to(rim) / RIM_FADE)[..., None]
    hold *= missing
    colour, settled = np.where(missing[..., None], colour, rgb), ~missing | (hold > LEAST_HOLD)
    # A smooth fill would carry each side's colour over to the other, so near a line the nearest colour is taken.
    close = np.exp(-distance_to(settled) / OWN_SIDE)
    beside = cv2.copyTo(colour, settled.view(np.uint8), cv2.blur(colour[nearest_true(settled)], (5, 5)))
    drawing = cv2.blendLinear(beside, smooth_fill(colour, settled), close, 1 - close)
    return Sketch(drawing, hold, sums[..., 3], along, lines)


def as_input(colour: np.ndarray, missing: np.ndarray, hold: np.ndarray) -> np.ndarray:
    """A sketch as a generator takes it: smooth between the lines, and then `hold`, all from 0 to 255."""
    return np.dstack([smooth_fill(colour.astype(np.float32), np.maximum(hold / 255, ~missing)), hold])


def _band(line: Line, area: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An area's pixels beside a line, as [x and y, pixel]; how far along it, as a share; and where in its section."""
    start, direction, half = line.start, line.direction, HALF_WIDTH * line.zoom
    # One run of pixels for each step on this axis, so that none is met twice.
    major = int(abs(direction[1]) > abs(direction[0]))
    low, high = sorted((start[major], line.end[major]))
    steps = np.arange(int(low) - 2 * half, int(high) + 2 * half)
    middle = np.rint(start[1 - major] + (steps - start[major]) * direction[1 - major] / direction[major]).astype(int)
    reach = int(half / abs(direction[major]))
    pair = np.broadcast_arrays(steps[:, None], middle[:, None] + np.arange(-reach, reach + 1))
    points = np.stack(pair[::-1] if major else pair, -1).reshape(-1, 2)
    points = points[(points >= 0).all(1) & (points < area.shape[::-1]).all(1)]
    along, aside = (points - start) @ direction, (points - start) @ normal(direction)
    kept = area[points[:, 1], points[:, 0]] & (along > -2 * half) & (along < line.length)
    return points[kept].T, along[kept] / line.length, aside[kept] / line.zoom
