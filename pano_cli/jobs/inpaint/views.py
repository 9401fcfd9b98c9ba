"""The view in which each route shows a hole to the generator."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pano_cli.jobs.inpaint.holes import THIN, Hole, pieces_of, shares_of
from pano_cli.sphere.atlases import cube, tangent
from pano_cli.sphere.charts import Chart, Equirect, Lens, Perspective, Shifted, Stereographic
from pano_cli.sphere.rotation import Aim

LEAST_MARGIN = 56  # pixels of surroundings, for anything larger than a speck
MARGIN = 0.9  # of a hole's thickness
PERSPECTIVE_UP_TO = math.radians(42)  # a hole's radius; beyond it the surroundings would be stretched too far
PERSPECTIVE_REACH = math.tan(math.radians(55))
STEEP_UP_TO, STEEP_REACH = math.radians(55), math.tan(math.radians(69))
STEREOGRAPHIC_REACH = 2 * math.tan(math.radians(115 / 2))
FACE_MARGIN = 1.25  # a face or tile is widened by this, so that it sees into its neighbours
STRIP_RADIUS, STRIP_PITCH = math.radians(15), 55  # the second in degrees
MULTIPLE = 32
FLAT_SPAN = 1 / 16  # of a turn


def flat_chart(width: int, height: int, span: float = FLAT_SPAN) -> Equirect:
    """A flat photo is handled as a crop of a sphere, too small to curve."""
    across, down = (side / max(width, height) * span for side in (width, 2 * height))
    return Equirect(width, height, (1 - across) / 2, (1 - down) / 2, across, down)


def views_of(holes: list[Hole], via: str) -> Iterator[tuple[Hole, Chart]]:
    for hole in holes:
        if via in ("cube", "tangent"):
            for face, share in shares_of(hole, cube(8) if via == "cube" else tangent(0, 8)):
                assert isinstance(face, Perspective)
                half = face.half_width * FACE_MARGIN
                side = _rounded(2 * half * hole.chart.density)
                yield share, Perspective(side, side, Perspective.fov_for(half), aim=face.aim)
        else:
            for piece in pieces_of(hole):
                yield piece, _crop_around(piece) if via == "erp" or _is_strip(hole, piece) else _view_of(piece)


def _is_strip(hole: Hole, piece: Hole) -> bool:
    """Away from the poles, a long, thin hole is spared resampling."""
    return hole.radius > STRIP_RADIUS and abs(piece.aim.pitch) < STRIP_PITCH and piece.thickness < THIN


def _rounded(pixels: float) -> int:
    return math.ceil(pixels / MULTIPLE) * MULTIPLE


def _margin(hole: Hole) -> float:
    """In pixels: about as much as the hole is thick."""
    least = min(LEAST_MARGIN, 16 + 2 * hole.radius * hole.chart.density)
    return max(least, MARGIN * hole.thickness)


def _view_of(hole: Hole) -> Lens:
    """Centred on the hole, with the panorama's own resolution there."""
    density, narrow = hole.chart.density, hole.radius <= PERSPECTIVE_UP_TO
    probe = (Perspective if narrow else Stereographic)(2, 2, 90, aim=hole.aim)
    return _framing(hole, probe, density, PERSPECTIVE_REACH if narrow else STEREOGRAPHIC_REACH)


def steep_view_of(hole: Hole) -> Lens:
    """In perspective, though the hole is wide. Lines stay straight, but what is copied from afar is soft."""
    return _framing(hole, Perspective(2, 2, 90, aim=hole.aim), hole.chart.density, STEEP_REACH)


def view_facing(hole: Hole, normal: Aim) -> Lens:
    """Square on to the plane with that normal, and nowhere in the hole's middle coarser than the panorama."""
    x, y, z = (normal.matrix.T @ hole.aim.forward).tolist()
    return _framing(hole, Shifted(2, 2, 90, shift=(x / z, y / z), aim=normal), hole.chart.density * z, math.inf)


def _framing(hole: Hole, probe: Lens, focal: float, reach: float) -> Lens:
    """The probe, sized to hold the hole and its margin. `focal` is in pixels, and `reach` in focal lengths."""
    extents = (np.abs(at - 0.5).max() * probe.half_width * focal + hole.cell for at in probe.locate(hole.rays))
    width, height = (_rounded(2 * min(extent + _margin(hole), reach * focal)) for extent in extents)
    return replace(probe, width=width, height=height, fov=probe.fov_for(width / 2 / focal))


def _crop_around(hole: Hole) -> Equirect:
    """The picture's own pixels, unresampled; the crop runs on over the ±180° edge."""
    chart = hole.chart
    xs, ys = (hole.columns + 0.5) * hole.cell, (hole.rows + 0.5) * hole.cell
    if chart.wraps:
        middle = float(chart.locate(hole.aim.forward[:, None])[0][0])
        xs = (xs - middle + chart.width / 2) % chart.width + middle - chart.width / 2
    starts, lengths = [], []
    for at, size, endless in ((xs, chart.width, chart.wraps), (ys, chart.height, False)):
        lengths.append(length := _rounded(min(np.ptp(at) + hole.cell + 2 * _margin(hole), size)))
        start = round((at.min() + at.max() - length) / 2)
        starts.append(start if endless else max(min(start, size - length), 0))
    return chart.crop(*starts, *lengths)
