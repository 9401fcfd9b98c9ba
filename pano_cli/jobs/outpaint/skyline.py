"""Stretching a piece up or down, so that its skyline meets its neighbours'."""

import numpy as np

from pano_cli.jobs.outpaint.forecast import PITCHES

MOST_STRETCH = 1.8
REACH = 14  # columns from a join, over which the piece returns to its own height
LOWEST, HIGHEST = 0.02, 0.4  # tangents: lower skylines are all alike, and what is higher is a tree or a wall


def to_meet(
    rays: np.ndarray, laid_sky: np.ndarray, laid: np.ndarray, own_sky: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The rays to read a piece along. The maps are of its box: the shares of sky, and where each is known."""
    logs = np.log((_skyline(own_sky, own > 0.5) + LOWEST) / (_skyline(laid_sky, laid) + LOWEST))
    columns, stretch = np.arange(len(logs)), np.ones(len(logs))
    for half in np.array_split(columns, 2):
        if len(join := half[np.isfinite(logs[half])]):
            apart = np.abs(columns[:, None] - join).min(1)
            stretch *= np.exp(np.median(logs[join]) * np.exp(-((apart / REACH) ** 2)))
    stretch = stretch.clip(1 / MOST_STRETCH, MOST_STRETCH)
    land = rays[1].clip(0, np.hypot(rays[0], rays[2]) * HIGHEST / stretch)  # the sky over it is only lifted
    return np.stack([rays[0], rays[1] + land * (stretch - 1), rays[2]]).astype(np.float32)


def _skyline(sky: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each column's, as a tangent. NaN where it shows no sky, or does not reach the horizon."""
    above = known & (PITCHES > 0)
    heights = np.tan(((sky < 0.5) & above).sum(0) * np.pi / len(known))
    return np.where(known[len(known) // 2] & ((sky > 0.5) & above).any(0) & (heights < HIGHEST), heights, np.nan)
