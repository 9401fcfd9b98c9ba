"""From the files and folders on the command line to the pictures to work on."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from pano_cli.errors import PanoError, UsageError
from pano_cli.files.folders import READABLE, UNREADABLE, entries, is_picture, is_set, listed_names, piece_files
from pano_cli.files.ownership import identity, mark_of

STREAM = Path("-")
IRREGULAR = "not a regular file, or a link that leads nowhere"


@dataclass(frozen=True)
class Task:
    source: Path
    relative: Path  # to the folder that was given, which the outputs mirror
    output: Path = STREAM
    problem: Exception | None = None  # known before any work, and this input's alone

    def read(self) -> Path | bytes:
        return sys.stdin.buffer.read() if self.source == STREAM else self.source

    @property
    def destination(self) -> Path | BinaryIO:
        return sys.stdout.buffer if self.output == STREAM else self.output


def stem_of(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


@dataclass
class Search:
    """Looks through folders, and remembers why it passed over whatever it did."""

    recursive: bool
    mark: str | None = None  # of the command's own results
    sets: bool = True  # whether folders of faces or tiles are inputs
    aside: dict[Path, str] = field(default_factory=dict)  # the command's other files, and what each is
    passed_over: list[tuple[Path, str]] = field(default_factory=list)

    @cached_property
    def _roles(self) -> dict[object, str]:
        return {identity(path): role for path, role in self.aside.items() if identity(path)}

    def find(self, inputs: Sequence[Path]) -> list[Task]:
        tasks = []
        for given in inputs:
            try:
                is_batch = given != STREAM and given.is_dir() and not is_set(given)
            except OSError:
                is_batch = False  # reading it will say what is wrong
            if not is_batch:
                tasks.append(Task(given, Path(given.name if given.name not in ("", "..") else given.resolve().name)))
            elif found := list(self._walk(given)):
                tasks += [Task(path, path.relative_to(given), problem=problem) for path, problem in found]
            else:
                hint = "" if self.recursive else "; --recursive looks in subfolders"
                reasons = "".join(f"; {path} is {reason}" for path, reason in self.passed_over[:1])
                raise UsageError(f"no pictures to work on in {given}{reasons or hint}")
        return list({task.source.absolute(): task for task in tasks}.values())

    def _walk(self, folder: Path, pieces: Sequence[Path] = ()) -> Iterator[tuple[Path, Exception | None]]:
        paths = [path for path in entries(folder) if path not in pieces]
        results = {f"{name}_{self.mark}" for path in paths for name in (path.name, path.stem)}
        for path in paths:
            try:
                if reason := self._reason_to_pass(path, stem_of(path) in results):
                    self.passed_over.append((path, reason))
                elif is_picture(path):
                    yield path, None if path.is_file() else PanoError(IRREGULAR)
                elif path.is_dir() and not path.name.startswith("."):
                    yield from self._enter(path)
            except OSError as error:
                yield path, error

    def _reason_to_pass(self, path: Path, named_as_result: bool) -> str | None:
        if role := self._roles.get(identity(path)):
            return role
        if path.is_dir():
            is_ours = named_as_result and (listed_names(path) or {*map(mark_of, entries(path))} == {"view"})
            return "an earlier result" if is_ours else None
        if path.suffix.lower() in UNREADABLE:
            return "in a format that pano does not read"
        if path.suffix.lower() not in READABLE:
            return None
        if path.name.startswith("."):
            return "hidden"
        mark = mark_of(path)
        if mark == "preview" or (mark == "mask" and not self.sets):
            return f"a {mark} that pano made"
        return "an earlier result" if named_as_result and mark == self.mark else None

    def _enter(self, folder: Path) -> Iterator[tuple[Path, Exception | None]]:
        may_enter = self.recursive and not folder.is_symlink()
        try:
            holds_set, holds_pictures = is_set(folder), any(map(is_picture, entries(folder)))
        except OSError:
            if may_enter:
                raise
            return
        if holds_set and self.sets:
            yield folder, None
        elif holds_set:
            self.passed_over.append((folder, "a set of faces or tiles"))
        elif holds_pictures and not may_enter:
            self.passed_over.append((folder, "a link to a folder" if self.recursive else "a subfolder, without -r"))
        if may_enter:  # reading a set reports the other pictures in its folder
            pieces = [path for found in piece_files(folder) for path in found] if holds_set else []
            yield from self._walk(folder, [*filter(is_picture, entries(folder))] if holds_set and self.sets else pieces)
