"""Atlases: the sets of charts that make up a projection."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from pano_cli.pixels.box import Box
from pano_cli.projections import Projection
from pano_cli.sphere import charts
from pano_cli.sphere.charts import Chart, Perspective
from pano_cli.sphere.rotation import Aim, unit

FACE_AIMS = {"F": Aim(), "R": Aim(90), "B": Aim(180), "L": Aim(-90), "U": Aim(0, 90), "D": Aim(0, -90)}


@dataclass(frozen=True)
class Atlas:
    """`joins` says how charts meet: not at all, edge to edge as on a cube, or in overlaps that are blended."""

    charts: tuple[Chart, ...]
    joins: Literal["none", "edges", "overlaps"] = "none"

    @classmethod
    def of(cls, chart: Chart) -> Atlas:
        return cls((chart,))

    @classmethod
    def whole_picture(cls, chart: Chart) -> tuple[Atlas, list[Box]]:
        return cls.of(chart), [Box(0, 0, chart.height, chart.width)]

    @property
    def density(self) -> float:
        return self.charts[0].density

    def turned(self, aim: Aim) -> Atlas:
        """The atlas as carried by a camera that points along `aim`."""
        return replace(self, charts=tuple(replace(chart, aim=aim.then(chart.aim)) for chart in self.charts))


def side_by_side(projection: Projection, width: int, height: int, fov: float | None) -> tuple[Atlas, list[Box]]:
    """The charts of a picture in one of the plain projections, and where each lies in it."""
    kind, count = getattr(charts, projection.chart), len(projection.yaws)
    chart = kind.spanning(width // count, height, fov or projection.fov)
    boxes = [Box(0, index * chart.width, height, chart.width) for index in range(count)]
    return Atlas(tuple(replace(chart, aim=Aim(yaw)) for yaw in projection.yaws), "none"), boxes


def cube(side: int) -> Atlas:
    """The standard faces, seen from inside, in the order of `FACE_AIMS`."""
    return Atlas(tuple(Perspective(side, side, 90, aim=aim) for aim in FACE_AIMS.values()), "edges")


def icosphere(level: int) -> np.ndarray:
    """The 20·4^level triangles of a subdivided icosahedron with a vertex on each pole, as (face, corner, xyz)."""
    tilt = math.degrees(math.atan(0.5))
    north, south = Aim(0, 90).forward, Aim(0, -90).forward
    upper = [Aim(72 * step - 180, tilt).forward for step in range(6)]
    lower = [Aim(72 * step - 144, -tilt).forward for step in range(6)]
    rings = [[north] * 5, upper, upper[1:]], [lower, upper, upper[1:]], [upper[1:], lower, lower[1:]]
    rings_and_cap = (*rings, [[south] * 5, lower, lower[1:]])
    faces = np.array([[corner[step] for corner in ring] for ring, step in product(rings_and_cap, range(5))])
    for _ in range(level):
        a, b, c = faces.transpose(1, 2, 0)
        ab, bc, ca = unit(a + b), unit(b + c), unit(c + a)
        children = np.array([[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]])  # (child, corner, xyz, face)
        faces = children.transpose(3, 0, 1, 2).reshape(-1, 3, 3)
    return faces


def tangent_fov(level: int) -> float:
    """Eder et al.: a tile's side on the tangent plane is the mean edge angle of the level before."""
    faces = icosphere(max(level - 1, 0))
    side = np.arccos((faces * np.roll(faces, 1, axis=1)).sum(-1)).mean() * (2 if level == 0 else 1)
    return math.degrees(2 * math.atan(side / 2))


def tangent(level: int, side: int) -> Atlas:
    """Tangent images: a square on the centre of each triangle, with its axes along the meridian and the parallel."""
    fov = tangent_fov(level)
    return Atlas(tuple(Perspective(side, side, fov, aim=Aim.toward(f.sum(0))) for f in icosphere(level)), "overlaps")
