"""One picture, kept open and worked on step by step. It is what `pano edit` shows."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files.masks import MOST_FILLED
from pano_cli.files.metadata import Metadata, is_for_grey
from pano_cli.files.recognition import chart_of
from pano_cli.files.writing import Encoding, encode
from pano_cli.jobs.inpaint import regions
from pano_cli.jobs.inpaint.views import flat_chart
from pano_cli.pixels.channels import to_rgb8, transparent
from pano_cli.sphere.charts import Chart, Equirect, Perspective
from pano_cli.sphere.resample import reproject
from pano_cli.workflows.delivery import Delivery, Progress, Result
from pano_cli.workflows.history import History
from pano_cli.workflows.inpainting import fill
from pano_cli.workflows.masking import select, write_mask
from pano_cli.workflows.opening import start_loading
from pano_cli.workflows.options import Circle, InpaintOptions, OutpaintOptions
from pano_cli.workflows.outpainting import outpaint, placing
from pano_cli.workflows.retouching import Retouch
from pano_cli.workflows.stitching import find_stitches, mend_stitches

SHOWN_SPAN = 1 / 90  # of a turn: so little that a flat photo shows no curve in perspective
new_version = count().__next__


class Canvas:
    """A picture and its masks, which have one eye's shape."""

    def __init__(self, work: Retouch) -> None:
        self.version = new_version()
        self.work, self.original = work, work.eyes[0].pixels.copy()
        self.chart: Equirect = work.sphere or flat_chart(self.original.shape[1], len(self.original), SHOWN_SPAN)
        self.mask = transparent(self.original)  # still to be filled
        self.filled = np.zeros_like(self.mask)

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.work.pixels, self.work.changed, self.mask, self.filled]


@dataclass(frozen=True)
class State:
    canvas: Canvas
    picture: int = field(default_factory=new_version)
    selection: int = field(default_factory=new_version)
    last: str = ""  # `fill` or `outpaint`, if the last step can be tried with another seed
    seed: int = 0
    mends: tuple[Circle, ...] = ()
    generated: bool = False
    outpainted_with: int | None = None  # the seed


class Edit:
    """Not for several threads at once. Steps return what the user should hear."""

    def __init__(self, source: Path, options: InpaintOptions, outpaint_size: int) -> None:
        self.source, self.options, self.outpaint_size = source, options, outpaint_size
        self.generator = start_loading("inpaint", options)
        self.history = History(State(Canvas(Retouch(source, options.source))))
        self.opened = self.state
        self.saved_picture, self.saved_selection = self.state.picture, self.state.selection

    @property
    def state(self) -> State:
        return self.history.state

    @property
    def canvas(self) -> Canvas:
        return self.state.canvas

    @property
    def mark(self) -> str:
        return "inpainted" if self.state.outpainted_with is None else "outpainted"

    @property
    def is_unsaved(self) -> bool:
        state = self.state
        painted = state.selection not in (self.saved_selection, self.opened.selection) and self.canvas.mask.any()
        return state.picture not in (self.saved_picture, self.opened.picture) or bool(painted)

    def view(self, layer: str, chart: Chart) -> bytes:
        """The `picture`, or the `original`, as a JPEG; or the `mask` as a PNG."""
        canvas = self.canvas
        if layer == "mask":
            mask = reproject(canvas.mask[..., None] * np.uint8(255), canvas.chart, chart, "linear")
            return b"".join(encode(mask, Metadata(), Encoding("png", "preview")))
        pixels = reproject(canvas.original if layer == "original" else canvas.work.eyes[0].pixels, canvas.chart, chart)
        icc = canvas.work.metadata.icc
        colours = Metadata(icc=b"" if canvas.work.curve or is_for_grey(icc) else icc)
        return b"".join(encode(to_rgb8(pixels), colours, Encoding("jpg", "preview", 96)))

    def paint(self, view: Perspective, points: Sequence[Sequence[float]], radius: float | None, erase: bool) -> None:
        """A stroke through those pixels of the view, or without a radius, the area that they enclose."""
        area, mask = regions.drawn(self.canvas.chart, view, points, radius), self.canvas.mask
        self._set_mask(mask & ~area if erase else mask | area)

    def clear(self) -> None:
        self._set_mask(np.zeros_like(self.canvas.mask))

    def select(self, what: str, progress: Progress) -> list[str]:
        """Adds the `rig`, or everything of one of the detector's classes, to the mask."""
        options = replace(self.options, nadir="auto") if what == "rig" else replace(self.options, remove=[what])
        found, result = select(self.canvas.work, options, progress)
        self._set_mask(self.canvas.mask | found)
        return result.notes

    def _set_mask(self, mask: np.ndarray) -> None:
        def change() -> State:
            self.canvas.mask[:] = mask
            return replace(self.state, selection=new_version(), last="")

        self.history.record([self.canvas.mask], change)

    def fill(self, progress: Progress, seed: int = 0) -> None:
        canvas = self.canvas
        if not (marked := np.count_nonzero(canvas.mask)):
            raise PanoError("nothing is marked: paint over what should go")
        if marked > MOST_FILLED * canvas.mask.size:
            raise PanoError("over three quarters of the picture is marked, which leaves too little to fill it from")

        def change() -> State:
            options = replace(self.options, seed=seed)
            fill(canvas.work, canvas.mask.copy(), self.generator(), options, lambda share: progress("Filling", share))
            canvas.filled |= canvas.mask
            canvas.mask[:] = False
            return replace(self.state, picture=new_version(), last="fill", seed=seed, generated=True)

        progress("Filling", 0)
        self.history.record(canvas.arrays, change)

    def mend(self, circle: Circle, progress: Progress) -> list[str]:
        work, options, result = self.canvas.work, replace(self.options, mends=[circle]), Result()
        if not work.sphere:
            raise PanoError("only a panorama has stitches to mend")
        plans = find_stitches(work, options, progress)
        if not any(plan.cuts for plan in plans):
            return ["no stitch break was found there: click right on it, with a circle that holds both ends"]

        def change() -> State:
            unmatched = mend_stitches(work, plans, options, np.zeros_like(self.canvas.mask), result)
            if filled := bool(unmatched.any()):
                fill(work, unmatched, self.generator(), options, lambda share: None)
            mends, generated = (*self.state.mends, circle), self.state.generated or filled
            return replace(self.state, picture=new_version(), last="", mends=mends, generated=generated)

        self.history.record(self.canvas.arrays, change)
        return result.notes

    def outpaint(self, progress: Progress, seed: int = 0) -> list[str]:
        """The photo as it now is becomes a sphere, which can be repaired in turn."""
        if self.canvas.work.sphere:
            raise PanoError("it is a panorama already")
        photo, sphere = io.BytesIO(), io.BytesIO()
        self._write(Delivery(photo, InpaintOptions(), self.mark, []))
        options = OutpaintOptions(
            size=self.outpaint_size, seed=seed, fov=self._forced_fov(), device=self.options.device
        )
        result = outpaint(photo.getvalue(), sphere, options, progress)
        state = State(Canvas(Retouch(sphere.getvalue())), last="outpaint", seed=seed, outpainted_with=seed)
        self.history.record([], lambda: state)
        return placing(result.facts["photos"][0], None)

    def _forced_fov(self) -> float | None:
        """Outpainting is told that a picture is a flat photo by being given its field of view."""
        picture = self.opened.canvas.work.picture
        return chart_of(picture, "view")[0].span[0] if self.options.source == "view" else None

    def reseed(self, step: int, progress: Progress) -> None:
        """Does the last fill or outpainting again, with the seed moved by `step`."""
        again: dict[str, Callable[[Progress, int], object]] = {"fill": self.fill, "outpaint": self.outpaint}
        state = self.state
        if state.last not in again:
            raise PanoError("fill something first")
        self.history.undo()
        try:
            again[state.last](progress, max(0, state.seed + step))
        except BaseException:
            self.history.redo()
            raise

    def save(self, destination: Path, overwrite: bool) -> list[str]:
        delivery = Delivery(destination, replace(self.options, overwrite=overwrite), self.mark, [self.source])
        delivery.check_free()
        notes = self._write(delivery)
        self.saved_picture = self.state.picture
        return notes + ["what is marked is not filled yet"] * bool(self.canvas.mask.any())

    def _write(self, delivery: Delivery) -> list[str]:
        self.canvas.work.generated = self.state.generated
        return self.canvas.work.save(delivery)

    def save_mask(self, destination: Path, overwrite: bool) -> None:
        """All that has been filled, and all that is marked."""
        if not (mask := self.canvas.filled | self.canvas.mask).any():
            raise PanoError("nothing is marked or filled, so there is no mask to save")
        delivery = Delivery(destination, InpaintOptions(overwrite=overwrite), "mask", [None, self.source])
        delivery.check_free()
        write_mask(self.canvas.work, mask, delivery)
        self.saved_selection = self.state.selection

    def command(self, mask: Path) -> list[str]:
        """The words that repeat the work on the picture's folder, given the mask, which is saved among the results."""
        state, folder, results = self.state, self.source.absolute().parent, mask.absolute().parent
        places = [str(folder)] + ["-o", f"{results}/"] * (results != folder) + ["--skip-existing"]
        encoding = {"format": self.options.format, "quality": self.options.quality}
        places += [f"--{name}={value}" for name, value in encoding.items() if value]
        if state.outpainted_with is not None:
            words = ["pano", "outpaint", *places, f"--size={self.outpaint_size}", f"--seed={state.outpainted_with}"]
            return words + ([f"--fov={fov:g}"] if (fov := self._forced_fov()) else [])
        words = ["pano", "inpaint", *places, *("--mend={:g},{:g},{:g}".format(*circle) for circle in state.mends)]
        words += ["--mask", str(mask.absolute())] * self.has_mask + [f"--seed={state.seed}"] * bool(state.seed)
        return words + [f"--from={self.options.source}"] * bool(self.options.source)

    @property
    def has_mask(self) -> bool:
        return bool(self.canvas.filled.any() or self.canvas.mask.any())
