"""A mask of everything of some classes, with what each carries and the shadow that it stands in."""

from collections.abc import Collection

import cv2
import numpy as np

from pano_cli.jobs.find.objects import Thing, detect, horizon_band, outline
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import blur_where, distance_to, without_gaps
from pano_cli.pretrained.networks import Detector, Outlines, Segmenter
from pano_cli.sphere.charts import Chart, Equirect, Stereographic
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim

SEARCHED_WIDTH, PHOTO_SIDE = 1760, 1100  # pixels that the detector is shown: of a whole turn, and of a flat photo
UNDERFOOT = Stereographic(800, 800, 110, aim=Aim(0, -90))
LEAST_SCORE, LEAST_CARRIED_SCORE = 0.8, 0.5
CARRIED = {"backpack", "handbag", "suitcase", "umbrella", "cell-phone"}
SIDE = 512  # of the view in which each thing's mask is drawn
MARGIN = 0.022  # of that view: hair, fingers and motion blur
SHADOW_REACH, SHADOW_DARKNESS = 0.2, 0.88  # as shares of the thing's height, and of the floor's brightness


def find_things(
    image: np.ndarray, chart: Equirect, flat: bool, names: Collection[str], detector: Detector, segmenter: Segmenter
) -> tuple[np.ndarray, list[Thing]]:
    """The mask and what is in it. A `flat` photo's chart is the tiny crop that stands for it."""
    rgb = to_rgb8(image)
    views: list[Chart] = [chart.scaled(PHOTO_SIDE / max(chart.width, chart.height))]
    if not flat:
        views = [horizon_band(SEARCHED_WIDTH), UNDERFOOT]
    searched = chart.scaled(min(1, 1.5 * max(view.density for view in views) / chart.density))
    seen = detect(resize(rgb, searched.width, searched.height), searched, views, detector, LEAST_CARRIED_SCORE)
    things = [thing for thing in seen if thing.name in names and thing.score >= LEAST_SCORE]
    people = [thing for thing in things if thing.name == "person"]
    things += [bag for bag in seen if bag.name in CARRIED and bag not in things and any(map(bag.touches, people))]
    mask = np.zeros(image.shape[:2], bool)
    across = 1 if len(things) == 1 else 2 if len(things) <= 8 else 3
    for thing, answer in zip(
        things, outline(((thing, rgb, chart) for thing in things), segmenter, across), strict=True
    ):
        view = thing.view(SIDE)
        body = _body(answer, thing.corners_in(view) * SIDE)
        if body.any():
            shadow = _contact_shadow(reproject(rgb, chart, view, "linear", antialias=False), body)
            whole = without_gaps(distance_to(body | shadow) < max(MARGIN * SIDE, 2 * view.density / chart.density))
            mask |= reproject(whole.view(np.uint8), view, chart, "nearest").view(bool)
    return mask, things


def _body(answer: Outlines, corners: np.ndarray) -> np.ndarray:
    """All that the good outlines take in, inside the box: too much is repaired, but too little leaves a limb."""
    (left, top), (right, bottom) = corners + 2 * MARGIN * SIDE * np.array([[-1], [1]])
    logits = cv2.resize(answer.logits[answer.scores > 0.85 * answer.scores.max()].max(0), (SIDE, SIDE))
    y, x = np.ogrid[:SIDE, :SIDE]
    return (logits > -1) & (x > left) & (x < right) & (y > top) & (y < bottom)


def _contact_shadow(rgb: np.ndarray, body: np.ndarray) -> np.ndarray:
    """What is darker than the floor round it, near the lowest part of the body, and joined to that."""
    box = Box.around(body)
    feet = body & (np.arange(SIDE)[:, None] > box.top + 0.88 * box.height)
    apart, reach = distance_to(feet), SHADOW_REACH * box.height
    light = cv2.blur(rgb, (5, 5)).mean(2, keepdims=True, dtype=np.float32)
    floor = blur_where(light, (apart > reach / 2) & (apart < 1.5 * reach) & ~body, reach)
    dark = (
        (light < SHADOW_DARKNESS * floor)[..., 0]
        & (apart < reach)
        & (np.arange(SIDE)[:, None] > box.top + 0.85 * box.height)
    )
    parts = cv2.connectedComponents((dark | feet).view(np.uint8))[1]
    return np.isin(parts, np.unique(parts[feet])) | (apart < 0.02 * box.height)
