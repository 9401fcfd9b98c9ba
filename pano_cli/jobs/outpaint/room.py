"""A room or a street as a box round the camera, fitted to a photo's lines and to where its floor and ceiling end."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from pano_cli.jobs.find.classes import CEILING, GROUND, SUBJECT, UPRIGHT
from pano_cli.jobs.outpaint.forecast import GRID, PITCHES
from pano_cli.jobs.vanishing import BEARINGS, Circles
from pano_cli.sphere.rotation import Aim

# Lengths are in heights of the camera.
DISTANCES, CEILINGS = np.geomspace(0.6, 30, 24), np.geomspace(0.5, 4, 8)
USUAL_DISTANCE, USUAL_CEILING, BEHIND = 2.2, 0.9, 1.6
NEAREST_INDOORS = 1.1
# Costs, in cells that are wrongly classed.
UNUSUAL = 12  # for each squared log of a ratio to the usual
FURNITURE = 0.35  # something upright where the floor should be
STRAY_LINE = 150  # for each radian of level line that does not run along its wall
LEAST_LINES = 0.7  # radians of level line along a street, beyond what any other bearing has
STREET_WALL, STREET_SHARE = 4, 0.2  # a street has a wall this near, seen from the side in that share of the photo
STREET_EAVES = 0.3
OVERHEAD_ROW = int(np.abs(PITCHES - 8).argmin())  # a street's wall reaches it; far hills, and roofs from above, do not
YAWS = np.radians(GRID.bearings()[0])


@dataclass(frozen=True)
class Room:
    yaw: float  # of the first wall's normal; the others follow to the right
    distances: np.ndarray  # of the four walls
    ceiling: float
    is_street: bool

    def axes(self, wall: int) -> np.ndarray:
        """The columns are along the wall, up, and toward it."""
        return Aim(self.yaw + 90 * wall).matrix

    def walls_at(self, yaws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which wall lies at each bearing, in radians, and how far off."""
        nearness = _facing(yaws, self.yaw) / self.distances[:, None]
        return nearness.argmax(0), 1 / nearness.max(0)

    @property
    def zone(self) -> np.ndarray:
        """The grid's cells that show a wall. A street's walls have no top of their own."""
        foot, top = self.edges()
        return (foot < PITCHES) & ((top > PITCHES) | self.is_street)

    def edges(self, yaws: np.ndarray = YAWS) -> tuple[np.ndarray, np.ndarray]:
        """The pitches of the floor's edge and of the ceiling's, in degrees."""
        away = self.walls_at(yaws)[1].astype(np.float32)
        return -np.degrees(np.arctan(1 / away)), np.degrees(np.arctan(self.ceiling / away))


def _facing(yaws: np.ndarray, first: float) -> np.ndarray:
    """[wall, yaw]: cosines."""
    return np.cos(yaws - math.radians(first) - np.arange(4)[:, None] * math.pi / 2)


def squarest(lines: Circles) -> tuple[float, float]:
    """The bearing that most level lines run along or across, and the radians of line by which it leads the usual."""
    support = lines.level_support()
    both = (support + np.roll(support, len(support) // 2))[np.abs(BEARINGS) < 45]
    return float(BEARINGS[np.abs(BEARINGS) < 45][both.argmax()]), float(both.max() - np.median(both))


def find_room(lines: Circles, classes: np.ndarray, known: np.ndarray, is_street: bool) -> Room | None:
    """The photo is in the middle of the grid."""
    yaw, lead = squarest(lines)
    if is_street and lead < LEAST_LINES:
        return None
    columns = np.flatnonzero(known.any(0))
    possible = DISTANCES if is_street else DISTANCES[DISTANCES > NEAREST_INDOORS]
    # Every choice of the walls to the left, ahead and to the right: [choice, wall], and then [choice, column].
    choices = np.array([(ahead, right, BEHIND, left) for left, ahead, right in product(possible, repeat=3)], np.float32)
    nearness = _facing(YAWS[columns], yaw).astype(np.float32) / choices[..., None]
    walls, nearness = nearness.argmax(1), nearness.max(1)
    upright = classes[..., UPRIGHT] * (1 - classes[..., SUBJECT]) * known

    def misclassed(surface: np.ndarray, sign: int, height: float) -> np.ndarray:
        """For each choice, with a floor or a ceiling at that height."""
        from_pole = np.cumsum((FURNITURE * upright - surface * known)[::sign, columns], 0)
        rows = ((0.5 - np.arctan(height * nearness) / math.pi) * GRID.height).astype(int) - 1
        return from_pole[rows.clip(0), np.arange(len(columns))].sum(1)

    costs = misclassed(classes[..., GROUND], -1, 1) + UNUSUAL * (np.log(choices / USUAL_DISTANCE) ** 2).sum(1)
    costs += STRAY_LINE * _lines_toward(lines, yaw, upright)[walls % 2, columns].sum(1)
    if not is_street:
        tops = [
            misclassed(classes[..., CEILING], 1, top) + UNUSUAL * math.log(top / USUAL_CEILING) ** 2 for top in CEILINGS
        ]
        top, best = np.unravel_index(np.argmin(costs + np.array(tops)), (len(CEILINGS), len(choices)))
        distances = choices[best].astype(float)
        distances[2] = max(BEHIND, distances[0] / 2)
        return Room(yaw, distances, float(CEILINGS[top]), False)
    distances = choices[best := costs.argmin()].astype(float)
    beside = (walls[best] % 2 == 1) & (distances[walls[best]] < STREET_WALL)
    beside &= upright[OVERHEAD_ROW, columns] > 0.5
    distances[2] = distances[0]
    return Room(yaw, distances, STREET_EAVES, True) if beside.mean() > STREET_SHARE else None


def _lines_toward(lines: Circles, yaw: float, upright: np.ndarray) -> np.ndarray:
    """[axis, column]: the length of level line on walls there that runs along the box's axis."""
    x, y = (np.rint(at).astype(int) for at in GRID.locate(lines.middles))
    weights = lines.lengths * lines.slanting * upright[y.clip(0, GRID.height - 1), x % GRID.width]
    pointing = lines.pointing(np.stack([Aim(yaw).forward, Aim(yaw + 90).forward], 1))
    return np.array([np.bincount(x % GRID.width, weights * share, GRID.width) for share in pointing])
