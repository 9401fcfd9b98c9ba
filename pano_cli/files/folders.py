"""Finding the pictures in a folder, and telling a set of faces or tiles from a batch."""

import json
import re
from contextlib import suppress
from pathlib import Path

from pano_cli.errors import PanoError

FORMATS = {".jpg": "jpg", ".jpeg": "jpg", ".png": "png", ".tif": "tif", ".tiff": "tif", ".webp": "webp"}
FORMATS |= {".avif": "avif", ".hdr": "hdr", ".exr": "exr"}
READABLE = {*FORMATS, ".heic", ".heif", ".hif", ".mpo", ".jfif", ".jpe"}
UNREADABLE = {  # pictures all the same, so passing over one is worth a word
    *(".bmp", ".gif", ".jp2", ".jxl", ".pfm", ".pgm", ".ppm", ".psb", ".psd", ".tga", ".xcf", ".dds", ".insp"),
    *(".3fr", ".arw", ".cr2", ".cr3", ".dng", ".gpr", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"),
}
MANIFEST = "pano.json"
# In the order of `FACE_AIMS`; the first name is the one that we write.
FACE_NAMES = (
    ("pz", "posz", "front", "f"),
    ("px", "posx", "right", "r"),
    ("nz", "negz", "back", "b"),
    ("nx", "negx", "left", "l"),
    ("py", "posy", "up", "top", "u"),
    ("ny", "negy", "down", "bottom", "d"),
)


def entries(folder: Path) -> list[Path]:
    """Without the resource forks and thumbnail folders that macOS and file servers add."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith(("._", "@eaDir", "__MACOSX")))


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in READABLE and not path.name.startswith(".") and not path.is_dir()


def images_in(folder: Path, recursive: bool = False) -> list[Path]:
    found = []
    for path in entries(folder):
        if is_picture(path):
            found.append(path)
        elif recursive and path.is_dir() and not path.is_symlink() and not path.name.startswith("."):
            found += images_in(path, recursive)
    return found


def find_mask(masks: Path, picture: Path) -> Path:
    """`masks` itself, or in a folder of them the one with the picture's stem. `picture` is relative to its batch."""
    if not masks.is_dir():
        return masks
    for folder in (masks / picture.parent, masks):
        if found := folder.is_dir() and [path for path in images_in(folder) if path.stem == picture.stem]:
            if len(found) > 1:
                raise PanoError(f"both {found[0].name} and {found[1].name} could be its mask: remove one")
            return found[0]
    raise PanoError(f"{masks} has no mask named {picture.stem}")


def face_files(folder: Path) -> list[list[Path]]:
    """For each face, the pictures whose last word that names any face names this one, as in `hall_PX_4x.png`."""
    faces = {name: index for index, names in enumerate(FACE_NAMES) for name in names}
    found: list[list[Path]] = [[] for _ in FACE_NAMES]
    for path in images_in(folder):
        words = re.findall("[a-z]+", re.sub("(pos|neg)[-_ ]", r"\1", path.stem.lower()))
        if named := [faces[word] for word in words if word in faces]:
            found[named[-1]].append(path)
    return found


def tile_files(folder: Path, names: list[str]) -> list[list[Path]]:
    """For each of a manifest's names, the pictures that could be it. Editors change the extension and add words."""
    found: dict[str, list[Path]] = {}
    for path in images_in(folder):
        number = re.search(r"tile_\d+", path.stem.lower())
        found.setdefault(number[0] if number else path.stem, []).append(path)
    return [found.get(Path(name).stem, []) for name in names]


def listed_names(folder: Path) -> list[str]:
    """The files that the folder's manifest lists; none if it has no manifest of ours. None leads out of the folder."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if (folder / MANIFEST).is_file() and "format_version" in (text := json.loads((folder / MANIFEST).read_bytes())):
            return [
                name for tile in text["tiles"] if is_picture(Path(name := tile["file"])) and Path(name).name == name
            ]
    return []


def piece_files(folder: Path) -> list[list[Path]]:
    """For each face or tile of the set in a folder, the pictures that could be it."""
    names = listed_names(folder)
    return tile_files(folder, names) if names and len(names) != len(FACE_NAMES) else face_files(folder)


def is_set(folder: Path) -> bool:
    """Whether a folder is one panorama in pieces. Five faces alone are a set with one missing, not a batch."""
    if not folder.is_dir():
        return False
    if listed_names(folder) or ((folder / MANIFEST).is_file() and tile_files(folder, ["tile_0000"])[0]):
        return True
    faces, pictures = face_files(folder), len(images_in(folder))
    counts = sorted(map(len, faces))
    named = (counts[0] > 0 and pictures <= 8) or (counts == [0, 1, 1, 1, 1, 1] and pictures == 5)
    # The rooms of a house are named front, back and left too.
    return named and sum(_is_oblong(found[0]) for found in faces if found) < 3


def _is_oblong(path: Path) -> bool:
    from PIL import Image

    with suppress(OSError, ValueError, Image.DecompressionBombError):
        if path.is_file():
            with Image.open(path) as image:
                return image.width != image.height
    return False
