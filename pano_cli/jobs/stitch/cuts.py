"""A short cut of any direction and shape, as phones and drones leave them, and mending it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.stitch import matching
from pano_cli.jobs.stitch.realign import realigned, straightened
from pano_cli.pixels.channels import byte_step, colour_of, quantise
from pano_cli.pixels.filters import smooth_fill
from pano_cli.sphere.charts import Chart, Equirect, Stereographic
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim

MOST_JUMP = 5.5  # degrees
SMEARED_FROM, SMEAR_WIDTH, SMEAR_LENGTH = 1, 0.4, 1.2  # degrees of jump; and half the smear, in jumps
GHOST, GHOST_LEVELS = (0.35, 0.7), 30  # its middle from the cut, and its radius, in jumps; and colour levels
GHOSTS_REACH = 2.5  # jumps, which hold them and the clean colour round them
FINEST = 16  # pixels a degree; a larger picture is measured at this
REACH_JUMPS, TAIL_JUMPS, LEAST_TAIL = 6, 2.5, 5  # how far the move goes across the cut, and past its ends; degrees
OVERSAMPLING, LARGEST_RADIUS = 1.4, 1200  # pixels
MEASURED_JUMP = 24  # pixels; a larger one is measured at a smaller size
TRUST_HELD, TRUST_BEYOND = 0.6, 0.03  # in the cut's one slip, beside 1 for a matching edge
STEEPEST = 0.7  # pixels of slip a row
DISC_FADE = 3  # degrees; the move ends in a disc, since a square's corners lie far from the cut
REACHES = 10, 15  # degrees over which the move fades: a larger jump needs a longer run to bend unseen


@dataclass(frozen=True)
class Cut:
    """Seen along `aim`, it runs from top to bottom. All lengths are degrees from the middle of that view."""

    aim: Aim
    downs: np.ndarray  # places on it: how far down, in order,
    acrosses: np.ndarray  # and how far to the right
    slip: float  # by which the right side lies lower
    gap: float  # either side, in which the sides are mixed
    stretch: tuple[float, float]  # of `downs`, along which it is known to have slipped

    def path(self, side: int, per_degree: float) -> np.ndarray:
        """Its x in each row of a square view."""
        return np.interp(_offsets(side, per_degree), self.downs, self.acrosses) * per_degree + (side - 1) / 2

    @property
    def is_hard(self) -> bool:
        """Whether its whole path was seen, and not only one broken line."""
        return len(self.downs) > 1

    @property
    def is_smeared(self) -> bool:
        return not self.is_hard and abs(self.slip) >= SMEARED_FROM

    @property
    def place(self) -> Aim:
        down = sum(self.stretch) / 2
        return self.aim.then(Aim(float(np.interp(down, self.downs, self.acrosses)), -down))


def _offsets(side: int, per_degree: float) -> np.ndarray:
    """Each row's or column's degrees from the middle of a square view."""
    return (np.arange(side) - (side - 1) / 2) / per_degree


def view_at(aim: Aim, radius: float, per_degree: float) -> Stereographic:
    side = 2 * math.ceil(radius * per_degree)
    return Stereographic(side, side, Stereographic.fov_for(math.radians(side / per_degree) / 2), aim=aim)


def seen(image: np.ndarray, chart: Equirect, view: Chart) -> np.ndarray:
    """As floats from 0 to 255."""
    fine = view.scaled(max(1, round(chart.density / view.least_density)))
    pixels = np.ascontiguousarray(colour_of(reproject(image, chart, fine, antialias=False)))
    return resize(pixels, view.width, view.height) / byte_step(image.dtype)


def mend(image: np.ndarray, chart: Equirect, cut: Cut, changed: np.ndarray) -> None:
    """In place, marking what it alters in `changed`."""
    reach = float(np.clip(REACH_JUMPS * abs(cut.slip), *REACHES))
    tail = max(LEAST_TAIL, TAIL_JUMPS * abs(cut.slip))
    extent = 1 + max(reach + np.abs(cut.acrosses).max(), max(map(abs, cut.stretch)) + tail)
    downs, slips = _slips(image, chart, cut, extent, tail)
    # Drawn finer than the panorama, so that going there and back costs no sharpness.
    per_degree = min(OVERSAMPLING * chart.period / 360, LARGEST_RADIUS / extent)
    view = view_at(cut.aim, extent, per_degree)
    slips = np.interp(_offsets(view.height, per_degree), downs, slips) * per_degree
    fade = np.cos(np.linspace(0, 1, round(reach * per_degree)) ** 1.3 * math.pi / 2) ** 2
    path = cut.path(view.width, per_degree)
    y, x = np.ogrid[: view.height, : view.width]
    in_disc = ((extent - np.hypot(x - view.width / 2, y - view.height / 2) / per_degree) / DISC_FADE).clip(0, 1)
    result, moved = realigned(seen(image, chart, view), path, slips, cut.gap * per_degree, fade, False, in_disc)
    if cut.is_smeared:
        _wash_out_ghosts(result, cut.slip * per_degree)
    moved = reproject(moved.view(np.uint8), view, chart, "nearest").view(bool)
    result = quantise(result * byte_step(image.dtype), image.dtype)
    colour_of(image)[moved] = reproject(result, view, chart, antialias=False)[moved]
    changed |= moved


def _wash_out_ghosts(picture: np.ndarray, slip: float) -> None:
    """In place, in a realigned view. Each broken end has stained the other side, a whole jump from where it now lies.

    Only a faint, broad tint goes: a fill would take other lines with it, and a change of light would show as a disc.
    """
    beyond = max(len(picture) // 2 - math.ceil(GHOSTS_REACH * abs(slip)), 0)
    picture = picture[beyond : len(picture) - beyond, beyond : len(picture) - beyond]
    across = _offsets(len(picture), abs(slip))
    down, (aside, radius) = across[:, None] * np.sign(slip), GHOST
    apart = np.minimum(*(np.hypot(across - side * aside, down + side) for side in (-1, 1))) / radius
    broad = np.atleast_3d(cv2.GaussianBlur(picture, (0, 0), abs(slip) / 12))
    stain = broad - smooth_fill(broad, (apart > 1) & (np.abs(down) > radius))
    stain -= stain.mean(2, keepdims=True)
    is_faint = np.exp(-((np.abs(stain).max(2) / GHOST_LEVELS) ** 4))
    picture -= stain * (is_faint * (3 * (1 - apart)).clip(0, 1))[..., None]


def mark_smear(cut: Cut, chart: Equirect, mask: np.ndarray) -> None:
    """Adds to `mask` where a wide blend has left the colour of each broken end beside the other."""
    if not cut.is_smeared:
        return
    half_width, half_length = cut.gap + SMEAR_WIDTH * abs(cut.slip), SMEAR_LENGTH * abs(cut.slip) + cut.gap
    view = view_at(cut.aim, half_length + half_width, FINEST)
    offsets = _offsets(view.height, FINEST)
    oval = np.hypot(offsets / half_width, offsets[:, None] / half_length) < 1
    mask |= reproject(oval.view(np.uint8), view, chart, "nearest").view(bool)


def _slips(image: np.ndarray, chart: Equirect, cut: Cut, extent: float, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """The slip all along the cut. Its one slip is the guess, which edges may overrule; it ends within `tail`."""
    per_degree = min(chart.period / 360, FINEST, MEASURED_JUMP / abs(cut.slip))
    view = view_at(cut.aim, extent, per_degree)
    slip, gap, downs = cut.slip * per_degree, cut.gap * per_degree, _offsets(view.height, per_degree)
    strip = straightened(seen(image, chart, view), cut.path(view.width, per_degree), math.ceil(3 * gap) + 10)
    most = round(1.3 * abs(slip)) + 2
    scores, choices = matching.scores_across(strip, gap, most), np.arange(-most, most + 1)
    beyond = np.maximum(cut.stretch[0] - downs, downs - cut.stretch[1]).clip(0)
    held = beyond <= abs(cut.slip) / 2 + 0.3
    like_the_guess = np.exp(-(((choices - slip) / (0.05 * abs(slip) + 1)) ** 2))
    scores += np.where(held, TRUST_HELD, TRUST_BEYOND)[:, None] * like_the_guess
    slips = matching.slips(scores * (choices * slip >= 0), matching.BEND_COST * min(1, 5 / abs(slip)))[0]
    is_below = downs > cut.stretch[0]
    _ease(slips, ~held & is_below)
    _ease(slips[::-1], (~held & ~is_below)[::-1])
    return downs, slips / per_degree * np.clip((tail - beyond) / (0.6 * tail), 0, 1)


def _ease(slips: np.ndarray, free: np.ndarray) -> None:
    """In place, keeps each free row near the one before it, or the picture would fold over."""
    for row in 1 + np.flatnonzero(free[1:]):
        slips[row] = np.clip(slips[row], slips[row - 1] - STEEPEST, slips[row - 1] + STEEPEST)
