"""Masks as people save them."""

from pathlib import Path

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files.folders import images_in
from pano_cli.files.reading import read_picture
from pano_cli.jobs.pixels import colour_of, dilate, full_scale, has_alpha

JPEG_NOISE = 0.25  # of white: how far ringing can lift black beside a hard edge


def find_mask(masks: Path, picture: Path) -> Path:
    """`masks` itself, or in a folder of them the one with the picture's stem. `picture` is relative to its batch."""
    if not masks.is_dir():
        return masks
    for folder in (masks / picture.parent, masks):
        if found := folder.is_dir() and [path for path in images_in(folder) if path.stem == picture.stem]:
            if len(found) > 1:
                raise PanoError(f"both {found[0].name} and {found[1].name} could be its mask: remove one")
            return found[0]
    raise PanoError(f"{masks} has no mask named {picture.stem}")


def read_mask(path: Path, invert: bool = False) -> np.ndarray:
    """True where the picture is to be filled, at the mask's own size."""
    try:
        picture = read_picture(path)
    except PanoError as error:
        raise PanoError(f"mask {path}: {error}") from error
    pixels, white = picture.pixels, full_scale(picture.pixels.dtype)
    if has_alpha(pixels) and (alpha := pixels[..., -1]).min() < white / 2:
        painted_layer = np.count_nonzero(alpha == 0) > alpha.size / 2
        level = alpha if painted_layer != invert else (white - alpha).astype(alpha.dtype)
        mask = level > 0
    else:
        level = np.maximum.reduce(cv2.split(colour_of(pixels))) if pixels.shape[2] > 1 else pixels[..., 0]
        if invert:
            level = (white - level).astype(level.dtype)
        mask = _above_noise(level, white) if picture.lossy else level > 0
    if not mask.any():
        raise PanoError(f"mask {path} is empty: it marks nothing to fill" + (" once inverted" if invert else ""))
    if mask.all():
        raise PanoError(f"mask {path} is full: it leaves nothing to fill from (only pure black is kept)")
    return mask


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
