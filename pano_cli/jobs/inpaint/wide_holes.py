"""Holes so thick that their rim says little about their middle. These are outpainted from the rest of the sphere."""

import math

import numpy as np

from pano_cli.jobs.inpaint.holes import Hole
from pano_cli.limits import WIDEST_OUTPAINTING
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Equirect

DEPTH = math.radians(44)  # from the rim to the middle
GROUND_DEPTH, UNDERFOOT = math.radians(65), -0.87  # ground is alike much further round the nadir; the sine of a pitch
COARSE = Equirect.whole(96)


def is_wide(hole: Hole) -> bool:
    if hole.area < math.tau * (1 - math.cos(DEPTH)):
        return False
    rays = COARSE.grid().reshape(3, -1)
    columns, rows = (np.floor((at + 0.5) / hole.cell).astype(int) for at in hole.chart.locate(rays))
    inside = np.isin(rows * 2**20 + columns, hole.rows * 2**20 + hole.columns)
    depths = np.arccos((rays[:, inside].T @ rays[:, ~inside]).max(1, initial=-1).clip(-1, 1))
    return bool((depths > np.where(rays[1, inside] < UNDERFOOT, GROUND_DEPTH, DEPTH)).any())


def outpainted(
    image: np.ndarray, known: np.ndarray, chart: Equirect, device: str, seed: int
) -> tuple[np.ndarray, Equirect]:
    from pano_cli.jobs.outpaint.mosaic import Photo
    from pano_cli.jobs.outpaint.panorama import surround  # which in turn repairs its photos' subjects away

    sphere = Equirect.whole(min(2 * round(chart.period / 2), WIDEST_OUTPAINTING))
    return surround([Photo(image, chart, known)], load_model("outpaint", None, device), sphere, seed, False)[0], sphere
