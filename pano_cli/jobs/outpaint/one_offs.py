"""What a photo has that its surroundings must not repeat. Maps are the size of its classified view."""

import cv2
import numpy as np

from pano_cli.pixels.filters import blur_where, dilate, distance_to, parts_holding, without_gaps

SURE_SUBJECT, LIKELY_SUBJECT = 0.5, 0.15  # the network's belief that starts a subject, and that carries it on
CROWD, IN_A_CROWD = 0.05, 0.2  # a share of the photo, and the belief that then starts another
OPEN_SKY = 0.7
MOST_REMOVED = 0.7  # of a photo; the rest would be too little to repair it from
SILHOUETTE = 0.55  # of the brightness of the sky round it
BURNT_OUT, PALE = 240, 220  # colour levels
UPRIGHT_ODDS, FAINTEST_STROKES = 0.9, 7  # colour levels a pixel
# In pixels.
MARGIN, FAR_MARGIN = 4.3, 3
SLIMMEST = 11  # margin included: posts and specks are not worth a repair
WIDEST_LANDMARK, LEAST_RISE = 131, 10  # over the skyline beside it
WIDEST_FOOT = 45  # a wider one passes for a low building, and its repair would not
STEEP = 0.5  # of its width; what rises less is a hill or a roof
RIVAL = 0.25  # of the largest landmark's area
WIDEST_GLARE = 0.45  # of the photo
GLITTER_SPREAD = 0.2  # of the sun's width, to either side
MOST_LANDMARKS = 2  # more are a city, which may go on


def open_sky(rgb: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """The network's sky, without the wires, twigs and far towers that are too fine for it."""
    light = rgb.mean(2, dtype=np.float32, keepdims=True) + 10
    around = blur_where(light, sky > OPEN_SKY, 8)[..., 0]
    either_side = cv2.morphologyEx(around, cv2.MORPH_CLOSE, np.ones((1, WIDEST_FOOT)))  # a plain tower passes for sky
    return sky * (light[..., 0] > SILHOUETTE * either_side)


def belief_from(near: np.ndarray, broad: np.ndarray) -> np.ndarray:
    """In subjects, from two sizes of view. The smaller knows a large one best, but alone takes a lake for one too."""
    likely = broad > LIKELY_SUBJECT
    return np.maximum(near, broad * parts_holding(likely, likely & (near > 2 * LIKELY_SUBJECT)))


def subjects_in(belief: np.ndarray, sky: np.ndarray, sun: np.ndarray, overcast: np.ndarray) -> np.ndarray:
    """People, vehicles and the sun, with a margin. Empty if they leave too little."""
    belief = np.where(dilate(overcast, 4), 0, belief)
    belief[_hanging(np.where(overcast, 1, sky))] = 1
    is_crowded = np.mean((belief > SURE_SUBJECT) & (sky < OPEN_SKY)) > CROWD  # a sun is no crowd
    seeds = belief > (IN_A_CROWD if is_crowded else SURE_SUBJECT)
    for least in (LIKELY_SUBJECT, 2 * LIKELY_SUBJECT, SURE_SUBJECT):  # as generously as leaves something to repair from
        subjects = without_gaps(distance_to(parts_holding(belief > least, seeds & (belief > least))) < MARGIN)
        if subjects.mean() < MOST_REMOVED:
            break
    subjects = without_slim_parts(subjects)
    subjects |= _under_the_sun(subjects, sun, sky)
    return subjects & (subjects.mean() < MOST_REMOVED)


def without_slim_parts(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((SLIMMEST, SLIMMEST))).view(bool)


def far_subjects_in(belief: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """Those that only a closer look finds, with a margin. They stand on something, unlike a lamp's head or a cloud."""
    return distance_to((belief > SURE_SUBJECT) & (sky < OPEN_SKY)) < FAR_MARGIN


def overcast_in(rgb: np.ndarray, is_sky: np.ndarray) -> np.ndarray:
    """White sky, which looks like a sun."""
    burnt, pale = rgb.min(2) > BURNT_OUT, is_sky & (rgb.min(2) > PALE)
    return parts_holding(burnt, burnt & (np.arange(len(rgb))[:, None] == 0)) | pale & (2 * pale.sum() > is_sky.sum())


def standing_parts(solid: np.ndarray) -> np.ndarray:
    floor = solid & (np.arange(len(solid))[:, None] > 0.8 * len(solid))
    return parts_holding(solid, floor) if floor.any() else solid


def _hanging(sky: np.ndarray) -> np.ndarray:
    """Branches and eaves that reach into the sky from outside the frame. A copy of one would float."""
    solid = sky < OPEN_SKY
    hanging = solid & ~standing_parts(solid)
    return hanging & parts_holding(solid, hanging & (sky < 1 - OPEN_SKY))


def _under_the_sun(subjects: np.ndarray, sun: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """Glitter, flare and shadows run from a low sun straight toward the camera."""
    glare = parts_holding(subjects, subjects & sun & (sky > OPEN_SKY))
    width = glare.any(0).mean()
    if not (glare & (sky < 1 - OPEN_SKY)).any() or width >= WIDEST_GLARE:
        return np.zeros_like(glare)
    below, spread = np.logical_or.accumulate(glare, 0), min(GLITTER_SPREAD * width, (WIDEST_GLARE - width) / 2)
    return below | dilate(below, round(spread * glare.shape[1])) & (sky < OPEN_SKY)


def standing_in(rgb: np.ndarray) -> np.ndarray:
    """Bare trees and posts that the network takes for ground. Seen at a slant, ground has mostly level strokes."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    strokes = (np.abs(cv2.Sobel(grey, cv2.CV_32F, *way, scale=1 / 8)) for way in ((1, 0), (0, 1)))
    upright, level = (cv2.blur(steps, (9, 9)) for steps in strokes)
    return upright > np.maximum(UPRIGHT_ODDS * level, FAINTEST_STROKES)


def landmarks_in(rgb: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """The sky that would be seen without a tower or a spire, with a margin."""
    solid = np.vstack([sky < OPEN_SKY, np.ones(sky.shape[1], bool)])
    skyline = solid.argmax(0).astype(np.float32)[None]
    usual = cv2.morphologyEx(skyline, cv2.MORPH_CLOSE, np.ones((1, WIDEST_LANDMARK)))
    above = np.arange(len(sky))[:, None] < usual
    risen = solid[:-1] & above & (usual - skyline > LEAST_RISE / 2)
    count, parts = cv2.connectedComponents(risen.view(np.uint8))
    tall = [part for part in (parts == n for n in range(1, count)) if _is_steep(part)]
    # A hazy mountain is half taken for sky, and what is left of it can look like a tower.
    built = [part for part in tall if sky[part].mean() < 1 - OPEN_SKY and not _is_tree(rgb[part])]
    largest = max((part.sum() for part in built), default=0)
    built = [part for part in built if part.sum() > RIVAL * largest]
    if not 0 < len(built) <= MOST_LANDMARKS:
        return np.zeros_like(above)
    return (distance_to(np.any(built, 0)) < 3 * MARGIN) & above


def feet_of(towers: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """What lies below the skyline of slim towers, with a margin: down to the ground, or half as far as they rise."""
    if not towers.any() or towers.sum() / towers.any(1).sum() > WIDEST_FOOT:
        return np.zeros_like(towers)
    below = np.logical_or.accumulate(towers) & ~towers
    feet = below & (below.cumsum(0) < towers.sum(0).max() / 2) & ~np.logical_or.accumulate(below & (ground > 0.5))
    return distance_to(feet) < MARGIN


def _is_steep(part: np.ndarray) -> bool:
    return bool(part.any(1).sum() > max(LEAST_RISE, STEEP * part.any(0).sum()))


def _is_tree(colours: np.ndarray) -> bool:
    """Judged by its darker half, since sky shows through the rest. `is_leaf_coloured` would take in sandstone."""
    red, green, blue = colours[colours.sum(1) <= np.median(colours.sum(1))].mean(0)
    return bool(green > max(red / 1.1, blue + 2))
