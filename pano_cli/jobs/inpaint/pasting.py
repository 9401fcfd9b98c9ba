"""Writing a fill into its view, at full size and depth."""

import cv2
import numpy as np

from pano_cli.jobs.inpaint.cutting import Cutting
from pano_cli.jobs.inpaint.guide import Guide
from pano_cli.jobs.inpaint.levels import Level, at_depth
from pano_cli.jobs.inpaint.patches import Field
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import add_enlarged, blur_where, dilate, enlarged, pool, sharpen, smooth_fill
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import resize

FADE_SHARPNESS = 4
GUIDE_BLUR = 3  # pixels of the guide: what is broader takes its colour from there
FINER_RIM = 4  # times the search's resolution
STRAY_GRAINS = 0.6
SHARPENING = 0.25  # gives back the fine contrast that resampling to a view and back takes


def paste_guide(cut: Cutting, guide: Guide, top: Level) -> None:
    """Even under patches this is needed: a neighbouring hole may border on what is laid back."""
    cut.draw(near := dilate(top.wanted, 3))
    box, view = Box.around(near), cut.pixels
    area, colours = box.scaled(top.zoom * cut.zoom), quantise(at_depth(guide.colour[box.slices], view), view.dtype)
    cv2.copyTo(resize(colours, area.width, area.height), cut.unknown_in(area).view(np.uint8), view[area.slices])


def paste_patches(cut: Cutting, field: Field, level: Level, draft: np.ndarray, guide: Guide, top_zoom: int) -> None:
    """Copies the patches, in the draft's and the generator's colours, with no step at the rim."""
    cut.draw(field.touched())
    (box, covered), zoom = field.extent(), level.zoom * cut.zoom
    view, missing = cut.pixels[box.scaled(zoom).slices], cut.unknown_in(box.scaled(zoom))
    pixels = field.vote(cut.pixels, at_depth(field.shifts(draft), view), zoom, FADE_SHARPNESS)
    small = resize(pixels, box.width, box.height).astype(np.float32)
    guess, scale = at_depth(resize(guide.colour, *level.size)[box.slices], view), top_zoom / level.zoom
    toned = small + blur_where(guess - small, covered, GUIDE_BLUR * scale)
    if top_zoom * cut.zoom <= 2:
        # The generator has seen nearly all the detail, so patches may stray from it only as far as texture does.
        stray = blur_where(guess - toned, covered, scale)
        allowed = STRAY_GRAINS * at_depth(resize(guide.grain, *level.size)[box.slices], view)
        toned += stray - stray.clip(-allowed, allowed)
    change = toned - small + _rim_step(toned, view, level.missing[box.slices], covered)
    if (finer := min(FINER_RIM, zoom)) > 1:  # for the step that is too fine for the search to have seen
        change = resize(change, box.width * finer, box.height * finer)
        hole, near = pool(missing, zoom // finer), enlarged(covered, finer)
        change += _rim_step(resize(pixels, *hole.shape[::-1]) + change, view, hole, near)
    add_enlarged(pixels, change)
    if not isinstance(cut.view, Equirect):
        sharpen(pixels, SHARPENING)
    cv2.copyTo(pixels, (missing & enlarged(covered, zoom)).view(np.uint8), view)


def _rim_step(filled: np.ndarray, view: np.ndarray, hole: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """What a fill lacks where it overlaps the real pixels round its hole, carried smoothly inward."""
    return smooth_fill(resize(view, *hole.shape[::-1]) - filled, covered & ~hole & dilate(hole, 2))
