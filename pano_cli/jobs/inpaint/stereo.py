"""Giving the second eye the first eye's repair. Two separate fills would shimmer when seen together."""

import numpy as np

from pano_cli.jobs.inpaint.holes import find_holes
from pano_cli.pixels.channels import colour_of, full_scale, has_alpha, quantise
from pano_cli.pixels.filters import dilate, smooth_fill
from pano_cli.sphere.charts import Equirect

MOST_PARALLAX = 3  # degrees
RIM = 8  # pixels


def copy_repair(repaired: np.ndarray, other: np.ndarray, mask: np.ndarray, chart: Equirect) -> None:
    """In place, in `other`: each hole is shifted by the parallax of its rim, and toned to match it."""
    most = round(MOST_PARALLAX * chart.period / 360)
    for box, cells in (area for hole in find_holes(mask, chart) for area in hole.areas()):
        rows = np.arange(box.top - RIM, box.top + box.height + RIM).clip(0, chart.height - 1)[:, None]
        columns = np.arange(box.left - RIM, box.left + box.width + RIM) % chart.width
        hole = mask[rows, columns]
        y, x = np.nonzero(rim := dilate(hole, RIM) & ~hole)
        y, x = (at[:: 1 + len(y) // 4000] for at in (rows[y, 0], columns[x]))
        wanted = colour_of(other)[y, x].astype(np.float32)
        shifts = sorted(range(-most, most + 1), key=abs)
        errors = (colour_of(repaired)[y, (x + by) % chart.width] - wanted for by in shifts)
        totals = [np.abs(error).sum() for error in errors]
        shift = shifts[np.argmin(totals)]
        copy = colour_of(repaired[rows, (columns + shift) % chart.width]).astype(np.float32)
        copy += smooth_fill(colour_of(other[rows, columns]) - copy, 0.1 * rim)
        chosen = cells & mask[box.slices]
        colour_of(other[box.slices])[chosen] = quantise(copy[RIM:-RIM, RIM:-RIM][chosen], other.dtype)
        if has_alpha(other):
            other[box.slices][chosen, -1] = full_scale(other.dtype)
