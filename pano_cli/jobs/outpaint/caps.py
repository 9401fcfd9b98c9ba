"""Sky and ground: a smooth base colour, and on it the photo's own sky or ground, slid along its plane."""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.outpaint.band import COLOUR, OPEN, Band
from pano_cli.jobs.outpaint.forecast import PITCHES, RAYS, Forecast
from pano_cli.jobs.outpaint.membrane import membrane
from pano_cli.jobs.outpaint.piece import Piece, draw_cells, draw_scales, matrices, read, sources_of, try_out
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import blur_where, dilate, distance_to, local_contrast, smooth_fill
from pano_cli.sphere.charts import Stereographic
from pano_cli.sphere.rotation import Aim, rotate

MOVES, PROBES, MOST_PIECES = 48, 100, 30
# For the sky (1) and the ground (-1). On a true plane, the photo's far ground would be stretched until it blurred.
SHRINKS = {1: (0.85, 1.7), -1: (1.0, 2.2)}
MOST_STRETCH = {1: 5, -1: 3.5}
HIGH = 0.77  # the sine of the pitch above which the generator shows only sky or ground
RIM = 2.5  # cells of the band whose colours a cap meets
UNDER_BAND = 5  # cells by which a cap reaches in behind the band
FEATHER = 3  # cells
DETAIL, GLARE_DETAIL = 20, 2  # cells; broader changes of colour than this come from the base
FAINTEST_CLOUD = 1.5  # colour levels; a smoother sky has only glare to copy
LEAFY = 0.4  # the contrast above which what is overhead is foliage, which lies on no plane
LOWEST_LEAVES = 8  # degrees; lower trees are far away, and not overhead


@dataclass
class Cap:
    chart: Stereographic
    base: np.ndarray
    pieces: list[Piece]  # from the back to the front
    tone: np.ndarray  # added last
    sample: Box | None = None  # a square of the grid that shows only this surface


def build_cap(forecast: Forecast, band: Band, sign: int, rng: np.random.Generator) -> Cap:
    """`sign` is 1 for the sky and -1 for the ground."""
    chart = Stereographic(96, 96, 184, aim=Aim(0, 90 * sign))
    rays = chart.grid()
    here = sources_of(rays)
    filled = read(band.filled.astype(np.float32), here) > 0.5
    needed = (distance_to(~filled) < UNDER_BAND) & (rays[1] * sign > 0.03)
    clean, enough = _clean_cells(forecast, sign)
    guess = forecast.sky_colour if sign > 0 and forecast.sky_colour is not None else forecast.colour
    guess = cv2.GaussianBlur(smooth_fill(read(guess.astype(np.float32), here), rays[1] * sign > HIGH), (0, 0), 5)
    laid, rim = read(band.maps, here), filled & needed & (distance_to(~filled) < RIM)
    base = guess + _levelling(guess, laid, rim, rays, enough)
    if clean.sum() < 12:
        return Cap(chart, base, [], np.zeros_like(base))
    source = np.dstack([forecast.colour, clean])
    cloud = np.percentile(np.abs(forecast.colour - blur_where(forecast.colour, clean, GLARE_DETAIL))[clean], 80)
    detail = GLARE_DETAIL if sign > 0 and (forecast.sky_colour is not None or cloud < FAINTEST_CLOUD) else DETAIL
    rows = np.flatnonzero(clean.any(1))
    means = (forecast.colour * clean[..., None]).sum(1)[rows] / clean.sum(1)[rows, None]
    gradient = np.polyfit(rows, means, 1, w=np.sqrt(clean.sum(1)[rows]))[0] if len(rows) > 2 else 0
    leafy = sign > 0 and np.median(forecast.contrast[clean]) > LEAFY
    spots = RAYS.reshape(3, -1)[:, draw_cells(distance_to(~clean) * np.abs(RAYS[1]), MOVES * MOST_PIECES, rng)]
    pieces, todo = [], needed.copy()
    painted, bare = np.zeros_like(base), np.ones_like(base)
    for froms in np.split(spots, MOST_PIECES, 1):
        if todo.sum() <= 0.01 * needed.sum():
            break
        move, scale = _choose(clean.astype(np.float32), froms, rays[:, todo], sign, leafy, rng)
        sources = sources_of(rotate(move, rays))
        new = read(source, sources)
        valid = (new[..., 3] > 0.5) & (rays[1] * sign > 0.02)
        opacity = cv2.GaussianBlur(np.clip((distance_to(~valid) - 0.5) / FEATHER, 0, 1), (0, 0), 0.8)
        if (shown := (opacity > 0.01) & dilate(todo, FEATHER)).any():
            box = Box.around(dilate(shown, 2))
            opacity *= cv2.blur(dilate(todo, FEATHER).astype(np.float32), (3, 3))
            # Only a piece's detail is kept, so that the sky's broad colours are not a patchwork. That means
            # taking out the way it pales toward the horizon, too.
            haze = (gradient * (sources[..., 1:].clip(rows[0], rows[-1]) - rows[0])).astype(np.float32)
            correction = blur_where(base - new[..., COLOUR] + haze, valid, detail) - haze
            pieces.append(Piece(box, sources[box.slices], correction[box.slices], opacity[box.slices], scale))
            painted += bare * opacity[..., None] * (new[..., COLOUR] + correction)
            bare *= 1 - opacity[..., None]
            todo &= opacity < 0.6
    depth = cv2.distanceTransform(np.pad(clean, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    x, y = cv2.minMaxLoc(np.minimum(depth, 8) + np.abs(RAYS[1]))[3]
    reach = int(depth[y, x].clip(1, 8)) - 1
    return Cap(
        chart,
        base,
        pieces[::-1],
        _levelling(painted + bare * base, laid, rim, rays, enough),
        Box(y - reach, x - reach, 2 * reach + 1, 2 * reach + 1),
    )


def _clean_cells(forecast: Forecast, sign: int) -> tuple[np.ndarray, float]:
    """The photo's cells that show only sky, or only ground, and the openness that counts as enough in this photo."""
    heights = PITCHES * sign
    half = forecast.known & (heights > max(2, 0.3 * min((heights * forecast.known).max(), 35)))
    half[:, [0, -1]] = False
    if not half.any():
        return half, 1.0
    best = np.percentile(forecast.open[half], 95)
    if sign > 0 and (half & (forecast.sky > 0.8)).sum() >= 6:  # clouds and all
        return half & ~dilate(forecast.known & (forecast.sky < 0.8), 1), 0.6
    expected = np.median(forecast.contrast[(heights[:, 0] > 35) & (heights[:, 0] < 60)])
    if sign > 0 and best < 0.5 and expected > 0.8 * LEAFY:  # under trees, the leaves in the photo go on overhead
        leaves = half & (forecast.contrast > LEAFY) & (forecast.subjects < 0.5) & (heights > LOWEST_LEAVES)
        is_leaf_coloured = forecast.colour[..., 1] > forecast.colour[..., 2] + 2  # green or brown, not grey or blue
        return leaves & (is_leaf_coloured[leaves].sum() > 0.6 * leaves.sum()), 0.01
    enough = max(0.7 * best, 0.12)
    clean = half & (forecast.open > enough) & (forecast.contrast < expected + 0.5)
    clean &= forecast.subjects < 0.5
    if clean.any():  # a curtain or a sofa stands out from the surface that most cells show
        soft = cv2.GaussianBlur(forecast.colour, (0, 0), 1)
        apart = np.linalg.norm(soft - np.median(soft[clean], 0), axis=2)
        clean &= apart < 2.5 * np.median(apart[clean]) + 20
    return half & ~dilate(forecast.known & ~clean, 1), float(enough)


def _levelling(colour: np.ndarray, laid: np.ndarray, rim: np.ndarray, rays: np.ndarray, enough: float) -> np.ndarray:
    """What brings a cap's colours to meet the band, wherever the band ends in sky or ground."""
    step, openness = laid[..., COLOUR] - colour, np.minimum(laid[..., OPEN] / enough, 1)
    # Glare and cloud are smooth and not far from that colour, and must be met too.
    alike = np.exp(-(step**2).mean(2) / 45**2) * (local_contrast(laid[..., COLOUR].copy()) < 0.45) * (openness > 0.4)
    weights = rim * np.maximum(5 * openness - 4, alike)
    return min(1.0, float(20 * weights.sum() / (rim.sum() + 1))) * membrane(
        blur_where(step, weights > 0.1, 1), weights, rays
    )


def _choose(
    clean: np.ndarray, froms: np.ndarray, todo: np.ndarray, sign: int, leafy: bool, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The slide that covers most without blurring, and its scale. Slides never turn, so floor tiles stay aligned."""
    sites, probes = (todo[:, draw_cells(np.abs(todo[1]) + 0.1, count, rng)] for count in (MOVES, PROBES))
    height = np.abs(froms[1])
    across = draw_scales(SHRINKS[sign], MOVES, rng) * np.maximum(0.35 / height, 1)
    along = across / (np.minimum(height / np.abs(sites[1]), 1) ** 0.8 if leafy else height**0.4)
    across, along = (scale * rng.choice([-1, 1], MOVES) for scale in (across, along))
    x, z = (froms[axis] / froms[1] - scale * sites[axis] / sites[1] for axis, scale in ((0, across), (2, along)))
    moves = matrices((across, x, 0), (0, 1, 0), (0, z, along)).astype(np.float32)
    distance = np.linalg.norm(moves @ probes, axis=1)
    scales = np.minimum(np.abs(along)[:, None] / distance**2, np.abs(across)[:, None] / distance)
    best = int(np.argmax((try_out(clean, moves, probes) * np.minimum(scales * MOST_STRETCH[sign], 1) ** 2).mean(1)))
    return moves[best], float(np.percentile(scales[best], 30))
