"""A road, a shore or a fence runs on under the camera and behind it.

A lane is a line on the ground that runs with the road. Seen from the camera along the road, it is an angle, from 0 at
the right horizon to π at the left.
"""

import math

import numpy as np

from pano_cli.jobs.outpaint.forecast import PITCHES, RAYS, Forecast
from pano_cli.jobs.outpaint.piece import Piece, read, sources_of
from pano_cli.jobs.vanishing import BEARINGS, LEVEL, Circles
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import blur_where, distance_to
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.rotation import Aim, rotate, unit

LANES = 64  # that the ground is divided into, round a bearing
ANGLES = (np.arange(LANES) + 0.5) / LANES * math.pi
FROM_HORIZON = 4  # degrees; nearer to it lie hills and hedges
LEAST_CELLS = 120
DETAIL = 3  # cells
LEAST_EXPLAINED, LEAST_LEAD = 0.46, 0.08  # of the ground's variance: by its lanes, and beyond those of other bearings
OTHER_BEARING, OUT_OF_FRAME = 12, 10  # degrees: to those, and from the frame's side to where a road may vanish
CROSSING = np.arange(60, 121, 10)  # bearings of a shore that crosses the view, unless a wide frame holds them
LEAST_CONTRAST = 4  # colour levels
LEAST_RAILS, RAIL_SHARE, RAIL_TOLERANCE = 2, 0.6, math.radians(1)  # radians of line, and their share of all
INSET = 0.03  # of the frame
SOURCE_DEPTH = 0.9  # how far into the photo the ground is taken from, in distances of its near edge
NEAREST = 0.3  # how far ahead that edge is taken to be, at least, in distances of the lane
SHORTEST_FOLD = 0.5  # as a log of distance
WELL_SEEN = math.radians(20), 0.45  # how much of a lane the photo must show to copy it, or that share of the most
SQUEEZES, SQUEEZE_COST = np.geomspace(0.4, 2.5, 33), 4  # of the mirrored side; and colour levels for each log of that
STRAY_COST = 10  # of a second track, beside a wrong colour
MIRROR_FADE = 2.5  # cells
SCALE = 0.35  # about what a run's is underfoot


def find_run(forecast: Forecast, camera: Perspective, lines: Circles) -> float | None:
    """The bearing that the ground's colours, or else its lines, clearly run along."""
    cells = _ground(forecast)
    has_horizon = forecast.known[PITCHES[:, 0] > 0].any()
    if not has_horizon or cells.sum() < LEAST_CELLS or (forecast.ground[cells] > 0.5).mean() < 0.3:
        return None
    bearing = _by_colour(forecast, cells, camera)
    bearing = _by_lines(lines) if bearing is None else bearing
    return bearing if bearing is not None and abs(bearing - camera.aim.yaw) < camera.fov / 2 + OUT_OF_FRAME else None


def _by_lines(lines: Circles) -> float | None:
    """A fence has no lanes of colour, but its rails are most of the lines below the horizon."""
    lengths = lines.lengths * lines.slanting * (unit(lines.middles)[1] < -math.sin(math.radians(FROM_HORIZON)))
    support = lines.pointing(LEVEL, RAIL_TOLERANCE) @ lengths
    return float(BEARINGS[support.argmax()]) if support.max() > max(LEAST_RAILS, RAIL_SHARE * lengths.sum()) else None


def _by_colour(forecast: Forecast, cells: np.ndarray, camera: Perspective) -> float | None:
    # Broad colour shows a road's verges, and detail its ruts and markings. Each counts for half.
    broad = forecast.colour[cells] - forecast.colour[cells].mean(0)
    detail = (forecast.colour - blur_where(forecast.colour, cells, DETAIL))[cells]
    colours = np.hstack([part / np.sqrt(2 * (part**2).sum() + 1) for part in (broad, detail)])
    reach = round(camera.fov / 2) + OUT_OF_FRAME + OTHER_BEARING
    rays, bearings = RAYS[:, cells], camera.aim.yaw + np.arange(-reach, reach + 1)

    def explained_along(bearings: np.ndarray) -> np.ndarray:
        by_lane = (_by_lane(colours, rays, Aim(bearing).matrix) for bearing in bearings)
        return np.array([(means**2).sum(1) @ counts for means, counts in by_lane])

    aside = min(reach, 90)
    explained = explained_along(bearings)
    crossing = explained_along(camera.aim.yaw + CROSSING.clip(aside, 180 - aside)).max()
    inner = slice(OTHER_BEARING, -OTHER_BEARING)
    leads = explained[inner] - (explained[: -2 * OTHER_BEARING] + explained[2 * OTHER_BEARING :]) / 2
    best = int(np.argmax(explained[inner] + leads))
    is_clear = explained[inner][best] > max(LEAST_EXPLAINED, crossing) and leads[best] > LEAST_LEAD
    return float(bearings[inner][best]) if is_clear and broad.std() > LEAST_CONTRAST else None


def run_pieces(
    forecast: Forecast, camera: Perspective, bearing: float, rays: np.ndarray, rng: np.random.Generator
) -> list[Piece]:
    """The ground at these rays, from the back to the front."""
    shape, axes = rays.shape[1:], Aim(bearing).matrix.astype(np.float32)
    if bearing < camera.aim.yaw:
        axes[:, 0] *= -1  # so that the side of the road that the photo shows less of is always the right
    edges, along = _edges(camera) @ axes, rotate(axes.T, rays)

    def piece(lanes: np.ndarray, opacity: np.ndarray) -> Piece:
        sources = sources_of(rotate(axes, _into_the_photo(lanes, edges, rng)))
        return Piece(Box(0, 0, *shape), sources, np.zeros((*shape, 3), np.float32), opacity, SCALE)

    own = piece(along, np.ones(shape, np.float32))
    near, far = _in_frame(np.stack([np.cos(ANGLES), -np.sin(ANGLES)]), edges)
    shown = np.arctan(far) - np.arctan(near)
    if not (first := int(np.argmax(shown >= min(WELL_SEEN[0], WELL_SEEN[1] * shown.max())))):
        return [own]
    # The lanes before the first that is well seen would be a blur, so the left side is mirrored over them.
    x, y = along[:2]
    angles, aside = np.arctan2(np.abs(y), x), np.hypot(x, y)
    turned = angles * _squeeze(forecast, axes, first)
    kept = (angles > ANGLES[first]) | (read(forecast.known.astype(np.float32), sources_of(rays)) > 0.5)
    mirrored = np.stack([-aside * np.cos(turned), -aside * np.sin(turned), along[2]])
    return [own, piece(mirrored, np.minimum(distance_to(kept) / MIRROR_FADE, 1))]


def _ground(forecast: Forecast) -> np.ndarray:
    return forecast.known & (PITCHES < -FROM_HORIZON) & (forecast.subjects < 0.5)


def _by_lane(colours: np.ndarray, rays: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each lane's mean colour, and how many of the rays lie in it."""
    x, y, _ = rotate(axes.T, rays)
    lanes = (np.arctan2(-y, x) / np.pi * LANES).astype(int)
    counts = np.bincount(lanes, None, LANES)
    return np.stack([np.bincount(lanes, channel, LANES) / np.maximum(counts, 1) for channel in colours.T], 1), counts


def _squeeze(forecast: Forecast, axes: np.ndarray, first: int) -> float:
    """The factor on their angles that best gives the lanes up to `first` their own colours from the other side."""
    cells, most = _ground(forecast), math.pi / ANGLES[first] - 1
    means, counts = _by_lane(forecast.colour[cells], RAYS[:, cells], axes)
    seen, squeezes = counts > 0, np.minimum(SQUEEZES, most)

    def colours_at(angles: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(angles, ANGLES[seen], channel) for channel in means[seen].T], -1)

    replaced = ANGLES[: first + 1]
    apart = colours_at(math.pi - squeezes[:, None] * replaced) - colours_at(replaced)  # [squeeze, lane, RGB]
    strays = np.diff(apart, axis=1, append=0)  # edges that the mirror would add or lose, its own among them
    costs = np.sqrt((apart**2 + STRAY_COST * strays**2).mean((1, 2))) + SQUEEZE_COST * np.abs(np.log(squeezes))
    return float(squeezes[costs.argmin()])


def _edges(camera: Perspective) -> np.ndarray:
    """[edge, 3]: the inward normals of the frame's sides."""
    corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * (1 - INSET) * (camera.half_width, camera.half_height)
    corners = np.c_[corners, np.ones(4)] @ camera.aim.matrix.T
    return unit(np.cross(np.roll(corners, -1, 0), corners).T).T


def _in_frame(lanes: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far ahead each lane enters the photo, and leaves it. Lanes are [x and y, ...], and z runs with the road."""
    crossings = -np.tensordot(edges[:, :2] / (edges[:, 2:] + 1e-9), lanes, 1)
    near = np.maximum(crossings[edges[:, 2] >= 0].max(0), NEAREST * np.hypot(*lanes))
    return near, np.maximum(crossings[edges[:, 2] < 0].min(0, initial=np.inf), near)


def _into_the_photo(rays: np.ndarray, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each ray, one into the photo along its own lane. The lane is folded to and fro, so it has no joins."""
    near, far = _in_frame(rays[:2], edges)
    place, span = rays[2] / near, np.minimum(far / near, 1e4) + 1e-3
    folds = np.linspace(-1, 1, 5) + rng.uniform(-0.15, 0.15, 5) * (0, 1, 1, 1, 0)
    beside = 1 + np.minimum(span - 1, SOURCE_DEPTH) * np.interp(place, folds, (0, 1, 0.1, 0.8, 0))
    out, within = np.log(np.maximum(np.abs(place), 1)), np.log(span)  # a lane that leaves the frame turns back there
    turns = np.minimum(out / within, 1) + np.maximum(out - within, 0) / np.maximum(within, SHORTEST_FOLD)
    ahead = span ** np.abs((turns + 1) % 2 - 1)
    return np.stack([*rays[:2], near * np.where(np.abs(place) < 1, beside, ahead)]).astype(np.float32)
