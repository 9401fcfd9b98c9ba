"""Sky and ground: a smooth base colour, and on it the photo's own sky or ground, slid along its plane."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from pano_cli.jobs.outpaint.band import COLOUR, OPENNESS, SKY_SHARE, Band
from pano_cli.jobs.outpaint.forecast import LEAFY, MOSTLY_LEAVES, PITCHES, RAYS, Forecast, is_leaf_coloured
from pano_cli.jobs.outpaint.layout import Layout
from pano_cli.jobs.outpaint.membrane import membrane
from pano_cli.jobs.outpaint.piece import Piece, draw_cells, draw_scales, matrices, read, sources_of, try_out
from pano_cli.jobs.outpaint.runs import run_pieces
from pano_cli.jobs.outpaint.unseen import (
    boards,
    ceiling_over,
    cirrus,
    daylight,
    film_grain,
    fractal,
    mottle,
    paving,
    plaster,
)
from pano_cli.jobs.outpaint.walls import Walls
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import blur_where, dilate, distance_to, smooth_fill
from pano_cli.sphere.charts import Chart, Stereographic
from pano_cli.sphere.rotation import Aim, rotate

SIDE, FOV = 96, 184  # of a cap's chart: cells and degrees
MOVES, PROBES, MOST_PIECES = 48, 100, 30
# For the sky (1) and the ground (-1). On a true plane, the photo's far ground would be stretched until it blurred.
SHRINKS = {1: (0.85, 1.7), -1: (1.0, 2.2)}
MOST_STRETCH = {1: 5, -1: 3.5}
GRAZING = 0.35  # the sine of the pitch below which the photo has too little detail to be copied at its own size
SQUEEZE, LEAF_SQUEEZE = 0.4, 0.8  # powers: how much of the foreshortening a copy keeps
HIGH = 0.77  # the sine of the pitch above which the generator shows only sky or ground
RIM = 2.5  # cells of the band whose colours a cap meets
UNDER_BAND = 5  # cells by which a cap reaches in behind the band
FEATHER = 3  # cells
COVERED, LEFT_BARE = 0.6, 0.01  # an opacity, and the share of a cap that may lack it
TOO_BARE = 0.3  # ground with more than this share uncovered is roughened all over
DETAIL, GLARE_DETAIL = 20, 2  # cells; broader changes of colour than this come from the base
FAINTEST_CLOUD = 1.5  # colour levels; a smoother sky has only glare to copy
OPEN_ENOUGH = 0.5, 0.8
ENOUGH_RIM = 0.05  # the share of the rim that must be sky or ground for a cap to follow it fully
WISPS = 0.7  # in feathers
SAMPLE_REACH = 8  # cells
# What may be copied.
LOWEST, MOST_REACH, LOWEST_SHARE = 2, 35, 0.3  # degrees from the horizon, and the share of the photo's reach from it
LEAST_CLEAN, SURE_SURFACE, LIKELY_SURFACE = 12, 0.8, 0.5  # cells, and the scene network's beliefs
LEAST_GROUND = 60  # cells; fewer would be stretched to a blur
STANDS_OUT, SAME_COLOUR, ALIKE = 2.5, 20, 60  # times the usual difference; and colour levels
LOWEST_LEAVES = 8  # degrees; lower trees are far away, and not overhead


@dataclass
class Cap:
    chart: Stereographic
    base: np.ndarray
    pieces: list[Piece]  # from the back to the front
    tone: np.ndarray  # added last
    pattern: Callable[[Chart], np.ndarray] | None = None  # gains, for what the photo cannot supply
    sample: Box | None = None  # a square of the grid that shows only this surface


class _Surface(NamedTuple):
    """The photo's sky or ground, on the grid."""

    colour: np.ndarray
    clean: np.ndarray
    sign: int
    detail: int  # cells; what is broader is not copied
    leafy: bool  # it is leaves overhead, which are not stretched as a plane would be


def build_cap(forecast: Forecast, band: Band, layout: Layout, sign: int, rng: np.random.Generator) -> Cap:
    """`sign` is 1 for the sky and -1 for the ground."""
    chart = Stereographic(SIDE, SIDE, FOV, aim=Aim(0, 90 * sign))
    rays = chart.grid()
    here = sources_of(rays)
    filled = read((band.filled & layout.band_zone(forecast.known)).astype(np.float32), here) > 0.5
    needed = (distance_to(~filled) < UNDER_BAND) & (rays[1] * sign > 0.03)
    indoors, clean = layout.indoors, _clean_cells(forecast, layout, sign)
    unseen = clean.sum() < (LEAST_GROUND if sign < 0 and layout.camera else LEAST_CLEAN)
    laid, rim = read(band.maps, here), filled & needed & (distance_to(~filled) < RIM)
    guess = _guess(forecast, band, layout, clean, unseen, rays)
    if isinstance(band, Walls) and indoors:  # a wall has its own colour, so only the photo's edge is to be met
        rim &= read((dilate(forecast.known, 2) & layout.beyond_walls(sign)).astype(np.float32), here) > 0.5
        laid[..., OPENNESS] = 1
    elif sign > 0 and (forecast.sky_colour is not None or (unseen and layout.camera and not indoors)):
        rim[:] = False
    if leafy := bool(sign > 0 and not indoors and clean.any() and np.median(forecast.sky[clean]) < SURE_SURFACE / 2):
        laid[..., OPENNESS] = 1
    base = guess + _levelling(guess, laid, rim, rays)
    run = []
    if sign < 0 and layout.camera and layout.run is not None:
        run = run_pieces(forecast, layout.camera, layout.run, rays, rng)
    if unseen:
        pattern = None if run else partial(_pattern_for(layout, sign), yaw=layout.yaw, rng=rng)
        return Cap(chart, base, run, np.zeros_like(base), pattern)
    cloud = np.percentile(np.abs(forecast.colour - blur_where(forecast.colour, clean, GLARE_DETAIL))[clean], 80)
    sunny, cloudless = sign > 0 and forecast.sky_colour is not None, sign > 0 and cloud < FAINTEST_CLOUD
    if sunny and cloudless:
        return Cap(chart, base, [], np.zeros_like(base), partial(film_grain, yaw=0, rng=rng))
    if run:
        return Cap(chart, base, run, np.zeros_like(base), None, _sample_of(clean))
    surface = _Surface(forecast.colour, clean, sign, GLARE_DETAIL if sunny or cloudless else DETAIL, leafy)
    pieces, painted, left_bare = _slid_pieces(surface, layout, base, rays, needed, rng)
    pattern = partial(mottle, yaw=layout.yaw, rng=rng) if sign < 0 and left_bare > TOO_BARE else None
    return Cap(chart, base, pieces[::-1], _levelling(painted, laid, rim, rays), pattern, _sample_of(clean))


def _pattern_for(layout: Layout, sign: int) -> Callable[..., np.ndarray]:
    if sign > 0:
        return plaster if layout.indoors else cirrus if layout.camera else film_grain
    return boards if layout.indoors else paving if layout.is_built else mottle


def _sample_of(clean: np.ndarray) -> Box:
    """The largest clean square, and of equals the one nearest the pole."""
    depth = cv2.distanceTransform(np.pad(clean, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    x, y = cv2.minMaxLoc(np.minimum(depth, SAMPLE_REACH) + np.abs(RAYS[1]))[3]
    reach = int(depth[y, x].clip(1, SAMPLE_REACH)) - 1
    return Box(y - reach, x - reach, 2 * reach + 1, 2 * reach + 1)


def _slid_pieces(
    surface: _Surface, layout: Layout, base: np.ndarray, rays: np.ndarray, needed: np.ndarray, rng: np.random.Generator
) -> tuple[list[Piece], np.ndarray, float]:
    """Pieces for what is `needed`, from the front to the back; the cap's colours then; and the share left bare."""
    colour, clean, sign, detail, _ = surface
    rows = np.flatnonzero(clean.any(1))
    means = (colour * clean[..., None]).sum(1)[rows] / clean.sum(1)[rows, None]
    gradient = np.polyfit(rows, means, 1, w=np.sqrt(clean.sum(1)[rows]))[0] if len(rows) > 2 else 0
    spots = RAYS.reshape(3, -1)[:, draw_cells(distance_to(~clean) * np.abs(RAYS[1]), MOVES * MOST_PIECES, rng)]
    source, pieces, todo = np.dstack([colour, clean]), [], needed.copy()
    painted, bare = np.zeros_like(base), np.ones_like(base)
    noise = fractal(SIDE, SIDE, -0.5, rng)
    wisps = WISPS * np.abs(noise / noise.std()) * (sign > 0 and not layout.indoors)  # a cut cloud is frayed
    for froms in np.split(spots, MOST_PIECES, 1):
        if todo.sum() <= LEFT_BARE * needed.sum():
            break
        move, scale = _choose(surface, froms, rays[:, todo], layout.yaw, rng)
        sources = sources_of(rotate(move, rays))
        new = read(source, sources)
        valid = (new[..., 3] > 0.5) & (rays[1] * sign > 0.02)
        opacity = cv2.GaussianBlur(np.clip((distance_to(~valid) - 0.5) / FEATHER - wisps, 0, 1), (0, 0), 0.8)
        if (shown := (opacity > 0.01) & dilate(todo, FEATHER)).any():
            box = Box.around(dilate(shown, 2))
            opacity *= cv2.blur(dilate(todo, FEATHER).astype(np.float32), (3, 3))
            # Only a piece's detail is kept, so that the sky's broad colours are not a patchwork. That means
            # taking out the way it pales toward the horizon, too.
            haze = (gradient * (sources[..., 1:].clip(rows[0], rows[-1]) - rows[0])).astype(np.float32)
            correction = base + blur_where(haze - new[..., COLOUR], valid, detail) - haze
            pieces.append(Piece(box, sources[box.slices], correction[box.slices], opacity[box.slices], scale))
            painted += bare * opacity[..., None] * (new[..., COLOUR] + correction)
            bare *= 1 - opacity[..., None]
            todo &= opacity < COVERED
    return pieces, painted + bare * base, todo.sum() / max(needed.sum(), 1)


def _guess(
    forecast: Forecast, band: Band, layout: Layout, clean: np.ndarray, unseen: bool, rays: np.ndarray
) -> np.ndarray:
    """A cap's broad colours. Overhead, the generator's are a mean of skies, ceilings and trees, so they come last."""
    heights, overhead = rays[1], rays[1].mean() > 0
    if overhead and forecast.sky_colour is not None:
        return read(forecast.sky_colour.astype(np.float32), sources_of(rays))
    by_place = forecast.known & layout.beyond_walls(1 if overhead else -1) & (forecast.subjects < 0.5)
    sample = clean | by_place if unseen else clean
    if layout.camera and sample.sum() >= LEAST_CLEAN and (layout.indoors or unseen):
        return np.full((*heights.shape, 3), np.median(forecast.colour[sample], 0), np.float32)
    if overhead and unseen and isinstance(band, Walls) and layout.indoors:
        return ceiling_over(band.bare_colour, heights)
    if overhead and unseen and layout.camera and not layout.indoors:
        highlights = float(np.percentile(forecast.colour[forecast.known], 95))
        return daylight(heights, highlights, forecast.colour[forecast.sky > LIKELY_SURFACE])
    return cv2.GaussianBlur(smooth_fill(read(forecast.colour, sources_of(rays)), np.abs(heights) > HIGH), (0, 0), 5)


def _clean_cells(forecast: Forecast, layout: Layout, sign: int) -> np.ndarray:
    """The photo's cells that show only sky, or only ground."""
    heights, indoors = PITCHES * sign, layout.indoors
    half = forecast.known & (heights > max(LOWEST, LOWEST_SHARE * min((heights * forecast.known).max(), MOST_REACH)))
    half[:, [0, -1]] = False
    if not half.any():
        return half
    surface = forecast.ground if sign < 0 else forecast.ceiling if indoors else forecast.sky + forecast.ceiling
    clean = half & (surface > (SURE_SURFACE if sign > 0 or indoors else LIKELY_SURFACE)) & (forecast.subjects < 0.5)
    if sign > 0 and not indoors and clean.sum() < LEAST_CLEAN:  # under trees, the photo's leaves go on overhead
        leaves = half & (forecast.contrast > LEAFY) & (forecast.subjects < 0.5) & (heights > LOWEST_LEAVES)
        colour = cv2.blur(forecast.colour, (3, 3))
        green = leaves & is_leaf_coloured(colour)
        if layout.is_built:  # brown is then timber or sandstone
            green &= colour[..., 1] > colour[..., 0]
        return green & (green.sum() > MOSTLY_LEAVES * leaves.sum())
    if clean.any() and (indoors or sign < 0):  # a lamp, a bench or the sea stands out from the nearest surface
        soft = cv2.GaussianBlur(forecast.colour, (0, 0), 1)
        nearest = clean & (heights >= np.median(np.broadcast_to(heights, clean.shape)[clean]))
        apart = np.linalg.norm(soft - np.median(soft[nearest], 0), axis=2)
        clean &= apart < STANDS_OUT * np.median(apart[nearest]) + SAME_COLOUR / forecast.dimness
    return half & ~dilate(forecast.known & ~clean, 1)


def _levelling(colour: np.ndarray, laid: np.ndarray, rim: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """What brings a cap's colours to meet the band, wherever the band ends in sky or ground."""
    step = laid[..., COLOUR] - colour
    openness = laid[..., [OPENNESS, SKY_SHARE]].max(-1)
    weights = rim * np.interp(openness, OPEN_ENOUGH, (0, 1))
    weights *= np.exp(-(step**2).mean(2) / ALIKE**2) + 0.05  # what is far off is more likely a roof or a bench
    trust = min(1.0, float(weights.sum() / (ENOUGH_RIM * rim.sum() + 0.05)))
    return trust * membrane(blur_where(step, weights > 0.1, 1), weights, rays)


def _choose(
    surface: _Surface, froms: np.ndarray, todo: np.ndarray, yaw: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The slide that covers most without blurring, and its scale. Slides never turn, so floor tiles stay aligned."""
    clean, sign = surface.clean.astype(np.float32), surface.sign
    sites, probes = (todo[:, draw_cells(np.abs(todo[1]) + 0.1, count, rng)] for count in (MOVES, PROBES))
    axes = Aim(yaw).matrix.astype(np.float32)
    height, froms, sites = np.abs(froms[1]), axes.T @ froms, axes.T @ sites
    across = draw_scales(SHRINKS[sign], MOVES, rng) * np.maximum(GRAZING / height, 1)
    along = across / (np.minimum(height / np.abs(sites[1]), 1) ** LEAF_SQUEEZE if surface.leafy else height**SQUEEZE)
    across, along = (scale * rng.choice([-1, 1], MOVES) for scale in (across, along))
    x, z = (froms[axis] / froms[1] - scale * sites[axis] / sites[1] for axis, scale in ((0, across), (2, along)))
    moves = axes @ matrices((across, x, 0), (0, 1, 0), (0, z, along)).astype(np.float32) @ axes.T
    distance = np.linalg.norm(moves @ probes, axis=1)
    scales = np.minimum(np.abs(along)[:, None] / distance**2, np.abs(across)[:, None] / distance)
    best = int(np.argmax((try_out(clean, moves, probes) * np.minimum(scales * MOST_STRETCH[sign], 1) ** 2).mean(1)))
    return moves[best], float(np.percentile(scales[best], 30))
