"""Outpainting: the generator judges the forecast of the whole sphere, and the photo supplies the texture."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.jobs.inpaint import inpaint
from pano_cli.jobs.inpaint.holes import find_holes
from pano_cli.jobs.inpaint.wide_holes import is_wide
from pano_cli.jobs.outpaint.band import Band
from pano_cli.jobs.outpaint.caps import build_cap
from pano_cli.jobs.outpaint.forecast import GRID, Forecast, generate, predict_forecast
from pano_cli.jobs.outpaint.glare import without_glare
from pano_cli.jobs.outpaint.layout import find_layout
from pano_cli.jobs.outpaint.mosaic import Photo, bounds, either_side, evenly_exposed, lay_out
from pano_cli.jobs.outpaint.plate import SIDES, classes_on, clean_plate
from pano_cli.jobs.outpaint.render import LEAST_FINENESS, meet_the_sky, render
from pano_cli.jobs.outpaint.shadows import lengthen_shadows
from pano_cli.jobs.outpaint.sides import complete_sides
from pano_cli.jobs.outpaint.walls import Walls
from pano_cli.pixels.channels import alike, byte_step, quantise, to_rgb8
from pano_cli.pixels.light import LightCurve
from pano_cli.runtime import Model, load_model
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim

FEWEST_CELLS = 12
LEAST_SIDE = max(SIDES)  # pixels that a photo keeps however narrow its view, since its copies are then enlarged
WIDEST_PAINTED = 8192  # the photos keep all their pixels in a wider result, and the surroundings are enlarged


def outpaint(
    photos: Sequence[Photo], model: Model | None, width: int = 512, *, seed: int = 0, generator_only: bool = False
) -> np.ndarray:
    """A whole ERP that holds the photos, at their depth and without alpha."""
    sphere = Equirect.whole(width)
    panorama, seen = surround(photos, model, sphere, seed, generator_only)
    if model and not generator_only and not any(isinstance(photo.chart, Perspective) for photo in photos):
        _repair_gaps(panorama, ~seen, model.device, seed)
    return panorama


def _repair_gaps(panorama: np.ndarray, missing: np.ndarray, device: str, seed: int) -> None:
    """A partial panorama's lesser gaps get what `inpaint` would give them."""
    sphere, gaps = Equirect.whole(panorama.shape[1]), np.zeros_like(missing)
    for box, cells in (area for hole in find_holes(missing, sphere) if not is_wide(hole) for area in hole.areas()):
        gaps[box.slices] |= cells & missing[box.slices]
    if gaps.any():
        curve = LightCurve(panorama) if panorama.dtype == np.float32 else None
        pixels = curve.encoded(panorama) if curve else panorama
        inpaint(pixels, gaps, load_model("inpaint", None, device), sphere, seed=seed)
        if curve:
            curve.dim(pixels, gaps)
            panorama[gaps] = curve.decoded(pixels[gaps][None])[0]


def surround(
    photos: Sequence[Photo], model: Model | None, sphere: Equirect, seed: int, generator_only: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The panorama, and the pixels of it that are the photos' own."""
    width = sphere.width
    density = max(2 * sphere.density, LEAST_FINENESS * GRID.density)
    photos = [p.reduced(max(density, p.chart.least_density * LEAST_SIDE / max(p.pixels.shape))) for p in photos]
    photos = [replace(p, pixels=pixels) for p, pixels in zip(photos, alike([p.pixels for p in photos]), strict=True)]
    if len(photos) > 1:
        photos = evenly_exposed(photos)
    known = lay_out(photos, GRID)[1]
    if known.sum() < FEWEST_CELLS:
        raise PanoError("too little of the sphere is visible to outpaint from: it takes about 6° across")
    # With the widest gap at the back, no piece is cut from across the ±180° edge.
    box = bounds(known, GRID)
    turn = round((box.left + box.width / 2 - GRID.width / 2) / GRID.width * width)
    centred = [replace(p, chart=replace(p.chart, aim=Aim(-360 * turn / width).then(p.chart.aim))) for p in photos]
    curve = LightCurve(photos[0].pixels) if photos[0].pixels.dtype == np.float32 else None
    centred = [replace(photo, pixels=curve.encoded(photo.pixels)) for photo in centred] if curve else centred
    panorama = np.roll(_surroundings(centred, model, sphere, seed, generator_only), turn, 1)
    if curve:
        panorama = np.minimum(curve.decoded(panorama), np.float32(curve.ceiling))
    return panorama, _paste(photos, known, panorama)


def _paste(photos: Sequence[Photo], known: np.ndarray, panorama: np.ndarray) -> np.ndarray:
    """In place. `known` is where they lie on `GRID`. Returns the pixels that they cover."""
    sphere, own = Equirect.whole(panorama.shape[1]), np.zeros(panorama.shape[:2], bool)
    for part in either_side(bounds(known, sphere), sphere):
        pixels, seen = lay_out(photos, sphere.crop(*part.rectangle))
        cv2.copyTo(pixels, seen.view(np.uint8), panorama[part.slices])
        own[part.slices] = seen
    return own


def _surroundings(photos: list[Photo], model: Model | None, sphere: Equirect, seed: int, plain: bool) -> np.ndarray:
    dtype, channels = photos[0].pixels.dtype, photos[0].pixels.shape[2]
    size = Equirect.whole(max(model.size[0], GRID.width)) if model and model.size else GRID
    if plain and model:
        pixels, known = lay_out(photos, size)
        made = generate(to_rgb8(pixels), known, model)["completed"] * byte_step(dtype)
        return quantise(reproject(made, Equirect(*made.shape[1::-1]), sphere), dtype)[..., :channels]
    device, rng = model.device if model else "cpu", np.random.default_rng(seed)
    cleaned = [clean_plate(photo, device, seed) for photo in photos]
    taller, plates, classes = [p.whole for p in cleaned], [p.clean for p in cleaned], classes_on(cleaned, GRID)

    def forecast_of(plates: list[Photo]) -> Forecast:
        pixels, known = lay_out(plates, size)
        return predict_forecast(to_rgb8(pixels), known, classes, model)

    if (forecast := forecast_of(plates)).sky_colour is not None:
        plates = [without_glare(plate, forecast) for plate in plates]
        forecast = replace(forecast_of(plates), sky_colour=forecast.sky_colour)
    unextended = [replace(a, pixels=b.pixels[-len(a.pixels) :]) for a, b in zip(photos, plates, strict=True)]
    layout = find_layout(unextended, forecast, classes)
    band = Walls(forecast, layout.room) if layout.room else Band(forecast, layout.is_built, layout.eaves)
    band.build(rng)
    caps = [build_cap(forecast, band, layout, sign, rng) for sign in (1, -1)]
    rgb = render(plates, layout, band, caps, min(sphere.width, WIDEST_PAINTED))
    meet_the_sky(rgb, taller, band)
    rgb = resize(rgb, sphere.width, sphere.height)
    panorama = np.ascontiguousarray((rgb if rgb.dtype == dtype else quantise(rgb, dtype))[..., :channels])
    if forecast.sky_colour is not None:
        lengthen_shadows(panorama, photos)
    if not layout.room and all(isinstance(photo.chart, Perspective) for photo in photos):
        complete_sides(panorama, cleaned, band)
    if any(tall is not photo for tall, photo in zip(taller, photos, strict=True)):  # a plate lacks a lone tower's top
        _paste(taller, lay_out(taller, GRID)[1], panorama)
    return panorama
