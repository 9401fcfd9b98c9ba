"""Training examples, each made from its number alone, so that a resumed run sees what an unbroken one would."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from torch.utils.data import Dataset

from pano_cli.jobs.inpaint.sketch import as_input, sketch_of
from pano_cli.jobs.inpaint.texture import texture_map
from pano_cli.pixels.filters import pool
from pano_cli.runtime import scaled_lines
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim
from pano_cli.training import holes, labelling, scene_examples
from pano_cli.training.drawn_rooms import room_view
from pano_cli.training.panoramas import PanoramaCache
from pano_cli.training.recipe import Recipe
from pano_cli.training.roles import roles_of

Example = dict[str, np.ndarray]
TRIPOD_PITCH = -50  # below this, a panorama without a clean nadir is kept out of the losses
VIEW_FOVS = (34, 48, 68, 96)


class Examples(Dataset):
    def __init__(self, recipe: Recipe, folder: Path, run: Path) -> None:
        self.data, self.seed, self.with_roles = recipe.data, recipe.schedule.seed, recipe.network.roles
        self.with_lines = recipe.network.lines
        fovs = {"views": VIEW_FOVS, "horizons": (self.data.fov,)}.get(self.data.examples, (360,))
        widths = [2 * round(self.data.width * 180 / fov) for fov in fovs]
        labelled = self.data.examples == "scenes"
        self.panoramas = PanoramaCache(folder, run / "cache", scene_examples.WIDTHS if labelled else widths)
        self.scenes = (
            scene_examples.SceneExamples(self.panoramas, run / "labels", self.data.width, self.data.posts)
            if labelled
            else None
        )

    def prepare(self, indices: Sequence[int], device: str) -> Iterator[int]:
        """Shrinks those panoramas, labels them if need be, and yields each as it is done."""
        for index in labelling.label(self.panoramas, indices, self.scenes.folder, device) if self.scenes else indices:
            self.panoramas.prepare(index)
            yield index

    def __getitem__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, number])
        if self.scenes:
            example = self.scenes(rng)
        else:
            width, index = int(rng.choice(self.panoramas.widths)), self.panoramas.choose(rng)
            make = {"views": self._view, "horizons": self._horizon}.get(self.data.examples, self._sphere)
            panorama = self.panoramas.load(index, width)
            if self.with_roles:
                panorama = np.dstack([panorama, self.panoramas.derived(index, width, "roles", roles_of)])
            example = make(rng, panorama, self.panoramas.is_clean(index))
        if self.data.augment == "all":
            example["image"] = _recoloured(rng, example["image"])
            if rng.random() < 0.5:
                example = {key: value[:, ::-1] if value.ndim else value for key, value in example.items()}
        image, mask = (np.ascontiguousarray(example[name]) for name in ("image", "mask"))
        if is_texture := self.data.textures and rng.random() < self.data.textures:
            example["image"] = _as_texture(image, mask)
        if self.with_lines:
            unsketched = is_texture or rng.random() < self.data.unsketched
            example["lines"] = np.zeros((*mask.shape, 4)) if unsketched else _lines(image, mask)
        example["image"] = example["image"].astype(np.float32) / 127.5 - 1
        if "roles" in example:
            example["roles"] = example["roles"] / np.float32(255)
        example["distance"] = cv2.distanceTransform(example["mask"].astype(np.uint8), cv2.DIST_L2, 3).clip(0, 1e4)
        return {key: _channels_first(value) for key, value in example.items()}

    def _view(self, rng: np.random.Generator, panorama: np.ndarray, clean: bool) -> Example:
        scale = rng.uniform(0.25, 0.7) if self.data.small_holes and rng.random() < self.data.small_holes else 1
        mask = holes.free_form(rng, self.data.height, self.data.width, scale)
        if self.data.rendered and rng.random() < self.data.rendered:
            image = room_view(rng, panorama, self.data.width, self.data.height)
            return {"image": image, "mask": mask, "valid": np.ones(mask.shape)}
        fov = 360 * self.data.width / panorama.shape[1] * rng.uniform(0.85, 1.18)
        pitch = rng.choice([rng.uniform(-35, 15), math.degrees(math.asin(rng.uniform(-1, 0.9)))])
        if not clean:
            pitch = max(pitch, TRIPOD_PITCH + fov / 3)
        aim = Aim(rng.uniform(-180, 180), pitch, rng.normal(0, 3))
        camera = Perspective(self.data.width, self.data.height, min(fov, 120), aim=aim)
        image = reproject(panorama, Equirect.whole(panorama.shape[1]), camera)
        valid = np.ones(image.shape[:2], bool) if clean else camera.grid()[1] > math.sin(math.radians(TRIPOD_PITCH))
        return {"image": image, "mask": mask, "valid": valid}

    def _horizon(self, rng: np.random.Generator, panorama: np.ndarray, clean: bool) -> Example:
        aim = Aim(
            rng.uniform(-180, 180),
            np.clip(rng.normal(0, 16), 3 - self.data.steepest, self.data.steepest - 3),
            rng.normal(0, 1),
        )
        canvas = Perspective(self.data.width, self.data.height, self.data.fov * rng.uniform(0.88, 1.12), aim=aim)
        image = reproject(panorama, Equirect.whole(panorama.shape[1]), canvas)
        photo = holes.random_camera(rng, aim)
        return {"image": image, "mask": ~photo.contains(*photo.locate(canvas.grid())), "pitch": np.array(aim.pitch)}

    def _sphere(self, rng: np.random.Generator, panorama: np.ndarray, clean: bool) -> Example:
        height, width = panorama.shape[:2]
        valid = np.ones((height, width), bool)
        valid[round((90 - TRIPOD_PITCH) / 180 * height) :] = clean
        if self.data.stretch:
            panorama, valid = _stretched(rng, panorama, valid, self.data.stretch)
        example = {"image": np.asarray(panorama[..., :3]), "valid": valid}
        if self.with_roles:
            example["roles"] = panorama[..., 3:]
        if self.data.augment == "rotate-flip":
            rows, columns = rng.choice([-1, 1], 2)
            example = {key: value[::rows, ::columns] for key, value in example.items()}
        else:
            shift = rng.integers(width)
            example = {key: np.roll(value, shift, 1) for key, value in example.items()}
        if self.data.examples == "squares":
            return example | {"mask": holes.square(rng, height, width, self.data.hole)}
        return example | {"mask": holes.half(width) if self.data.examples == "halves" else holes.unseen(rng, width)}


def _lines(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The sketch that a repair would draw, with its real mistakes."""
    sketch = sketch_of(image, mask, np.full(2, np.nan), None)
    return scaled_lines(as_input(sketch.colour, mask, 255 * sketch.hold)) if sketch else np.zeros((*mask.shape, 4))


def _as_texture(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Outside the hole, as a repair measures it: from known pixels alone."""
    small, missing = resize(image, mask.shape[1] // 2, mask.shape[0] // 2), pool(mask, 2)
    seen, whole = (texture_map(image, mask & hide, small, missing & hide) for hide in (True, False))
    return cv2.resize(np.where(missing[..., None], whole, seen), mask.shape[::-1])


def _stretched(
    rng: np.random.Generator, panorama: np.ndarray, valid: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """The same place made taller, and longer in some direction. Lines stay straight, and the horizon level."""
    sphere = Equirect.whole(panorama.shape[1], Aim(rng.uniform(-180, 180)))
    scales = np.exp(rng.normal(0, spread, (3, 1, 1))).astype(np.float32)
    x, y = sphere.locate(holes.sphere_rays(sphere.width) * scales)
    y = y.clip(0, sphere.height - 1)
    moved = cv2.remap(np.asarray(panorama), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return moved, valid[np.rint(y).astype(int), 0]


def _recoloured(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Another exposure, white balance, contrast and saturation: few panoramas are otherwise soon learned by heart."""
    saturation = rng.uniform(0.6, 1.35)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    gains = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.04, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** math.exp(rng.normal(0, 0.18))
    return cv2.LUT(cv2.transform(np.ascontiguousarray(image), gains * mix), np.rint(curve).astype(np.uint8))


def _channels_first(value: np.ndarray) -> np.ndarray:
    """In half precision, which is finer than the pictures' bytes and halves what a GPU's feeders pass on."""
    value = value.astype(np.float16)
    return np.ascontiguousarray(np.atleast_3d(value).transpose(2, 0, 1)) if value.ndim else value
