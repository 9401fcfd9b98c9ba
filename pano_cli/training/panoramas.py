"""A folder of panoramas, shrunk once into a cache on disk and read from there a picture at a time."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pano_cli.atomic import write_atomically
from pano_cli.errors import PanoError, concerning
from pano_cli.files.folders import images_in
from pano_cli.files.reading import read_picture
from pano_cli.pixels.channels import to_rgb8
from pano_cli.sphere.resample import resize
from pano_cli.training.credits import read_credits


def read_panorama(path: Path) -> np.ndarray:
    with concerning(path):
        pixels = read_picture(path).converted(np.uint8, b"").pixels
    if abs(pixels.shape[1] / pixels.shape[0] - 2) > 0.02:
        raise PanoError(f"{path}: {pixels.shape[1]}×{pixels.shape[0]} is not a 2:1 panorama")
    return to_rgb8(pixels)


def has_clean_nadir(path: Path) -> bool:
    """Whether the ground under its camera is free of tripods."""
    return "clean-nadir" in path.name


def find_panoramas(folder: Path) -> list[Path]:
    if not (paths := images_in(folder, recursive=True)):
        raise PanoError(f"no panoramas in {folder}")
    return paths


class PanoramaCache:
    def __init__(self, folder: Path, cache: Path, widths: Sequence[int]) -> None:
        self.paths = find_panoramas(folder)
        self.cache, self.widths = cache, widths
        self.keys = [_key(path) for path in self.paths]
        places, self.indoors = read_credits(folder, self.paths)
        counts = Counter(places)
        # A place with dozens of pictures should not be seen dozens of times as often.
        weights = np.array([counts[place] ** -0.67 for place in places])
        self.cumulative = np.cumsum(weights / weights.sum())

    def prepare(self, index: int) -> None:
        if missing := [width for width in self.widths if not self._file(index, width).exists()]:
            panorama = read_panorama(self.paths[index])
            for width in missing:
                _save(self._file(index, width), resize(panorama, width, width // 2))

    def derived(self, index: int, width: int, name: str, make: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Something that is slow to make from a panorama, made once."""
        if not (path := self._file(index, width).with_suffix(f".{name}.npy")).exists():
            _save(path, make(np.array(self.load(index, width))))
        return np.load(path)

    def choose(self, rng: np.random.Generator) -> int:
        return min(int(np.searchsorted(self.cumulative, rng.random())), len(self.paths) - 1)

    def load(self, index: int, width: int) -> np.ndarray:
        return np.load(self._file(index, width), mmap_mode="r")

    def is_clean(self, index: int) -> bool:
        return has_clean_nadir(self.paths[index])

    def _file(self, index: int, width: int) -> Path:
        return self.cache / f"{self.keys[index]}-{width}.npy"


def _save(path: Path, array: np.ndarray) -> None:
    np.save(stream := io.BytesIO(), array)
    write_atomically(path, stream.getbuffer())


def _key(path: Path) -> str:
    """From the contents alone: labels take an hour, and must outlast copying or moving the folder."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
