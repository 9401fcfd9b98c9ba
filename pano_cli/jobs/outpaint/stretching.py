"""Stretching a piece up or down, so that its skyline and its shores meet its neighbours'."""

from collections.abc import Sequence

import numpy as np

from pano_cli.jobs.outpaint.forecast import PITCHES
from pano_cli.jobs.outpaint.piece import read, sources_of
from pano_cli.sphere.rotation import rotate

MOST_STRETCH = 1.8
REACH = 14  # columns from a join, over which the piece returns to its own height
LOWEST, HIGHEST = 0.02, 0.4  # tangents: lower skylines are all alike, and what is higher is a tree or a wall
LOGS = np.linspace(-1, 1, 25) * np.log(MOST_STRETCH)  # of the stretches that are tried on the ground
LEAST_SHARED = 24  # cells of ground
CLEAR_OF_SKY = 1.5  # degrees below the horizon
HUE_WEIGHT, HUE_FORGIVEN = 5, 0.5  # light changes across a frame, but sea stays bluer than sand
STRETCH_COST = 0.5  # the share by which a mismatch is raised for each log


def meet_skyline(
    rays: np.ndarray, laid_sky: np.ndarray, laid: np.ndarray, own_sky: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The rays to read a piece along. The maps are of its box: the shares of sky, and where each is known."""
    logs = np.log((_skyline(own_sky, own > 0.5) + LOWEST) / (_skyline(laid_sky, laid) + LOWEST))
    joins = [half[np.isfinite(logs[half])] for half in _halves(rays)]
    stretch = _eased([(join, np.median(logs[join])) for join in joins if len(join)], len(logs))
    land = rays[1].clip(0, np.hypot(rays[0], rays[2]) * HIGHEST / stretch)  # the sky over it is only lifted
    return np.stack([rays[0], rays[1] + land * (stretch - 1), rays[2]]).astype(np.float32)


def meet_ground(rays: np.ndarray, move: np.ndarray, laid: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The same for the ground, where a shore or a kerb would step.

    The maps hold colours and then where those are known: `laid` in the piece's box, and `own` on the whole grid.
    """
    joins = []
    for half in _halves(rays):
        shared = (laid[:, half, -1] > 0.5) & (PITCHES < -CLEAR_OF_SKY)
        shared &= shared.sum(0) > shared.sum(0).max() / 2  # the strip under the photo matches at any stretch
        if shared.sum() < LEAST_SHARED:
            continue
        x, y, z = rays[:, :, half][:, shared]
        tried = np.stack(np.broadcast_arrays(x, y * np.exp(LOGS)[:, None], z)).astype(np.float32)
        found = read(own, sources_of(rotate(move, tried)))  # [stretch, cell, channel]
        known, apart = found[..., -1:] > 0.5, found[..., :-1] - laid[:, half, :-1][shared]
        count = np.maximum(known.sum(1, keepdims=True), 1)
        step = (apart * known).sum(1, keepdims=True) / count  # in tone, which is levelled later
        hues = apart - HUE_FORGIVEN * step
        apart += HUE_WEIGHT * (hues - hues.mean(2, keepdims=True)) - step
        costs = np.where(count.ravel() < LEAST_SHARED, np.inf, (np.abs(apart) * known / count).sum((1, 2)))
        if np.isfinite(costs[len(costs) // 2]):
            joins.append((half[shared.any(0)], LOGS[np.argmin(costs * (1 + STRETCH_COST * np.abs(LOGS)))]))
    stretch = np.where(PITCHES < 0, _eased(joins, rays.shape[2]), 1)
    return np.stack([rays[0], rays[1] * stretch, rays[2]]).astype(np.float32)


def _halves(rays: np.ndarray) -> list[np.ndarray]:
    return np.array_split(np.arange(rays.shape[2]), 2)


def _eased(joins: Sequence[tuple[np.ndarray, float]], width: int) -> np.ndarray:
    """Each column's stretch, from the columns of each join and the log of the stretch there."""
    logs = np.zeros(width)
    for columns, log in joins:
        logs += log * np.exp(-((np.abs(np.arange(width)[:, None] - columns).min(1) / REACH) ** 2))
    return np.exp(logs).clip(1 / MOST_STRETCH, MOST_STRETCH)


def _skyline(sky: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each column's, as a tangent. NaN where it shows no sky, or does not reach the horizon."""
    above = known & (PITCHES > 0)
    heights = np.tan(((sky < 0.5) & above).sum(0) * np.pi / len(known))
    return np.where(known[len(known) // 2] & ((sky > 0.5) & above).any(0) & (heights < HIGHEST), heights, np.nan)
