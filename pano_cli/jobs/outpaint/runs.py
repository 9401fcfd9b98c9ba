"""A road, a kerb or a strip of carpet runs on under the camera and behind it."""

import numpy as np

from pano_cli.jobs.outpaint.forecast import PITCHES, RAYS, Forecast
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.rotation import Aim, rotate, unit

LANES = 48  # that the ground is divided into, round a bearing
FROM_HORIZON = 4  # degrees; nearer to it lie hills and hedges
LEAST_CELLS = 120
LEAST_EXPLAINED, LEAST_LEAD = 0.6, 0.25  # of the ground's variance: by its lanes, and beyond what distance explains
LEAST_CONTRAST = 8  # colour levels between lanes
WELL_INSIDE = 0.25  # the sine of the angle from the frame to where the road vanishes
MOST_ASIDE = 0.42  # of half the field of view; any further, and one side of the road has too little ground to copy
INSET = 0.03  # of the frame
SOURCE_DEPTH = 0.9  # how far into the photo the ground is taken from, in distances of its near edge


def find_run(forecast: Forecast, camera: Perspective) -> float | None:
    """The bearing along which the ground's colours change least, if they do run toward a point in the photo."""
    cells = forecast.known & (PITCHES < -FROM_HORIZON) & (forecast.subjects < 0.5)
    if cells.sum() < LEAST_CELLS or (forecast.ground[cells] > 0.5).mean() < 0.3:
        return None
    rays, colours = RAYS[:, cells], forecast.colour[cells] - forecast.colour[cells].mean(0)
    bearings = [yaw for yaw in np.arange(-60.0, 60) if (_edges(camera) @ Aim(yaw).forward).min() > WELL_INSIDE]

    def explained(groups: np.ndarray) -> float:
        sums = np.array([np.bincount(groups, channel) for channel in colours.T])
        return float((sums**2 / np.maximum(np.bincount(groups), 1)).sum() / ((colours**2).sum() + 1))

    turned = (rotate(Aim(bearing).matrix.T, rays) for bearing in bearings)
    shares = [explained((np.arctan2(-y, x) / np.pi * LANES).astype(int)) for x, y, _ in turned]
    if max(shares, default=0) < max(LEAST_EXPLAINED, explained(np.nonzero(cells)[0]) + LEAST_LEAD):
        return None
    best = float(bearings[np.argmax(shares)])
    return best if colours.std() > LEAST_CONTRAST and abs(best - camera.aim.yaw) < MOST_ASIDE * camera.fov / 2 else None


def _edges(camera: Perspective) -> np.ndarray:
    """[edge, 3]: the inward normals of the frame's sides."""
    corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * (1 - INSET) * (camera.half_width, camera.half_height)
    corners = np.c_[corners, np.ones(4)] @ camera.aim.matrix.T
    return unit(np.cross(np.roll(corners, -1, 0), corners).T).T


def run_back(rays: np.ndarray, bearing: float, camera: Perspective, rng: np.random.Generator) -> np.ndarray:
    """For each ray, one into the photo along its own lane. The lane is folded to and fro, so it has no joins."""
    axis, edges = Aim(bearing).forward, _edges(camera)
    ahead = np.tensordot(axis, rays, 1)
    aside = rays - axis[:, None, None] * ahead
    near = (-np.tensordot(edges, aside, 1) / (edges @ axis)[:, None, None]).max(0)  # where the lane enters the photo
    folds = np.linspace(-1, 1, 5) + rng.uniform(-0.15, 0.15, 5) * (0, 1, 1, 1, 0)
    depths = np.interp(place := ahead / near, folds, 1 + SOURCE_DEPTH * np.array([0, 1, 0.1, 0.8, 0]))
    return (aside + axis[:, None, None] * near * np.where(np.abs(place) < 1, depths, np.abs(place))).astype(np.float32)
