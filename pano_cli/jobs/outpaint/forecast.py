"""The generator's judgement: the colours of the whole sphere, and which parts of the photo are sky or ground."""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.appearance import appearance_bins, histogram
from pano_cli.pixels.filters import local_contrast, smooth_fill
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import resize

GRID = Equirect.whole(256)  # what pieces are chosen on
CLEAR_SKY = 1.0
RAYS = GRID.grid()
PITCHES = (90 - (np.arange(GRID.height, dtype=np.float32) + 0.5) * 180 / GRID.height)[:, None]


@dataclass
class Forecast:
    """Maps on `GRID`."""

    known: np.ndarray
    colour: np.ndarray  # the photo where it is known, and the generator's guess elsewhere
    contrast: np.ndarray
    open: np.ndarray  # from 0 for upright things to 1 for sky above the horizon and ground below it


def generate(rgb: np.ndarray, known: np.ndarray, model: Model) -> dict[str, np.ndarray]:
    """The generator's outputs at its own size, from a sphere of any size."""
    size = model.size or (GRID.width, GRID.height)
    return model(resize(rgb, *size), resize(known.astype(np.float32), *size) < 0.99)


def predict_forecast(rgb: np.ndarray, known: np.ndarray, model: Model | None) -> Forecast:
    """Without a model, or with one that predicts no roles, latitude alone says what is sky and ground."""
    outputs = generate(rgb, known, model) if model else {}
    outputs = {name: resize(value, GRID.width, GRID.height) for name, value in outputs.items()}
    known = resize(known.astype(np.float32), GRID.width, GRID.height) > 0.99
    photo = smooth_fill(resize(rgb, GRID.width, GRID.height).astype(np.float32), known)
    colour = np.where(known[..., None], photo, outputs.get("completed", photo))
    contrast = local_contrast(photo)
    if "roles" in outputs:
        sky, ground, expected = cv2.split(outputs["roles"])
        openness = np.where(PITCHES > 0, sky, ground)
    else:
        expected = smooth_fill(contrast, known)
        openness = np.minimum(np.abs(PITCHES) / 30, 0.99).repeat(GRID.width, 1)
    _sharpen(openness, appearance_bins(photo), known)
    openness[_clear_sky(photo, contrast, known)] = CLEAR_SKY
    return Forecast(known, colour, np.where(known, contrast, expected), openness)


def _sharpen(openness: np.ndarray, bins: np.ndarray, known: np.ndarray) -> None:
    """The generator's map is coarse. Pixels that look alike share their verdicts, which gives it the photo's edges."""
    above, below = known & (PITCHES > 0), known & (PITCHES < 0)
    for half in (above, below):
        shared = histogram(bins[half], openness[half]) / (histogram(bins[half]) + 1e-9)
        openness[half] = (2 * shared[bins[half]] + openness[half]) / 3
    # What also shows above the horizon, as a door or a trunk does, is no ground.
    weights = openness[below] ** 4
    as_ground = histogram(bins[below], weights)[bins[below]] / (weights.sum() + 1e-9)
    as_upright = histogram(bins[above])[bins[below]] / (above.sum() + 1e-9)
    openness[below] *= np.sqrt(as_ground / (as_ground + as_upright + 0.001))


def _clear_sky(photo: np.ndarray, contrast: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Blue, grey or white that reaches the top of the frame. The generator misses a small patch between buildings."""
    red, green, blue = cv2.split(photo)
    coloured = (
        ((blue > red + 25) & (blue > 170) & (blue > green))
        | ((photo.min(2) > 155) & (blue >= red))
        | (photo.min(2) > 232)
    )
    candidates = known & (PITCHES > 0) & (contrast < 0.65) & coloured
    count, labels = cv2.connectedComponents(candidates.view(np.uint8))
    return (np.bincount(labels[candidates & ~np.roll(known, 3, 0)], minlength=count) >= 4)[labels]
