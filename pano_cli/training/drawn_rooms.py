"""Endless views of tiles, planks, bricks, plain walls and their corners, of which real panoramas hold too few."""

import math

import cv2
import numpy as np

from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.resample import resize
from pano_cli.sphere.rotation import Aim

SIDE = 384  # pixels of a surface's picture, which repeats
FINER = 1.5  # views are drawn this much larger and shrunk, against jagged joints
# Columns and rows of pieces across a picture, from least to most, and how far every other row is shifted.
BONDS = {"tiles": ((3, 14), None, 0.0), "bricks": ((4, 10), (12, 28), 0.5), "planks": ((1, 3), (8, 26), 0.37)}
CABLES = 0.25  # the share of views that have one
FLOORS, WALLS = ("tiles", "tiles", "planks", "planks", "bricks", "plain"), ("plain", "plain", "plain", *BONDS)


def room_view(rng: np.random.Generator, palette: np.ndarray, width: int, height: int) -> np.ndarray:
    """From inside a box whose walls are 1 high. Colours are taken from the `palette`, which is any picture."""
    aim = Aim(rng.uniform(-180, 180), rng.choice([-90, rng.uniform(-70, -20), rng.uniform(-30, 25)]), rng.normal(0, 1))
    rays = Perspective(width, height, rng.uniform(30, 90), aim=aim).scaled(FINER).grid()  # [xyz, row, column]
    eye, ahead, behind = rng.uniform(0.35, 0.65), rng.uniform(0.45, 1.4, 3), rng.uniform(0.45, 1.4, 3)
    ahead[1], behind[1] = 1 - eye, eye
    reaches = np.maximum(*(rays / walls.astype(np.float32)[:, None, None] for walls in (ahead, -behind)))
    nearest = reaches.max(0)
    x, y, z = rays * (SIDE / nearest)
    down, turn = np.float32((1 - eye) * SIDE) - y, rng.choice([0, 0, 0, math.pi / 4])
    wall, view = _wall(rng, palette), np.zeros((*nearest.shape, 3), np.float32)
    floor = x * math.cos(turn) + z * math.sin(turn), z * math.cos(turn) - x * math.sin(turn)
    for axis, (u, v) in enumerate(((z, down), floor, (x, down))):
        if (seen := reaches[axis] == nearest).any():
            surface = _surface(rng, palette, str(rng.choice(FLOORS))) if axis == 1 else wall * rng.uniform(0.75, 1.1)
            drawn = cv2.remap(surface, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
            cv2.copyTo(drawn, seen.view(np.uint8), view)
    if rng.random() < CABLES:
        _draw_cable(rng, view, _colour(rng, palette) * rng.uniform(0.1, 1))
    soft = cv2.GaussianBlur(resize(view, width, height), (0, 0), rng.uniform(0.3, 0.9))
    light = _noise(rng, int(rng.integers(2, 5)), int(rng.integers(2, 5)), (width, height)) * rng.uniform(0.02, 0.16)
    grain = _noise(rng, width, height, (width, height)) * rng.uniform(0, 0.015)
    return (soft * np.exp(light + grain)).clip(0, 255).astype(np.uint8)


def _draw_cable(rng: np.random.Generator, view: np.ndarray, colour: np.ndarray) -> None:
    """A gentle curve across the view, which no sketch of straight lines would hold."""
    along, angle = np.linspace(-1, 1, 80)[:, None], rng.uniform(0, math.pi)
    ahead = np.array([math.cos(angle), math.sin(angle)])
    path = rng.uniform(0.35, 0.65, 2) + along * ahead + along**2 * rng.normal(0, 0.5) * ahead[::-1] * (1, -1)
    points = (path * view.shape[1::-1] * 16).astype(np.int32)
    cv2.polylines(view, [points], False, colour.tolist(), int(rng.integers(1, 9)), shift=4)


def _noise(rng: np.random.Generator, columns: int, rows: int, size: tuple[int, int] = (SIDE, SIDE)) -> np.ndarray:
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), size, interpolation=cv2.INTER_CUBIC)[..., None]


def _colour(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    return palette[tuple(rng.integers(palette.shape[:2]))] * np.float32(0.8) + np.float32(rng.uniform(10, 60))


def _surface(rng: np.random.Generator, palette: np.ndarray, kind: str) -> np.ndarray:
    shade = 1 + _noise(rng, 12 if kind == "planks" else 128, 128) * (0.07 * rng.random() ** 2)
    if kind in BONDS:
        across, down, shift = BONDS[kind]
        columns = int(rng.integers(*across))
        rows = int(rng.integers(*down)) if down else columns
        row, within = np.divmod(np.arange(SIDE, dtype=np.float32) * (rows / SIDE), 1)
        along = np.arange(SIDE, dtype=np.float32) * (columns / SIDE) + np.arange(rows)[:, None] * shift  # [row, x]
        tones = rng.normal(0, 0.14 * rng.random() ** 2, (rows, columns))
        if kind == "tiles" and rng.random() < 0.2:
            tones -= np.add.outer(range(rows), range(columns)) % 2 * rng.uniform(0.1, 0.7)
        joint, depth = rng.uniform(0.7, 3), rng.choice([-0.7, -0.4, 0.5]) * rng.uniform(0.2, 1)
        upright = (joint - along % 1 * SIDE / columns).clip(0, 1)
        pieces = 1 + np.take_along_axis(tones, along.astype(int) % columns, 1) * (1 - upright) + depth * upright
        level = (joint - within * SIDE / rows).clip(0, 1).astype(np.float32)[:, None]
        shade *= (pieces.astype(np.float32)[row.astype(int)] * (1 - level) + np.float32(1 + depth) * level)[..., None]
    return cv2.merge([shade * channel for channel in _colour(rng, palette)])


def _wall(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    """With a skirting board, and perhaps a rail, doors and pictures."""
    wall, trim = _surface(rng, palette, str(rng.choice(WALLS))), _colour(rng, palette).tolist()
    if rng.random() < 0.3:
        wall[(rail := int(SIDE * rng.uniform(0.5, 0.7))) : rail + int(rng.integers(2, 9))] = trim
    wall[-int(rng.integers(4, 22)) :] = trim
    for _ in range(rng.integers(4)):
        left, top, wide = (SIDE * rng.uniform((0, 0.1, 0.1), (0.7, 0.4, 0.4))).astype(int).tolist()
        corners = (left, top), (left + wide, int(rng.choice([2 * SIDE, top + SIDE * rng.uniform(0.15, 0.4)])))
        cv2.rectangle(wall, *corners, _colour(rng, palette).tolist(), cv2.FILLED)
        cv2.rectangle(wall, *corners, trim, int(rng.integers(2, 12)))
    return wall
