"""Repair: each hole is cut out in a view, filled there, and laid back."""

from collections import deque
from collections.abc import Callable
from itertools import compress

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.jobs.inpaint import specks, wide_holes
from pano_cli.jobs.inpaint.cutting import KNOWN, Cutting
from pano_cli.jobs.inpaint.fill import fill
from pano_cli.jobs.inpaint.holes import Hole, find_holes
from pano_cli.jobs.inpaint.planes import square_on
from pano_cli.jobs.inpaint.underfoot import off_the_ground
from pano_cli.jobs.inpaint.views import flat_chart, views_of
from pano_cli.pixels.channels import has_alpha, transparent, with_alpha
from pano_cli.pixels.filters import dilate
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.resample import reproject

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
    """Fill `image` in place where the boolean `mask` is true. No other pixel changes; a failure leaves those black.

    `chart` is None for a flat photo. Without a model, a smooth fill guides the texture in the generator's place.
    """
    if image.dtype not in (np.uint8, np.uint16):
        raise PanoError("the image must be uint8 or uint16; pano_cli.workflows.inpaint repairs HDR files")
    if chart is None:
        chart, via = flat_chart(*mask.shape[::-1]), "erp"
    hidden = transparent(image) & ~mask if has_alpha(image) else None
    unusable = mask if hidden is None else mask | hidden
    if unusable.all():
        raise PanoError("the whole picture is to be filled, which leaves nothing to fill it from")
    if (thin := specks.thin_parts(mask, chart.wraps)).any():
        mask = mask & ~thin | specks.fill_thin(image, thin, unusable, chart.wraps)
    del thin, unusable
    holes = find_holes(mask, chart)
    known = cv2.threshold(mask.view(np.uint8), 0, KNOWN, cv2.THRESH_BINARY_INV)[1]
    for box, _ in (area for hole in holes for area in hole.areas()):  # nothing that is removed may show through
        cv2.subtract(image[box.slices], image[box.slices], image[box.slices], mask[box.slices].view(np.uint8))
    if model and model.is_shipped and via == "view" and not generator_only:
        holes = _outpaint_the_wide(holes, image, known, model.device, seed)
    rng = np.random.default_rng(seed)
    waiting, passed_over = deque(views_of(holes, via)), 0
    count = len(waiting)
    while waiting:
        progress(1 - len(waiting) / count)
        piece, view = waiting.popleft()
        cut = Cutting(image, known, hidden, chart, view)
        if cut.unknown.mean() > 1 - LEAST_CONTEXT and passed_over < len(waiting):
            waiting.append((piece, view))
            passed_over += 1
            continue
        passed_over = 0
        if via == "view" and (flat := square_on(piece, view, cut.small, cut.unknown)):
            cut = Cutting(image, known, hidden, chart, flat)
        cut.draw(outline := _outline(piece, cut.small_view))  # all of which is laid back
        wanted = cut.unknown & outline
        if model and via == "view" and not generator_only:
            cut.unknown |= off_the_ground(piece, image, known, cut.small_view, model.device)
        fill(cut, wanted, model, generator_only, rng)
        _lay_back(cut.pixels, cut.view, piece, image, known)


def _outpaint_the_wide(holes: list[Hole], image: np.ndarray, known: np.ndarray, device: str, seed: int) -> list[Hole]:
    """Returns the rest."""
    wide = list(map(wide_holes.is_wide, holes))
    if any(wide):
        sphere = wide_holes.outpainted(image, known > 0, holes[0].chart, device, seed)
        for hole in compress(holes, wide):
            _lay_back(*sphere, hole, image, known)
    return [hole for hole, is_wide in zip(holes, wide, strict=True) if not is_wide]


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
