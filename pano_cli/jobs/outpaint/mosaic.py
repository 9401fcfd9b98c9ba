"""The photos, laid on the sphere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pano_cli.jobs.outpaint.forecast import GRID
from pano_cli.jobs.vanishing import Circles
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import colour_of, has_alpha, quantise, to_depth, to_rgb8, transparent
from pano_cli.pixels.filters import dilate, smooth_fill
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.resample import LIGHT, coverage, reproject, resize

LINE_SIDE, SHORTEST_LINE = 480, 1.6  # pixels, and degrees
WORTH_SHRINKING = 1.3
BLACK = 0.02  # added before a log
LEAST_OVERLAP = 30  # cells
UNCHANGED, OVERLAPPING, ALONGSIDE = 0.02, 5, 0.3  # weights: of a gain of 1, and of two photos agreeing
OVERLAP_FADE = 0.04  # radians over which one photo gives way to the next


@dataclass
class Photo:
    """Pixels and where they lie. Transparent pixels, and any outside `valid`, count as missing."""

    pixels: np.ndarray
    chart: Chart
    valid: np.ndarray | None = None

    @property
    def is_whole_sphere(self) -> bool:
        covers = isinstance(self.chart, Equirect) and self.chart.is_whole
        return covers and (self.valid is None or bool(self.valid.all())) and not transparent(self.pixels).any()

    def reduced(self, density: float) -> Photo:
        """Without alpha, and not much finer than `density`."""
        valid = self.valid
        if has_alpha(self.pixels) and not (opaque := ~transparent(self.pixels)).all():
            valid = opaque if valid is None else valid & opaque
        excess = self.chart.least_density / density
        chart = self.chart.scaled(1 / excess) if excess > WORTH_SHRINKING else self.chart
        pixels = resize(np.ascontiguousarray(colour_of(self.pixels)), chart.width, chart.height)
        if valid is not None and chart is not self.chart:
            valid = coverage(valid, chart.width, chart.height) == 255
        return Photo(pixels, chart, valid)

    def view(self, side: int) -> tuple[np.ndarray, Chart]:
        """In 8-bit RGB with that long side, and smoothly filled where it is missing."""
        chart = self.chart.scaled(side / max(self.chart.width, self.chart.height))
        small = self.reduced(chart.least_density)
        rgb = to_rgb8(resize(small.pixels, chart.width, chart.height))
        if small.valid is not None:
            known = ~dilate(coverage(small.valid, chart.width, chart.height) < 255, 1)
            rgb = quantise(smooth_fill(rgb.astype(np.float32), known), rgb.dtype)
        return rgb, chart

    def lines(self) -> Circles:
        return Circles.seen([self.view(min(LINE_SIDE, max(self.pixels.shape)))], SHORTEST_LINE)

    def drawn_on(self, target: Chart) -> np.ndarray:
        interp = LIGHT if self.pixels.dtype == np.float32 else "cubic"
        return reproject(self.pixels, self.chart, target, interp, antialias=False)

    def seen_on(self, target: Chart) -> np.ndarray:
        """The target's pixels that are drawn from valid ones alone."""
        shape = self.chart.height, self.chart.width
        valid = np.full(shape, 128, np.uint8) if self.valid is None else self.valid.view(np.uint8) * np.uint8(128)
        interp = "nearest" if self.valid is None else "cubic"
        return reproject(valid, self.chart, target, interp, antialias=False) == 128


def lay_out(photos: Sequence[Photo], target: Chart) -> tuple[np.ndarray, np.ndarray]:
    """The photos' pixels on `target`, and where there are any."""
    first, *others = (photo.reduced(target.density) for photo in photos)
    pixels, known = first.drawn_on(target), first.seen_on(target)
    for photo in others:
        new, seen = photo.drawn_on(target), photo.seen_on(target)
        # The join runs down the middle of the overlap: where each is equally far from its own edge.
        old_depth, new_depth = (
            cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 3).clip(0, 1e5) for m in (known, seen)
        )
        share = np.clip((new_depth - old_depth) / (OVERLAP_FADE * target.density) + 0.5, 0, 1)
        both = known & seen
        old, over = (np.nan_to_num(image[both].astype(np.float32), posinf=0) for image in (pixels, new))
        pixels[both] = quantise(old + (over - old) * share[both, None], new.dtype)
        pixels[seen & ~known] = new[seen & ~known]
        known = known | seen
    return pixels, known


def bounds(mask: np.ndarray, sphere: Equirect) -> Box:
    """The smallest box of the sphere's pixels round a coarse mask, with a cell to spare. It may pass the right edge."""
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    gaps = np.diff(columns, append=columns[0] + mask.shape[1])
    first, count = columns[(gaps.argmax() + 1) % len(columns)] - 1, mask.shape[1] - gaps.max() + 3
    scale = sphere.width / mask.shape[1]
    top, bottom = max(int((rows[0] - 1) * scale), 0), min(int((rows[-1] + 2) * scale) + 1, sphere.height)
    if (width := int(count * scale) + 1) >= sphere.width:
        return Box(top, 0, bottom - top, sphere.width)
    return Box(top, int(first * scale) % sphere.width, bottom - top, width)


def either_side(box: Box, sphere: Equirect) -> Iterator[Box]:
    """The box, cut in two if it passes the ±180° edge."""
    yield replace(box, width=min(box.width, sphere.width - box.left))
    if (rest := box.left + box.width - sphere.width) > 0:
        yield replace(box, left=0, width=rest)


def evenly_exposed(photos: Sequence[Photo]) -> list[Photo]:
    """Gains that make photos agree where they overlap and, more loosely, at the latitudes that they share."""
    laid = [lay_out([photo], GRID) for photo in photos]
    logs = [np.log(np.nan_to_num(to_depth(pixels, np.float32), posinf=0).clip(0) + BLACK) for pixels, _ in laid]
    rows, steps = [np.eye(len(photos)) * UNCHANGED], [np.zeros((len(photos), logs[0].shape[2]))]
    for a, b in zip(*np.triu_indices(len(photos), 1), strict=True):
        pair = np.eye(len(photos))[[a]] - np.eye(len(photos))[[b]]
        if (both := laid[a][1] & laid[b][1]).sum() > LEAST_OVERLAP:
            rows.append(pair * OVERLAPPING)
            steps.append(OVERLAPPING * np.median(logs[b][both] - logs[a][both], 0, keepdims=True))
        elif len(shared := np.flatnonzero(laid[a][1].any(1) & laid[b][1].any(1))):
            step = np.median([logs[b][y, laid[b][1][y]].mean(0) - logs[a][y, laid[a][1][y]].mean(0) for y in shared], 0)
            # Different views differ in colour for good reasons, so only part of that is taken for white balance.
            rows.append(pair * ALONGSIDE)
            steps.append(ALONGSIDE * (step + step.mean())[None] / 2)
    gains = np.exp(np.linalg.lstsq(np.vstack(rows), np.vstack(steps))[0]).astype(np.float32)
    return [replace(p, pixels=quantise(p.pixels * gain, p.pixels.dtype)) for p, gain in zip(photos, gains, strict=True)]
