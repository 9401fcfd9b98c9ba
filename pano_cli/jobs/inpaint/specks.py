"""Dust, wires and fences: holes so thin that their rim says all there is to say."""

import cv2
import numpy as np

from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import colour_of, full_scale, has_alpha, quantise
from pano_cli.pixels.filters import blur_where, smooth_fill

THICKEST = 6  # pixels
TILE, MARGIN = 256, 16
GRAIN_FROM = 7, 9  # rows and columns away


def thin_parts(mask: np.ndarray, wraps: bool) -> np.ndarray:
    """The connected parts of a mask that are nowhere thicker than `THICKEST`."""
    thin, box = np.zeros(mask.shape, bool), Box.around(mask)
    area = np.pad(mask[box.slices], 1).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (THICKEST + 1, THICKEST + 1))
    cores = cv2.erode(area, disc).view(bool)
    if cores.any() and len(cv2.findContours(area, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]) == 1:  # as is usual
        return thin
    count, parts = cv2.connectedComponents(area)
    parts = np.asarray(parts, np.int32)
    is_thin = np.arange(count) > 0
    is_thin[parts[cores]] = False
    if wraps and box.width == mask.shape[1]:  # a sliver may be the end of a thick hole on the other side
        ends = parts[:, [1, -2]][parts[:, [1, -2]].all(1)]
        is_thin[ends[~is_thin[ends].all(1)]] = False
    if is_thin.any():
        thin[box.slices] = is_thin[parts[1:-1, 1:-1]]
    return thin


def fill_thin(image: np.ndarray, thin: np.ndarray, unusable: np.ndarray, wraps: bool) -> np.ndarray:
    """Fill in place, smoothly, with grain from beside each hole. Returns the pixels that had nothing to go on."""
    height, width = thin.shape
    left_over = np.zeros_like(thin)
    for tile in Box.around(thin).split(TILE):
        if not (chosen := thin[tile.slices]).any():
            continue
        rows = np.arange(tile.top - MARGIN, tile.top + tile.height + MARGIN).clip(0, height - 1)
        columns = np.arange(tile.left - MARGIN, tile.left + tile.width + MARGIN)
        window = np.ix_(rows, columns % width if wraps else columns.clip(0, width - 1))
        colour, known = colour_of(image[window]).astype(np.float32), ~unusable[window]
        if not known.any():
            left_over[tile.slices] = chosen
            continue
        grain = (colour - blur_where(colour, known, 1)) * known[..., None]
        limit = 2 * np.median(np.abs(grain[known][::7]))  # an edge is not grain
        filled = smooth_fill(colour, known) + np.roll(grain.clip(-limit, limit), GRAIN_FROM, (0, 1))
        colour_of(image[tile.slices])[chosen] = quantise(filled[MARGIN:-MARGIN, MARGIN:-MARGIN][chosen], image.dtype)
        if has_alpha(image):
            image[tile.slices][chosen, -1] = full_scale(image.dtype)
    return left_over
