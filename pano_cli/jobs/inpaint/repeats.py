"""Tiles, bricks and railings. Where a hole's surroundings repeat, the repeat is a sharper guide than the generator."""

from itertools import islice

import numpy as np

from pano_cli.jobs.inpaint.shifts import Shifts, change_to_copy
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import blur_where

RING = 16  # pixels of surroundings that must repeat
BROAD = 1.2  # pixels; what is broader need not repeat, and would make any soft edge match itself slid along
MOST_SHIFTS, SAME_SHIFT = 6, 4  # and the pixels within which two are one
CERTAIN, USELESS = 0.12, 0.4  # mismatches


def draw_repeats(colour: np.ndarray, missing: np.ndarray, zoom: int = 1) -> float:
    """Draw any repeating pattern through the filled hole of `colour`, in place. Returns how sure it is, from 0 to 1.

    `zoom` says how much larger than the generator's resolution the picture is.
    """
    known, grey = (~missing).astype(np.float32), colour.mean(2, dtype=np.float32, keepdims=True)
    shifts = Shifts(grey - blur_where(grey, ~missing, BROAD * zoom), ~missing, missing, RING * zoom)
    total, weights, trust = np.zeros(colour.shape, np.float32), np.zeros_like(known), np.zeros_like(known)
    for least, shift in islice(shifts.best(shifts.part_way() > USELESS, SAME_SHIFT * zoom), MOST_SHIFTS):
        if least >= USELESS:
            break
        change, seen = change_to_copy(colour, known, shift)
        total += change * (weight := seen * np.float32((max(least, 0) + 0.005) ** -3))[..., None]
        weights += weight
        trust = np.maximum(trust, seen * min((USELESS - least) / (USELESS - CERTAIN), 1))
    change = total * (trust / (weights + 1e-9))[..., None]
    colour[missing] = quantise((colour + change)[missing].clip(0, 255), colour.dtype)
    return float(trust.max())
