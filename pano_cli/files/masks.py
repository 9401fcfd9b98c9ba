"""Masks as people save them."""

from pathlib import Path

import cv2
import numpy as np

from pano_cli.errors import PanoError, concerning
from pano_cli.files.reading import read_picture
from pano_cli.pixels.channels import colour_of, full_scale, has_alpha, transparent
from pano_cli.pixels.filters import dilate

NEAR = 0.04  # of the way from black to white: a level this near either is that one
DARKEST_WHITE = 0.06  # of full scale; a dimmer mask is noise, unless it has just two levels, as 0 and 1 are
MOST_FILLED = 0.75  # of the picture; more is nearly always a mask that was meant the other way round
JPEG_NOISE = 0.25  # of white: how far ringing can lift black beside a hard edge


def read_mask(path: Path, invert: bool = False) -> np.ndarray:
    """True where the picture is to be filled, at the mask's own size."""
    with concerning(f"mask {path}"):
        picture = read_picture(path)
        level, shown = _levels(picture.pixels)
        mask = _above_black(level.max() - level if invert else level, picture.lossy) & shown
        share = np.count_nonzero(mask) / mask.size
        if not share and (level.max() > full_scale(level.dtype) / 2) == invert:
            raise PanoError("it is empty: it marks nothing to fill" + (" once inverted" if invert else ""))
        if not 0 < share <= MOST_FILLED:
            advice = "leave out" if invert else "give"
            amount = f"would repaint {share:.0%} of the picture" if share else "is full"
            raise PanoError(
                f"it {amount}. White is what gets filled: if you meant the opposite, {advice} --invert-mask"
            )
    return mask


def _levels(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | bool]:
    """How strongly each pixel is marked, by its colour or else by its alpha; and which pixels say anything."""
    level = np.maximum.reduce(cv2.split(colour_of(pixels))) if pixels.shape[2] > 1 else pixels[..., 0]
    if not has_alpha(pixels):
        return level, True
    clear, alpha = transparent(pixels), pixels[..., -1]
    if not clear.any() or not alpha.any():
        return level, True
    if _is_black_and_white(level[~clear]):
        return level, ~clear
    painted_layer = np.count_nonzero(clear) > clear.size / 2
    return alpha if painted_layer else alpha.max() - alpha, True


def _is_black_and_white(levels: np.ndarray) -> bool:
    """As a drawn mask is, soft edges and all, and as a photograph, even of the night, is not."""
    if not levels.size or (white := float(levels.max())) < full_scale(levels.dtype) / 2:
        return False
    blacks, whites = np.count_nonzero(levels < JPEG_NOISE / 2 * white), np.count_nonzero(levels > (1 - NEAR) * white)
    greys = levels.size - blacks - whites
    return bool(blacks > levels.size / 20 and greys < 3 * whites and greys < 0.4 * levels.size)


def _above_black(level: np.ndarray, lossy: bool) -> np.ndarray:
    """Black is the mask's own usual dark level, which an export or a colour picker may have lifted."""
    white, sample = float(level.max()), level[::7, ::7]
    if white < DARKEST_WHITE * full_scale(level.dtype) and np.any((level != white) & (level != level.min())):
        return np.zeros(level.shape, bool)
    if lossy and white > level.min():
        return _above_noise(level, white)
    dark = sample[sample <= white / 4]
    black = float(np.median(dark) if dark.size else level.min())
    return level > black + NEAR * (white - black)


def _above_noise(level: np.ndarray, white: float) -> np.ndarray:
    """A soft edge still counts as white, down to where it meets the noise; ringing beside a hard one does not."""
    solid = level > white * JPEG_NOISE
    outline = np.count_nonzero(cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)))
    is_soft = np.count_nonzero(solid & (level < white * (1 - JPEG_NOISE))) > outline
    return (level > white * 0.02) & dilate(solid, 16) if is_soft else solid


def fitted(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    """At the picture's size. A pixel is filled if any of the mask over it is."""
    rows, columns = mask.shape
    if (columns, rows) == (width, height):
        return mask
    if abs(columns / rows * height / width - 1) > 0.01 + 1 / min(rows, columns):
        raise PanoError(f"the mask is {columns}×{rows}, which is not the shape of the {width}×{height} picture")
    method = cv2.INTER_AREA if columns > width else cv2.INTER_NEAREST_EXACT
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), (width, height), interpolation=method) > 0
