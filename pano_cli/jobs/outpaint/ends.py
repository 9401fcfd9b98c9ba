"""A wall, a tower or a tree that leaves the top of the frame, carried on to an end."""

import cv2
import numpy as np

from pano_cli.jobs.outpaint.forecast import LEAFY
from pano_cli.jobs.outpaint.mosaic import Photo
from pano_cli.jobs.outpaint.one_offs import OPEN_SKY, standing_parts
from pano_cli.jobs.outpaint.unseen import fractal
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import dilate, local_contrast, smooth_fill
from pano_cli.pixels.segments import find_segments
from pano_cli.sphere.charts import Perspective, Shifted
from pano_cli.sphere.resample import resize

LEAST_SKY, STEEPEST = 0.03, 68  # of the photo; the pitch of its top, beyond which the zenith is too near
UNLIKE_SKY = 25  # colour levels
CORNICE_SHADE = 0.7
# In pixels of the classified view.
LOWEST, HIGHEST = 16, 30  # that a thing goes on; between them, as far as it is wide
SKY_ROUND = 16  # as wide as the collar, which would reflect the thing again
SIDE_ROWS, STRAIGHT = 12, 1.0  # in which a side is measured, and how far a built one strays from a line
CORNICE, RAGGED = 1.2, 4  # the dark line along a built top, and how far a crown's edge wanders


def carried_on(photo: Photo, rgb: np.ndarray, sky: np.ndarray) -> tuple[Photo, np.ndarray] | None:
    """The photo in a taller frame, and where the new rows are solid. That mask, `rgb` and `sky` share a small scale.

    None if nothing nears the top under open sky, or if the photo is steep or partly transparent.
    """
    camera, is_sky = photo.chart, ~dilate(sky < OPEN_SKY, 2)
    assert isinstance(camera, Perspective)
    is_steep = abs(camera.aim.pitch) + camera.span[1] / 2 > STEEPEST or abs(camera.aim.roll) > STEEPEST / 2
    if is_sky.mean() < LEAST_SKY or is_steep or photo.valid is not None:
        return None
    # The network's outlines are coarser than a roof's, so colour settles them.
    unlike = np.abs(rgb - smooth_fill(rgb.astype(np.float32), is_sky)).max(2) > UNLIKE_SKY
    solid = unlike & standing_parts(~is_sky)
    if not (is_near := solid[:SKY_ROUND].max(0)).any():
        return None
    heights, is_built = _outline(solid, rgb[: 2 * SIDE_ROWS])
    zoom = camera.width / len(heights)
    coarse_rows = int(heights.max()) + SKY_ROUND
    rows = round(coarse_rows * zoom)
    rise = np.arange(rows, 0, -1, dtype=np.float32)[:, None] - 0.5
    columns, reflected = _uprights(camera, rise)
    tops, built = (np.interp((columns + 0.5) / zoom - 0.5, range(len(row)), row) for row in (heights, is_built))
    noise = np.abs(fractal(rows, camera.width, -0.7, np.random.default_rng(0), 4))
    depth = tops * zoom - rise - (1 - built) * noise / noise.mean() * np.minimum(RAGGED * zoom, rise / 3)
    # A reflection joins with no seam, and keeps upright lines straight.
    thing = cv2.remap(
        photo.pixels, reflected, (rise - 0.5).repeat(camera.width, 1), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    thing = np.atleast_3d(thing) * np.where((depth < CORNICE * zoom) & (built == 1), CORNICE_SHADE, 1)[..., None]
    behind = smooth_fill(resize(photo.pixels, *sky.shape[::-1]).astype(np.float32), is_sky)
    behind = resize(np.atleast_3d(cv2.blur(behind[:1], (SKY_ROUND, 1))), camera.width, 1)
    added = quantise(behind + (thing - behind) * (share := depth.clip(0, 1))[..., None], photo.pixels.dtype)
    covered = depth > 0
    covered[-1] |= np.interp(columns[-1] / zoom, range(len(heights)), is_near) > 0
    valid = np.vstack([dilate(covered, round(SKY_ROUND * zoom)), np.ones(photo.pixels.shape[:2], bool)])
    taller = Shifted(camera.width, len(valid), camera.fov, shift=(0, rows / 2 / camera.least_density), aim=camera.aim)
    return Photo(np.vstack([added, photo.pixels]), taller, valid), resize(share, len(heights), coarse_rows) > 0.5


def _outline(solid: np.ndarray, top: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each column goes on, and whether it is built.

    Straight sides that lean together meet, as a roof's do, and others get a flat top. A ragged thing gets a crown.
    """
    heights, is_built = np.zeros((2, solid.shape[1]))
    for left, right in np.flatnonzero(np.diff(solid[0], prepend=False, append=False)).reshape(-1, 2):
        height, at = float(np.clip(right - left, LOWEST, HIGHEST)), np.arange(left, right) + 0.5
        middle = (left + right) // 2
        halves = (solid[:SIDE_ROWS, middle::-1], at - left), (solid[:SIDE_ROWS, middle:], right - at)
        sides = [(_slant(half), inward) for half, inward in halves if not half[0].all()]  # the rest leave the frame
        if all(slant is not None for slant, _ in sides) or not _is_tangled(top[:, left:right]):
            is_built[max(left - 1, 0) : right + 1] = 1
            limits = [inward / slant for slant, inward in sides if slant and slant > 0]
        else:
            radius = len(at) / max(len(sides), 1)
            limits = [min(height, 2 * radius) * np.sqrt(1 - (1 - inward / radius).clip(0) ** 2) for _, inward in sides]
        heights[left:right] = np.minimum.reduce([np.full(len(at), height), *limits])
    return heights, is_built


def _is_tangled(rgb: np.ndarray) -> bool:
    """Leaves and twigs are busy, and have no long straight edge."""
    rgb = np.ascontiguousarray(rgb)
    edges = find_segments(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), SIDE_ROWS)
    return bool(np.median(local_contrast(rgb)) > LEAFY and len(edges) <= rgb.shape[1] / HIGHEST)


def _slant(half: np.ndarray) -> float | None:
    """The columns by which a side moves outward in each row down, or None if it is not straight."""
    reaches, rows = np.pad(half, ((0, 0), (0, 1))).argmin(1), np.arange(len(half))
    line = np.polyfit(rows, reaches, 1)
    return float(line[0]) if reaches.all() and np.std(reaches - np.polyval(line, rows)) < STRAIGHT else None


def _uprights(camera: Perspective, rise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel, the x of its upright line: at the frame's top, and as far below that as the pixel is over."""
    right, up, ahead = camera.aim.matrix[1].tolist()  # the zenith, in the camera's frame
    focal, middle = camera.least_density, (camera.width - 1) / 2
    x, share = np.arange(camera.width, dtype=np.float32) - middle, rise / (focal * up - ahead * camera.height / 2)
    at_top = (x - share * focal * right) / (1 - share * ahead)
    return at_top + middle, 2 * at_top - x + middle
