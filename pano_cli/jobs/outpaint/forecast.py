"""What the networks expect of the whole sphere: its colours, and which parts are open sky or ground."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pano_cli.jobs.find.classes import CEILING, GROUND, SKY, SUBJECT
from pano_cli.jobs.outpaint.membrane import membrane
from pano_cli.pixels.filters import blur_where, dilate, distance_to, local_contrast, smooth_fill
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import coverage, resize

GRID = Equirect.whole(256)  # what pieces are chosen on
RAYS = GRID.grid()
PITCHES = GRID.bearings()[1]
LEAFY, MOSTLY_LEAVES = 0.4, 0.6  # the contrast of foliage, and a share
LEAST_SKY, SURE_SKY = 30, 0.8  # cells, and the scene network's belief
ONE_VIEW = 0.4  # of a turn; a wider picture shows for itself how its sky darkens
OPEN_FROM = 30  # degrees from the horizon, if no generator says otherwise
GLOW_REACH = 14  # cells outside the photo over which its brighter sky falls back to the usual
DARKER_SIDE = 2  # a percentile; any higher and a vignette is darker than the sky round it, and shows the frame
OPEN_ROW = 0.85  # of the sky's breadth; a row with less may show only the glare
FAR_SIDE = 0.25  # how much darker the horizon is opposite the sun
INDOOR_ODDS = 2.7  # by which a ceiling must be likelier than sky
GREENER, OVERGROWN = 4, 0.5  # colour levels, and a share: dense leaves look like a dim ceiling
GRASSIER = 20  # colour levels of green over blue
DAYLIT, DIMMEST = 140, 3  # the level that a quarter of a well-lit photo passes, and a factor
GLARE, SMOOTHLY = 40, 4.3  # by which a sunny sky outshines its darker side: in colour levels, and in its roughness


@dataclass
class Forecast:
    """Maps on `GRID`."""

    known: np.ndarray
    colour: np.ndarray  # the photo where it is known, and the generator's guess elsewhere
    contrast: np.ndarray
    open: np.ndarray  # from 0 for upright things to 1 for sky or ceiling above the horizon and ground below it
    sky: np.ndarray  # these four are zero outside the photo
    subjects: np.ndarray
    ground: np.ndarray
    ceiling: np.ndarray
    sky_colour: np.ndarray | None  # smooth, and all round; only if the photo has the sun's glare, which must not recur
    indoors: bool

    @cached_property
    def dimness(self) -> float:
        """By how much differences of colour are to be raised: at dusk, sea and sand are only a few levels apart."""
        return float(np.clip(DAYLIT / (np.percentile(self.colour[self.known].max(1), 75) + 1), 1, DIMMEST))


def is_leaf_coloured(colour: np.ndarray) -> np.ndarray:
    """Green or autumn brown, and not grey, blue or brick red."""
    red, green, blue = np.moveaxis(colour, -1, 0)
    return green - blue > np.maximum(4, 1.2 * (red - green))


def generate(rgb: np.ndarray, known: np.ndarray, model: Model) -> dict[str, np.ndarray]:
    """The generator's outputs at its own size, from a sphere of any size."""
    size = model.size or (GRID.width, GRID.height)
    return model(resize(rgb, *size), coverage(known, *size) < 253)


def predict_forecast(rgb: np.ndarray, known: np.ndarray, classes: np.ndarray, model: Model | None) -> Forecast:
    """Without a model, or with one that predicts no roles, latitude alone says what is open outside the photo."""
    outputs = generate(rgb, known, model) if model else {}
    outputs = {name: resize(value, GRID.width, GRID.height) for name, value in outputs.items()}
    photo = resize(rgb, GRID.width, GRID.height).astype(np.float32)
    known = coverage(known, GRID.width, GRID.height) >= 253
    photo = smooth_fill(photo, known)
    colour = np.where(known[..., None], photo, outputs.get("completed", photo))
    contrast = local_contrast(photo)
    if "roles" in outputs:
        overhead, ground, expected = cv2.split(outputs["roles"])
        openness = np.where(PITCHES > 0, overhead, ground)
    else:
        expected = smooth_fill(contrast, known)
        openness = np.minimum(np.abs(PITCHES) / OPEN_FROM, 0.99).repeat(GRID.width, 1)
    indoors = _is_indoors(photo, known, classes)
    overhead = classes[..., SKY] + classes[..., CEILING] * indoors  # outdoors, a ceiling is a misread wall
    seen = np.where(PITCHES > 0, overhead, classes[..., GROUND])
    seen = (seen + openness) / 2 if "roles" in outputs else seen
    sky, subjects, ground, ceiling = (classes[..., kind] * known for kind in (SKY, SUBJECT, GROUND, CEILING))
    contrast, openness = np.where(known, contrast, expected), np.where(known, seen, openness)
    sky_colour = _sky_with_one_sun(photo, sky > SURE_SKY, known)
    return Forecast(known, colour, contrast, openness, sky, subjects, ground, ceiling, sky_colour, indoors)


def _is_indoors(photo: np.ndarray, known: np.ndarray, classes: np.ndarray) -> bool:
    """Even where the network sees neither ceiling nor sky, which it would sooner believe tells the two apart."""
    above, ground = known & (PITCHES > 0), known & (classes[..., GROUND] > 0.5)
    red, green, blue = np.moveaxis(photo, -1, 0)
    is_green = (green > red + GREENER) & (green > blue + 2 * GREENER)  # autumn brown would take in lamplit rooms
    is_overgrown = is_green[above].sum() > OVERGROWN * above.sum()
    is_grass = (green > red) & (green > blue + GRASSIER)
    is_lawn = is_grass[ground].sum() > OVERGROWN * ground.sum() and not (classes[known, CEILING] >= 0.5).any()
    odds = classes[above, CEILING].sum() - INDOOR_ODDS * classes[above, SKY].sum()
    return bool(odds > 0 and not (is_overgrown or is_lawn))


def _sky_with_one_sun(photo: np.ndarray, sky: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """Each height's darker colour all round, and the photo's glare falling away from its frame."""
    if sky.sum() < LEAST_SKY or known.any(0).mean() > ONE_VIEW:
        return None
    reaches_sides = known.sum(1) > 0.9 * known.any(0).sum()  # the frame's top is an arc
    smooth, rows = blur_where(photo, sky, 2), np.flatnonzero((sky.sum(1) > OPEN_ROW * sky.sum(1).max()) & reaches_sides)
    darker = [np.percentile(photo[row, sky[row]], DARKER_SIDE, 0) for row in rows]
    usual = np.array(darker, np.float32).reshape(-1, 3)
    glare = (smooth[rows] - usual[:, None])[sky[rows]]
    roughness = np.percentile(np.abs(photo - smooth)[sky], 97)  # cloud is brighter than blue too, but not smoothly so
    if len(rows) < 3 or np.percentile(glare[:, 0], 97) < max(GLARE, SMOOTHLY * roughness):
        return None
    heights = np.stack([np.interp(range(GRID.height), rows, channel) for channel in usual.T], 1).astype(np.float32)
    heights[: rows[0]] = usual[: 1 + len(rows) // 4].min(0)
    profile = cv2.GaussianBlur(heights[:, None], (1, 0), sigmaX=0.1, sigmaY=1.5)
    away = profile * (1 - FAR_SIDE * (1 - RAYS[2, ..., None]) / 2 * (1 - RAYS[1, ..., None].clip(0) ** 0.5))
    glow = membrane(photo - away, sky & dilate(~known, 1), RAYS)
    return away + glow * np.exp(-distance_to(sky) / GLOW_REACH)[..., None]
