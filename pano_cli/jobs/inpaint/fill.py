"""Filling a flat view: the generator settles structure at low resolution, and real patches bring it up to full."""

import math

import cv2
import numpy as np

from pano_cli.jobs.inpaint.guide import Guide, guide_of
from pano_cli.jobs.inpaint.levels import Level, at_depth
from pano_cli.jobs.inpaint.patches import SIZE, Field, any_in_patch
from pano_cli.jobs.inpaint.quilt import quilt
from pano_cli.jobs.inpaint.repeats import draw_repeats
from pano_cli.jobs.inpaint.structure import lines_in, made_by
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import full_scale, quantise, to_rgb8
from pano_cli.pixels.filters import blur_where, dilate, distance_to, pool, sharpen, smooth_fill
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.resample import resize

THICKNESS = 64  # pixels; the generator and the quilt work where a hole is about this thick
LEAST_HELD = 70  # pixels of thickness
GENERATOR_PIXELS = 352 * 352
MOST_HALVINGS = 5  # a view's sides are multiples of 32
SEARCHED_PIXELS = 25_000  # in the hole; at finer levels patches are only enlarged, unless a pattern must line up
ROUNDS = 2  # of search at each level
COARSE_REACHES, COARSE_LEAPS = (1, 2), (3, 1)  # see `Field.improve`
PATTERN_PIXELS, PATTERN_REACHES, PATTERN_LEAPS = 150_000, (1, 1, 1, 2, 2, 2), (3, 1, 1)
STEER = 0.7  # how far a draft is drawn back to its lines before each round
BESIDE, STEER_BESIDE = 10, 0.5  # pixels further out, and the same there, where an edge may have been copied askew
FADE_SHARPNESS = 6
DRAFT_BLUR, GUIDE_BLUR = 2, 3  # pixels of each: what is broader takes its colour from there
FINER_RIM = 4  # times the search's resolution
STRAY_GRAINS = 0.6
SHARPENING = 0.25  # gives back the fine contrast that resampling to a view and back takes


def fill(
    view: np.ndarray,
    missing: np.ndarray,
    wanted: np.ndarray,
    model: Model | None,
    generator_only: bool,
    chart: Chart,
    rng: np.random.Generator,
) -> None:
    """Fill the `wanted` pixels of `view` in place. They are some of the `missing` ones, which are never copied."""
    if not wanted.any():
        return
    thickness = 2 * float(distance_to(~pool(wanted, step := 1 + len(wanted) // 1024)).max()) * step
    halvings = max(round(math.log2(thickness / THICKNESS)), math.ceil(math.log(wanted.size / GENERATOR_PIXELS, 4)))
    levels = [Level(1, to_rgb8(view), missing, wanted, np.zeros(missing.shape, np.uint8))]
    foreign, model = (model, None) if model and model.foreign else (None, model)
    structure = made_by(foreign, levels[0]) if foreign else None
    if not foreign and (not generator_only or (model and model.takes_lines)):
        structure = lines_in(levels[0], thickness, _pole_in(missing, chart))
    if structure:
        structure.draw_into(levels[0])
    for _ in range(min(halvings, MOST_HALVINGS)):
        levels.append(levels[-1].halved())
    top = levels[-1]
    guide = guide_of(levels[0], top, model, plain=generator_only)
    _paste_guide(view, missing, guide, top)
    # An exact repeat has the lines, and all else too. Across a thin hole the generator is the better judge of them.
    if (guide.repeats or thickness < LEAST_HELD) and not foreign:
        structure = None
        for level in levels:
            level.hold[:] = 0
    if not (generator_only or any_in_patch(top.missing, 2 * SIZE).all()):
        field, level, draft = _search(levels, guide, thickness, rng)
        _paste_patches(view, missing, field, level, draft, guide, top.zoom, not isinstance(chart, Equirect))
    if structure and (foreign or not generator_only):
        structure.impose(view, missing)


def _pole_in(missing: np.ndarray, chart: Chart) -> np.ndarray:
    """The x and y of the zenith or the nadir, or NaN if the hole holds neither."""
    x, y = chart.locate(np.array([[0, 0], [1, -1], [0, 0]], np.float32))
    seen = np.stack([x, y], 1)[chart.contains(x, y)]
    return next((pole for pole in seen if missing[int(pole[1]), int(pole[0])]), np.full(2, np.nan))


def _steer(draft: np.ndarray, level: Level) -> None:
    beside = cv2.dilate(level.hold, np.ones((2 * max(BESIDE // level.zoom, 1) + 1,) * 2, np.uint8))
    share = np.maximum(level.hold * np.float32(STEER / 255), beside * np.float32(STEER_BESIDE / 255))
    cv2.blendLinear(draft, level.rgb, 1 - share, share, draft)


def _paste_guide(view: np.ndarray, missing: np.ndarray, guide: Guide, top: Level) -> None:
    """Even under patches this is needed: a neighbouring hole may border on what is laid back."""
    box = Box.around(dilate(top.wanted, 3))
    area, colours = box.scaled(top.zoom), quantise(at_depth(guide.colour[box.slices], view), view.dtype)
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
        _steer(draft, level)
        field.improve(draft, rng, COARSE_REACHES, COARSE_LEAPS)
        field.paint(draft, level.missing)
    for finer in reversed(levels[:-1]):
        if np.count_nonzero(finer.wanted) > (PATTERN_PIXELS if guide.repeats else SEARCHED_PIXELS):
            break
        level, coarser, enlarged = finer, field, resize(draft, *finer.size)
        draft = level.rgb.copy()
        cv2.copyTo(enlarged, level.missing.view(np.uint8), draft)
        field = Field(level.wanted, level.missing, SIZE // 2)
        field.inherit(coarser)
        field.paint(draft, level.missing)
        if guide.repeats:  # each level knows the pattern's period better than the last
            draw_repeats(draft, level.missing, levels[-1].zoom // level.zoom)
            field.improve(draft, rng, PATTERN_REACHES, PATTERN_LEAPS)
        for _ in range(ROUNDS):
            _steer(draft, level)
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
    area, pixels = box.scaled(level.zoom).slices, field.vote(view, level.zoom, sharpness=FADE_SHARPNESS)
    small = resize(pixels, box.width, box.height)
    guess, scale = at_depth(resize(guide.colour, *level.size)[box.slices], view), top_zoom / level.zoom
    toned = small + blur_where(at_depth(draft[box.slices], view) - small, covered, DRAFT_BLUR)
    toned += blur_where(guess - toned, covered, GUIDE_BLUR * scale)
    if top_zoom <= 2:
        # The generator has seen nearly all the detail, so patches may stray from it only as far as texture does.
        stray = blur_where(guess - toned, covered, scale)
        allowed = STRAY_GRAINS * at_depth(resize(guide.grain, *level.size)[box.slices], view)
        toned += stray - stray.clip(-allowed, allowed)
    hole = level.missing[box.slices]
    toned += smooth_fill(resize(view[area], box.width, box.height) - toned, covered & ~hole & dilate(hole, 2))
    pixels += resize(toned - small, *pixels.shape[1::-1])
    if (finer := min(FINER_RIM, level.zoom)) > 1:
        _meet_the_rim(pixels, view[area], missing[area], covered.repeat(finer, 0).repeat(finer, 1), level.zoom // finer)
    pixels = np.rint(pixels.clip(0, full_scale(view.dtype), pixels), pixels).astype(view.dtype)
    if resampled:
        sharpen(pixels, SHARPENING)
    chosen = missing[area] & covered.repeat(level.zoom, 0).repeat(level.zoom, 1)
    cv2.copyTo(pixels, chosen.view(np.uint8), view[area])


def _meet_the_rim(pixels: np.ndarray, view: np.ndarray, missing: np.ndarray, covered: np.ndarray, zoom: int) -> None:
    """In place: takes out the step that is too fine for the search to have seen. `covered` is at 1/zoom of the size."""
    hole, size = pool(missing, zoom), covered.shape[::-1]
    step = smooth_fill(resize(view, *size) - resize(pixels, *size), covered & ~hole & dilate(hole, 2))
    pixels += resize(step, *pixels.shape[1::-1])
