"""Writes that leave either the whole file or nothing under the final name."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pano_cli.errors import ExistsError

publishing = threading.RLock()  # held while names change, so that stopping never cuts a set in half
_unfinished: set[Path] = set()


@contextmanager
def staged(folder: Path, as_folder: bool = False) -> Iterator[Path]:
    """A new, empty, hidden file or folder inside `folder`, which is gone after the block."""
    temporary = folder / f".pano-{os.urandom(6).hex()}.part"
    with publishing:
        folder.mkdir(parents=True, exist_ok=True)
        temporary.mkdir() if as_folder else temporary.touch(exist_ok=False)
        _unfinished.add(temporary)
    try:
        yield temporary
    finally:
        _discard(temporary)


def _discard(temporary: Path) -> None:
    shutil.rmtree(temporary, ignore_errors=True)
    with suppress(OSError):
        temporary.unlink()
    _unfinished.discard(temporary)


def abandon_writes() -> None:
    """For a process that is about to exit while other threads are still working. They publish nothing more."""
    publishing.acquire()
    for temporary in list(_unfinished):
        _discard(temporary)


def publish(temporary: Path, path: Path, overwrite: bool) -> None:
    """Give a finished file its name. Without `overwrite`, only one of several processes can take a name."""
    with publishing:
        if not overwrite:
            try:
                os.link(temporary, path)
                return
            except OSError:  # the name is taken, or this is a memory card, which has no links
                try:
                    path.touch(exist_ok=False)
                except FileExistsError:
                    raise ExistsError(path) from None
        temporary.replace(path)


def write_atomically(path: Path, *pieces: bytes | memoryview, overwrite: bool = True) -> None:
    with staged(path.parent) as temporary:
        with temporary.open("r+b") as file:
            if path.exists():
                shutil.copymode(path, temporary)  # a private file stays private
            file.writelines(pieces)
        publish(temporary, path, overwrite)
