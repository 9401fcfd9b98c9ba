"""Where each target pixel lies in the source, worked out tile by tile on grids as coarse as accuracy allows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from pano_cli.pixels.box import Box
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.rotation import Aim, unit

TILE = 512
SMALLEST_TILE = 128
COARSEST_STEP = 16
TOLERANCE = 0.02  # source pixels that interpolating the grid may be off by
BLEND = 0.12  # of a tile's reach: how much further than the nearest one a tile may be, and still be blended in


@dataclass(frozen=True)
class Layer:
    """One source chart's share of a tile. Nodes are `step` pixels apart, with one more ring of them all round."""

    chart: int
    box: Box  # within the tile
    step: int
    nodes: np.ndarray  # (row, column, xy) in source pixels
    weights: np.ndarray | None

    def expand(self, nodes: np.ndarray) -> np.ndarray:
        """Values on the nodes, interpolated to every pixel of the box."""
        step = self.step
        if step > 1:
            nodes = cv2.resize(nodes, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
        return nodes[step : step + self.box.height, step : step + self.box.width]


@dataclass(frozen=True)
class Tile:
    box: Box
    layers: list[Layer]


def tiles_of(source: Atlas, target: Atlas, index: int, box: Box) -> list[Tile]:
    """The plan for a box of one of the target's charts. It is kept, and shared by charts that differ only in yaw."""
    erp, chart, planned = source.charts[0], target.charts[index], _plans(source, target)
    turns = len(target.charts) > 1 and isinstance(erp, Equirect) and erp.wraps and erp.aim == Aim()
    yaw = chart.aim.yaw * turns
    aim = Aim(chart.aim.yaw - yaw, round(chart.aim.pitch, 9), round(chart.aim.roll, 9))
    key = replace(chart, aim=aim), box
    if key not in planned:
        planned[key] = plan(source, *key)
    return [_turned(tile, yaw, erp.period) for tile in planned[key]] if yaw else planned[key]


@lru_cache(maxsize=4)
def _plans(source: Atlas, target: Atlas) -> dict[tuple[Chart, Box], list[Tile]]:
    """A store for each pair, so that a batch plans only once."""
    return {}


def _turned(tile: Tile, yaw: float, period: float) -> Tile:
    def moved(nodes: np.ndarray) -> np.ndarray:
        middle = float(nodes[len(nodes) // 2, nodes.shape[1] // 2, 0])
        return cv2.add(nodes, np.array([[(middle + yaw / 360 * period) % period - middle, 0]]))

    return Tile(tile.box, [replace(layer, nodes=moved(layer.nodes)) for layer in tile.layers])


def plan(source: Atlas, target: Chart, box: Box) -> list[Tile]:
    """Tiles that cover `box`. A pole or a small chart needs a fine grid, and splitting keeps that local."""
    step = COARSEST_STEP if box.height * box.width > 64 * 64 else 1
    while True:
        layers, error = _layers(source, target, box, step)
        if step == 1 or error <= TOLERANCE:
            return [Tile(box, layers)]
        step = 2 ** max(0, math.floor(math.log2(step * math.sqrt(TOLERANCE / error))))  # the error is quadratic
        longest = max(box.height, box.width)
        if step == 1 and longest > SMALLEST_TILE and target.density > TILE / 2:
            return [tile for part in box.split(-(-longest // 2)) for tile in plan(source, target, part)]


@lru_cache(maxsize=4)
def _cones(atlas: Atlas) -> tuple[np.ndarray, float]:
    """The charts' axes, and the angle around each that holds it."""
    return np.array([chart.aim.forward for chart in atlas.charts], np.float32), atlas.charts[0].reach


def _layers(source: Atlas, target: Chart, box: Box, step: int) -> tuple[list[Layer], float]:
    def nodes_along(start: int, length: int) -> np.ndarray:
        return start + (np.arange(-1, -(-length // step) + 1, dtype=np.float32) + 0.5) * step - 0.5

    rays = target.rays(nodes_along(box.left, box.width), nodes_along(box.top, box.height)[:, None])
    layers, error = [], 0.0
    for index, near, weights in _nearby_charts(source, rays):
        left, top, columns, rows = _bounds(near)
        area = np.s_[top : top + rows, left : left + columns]
        chart = source.charts[index]
        x, y = chart.locate(rays[:, area[0], area[1]])
        if chart.wraps and step > 1:
            x -= chart.period * np.round((x - x[rows // 2, columns // 2]) / chart.period)
        elif not _touches(chart, x, y):
            continue
        nodes = cv2.merge([x, y])
        if step > 1:
            error = max(error, _interpolation_error(nodes, near[area]))
        y0, x0 = top * step, left * step
        part = Box(y0, x0, min((rows - 2) * step, box.height - y0), min((columns - 2) * step, box.width - x0))
        layers.append(Layer(index, part, step, nodes, None if weights is None else weights[area]))
    return layers, error


def _nearby_charts(source: Atlas, rays: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray | None]]:
    """Each chart that may supply pixels among these nodes, the nodes that it concerns, and its blending weights."""
    axes, reach = _cones(source)
    if reach >= math.pi:
        yield from ((index, np.ones(rays.shape[1:], np.uint8), None) for index in range(len(axes)))
        return
    rays = unit(rays)
    spacing = math.sqrt(sum((np.diff(rays, axis=axis) ** 2).sum(0).max() for axis in (1, 2)))
    centre = rays[:, rays.shape[1] // 2, rays.shape[2] // 2]
    flat = rays.reshape(3, -1)
    spread = math.acos(np.clip((centre @ flat).min(), -1, 1))
    indices = np.flatnonzero(axes @ centre >= math.cos(min(reach + spread + spacing, math.pi)) - 1e-6)
    cosines = (axes[indices] @ flat).reshape(-1, *rays.shape[1:])
    if source.joins == "overlaps":
        angles = np.arccos(cosines.clip(-1, 1))
        shares = np.maximum(1 - (angles - angles.min(0, initial=math.pi)) / (BLEND * reach), 0) ** 2
        found = ((index, share > 0, share) for index, share in zip(indices, shares, strict=True))
    else:
        nearby = cosines >= math.cos(min(reach + spacing, math.pi)) - 1e-6
        found = ((index, near, None) for index, near in zip(indices, nearby, strict=True))
    yield from ((int(index), near.view(np.uint8), weights) for index, near, weights in found if near.any())


def _bounds(near: np.ndarray) -> tuple[int, int, int, int]:
    """The rectangle of nodes around the near ones, with a ring to spare: never fewer than three a side."""
    left, top, width, height = cv2.boundingRect(near)
    rows, columns = near.shape
    right, bottom = min(max(left + width + 1, 3), columns), min(max(top + height + 1, 3), rows)
    left, top = max(min(left - 1, columns - 3), 0), max(min(top - 1, rows - 3), 0)
    return left, top, right - left, bottom - top


def _touches(chart: Chart, x: np.ndarray, y: np.ndarray) -> bool:
    return bool(x.max() >= -1 and x.min() <= chart.width and y.max() >= -1 and y.min() <= chart.height)


def _interpolation_error(nodes: np.ndarray, near: np.ndarray) -> float:
    """Halfway between nodes, linear interpolation is off by an eighth of the second difference."""
    down = cv2.norm(np.diff(nodes, 2, axis=0), cv2.NORM_INF, near[1:-1])
    across = cv2.norm(np.diff(nodes, 2, axis=1), cv2.NORM_INF, near[:, 1:-1])
    return (down + across) / 8
