"""A hole's view, cut from the picture. Most of a large one is only searched, which a smaller copy serves for."""

import math

import cv2
import numpy as np

from pano_cli.jobs.inpaint.fringe import with_fringe
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import colour_of, quantise
from pano_cli.pixels.filters import dilate, enlarged, pool
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Chart
from pano_cli.sphere.resample import reproject, resample, resize

KNOWN = 200  # leaves room in a byte for a cubic kernel's overshoot
MOSTLY = 0.6
MOST_PIXELS, MOST_ZOOM = 3_000_000, 8  # of the smaller copy
TILE = 256


class Cutting:
    """`pixels` has the view's size, where drawn. `small`, and the `unknown` parts of it, have 1/`zoom` of that."""

    def __init__(
        self, image: np.ndarray, known: np.ndarray, hidden: np.ndarray | None, chart: Chart, view: Chart
    ) -> None:
        """`image` is black in its holes, where `known` is zero. `hidden` pixels are neither copied nor filled."""
        self.chart, self.view = chart, view
        self.zoom = min(2 ** max(math.ceil(math.log(view.width * view.height / MOST_PIXELS, 4)), 0), MOST_ZOOM)
        self.waiting: list[Box] = []
        if self.zoom == 1:
            self.small_view = view
            self.small, self.unknown = _cut(image, known, hidden, chart, view)
            self.pixels = self.small
            return
        self.image, self.small_view = np.ascontiguousarray(colour_of(image)), view.scaled(1 / self.zoom)
        chart = chart.scaled(1 / self.zoom)
        image, known = (resize(maps, chart.width, chart.height) for maps in (self.image, known))
        known = cv2.threshold(known, KNOWN - 1, KNOWN, cv2.THRESH_BINARY)[1]  # or a hole's hairs would be lost
        cv2.subtract(image, image, image, cv2.compare(known, np.zeros(1), cv2.CMP_EQ))
        self.small, unknown = _cut(image, known, hidden, chart, self.small_view)
        self.unknown = dilate(unknown, 1)  # at full size too, no pixel outside it has any of the hole's black
        self.pixels = np.zeros((view.height, view.width, self.small.shape[2]), image.dtype)  # no memory until drawn
        self.waiting = list(Box(0, 0, view.height, view.width).split(TILE))

    def draw(self, needed: np.ndarray) -> None:
        """Makes sure of the pixels under a mask of the view, which may be smaller by a power of two."""
        if not self.waiting:
            return
        tiles = pool(needed, TILE * len(needed) // self.view.height)
        boxes = [box for box in self.waiting if tiles[box.top // TILE, box.left // TILE]]
        self.waiting = [box for box in self.waiting if not tiles[box.top // TILE, box.left // TILE]]
        resample([self.image], Atlas.of(self.chart), Atlas.of(self.view), "cubic", [self.pixels], False, boxes)

    def unknown_in(self, area: Box) -> np.ndarray:
        """At full size."""
        return enlarged(self.unknown[area.shrunk(self.zoom).slices], self.zoom)


def _cut(
    image: np.ndarray, known: np.ndarray, hidden: np.ndarray | None, chart: Chart, view: Chart
) -> tuple[np.ndarray, np.ndarray]:
    """The view's colours, and those of its pixels that say nothing about the hole."""
    share = reproject(known, chart, view, antialias=False)
    unknown = share < MOSTLY * KNOWN
    if hidden is not None:
        unknown |= dilate(reproject(hidden.view(np.uint8), chart.resized(*hidden.shape[::-1]), view, "nearest") > 0, 2)
    pixels = np.ascontiguousarray(colour_of(reproject(image, chart, view, antialias=False)))
    # The hole is black, so the pixels on its rim are brightened back by the share of them that is known.
    area = Box.around(share != KNOWN).slices
    rim, near = np.nonzero((share[area] != KNOWN) & ~unknown[area]), pixels[area]
    near[rim] = quantise(near[rim] * (np.float32(KNOWN) / share[area][rim])[:, None], pixels.dtype)
    return pixels, with_fringe(pixels, unknown)
