"""The band round the horizon: pieces of the photo from other bearings and distances, joined by graph cuts."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pano_cli.jobs.outpaint.collar import COLLAR, TALLEST, reflect_outward
from pano_cli.jobs.outpaint.forecast import GRID, PITCHES, RAYS, Forecast
from pano_cli.jobs.outpaint.piece import Piece, draw_cells, draw_scales, matrices, read, sources_of, try_out
from pano_cli.jobs.outpaint.room import Room
from pano_cli.jobs.outpaint.stretching import meet_ground, meet_skyline
from pano_cli.pixels.box import Box
from pano_cli.pixels.filters import blur_where, dilate, distance_to, nearest_true, smooth_fill, spread
from pano_cli.sphere.rotation import Aim, rotate

COLOUR, OPENNESS, SKY_SHARE, USES = slice(0, 3), 3, 4, 5  # the channels of the maps; only the source has the last
MOVES = 160  # tried for each piece
LUCK = 1.1  # costs are multiplied by up to this, so that seeds differ
PROBES = 100  # places where a move is tested: this many on its joins, and as many inside it
SLOT = 1.0  # of the photo's width
NARROWEST_SLOT, WIDEST_SLOT, WIDEST_OVERLAP = 8, 50, 14  # cells
POLAR = 8  # cells from a pole, within which pieces may only turn
TONED_UP_TO = 76, 88  # degrees of pitch between which corrections fade, since all columns meet at a pole
PAST_THE_EAVES = 4  # degrees, so that their straight edge cuts the band
LOW_FIRST = 0.9  # how strongly the row that pieces are fitted along is drawn to the horizon
ZOOMS, STRETCHES = (0.6, 1.05), (0.7, 1.0)  # under 1 brings things nearer, or makes them taller
# Costs, in squared colour levels.
GUIDE_WEIGHT, UPRIGHT_IN_OPEN, REUSE, UNCOVERED, UNJOINED, WORST_MISMATCH = 0.15, 500, 200, 1600, 150, 3000
SUBJECT_USES = 6  # where a subject was, the plate is a repair, and is copied as unwillingly as if used this often
LEAST_HEIGHT = 30  # cells: copies of a lower photo are enlarged to this
BROAD, BROAD_SHARE = 9, 0.55  # cells; and how much of what is broader comes from the generator
BROAD_FROM = 8  # cells from a join
SAME_SURFACE = 35  # colour levels: a smaller step at a join is levelled, and a larger one is an object's edge
ONLY_SKY = 0.9  # of a cell


class Offer(NamedTuple):
    moves: np.ndarray
    scales: np.ndarray
    usable: np.ndarray  # the cells that they may copy
    costs: np.ndarray | float = 0


class Band:
    SLIT = 1e5  # the cost of a piece that falls short

    def __init__(self, forecast: Forecast, is_built: bool, eaves: Room | None = None) -> None:
        self.forecast, self.is_built, self.reach = forecast, is_built, COLLAR if eaves is None else TALLEST
        self.pieces: list[Piece] = []
        self.maps = np.dstack([forecast.colour, forecast.open, smooth_fill(forecast.sky, forecast.known)])
        self.filled = reflect_outward(self.maps, forecast.known, COLLAR)
        if eaves is not None:
            walled = _mostly(self.maps[forecast.known.argmax(0), range(GRID.width), OPENNESS] < 0.5)
            under = (PITCHES > 0) & (eaves.edges()[1] + PAST_THE_EAVES > PITCHES)
            self.filled |= reflect_outward(self.maps, forecast.known, TALLEST) & under & walled
        # A reflection reverses a sky's gradient, or a vignette, into a halo. So the collar keeps only its detail.
        collar = self.filled & ~forecast.known & (PITCHES > 0) & (self.maps[..., OPENNESS] > 0.5)
        tone = blur_where(forecast.colour[nearest_true(forecast.known)] - self.maps[..., COLOUR], collar, 1.0)
        outside = cv2.GaussianBlur(dilate(collar, 1) * ~forecast.known * np.float32(1), (0, 0), 0.5)
        self.collar_tone = tone * outside[..., None]
        self.maps[..., COLOUR] += self.collar_tone
        self.fixed = dilate(forecast.known, 1)
        self.source = np.dstack([self.maps, SUBJECT_USES * forecast.subjects]).astype(np.float32)
        seen = forecast.known.sum(1) * np.cos(np.radians(PITCHES[:, 0]) * LOW_FIRST) ** 2
        self.row, self.row_weights = int(np.argmax(seen)), (seen / seen.max())[:, None] ** 1.5
        self.has_pole = bool(forecast.known[:POLAR].any() or forecast.known[-POLAR:].any())
        self.may_stretch = not self.has_pole
        # Copies of a telephoto view at its own size would be a thin line round an empty sphere.
        self.zoom = min(forecast.known.any(1).sum() / LEAST_HEIGHT, 1)

    @property
    def sky(self) -> np.ndarray:
        """Each cell's share of it, in what is laid or else in the caps."""
        return np.where(self.filled, self.maps[..., SKY_SHARE], PITCHES > 0).astype(np.float32)

    def slots(self) -> Iterator[Box]:
        """The gaps, divided evenly. Each box reaches back into what is laid."""
        gaps = ~self.filled[self.row]
        stride = int(np.clip(self.forecast.known[self.row].sum() * SLOT / self.zoom, NARROWEST_SLOT, WIDEST_SLOT))
        overlap = min(WIDEST_OVERLAP, stride // 3 + 2)
        for start in np.flatnonzero(gaps & ~np.roll(gaps, 1)):
            length = int(np.argmin(np.roll(gaps, -start)))
            spans = list(divided(int(start), length, stride, overlap))
            # The last piece has two neighbours to suit, and suits them worst, so it goes furthest from the photo.
            for left, right in sorted(spans, key=lambda span: min(span[0] - spans[0][0], spans[-1][1] - span[1])):
                yield Box(0, left - overlap, GRID.height, right - left + overlap)
        if self.zoom < 0.5:  # and one stands behind the photo itself
            yield Box(0, (GRID.width - stride) // 2, GRID.height, stride)

    def offers(self, box: Box, rng: np.random.Generator) -> Iterator[Offer]:
        columns = draw_cells(self.forecast.known, MOVES, rng) % GRID.width
        bearings = (columns + rng.random(MOVES)) / GRID.width * math.tau
        cos, sin = -np.cos(bearings), -np.sin(bearings)
        zooms, stretches = (draw_scales(span, MOVES, rng) for span in (ZOOMS, STRETCHES))
        zooms *= self.zoom
        if self.has_pole:  # only a pure turn keeps a pole in place
            zooms = stretches = np.ones(MOVES)
        across = zooms * rng.choice([-1, 1], MOVES)
        facing = Aim((box.left + box.width / 2) * 360 / GRID.width - 180).matrix.T
        moves = matrices((cos * across, 0, sin), (0, zooms * stretches, 0), (-sin * across, 0, cos)) @ facing
        yield Offer(moves.astype(np.float32), zooms, self.fixed)

    def fill(self, box: Box, rng: np.random.Generator) -> None:
        """Lays the offered move that best continues what is laid and agrees with the generator."""
        columns = _columns(box)
        filled, weights = self.filled[:, columns], np.broadcast_to(self.row_weights, self.filled.shape)[:, columns]
        at = np.concatenate([draw_cells(m * weights, PROBES, rng) for m in (filled & ~self.fixed[:, columns], ~filled)])
        judged = [
            (self._costs(offer, columns, at) * rng.uniform(1, LUCK, MOVES), offer) for offer in self.offers(box, rng)
        ]
        if judged:
            costs, offer = min(judged, key=lambda pair: pair[0].min())
            self._lay(box, offer.moves[costs.argmin()], float(offer.scales[costs.argmin()]), offer.usable)

    def _costs(self, offer: Offer, columns: np.ndarray, at: np.ndarray) -> np.ndarray:
        """`at` is the probes on the joins, and then those inside. Arrays are [move, probe]."""
        source = np.dstack([self.source, offer.usable])
        found = try_out(source, offer.moves, RAYS[:, :, columns].reshape(3, -1)[:, at])
        difference, valid = found[..., :USES] - self.maps[:, columns].reshape(-1, USES)[at], found[..., -1] > 0
        mismatch = np.minimum((difference[..., COLOUR] ** 2).mean(2) * self.forecast.dimness**2, WORST_MISMATCH)
        unjoined = 3 * np.median(mismatch[:, :PROBES].mean(1)) + UNJOINED
        inside = GUIDE_WEIGHT * mismatch + UPRIGHT_IN_OPEN * np.minimum(difference[..., OPENNESS], 0) ** 2
        inside = np.where(valid, inside + REUSE * found[..., USES], UNCOVERED)[:, PROBES:].mean(1)
        short = 1 - try_out(source, offer.moves, RAYS[:, self.row, columns[3:]])[..., -1].mean(1)
        return np.where(valid, mismatch, unjoined)[:, :PROBES].mean(1) + inside + self.SLIT * short + offer.costs

    def _stretched(self, columns: np.ndarray, move: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """The rays along which a piece meets what is laid."""
        rays, maps, filled = RAYS[:, :, columns], self.maps[:, columns], self.filled[:, columns]
        if not self.is_built:  # a roof may stand over its neighbour, but a hill has no steps
            theirs = read(np.dstack([self.source[..., SKY_SHARE], usable]), sources_of(rotate(move, rays)))
            rays = meet_skyline(rays, maps[..., SKY_SHARE], filled, *cv2.split(theirs))
        laid = np.dstack([maps[..., COLOUR], filled & ~self.fixed[:, columns]])
        return meet_ground(rays, move, laid, np.dstack([self.source[..., COLOUR], usable]))

    def _lay(self, box: Box, move: np.ndarray, scale: float, usable: np.ndarray) -> None:
        columns = _columns(box)
        rays = self._stretched(columns, move, usable) if self.may_stretch else RAYS[:, :, columns]
        sources = sources_of(rotate(move, rays))
        sources[..., 0] -= GRID.width * np.rint((sources[..., 0] - sources[self.row, box.width // 2, 0]) / GRID.width)
        old, new, filled = self.maps[:, columns], read(self.source, sources), self.filled[:, columns]
        valid = read(usable.astype(np.float32), sources) > 0.5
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
            inward = np.minimum(distance_to(filled & ~taken) / BROAD_FROM, 1)[..., None]
            correction += BROAD_SHARE * inward * blur_where(remaining, taken, BROAD)
        if self.forecast.sky_colour is not None:  # a copy's sky is replaced down to the skyline, and its glare with it
            wanted = self.forecast.sky_colour[:, columns] - new[..., COLOUR]
            wanted = smooth_fill(wanted, valid & (new[..., SKY_SHARE] > ONLY_SKY))  # land lit to it would be mist
            share = toned_as_sky(new[..., SKY_SHARE]) * (PITCHES > -1)
            correction += (wanted - correction) * share[..., None]
        correction *= np.interp(np.abs(PITCHES), TONED_UP_TO, (1, 0)).astype(np.float32)[..., None]
        # Over the gap a piece is opaque to its very edge, and the next fades in over it.
        opacity = cv2.GaussianBlur((taken | (dilate(taken, 2) & ~filled)).astype(np.float32), (0, 0), 0.6)
        self.pieces.append(Piece(box, sources, correction, opacity, scale))
        new[..., COLOUR] += correction
        merged = np.where(taken[..., None], new[..., :USES], old)
        self.maps[:, columns] = merged
        self.filled[:, columns] |= taken
        self.source[:, np.rint(sources[self.row, taken[self.row], 0]).astype(int) % GRID.width, USES] += 1

    def build(self, rng: np.random.Generator) -> None:
        for box in list(self.slots()):
            self.fill(box, rng)


def divided(start: int, length: int, widest: int, beyond: int = 0) -> Iterator[tuple[int, int]]:
    """Equal spans, which share out any cells `beyond` the end."""
    ends = np.linspace(start, start + length + beyond, math.ceil(length / widest) + 1)
    return pairwise(ends.round().astype(int).tolist())


def toned_as_sky(share: np.ndarray) -> np.ndarray:
    """How much of a change to the sky a cell takes: all of it if half is sky, so that it reaches the skyline."""
    return np.clip(4 * share - 1, 0, 1)


def _mostly(ring: np.ndarray) -> np.ndarray:
    """Whether most of the seven columns round each one are true."""
    return np.mean([np.roll(ring, step) for step in range(-3, 4)], 0) > 0.5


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
