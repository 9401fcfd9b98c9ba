"""Clean plates: the photos without their subjects, and a map of what the rest of them shows."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.find.classes import CLASSES, GROUND, SKY, SUBJECT, SURFACES, UPRIGHT
from pano_cli.jobs.find.scene import classify
from pano_cli.jobs.inpaint import inpaint
from pano_cli.jobs.outpaint.forecast import SURE_SKY
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.jobs.outpaint.one_offs import LIKELY_SUBJECT, landmarks_in, open_sky, standing_in, subjects_in
from pano_cli.pixels.channels import quantise, to_rgb8
from pano_cli.pixels.filters import dilate, smooth_fill
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Chart, Equirect, Perspective
from pano_cli.sphere.resample import reproject, resize

SIDES = 288, 160  # that a photo is classified at: a large subject is known only when seen whole
SPHERE = Equirect.whole(640)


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


def _paint_sky(pixels: np.ndarray, area: np.ndarray, sky: np.ndarray) -> None:
    """In place, from the sky alone: a repair would bring in pieces of roof. Both masks are small."""
    size = pixels.shape[1::-1]
    colours = smooth_fill(resize(pixels, *area.shape[::-1]).astype(np.float32), sky)
    colours = resize(quantise(colours, pixels.dtype), *size)
    cv2.copyTo(colours, (cv2.resize(area * np.uint8(255), size) > 127).view(np.uint8), pixels)


def _without_subjects(photo: Photo, device: str, seed: int) -> tuple[Photo, np.ndarray]:
    long_side, model = max(photo.chart.width, photo.chart.height), load_model("scene", None, device)
    charts = [photo.chart.scaled(side / long_side) for side in SIDES]
    size = charts[0].width, charts[0].height
    views = [to_rgb8(resize(photo.pixels, chart.width, chart.height)) for chart in charts]
    near, whole = (cv2.resize(classify(view, None, model), size) for view in views)
    classes, belief = (near + whole) / 2, np.maximum(near, whole)[..., SUBJECT]
    sky = open_sky(views[0], near[..., SKY])
    subjects, landmarks = subjects_in(views[0], belief, sky), landmarks_in(views[0], sky)
    if (sky > SURE_SKY).any():  # indoors, such strokes are the joints of boards
        classes[..., UPRIGHT] += (standing := classes[..., GROUND] * standing_in(views[0]))
        classes[..., GROUND] -= standing
    photo = replace(photo, pixels=photo.pixels.copy())
    if landmarks.any():
        _paint_sky(photo.pixels, landmarks, (sky > SURE_SKY) & ~landmarks & ~subjects)
        classes[landmarks, :SURFACES] = np.arange(SURFACES) == SKY
    if subjects.any():
        mask = cv2.resize(subjects * np.uint8(255), photo.pixels.shape[1::-1]) > 127
        missing = mask if photo.valid is None else mask | ~photo.valid
        if not missing.all():
            inpaint(photo.pixels, missing, load_model("inpaint", None, device), None, seed=seed)
        classes[..., :SURFACES] = smooth_fill(np.ascontiguousarray(classes[..., :SURFACES]), ~subjects)
    classes[..., SUBJECT] = subjects | dilate(belief > 2 * LIKELY_SUBJECT, 2)  # what stays is at least not copied flat
    return photo, classes
