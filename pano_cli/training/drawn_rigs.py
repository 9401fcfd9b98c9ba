"""Made-up rigs and their shadows, seen from above."""

import math

import cv2
import numpy as np

from pano_cli.pixels.segments import normal
from pano_cli.training.canvas import Canvas, along

SKIN = (224, 172, 140), (190, 130, 100), (120, 80, 60)


def draw_rig(rng: np.random.Generator) -> np.ndarray:
    canvas, kind = Canvas(rng), rng.random()
    if kind < 0.8:
        _legs(canvas, rng)
    if 0.2 < kind < 0.85:
        _head(canvas, rng)
    if kind >= 0.8:
        _carrier(canvas, rng)
    return canvas.mottled()


def draw_fist(rng: np.random.Generator) -> np.ndarray:
    """Fingers curled round a two-lens camera, with the thumb on its button. Each lens sees one side."""
    canvas, way = Canvas(rng), along(rng.uniform(0, math.tau))
    skin, across = np.array(SKIN[rng.integers(3)]) * rng.uniform(0.7, 1.1), normal(way)
    if rng.random() < 0.6:  # the photographer's head, ducking under it
        canvas.lump(-way * 0.15 + across * rng.normal(0, 0.1), rng.uniform(0.1, 0.17, 2), skin * rng.uniform(0.1, 0.4))
    for side in (1, -1):
        for _ in range(rng.integers(1, 4)):
            knuckle = across * rng.uniform(0.12, 0.28) + side * way * rng.uniform(0.03, 0.14)
            tip, width = side * way * rng.uniform(0.02, 0.1) - across * rng.uniform(0, 0.25), rng.uniform(0.09, 0.2)
            tone = skin * rng.uniform(0.7, 1.1)
            for end in (knuckle, tip):
                canvas.lump(end, np.full(2, width / 2), tone)
            canvas.tube(knuckle, tip, (width, width), tone)
    canvas.lump(tip, width * rng.uniform(0.25, 0.4, 2), (skin + 230) / 2)
    return canvas.mottled()


def _legs(canvas: Canvas, rng: np.random.Generator) -> None:
    """Three legs or a stand's feet: plain, clamped, or a string of beads."""
    hub, first, colour = rng.normal(0, 0.03, 2), rng.uniform(0, math.tau), canvas.material()
    length, width, style = rng.uniform(0.15, 0.45), math.exp(rng.uniform(-5, -2.8)), rng.random()
    bare = rng.uniform(0.2, 0.6) * (rng.random() < 0.2)  # a stitcher often wipes out the middle
    for leg in range(3):
        way = along(first + leg * math.tau / 3 + rng.normal(0, 0.2))
        reach = length * rng.uniform(0.6, 1.1)
        start, foot = hub + way * reach * bare, hub + way * reach
        if style < 0.15:
            bend, bright = along(rng.uniform(0, 7)) * rng.uniform(0, 0.1), rng.uniform(80, 200) * np.ones(3)
            for share in np.linspace(1, 0, 9):
                place, radius = hub + way * reach * share + bend * share**2, reach / 13
                canvas.lump(place, np.full(2, 1.1 * radius), bright)
                canvas.lump(place - way * radius * 0.35, np.full(2, radius), colour / 2)
            continue
        canvas.tube(start, foot, (width, width * rng.uniform(0.4, 1)), colour)
        for share in rng.uniform(max(bare, 0.3), 1, rng.integers(0, 3)):
            place = hub + way * reach * share
            canvas.tube(place, place + way * width, (1.3 * width, 1.3 * width), canvas.material())


def _head(canvas: Canvas, rng: np.random.Generator) -> None:
    """Plates, knobs, a handle and a strap."""
    size, colour = math.exp(rng.uniform(-3.1, -1.6)), canvas.material()
    for _ in range(rng.integers(0, 4)):
        end = along(rng.uniform(0, math.tau)) * size * rng.uniform(1.3, 2.2)
        canvas.tube(end / 4, end, (size * rng.uniform(0.08, 0.4),) * 2, canvas.material())
        canvas.lump(end, size * rng.uniform(0.08, 0.3, 2), colour, 2)
    for part in range(rng.integers(1, 6)):
        radii = size * rng.uniform(0.5, 1, 2) / (1 + part / 2)
        canvas.lump(rng.normal(0, size / 2.5, 2), radii, colour * rng.uniform(0.6, 1.5), rng.uniform(1, 5))


def _carrier(canvas: Canvas, rng: np.random.Generator) -> None:
    """A hand or a helmet, with an arm, shoulders and a head or a rucksack beyond it."""
    way, skin = along(rng.uniform(0, math.tau)), np.array(SKIN[rng.integers(3)]) * rng.uniform(0.6, 1.1)
    cloth, body = rng.uniform(15, 200, 3) * rng.uniform(0.3, 1), way * rng.uniform(0.1, 0.28)
    for _ in range(3):
        canvas.lump(body + rng.normal(0, 0.04, 2), rng.uniform(0.07, 0.19, 2), cloth * rng.uniform(0.6, 1.3), 1.4)
    if rng.random() < 0.5:
        canvas.lump(body * 1.1, rng.uniform(0.07, 0.11, 2), skin * rng.uniform(0.1, 0.6))
        canvas.tube(body, body / 9, (0.06, rng.uniform(0.08, 0.2)), skin)
        for _ in range(4):
            canvas.lump(rng.normal(0, 0.05, 2), rng.uniform(0.04, 0.15, 2), skin * rng.uniform(0.7, 1.1))
    else:
        shell = canvas.material()
        canvas.lump(np.zeros(2), rng.uniform(0.2, 0.3, 2), shell)
        for _ in range(rng.integers(0, 8)):
            canvas.lump(rng.uniform(-0.13, 0.13, 2), rng.uniform(0.008, 0.05, 2), shell / 4)


def cast_shadow(rng: np.random.Generator, alpha: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """How much of the light each pixel loses, round a rig with this alpha whose middle is at that x and y."""
    side = len(alpha)
    way, reach = along(rng.uniform(0, math.tau)), math.sqrt(alpha.sum()) + 4
    linear = np.eye(2) * rng.uniform(0.4, 1) + np.outer(way, way) * rng.uniform(0, 1)
    move = np.column_stack([linear, middle - linear @ middle + way * reach * rng.uniform(0.1, 0.6)])
    shadow = cv2.warpAffine(alpha, move, (side, side))
    if rng.random() < 0.5:  # the pole and the camera on it
        tip, width = middle + way * side * rng.uniform(0.15, 0.6), max(1, round(reach * rng.uniform(0.03, 0.14)))
        cv2.line(shadow, middle.astype(int).tolist(), tip.astype(int).tolist(), [1], width)
        cv2.circle(shadow, tip.astype(int).tolist(), round(width * rng.uniform(0.5, 2)), [1], cv2.FILLED)
    softness = math.exp(rng.uniform(-0.7, 1.6))  # from the sun's to a ceiling lamp's
    return cv2.GaussianBlur(shadow, (0, 0), softness) * np.float32(rng.uniform(0.2, 0.7))
