"""A room's or a street's band: pieces of the photo's walls, slid along the walls of the box and seen square on."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pano_cli.jobs.outpaint.band import COLOUR, MOVES, NARROWEST_SLOT, USES, Band, Offer, divided
from pano_cli.jobs.outpaint.forecast import GRID, LEAFY, MOSTLY_LEAVES, RAYS, Forecast, is_leaf_coloured
from pano_cli.jobs.outpaint.membrane import membrane
from pano_cli.jobs.outpaint.piece import draw_cells
from pano_cli.jobs.outpaint.room import OVERHEAD_ROW, YAWS, Room
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import blur_where, dilate, distance_to

WIDEST_SLOT, OVERLAP = 24, 4  # cells
LEAST_SEEN = 4  # columns of a wall that the photo must show for it to be copied
SHARPEST, BLUR_COST = 0.4, 250  # the scale below which a copy blurs; squared colour levels for each log of that
WINDOW_USES = 1.5  # a burnt-out window is copied as unwillingly as if it had been used this often
PLAIN = 0.3  # the contrast below which a cell may be bare wall
WINDOW, SAME_PAINT = 235, 20  # colour levels
BORROWED_LIGHT = 0.75
SHADES = 1.0, 0.94, 1.03, 0.96  # of the walls, so that corners show


class Walls(Band):
    SLIT = 1500  # the plain wall shows through one

    def __init__(self, forecast: Forecast, room: Room) -> None:
        super().__init__(forecast, is_built=True)
        self.room, self.walls = room, room.walls_at(YAWS)[0]
        self.zone = room.zone
        self.may_stretch = False  # the box has already put every wall's foot in line
        self.leaves = (forecast.contrast > LEAFY) & is_leaf_coloured(forecast.colour) & room.is_street
        self.row = int(np.argmax(self.row_weights[:, 0] * self.zone.mean(1)))
        self.row_weights = self.zone * (0.3 + self.row_weights)
        self.source[..., USES] += WINDOW_USES * (forecast.colour.min(2) > WINDOW)
        # The plate shows what was behind a subject only in outline. In a room, bare wall is better.
        self.seen = self.fixed & (room.is_street | ~dilate(forecast.subjects > 0.5, 1))

    def slots(self) -> Iterator[Box]:
        """From the photo's right side round to its left, and never round a corner."""
        if not len(gaps := np.flatnonzero(~self.filled[self.row])):
            return
        gaps = np.concatenate([gaps[gaps >= GRID.width // 2], gaps[gaps < GRID.width // 2] + GRID.width])
        for run in np.split(gaps, np.flatnonzero(np.diff(self.walls[gaps % GRID.width])) + 1):
            wall = self.walls[run[0] % GRID.width]
            widest = min(self._shown(wall).sum() - OVERLAP, WIDEST_SLOT) if self._goes_on(wall) else WIDEST_SLOT
            for left, right in divided(int(run[0]), len(run), widest):
                yield Box(0, left - OVERLAP, GRID.height, right - left + 2 * OVERLAP)

    def offers(self, box: Box, rng: np.random.Generator) -> Iterator[Offer]:
        """From each wall that the photo shows."""
        middle = (box.left + box.width // 2) % GRID.width
        target = int(self.walls[middle])
        away, axes = self.room.distances[target], self.room.axes(target)
        here = self._along(target, np.array(middle))
        for wall in [target] if self._goes_on(target) else range(4):
            if (columns := self._shown(wall)).sum() < LEAST_SEEN:
                continue
            there = self._along(wall, draw_cells(columns, MOVES, rng)) + rng.normal(0, 0.02, MOVES)
            flips = rng.choice([-1, 1], MOVES)
            there[:2], flips[:2] = (-here, here), (-1, 1)  # the far end of a street is matched only by the other end
            source_away = self.room.distances[wall]
            if self.leaves[self.row - 3 : self.row + 4, columns].mean() > MOSTLY_LEAVES:
                # A hedge looks the same from any side, so a slanting view of it is not drawn out as a wall's is.
                flips = flips * np.hypot(1, there / source_away) / np.hypot(1, here / away)
            slides = np.zeros((MOVES, 3, 3))
            slides[:, 0, 0], slides[:, 0, 2] = flips, (there - flips * here) / away
            slides[:, 1, 1], slides[:, 2, 2] = 1, source_away / away
            scales = source_away / (source_away**2 + there**2) * (away**2 + here**2) / away * np.abs(flips)
            moves = (self.room.axes(wall) @ slides @ axes.T).astype(np.float32)
            usable = self.seen & dilate(np.broadcast_to(self.walls == wall, self.seen.shape).copy(), 1)
            yield Offer(moves, scales, usable, BLUR_COST * np.log(SHARPEST / scales).clip(0))

    def _goes_on(self, wall: int) -> bool:
        """A street's side copies only itself, if the photo shows enough of it: the street's far end is no wall."""
        tall = self._shown(wall) & (self.forecast.sky[OVERHEAD_ROW] < 0.5)
        return bool(self.room.is_street and wall % 2 and tall.sum() >= NARROWEST_SLOT + OVERLAP)

    def _shown(self, wall: int) -> np.ndarray:
        """The columns in which the photo shows that wall."""
        return (self.seen & self.zone).any(0) & (self.walls == wall)

    def _along(self, wall: int, columns: np.ndarray) -> np.ndarray:
        return self.room.distances[wall] * np.tan(YAWS[columns] - math.radians(self.room.yaw + 90 * wall))

    @cached_property
    def bare_colour(self) -> np.ndarray:
        """What most of the photo's plain wall has."""
        forecast = self.forecast
        cells = forecast.known & self.seen & self.zone & (forecast.sky < 0.5) & (forecast.colour.min(2) < WINDOW)
        cells = cells if cells.any() else forecast.known
        plain = max(PLAIN, np.percentile(forecast.contrast[cells], 30))
        colours = forecast.colour[cells & (forecast.contrast <= plain)]
        colours = colours[:: 1 + len(colours) // 300]
        company = np.exp(-((colours[:, None] - colours) ** 2).mean(2) / SAME_PAINT**2)
        return company[best := company.sum(1).argmax()] @ colours / company[best].sum()

    @property
    def bare(self) -> np.ndarray:
        """The walls with nothing on them, on the grid."""
        shades = np.tile(np.array(SHADES, np.float32)[self.walls], (GRID.height, 1))
        paint = shades[..., None] * self.bare_colour.astype(np.float32)
        # It takes on the light of what it adjoins.
        edge = self.filled & self.zone & dilate(~self.filled, 2)
        step = membrane(blur_where(self.maps[..., COLOUR] - paint, edge, 3), edge, RAYS)
        return paint + step * (BORROWED_LIGHT * np.exp(-distance_to(self.filled) / WIDEST_SLOT))[..., None]
