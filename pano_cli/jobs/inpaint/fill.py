"""Filling a flat view: the generator settles structure at low resolution, and real patches bring it up to full."""

import math

import cv2
import numpy as np

from pano_cli.jobs.inpaint.bond import Bond, bond_of
from pano_cli.jobs.inpaint.cutting import Cutting
from pano_cli.jobs.inpaint.division import Division
from pano_cli.jobs.inpaint.guide import Guide, guide_of
from pano_cli.jobs.inpaint.holes import THIN
from pano_cli.jobs.inpaint.levels import Level
from pano_cli.jobs.inpaint.lines import Line
from pano_cli.jobs.inpaint.pasting import paste_guide, paste_patches
from pano_cli.jobs.inpaint.patches import ADAPT, SIZE, Field, any_in_patch
from pano_cli.jobs.inpaint.quilt import quilt
from pano_cli.jobs.inpaint.repeats import draw_repeats
from pano_cli.jobs.inpaint.structure import Structure, lines_in, made_by
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import distance_to, pool
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Chart
from pano_cli.sphere.resample import resize

THICKNESS = 64  # pixels; the generator and the quilt work where a hole is about this thick
GENERATOR_PIXELS = 352 * 352
MOST_HALVINGS = 5  # a view's sides are multiples of 32
SEARCHED_PIXELS = 12_000  # in the hole; at finer levels patches are only enlarged, unless a pattern must line up
ROUNDS = 2  # of search at each level
COARSE_REACHES, COARSE_LEAPS = (1, 2), (3, 1)  # see `Field.improve`
PATTERN_PIXELS, PATTERN_REACHES, PATTERN_LEAPS = 150_000, (1, 1, 1, 2, 2, 2), (3, 1, 1)
STEER = 0.7  # how far a draft is drawn back to its lines before each round
BESIDE, STEER_BESIDE = 10, 0.5  # pixels further out, and the same there, where an edge may have been copied askew


def fill(cut: Cutting, wanted: np.ndarray, model: Model | None, generator_only: bool, rng: np.random.Generator) -> None:
    """Fill the `wanted` pixels of the cutting, in place. They are some of its unknown ones, which are never copied."""
    if not wanted.any():
        return
    thickness = 2 * float(distance_to(~pool(wanted, step := 1 + len(wanted) // 1024)).max()) * step
    levels, structure, guide = _judged(cut, wanted, thickness, model, generator_only)
    top, foreign, is_thin = levels[-1], model and model.foreign, thickness * cut.zoom < THIN
    bond = None if generator_only or foreign or is_thin else bond_of(levels[0], top)
    if structure and not guide.repeats:
        upheld = structure.upheld_by(guide.colour, top)
        if bond:
            upheld = [line for line in upheld if not line.fades and line.step > bond.faintest_line]
        if len(upheld) < len(structure.lines):
            levels, structure, guide = _judged(cut, wanted, thickness, model, generator_only, upheld)
            top = levels[-1]
    paste_guide(cut, guide, top)
    # An exact repeat has the lines, and all else too.
    ends = structure.ends if structure and not guide.repeats else None
    if (guide.repeats or is_thin) and not foreign:
        structure = None
        for level in levels:
            level.hold[:] = 0
    if not (generator_only or any_in_patch(top.missing, SIZE + 3).all()):
        if division := None if ends is None else Division(top, guide, ends / top.zoom - 0.5, rng):
            guide.colour = division.confined(guide.colour, top.rgb)
        if bond and not guide.repeats:
            bond.draw(guide.colour, top)
        field, level, draft = _search(levels, guide, bond, division, rng)
        paste_patches(cut, field, level, draft, guide, top.zoom)
    if structure and (foreign or not generator_only):
        structure.impose(cut)


def _judged(
    cut: Cutting,
    wanted: np.ndarray,
    thickness: float,
    model: Model | None,
    plain: bool,
    lines: list[Line] | None = None,
) -> tuple[list[Level], Structure | None, Guide]:
    """The view down to the generator's size, what the hole must show, and the generator's guess at the rest."""
    halvings = max(round(math.log2(thickness / THICKNESS)), math.ceil(math.log(wanted.size / GENERATOR_PIXELS, 4)))
    levels = [Level(1, to_rgb8(cut.small), cut.unknown, wanted, np.zeros(wanted.shape, np.uint8))]
    foreign, model = (model, None) if model and model.foreign else (None, model)
    structure = made_by(foreign, levels[0]) if foreign else None
    if not foreign and (not plain or (model and model.takes_lines)):
        structure = lines_in(levels[0], thickness, _pole_in(cut.unknown, cut.small_view), lines)
    if structure:
        structure.draw_into(levels[0])
    for _ in range(min(halvings, MOST_HALVINGS - int(math.log2(cut.zoom)))):
        levels.append(levels[-1].halved())
    return levels, structure, guide_of(levels[0], levels[-1], model, plain)


def _pole_in(missing: np.ndarray, chart: Chart) -> np.ndarray:
    """The x and y of the zenith or the nadir, or NaN if the hole holds neither."""
    x, y = chart.locate(np.array([[0, 0], [1, -1], [0, 0]], np.float32))
    seen = np.stack([x, y], 1)[chart.contains(x, y)]
    return next((pole for pole in seen if missing[int(pole[1]), int(pole[0])]), np.full(2, np.nan))


def _steer(draft: np.ndarray, level: Level) -> None:
    if not level.hold.any():
        return
    beside = cv2.dilate(level.hold, np.ones((2 * max(BESIDE // level.zoom, 1) + 1,) * 2, np.uint8))
    share = np.maximum(level.hold * np.float32(STEER / 255), beside * np.float32(STEER_BESIDE / 255))
    cv2.blendLinear(draft, level.rgb, 1 - share, share, draft)


def _search(
    levels: list[Level], guide: Guide, bond: Bond | None, division: Division | None, rng: np.random.Generator
) -> tuple[Field, Level, np.ndarray]:
    """The patches' sources at the finest level that is worth searching, that level, and its picture as filled."""
    level = levels[-1]
    draft = level.rgb.copy()
    adapt = 1 if bond else ADAPT  # a bond fetches its pieces from far off, in another light
    field = Field(level.wanted, level.missing, 2, division)
    field.follow(quilt(draft, guide, level.missing, level.wanted, bond, adapt))
    for _ in range(ROUNDS):
        _steer(draft, level)
        field.improve(draft, rng, COARSE_REACHES, COARSE_LEAPS)
        field.paint(draft, level.missing, adapt)
    for finer in reversed(levels[:-1]):
        if np.count_nonzero(finer.wanted) > (PATTERN_PIXELS if guide.repeats else SEARCHED_PIXELS):
            break
        level, coarser, enlarged = finer, field, resize(draft, *finer.size)
        draft = level.rgb.copy()
        cv2.copyTo(enlarged, level.missing.view(np.uint8), draft)
        field = Field(level.wanted, level.missing, SIZE // 2, division)
        field.inherit(coarser)
        field.paint(draft, level.missing, adapt)
        if guide.repeats:  # each level knows the pattern's period better than the last
            box = Box.around(level.wanted)
            near = box.grown(max(box.width, box.height), *level.size).slices
            draw_repeats(draft[near], level.missing[near], levels[-1].zoom // level.zoom)
            field.improve(draft, rng, PATTERN_REACHES, PATTERN_LEAPS)
        for _ in range(ROUNDS):
            _steer(draft, level)
            field.improve(draft, rng, reaches=(1, 1), leaps=(1,))
            field.paint(draft, level.missing, adapt)
    return field, level, draft
