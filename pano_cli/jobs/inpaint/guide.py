"""The generator's judgement of a hole: its colours, and how much texture each part should have."""

from dataclasses import dataclass

import numpy as np

from pano_cli.jobs.inpaint.levels import Level
from pano_cli.jobs.inpaint.repeats import draw_repeats
from pano_cli.jobs.inpaint.sketch import as_input
from pano_cli.jobs.inpaint.texture import TEXTURE_SCALE, texture_map
from pano_cli.pixels.filters import smooth_fill
from pano_cli.runtime import Model
from pano_cli.sphere.resample import coverage, resize

SURE_REPEAT = 0.7
SPECK = 400  # pixels; dust comes by the hundred, and one pass of the generator is enough for it


@dataclass
class Guide:
    """Float maps from 0 to 255, at the generator's resolution."""

    colour: np.ndarray
    texture: np.ndarray  # fine, which only the full resolution shows, and coarse
    repeats: bool = False

    @property
    def grain(self) -> np.ndarray:
        """The coarse texture's amplitude, in colour levels."""
        return (self.texture[..., 1:] / TEXTURE_SCALE) ** 2


def guide_of(full: Level, small: Level, model: Model | None, plain: bool) -> Guide:
    missing = small.missing
    lines = as_input(small.rgb, missing, small.hold) if model and model.takes_lines and small.hold.any() else None
    gaps = missing & (small.hold < 128) if lines is None else missing  # without that input, lines are known pixels
    is_speck, made = np.count_nonzero(missing) <= SPECK, _generate(small.rgb, gaps, model, lines)
    if not (plain or is_speck):  # the mean of both ways round errs less than either
        mirrored = _generate(small.rgb[:, ::-1], gaps[:, ::-1], model, None if lines is None else lines[:, ::-1])
        made = (made + mirrored[:, ::-1]) / 2
    colour = np.where(missing[..., None], made, small.rgb).astype(np.float32)
    if plain:
        return Guide(colour, np.empty(0))
    repeated = colour.copy()
    if repeats := not is_speck and draw_repeats(repeated, missing) > SURE_REPEAT:  # a doubtful one leaves ghosts
        colour = repeated
    # The generator's fill is smooth, and alone would attract smooth patches. So it completes a map of texture too.
    texture = _generate(texture_map(full.rgb, full.missing, colour, missing), missing, None if is_speck else model)
    return Guide(colour, texture[..., :2], repeats)


def _generate(rgb: np.ndarray, missing: np.ndarray, model: Model | None, lines: np.ndarray | None = None) -> np.ndarray:
    if model is None:
        return smooth_fill(rgb.astype(np.float32), ~missing)
    height, width = missing.shape
    if model.size:
        mask = coverage(missing, *model.size) > 2
        made = resize(model(resize(rgb, *model.size), mask)["completed"], width, height)
        return np.where(missing[..., None], made, rgb).astype(np.float32)
    across, down = model.padded_size(width, height)
    padding = (0, down - height), (0, across - width)
    padded = np.pad(rgb, (*padding, (0, 0)), "symmetric"), np.pad(missing, padding, "symmetric")
    outputs = model(*padded, None if lines is None else np.pad(lines, (*padding, (0, 0)), "symmetric"))
    return np.ascontiguousarray(outputs["completed"][:height, :width])
