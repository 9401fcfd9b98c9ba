"""Finding the holes in a mask, and cutting those too long or too wide for one view into pieces."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import dilate, pool
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.rotation import Aim, unit

CELLS_ACROSS = 1024
WIDEST = math.radians(80)  # radius of a piece
# A piece is cut if its radius is over both figures of a pair: in pixels, and in its own thicknesses.
TOO_LONG = (320, 1.57), (90, 3.93)
THIN = 70  # pixels; across less, no line has room to bend, and the generator judges them better than a sketch


@dataclass
class Hole:
    """Some cells of a mask. A cell is `cell` pixels square."""

    chart: Equirect
    cell: int
    rows: np.ndarray
    columns: np.ndarray

    @cached_property
    def rays(self) -> np.ndarray:
        x, y = ((at.astype(np.float32) + 0.5) * self.cell - 0.5 for at in (self.columns, self.rows))
        return unit(self.chart.rays(x, y))

    @cached_property
    def aim(self) -> Aim:
        middle = (self.rays.min(1) + self.rays.max(1)) / 2
        return Aim.toward(middle if np.abs(middle).max() > 1e-3 else self.rays[:, 0])

    @cached_property
    def radius(self) -> float:
        """In radians."""
        return math.acos(np.clip((self.aim.forward @ self.rays).min(), -1, 1)) + self.cell / self.chart.density

    @property
    def area(self) -> float:
        """In steradians, roughly: cells shrink toward the poles."""
        return float(np.hypot(self.rays[0], self.rays[2]).sum()) * (self.cell / self.chart.density) ** 2

    @property
    def thickness(self) -> float:
        """In pixels, were it an ellipse."""
        return 2 / math.pi * self.area / self.radius * self.chart.density

    def part(self, chosen: np.ndarray) -> Hole:
        return Hole(self.chart, self.cell, self.rows[chosen], self.columns[chosen])

    def areas(self) -> Iterator[tuple[Box, np.ndarray]]:
        """The rectangles of pixels that hold the hole, two if it crosses the ±180° edge, and its cells in each."""
        used = np.flatnonzero(np.bincount(self.columns))
        gaps = np.diff(used, prepend=used[0])
        split = used[gaps.argmax()] if gaps.max() * self.cell > self.chart.width / 4 else 0
        for side in (self.columns < split, self.columns >= split):
            if side.any():
                rows, columns = self.rows[side], self.columns[side]
                cells = np.zeros((np.ptp(rows) + 1, np.ptp(columns) + 1), np.uint8)
                cells[rows - rows.min(), columns - columns.min()] = 1
                top, left = int(rows.min()) * self.cell, int(columns.min()) * self.cell
                pixels = cv2.resize(cells, None, fx=self.cell, fy=self.cell, interpolation=cv2.INTER_NEAREST_EXACT)
                pixels = pixels[: self.chart.height - top, : self.chart.width - left]
                yield Box(top, left, *pixels.shape), pixels.view(bool)


def find_holes(mask: np.ndarray, chart: Equirect) -> list[Hole]:
    """Connected parts of the mask; those that nearly touch, or meet at the ±180° edge, count as one."""
    cell = math.ceil(max(mask.shape) / CELLS_ACROSS)
    cells = pool(mask, cell)
    _, labels = cv2.connectedComponents(dilate(cells, 3).view(np.uint8))
    if chart.wraps:
        while (apart := np.flatnonzero((labels[:, 0] != labels[:, -1]) & (labels[:, 0] * labels[:, -1] > 0))).size:
            labels[labels == labels[apart[0], -1]] = labels[apart[0], 0]
    rows, columns = np.nonzero(cells)
    order = np.argsort(owners := labels[rows, columns], kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
    return [Hole(chart, cell, rows[group], columns[group]) for group in groups if len(group)]


def pieces_of(hole: Hole) -> list[Hole]:
    """Halved along its length until one view can show each piece with its surroundings."""
    length = hole.radius * hole.chart.density
    slender = any(length > max(pixels, ratio * hole.thickness) for pixels, ratio in TOO_LONG)
    if len(hole.rows) < 2 or not (slender or hole.radius > WIDEST):
        return [hole]
    along = np.linalg.eigh(np.cov(hole.rays))[1][:, -1] @ hole.rays
    first = along < (along.min() + along.max()) / 2
    return pieces_of(hole.part(first)) + pieces_of(hole.part(~first)) if first.any() else [hole]


def shares_of(hole: Hole, atlas: Atlas) -> Iterator[tuple[Chart, Hole]]:
    """The hole, divided among an atlas's charts; the smallest share first, since it has the most to go on."""
    owners = (np.array([chart.aim.forward for chart in atlas.charts]) @ hole.rays).argmax(0)
    for index in sorted(np.unique(owners), key=lambda index: np.count_nonzero(owners == index)):
        yield atlas.charts[index], hole.part(owners == index)
