"""Made-up rigs, seen from above, and the things on real floors that must not be taken for one.

Lengths are in units of the canvas's side, and the camera is over its middle.
"""

import math

import cv2
import numpy as np

SIDE = 384
SKIN = (224, 172, 140), (190, 130, 100), (120, 80, 60)


class _Canvas:
    """RGBA, painted in shaded strokes."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.pixels = rng, np.zeros((SIDE, SIDE, 4), np.uint8)
        self.light = _along(rng.uniform(0, math.tau))

    def material(self) -> np.ndarray:
        """Mostly black plastic, sometimes metal or paint."""
        kind, rng = self.rng.random(), self.rng
        if kind > 0.9:
            return rng.uniform(20, 220, 3)
        return rng.uniform(*((8, 65) if kind < 0.68 else (65, 190))) * rng.normal(1, 0.07, 3)

    def solid(self, outline: np.ndarray, colour: np.ndarray, axis: np.ndarray | None = None) -> None:
        """A polygon that brightens toward a highlight: a ridge along `axis`, or else a spot."""
        middle, gloss = outline.mean(0), self.rng.uniform(0, 1) ** 2
        offsets = outline - middle
        across = offsets if axis is None else offsets - np.outer(offsets @ axis, axis)
        shift = 0.45 * np.abs(across).max() * (self.light if axis is None else self.light - axis * (self.light @ axis))
        for depth in np.linspace(0, 0.85, 5):
            points = outline - depth * across + depth * shift
            tone = (colour * (0.75 + 0.6 * depth) + 110 * gloss * depth**3).clip(0, 255)
            cv2.fillPoly(self.pixels, [((points + 0.5) * SIDE * 8).astype(np.int32)], [*tone.tolist(), 255], shift=3)

    def tube(self, start: np.ndarray, end: np.ndarray, widths: tuple[float, float], colour: np.ndarray) -> None:
        axis = (end - start) / (np.linalg.norm(end - start) + 1e-9)
        a, b = (np.array([-axis[1], axis[0]]) * width / 2 for width in widths)
        self.solid(np.array([start - a, start + a, end + b, end - b]), colour, axis)

    def lump(self, centre: np.ndarray, radii: np.ndarray, colour: np.ndarray, boxiness: float = 1.0) -> None:
        angles = np.linspace(0, math.tau, 28)[:-1]
        ring = np.stack([np.cos(angles), np.sin(angles)], 1)
        wobble = 1 + self.rng.uniform(0, 0.15) * np.sin(self.rng.integers(2, 5) * angles + self.rng.uniform(0, 7))
        x, y = (np.sign(ring) * np.abs(ring) ** (1 / boxiness) * wobble[:, None] * radii).T
        turn = self.rng.uniform(0, math.tau)
        self.solid(centre + np.outer(x, _along(turn)) + np.outer(y, _along(turn + math.pi / 2)), colour)


def _along(angle: float) -> np.ndarray:
    return np.array([math.cos(angle), math.sin(angle)])


def draw_rig(rng: np.random.Generator) -> np.ndarray:
    canvas, kind = _Canvas(rng), rng.random()
    if kind < 0.8:
        _legs(canvas, rng)
    if 0.2 < kind < 0.85:
        _head(canvas, rng)
    if kind >= 0.8:
        _carrier(canvas, rng)
    pixels = canvas.pixels
    mottle = cv2.resize(rng.normal(1, rng.uniform(0, 0.25), [rng.integers(6, 90)] * 2), (SIDE, SIDE))
    pixels[..., :3] = (pixels[..., :3] * mottle[..., None]).clip(0, 255)
    return pixels


def _legs(canvas: _Canvas, rng: np.random.Generator) -> None:
    """Three legs or a stand's feet: plain, clamped, or a string of beads."""
    hub, first, colour = rng.normal(0, 0.03, 2), rng.uniform(0, math.tau), canvas.material()
    length, width, style = rng.uniform(0.15, 0.45), math.exp(rng.uniform(-5, -2.8)), rng.random()
    bare = rng.uniform(0.2, 0.6) * (rng.random() < 0.2)  # a stitcher often wipes out the middle
    for leg in range(3):
        way = _along(first + leg * math.tau / 3 + rng.normal(0, 0.2))
        reach = length * rng.uniform(0.6, 1.1)
        start, foot = hub + way * reach * bare, hub + way * reach
        if style < 0.15:
            bend, bright = _along(rng.uniform(0, 7)) * rng.uniform(0, 0.1), rng.uniform(80, 200) * np.ones(3)
            for share in np.linspace(1, 0, 9):
                place, radius = hub + way * reach * share + bend * share**2, reach / 13
                canvas.lump(place, np.full(2, 1.1 * radius), bright)
                canvas.lump(place - way * radius * 0.35, np.full(2, radius), colour / 2)
            continue
        canvas.tube(start, foot, (width, width * rng.uniform(0.4, 1)), colour)
        for share in rng.uniform(max(bare, 0.3), 1, rng.integers(0, 3)):
            place = hub + way * reach * share
            canvas.tube(place, place + way * width, (1.3 * width, 1.3 * width), canvas.material())


def _head(canvas: _Canvas, rng: np.random.Generator) -> None:
    """Plates, knobs, a handle and a strap."""
    size, colour = math.exp(rng.uniform(-3.1, -1.6)), canvas.material()
    for _ in range(rng.integers(0, 4)):
        end = _along(rng.uniform(0, math.tau)) * size * rng.uniform(1.3, 2.2)
        canvas.tube(end / 4, end, (size * rng.uniform(0.08, 0.4),) * 2, canvas.material())
        canvas.lump(end, size * rng.uniform(0.08, 0.3, 2), colour, 2)
    for part in range(rng.integers(1, 6)):
        radii = size * rng.uniform(0.5, 1, 2) / (1 + part / 2)
        canvas.lump(rng.normal(0, size / 2.5, 2), radii, colour * rng.uniform(0.6, 1.5), rng.uniform(1, 5))


def _carrier(canvas: _Canvas, rng: np.random.Generator) -> None:
    """A hand or a helmet, with an arm, shoulders and a head or a rucksack beyond it."""
    way, skin = _along(rng.uniform(0, math.tau)), np.array(SKIN[rng.integers(3)]) * rng.uniform(0.6, 1.1)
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
    way, reach = _along(rng.uniform(0, math.tau)), math.sqrt(alpha.sum()) + 4
    linear = np.eye(2) * rng.uniform(0.4, 1) + np.outer(way, way) * rng.uniform(0, 1)
    move = np.column_stack([linear, middle - linear @ middle + way * reach * rng.uniform(0.1, 0.6)])
    shadow = cv2.warpAffine(alpha, move, (side, side))
    if rng.random() < 0.5:  # the pole and the camera on it
        tip, width = middle + way * side * rng.uniform(0.15, 0.6), max(1, round(reach * rng.uniform(0.03, 0.14)))
        cv2.line(shadow, middle.astype(int).tolist(), tip.astype(int).tolist(), [1], width)
        cv2.circle(shadow, tip.astype(int).tolist(), round(width * rng.uniform(0.5, 2)), [1], cv2.FILLED)
    return cv2.GaussianBlur(shadow, (0, 0), rng.uniform(0.5, 2.2)) * np.float32(rng.uniform(0.25, 0.7))


def decorate_floor(rng: np.random.Generator, floor: np.ndarray) -> np.ndarray:
    """Joints, inlays, painted lines, drains and lamps' reflections."""
    side = len(floor)
    gain = np.ones((2 * side, 2 * side), np.float32)
    for _ in range(rng.integers(1, 4)):
        kind, tone = rng.random(), [math.exp(rng.normal(-0.5, 0.9))]
        centre, size = (side * rng.normal(1, 0.2, 2)).astype(int), round(side * rng.uniform(0.04, 0.2))
        if kind < 0.3:
            pitch, width = round(side * rng.uniform(0.08, 0.5)), int(rng.integers(1, 4))
            for lines in (gain, gain.T):
                for start in range(rng.integers(pitch), 2 * side, pitch):
                    lines[start : start + width] = tone[0]
        elif kind < 0.45:
            cells = (np.arange(2 * side) + rng.integers(side)) // (2 * size)
            gain[(cells + cells[:, None]) % 2 == 0] *= tone[0]
        elif kind < 0.65:
            cv2.rectangle(gain, (centre - size).tolist(), (centre + size).tolist(), tone, cv2.FILLED)
        elif kind < 0.8:
            gain[:, centre[0] : centre[0] + rng.integers(2, size + 3)] = tone[0]
        elif kind < 0.88:
            cv2.circle(gain, centre.tolist(), size, [tone[0] ** 0.4], int(rng.choice([-1, 2])))
        else:
            cv2.circle(gain, centre.tolist(), size // 3, [3.0], cv2.FILLED)
    turn = cv2.getRotationMatrix2D((side, side), rng.uniform(0, 360), 1) - [[0, 0, side / 2]] * 2
    return (floor * cv2.warpAffine(gain, turn, (side, side))[..., None].clip(0.08, 3)).clip(0, 255).astype(np.uint8)
