"""From the segmenter's nameless outlines to named ones, by where they lie on a level sphere and how they look."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from pano_cli.jobs.find.classes import CEILING, GROUND, SKY, UPRIGHT
from pano_cli.pixels.filters import dilate, local_contrast
from pano_cli.pretrained.networks import INSIDE, Outlines, Prompt, box_prompt
from pano_cli.sphere.charts import Equirect, Stereographic
from pano_cli.sphere.resample import resize
from pano_cli.sphere.rotation import Aim

UNSURE = 255  # kept out of the loss
SPHERE = Equirect.whole(512)
PITCHES = SPHERE.bearings()[1]
RINGS = (72, 2), (45, 3), (20, 4), (-14, 4), (-32, 4), (-55, 3)  # pitches, and how many points are tried at each
SURFACE_POINTS = [
    ((step + 0.5 * (ring % 2) + 0.25) / count, pitch)
    for ring, (pitch, count) in enumerate(RINGS)
    for step in range(count)
]
SURFACE_PROMPTS: list[Prompt] = [[(x, (90 - pitch) / 180, INSIDE)] for x, pitch in SURFACE_POINTS]
NADIR = Stereographic(1024, 1024, 130, aim=Aim(0, -90))
RIG_REACHES = [math.tan(math.radians(radius / 2)) / NADIR.half_width for radius in (9, 14, 21, 30, 42, 58)]
RIG_PROMPTS = [box_prompt(0.5 + reach * np.array([[-1, -1], [1, 1]])) for reach in RIG_REACHES]
LEAST_SCORE = 0.5


def inside(logits: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(logits.astype(np.float32), (width, height)) > 0


def surfaces(rgb: np.ndarray, answers: Sequence[Outlines], indoors: bool) -> np.ndarray:
    """A class for each pixel of `SPHERE`, from the answers to `SURFACE_PROMPTS`."""
    rgb = resize(rgb, SPHERE.width, SPHERE.height)
    contrast = local_contrast(rgb)
    overhead, underfoot, standing = (np.zeros(contrast.shape, bool) for _ in range(3))
    for (_, pitch), answer in zip(SURFACE_POINTS, answers, strict=True):
        for logits in answer.logits[answer.scores > LEAST_SCORE]:
            mask = inside(logits, SPHERE.width, SPHERE.height)
            if not (area := np.count_nonzero(mask)):
                continue
            above, below = (np.count_nonzero(mask & side) / area for side in (PITCHES > 2, PITCHES < -2))
            high, low = (np.count_nonzero(mask & side) / area for side in (PITCHES > 55, PITCHES < -45))
            if pitch > 0 and below < 0.01 and (high > 0.3 if indoors else _is_sky(rgb[mask], contrast[mask])):
                overhead |= mask
            elif pitch < 0 and above < 0.02 and (low > 0.3 or (not indoors and _lies_flat(mask))):
                underfoot |= mask
            elif min(above, below) > 0.1 and max(high, low) < 0.12:
                standing |= mask
    labels = np.full(contrast.shape, UNSURE, np.uint8)
    if indoors:
        labels[(PITCHES > 66) | overhead] = CEILING
        labels[((40 if overhead.mean() > 0.1 else 15) > PITCHES) & (PITCHES > -6) & ~overhead] = UPRIGHT
    else:
        labels[(PITCHES > 1) & ~overhead] = UPRIGHT
        labels[_like(rgb, overhead) & (PITCHES > 0)] = UNSURE  # sky between leaves, or a wall of the sky's colour
        labels[overhead] = SKY
    labels[standing & ~overhead & ((PITCHES < 1) | indoors)] = UPRIGHT
    if indoors and underfoot.mean() > 0.15:  # the floor is known, so the rest stands on it
        labels[(PITCHES < 0) & (PITCHES > -40) & ~dilate(underfoot, 6) & ~_like(rgb, underfoot)] = UPRIGHT
    labels[((-72 if indoors else -45) > PITCHES) & (labels == UNSURE) | underfoot & ~standing] = GROUND
    return labels


def _is_sky(colours: np.ndarray, contrast: np.ndarray) -> bool:
    """Smooth, and not the green of leaves or the warm colour of a wall."""
    red, green, blue = np.median(colours, 0)
    return bool(np.median(contrast) < 0.33 and (blue > 0.93 * max(red, green) or len(colours) > 20_000))


def _lies_flat(mask: np.ndarray) -> bool:
    """A road or a field runs a long way round the horizon for its height; a bush or a car does not."""
    return bool(mask.any(0).sum() > max(3 * mask.sum(0).max(), SPHERE.width / 6))


def _like(rgb: np.ndarray, examples: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
    """The pixels whose colour is commoner among the examples than elsewhere; without examples, the bright ones."""
    if not examples.any():
        return rgb[..., 2] > np.maximum(rgb[..., :2].max(2) * 0.93, 0.6 * rgb[..., 2].max())
    bins = (rgb // 16).astype(np.int32) @ (256, 16, 1)
    parts = examples, ~examples if others is None else others
    among, elsewhere = (np.bincount(bins[part], minlength=4096) / (part.sum() + 1) for part in parts)
    return (among > 0.5 * elsewhere)[bins]


def sun(rgb: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The one small burnt-out patch of a sky, with its glare."""
    sky = labels == SKY
    burnt = cv2.blur(resize(rgb, SPHERE.width, SPHERE.height), (3, 3)).min(2) > 243
    count, parts, boxes, _ = cv2.connectedComponentsWithStats((burnt & sky).view(np.uint8))
    areas = boxes[1:, cv2.CC_STAT_AREA]
    if count < 2 or not 0.8 * areas.sum() < areas.max() < 0.03 * sky.sum():
        return np.zeros_like(sky)
    largest = 1 + int(areas.argmax())
    return dilate(parts == largest, 2) & (areas.max() > 0.5 * boxes[largest, 2:4].prod())


def rig(view: np.ndarray, answers: Sequence[Outlines]) -> np.ndarray:
    """In a picture of `NADIR`, from the answers to `RIG_PROMPTS`: what most boxes agree on. Empty if none is sure."""
    side = len(view)
    outlines = [
        (mask, score)
        for answer in answers
        for logits, score in zip(answer.logits, answer.scores, strict=True)
        if _is_firm(logits) and _could_be_rig(view, mask := inside(logits, side, side))
    ]
    votes = [
        mask.sum() ** 0.1 * sum(score * (mask & other).sum() / (mask | other).sum() for other, score in outlines)
        for mask, _ in outlines
    ]
    return outlines[int(np.argmax(votes))][0] if outlines else np.zeros((side, side), bool)


def _is_firm(logits: np.ndarray) -> bool:
    return bool(np.count_nonzero(logits > 1) > 0.7 * np.count_nonzero(logits > -1))


def _could_be_rig(view: np.ndarray, mask: np.ndarray) -> bool:
    """Under the camera, unlike what surrounds it, and neither a floor tile nor the floor round something."""
    side = len(mask)
    if not mask[round(0.45 * side) : round(0.55 * side), round(0.45 * side) : round(0.55 * side)].any():
        return False
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    solid = cv2.fillPoly(np.zeros_like(mask, np.uint8), outlines, [1]).view(bool)
    if solid.sum() > 0.8 * math.prod(cv2.minAreaRect(np.vstack(outlines))[1]) or solid.mean() > 0.35:
        return False
    around = dilate(solid, side // 25) & ~dilate(solid, 2)
    return bool(np.mean(_like(view, around, mask)[mask]) < 0.5)
