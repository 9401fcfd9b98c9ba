"""A folder that holds one panorama as cube faces or tangent images. docs/conversion.md describes pano.json."""

import filecmp
import json
import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files import gpano
from pano_cli.files.atomic import staged, write_atomically
from pano_cli.files.folders import FACE_NAMES, MANIFEST, face_files, images_in, pieces_in
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import Picture
from pano_cli.files.reading import read_picture
from pano_cli.files.scenes import Scene
from pano_cli.files.writing import Encoding, encode, refreshed
from pano_cli.jobs.pixels import colour_of, has_alpha, to_depth, with_alpha, with_colour
from pano_cli.limits import check_size
from pano_cli.sphere.atlases import Atlas, cube
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.resample import resize
from pano_cli.sphere.rotation import Aim

FORMAT_VERSION = 1


def read_set(folder: Path) -> Scene:
    try:
        manifest = _read_manifest(folder)
        if manifest and manifest["projection"] not in ("cube", "tangent"):
            raise ValueError("projection must be cube or tangent")
        if tangent := manifest.get("projection") == "tangent":
            cameras = [[float(tile[key]) for key in ("fov", "yaw", "pitch", "roll")] for tile in manifest["tiles"]]
            if not cameras or not all(math.isfinite(sum(camera)) and 0 < camera[0] < 170 for camera in cameras):
                raise ValueError("impossible camera")
            paths = list(_tile_files(folder, [Path(tile["file"]).stem for tile in manifest["tiles"]]))
        else:
            paths = [_only(name[0], found) for name, found in zip(FACE_NAMES, face_files(folder), strict=True)]
        stored = Metadata.from_json(manifest["metadata"]) if "metadata" in manifest else None
        width_per_side = manifest.get("erp_width", 4) / manifest.get("side", 1)
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError, RecursionError) as error:
        raise PanoError(f"its {MANIFEST} is damaged ({type(error).__name__}: {error})") from error

    def read(path: Path) -> Picture:
        try:
            picture = read_picture(path)
        except PanoError as error:
            raise PanoError(f"{path.name}: {error}") from error
        height, width = picture.pixels.shape[:2]
        if width != height:
            raise PanoError(f"{path.name} is {width}×{height}, but must be square")
        check_size(width, height, len(paths), "the set")
        return picture

    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        pictures = list(pool.map(read, paths))
    images = _alike([picture.pixels for picture in pictures])
    side = len(images[0])
    atlas = cube(side)
    if tangent:
        atlas = Atlas(tuple(Perspective(side, side, fov, aim=Aim(*angles)) for fov, *angles in cameras), "overlaps")
    first = pictures[0]
    # An editor may have converted the colours, and then its profile is the true one.
    metadata = replace(stored, icc=first.metadata.icc or stored.icc) if stored else first.metadata
    if any(picture.metadata.declares_generated for picture in pictures):
        metadata = metadata.declaring_generated()
    facts = metadata, first.format, first.lossy, 2 * round(width_per_side * side / 2), (side, side)
    ignored = [path.name for path in set(images_in(folder)) - set(paths)]
    return Scene("tangent" if tangent else "cube", images, atlas, *facts, None if tangent else "faces", ignored=ignored)


def write_set(folder: Path, pictures: Scene, encoding: Encoding, keep_existing: bool = False) -> None:
    """Nothing takes a final name until everything is written, and the manifest comes last."""
    charts = [chart for chart in pictures.atlas.charts if isinstance(chart, Perspective)]
    tangent = pictures.atlas.joins == "overlaps"
    stems = [f"tile_{index:04d}" for index in range(len(charts))] if tangent else [names[0] for names in FACE_NAMES]
    names = [f"{stem}.{encoding.format}" for stem in stems]
    side = charts[0].width
    manifest = {
        "format_version": FORMAT_VERSION,
        "projection": "tangent" if tangent else "cube",
        **({"level": round(math.log(len(charts) / 20, 4))} if tangent else {}),
        "side": side,
        "erp_width": pictures.erp_width,
        "tiles": [
            {"file": name, "fov": c.fov, "yaw": c.aim.yaw, "pitch": c.aim.pitch, "roll": c.aim.roll}
            for name, c in zip(names, charts, strict=True)
        ],
        "metadata": refreshed(pictures.metadata, pictures.erp_width, pictures.erp_width // 2).to_json(),
    }
    flat = gpano.as_view(pictures.metadata, charts[0].fov, 1)
    exists = folder.is_dir()
    _read_manifest(folder)  # another program's file of that name is not ours to replace
    with staged(folder / MANIFEST if exists else folder) as stage:
        stage.mkdir()

        def write(name: str, image: np.ndarray) -> None:
            write_atomically(stage / name, *encode(image, flat, encoding))

        with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
            list(pool.map(write, names, pictures.images))
        text = json.dumps(manifest, indent=1).encode()
        if exists:
            _move_into(folder, stage, keep_existing)
        (stage if exists else stage / MANIFEST).write_bytes(text)


def _move_into(folder: Path, stage: Path, keep_existing: bool) -> None:
    """Put the staged pictures in place of any earlier set."""
    earlier = pieces_in(folder)
    for path in earlier if keep_existing else ():
        if not ((stage / path.name).exists() and filecmp.cmp(path, stage / path.name, shallow=False)):
            raise PanoError(f"{path} exists and is no part of this set; give --overwrite")
    for path in (folder / MANIFEST, *earlier):
        path.unlink(missing_ok=True)
    for path in list(stage.iterdir()):
        path.replace(folder / path.name)
    stage.rmdir()


def _read_manifest(folder: Path) -> dict:
    if not (folder / MANIFEST).is_file():
        return {}
    try:
        version = (manifest := json.loads((folder / MANIFEST).read_bytes()))["format_version"]
    except (ValueError, LookupError, TypeError) as error:
        raise PanoError(f"{folder / MANIFEST} is damaged, or is another program's") from error
    if version != FORMAT_VERSION:
        raise PanoError(f"its {MANIFEST} has format {version!r}, and this pano reads {FORMAT_VERSION}: upgrade pano")
    return manifest


def _tile_files(folder: Path, stems: list[str]) -> Iterator[Path]:
    """Editors and upscalers change the extension and add to the name."""
    found: dict[str, list[Path]] = {}
    for path in images_in(folder):
        number = re.search(r"tile_\d+", path.stem.lower())
        found.setdefault(number[0] if number else path.stem, []).append(path)
    return (_only(stem, found.get(stem, [])) for stem in stems)


def _only(name: str, found: Sequence[Path]) -> Path:
    if len(found) > 1:
        raise PanoError(f"both {found[0].name} and {found[1].name} could be {name}: remove one")
    if not found:
        raise PanoError(f"the picture {name} is missing from the set")
    return found[0]


def _alike(images: list[np.ndarray]) -> list[np.ndarray]:
    """Pictures edited one by one, brought to the largest size, depth and channels among them."""
    side = max(len(image) for image in images)
    depth = max((image.dtype for image in images), key=lambda dtype: dtype.itemsize).type
    colour = any(colour_of(image).shape[2] == 3 for image in images)
    alpha = any(has_alpha(image) for image in images)

    def conformed(image: np.ndarray) -> np.ndarray:
        if colour:
            image = with_colour(image)
        return resize(to_depth(with_alpha(image) if alpha else image, depth), side, side)

    return [conformed(image) for image in images]
