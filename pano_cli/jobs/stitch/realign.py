"""Moving the sides of an upright cut back together. Pictures are float (row, column, channel), 0 to 255."""

import math

import cv2
import numpy as np

from pano_cli.jobs.stitch.matching import SLOPES

UNMIXING_STEPS, UNMIXING_RATE = 6, 0.7
OWN_REACH = 0.35  # of the fade: how far a row's own slip holds before its neighbours' mean takes over
LEAST_MOVE = 0.05  # pixels
LEAST_SLIP = 0.75  # pixels; less than this is left alone
CLASH = 22  # colour levels: sides that differ by this much more than their own columns do still disagree


def _sample(image: np.ndarray, x: np.ndarray, y: np.ndarray, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    x, y = (np.ascontiguousarray(at, np.float32) for at in np.broadcast_arrays(x, y))
    return np.atleast_3d(cv2.remap(image, x, y, method, None, cv2.BORDER_REPLICATE))


def straightened(image: np.ndarray, path: np.ndarray, half: int) -> np.ndarray:
    """The `half` columns either side of a cut, which lies at x = `path` in each row."""
    return _sample(image, path[:, None] + np.arange(-half, half) + 0.5, np.arange(len(image))[:, None])


def realigned(
    image: np.ndarray,
    path: np.ndarray,
    slips: np.ndarray,
    gap: float,
    fade: np.ndarray,
    evenly_mixed: bool,
    allowed: np.ndarray | float = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """The picture with each side moved half-way, and the pixels that moved.

    `fade` is the share of that move at each whole number of pixels from the cut, and ends in zero. `evenly_mixed` says
    that the gap holds a plain cross-fade, and not the blend of many scales that phones use. `allowed` scales the move
    at each pixel.
    """
    rows, columns = np.arange(len(image), dtype=np.float32), np.arange(image.shape[1], dtype=np.float32)
    slips = (slips * np.clip(np.abs(slips) / LEAST_SLIP - 0.5, 0, 1)).astype(np.float32)
    apart = columns - path[:, None].astype(np.float32)
    # Away from the cut, a change of slip from one edge to the next would only ripple what lies there.
    calm = cv2.GaussianBlur(slips[:, None], (1, 0), sigmaX=0.1, sigmaY=len(fade) / 4)
    own = np.exp(-np.maximum(np.abs(apart) - gap, 0) / (OWN_REACH * len(fade)))
    drop = np.sign(apart) / 2 * (calm + (slips[:, None] - calm) * own)
    drop = drop * np.interp(np.abs(apart), range(len(fade)), fade) * allowed
    # Where the cut slants, a pixel that slides along the columns would come from its other side.
    sway = (np.interp(rows[:, None] + drop, rows, path) - path[:, None]) * own**3
    moved = np.abs(drop) > LEAST_MOVE
    result = np.where(moved[..., None], _sample(image, columns + sway, rows[:, None] + drop), image)
    if gap >= 1:
        half = math.ceil(2 * gap + 6)
        band = straightened(result, path, half)
        band = _unmixed(straightened(image, path, half), band, slips, gap) if evenly_mixed else _regrained(band, gap)
        share = np.clip((gap + 2 - np.abs(apart)) / 2, 0, 1) * np.clip(np.abs(slips[:, None]) / LEAST_SLIP, 0, 1)
        result += share[..., None] * (_sample(band, apart + half - 0.5, rows[:, None]) - result)
    return result, moved


def _regrained(aligned: np.ndarray, gap: float) -> np.ndarray:
    """Edges carried straight across the gap, under the grain that it had."""
    grain = aligned - cv2.blur(aligned, (5, 5)).reshape(aligned.shape)
    limit = 2 * np.median(np.abs(grain), 1, keepdims=True)
    return _bridged(aligned - grain.clip(-limit, limit), gap) + grain.clip(-limit, limit)


def _unmixed(mixed: np.ndarray, aligned: np.ndarray, slips: np.ndarray, gap: float) -> np.ndarray:
    """One picture of a strip whose middle was a cross-fade of two, each half of `slips` off.

    Edges are first carried straight across. That is then corrected until it would mix to what was really seen, which
    brings back the texture.
    """
    rows, columns = np.arange(len(mixed))[:, None], np.arange(mixed.shape[1])
    right = np.clip((columns - (len(columns) - 1) / 2) / (2 * gap) + 0.5, 0, 1).astype(np.float32)[:, None]
    above, below = rows - slips[:, None] / 2, rows + slips[:, None] / 2
    single, inside = _bridged(aligned, gap), (right > 0) & (right < 1)
    window = np.ones((5, 2 * math.ceil(gap) + 1), np.uint8)
    lowest, highest = (np.atleast_3d(extreme(single, window)) for extreme in (cv2.erode, cv2.dilate))
    for _ in range(UNMIXING_STEPS):
        error = mixed - (1 - right) * _sample(single, columns, below) - right * _sample(single, columns, above)
        step = _sample(error * (1 - right), columns, above) + _sample(error * right, columns, below)
        single = single + UNMIXING_RATE * inside * cv2.GaussianBlur(step, (3, 1), 0.7).reshape(step.shape)
        single = single.clip(lowest, highest)  # where the slip is wrong, the correction would grow with every step
    return single


def _bridged(strip: np.ndarray, gap: float) -> np.ndarray:
    """With its middle drawn from both sides, along whichever slope they agree on."""
    rows, offsets = np.arange(len(strip))[:, None], np.arange(strip.shape[1]) - (strip.shape[1] - 1) / 2
    middle, inside = (strip.shape[1] - 1) / 2, np.abs(offsets) < gap
    reach, offsets = gap + 0.5, offsets[inside]
    share = (offsets / (2 * reach) + 0.5).astype(np.float32)[:, None]
    total, weights = np.zeros(1, np.float32), np.full(1, 1e-12, np.float32)
    for slope in SLOPES:
        near, far = (
            [_sample(strip, np.array(middle + side * x), rows + side * x * slope) for side in (-1, 1)]
            for x in (reach, 2 * reach)
        )
        misfit = np.sum([np.abs(a - b).mean(2) for a, b in (near, *zip(near, far, strict=True))], 0)
        edge = np.abs(np.gradient(near[0] + near[1], axis=0)).mean(2)
        # Plain areas agree along every slope, so an edge that runs through outranks them.
        fit = (cv2.blur(edge, (1, 5)) + 1) / (cv2.blur(misfit, (1, 7)) + 4) / (1 + 0.1 * abs(slope))
        crossing = rows - offsets * slope
        weight = _sample(fit.astype(np.float32) ** 4, 0 * offsets, crossing, cv2.INTER_LINEAR)
        first, last = (_sample(side, 0 * offsets, crossing, cv2.INTER_LINEAR) for side in near)
        total, weights = total + weight * (first + share * (last - first)), weights + weight
    bridged = strip.copy()
    bridged[:, inside] = total / weights
    return bridged


def clashes(image: np.ndarray, path: np.ndarray, run: int) -> np.ndarray:
    """The rows in which the sides still show different things, judged over `run` rows."""
    jumps = cv2.blur(np.abs(np.diff(straightened(image, path, 9), axis=1)).mean(2), (1, run))
    return jumps[:, 7:10].max(1) > 2 * np.percentile(np.delete(jumps, [7, 8, 9], 1), 80, axis=1) + CLASH / 4
