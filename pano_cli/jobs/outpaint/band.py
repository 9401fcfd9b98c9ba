"""The band round the horizon: pieces of the photo from other bearings and distances, joined by graph cuts."""

import math
from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from pano_cli.jobs.outpaint.collar import COLLAR, reflect_outward
from pano_cli.jobs.outpaint.forecast import GRID, PITCHES, RAYS, Forecast
from pano_cli.jobs.outpaint.piece import Piece, draw_cells, draw_scales, matrices, read, sources_of, try_out
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import blur_where, dilate, distance_to, nearest_true, smooth_fill, spread
from pano_cli.sphere.rotation import Aim, rotate

COLOUR, OPEN, USABLE, USES, SKY = slice(0, 3), 3, 4, 5, 6  # the channels of the maps
MOVES = 160  # tried for each piece
PROBES = 100  # places where a move is tested: this many on its joins, and as many inside it
SLOT = 0.65  # of the photo's width
WIDEST_SLOT, WIDEST_OVERLAP = 56, 14  # cells
ZOOMS, STRETCHES = (0.6, 1.05), (0.7, 1.0)  # under 1 brings things nearer, or makes them taller
# Costs, in squared colour levels.
GUIDE_WEIGHT, UPRIGHT_IN_OPEN, REUSE, UNCOVERED, WORST_MISMATCH = 0.15, 500, 200, 1600, 3000
SUBJECT_USES = 6  # where a subject was, the plate is a repair, and is copied as unwillingly as if used this often
LEAST_HEIGHT, GROWTH = 30, 30  # cells: a lower photo is enlarged toward this, fully at that distance from it
SAME_SURFACE = 35  # colour levels: a smaller step at a join is levelled, and a larger one is an object's edge


class Band:
    def __init__(self, forecast: Forecast) -> None:
        self.forecast = forecast
        self.pieces: list[Piece] = []
        self.maps = np.dstack([forecast.colour, forecast.open])
        self.filled = reflect_outward(self.maps, forecast.known, COLLAR)
        # A reflection reverses a sky's gradient, or a vignette, into a halo. So the collar keeps only its detail.
        collar = self.filled & ~forecast.known & (PITCHES > 0) & (self.maps[..., OPEN] > 0.5)
        self.collar_tone = blur_where(
            forecast.colour[nearest_true(forecast.known)] - self.maps[..., COLOUR], collar, 1.0
        )
        self.collar_tone *= cv2.GaussianBlur(dilate(collar, 1) * ~forecast.known * np.float32(1), (0, 0), 0.5)[
            ..., None
        ]
        self.maps[..., COLOUR] += self.collar_tone
        self.fixed = dilate(forecast.known, 1)
        sky = smooth_fill(forecast.sky, forecast.known)
        self.source = np.dstack([self.maps, self.fixed, SUBJECT_USES * forecast.subjects, sky]).astype(np.float32)
        seen = forecast.known.sum(1) * np.cos(np.radians(PITCHES[:, 0]) * 0.9) ** 2
        self.row, self.row_weights = int(np.argmax(seen)), (seen / seen.max())[:, None] ** 1.5
        self.has_pole = bool(forecast.known[:8].any() or forecast.known[-8:].any())
        self.height, self.away = forecast.known.any(1).sum(), distance_to(forecast.known)[self.row]

    def _enlargement(self, column: int) -> float:
        """As a zoom. Copies of a telephoto view at its own size would be a thin line round an empty sphere."""
        return min(self.height / LEAST_HEIGHT, 1) ** min(self.away[column % GRID.width] / GROWTH, 1)

    def slots(self) -> Iterator[Box]:
        """The gaps, divided evenly. Each box reaches back into what is laid."""
        gaps = ~self.filled[self.row]
        stride = int(np.clip(self.forecast.known[self.row].sum() * SLOT, 8, WIDEST_SLOT))
        overlap = min(WIDEST_OVERLAP, stride // 3 + 2)
        for start in np.flatnonzero(gaps & ~np.roll(gaps, 1)):
            length = int(np.argmin(np.roll(gaps, -start)))
            edges = np.linspace(start, start + length, math.ceil(length / stride) + 1).round().astype(int).tolist()
            edges[-1] += overlap
            for left, right in pairwise(edges):
                yield Box(0, left - overlap, GRID.height, right - left + overlap)

    def choose(self, box: Box, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """The move that best continues what is laid and agrees with the generator, and its scale."""
        columns = _columns(box)
        bearings = (
            (draw_cells(self.forecast.known, MOVES, rng) % GRID.width + rng.random(MOVES)) / GRID.width * math.tau
        )
        cos, sin = -np.cos(bearings), -np.sin(bearings)
        zooms, stretches = (draw_scales(span, MOVES, rng) for span in (ZOOMS, STRETCHES))
        zooms *= self._enlargement(box.left + box.width // 2)
        if self.has_pole:  # only a pure turn keeps a pole in place
            zooms = stretches = np.ones(MOVES)
        across = zooms * rng.choice([-1, 1], MOVES)
        facing = Aim((box.left + box.width / 2) * 360 / GRID.width - 180).matrix.T
        moves = (matrices((cos * across, 0, sin), (0, zooms * stretches, 0), (-sin * across, 0, cos)) @ facing).astype(
            np.float32
        )

        filled = self.filled[:, columns]
        places = [
            draw_cells(mask * self.row_weights, PROBES, rng) for mask in (filled & ~self.fixed[:, columns], ~filled)
        ]
        at = np.concatenate(places)
        found = try_out(self.source, moves, RAYS[:, :, columns].reshape(3, -1)[:, at])
        difference = found[..., :USABLE] - self.maps[:, columns].reshape(-1, USABLE)[at]
        mismatch = np.minimum(
            np.einsum("mpc,mpc->mp", difference[..., COLOUR], difference[..., COLOUR]) / 3, WORST_MISMATCH
        )
        valid = found[..., USABLE] > 0
        joins = np.where(valid, mismatch, 3 * np.median(mismatch[:, :PROBES].mean(1)) + 150)[:, :PROBES].mean(1)
        inside = (
            GUIDE_WEIGHT * mismatch
            + UPRIGHT_IN_OPEN * np.minimum(difference[..., OPEN], 0) ** 2
            + REUSE * found[..., USES]
        )
        costs = joins + np.where(valid, inside, UNCOVERED)[:, PROBES:].mean(1)
        across_row = try_out(self.source, moves, RAYS[:, self.row, columns[3:]])[..., USABLE]
        costs += 1e5 * (1 - across_row).mean(1)  # a piece that falls short would leave a slit
        best = int(np.argmin(costs * rng.uniform(1, 1.1, MOVES)))
        return moves[best], float(zooms[best])

    def lay(self, box: Box, move: np.ndarray, scale: float) -> None:
        columns = _columns(box)
        sources = sources_of(rotate(move, RAYS[:, :, columns]))
        sources[..., 0] -= GRID.width * np.rint((sources[..., 0] - sources[self.row, box.width // 2, 0]) / GRID.width)
        old, new, filled = self.maps[:, columns], read(self.source, sources), self.filled[:, columns]
        valid = new[..., USABLE] > 0.5
        taken = valid & ~self.fixed[:, columns]
        taken[:, [0, 1, -2, -1]] &= ~filled[:, [0, 1, -2, -1]]  # so that the cut runs inside the box
        if not taken.any():
            return
        # The old must go on for a little past the cut, or the fade would show the bare gap.
        backed = cv2.erode(np.ascontiguousarray(filled).view(np.uint8), np.ones((1, 5), np.uint8)).view(bool)
        taken = _cut(old[..., COLOUR], backed, new[..., COLOUR], taken)
        difference = old[..., COLOUR] - new[..., COLOUR]
        join = valid & filled & dilate(taken, 1) & dilate(filled & ~taken, 1)
        correction = spread(difference, join * np.exp(-(difference**2).mean(2) / SAME_SURFACE**2))
        if self.has_pole:
            # With this much known, the generator's broad colours are better than a copy's.
            remaining = self.forecast.colour[:, columns] - new[..., COLOUR] - correction
            inward = np.minimum(distance_to(filled & ~taken) / 8, 1)[..., None]
            correction += 0.6 * inward * blur_where(remaining, taken, 12)
        if self.forecast.sky_colour is not None and (sky := valid & (new[..., SKY] > 0.6)).any():
            wanted = blur_where(self.forecast.sky_colour[:, columns] - new[..., COLOUR], sky, 1.5)
            correction += (wanted - correction) * np.clip(2 * new[..., SKY, None] - 0.4, 0, 1)
        correction *= np.clip((88 - np.abs(PITCHES)) / 12, 0, 1)[..., None]  # all columns meet at a pole
        # Over the gap a piece is opaque to its very edge, and the next fades in over it.
        opacity = cv2.GaussianBlur((taken | (dilate(taken, 2) & ~filled)).astype(np.float32), (0, 0), 0.6)
        self.pieces.append(Piece(box, sources, correction, opacity, scale))
        new[..., COLOUR] += correction
        self.maps[:, columns] = np.where(taken[..., None], new[..., :USABLE], old)
        self.filled[:, columns] |= taken
        self.source[:, np.rint(sources[self.row, taken[self.row], 0]).astype(int) % GRID.width, USES] += 1


def build_band(forecast: Forecast, rng: np.random.Generator) -> Band:
    band = Band(forecast)
    for box in list(band.slots()):
        band.lay(box, *band.choose(box, rng))
    return band


def _columns(box: Box) -> np.ndarray:
    return np.arange(box.left, box.left + box.width) % GRID.width


def _cut(old: np.ndarray, filled: np.ndarray, new: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The part of the offer to take, so that the join runs where old and new differ least."""
    used = np.flatnonzero(offered.any(1))
    rows = slice(max(used[0] - 2, 0), used[-1] + 3)
    masks = [cv2.UMat(mask[rows].astype(np.uint8, order="C") * 255) for mask in (filled, offered)]
    images = [cv2.UMat(np.ascontiguousarray(image[rows])) for image in (old, new)]
    cv2.detail.GraphCutSeamFinder("COST_COLOR_GRAD").find(images, [(0, 0), (0, 0)], masks)
    taken = np.zeros_like(offered)
    taken[rows] = masks[1].get() > 0
    return taken
