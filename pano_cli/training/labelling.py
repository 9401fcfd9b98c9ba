"""Labels for the scene network, from the pretrained detector and segmenter. docs/training.md describes the files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from pano_cli.atomic import write_atomically
from pano_cli.jobs.find import objects
from pano_cli.jobs.find.classes import CEILING, SKY
from pano_cli.jobs.find.objects import Thing
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import dilate
from pano_cli.pretrained.networks import Outlines
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import reproject, resize
from pano_cli.training import label_rules as rules
from pano_cli.training.panoramas import PanoramaCache, read_panorama

GROUP = 24  # panoramas labelled together, so that the segmenter's canvases are full
LABELS = Equirect.whole(1024)
RIG_SIDE = 512
DETECTED_WIDTH = 1280
SUSPECTED, SURE = 0.5, 0.8  # the detector's scores: the first is kept out of the loss, and the second outlined
MOST_OUTLINED, LEAST_RADIUS = 8, 2.5  # things a panorama, and degrees
LARGEST_RADIUS = 45  # degrees; the detector takes whole buildings for trains


def label_path(folder: Path, panorama: Path, key: str, part: str) -> Path:
    return folder / f"{panorama.stem[:80]}-{key[:8]}.{part}.png"


def label(panoramas: PanoramaCache, indices: Sequence[int], folder: Path, device: str) -> Iterator[int]:
    """Labels those that have no labels yet, and yields each index as it is done."""
    from pano_cli.pretrained.store import load_pretrained

    def path(index: int, part: str) -> Path:
        return label_path(folder, panoramas.paths[index], panoramas.keys[index], part)

    waiting = [index for index in indices if not path(index, "labels").exists()]
    yield from (index for index in indices if index not in waiting)
    for start in range(0, len(waiting), GROUP):
        detector, segmenter = load_pretrained(None, device)
        group = waiting[start : start + GROUP]
        images = [read_panorama(panoramas.paths[index]) for index in group]
        images = [resize(image, 2048, 1024) if image.shape[1] > 2048 else image for image in images]
        charts = [Equirect(image.shape[1], len(image)) for image in images]
        band = [objects.horizon_band(DETECTED_WIDTH)]
        found = [
            objects.detect(rgb, chart, band, detector, SUSPECTED) for rgb, chart in zip(images, charts, strict=True)
        ]
        sure = [[t for t in things if t.score > SURE and t.radius > LEAST_RADIUS][:MOST_OUTLINED] for things in found]
        placed = [
            (thing, rgb, chart) for things, rgb, chart in zip(sure, images, charts, strict=True) for thing in things
        ]
        outlines = objects.outline(placed, segmenter, 4)
        surfaces = segmenter(((rgb, rules.SURFACE_PROMPTS) for rgb in images), 2, 1)
        for index, rgb, chart, suspected, things in zip(group, images, charts, found, sure, strict=True):
            rig = None
            if not panoramas.is_clean(index):
                rig = next(segmenter([(reproject(rgb, chart, rules.NADIR), rules.RIG_PROMPTS)], 1, 1))
            indoors = panoramas.indoors[index]
            indoors = _looks_indoors(rgb, device) if indoors is None else indoors
            outlined = [(thing, next(outlines)) for thing in things]
            for part, picture in pictures(rgb, indoors, next(surfaces), suspected, outlined, rig):
                write_atomically(path(index, part), cv2.imencode(".png", picture)[1].data)
            yield index


def _looks_indoors(rgb: np.ndarray, device: str) -> bool:
    from pano_cli.jobs.find.scene import classify
    from pano_cli.runtime import load_model

    classes = classify(resize(rgb, 512, 256), None, load_model("scene", None, device), wraps=True)
    return bool(classes[..., CEILING].sum() > classes[..., SKY].sum() + 0.02 * classes[..., SKY].size)


def pictures(
    rgb: np.ndarray,
    indoors: bool,
    surfaces: list[Outlines],
    suspected: list[Thing],
    outlined: list[tuple[Thing, Outlines]],
    rig: list[Outlines] | None,
) -> Iterator[tuple[str, np.ndarray]]:
    """One panorama's files, by name, in OpenCV's order of channels. `labels` is last: it says that all are there."""
    chart, size = Equirect(rgb.shape[1], len(rgb)), (LABELS.width, LABELS.height)
    classes = rules.surfaces(rgb, surfaces, indoors)
    subjects = np.zeros((LABELS.height, LABELS.width), np.uint8)
    for thing in suspected:
        reproject(np.full((8, 8), rules.UNSURE, np.uint8), thing.view(8), LABELS, "nearest", subjects)
    subjects[cv2.resize(rules.sun(rgb, classes).view(np.uint8), size) > 0] = 1
    masks = []
    for number, (thing, answer) in enumerate(outlined):
        if thing.radius > LARGEST_RADIUS:
            continue
        view = thing.view(256)
        mask = rules.inside(answer.logits[answer.scores.argmax()], view.width, view.height)
        reproject(np.zeros((8, 8), np.uint8), thing.view(8), LABELS, "nearest", subjects)
        masks.append(reproject(mask.view(np.uint8), view, LABELS, "nearest").view(bool))
        if answer.scores.max() > SURE and mask.any() and 2 * np.radians(thing.radius) * chart.density > 40:
            cut_out = _cut_out(reproject(rgb, chart, view), mask)
            yield f"{thing.name}-{number}.subject", cut_out[Box.around(dilate(mask, 2)).slices]
    for mask in masks:
        subjects[mask] = 1
    if rig:
        below = reproject(rgb, chart, rules.NADIR.resized(RIG_SIDE, RIG_SIDE))
        if (mask := rules.rig(below, rig)).any():
            yield "rig", _cut_out(below, mask)
    yield "labels", np.dstack([cv2.resize(classes, size, interpolation=cv2.INTER_NEAREST_EXACT), subjects, subjects])


def _cut_out(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.dstack([rgb[..., ::-1], mask * np.uint8(255)])
