"""Clean plates: the photos without their subjects, and a map of what the rest of them shows."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.find.classes import CLASSES, SKY, SUBJECT, SURFACES
from pano_cli.jobs.find.scene import classify
from pano_cli.jobs.inpaint import inpaint
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import dilate, distance_to, parts_holding, smooth_fill, without_gaps
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Chart, Equirect, Perspective
from pano_cli.sphere.resample import reproject, resize

SIDES = 288, 160  # that a photo is classified at: a large subject is known only when seen whole
SPHERE = Equirect.whole(640)
SURE_SUBJECT, LIKELY_SUBJECT = 0.5, 0.15  # the network's belief that starts a subject, and that carries it on
OPEN_SKY = 0.7
MARGIN = 0.015  # of the photo's long side
SLIMMEST = 11  # pixels at the larger of those sizes, margin included: posts and specks are not worth a repair
MOST_REMOVED = 0.7  # of a photo; the rest would be too little to repair it from


def clean_plates(photos: Sequence[Photo], grid: Equirect, device: str, seed: int) -> tuple[list[Photo], np.ndarray]:
    """The plates, and their classes on `grid`. The subject channel keeps where the subjects were."""
    plates, classes = [], np.zeros((grid.height, grid.width, len(CLASSES)), np.float32)
    for photo in photos:
        chart: Chart
        if isinstance(photo.chart, Perspective):
            photo, own = _without_subjects(photo, device, seed)
            chart = photo.chart.resized(*own.shape[1::-1])
        else:  # a partial panorama has room to copy from beside its subjects
            pixels, known = lay_out([photo], chart := SPHERE)
            own = classify(to_rgb8(pixels), known, load_model("scene", None, device), wraps=True)
        seen = photo.reduced(grid.density).seen_on(grid)
        for channels in (np.s_[:SURFACES], np.s_[SURFACES:]):  # OpenCV resamples four at most
            classes[seen, channels] = reproject(np.ascontiguousarray(own[..., channels]), chart, grid, "linear")[seen]
        plates.append(photo)
    return plates, classes


def _hanging(sky: np.ndarray) -> np.ndarray:
    """Branches and eaves that reach into the sky from outside the frame. A copy of one would float."""
    solid = sky < OPEN_SKY
    floor = solid & (np.arange(len(sky))[:, None] > 0.8 * len(sky))
    standing = parts_holding(solid, floor) if floor.any() else solid
    hanging = solid & ~standing
    return hanging & parts_holding(solid, hanging & (sky < 1 - OPEN_SKY))


def _without_subjects(photo: Photo, device: str, seed: int) -> tuple[Photo, np.ndarray]:
    long_side, model = max(photo.chart.width, photo.chart.height), load_model("scene", None, device)
    charts = [photo.chart.scaled(side / long_side) for side in SIDES]
    size = charts[0].width, charts[0].height
    views = [to_rgb8(resize(photo.pixels, chart.width, chart.height)) for chart in charts]
    near, whole = (cv2.resize(classify(view, None, model), size) for view in views)
    classes, belief = (near + whole) / 2, np.maximum(near, whole)[..., SUBJECT]
    belief[_hanging(near[..., SKY])] = 1
    for least in (LIKELY_SUBJECT, 2 * LIKELY_SUBJECT, SURE_SUBJECT):  # as generously as leaves something to repair from
        subjects = without_gaps(distance_to(parts_holding(belief > least, belief > SURE_SUBJECT)) < MARGIN * SIDES[0])
        if subjects.mean() < MOST_REMOVED:
            break
    subjects &= cv2.morphologyEx(subjects.view(np.uint8), cv2.MORPH_OPEN, np.ones((SLIMMEST, SLIMMEST))).view(bool)
    if 0 < subjects.mean() < MOST_REMOVED:
        photo = replace(photo, pixels=photo.pixels.copy())
        mask = cv2.resize(subjects * np.uint8(255), photo.pixels.shape[1::-1]) > 127
        missing = mask if photo.valid is None else mask | ~photo.valid
        if not missing.all():
            inpaint(photo.pixels, missing, load_model("inpaint", None, device), None, seed=seed)
        classes[..., :SURFACES] = smooth_fill(np.ascontiguousarray(classes[..., :SURFACES]), ~subjects)
    classes[..., SUBJECT] = subjects | dilate(belief > 2 * LIKELY_SUBJECT, 2)  # what stays is at least not copied flat
    return photo, classes
