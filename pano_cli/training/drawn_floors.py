"""What lies and stands on real floors, and must not be taken for a rig."""

import math

import cv2
import numpy as np

from pano_cli.pixels.segments import normal
from pano_cli.training.canvas import Canvas, along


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


def draw_furniture(rng: np.random.Generator) -> np.ndarray:
    """RGBA. The legs of what stands beside a camera all point toward its nadir, as a tripod's do."""
    canvas, way = Canvas(rng), along(rng.uniform(0, math.tau))
    rng.choice([_seat, _table, _cables], p=[0.55, 0.3, 0.15])(canvas, way, rng)
    return canvas.mottled()


def _seat(canvas: Canvas, way: np.ndarray, rng: np.random.Generator) -> None:
    """A chair, a stool or a bin, with or without legs and a back."""
    size, colour, frame = rng.uniform(0.06, 0.13), canvas.finish(), canvas.finish()
    centre, facing = way * rng.uniform(0.16 + size, 0.46 - size), rng.uniform(0, math.tau)
    width = size * rng.uniform(0.06, 0.2)
    for leg in range(4 * (rng.random() < 0.8)):
        top = centre + size * along(facing + (leg + 0.5) * math.tau / 4)
        canvas.tube(top, top * rng.uniform(0.62, 0.75), (width, 0.7 * width), frame)
    canvas.lump(centre, size * rng.uniform(0.8, 1.1, 2), colour, rng.uniform(1, 4))
    if rng.random() < 0.75:
        bend, rail = rng.uniform(0.1, 0.5), size * rng.uniform(0.12, 0.4)
        back = [
            centre + size * ((1 - bend * t**2) * along(facing) + 1.2 * t * normal(along(facing)))
            for t in np.linspace(-1, 1, 7)
        ]
        canvas.bent(back, rail, rng.choice([colour * 1.2, frame]))


def _table(canvas: Canvas, way: np.ndarray, rng: np.random.Generator) -> None:
    centre, across = way * rng.uniform(0.28, 0.36), normal(way)
    depth, length, frame = rng.uniform(0.05, 0.1), rng.uniform(0.1, 0.25), canvas.finish()
    for end in (centre - across * length * 0.9, centre + across * length * 0.9):
        canvas.tube(end, end * rng.uniform(0.55, 0.7), (rng.uniform(0.006, 0.03),) * 2, frame)
    canvas.tube(centre - across * length, centre + across * length, (2 * depth, 2 * depth), canvas.finish())
    for _ in range(rng.integers(5)):
        place = centre + across * length * rng.uniform(-0.8, 0.8)
        canvas.lump(place, depth * rng.uniform(0.15, 0.7, 2), canvas.finish(), rng.uniform(1, 8))


def _cables(canvas: Canvas, way: np.ndarray, rng: np.random.Generator) -> None:
    for _ in range(rng.integers(1, 4)):
        headings = rng.uniform(0, math.tau) + rng.normal(rng.normal(0, 0.3), 0.3, 24).cumsum()
        path = np.cumsum([0.014 * along(heading) for heading in headings], 0)
        canvas.bent(path - path.mean(0) + way * 0.32, rng.uniform(0.002, 0.006), canvas.material())
