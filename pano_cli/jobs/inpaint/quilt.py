"""The first draft of a hole: large pieces of the picture, laid from the rim inward where they fit the guide.

Small patches alone wash out into mush or repeat one spot; large pieces bring whole leaves, tiles and railings.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from pano_cli.jobs.inpaint.bond import Bond
from pano_cli.jobs.inpaint.guide import Guide
from pano_cli.jobs.inpaint.patches import any_in_patch
from pano_cli.jobs.inpaint.shifts import correlation
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import nearest_true, smooth_fill

SIDE, SIDES = 0.42, (14, 28)  # of a piece: as a share of the side of a square of the hole's area, and in pixels
TEXTURE_WEIGHT, DETAIL_WEIGHT = 1.5, 3.0  # beside one channel of colour
DISTANCE_COST, REUSE_COST = 1.0, 0.9  # added to a piece's cost, as shares: for each side's length, and for each use
STRAY_USES = 40  # what lies on a pattern is copied as unwillingly as if it had been used this often
BROAD_SIGMA = 0.9  # pixels: what is finer than this is detail
UNRELATED_DETAIL = 0.9  # how much of the cost of detail that is as strong, but not the same, is forgiven
COLOUR_FORGIVEN = 0.6  # the share of a difference in mean colour that costs nothing, since laying corrects it
LEAST_COST = 3  # squared colour levels, so that distance and reuse decide between perfect matches
EDGE_URGENCY, STRONG_EDGE = 0.5, 20  # for each colour level of detail, up to that many
DRAFT_TRUST = 0.5  # in pixels that were laid, beside 1 for real ones
Slices = tuple[slice, slice]


def quilt(
    image: np.ndarray, guide: Guide, missing: np.ndarray, wanted: np.ndarray, bond: Bond | None, adapt: float
) -> np.ndarray:
    """Draft the hole in `image`, in place. Returns each pixel's offset to its source, as (row, column)."""
    side = int(np.clip(SIDE * math.sqrt(np.count_nonzero(wanted)), *SIDES))
    while any_in_patch(missing, side).all():
        side -= 2
    draft = _Draft(guide, missing, wanted, side)
    if bond:
        draft.by_offset *= bond.costs
        draft.uses += STRAY_USES * bond.strays
    while draft.todo.any():
        block, seed = draft.next_block()
        draft.lay(block, draft.best_source(block), seed, adapt)
    image[missing] = quantise(draft.colour[missing], image.dtype)
    return draft.offsets[nearest_true(wanted)]


class _Draft:
    def __init__(self, guide: Guide, missing: np.ndarray, wanted: np.ndarray, side: int) -> None:
        self.side, self.todo, self.allowed = side, wanted.copy(), (~any_in_patch(missing, side)).view(np.uint8)
        blurred = cv2.GaussianBlur(guide.colour, (0, 0), BROAD_SIGMA)
        broad = np.dstack([blurred, guide.texture * TEXTURE_WEIGHT])
        self.source = guide.colour, broad - broad.mean((0, 1)), (guide.colour - blurred).mean(2)
        self.colour, self.broad, self.detail = (maps.copy() for maps in self.source)
        self.padded = [length + -length % 16 for length in missing.shape]  # a transform of a prime length is slow
        planes = *cv2.split(self.broad), self.detail, self.detail**2  # 6 × [y, x]
        self.spectra = [self._spectrum(plane) for plane in planes]
        self.means = self._box_mean(self.broad[..., :3])
        self.trust = (~missing).astype(np.float32)
        self.uses = np.zeros(missing.shape, np.float32)
        self.offsets = np.zeros((*missing.shape, 2), np.int32)
        taper = np.sqrt(np.sin((np.arange(side, dtype=np.float32) + 0.5) * np.pi / side))
        self.taper = np.outer(taper, taper) / taper.sum() ** 2
        self.energy = cv2.filter2D((self.broad**2).sum(2), -1, self.taper, anchor=(0, 0))
        rows, columns = (np.arange(-length, length, dtype=np.float32) for length in missing.shape)
        self.by_offset = 1 + DISTANCE_COST / side * np.hypot(rows[:, None], columns)  # from the middle

    def _box_mean(self, maps: np.ndarray) -> np.ndarray:
        return cv2.blur(maps, (self.side, self.side), anchor=(0, 0))

    def next_block(self) -> tuple[Slices, tuple[int, int]]:
        """Round the missing pixel that has most to go on, edges above all; and that pixel's place in the block."""
        side = self.side
        context = cv2.blur(self.trust * (1 + EDGE_URGENCY * np.minimum(np.abs(self.detail), STRONG_EDGE)), (side, side))
        seed = np.array(cv2.minMaxLoc(context, self.todo.view(np.uint8))[3][::-1])
        corner = np.maximum(seed - side // 2, 0)
        inward = np.argwhere(self.todo[_square(corner, side)]).mean(0) + corner - seed
        middle = seed + inward.clip(-side // 4, side // 4)
        corner = (middle - side / 2).astype(int).clip(0, np.array(self.todo.shape) - side)
        return _square(corner, side), tuple(seed - corner)

    def best_source(self, block: Slices) -> Slices:
        """Broad colour and texture are compared all over the block, and detail only where some is known.

        The weighted squared difference is expanded as own² − 2·own·theirs + theirs², so that each term is a
        correlation. `costs` is [y, x], for the piece with its corner there.
        """
        firm = self.trust[block] * self.taper  # [side, side]
        firm /= max(float(firm.sum()), 1e-6)
        broad, detail = self.broad[block], self.detail[block]  # [side, side, RGB + texture] and [side, side]
        kernels = [*(-2 * self.taper * plane for plane in cv2.split(broad)), -2 * DETAIL_WEIGHT * firm * detail]
        own = float((firm * detail**2).sum())
        costs = self._correlate(self.spectra[:-1], kernels) + self.energy
        costs += float((self.taper[..., None] * broad**2).sum()) + DETAIL_WEIGHT * own
        # Unrelated detail would otherwise always lose to no detail at all.
        theirs = np.maximum(self._correlate(self.spectra[-1:], [DETAIL_WEIGHT * firm]), 0)
        costs += theirs - UNRELATED_DETAIL * math.sqrt(DETAIL_WEIGHT * own) * np.sqrt(theirs)
        apart = cv2.subtract(self.means, broad[..., :3].mean((0, 1), dtype=float)[None])
        costs -= cv2.transform(apart * apart, np.full((1, 3), COLOUR_FORGIVEN))
        (height, width), (top, left) = costs.shape, (at.start for at in block)
        costs = (np.maximum(costs, 0) + LEAST_COST) * self.by_offset[height - top :, width - left :][:height, :width]
        costs *= 1 + REUSE_COST * self._box_mean(self.uses)
        return _square(cv2.minMaxLoc(costs, self.allowed)[2][::-1], self.side)

    def _spectrum(self, plane: np.ndarray) -> np.ndarray:
        padded = np.zeros(self.padded, np.float32)
        padded[: len(plane), : plane.shape[1]] = plane
        return cv2.dft(padded, padded, nonzeroRows=len(plane))

    def _correlate(self, spectra: list[np.ndarray], kernels: list[np.ndarray]) -> np.ndarray:
        """The sum of some of the planes, each correlated with its kernel."""
        pairs = zip(spectra, map(self._spectrum, kernels), strict=True)
        return correlation(pairs)[: len(self.todo), : self.todo.shape[1]]

    def lay(self, block: Slices, source: Slices, seed: tuple[int, int], adapt: float) -> None:
        """Only the middle is kept: the margin was there to be compared."""
        margin = self.side // 4
        core = np.zeros((self.side, self.side), bool)
        core[
            tuple(
                slice(margin if at.start else 0, -margin if at.stop < size else None)
                for at, size in zip(block, self.todo.shape, strict=True)
            )
        ] = True
        core[seed] = True
        new = self.todo[block] & core
        colour, broad, detail = (maps[source] for maps in self.source)
        shift = adapt * smooth_fill(self.colour[block] - colour, self.trust[block] > 0)
        self.colour[block][new] = (colour + shift)[new]
        self.broad[block][new, :3] = (broad[..., :3] + shift)[new]
        self.detail[block][new] = detail[new]
        self.offsets[block][new] = source[0].start - block[0].start, source[1].start - block[1].start
        self.trust[block][new] = DRAFT_TRUST
        self.uses[source] += new
        self.todo[block] &= ~new


def _square(corner: np.ndarray | Sequence[int], side: int) -> Slices:
    return slice(corner[0], corner[0] + side), slice(corner[1], corner[1] + side)
