"""A folder of panoramas, shrunk once into a cache on disk and read from there a picture at a time."""

import csv
import hashlib
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files.atomic import write_atomically
from pano_cli.files.folders import images_in
from pano_cli.files.reading import read_picture
from pano_cli.jobs.pixels import to_rgb8
from pano_cli.sphere.resample import resize


def read_panorama(path: Path) -> np.ndarray:
    try:
        pixels = read_picture(path).pixels
    except PanoError as error:
        raise PanoError(f"{path}: {error}") from error
    if abs(pixels.shape[1] / pixels.shape[0] - 2) > 0.02:
        raise PanoError(f"{path}: {pixels.shape[1]}×{pixels.shape[0]} is not a 2:1 panorama")
    return to_rgb8(pixels)


def find_panoramas(folder: Path) -> list[Path]:
    if not (paths := images_in(folder, recursive=True)):
        raise PanoError(f"no panoramas in {folder}")
    return paths


class Library:
    def __init__(self, folder: Path, cache: Path, widths: Sequence[int]) -> None:
        self.paths = find_panoramas(folder)
        self.cache, self.widths = cache, widths
        self.keys = [_key(path) for path in self.paths]
        places = _places(folder, self.paths)
        counts = Counter(places)
        # A place with dozens of pictures should not be seen dozens of times as often.
        weights = np.array([counts[place] ** -0.67 for place in places])
        self.cumulative = np.cumsum(weights / weights.sum())

    def prepare(self, index: int) -> None:
        if missing := [width for width in self.widths if not self._file(index, width).exists()]:
            panorama = read_panorama(self.paths[index])
            for width in missing:
                np.save(stream := io.BytesIO(), resize(panorama, width, width // 2))
                write_atomically(self._file(index, width), stream.getbuffer())

    def draw(self, rng: np.random.Generator, width: int) -> tuple[np.ndarray, bool]:
        """A panorama, and whether the ground under its camera is free of tripods."""
        index = min(int(np.searchsorted(self.cumulative, rng.random())), len(self.paths) - 1)
        return np.load(self._file(index, width), mmap_mode="r"), "clean-nadir" in self.paths[index].name

    def _file(self, index: int, width: int) -> Path:
        return self.cache / f"{self.keys[index]}-{width}.npy"


def _key(path: Path) -> str:
    status = path.stat()
    return hashlib.sha256(repr((path.resolve(), status.st_size, status.st_mtime_ns)).encode()).hexdigest()[:20]


def _places(folder: Path, paths: list[Path]) -> list[str]:
    """From the `file` and `place` columns of a credits.csv in or beside the folder; otherwise each its own."""
    listed = {}
    for table in (folder.resolve().parent / "credits.csv", folder / "credits.csv"):
        if table.is_file():
            for row in csv.DictReader(table.read_text(encoding="utf-8-sig", errors="replace").splitlines()):
                if row.get("file") and row.get("place"):
                    listed[(table.parent / row["file"]).resolve()] = row["place"]
    return [listed.get(path.resolve(), str(path)) for path in paths]
