"""Finding the pictures in a folder, by name alone."""

import re
from pathlib import Path

FORMATS = {".jpg": "jpg", ".jpeg": "jpg", ".png": "png", ".tif": "tif", ".tiff": "tif", ".webp": "webp", ".hdr": "hdr"}
READABLE = {*FORMATS, ".heic", ".heif", ".mpo"}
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
    """Hidden files, and the thumbnail folders that file servers add, are passed over."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "@eaDir", "__MACOSX")))


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in READABLE and not path.is_dir()


def images_in(folder: Path, recursive: bool = False) -> list[Path]:
    found = []
    for path in entries(folder):
        if is_picture(path):
            found.append(path)
        elif recursive and path.is_dir() and not path.is_symlink():
            found += images_in(path, recursive)
    return found


def face_files(folder: Path) -> list[list[Path]]:
    """For each face, the pictures whose last word that names any face names this one, as in `hall_PX_4x.png`."""
    faces = {name: index for index, names in enumerate(FACE_NAMES) for name in names}
    found: list[list[Path]] = [[] for _ in FACE_NAMES]
    for path in images_in(folder):
        words = re.findall("[a-z]+", re.sub("(pos|neg)[-_ ]", r"\1", path.stem.lower()))
        if named := [faces[word] for word in words if word in faces]:
            found[named[-1]].append(path)
    return found


def pieces_in(folder: Path) -> list[Path]:
    """The pictures that are named as pano names faces and tiles."""
    return [path for path in images_in(folder) if re.fullmatch(r"[pn][xyz]|tile_\d{4}", path.stem)]


def is_set(folder: Path) -> bool:
    """Whether a folder is one panorama in pieces. Five faces alone are a set with one missing, not a batch."""
    if not folder.is_dir():
        return False
    if (folder / MANIFEST).is_file():
        return True
    counts, pictures = [len(found) for found in face_files(folder)], len(images_in(folder))
    return (min(counts) > 0 and pictures <= 8) or (sorted(counts) == [0, 1, 1, 1, 1, 1] and pictures == 5)
