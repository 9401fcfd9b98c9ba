"""A hill, a tree or a tower that the frame's side cuts gets a mirrored half, where the copies beside it are lower."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.outpaint.band import Band
from pano_cli.jobs.outpaint.collar import reflect_sideways
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.jobs.outpaint.outline import FINE
from pano_cli.jobs.outpaint.plate import Plate
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import dilate, distance_to, parts_holding
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.resample import resize

# In pixels of `FINE`.
REACH = 120  # what goes on further is a range or a row, and no half of anything
BESIDE, LEAST_STEP = 14, 3  # the frame, and in the skyline
MARGIN, FOOT = 2, 10  # of sky round a half, whose outline is coarse; and over which it fades into what is laid


def complete_sides(panorama: np.ndarray, plates: Sequence[Plate], band: Band) -> None:
    """In place."""
    if not (opacity := _halves(plates, band)).any():
        return
    sphere = Equirect.whole(panorama.shape[1])
    opacity, reach = resize(opacity, sphere.width, sphere.height), round(REACH * sphere.width / FINE.width)
    halves = Box.around(opacity > 0)
    box = replace(halves.grown(reach, sphere.width, sphere.height), top=halves.top, height=halves.height)
    pixels, known = lay_out([plate.whole for plate in plates], sphere.crop(*box.rectangle))
    shown = reflect_sideways(pixels, known, reach) & (opacity[box.slices] > 0)
    behind, share = panorama[box.slices][shown].astype(np.float32), opacity[box.slices][shown, None]
    panorama[box.slices][shown] = quantise(behind + (pixels[shown] - behind) * share, panorama.dtype)


def _reflected(masks: list[tuple[np.ndarray, Chart]]) -> tuple[np.ndarray, np.ndarray]:
    """The masks on `FINE`, with their mirror images to either side; and where they themselves lie."""
    levels, known = lay_out([Photo(mask[..., None] * np.uint8(255), chart) for mask, chart in masks], FINE)
    return reflect_sideways(levels, known, REACH) & (levels[..., 0] > 127), known


def _halves(plates: Sequence[Plate], band: Band) -> np.ndarray:
    """Their opacity, on `FINE`."""
    solid, _ = _reflected([(plate.fixtures, plate.chart) for plate in plates])
    subjects, known = _reflected([(plate.subjects, plate.chart) for plate in plates])
    lacking = solid & ~known & (resize(band.sky, FINE.width, FINE.height) > 0.5)
    is_high, apart = FINE.bearings()[1] > 0, distance_to(known)
    steps = cv2.morphologyEx((lacking & is_high).view(np.uint8), cv2.MORPH_OPEN, np.ones((LEAST_STEP, 1))).view(bool)
    unfinished = (apart > REACH - BESIDE) | dilate(subjects, MARGIN)
    halves = parts_holding(steps, steps & (apart < BESIDE)) & ~parts_holding(steps, steps & unfinished)
    halves = np.logical_or.accumulate(halves) & lacking  # down to something to stand on
    outline = cv2.GaussianBlur(dilate(solid, MARGIN).astype(np.float32), (0, 0), 1)
    return outline * (2 - distance_to(halves) / (FOOT / 2)).clip(0, 1)
