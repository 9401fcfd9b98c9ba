"""A mask of everything of some classes, with what each carries and the shadow that it stands in."""

import math
from collections.abc import Collection
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.find.objects import Thing, detect, distinct, outline
from pano_cli.jobs.find.shadows import shadow_of
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import distance_to, without_gaps
from pano_cli.pretrained.networks import Detector, Outlines, Segmenter
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Chart, Equirect, Stereographic
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim

# The detector reads neither a whole ERP nor anyone upside down. These overlap, and show people heads up, underfoot too.
VIEWS = [Stereographic(736, 640, 118, aim=Aim(yaw, -12)) for yaw in (0, 90, 180, 270)]
VIEWS += [Stereographic(512, 448, 84, aim=Aim(yaw, -72)) for yaw in (0, 120, 240)]
PHOTO_SIDE = 1100  # pixels of a flat photo that the detector is shown
# The detector's scores. Short of certain, a closer look must confirm what is sure, and be sure of what is suspected.
SUSPECTED, SURE, CERTAIN, CONFIRMED = 0.2, 0.85, 0.995, 0.4
CLOSER_LOOKS, CLOSER_SIDE = 6, 320
SURE_OFF_THE_GROUND = 0.985  # a person who does not reach below the horizon is more often a portrait
CARRIED, SURE_CARRIED = {"backpack", "handbag", "suitcase", "umbrella", "cell-phone"}, 0.5
CLOSER_FOV, WIDEST_CLOSER, SURE_CLOSER = 1.5, 120, 0.9  # of a thing's own view; degrees; a score
HANGING = 0.3  # of a person's height: less below the horizon, and they are off the ground
HAT = 0.1  # of a body's height
MASKED_ALREADY = 0.9  # of a body
SIDE = 512  # of the view in which each thing's mask is drawn
MARGIN = 0.016  # of that view: hair, fingers and motion blur
PAST_THE_BOX = 0.09  # of that view: a box often cuts off a foot
LIKE_THE_BEST, CRUMB = 0.15, 0.01  # of a body: what another outline may add, and a part too small to keep alone
HAND = 0.08  # of that view: such a part is kept within this of a larger one


def find_things(
    image: np.ndarray,
    chart: Equirect,
    flat: bool,
    names: Collection[str],
    detector: Detector,
    segmenter: Segmenter,
    scene: Model,
) -> tuple[np.ndarray, list[Thing]]:
    """The mask and what is in it. A `flat` photo's chart is the tiny crop that stands for it."""
    rgb = to_rgb8(image)
    things = _wanted(rgb, chart, flat, names, detector)
    mask = np.zeros(image.shape[:2], bool)
    kept = []
    across = min(math.ceil(math.sqrt(len(things))), 3) or 1
    for thing, answer in zip(things, outline(((t, rgb, chart) for t in things), segmenter, across), strict=True):
        view = thing.view(SIDE)
        body = _body(answer, thing.corners_in(view) * SIDE)
        if body.any() and reproject(mask.view(np.uint8), chart, view, "nearest")[body].mean() < MASKED_ALREADY:
            kept.append(thing)
            for part, seen_in in ((body, view), shadow_of(rgb, chart, body, view, scene)):
                margin = max(
                    MARGIN * SIDE * seen_in.least_density / view.least_density, 2 * seen_in.density / chart.density
                )
                grown = cv2.GaussianBlur(without_gaps(distance_to(part) < margin) * np.uint8(255), (0, 0), 1)
                mask |= reproject(grown, seen_in, chart, "linear", antialias=False) > 100
    return mask, kept


def _wanted(rgb: np.ndarray, chart: Equirect, flat: bool, names: Collection[str], detector: Detector) -> list[Thing]:
    views: list[Chart] = [chart.scaled(PHOTO_SIDE / max(chart.width, chart.height))] if flat else [*VIEWS]
    views = [view for view in views if chart.contains(*chart.locate(view.resized(16, 16).grid())).any()]
    small = chart.scaled(min(1, 1.1 * (views or [chart])[0].density / chart.density))
    seen = detect(resize(rgb, small.width, small.height), small, views, detector, SUSPECTED)
    sure = [thing for thing in seen if thing.name in names and thing.score >= SURE]
    doubtful = [thing for thing in seen if thing.name in names and thing.score < SURE and not thing.cut]
    doubtful = [thing for thing in doubtful if flat or not _hangs(thing)]
    sure = [thing for thing in sure if thing.score > CERTAIN or _looked_closer(thing, rgb, chart, detector, CONFIRMED)]
    for thing in sorted(doubtful, key=lambda thing: -thing.score * min(thing.radius, 8))[:CLOSER_LOOKS]:
        sure += _looked_closer(thing, rgb, chart, detector, SURE_CLOSER)
    things = [thing for thing in distinct(sure) if flat or thing.score > SURE_OFF_THE_GROUND or not _hangs(thing)]
    people = [thing for thing in things if thing.name == "person"]
    bags = [bag for bag in seen if bag.name in CARRIED - set(names) and bag.score > SURE_CARRIED]
    return things + [bag for bag in bags if any(map(bag.touches, people))]


def _looked_closer(thing: Thing, rgb: np.ndarray, chart: Equirect, detector: Detector, least: float) -> list[Thing]:
    """The thing as it is found again in a view of its own, if it is. A bench or a post seldom passes twice."""
    close = thing.view(CLOSER_SIDE)
    closer = replace(close, fov=min(CLOSER_FOV * close.fov, WIDEST_CLOSER))
    again = detect(reproject(rgb, chart, fine := closer.scaled(2), antialias=False), fine, [closer], detector, least)
    return [other for other in again if other.name == thing.name and other.degrees_from(thing) < thing.radius / 2]


def _hangs(thing: Thing) -> bool:
    return thing.name == "person" and -thing.rim[1].min() < HANGING * np.ptp(thing.rim[1])


def _body(answer: Outlines, corners: np.ndarray) -> np.ndarray:
    """The outline that fills the box best, with what any like it adds: too little would leave a limb."""
    (left, top), (right, bottom) = corners + PAST_THE_BOX * SIDE * np.array([[-1], [1]])
    y, x = np.ogrid[:SIDE, :SIDE]
    masks = [cv2.resize(logits, (SIDE, SIDE)) > 0 for logits in answer.logits]
    inside = (x > left) & (x < right) & (y > top) & (y < bottom)
    heights = [Box.around(mask & inside).height * np.mean(inside[mask]) if mask.any() else 0 for mask in masks]
    best = masks[int(np.argmax(answer.scores * heights))]
    body = np.any([mask for mask in masks if (mask & ~best).sum() <= LIKE_THE_BEST * best.sum()], 0) & inside
    _, parts, stats, _ = cv2.connectedComponentsWithStats(body.view(np.uint8))
    large = body & (stats[:, cv2.CC_STAT_AREA] > CRUMB * body.sum())[np.asarray(parts, np.int32)]
    return _with_hat(body & (distance_to(large) < HAND * SIDE), corners)


def _with_hat(body: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Where an outline stops a little short of its box's top, it has left out something that is worn."""
    box, top = Box.around(body), max(round(corners[0, 1]), 0)
    if 0 < box.top - top < HAT * box.height:
        body[top : box.top + (box.top - top)] |= body[box.top : box.top + (box.top - top)].any(0)
    return body
