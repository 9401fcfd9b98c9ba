"""Against the sun, shadows run toward the camera. One that the frame's foot cuts goes on, and slowly fades."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.outpaint.forecast import GRID
from pano_cli.jobs.outpaint.mosaic import Photo, bounds, lay_out
from pano_cli.pixels.channels import quantise, to_rgb8
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import resize
from pano_cli.sphere.rotation import yaws_apart

WIDTH = 2048  # of the sphere that pixels are measured on
FOOT, FADE, SOFTENING = 3, 110, 0.12  # pixels: that are compared, and of a shadow; and its blur for each of those
SHADED = 0.7, 0.88  # shares of the light: a shadow, and none
UNDER_THE_SUN = 14  # degrees; what is dark further to one side is more likely a thing than a shadow
BLACK = 1  # colour levels


def lengthen_shadows(panorama: np.ndarray, photos: Sequence[Photo]) -> None:
    """In place, on the surroundings, which lack the subjects and their shadows."""
    coarse, known = lay_out(photos, GRID)
    sun = cv2.minMaxLoc(cv2.GaussianBlur(to_rgb8(coarse)[: GRID.height // 2].mean(2), (0, 0), 2))[3][0]
    sphere = Equirect.whole(panorama.shape[1])
    box = replace(bounds(known, sphere), top=sphere.height // 2, height=sphere.height // 2)
    part, chart = panorama[box.slices], sphere.crop(*box.rectangle).scaled(WIDTH / sphere.width)
    pixels, seen = lay_out(photos, chart)
    own, lit = (to_rgb8(resize(p, chart.width, chart.height)).mean(2) + BLACK for p in (pixels, part))
    below = np.arange(len(seen))[:, None] - (len(seen) - seen[::-1].argmax(0))  # rows from the foot
    is_level = np.abs(np.gradient(below[0])) < 1  # the foot, and not a side
    at_foot = seen & (below >= -1 - FOOT) & (below < -1) & is_level
    share = ((own * at_foot).sum(0) + 1) / ((lit * at_foot).sum(0) + 1)
    shade = ((1 - share) * np.interp(share, SHADED, (1, 0))).astype(np.float32)
    shade *= yaws_apart(chart.bearings()[0].ravel(), GRID.bearings()[0].ravel()[sun]) < UNDER_THE_SUN
    if not shade.any():
        return
    softened = np.vstack([cv2.GaussianBlur(shade[None], (0, 1), 0.5 + SOFTENING * row) for row in range(len(seen))])
    shades = np.take_along_axis(softened, below.clip(0), 0) * np.exp(-((below / FADE) ** 2)) * (below > -FOOT)
    part[:] = quantise(part * (1 - resize(shades.astype(np.float32), *part.shape[1::-1]))[..., None], part.dtype)
