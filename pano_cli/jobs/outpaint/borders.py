"""The ragged black border that stitchers leave round a partial panorama."""

import cv2
import numpy as np

from pano_cli.pixels.channels import colour_of, full_scale, transparent
from pano_cli.pixels.filters import dilate, enlarged, pool

BLACK = 4 / 255
RINGING = 4  # pixels beside the border that JPEG has darkened


def inside_border(image: np.ndarray) -> np.ndarray | None:
    """The pixels that are picture, or None if there is no border. A night sky is not one: it has no hard edge."""
    if transparent(image).any():  # transparency has said it already
        return None
    level, white = np.maximum.reduce(cv2.split(colour_of(image))), full_scale(image.dtype)
    black = level <= BLACK * white
    cell = 1 + max(black.shape) // 2048
    solid = ~pool(~black, cell)
    count, labels = cv2.connectedComponents(solid.view(np.uint8), connectivity=4)
    outer = np.zeros(count, bool)
    outer[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    border = outer.take(np.asarray(labels, np.int32)) & solid
    beside = dilate(border, 2) & ~dilate(border, 1)
    if not beside.any() or np.median(level[::cell, ::cell][beside]) < 8 * BLACK * white:
        return None
    wide = enlarged(dilate(border, 1 + RINGING // cell), cell)
    return ~wide[: black.shape[0], : black.shape[1]]
