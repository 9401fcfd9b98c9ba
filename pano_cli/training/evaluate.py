"""Judging generators: under both papers' protocols, and on the jobs that users give them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np

from pano_cli.jobs.inpaint import inpaint, regions
from pano_cli.jobs.outpaint import Photo, outpaint
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim
from pano_cli.training import holes, measures
from pano_cli.training.panoramas import has_clean_nadir, read_panorama

UNSEEN = [Aim(-135), Aim(135), Aim(180), Aim(180, 55), Aim(180, -50)]
FEATURE_SIDE = 224
CAMERA = Perspective(1024, 768, 75)
OBJECT_RADIUS, NADIR_RADIUS = 8, 18  # degrees
SHEET_ROWS = 12


@dataclass
class Case:
    figures: dict[str, float]
    views: list[tuple[np.ndarray, np.ndarray]]  # made and true, for the feature network
    row: list[np.ndarray]  # of the sheet: input, result and truth


@dataclass(frozen=True)
class Trial:
    """A generator, and how it is run. `width` is the panoramas', or None for their own."""

    model: Model
    generator_only: bool
    width: int | None
    hole: int = 50

    def _truth(self, path: Path) -> tuple[np.ndarray, Equirect]:
        truth = read_panorama(path)
        chart = Equirect.whole(self.width or 2 * len(truth))
        return resize(truth, chart.width, chart.height), chart

    def half(self, path: Path) -> Iterator[Case]:
        """Cylin-Painting's protocol, measured over the whole panorama."""
        truth, chart = self._truth(path)
        mask = holes.half(chart.width)
        given = truth * ~mask[..., None]
        made = outpaint([Photo(given, chart, ~mask)], self.model, chart.width, generator_only=self.generator_only)
        figures = measures.pixel_measures(made, truth) | {"wrap": measures.wrap_step(made)}
        yield Case(figures, _views(made, truth, chart, UNSEEN), [given, made, truth])

    def square(self, path: Path) -> Iterator[Case]:
        """The thesis's protocol, measured over the hole."""
        truth, chart = self._truth(path)
        mask, made = holes.square(_seeded(path), chart.height, chart.width, self.hole), truth.copy()
        inpaint(
            made,
            mask,
            self.model,
            chart,
            via="erp" if self.generator_only else "view",
            generator_only=self.generator_only,
        )
        y, x = np.argwhere(mask).mean(0)
        pair = (image[mask].reshape(self.hole, self.hole, 3) for image in (made, truth))
        figures = measures.pixel_measures(*pair) | {"wrap": measures.wrap_step(made)}
        views = _views(made, truth, chart, [Aim.toward(chart.rays(x, y))])
        yield Case(figures, views, [truth * ~mask[..., None], made, truth])

    def repair(self, path: Path) -> Iterator[Case]:
        """An object, one across the ±180° edge and, where the ground is clean, a tripod; each seen in perspective."""
        truth, chart = self._truth(path)
        rng = _seeded(path)
        places = [(yaw, rng.uniform(-35, -5), OBJECT_RADIUS) for yaw in (rng.uniform(-140, 140), 180)]
        for yaw, pitch, radius in places + [(0, -90, NADIR_RADIUS)] * (has_clean_nadir(path)):
            mask, made = regions.disc(chart, yaw, pitch, radius), truth.copy()
            inpaint(made, mask, self.model, chart, generator_only=self.generator_only)
            side = max(32, round(math.radians(3 * radius) * chart.density))
            view = Perspective(side, side, 3 * radius, aim=Aim(yaw, pitch))
            ours, theirs = (reproject(image, chart, view) for image in (made, truth))
            hole = reproject(mask.view(np.uint8), chart, view, "nearest").view(bool)
            figures = {
                "psnr": min(cv2.PSNR(ours[hole], theirs[hole]), 100.0),
                "detail": measures.detail(ours, theirs, hole),
                "rim": measures.rim_error(ours, theirs, hole),
                "changed": float(np.count_nonzero((made != truth).any(2) & ~mask)),
            }
            row = [resize(image, 512, 512) for image in (theirs * ~hole[..., None], ours, theirs)]
            pair = resize(ours, FEATURE_SIDE, FEATURE_SIDE), resize(theirs, FEATURE_SIDE, FEATURE_SIDE)
            yield Case(figures, [pair], row)

    def photo(self, path: Path) -> Iterator[Case]:
        """A level photo of the panorama's middle, grown back into a sphere."""
        original = read_panorama(path)
        photo, (truth, chart) = reproject(original, Equirect(*original.shape[1::-1]), CAMERA), self._truth(path)
        made = outpaint([Photo(photo, CAMERA)], self.model, chart.width, generator_only=self.generator_only)
        behind = regions.disc(chart, 180, 0, 60)
        figures = {"detail": measures.detail(made, truth, behind), "wrap": measures.wrap_step(made)}
        row = [resize(image, 512, 256) for image in (reproject(photo, CAMERA, chart), made, truth)]
        yield Case(figures, _views(made, truth, chart, UNSEEN), row)


def _seeded(path: Path) -> np.random.Generator:
    return np.random.default_rng(crc32(path.name.encode(errors="replace")))


def _views(
    made: np.ndarray, truth: np.ndarray, chart: Equirect, aims: list[Aim]
) -> list[tuple[np.ndarray, np.ndarray]]:
    cameras = (Perspective(128, 128, 80, aim=aim) for aim in aims)
    return [(reproject(made, chart, camera), reproject(truth, chart, camera)) for camera in cameras]


def evaluate(
    paths: Iterable[Path], cases_of: Callable[[Path], Iterator[Case]], features: measures.Features | None
) -> tuple[dict[str, float | None], np.ndarray]:
    """The mean figures of one of `Trial`'s protocols, and a sheet of input, result and truth."""
    rows, made, real, owners, sheet = [], [], [], [], []
    for owner, case in ((index, case) for index, path in enumerate(paths) for case in cases_of(path)):
        rows.append(case.figures)
        if features:
            ours, theirs = (features(list(views)) for views in zip(*case.views, strict=True))
            rows[-1]["distance"] = float(1 - (ours * theirs).sum(1).mean())
            made += [*ours]
            real += [*theirs]
            owners += [owner] * len(ours)
        if len(rows) <= SHEET_ROWS:
            sheet.append(np.hstack(case.row))
    figures: dict[str, float | None] = {name: round(float(np.mean([row[name] for row in rows])), 4) for name in rows[0]}
    figures["kernel_distance"] = None
    if len(set(owners)) > 1:
        distance = measures.kernel_distance(np.array(made), np.array(real), np.array(owners))
        figures["kernel_distance"] = round(distance, 3)
    return figures, np.vstack(sheet)
