"""A field of overlapping patches over a hole, each of which points at a patch of the known picture."""

from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pano_cli.jobs.inpaint.division import Borrowing, Division
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import enlarged, nearest_true

SIZE = 8
ADAPT = 0.8  # the share of a patch's difference in mean colour that is corrected when it is copied
COHERENCE = 0.92  # a patch's cost is multiplied by this for each neighbour that shares its offset
SLIDES = 3  # tries along its line, for a patch that is on one
SIDES = (0, 1), (1, 0), (0, -1), (-1, 0)
CACHED_PIXELS = 50_000  # that are voted on at once
CHANNEL_MEANS = np.tile(np.eye(3, dtype=np.float32), (SIZE * SIZE, 1)) / SIZE**2


def any_in_patch(mask: np.ndarray, size: int = SIZE) -> np.ndarray:
    """For each corner, whether the patch there touches the mask or leaves the picture."""
    kernel, border = np.ones((size, size), np.uint8), cv2.BORDER_CONSTANT
    return cv2.dilate(mask.view(np.uint8), kernel, anchor=(0, 0), borderType=border, borderValue=[1]).view(bool)


def _patches(image: np.ndarray, corners: np.ndarray, size: int = SIZE) -> np.ndarray:
    """The squares with these (row, column) corners, each flattened: [patch, size·size·channel]."""
    channels = image.shape[2]
    windows = sliding_window_view(image.reshape(len(image), -1), (size, size * channels))
    return windows[corners[:, 0], corners[:, 1] * channels].reshape(len(corners), size * size * channels)


class Field:
    def __init__(self, wanted: np.ndarray, missing: np.ndarray, stride: int, division: Division | None = None) -> None:
        self.stride, self.usable = stride, ~any_in_patch(missing)
        touching = any_in_patch(wanted)[: 1 - SIZE : stride, : 1 - SIZE : stride]
        self.cells = np.argwhere(touching)  # [patch, 2], as rows and columns of the lattice
        self.index = np.full(touching.shape, -1, np.int32)  # [lattice row, lattice column] => patch
        self.index[touching] = np.arange(len(self.cells))
        self.corners = self.cells * stride  # [patch, 2], in pixels, as are the sources
        self.sources = np.zeros_like(self.corners)
        self.borrowing = Borrowing(division, self.corners, len(wanted)) if division else None

    def follow(self, offsets: np.ndarray) -> None:
        """Start from an offset for each pixel. A patch whose own leads nowhere takes the nearest usable place."""
        led_to = self.corners + offsets[tuple((self.corners + SIZE // 2).T)]
        rows, columns = led_to.clip(0, np.array(self.usable.shape) - 1).T
        self.sources = np.dstack(nearest_true(self.usable))[rows, columns]

    def inherit(self, coarser: Field) -> None:
        """Start from the field at half this resolution."""
        centres = ((self.corners + SIZE / 2) / 2 - SIZE / 2) / coarser.stride
        rows, columns = np.rint(centres).astype(int).clip(0, np.array(coarser.index.shape) - 1).T
        parents = np.maximum(coarser.index[rows, columns], 0)
        sources = self.corners + 2 * (coarser.sources - coarser.corners)[parents]
        self.sources = np.where(self._allowed(sources)[:, None], sources, 2 * coarser.sources[parents] + SIZE // 2)

    def improve(
        self, image: np.ndarray, rng: np.random.Generator, reaches: tuple[int, ...], leaps: tuple[int, ...]
    ) -> None:
        """PatchMatch, on all patches at once: try along lines, at random within each reach, then as neighbours do."""
        wanted = _patches(image, self.corners)

        def costs_of(patches: np.ndarray, sources: np.ndarray) -> np.ndarray:
            factors = self.borrowing.factors(patches, sources) if self.borrowing else 1
            return _costs(wanted[patches], _patches(image, sources)) * factors

        costs = costs_of(np.arange(len(wanted)), self.sources)
        around = np.array([self._neighbours(side, 1) for side in SIDES])  # [side, patch]

        def offer(sources: np.ndarray) -> None:
            tried = np.flatnonzero((sources != self.sources).any(1) & self._allowed(sources))
            if not len(tried):
                return
            new = costs_of(tried, sources[tried])
            # Sharing an offset with neighbours copies whole pieces, which keeps texture sharp.
            offsets, offered = ((places - self.corners) @ (1 << 16, 1) for places in (self.sources, sources))
            before, after = ((offsets[around[:, tried]] == own[tried]).sum(0) for own in (offsets, offered))
            better = new * COHERENCE ** (after - before) < costs[tried]
            self.sources[tried[better]], costs[tried[better]] = sources[tried[better]], new[better]

        if self.borrowing:
            for _ in range(SLIDES):
                offer(self.borrowing.slid(self.sources, rng))
        for reach in reaches:
            offer(self.sources + rng.integers(-reach, reach + 1, self.sources.shape))
        for leap, side in product(leaps, SIDES):
            offer(self.corners + (self.sources - self.corners)[self._neighbours(side, leap)])

    def extent(self) -> tuple[Box, np.ndarray]:
        """The box that the patches span, and the pixels in it that they cover."""
        spans = SIZE // self.stride
        cells = self.cells - self.cells.min(0)
        corners = np.zeros(cells.max(0) + spans, np.uint8)
        corners[tuple(cells.T)] = 1
        covered = cv2.dilate(corners, np.ones((spans, spans), np.uint8), anchor=(spans - 1, spans - 1))
        pixels = enlarged(covered.view(bool), self.stride)
        return Box(*self.corners.min(0).tolist(), *pixels.shape), pixels

    def touched(self) -> np.ndarray:
        """The pixels under any patch or its source."""
        corners = np.zeros(self.usable.shape, np.uint8)
        corners[tuple(np.vstack([self.corners, self.sources]).T)] = 1
        return cv2.dilate(corners, np.ones((SIZE, SIZE), np.uint8), anchor=(SIZE - 1, SIZE - 1)).view(bool)

    def vote(self, image: np.ndarray, shifts: np.ndarray, zoom: int = 1, sharpness: int = 2) -> np.ndarray:
        """The sources, cross-faded over the extent, from an image `zoom` times the field's size.

        A patch is spans×spans cells of step×step pixels, so each cell is a mix of that many patches' parts. `sharpness`
        narrows the fades, which blur. `shifts` is [patch, channel], and the result is [y, x, channel].
        """
        spans, step, channels = SIZE // self.stride, self.stride * zoom, image.shape[2]
        parts = np.array(list(product(range(spans), repeat=2)))  # [part, 2]: cells from a patch's corner
        fade = np.sin((np.arange(spans * step, dtype=np.float32) + 0.5) * np.pi / (spans * step)) ** sharpness
        down, across = fade.reshape(spans, step)[parts.T]
        windows = (down[..., None] * across[:, None]).reshape(len(parts), -1)  # [part, y·x]
        repeated = windows.repeat(channels, 1)  # [part, y·x·channel]
        cells = self.cells - self.cells.min(0)
        owners = np.full((*(cells.max(0) + spans), len(parts)), -1)  # [row, column, part] => patch
        owners[*np.moveaxis(cells[:, None] + parts, 2, 0), np.arange(len(parts))] = np.arange(len(cells))[:, None]
        covered = np.argwhere(owners.max(2) >= 0)
        result = np.zeros((len(owners), step, owners.shape[1], step * channels), image.dtype)
        at_once = max(1, CACHED_PIXELS // step**2)
        for rows, columns in (some.T for some in np.split(covered, range(at_once, len(covered), at_once))):
            patches = owners[rows, columns]  # [cell, part]
            present = (patches >= 0).astype(np.float32)
            sums = (windows.T @ (shifts[patches] * present[..., None])).reshape(len(rows), -1)
            for part, window, mine in zip(parts, repeated, patches.T, strict=True):
                pixels = _patches(image, self.sources[mine] * zoom + part * step, step)
                pixels[mine < 0] = 0
                sums += pixels * window
            sums /= np.maximum(present @ repeated, 1e-30)
            result[rows, :, columns] = quantise(sums, image.dtype).reshape(len(rows), step, -1)
        return result.reshape(len(owners) * step, -1, channels)

    def shifts(self, image: np.ndarray) -> np.ndarray:
        """[patch, channel]: what each source lacks of its place's mean colour."""
        step = cv2.subtract(_patches(image, self.corners), _patches(image, self.sources), dtype=cv2.CV_32F)
        return step @ CHANNEL_MEANS

    def paint(self, image: np.ndarray, missing: np.ndarray, adapt: float) -> None:
        """Redraw the hole from the sources, each keeping that share of the mean colour that its place has now."""
        box, covered = self.extent()
        pixels = self.vote(image, adapt * self.shifts(image))
        cv2.copyTo(pixels, (covered & missing[box.slices]).view(np.uint8), image[box.slices])

    def _neighbours(self, side: tuple[int, int], leap: int) -> np.ndarray:
        """The index of the patch that many cells away, or the patch's own where there is none."""
        rows, columns = (self.cells + np.multiply(side, leap)).clip(0, np.array(self.index.shape) - 1).T
        found = self.index[rows, columns]
        return np.where(found < 0, np.arange(len(found)), found)

    def _allowed(self, sources: np.ndarray) -> np.ndarray:
        rows, columns = sources.clip(0, np.array(self.usable.shape) - 1).T
        return self.usable[rows, columns] & (sources >= 0).all(1)


def _costs(wanted: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Squared differences, forgiving the change of mean colour that painting corrects."""
    difference = cv2.subtract(wanted, found, dtype=cv2.CV_32F)
    forgiven = ((difference @ CHANNEL_MEANS) ** 2).sum(1) * (SIZE**2 * (1 - (1 - ADAPT) ** 2))
    return np.einsum("ij,ij->i", difference, difference) - forgiven + SIZE**2
