"""Writes that leave either the whole file or nothing under the final name."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden path beside `path`, for a file or a folder, which takes its name if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".pano-{os.urandom(6).hex()}.part")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, *pieces: bytes | memoryview) -> None:
    with staged(path) as temporary, temporary.open("xb") as file:
        if path.exists():
            shutil.copymode(path, temporary)  # a private file stays private
        file.writelines(pieces)
