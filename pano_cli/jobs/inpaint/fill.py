"""Filling a flat view: the generator settles structure at low resolution, and real patches bring it up to full."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.jobs.inpaint.guide import Guide, guide_of
from pano_cli.jobs.inpaint.patches import SIZE, Field, any_in_patch
from pano_cli.jobs.inpaint.quilt import quilt
from pano_cli.jobs.inpaint.repeats import draw_repeats
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import full_scale, quantise, to_rgb8
from pano_cli.pixels.filters import blur_where, dilate, distance_to, pool, sharpen, smooth_fill
from pano_cli.runtime import Model
from pano_cli.sphere.resample import resize

THICKNESS = 44  # pixels; the generator sees a hole about this thick, as it did in training
GENERATOR_PIXELS = 288 * 288
MOST_HALVINGS = 5  # a view's sides are multiples of 32
SEARCHED_PIXELS = 25_000  # in the hole; at finer levels patches are only enlarged, unless a pattern must line up
ROUNDS = 2  # of search at each level
SHARPENING = 0.2  # gives back the fine contrast that resampling to a view and back takes


@dataclass
class Level:
    """The view at 1/zoom of its size."""

    zoom: int
    rgb: np.ndarray
    missing: np.ndarray
    wanted: np.ndarray

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def halved(self) -> "Level":
        rgb = resize(self.rgb, self.size[0] // 2, self.size[1] // 2)
        return Level(2 * self.zoom, rgb, pool(self.missing, 2), pool(self.wanted, 2))


def fill(
    view: np.ndarray,
    missing: np.ndarray,
    wanted: np.ndarray,
    model: Model | None,
    generator_only: bool,
    resampled: bool,
    rng: np.random.Generator,
) -> None:
    """Fill the `wanted` pixels of `view` in place. They are some of the `missing` ones, which are never copied."""
    if not wanted.any():
        return
    thickness = 2 * float(distance_to(~pool(wanted, step := 1 + len(wanted) // 1024)).max()) * step
    halvings = max(round(math.log2(thickness / THICKNESS)), math.ceil(math.log(wanted.size / GENERATOR_PIXELS, 4)))
    levels = [Level(1, to_rgb8(view), missing, wanted)]
    for _ in range(min(halvings, MOST_HALVINGS)):
        levels.append(levels[-1].halved())
    top = levels[-1]
    guide = guide_of(levels[0].rgb, missing, top.rgb, top.missing, model, plain=generator_only)
    _paste_guide(view, missing, guide, top)
    if not (generator_only or any_in_patch(top.missing, 2 * SIZE).all()):
        field, level, draft = _search(levels, guide, thickness, rng)
        _paste_patches(view, missing, field, level, draft, guide, top.zoom, resampled)


def _at_depth(rgb: np.ndarray, view: np.ndarray) -> np.ndarray:
    return rgb[..., : view.shape[2]] * np.float32(full_scale(view.dtype) / 255)


def _paste_guide(view: np.ndarray, missing: np.ndarray, guide: Guide, top: Level) -> None:
    """Even under patches this is needed: a neighbouring hole may border on what is laid back."""
    box = Box.around(dilate(top.wanted, 3))
    area, colours = box.scaled(top.zoom), quantise(_at_depth(guide.colour[box.slices], view), view.dtype)
    cv2.copyTo(resize(colours, area.width, area.height), missing[area.slices].view(np.uint8), view[area.slices])


def _search(
    levels: list[Level], guide: Guide, thickness: float, rng: np.random.Generator
) -> tuple[Field, Level, np.ndarray]:
    """The patches' sources at the finest level that is worth searching, that level, and its picture as filled."""
    level = levels[-1]
    draft = level.rgb.copy()
    field = Field(level.wanted, level.missing, stride=2)
    field.follow(quilt(draft, guide, level.missing, level.wanted, thickness / level.zoom))
    for _ in range(ROUNDS):
        field.improve(draft, rng, reaches=(1, 2), leaps=(3, 1))
        field.paint(draft, level.missing)
    for finer in reversed(levels[:-1]):
        if np.count_nonzero(finer.wanted) > SEARCHED_PIXELS * (6 if guide.repeats else 1):
            break
        level, coarser, enlarged = finer, field, resize(draft, *finer.size)
        draft = level.rgb.copy()
        cv2.copyTo(enlarged, level.missing.view(np.uint8), draft)
        field = Field(level.wanted, level.missing, SIZE // 2)
        field.inherit(coarser)
        field.paint(draft, level.missing)
        if guide.repeats:  # each level knows the pattern's period better than the last
            draw_repeats(draft, level.missing, levels[-1].zoom // level.zoom)
            field.improve(draft, rng, reaches=(1, 1, 1, 2, 2, 2), leaps=(3, 1, 1))
        for _ in range(ROUNDS):
            field.improve(draft, rng, reaches=(1, 1), leaps=(1,))
            field.paint(draft, level.missing)
    return field, level, draft


def _paste_patches(
    view: np.ndarray,
    missing: np.ndarray,
    field: Field,
    level: Level,
    draft: np.ndarray,
    guide: Guide,
    top_zoom: int,
    resampled: bool,
) -> None:
    """Copy the patches at full size and depth, in the draft's and the generator's colours, with no step at the rim."""
    box, covered = field.extent()
    area, pixels = box.scaled(level.zoom).slices, field.vote(view, level.zoom)
    small = resize(pixels, box.width, box.height)
    guess, scale = _at_depth(resize(guide.colour, *level.size)[box.slices], view), top_zoom / level.zoom
    toned = small + blur_where(_at_depth(draft[box.slices], view) - small, covered, 2)
    toned += blur_where(guess - toned, covered, 3 * scale)
    if top_zoom <= 2:
        # The generator has seen nearly all the detail, so patches may stray from it only as far as texture does.
        stray = blur_where(guess - toned, covered, scale)
        allowed = 0.6 * _at_depth(resize(guide.grain, *level.size)[box.slices], view)
        toned += stray - stray.clip(-allowed, allowed)
    hole = level.missing[box.slices]
    toned += smooth_fill(resize(view[area], box.width, box.height) - toned, covered & ~hole & dilate(hole, 2))
    pixels += resize(toned - small, *pixels.shape[1::-1])
    pixels = np.rint(pixels.clip(0, full_scale(view.dtype), pixels), pixels).astype(view.dtype)
    if resampled:
        sharpen(pixels, SHARPENING)
    chosen = missing[area] & covered.repeat(level.zoom, 0).repeat(level.zoom, 1)
    cv2.copyTo(pixels, chosen.view(np.uint8), view[area])
