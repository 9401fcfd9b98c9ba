"""Examples for the scene network: photos, crops of spheres and nadirs, with subjects and rigs pasted in."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.jobs.find.classes import CLASSES, GROUND, RIG, SKY, SURFACES, UPRIGHT
from pano_cli.pixels.filters import dilate
from pano_cli.sphere.charts import Chart, Equirect, Perspective, Stereographic
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim
from pano_cli.training import canvas, drawn_floors, drawn_rigs
from pano_cli.training.label_rules import NADIR, UNSURE
from pano_cli.training.labelling import LABELS, RIG_SIDE, label_path
from pano_cli.training.panoramas import PanoramaCache

WIDTHS = 512, 1024, 2048
STRIDE = 4  # of the network's output
NADIR_SHARE, SPHERE_SHARE = 0.5, 0.12  # of the examples; the rest are photos
CLUTTERED_SHARE, FIST_SHARE = 0.15, 0.1  # of nadirs, for which a level view stands in; and of rigs
RIGS_REACH = math.sin(math.radians(-35))  # below this, a panorama that is not clean may show an unlabelled rig
PERSON_WEIGHT = 5  # how much more often a person is pasted than any other subject


@dataclass
class _View:
    """A picture, and its labels at the same size."""

    image: np.ndarray
    surfaces: np.ndarray
    subjects: np.ndarray  # 0, 1 or UNSURE, as is `rig`
    rig: np.ndarray

    def lay(self, cut_out: np.ndarray, move: np.ndarray) -> np.ndarray:
        """Paste RGBA through an affine map, and return its alpha."""
        shrink = min(1.0, 1.5 * math.sqrt(abs(np.linalg.det(move[:, :2]))))
        cut_out = cv2.resize(cut_out, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        move = move / (shrink, shrink, 1)
        moved = cv2.warpAffine(cut_out, move, self.rig.shape[::-1])
        alpha = moved[..., 3] / np.float32(255)
        self.image = cv2.blendLinear(np.ascontiguousarray(moved[..., :3]), self.image, alpha, 1 - alpha)
        self.surfaces[alpha > 0.5] = UNSURE
        return alpha


class SceneExamples:
    def __init__(self, panoramas: PanoramaCache, folder: Path, side: int, posts: float) -> None:
        self.panoramas, self.folder, self.side, self.posts = panoramas, folder, side, posts

    def _path(self, index: int, part: str) -> Path:
        return label_path(self.folder, self.panoramas.paths[index], self.panoramas.keys[index], part)

    @cached_property
    def rigs(self) -> list[int]:
        """The panoramas whose rig has an outline."""
        return [index for index in range(len(self.panoramas.paths)) if self._path(index, "rig").exists()]

    @cached_property
    def subjects(self) -> list[Path]:
        paths = sorted(self.folder.glob("*.subject.png"))
        return [path for path in paths for _ in range(PERSON_WEIGHT if ".person-" in path.name else 1)]

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        kind = rng.random()
        view = self._nadir(rng) if kind < NADIR_SHARE else self._upright(rng, kind > 1 - SPHERE_SHARE)
        missing = np.zeros((self.side, self.side), bool)
        for _ in range(rng.choice(3, p=[0.75, 0.15, 0.1])):  # photos come padded, and spheres with parts missing
            np.rot90(missing, int(rng.integers(4)))[: rng.integers(self.side // 3)] = True
        truth = [view.surfaces == name for name in range(SURFACES)] + [view.subjects == 1, view.rig == 1]
        sure = [view.surfaces != UNSURE] * SURFACES + [view.subjects != UNSURE, view.rig != UNSURE]
        stacked = (np.dstack(truth + sure) & ~missing[..., None]) * np.uint8(255)
        shares = resize(stacked, self.side // STRIDE, self.side // STRIDE) / np.float32(255)
        weights = shares[..., len(CLASSES) :]
        classes = shares[..., : len(CLASSES)] / np.maximum(weights, 1e-3)
        classes[..., RIG] = np.minimum(4 * classes[..., RIG], 1)  # a leg one pixel wide still marks its cell
        return {"image": _degraded(rng, view.image), "mask": missing, "classes": classes, "valid": weights}

    def _seen(self, index: int, camera: Chart) -> _View:
        width = next((width for width in WIDTHS if width > 0.8 * math.tau * camera.least_density), WIDTHS[-1])
        image = reproject(self.panoramas.load(index, width), Equirect.whole(width), camera, antialias=False)
        labels = reproject(_read(self._path(index, "labels")), LABELS, camera, "nearest")
        rig = np.zeros(image.shape[:2], np.uint8)
        surfaces, subjects = labels[..., 2].copy(), labels[..., 1].copy()
        if not self.panoramas.is_clean(index):
            rig[camera.grid()[1] < RIGS_REACH] = UNSURE
        surfaces[subjects == 1] = UNSURE
        return _View(image, surfaces, subjects, rig)

    def _upright(self, rng: np.random.Generator, on_sphere: bool) -> _View:
        side, yaw = self.side, rng.uniform(-180, 180)
        camera: Chart = Perspective(side, side, rng.uniform(35, 100), aim=Aim(yaw, rng.normal(0, 17), rng.normal(0, 3)))
        if on_sphere:
            sphere = Equirect.whole(2 * round(side * rng.uniform(1, 1.8)), Aim(yaw))
            camera = sphere.crop(0, int(rng.integers(sphere.height - side + 1)), side, side)
        view = self._seen(self.panoramas.choose(rng), camera)
        if rng.random() < 0.2:
            _add_sun(rng, view)
        if self.posts and rng.random() < self.posts and np.mean(view.surfaces == SKY) > 0.1:
            self._add_posts(rng, view)
        for _ in range(rng.choice(3, p=[0.55, 0.33, 0.12]) if self.subjects else 0):
            cut_out = _read(self.subjects[rng.integers(len(self.subjects))])
            scale = min(side * math.exp(rng.uniform(-2, 0)) / max(cut_out.shape), 1.3)
            feet = np.array([rng.uniform(0, side), side * rng.uniform(0.6, 1.1)])
            linear = np.diag([scale * rng.choice([-1, 1]), scale])
            move = np.column_stack([linear, feet - linear @ (cut_out.shape[1] / 2, len(cut_out))])
            view.subjects[view.lay(_relit(rng, cut_out, view.image), move) > 0.5] = 1
        return view

    def _add_posts(self, rng: np.random.Generator, view: _View) -> None:
        """Without lamp posts, the network would take a clear sky for a wall wherever a straight line crosses it."""
        posts = canvas.Canvas(rng)
        for _ in range(rng.integers(1, 4)):
            foot = np.array([rng.uniform(-0.5, 0.5), rng.uniform(0.1, 0.5)])
            top, width = np.array([foot[0] + rng.normal(0, 0.04), rng.uniform(-0.9, -0.2)]), 0.05 / rng.uniform(1, 8)
            posts.tube(foot, top, (width, width * rng.uniform(0.6, 1)), posts.material())
        alpha = view.lay(_relit(rng, posts.pixels, view.image), np.eye(2, 3) * self.side / canvas.SIDE)
        view.surfaces[alpha > 0.5] = UPRIGHT
        view.rig[dilate(alpha > 0, STRIDE)] = UNSURE  # they look like its legs

    def _nadir(self, rng: np.random.Generator) -> _View:
        side, roll = self.side, rng.uniform(0, 360)
        aim = Aim(rng.uniform(-180, 180), -90 + abs(rng.normal(0, 9)), roll)
        camera: Chart = Stereographic(side, side, math.exp(rng.uniform(3.6, 4.9)), aim=aim)
        if self.rigs and rng.random() < 0.15:
            view = self._seen(index := self.rigs[rng.integers(len(self.rigs))], camera)
            outline = np.ascontiguousarray(_read(self._path(index, "rig"))[..., 3])
            reach = math.sqrt(np.count_nonzero(outline))
            # The segmenter misses thin legs and shadows, so the floor near its outline proves nothing.
            near = cv2.distanceTransform(255 - outline, cv2.DIST_L2, 3) < max(1.2 * reach, RIG_SIDE / 10)
            labels = np.where(outline > 0, 1, near * UNSURE).astype(np.uint8)
            view.rig = reproject(labels, NADIR.resized(RIG_SIDE, RIG_SIDE), camera, "nearest")
            view.surfaces[view.rig > 0], view.subjects[view.rig > 0] = UNSURE, UNSURE
            self._furnish(rng, view)
            return view
        index = self.panoramas.choose(rng)
        if cluttered := rng.random() < CLUTTERED_SHARE:
            camera = Perspective(side, side, rng.uniform(45, 70), aim=Aim(aim.yaw, -8, roll))
        elif not self.panoramas.is_clean(index):  # its floor, away from its own rig
            camera = Perspective(side, side, rng.uniform(28, 42), aim=Aim(aim.yaw, rng.uniform(-36, -26), roll))
        view = self._seen(index, camera)
        view.rig[:] = 0
        if cluttered:
            view.surfaces[:] = UNSURE
        elif rng.random() < 0.35:
            view.image = drawn_floors.decorate_floor(rng, view.image)
        self._furnish(rng, view)
        if rng.random() < 0.72:
            self._add_rig(rng, view)
        return view

    def _furnish(self, rng: np.random.Generator, view: _View) -> None:
        """Without neighbours, the network would take all that stands out near a nadir for the rig."""
        for _ in range(rng.choice(4, p=[0.4, 0.25, 0.2, 0.15])):
            middle = np.full(2, self.side / 2)
            if self.subjects and rng.random() < 0.35:
                if ".person-" in (path := self.subjects[rng.integers(len(self.subjects))]).name:
                    continue  # one so near would be the photographer
                cut_out, size = _read(path), rng.uniform(0.2, 0.5)
                middle += self.side * (size / 2 + rng.uniform(0.08, 0.25)) * canvas.along(rng.uniform(0, math.tau))
            else:
                cut_out, size = drawn_floors.draw_furniture(rng), rng.uniform(0.7, 1.7)
            move = _turned(rng, cut_out, size * self.side / max(cut_out.shape), middle)
            floor, rig = view.image, view.rig == 1
            covered = view.lay(_relit(rng, cut_out, floor), move) > 0.25
            view.image[rig] = floor[rig]
            view.rig[covered & ~rig], view.subjects[covered] = 0, UNSURE

    def _add_rig(self, rng: np.random.Generator, view: _View) -> None:
        if (kind := rng.random()) > 1 - FIST_SHARE:
            cut_out, scale = drawn_rigs.draw_fist(rng), math.exp(rng.uniform(-0.6, 0.5)) * self.side / canvas.SIDE
        elif self.rigs and kind < 0.3:
            cut_out = _read(self._path(self.rigs[rng.integers(len(self.rigs))], "rig"))
            scale = math.exp(rng.uniform(-1.9, -0.9)) * self.side / math.sqrt(np.count_nonzero(cut_out[..., 3]))
            scale = min(scale, 1.6)
        else:
            cut_out, scale = drawn_rigs.draw_rig(rng), math.exp(rng.uniform(-0.9, 0.4)) * self.side / canvas.SIDE
        middle = self.side * rng.normal(0.5, 0.08, 2)
        floor = view.image
        alpha = view.lay(_relit(rng, cut_out, floor), _turned(rng, cut_out, scale, middle))
        shadow = drawn_rigs.cast_shadow(rng, alpha, middle) * (1 - alpha) * (rng.random() < 0.35)
        shown = _faded(rng, self.side, middle) if rng.random() < 0.3 else np.ones_like(alpha)
        blended = cv2.blendLinear(view.image, floor, shown, 1 - shown)
        view.image = (blended * (1 - shadow * shown)[..., None]).astype(np.uint8)
        strength = np.maximum(alpha, 3 * shadow) * shown
        view.rig[dilate(strength > 0.08, 1)] = UNSURE
        view.rig[strength > 0.25] = 1
        view.subjects[alpha > 0.25] = UNSURE
        view.surfaces[(shadow > 0.1) & (alpha < 0.5) & (view.surfaces != UNSURE)] = GROUND


@lru_cache(1024)  # decoding would take as long as all the rest; this holds 1 GB at most
def _read(path: Path) -> np.ndarray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    is_labels = path.name.endswith(".labels.png")
    if pixels is None or pixels.ndim < 3 or not (is_labels or pixels[..., 3:].any()):
        raise PanoError(f"{path} must be a colour PNG" + ", with something opaque on transparency" * (not is_labels))
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def _turned(rng: np.random.Generator, cut_out: np.ndarray, scale: float, middle: np.ndarray) -> np.ndarray:
    """An affine map that lays it round `middle`, any way up."""
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), scale)[:, :2] * rng.uniform(0.8, 1.25, 2)
    linear[0] *= rng.choice([-1, 1])
    return np.column_stack([linear, middle - linear @ cut_out.shape[1::-1] / 2])


def _faded(rng: np.random.Generator, side: int, middle: np.ndarray) -> np.ndarray:
    """How much of a rig shows at each pixel: where two lenses meet, it fades into the floor."""
    (y, x), angle = np.ogrid[:side, :side], rng.uniform(0, 7)
    across = (y - middle[1]) * math.cos(angle) + (x - middle[0]) * math.sin(angle)
    shown = across / rng.uniform(2, 25) + rng.uniform(0.5, 2)
    return shown.clip(rng.uniform(0, 0.6), 1).astype(np.float32)


def _relit(rng: np.random.Generator, cut_out: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Partly in the light of its new place, or a difference in colour would give it away."""
    ambient = (background.mean((0, 1)) + 10) / 125
    gains = ambient ** rng.uniform(0.1, 0.7) * math.exp(rng.normal(0, 0.25)) * rng.normal(1, 0.06, 3)
    return cv2.transform(cut_out, np.diag([*gains, 1]))


def _add_sun(rng: np.random.Generator, view: _View) -> None:
    sky = view.surfaces == SKY
    if len(places := np.argwhere(sky)) < 0.1 * sky.size:
        return
    row, column = places[rng.integers(len(places))]
    radius, is_setting = math.exp(rng.uniform(0.4, 2.5)), rng.random() < 0.5
    down = np.flatnonzero(sky[:, column])[-1] - radius * rng.uniform(0, 2) if is_setting else row
    y, x = np.indices(sky.shape)
    apart = np.hypot(x - column, y - down).astype(np.float32) / radius
    glow = np.minimum(1.3 / (1 + apart ** rng.uniform(1, 3)) + (apart < 1), 1)
    glow *= np.where(sky, 1, rng.uniform(0, 0.7))  # the lens spreads it over the land too
    colour = np.array([255, rng.uniform(190, 255), rng.uniform(90, 255)]) * 1.35
    if is_setting and rng.random() < 0.4:  # through haze it is yellow or red, and no brighter than the sky
        colour = np.array([270, rng.uniform(120, 255), rng.uniform(0, 120)])
    view.image = (view.image + glow[..., None] * (colour - view.image)).clip(0, 255).astype(np.uint8)
    view.subjects[apart < 3], view.subjects[(apart < 1.6) & sky] = UNSURE, 1


def _degraded(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """One lens and one encoder for all of it, which hides what was pasted."""
    image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.2, 0.9))
    noisy = image + rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(0, 3)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 98))]
    file = cv2.imencode(".jpg", noisy.clip(0, 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))
