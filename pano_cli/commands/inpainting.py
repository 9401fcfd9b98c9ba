"""One input of `pano inpaint`, from file to file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from pano_cli.commands.batch import Batch, Report
from pano_cli.commands.tasks import Task
from pano_cli.errors import PanoError
from pano_cli.files import exif, gpano, masks
from pano_cli.files.atomic import write_atomically
from pano_cli.files.folders import FORMATS
from pano_cli.files.jpeg import Patch
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import Picture, as_stored
from pano_cli.files.scenes import chart_of
from pano_cli.files.writing import Encoding, encode, refreshed
from pano_cli.jobs.inpaint import inpaint, regions, seams
from pano_cli.jobs.inpaint.preview import Preview
from pano_cli.jobs.pixels import full_scale, has_alpha
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Equirect


@dataclass(frozen=True)
class Repair:
    batch: Batch
    generator: Callable[[], Model]
    mask: Path | None
    invert_mask: bool
    grow: int
    discs: list[tuple[float, float, float]]  # yaw, pitch and radius
    seam_yaws: list[float]
    auto_seams: bool
    via: str
    generator_only: bool
    previews: dict[Task, Path]
    seed: int
    read_mask: Callable = field(default_factory=lambda: lru_cache(1)(masks.read_mask))  # a batch often shares one

    def __call__(self, task: Task) -> Report:
        preview_path = self.previews.get(task)
        if preview_path and preview_path.exists() and not (self.batch.overwrite or self.batch.skip_existing):
            raise PanoError(f"{preview_path} exists; give --overwrite")
        picture = task.read_photograph()
        pixels, metadata = picture.pixels, picture.metadata
        sphere = chart if isinstance(chart := chart_of(picture)[0], Equirect) else None
        if not sphere and (self.discs or self.seam_yaws or self.auto_seams or self.via in ("cube", "tangent")):
            raise PanoError("it is not a panorama (not 2:1, and no GPano tags), so only --mask can say what to fill")
        mask = self._mask(task, picture, sphere)
        lines = []
        if sphere and (self.seam_yaws or self.auto_seams):
            lines = seams.find_seams(pixels, sphere, self.seam_yaws, self.auto_seams)
        preview = Preview(pixels, mask, sphere, [line.yaw for line in lines]) if preview_path else None
        if sphere and lines:
            seams.level(pixels, sphere, lines)
            mask = mask | seams.mismatched(pixels, sphere, lines)
        if filled := int(np.count_nonzero(mask)):
            options = {"via": self.via, "generator_only": self.generator_only, "seed": self.seed}
            inpaint(pixels, mask, self.generator(), sphere, **options)  # type: ignore[arg-type]
            metadata = metadata.declaring_generated()
        if preview and preview_path and not (self.batch.skip_existing and preview_path.exists()):
            sheet = encode(
                preview.sheet(pixels), Metadata(icc=metadata.icc), Encoding(FORMATS[preview_path.suffix.lower()])
            )
            write_atomically(preview_path, *sheet)

        metadata = gpano.as_sphere(metadata, sphere) if sphere else metadata
        encoding = self.batch.encoding(task, picture.format, lossy=False)
        if picture.jpeg and encoding == Encoding("jpg") and not lines:
            turn = exif.orientation(metadata.exif)
            patch = Patch.between(picture.jpeg, as_stored(pixels, turn), as_stored(mask, turn))
            height, width = as_stored(mask, turn).shape
            metadata = refreshed(metadata, width, height, turn)
            del picture, pixels, mask  # the coefficients need the room
            self.batch.write(task, patch.apply(metadata))
        else:
            self.batch.write(task, encode(pixels, metadata, encoding))
        return self._report(filled, lines)

    def _mask(self, task: Task, picture: Picture, sphere: Equirect | None) -> np.ndarray:
        pixels = picture.pixels
        if self.mask:
            painted = self.read_mask(masks.find_mask(self.mask, task.relative), self.invert_mask)
            mask = masks.fitted(painted, *pixels.shape[1::-1])
        else:
            mask = pixels[..., -1] < full_scale(pixels.dtype) if has_alpha(pixels) else np.zeros(pixels.shape[:2], bool)
        for disc in self.discs:
            assert sphere
            mask = mask | regions.disc(sphere, *disc)
        return regions.grown(mask, self.grow, bool(sphere and sphere.wraps)) if self.grow else mask

    def _report(self, filled: int, lines: list[seams.Seam]) -> Report:
        report = Report({"filled_pixels": filled, "seams": [{"yaw": line.yaw, "step": line.step} for line in lines]})
        report.notes = [f"seam at yaw {line.yaw:g}°, with a step of {line.step:+.1%}" for line in lines]
        if self.auto_seams and not lines:
            report.notes.append("no seam found")
        elif not filled and not lines:
            hint = "the area lies outside the picture" if self.discs else "give --mask, --nadir, --region or --seam"
            report.notes.append(f"nothing to repair: {hint}")
        return report
