"""A wide hole underfoot is ground, though its view also holds the walls and the furniture all round."""

import math

import numpy as np

from pano_cli.jobs.find.classes import GROUND, SKY
from pano_cli.jobs.find.scene import SPHERE, classify
from pano_cli.jobs.inpaint.holes import Hole
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import distance_to
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Chart
from pano_cli.sphere.resample import reproject, resize

LEAST_RADIUS, HIGHEST_PITCH = math.radians(38), -70
AT_THE_RIM = 4  # pixels of `SPHERE`; what stands there stays in sight, so that it can be given an end
LEAST_GROUND = 0.15  # of the hole's area


def off_the_ground(hole: Hole, image: np.ndarray, known: np.ndarray, view: Chart, device: str) -> np.ndarray | bool:
    """The pixels of the hole's view that it should not be filled from. `known` is zero in holes."""
    if hole.radius < LEAST_RADIUS or hole.aim.pitch > HIGHEST_PITCH:
        return False
    seen = reproject(known, hole.chart, SPHERE, "nearest") > 0
    rgb = to_rgb8(np.ascontiguousarray(reproject(image, hole.chart, SPHERE, "linear")))
    classes = classify(rgb, seen, load_model("scene", None, device), wraps=True)
    ground, sky = ((classes[..., kind] > 0.5) & seen for kind in (GROUND, SKY))
    is_misread = sky[SPHERE.height // 2 :].sum() > ground.sum()  # a very plain floor passes for sky
    if is_misread or ground.sum() / SPHERE.density**2 < LEAST_GROUND * hole.area:
        return False
    upright = ~ground & (distance_to(~seen) > AT_THE_RIM)
    coarse = reproject(upright * np.uint8(255), SPHERE, view.scaled(1 / 4), "linear")
    return resize(coarse, view.width, view.height) > 127
