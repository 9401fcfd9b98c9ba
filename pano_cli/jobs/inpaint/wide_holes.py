"""Holes so large that their rim says little about their middle. These are outpainted from the rest of the sphere."""

import math

import numpy as np

from pano_cli.jobs.inpaint.holes import Hole
from pano_cli.limits import WIDEST_OUTPAINTING
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Equirect

RADIUS = math.radians(44)


def is_wide(hole: Hole) -> bool:
    return hole.area > math.tau * (1 - math.cos(RADIUS))


def outpainted(
    image: np.ndarray, known: np.ndarray, chart: Equirect, device: str, seed: int
) -> tuple[np.ndarray, Equirect]:
    from pano_cli.jobs.outpaint import Photo, outpaint

    sphere = Equirect.whole(min(2 * round(chart.period / 2), WIDEST_OUTPAINTING))
    return outpaint([Photo(image, chart, known)], load_model("outpaint", None, device), sphere.width, seed=seed), sphere
