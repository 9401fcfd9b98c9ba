"""Blurs, fills and the shaping of masks."""

import math

import cv2
import numpy as np

BAND_ROWS = 128


def local_contrast(rgb: np.ndarray) -> np.ndarray:
    """How busy the neighbourhood of each pixel is, from 0 (flat) to about 1. `rgb` runs from 0 to 255."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.minimum(np.log1p(cv2.blur(np.abs(grey - cv2.blur(grey, (3, 3))), (5, 5))) / 3, 1)


def sharpen(image: np.ndarray, amount: float) -> None:
    """Raise the finest contrast by that share, in place."""
    cv2.addWeighted(image, 1 + amount, cv2.blur(image, (3, 3)), -amount, 0, image)


def add_enlarged(image: np.ndarray, change: np.ndarray, where: np.ndarray | None = None) -> None:
    """In place, rounded and clipped to the image's whole numbers. Done in bands, since floats of it all are large."""
    down, across = np.divide(change.shape[:2], image.shape[:2])
    depth, flags = cv2.CV_8U if image.itemsize == 1 else cv2.CV_16U, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    for top in range(0, len(image), BAND_ROWS):
        band, chosen = image[top : top + BAND_ROWS], None if where is None else where[top : top + BAND_ROWS]
        to_change = np.array([[across, 0, across / 2 - 0.5], [0, down, down * (top + 0.5) - 0.5]])
        part = cv2.warpAffine(change, to_change, band.shape[1::-1], None, flags, cv2.BORDER_REPLICATE)
        cv2.add(band, part, band, None if chosen is None else chosen.view(np.uint8), depth)


def smooth_fill(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Float32 `values` where the weight is 1, carried smoothly into where it is 0, by ever coarser averages."""

    def filled(weighted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        height, width = weights.shape
        own = weighted / np.maximum(weights, 1e-12)[..., None]
        if max(height, width) <= 2:
            mean = weighted.sum((0, 1)) / max(weights.sum(), 1e-12)
            return np.where(weights[..., None] > 0, own, mean)
        coarse = filled(np.atleast_3d(cv2.pyrDown(weighted)), cv2.pyrDown(weights))
        trust = np.minimum(3 * weights, 1)
        return np.atleast_3d(cv2.blendLinear(own, cv2.pyrUp(coarse, dstsize=(width, height)), trust, 1 - trust))

    weights = weights.astype(np.float32, copy=False)
    return filled(np.atleast_3d(values) * weights[..., None], weights).reshape(values.shape)


def dilate(mask: np.ndarray, reach: int) -> np.ndarray:
    """A boolean mask, widened by a square."""
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)


def without_gaps(mask: np.ndarray) -> np.ndarray:
    """With any small island inside it taken in: a repair round one is harder than a repair over it."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    return mask | (stats[:, cv2.CC_STAT_AREA] < 0.1 * np.count_nonzero(mask))[np.asarray(parts, np.int32)]


def parts_holding(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of a mask that hold a seed. The seeds lie inside the mask."""
    parts = cv2.connectedComponents(mask.view(np.uint8))[1]
    return np.isin(parts, np.unique(parts[seeds]))


def pool(mask: np.ndarray, factor: int) -> np.ndarray:
    """A boolean mask at 1/factor of its size: true where any of its pixels is."""
    if factor == 1:
        return mask
    rows = mask[::factor].copy()
    for others in (mask[first::factor] for first in range(1, factor)):
        rows[: len(others)] |= others
    spread = cv2.dilate(rows.view(np.uint8), np.ones((1, factor), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(spread[:, ::factor]).view(bool)


def enlarged(mask: np.ndarray, factor: int) -> np.ndarray:
    """A boolean mask at `factor` times its size."""
    return mask.repeat(factor, 1).repeat(factor, 0)


def distance_to(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest true one."""
    return np.minimum(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5), 1e4)


def nearest_true(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the row and column of the nearest true one."""
    _, labels = cv2.distanceTransformWithLabels((~mask).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    rows, columns = np.nonzero(mask)
    return rows[index := np.asarray(labels, np.int32) - 1], columns[index]


def blur_where(values: np.ndarray, mask: np.ndarray, sigma: float) -> np.ndarray:
    """A blur of the masked values alone. A wide one is worked out at a smaller size."""
    shrink = 2 ** max(0, int(math.log2(sigma / 2)))
    total = cv2.merge([values.astype(np.float32, copy=False) * mask[..., None], mask.astype(np.float32)])
    small = cv2.resize(total, [-(-side // shrink) for side in mask.shape[::-1]], interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), sigma / shrink)
    return np.atleast_3d(cv2.resize(small[..., :-1] / (small[..., -1:] + 1e-6), mask.shape[::-1]))


def spread(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`values` where they have weight, fading to zero with distance from there."""
    weighted = values * weights[..., None]
    total = np.dstack([weighted, weights]).astype(np.float32)
    small = cv2.resize(total, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    far = 0.3 * cv2.GaussianBlur(small, (0, 0), 1.2) + 0.1 * cv2.GaussianBlur(small, (0, 0), 4)
    total = cv2.GaussianBlur(total, (0, 0), 1.5) + cv2.resize(far, total.shape[1::-1])
    return total[..., :-1] / (total[..., -1:] + 0.002)
