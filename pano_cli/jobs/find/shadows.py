"""The dark floor at a body's feet, and any crisp shadow that starts there and ends."""

import cv2
import numpy as np

from pano_cli.jobs.find.classes import GROUND
from pano_cli.jobs.find.scene import classify
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import dilate, distance_to, parts_holding
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Chart, Stereographic
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim

FEET, CONTACT_REACH, CAST_REACH = 0.12, 0.1, 1.8  # in heights of the body
PENUMBRA, CONTACT_DARKNESS, CAST_DARKNESS = 0.92, 0.8, 0.62  # of the floor's brightness
LARGEST_CAST, SHOE = 1.5, 0.05  # in areas of the body
FURTHEST_CAST = 0.45  # of the view
ON_THE_GROUND, LIT_AROUND = 0.8, 0.7  # shares of a shadow, and of what is beside it
PENUMBRA_REACH = 3  # pixels
WIDEST_VIEW, CLASSIFIED_SIDE = 150, 256  # degrees, and pixels


def shadow_of(
    rgb: np.ndarray, chart: Chart, body: np.ndarray, view: Stereographic, scene: Model
) -> tuple[np.ndarray, Stereographic]:
    """A mask, and the view of the floor that it is drawn in. `body` is drawn in `view`."""
    box, side = Box.around(body), view.width
    lowest = body & (np.arange(side)[:, None] > box.top + (1 - FEET) * box.height - 1)
    y, x = np.argwhere(lowest).mean(0)
    fov = min(2 * CAST_REACH * box.height / side * view.fov, WIDEST_VIEW)
    floor = Stereographic(side, side, fov, aim=Aim.toward(view.rays(x, y)))
    body, feet = (reproject(mask * np.uint8(255), view, floor, "linear") > 60 for mask in (body, lowest))
    height, apart = Box.around(body).height, distance_to(feet)
    pixels = reproject(rgb, chart, floor, "linear", antialias=False)
    light, touch = cv2.blur(pixels, (3, 3)).mean(2), 2 + height // 30
    classes = classify(resize(pixels, CLASSIFIED_SIDE, CLASSIFIED_SIDE), None, scene)
    ground = (resize(classes, side, side)[..., GROUND] > 0.6) & ~body
    if not (around := ground & (apart < 4 * CONTACT_REACH * height)).any():
        return feet, floor
    light /= np.percentile(light[around], 60) + 1
    shadow = feet | (ground & (light < CONTACT_DARKNESS) & (apart < CONTACT_REACH * height))
    dark = cv2.morphologyEx(((light < CAST_DARKNESS) & ~body).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2)))
    parts = cv2.connectedComponents(dark)[1]
    for number in np.setdiff1d(parts[dilate(feet, touch)], [0]):
        part = parts == number
        # Furniture is not ground, a tree's shade goes on, and soft shade has no lit floor all round it.
        beside = dilate(part, 5) & ~dilate(part | body, 2)
        ends = part.sum() < LARGEST_CAST * body.sum() and apart[part].max() < FURTHEST_CAST * side and beside.any()
        is_cast = (
            ends and ground[part].mean() > ON_THE_GROUND and np.mean(light[beside] > CONTACT_DARKNESS) > LIT_AROUND
        )
        if is_cast:
            shadow |= part | dilate(part, PENUMBRA_REACH) & ground & (light < PENUMBRA)
        elif part.sum() < SHOE * body.sum():
            shadow |= part
    return shadow & parts_holding(dilate(shadow, touch), feet), floor
