"""How far an upright cut's two sides have slipped along it. Pictures are float (row, column, channel), 0 to 255."""

import cv2
import numpy as np

SLOPES = np.tan(np.radians(np.arange(-60, 61, 5)))  # of the edges that are followed into the cut, in rows a column
FAINT = 2.5  # colour levels a pixel: edges well above this all count the same
POOL = 4  # rows that share one step of the search
BEND_COST, SHIFT_COST = 0.6, 0.002  # for a pixel's change in slip from row to row, and for any slip in a row


def edges_at_cut(strip: np.ndarray, side: int, gap: float, depth: int) -> np.ndarray:
    """The edges that run up to the middle of `strip` from one side (-1 or 1), as they would cross it.

    They are read from `depth` columns beyond the `gap` in which the sides are mixed. Returns (row, slope × channel).
    """
    rows, middle = np.arange(len(strip), dtype=np.float32), (strip.shape[1] - 1) / 2
    offsets = side * (gap + 0.5 + np.arange(depth, dtype=np.float32))
    rise = cv2.Sobel(cv2.GaussianBlur(strip, (1, 5), 0.9), -1, 0, 1, ksize=1, scale=0.5)
    total = np.zeros((len(rows), len(SLOPES), strip.shape[2]), np.float32)
    for offset in offsets:
        ys = (rows[:, None] + SLOPES * offset).astype(np.float32)
        total += np.atleast_3d(cv2.remap(rise, np.full_like(ys, middle + offset), ys, cv2.INTER_LINEAR))
    strength = np.linalg.norm(total, axis=2) / depth  # (row, slope)
    # An edge adds up only along its own slope, so that one speaks for it.
    chosen = (strength / (cv2.dilate(strength, np.ones((3, 2 * len(SLOPES)))) + 1e-6)) ** 6
    chosen /= np.linalg.norm(chosen, axis=1, keepdims=True) + 0.3
    return (total / depth * (chosen / np.hypot(strength, FAINT))[..., None]).reshape(len(rows), -1)


def agreement(left: np.ndarray, right: np.ndarray, most: int) -> np.ndarray:
    """(row, slip): how well the sides match there once each has moved half of that slip, from -`most` to `most`."""
    padded = [np.pad(side, ((most, most), (0, 0))) for side in (left, right)]
    count = len(left)

    def at(slip: int) -> np.ndarray:
        up, down = most - slip // 2, most + slip - slip // 2
        return np.einsum("ij,ij->i", padded[0][up : up + count], padded[1][down : down + count])

    return np.stack([at(slip) for slip in range(-most, most + 1)], 1)


def slips(scores: np.ndarray, bend_cost: float = BEND_COST) -> tuple[np.ndarray, float]:
    """The smooth run of slips that scores most, by dynamic programming, and what it gains over no slip at all.

    A positive slip says that the right side lies lower than the left.
    """
    count, most = len(scores), scores.shape[1] // 2
    choices = np.arange(-most, most + 1, dtype=np.float32)
    jumps = np.abs(choices[:, None] - choices)
    moves = bend_cost * jumps
    pooled = np.add.reduceat(scores - SHIFT_COST * (choices != 0), np.arange(0, count, POOL), 0)
    total, came_from = -SHIFT_COST * np.abs(choices), []
    for row in pooled:
        options = total - moves
        came_from.append(options.argmax(1))
        total = options.max(1) + row
    path = [int(total.argmax())]
    for sources in came_from[:0:-1]:
        path.append(sources[path[-1]])
    index = np.repeat(path[::-1], POOL)[:count]
    return _between_pixels(scores, index) - most, float(total.max() - scores[:, most].sum())


def _between_pixels(scores: np.ndarray, index: np.ndarray) -> np.ndarray:
    """The path, smoothed most where no edge holds it, and to a fraction of a pixel where one does."""
    near = np.take_along_axis(scores, (index[:, None] + [-1, 0, 1]).clip(0, scores.shape[1] - 1), 1)
    before, here, after = cv2.GaussianBlur(near.astype(np.float32), (1, 0), sigmaX=0.1, sigmaY=4).T
    peak = index + ((after - before) / np.maximum(2 * (2 * here - before - after), 0.02)).clip(-0.5, 0.5)
    weights = np.maximum(near[:, 1], 0) ** 2 + 1e-4
    sums = np.stack([peak * weights, weights], 1).astype(np.float32)
    narrow, wide = (cv2.GaussianBlur(sums, (1, 0), sigmaX=0.1, sigmaY=sigma) for sigma in (5, 20))
    total, weight = (narrow + 0.1 * wide).T
    return total / weight


def scores_across(strip: np.ndarray, gap: float, most: int) -> np.ndarray:
    """`agreement` for a cut down the middle of `strip`, by both fine texture and long edges."""
    reads = [(gap, max(1, round(gap / 2))), (gap, max(6, round(1.3 * gap)))]
    if gap > 3:  # inside a cross-fade each side still has the upper hand, and is nearer
        reads.append((0.35 * gap, round(0.65 * gap)))
    sides = [(edges_at_cut(strip, -1, *read), edges_at_cut(strip, 1, *read)) for read in reads]
    return np.sum([agreement(left, right, most=most) for left, right in sides], 0)
