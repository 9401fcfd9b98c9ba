"""A folder that holds one panorama as cube faces or tangent images. docs/conversion.md describes pano.json."""

import base64
import filecmp
import json
import math
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pano_cli.atomic import publish, publishing, staged
from pano_cli.errors import ExistsError, PanoError, concerning
from pano_cli.files import exif, gpano
from pano_cli.files.folders import FACE_NAMES, MANIFEST, face_files, images_in, listed_names, tile_files
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import Picture, in_one_colour_space
from pano_cli.files.reading import read_picture
from pano_cli.files.recognition import Projected
from pano_cli.files.writing import Encoding, encode
from pano_cli.files.xmp import readable
from pano_cli.limits import WIDEST_PHOTO, check_size
from pano_cli.pixels.channels import alike
from pano_cli.sphere.atlases import Atlas, cube
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.resample import resize
from pano_cli.sphere.rotation import Aim

FORMAT_VERSION = 1


def read_set(folder: Path) -> Projected:
    try:
        manifest = _read_manifest(folder)
        if manifest and manifest["projection"] not in ("cube", "tangent"):
            raise ValueError("projection must be cube or tangent")
        if tangent := manifest.get("projection") == "tangent":
            cameras = [[float(tile[key]) for key in ("fov", "yaw", "pitch", "roll")] for tile in manifest["tiles"]]
            if not cameras or not np.isfinite(cameras).all() or not all(0 < fov < WIDEST_PHOTO for fov, *_ in cameras):
                raise ValueError("impossible camera")
            names = [Path(tile["file"]).stem for tile in manifest["tiles"]]
            paths = list(map(_only, names, tile_files(folder, names), strict=True))
        else:
            paths = [_only(name[0], found) for name, found in zip(FACE_NAMES, face_files(folder), strict=True)]
        stored = _stored_metadata(manifest)
        count = 2 if manifest.get("stereo") else 1
        width_per_side = manifest.get("erp_width", 4) / manifest.get("side", 1)
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError, RecursionError) as error:
        raise PanoError(f"its {MANIFEST} is damaged ({type(error).__name__}: {error})") from error

    def read(path: Path) -> Picture:
        with concerning(path.name):
            if not path.is_file():
                raise PanoError("not a regular file")
            picture = read_picture(path)
        height, width = picture.pixels.shape[:2]
        if width * count != height:
            raise PanoError(
                f"{path.name} is {width}×{height}, but must be " + ("square", "1:2, for two eyes")[count - 1]
            )
        check_size(width, height, len(paths), "the set")
        if not picture.metadata.icc:  # an editor that strips the profile leaves the numbers as they were
            picture.metadata = replace(picture.metadata, icc=stored.icc)
        return replace(picture, jpeg=b"")

    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        pictures = in_one_colour_space(list(pool.map(read, paths)))
    side = max(picture.pixels.shape[1] for picture in pictures)
    images = alike([picture.pixels for picture in pictures])
    eyes = [[_enlarged(np.vsplit(image, count)[eye], side) for image in images] for eye in range(count)]
    atlas = cube(side)
    if tangent:
        atlas = Atlas(tuple(Perspective(side, side, fov, aim=Aim(*angles)) for fov, *angles in cameras), "overlaps")
    first = pictures[0]
    metadata = replace(stored, icc=first.metadata.icc) if "metadata" in manifest else _gathered(pictures, stored)
    if any(picture.metadata.declares_generated for picture in pictures):
        metadata = metadata.declaring_generated()
    facts = metadata, first.format, first.lossy, 2 * round(width_per_side * side / 2), (side, side)
    others = sorted(path.name for path in set(images_in(folder)) - set(paths))
    notes = [f"read as one set; {', '.join(others)} left out"] * bool(others) + first.notes
    return Projected("tangent" if tangent else "cube", eyes, atlas, *facts, None if tangent else "faces", notes=notes)


def _stored_metadata(manifest: dict) -> Metadata:
    if "metadata" in manifest:  # version 0.1 kept all of it here
        metadata = Metadata(**{name: base64.b64decode(block) for name, block in manifest["metadata"].items()})
        return replace(metadata, xmp=readable(metadata.xmp)[0])
    metadata = Metadata(exif.crediting(manifest.get("credit", {})), icc=base64.b64decode(manifest.get("icc", "")))
    pose = {name: float(angle) for name, angle in manifest.get("pose", {}).items() if name in gpano.POSE}
    return metadata.with_tags("GPano", pose)


def _gathered(pictures: Sequence[Picture], stored: Metadata) -> Metadata:
    """From a piece that still has what we wrote, with the manifest's pose and credit if editors have stripped all."""
    ours = (picture.metadata for picture in pictures if b"pano:FieldOfView" in picture.metadata.xmp)
    metadata = next(ours, pictures[0].metadata)
    return replace(metadata, exif=metadata.exif or stored.exif).with_tags("GPano", stored.tags("GPano"))


def _enlarged(image: np.ndarray, side: int) -> np.ndarray:
    if image.dtype == np.float32 and len(image) != side:  # a cubic kernel would ring round the sun
        return np.atleast_3d(cv2.resize(image, (side, side)))
    return resize(image, side, side)


def write_set(folder: Path, pieces: Projected, encoding: Encoding, overwrite: bool, finish: bool) -> None:
    """Nothing takes a final name until everything is written, and the manifest comes last.

    With `finish`, what an earlier run of the same conversion left is kept, and only what is missing is added.
    """
    charts = [chart for chart in pieces.atlas.charts if isinstance(chart, Perspective)]
    tangent = pieces.atlas.joins == "overlaps"
    stems = [f"tile_{index:04d}" for index in range(len(charts))] if tangent else [names[0] for names in FACE_NAMES]
    names = [f"{stem}.{encoding.format}" for stem in stems]
    pose = gpano.sphere_tags(pieces.metadata)
    manifest = {
        "format_version": FORMAT_VERSION,
        "projection": "tangent" if tangent else "cube",
        **({"level": round(math.log(len(charts) / 20, 4))} if tangent else {}),
        "side": charts[0].width,
        **({"stereo": True} if len(pieces.eyes) > 1 else {}),
        "erp_width": pieces.erp_width,
        "tiles": [
            {"file": name, "fov": c.fov, "yaw": c.aim.yaw, "pitch": c.aim.pitch, "roll": c.aim.roll}
            for name, c in zip(names, charts, strict=True)
        ],
        "pose": {name: gpano.number(pose, name, 0) for name in gpano.POSE if name in pose},
        "credit": exif.credit(pieces.metadata.exif),
        "icc": base64.b64encode(pieces.metadata.icc if encoding.keeps_profile(pieces.eyes[0][0]) else b"").decode(),
    }
    earlier = _read_manifest(folder)  # another program's file of that name is not ours to replace
    if finish and earlier and any(earlier.get(key) != manifest[key] for key in ("side", "tiles")):
        raise PanoError(f"{folder} holds part of another set; give --overwrite")
    metadata, exists = gpano.as_piece(pieces.metadata, charts[0].fov), folder.is_dir()
    metadata = gpano.as_stereo(metadata) if len(pieces.eyes) > 1 else metadata
    with staged(folder if exists else folder.parent, as_folder=True) as stage:

        def write(name: str, *eyes: np.ndarray) -> None:
            with (stage / name).open("xb") as file:
                file.writelines(encode(np.vstack(eyes) if len(eyes) > 1 else eyes[0], metadata, encoding))

        with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
            list(pool.map(write, names, *pieces.eyes))
        (stage / MANIFEST).write_text(json.dumps(manifest, indent=1))
        with publishing:
            if not exists:
                _rename_folder(stage, folder)
            elif finish and earlier:
                for name, found in zip(names, tile_files(folder, names), strict=True):
                    if not found:
                        publish(stage / name, folder / name, overwrite=False)
            else:
                _move_into(folder, stage, [*names, MANIFEST], overwrite)


def _rename_folder(stage: Path, folder: Path) -> None:
    try:
        stage.rename(folder)
    except OSError:
        if os.path.lexists(folder):
            raise ExistsError(folder) from None
        raise


def _move_into(folder: Path, stage: Path, names: list[str], overwrite: bool) -> None:
    """Put the staged files in place of any earlier set. Only what that set's own manifest lists is deleted."""
    for name in [name for name in names if (folder / name).is_file() and not overwrite]:
        if not filecmp.cmp(folder / name, stage / name, shallow=False):
            raise PanoError(f"{folder / name} exists and is no part of this set; give --overwrite")
        names.remove(name)  # a run that was cut short put it there
    for name in names:  # a private set stays private
        if model := next((path for path in (folder / name, folder / MANIFEST) if path.exists()), None):
            shutil.copymode(model, stage / name)
    if overwrite:
        for name in (*listed_names(folder), MANIFEST):
            (folder / name).unlink(missing_ok=True)
    for name in names:
        publish(stage / name, folder / name, overwrite)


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


def _only(name: str, found: Sequence[Path]) -> Path:
    if len(found) > 1:
        raise PanoError(f"both {found[0].name} and {found[1].name} could be {name}: remove one")
    if not found:
        raise PanoError(f"the picture {name} is missing from the set")
    return found[0]
