"""What a hole must show, settled before its patches are chosen: its lines, or all that LaMa or MI-GAN made of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

from pano_cli.jobs.inpaint.cutting import Cutting
from pano_cli.jobs.inpaint.levels import Level, at_depth
from pano_cli.jobs.inpaint.lines import Line
from pano_cli.jobs.inpaint.sketch import sketch_of
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import byte_step, quantise
from pano_cli.pixels.filters import add_enlarged, pool
from pano_cli.pixels.segments import sample
from pano_cli.runtime import Model
from pano_cli.sphere.resample import coverage, resize

THINNEST = 14  # pixels; across a thinner hole the generator sees the lines for itself
MARGIN, MARGIN_SHARE = 110, 0.3  # in which lines are sought: pixels, or of the hole's thickness if that is more
MOST_PIXELS = 700_000
OVERRULED_LEVELS, OVERRULED_STEPS, OVERRULED_SHARE = 24, 1.5, 0.3  # how far a guess strays, and on how much of a line


@dataclass
class Structure:
    """Maps of a view's `area`, at its own size or smaller."""

    area: Box
    colour: np.ndarray
    hold: np.ndarray  # from 0 to 1
    correction: Callable[[np.ndarray], np.ndarray]  # what a fill needs added
    ends: np.ndarray | None = None  # of its lines, in the view: [line, start and end, x and y]
    lines: Sequence[Line] = ()

    def draw_into(self, level: Level) -> None:
        colour, level.hold[self.area.slices] = (
            resize(quantise(maps, level.rgb.dtype), self.area.width, self.area.height)
            for maps in (self.colour, 255 * self.hold)
        )
        cv2.copyTo(colour, level.missing[self.area.slices].view(np.uint8), level.rgb[self.area.slices])

    def upheld_by(self, guess: np.ndarray, level: Level) -> list[Line]:
        """Its lines, less those that the generator was shown and paints over: something bolder stands in front."""
        if self.ends is None:
            return []
        points = np.linspace(self.ends[:, 0], self.ends[:, 1], 20, axis=1) / level.zoom - 0.5
        strays = np.abs(sample(cv2.blur(guess - level.rgb, (3, 3)), points)).max(2)
        strays = np.quantile(strays, 1 - OVERRULED_SHARE, 1)
        limits = (np.inf if line.fades else max(OVERRULED_LEVELS, OVERRULED_STEPS * line.step) for line in self.lines)
        return list(compress(self.lines, strays <= [*limits]))

    def impose(self, cut: Cutting) -> None:
        """Patches are placed to within a few pixels, which a line would show as kinks."""
        area = self.area.scaled(cut.zoom)
        part = cut.pixels[area.slices]
        small = resize(part, *self.hold.shape[::-1]) / byte_step(part.dtype)
        add_enlarged(part, at_depth(self.correction(small), part), cut.unknown_in(area))


def lines_in(level: Level, thickness: float, pole: np.ndarray, lines: list[Line] | None) -> Structure | None:
    if thickness < THINNEST:
        return None
    area = Box.around(level.wanted).grown(round(max(MARGIN, MARGIN_SHARE * thickness)), *level.size)
    missing = pool(level.missing[area.slices], zoom := math.ceil(math.sqrt(area.width * area.height / MOST_PIXELS)))
    rgb = resize(level.rgb[area.slices], *missing.shape[::-1])
    sketch = sketch_of(rgb, missing, (pole - (area.left, area.top)) / zoom, lines)
    if not sketch:
        return None
    ends = (np.array([(line.start, line.end) for line in sketch.lines]) + 0.5) * zoom + (area.left, area.top)
    return Structure(area, sketch.colour, sketch.hold, sketch.correction, ends, sketch.lines)


def made_by(model: Model, level: Level) -> Structure:
    """The view is shrunk to the model's size or padded to it, and never enlarged. Patches add only what is finer."""
    assert model.size
    width, height = (max(1, round(side * min(1, model.size[0] / max(level.size)))) for side in level.size)
    missing = coverage(level.missing, width, height) > 0
    padding = (0, model.size[1] - height), (0, model.size[0] - width)
    rgb = np.pad(resize(level.rgb, width, height), (*padding, (0, 0)), "symmetric")
    made = model(rgb, np.pad(missing, padding, "symmetric"))["completed"][:height, :width]
    hold = missing.astype(np.float32)
    return Structure(Box(0, 0, *level.missing.shape), made, hold, lambda filled: (made - filled) * hold[..., None])
