"""Repair: each hole is cut out in a view, filled there, and laid back."""

from collections import deque
from collections.abc import Callable

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.jobs.inpaint import specks, wide_holes
from pano_cli.jobs.inpaint.fill import fill
from pano_cli.jobs.inpaint.fringe import with_fringe
from pano_cli.jobs.inpaint.holes import Hole, find_holes
from pano_cli.jobs.inpaint.planes import square_on
from pano_cli.jobs.inpaint.underfoot import off_the_ground
from pano_cli.jobs.inpaint.views import flat_chart, views_of
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import colour_of, has_alpha, quantise, transparent, with_alpha
from pano_cli.pixels.filters import dilate
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.resample import reproject

KNOWN = 200  # leaves room in a byte for a cubic kernel's overshoot
MOSTLY = 0.6
LEAST_CONTEXT = 0.1  # of a view; a piece with less waits for its neighbours to be filled


def inpaint(
    image: np.ndarray,
    mask: np.ndarray,
    model: Model | None,
    chart: Equirect | None,
    *,
    via: str = "view",
    generator_only: bool = False,
    seed: int = 0,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    """Fill `image` in place where the boolean `mask` is true. No other pixel changes.

    `chart` is None for a flat photo. Without a model, a smooth fill guides the texture in the generator's place.
    """
    if image.dtype not in (np.uint8, np.uint16):
        raise PanoError("the image must be uint8 or uint16; pano_cli.workflows.inpaint repairs HDR files")
    if chart is None:
        chart, via = flat_chart(*mask.shape[::-1]), "erp"
    hidden = transparent(image) & ~mask if has_alpha(image) else None
    if (mask if hidden is None else mask | hidden).all():
        raise PanoError("the whole picture is to be filled, which leaves nothing to fill it from")
    if (thin := specks.thin_parts(mask, chart.wraps)).any():
        mask = mask & ~thin | specks.fill_thin(image, thin, mask if hidden is None else mask | hidden, chart.wraps)
    del thin
    holes = find_holes(mask, chart)
    known = (~mask).view(np.uint8)
    known *= KNOWN
    for box, _ in (area for hole in holes for area in hole.areas()):  # nothing that is removed may show through
        cv2.subtract(image[box.slices], image[box.slices], image[box.slices], mask[box.slices].view(np.uint8))
    if (
        model
        and model.is_shipped
        and via == "view"
        and not generator_only
        and (large := list(filter(wide_holes.is_wide, holes)))
    ):
        sphere = wide_holes.outpainted(image, known > 0, chart, model.device, seed)
        for hole in large:
            _lay_back(*sphere, hole, image, known)
        holes = [hole for hole in holes if not wide_holes.is_wide(hole)]
    rng = np.random.default_rng(seed)
    waiting, passed_over = deque(views_of(holes, via)), 0
    count = len(waiting)
    while waiting:
        progress(1 - len(waiting) / count)
        piece, view = waiting.popleft()
        pixels, unknown = _cut_out(image, known, hidden, chart, view)
        if np.count_nonzero(unknown) > (1 - LEAST_CONTEXT) * unknown.size and passed_over < len(waiting):
            waiting.append((piece, view))
            passed_over += 1
            continue
        passed_over = 0
        if via == "view" and (flat := square_on(piece, view, pixels, unknown)):
            pixels, unknown = _cut_out(image, known, hidden, chart, view := flat)
        wanted = unknown & _outline(piece, view)
        if model and via == "view" and not generator_only:
            unknown |= off_the_ground(piece, image, known, view, model.device)
        fill(pixels, unknown, wanted, model, generator_only, view, rng)
        _lay_back(pixels, view, piece, image, known)


def _cut_out(
    image: np.ndarray, known: np.ndarray, hidden: np.ndarray | None, chart: Chart, view: Chart
) -> tuple[np.ndarray, np.ndarray]:
    """The view's pixels, and those of them that say nothing about the hole."""
    share = reproject(known, chart, view, antialias=False)
    unknown = share < MOSTLY * KNOWN
    if hidden is not None:
        unknown |= dilate(reproject(hidden.view(np.uint8), chart, view, "nearest").view(bool), 2)
    pixels = np.ascontiguousarray(colour_of(reproject(image, chart, view, antialias=False)))
    # The hole is black, so the pixels on its rim are brightened back by the share of them that is known.
    area = Box.around(share != KNOWN).slices
    rim, near = np.nonzero((share[area] != KNOWN) & ~unknown[area]), pixels[area]
    near[rim] = quantise(near[rim] * (np.float32(KNOWN) / share[area][rim])[:, None], pixels.dtype)
    return pixels, with_fringe(pixels, unknown)


def _outline(piece: Hole, view: Chart) -> np.ndarray:
    """The piece in the view, generously."""
    coarse = view.scaled(1 / min(piece.cell, 4))
    outline = np.zeros((coarse.height, coarse.width), np.uint8)
    for box, cells in piece.areas():
        outline |= reproject(cells.view(np.uint8), piece.chart.crop(*box.rectangle), coarse, "nearest")
    x, y = coarse.locate(piece.rays)  # near a pole a cell is too narrow for sampling to find
    inside = coarse.contains(x, y)
    outline[
        y[inside].round().clip(0, coarse.height - 1).astype(int),
        x[inside].round().clip(0, coarse.width - 1).astype(int),
    ] = 1
    grown = dilate(outline.view(bool), 4).view(np.uint8)
    return cv2.resize(grown, (view.width, view.height), interpolation=cv2.INTER_NEAREST).view(bool)


def _lay_back(pixels: np.ndarray, view: Chart, piece: Hole, image: np.ndarray, known: np.ndarray) -> None:
    for box, cells in piece.areas():
        chosen = cells & (known[box.slices] == 0)
        new = reproject(pixels, view, piece.chart.crop(*box.rectangle), antialias=False)
        cv2.copyTo(with_alpha(new) if has_alpha(image) else new, chosen.view(np.uint8), image[box.slices])
        np.copyto(known[box.slices], KNOWN, where=chosen)
