"""Clean plates: the photos without their subjects, and a map of what the rest of them shows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from pano_cli.jobs.find.classes import CLASSES, GROUND, SKY, SUBJECT, SURFACES, UPRIGHT
from pano_cli.jobs.find.scene import SPHERE, classify
from pano_cli.jobs.inpaint import inpaint
from pano_cli.jobs.inpaint.levels import at_depth
from pano_cli.jobs.inpaint.specks import fill_thin
from pano_cli.jobs.outpaint.ends import carried_on
from pano_cli.jobs.outpaint.forecast import SURE_SKY
from pano_cli.jobs.outpaint.halo import halo_round, sun_in
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.jobs.outpaint.one_offs import (
    LIKELY_SUBJECT,
    MARGIN,
    OPEN_SKY,
    belief_from,
    far_subjects_in,
    feet_of,
    landmarks_in,
    open_sky,
    overcast_in,
    standing_in,
    subjects_in,
    without_slim_parts,
)
from pano_cli.pixels.channels import quantise, to_rgb8
from pano_cli.pixels.filters import add_enlarged, dilate, distance_to, parts_holding, smooth_fill
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Chart, Equirect, Perspective
from pano_cli.sphere.resample import coverage, reproject, resize

SIDES = 288, 160, 576  # that a photo is classified at: a near subject is known when whole, and a far one close up
HAZE = 0.25  # of a sun's width: so near it, too little shows through its halo to recover


class Plate(NamedTuple):
    whole: Photo  # with whatever leaves its top carried on
    clean: Photo
    classes: np.ndarray  # on `chart`. The subject channel keeps where the subjects were
    chart: Chart
    fixtures: np.ndarray  # on `chart`, as is the next: what is neither sky nor a subject
    subjects: np.ndarray


def clean_plate(photo: Photo, device: str, seed: int) -> Plate:
    if isinstance(photo.chart, Perspective):
        return _without_subjects(photo, device, seed)
    pixels, known = lay_out([photo], SPHERE)  # its subjects stay, since it has enough else to copy from
    classes = classify(to_rgb8(pixels), known, load_model("scene", None, device), wraps=True)
    return Plate(photo, photo, classes, SPHERE, nothing := np.zeros_like(known), nothing)


def classes_on(plates: Sequence[Plate], grid: Equirect) -> np.ndarray:
    classes = np.zeros((grid.height, grid.width, len(CLASSES)), np.float32)
    for _, photo, own, chart, *_ in plates:
        seen = photo.reduced(grid.density).seen_on(grid)
        for channels in (np.s_[:SURFACES], np.s_[SURFACES:]):  # OpenCV resamples four at most
            classes[seen, channels] = reproject(np.ascontiguousarray(own[..., channels]), chart, grid, "linear")[seen]
    return classes


def _paint_sky(pixels: np.ndarray, area: np.ndarray, sky: np.ndarray) -> None:
    """In place, from the sky alone: a repair would bring in pieces of roof. Both masks are small."""
    size = pixels.shape[1::-1]
    colours = smooth_fill(resize(pixels, *area.shape[::-1]).astype(np.float32), sky)
    colours = resize(quantise(colours, pixels.dtype), *size)
    cv2.copyTo(colours, (coverage(area, *size) > 127).view(np.uint8), pixels)


def _remove(pixels: np.ndarray, removed: np.ndarray, hidden: np.ndarray | None, device: str, seed: int) -> None:
    """In place. `removed` is small. Its slim parts get a quick fill, since a crowd has dozens of them."""
    broad = parts_holding(removed, without_slim_parts(removed))
    slim, missing = (coverage(m, *pixels.shape[1::-1]) > 127 for m in (removed & ~broad, broad))
    missing = missing if hidden is None else missing | hidden
    fill_thin(pixels, slim, slim | missing, wraps=False)
    if broad.any() and not missing.all():
        inpaint(pixels, missing, load_model("inpaint", None, device), None, seed=seed)


def _without_subjects(photo: Photo, device: str, seed: int) -> Plate:
    views, model = [photo.view(side)[0] for side in SIDES], load_model("scene", None, device)
    view, whole, hidden = views[0], photo, None if photo.valid is None else ~photo.valid
    near, broad, fine = (cv2.resize(classify(rgb, None, model), view.shape[1::-1]) for rgb in views)
    if taller := carried_on(photo, view, open_sky(view, near[..., SKY])):
        whole, solid = taller
        added = np.eye(len(CLASSES), dtype=np.float32)[np.where(solid, UPRIGHT, SKY)]
        near, broad, fine = (np.vstack([added, maps]) for maps in (near, broad, fine))
        view = to_rgb8(resize(whole.pixels, *near.shape[1::-1]))
    classes, belief = (near + broad) / 2, belief_from(near[..., SUBJECT], broad[..., SUBJECT])
    sky = open_sky(view, near[..., SKY])
    overcast = overcast_in(view, sky > OPEN_SKY)
    sun = sun_in(view, np.maximum(belief, fine[..., SUBJECT]), near[..., SKY], overcast)
    subjects, landmarks = subjects_in(belief, sky, sun, overcast), landmarks_in(view, sky)
    if (sky > SURE_SKY).any():  # indoors, such strokes are the joints of boards
        classes[..., UPRIGHT] += (standing := classes[..., GROUND] * standing_in(view))
        classes[..., GROUND] -= standing
    pixels, towers = whole.pixels.copy(), landmarks & (sky < OPEN_SKY)
    if hidden is not None:  # what a file keeps under its transparency must not seep into the sky
        behind = quantise(at_depth(view.astype(np.float32), pixels), pixels.dtype)
        cv2.copyTo(resize(behind, *hidden.shape[::-1]), hidden.view(np.uint8), pixels)
    if sun.any():
        subjects |= distance_to(sun) < MARGIN + HAZE * math.sqrt(sun.sum())
        halo = halo_round(sun, view, sky, ~subjects)
        add_enlarged(pixels, -at_depth(halo, pixels))
    if landmarks.any():
        _paint_sky(pixels, landmarks, (sky > SURE_SKY) & ~landmarks & ~subjects)
        classes[landmarks, :SURFACES] = np.arange(SURFACES) == SKY
    chart = whole.chart.resized(*view.shape[1::-1])
    fixtures = (sky < OPEN_SKY) & ~subjects
    removed = subjects | far_subjects_in(fine[..., SUBJECT] * ~landmarks, sky) | feet_of(towers, classes[..., GROUND])
    _remove(pixels, removed, hidden, device, seed)
    if removed.any():
        settled = ~removed | (sun & (sky > SURE_SKY))
        classes[..., :SURFACES] = smooth_fill(np.ascontiguousarray(classes[..., :SURFACES]), settled)
        sky = open_sky(to_rgb8(resize(pixels, *view.shape[1::-1])), classes[..., SKY])  # the repair has its own skyline
        classes[..., UPRIGHT] += classes[..., SKY] - sky
        classes[..., SKY] = sky
    classes[..., SUBJECT] = subjects | dilate(belief > 2 * LIKELY_SUBJECT, 2)  # what stays is seldom copied
    return Plate(whole, replace(whole, pixels=pixels), classes, chart, fixtures, subjects)
