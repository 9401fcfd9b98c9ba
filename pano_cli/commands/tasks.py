"""From the command line's inputs and -o to a list of what is read and where each result goes."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pano_cli.errors import PanoError, UsageError
from pano_cli.files.folders import FORMATS, MANIFEST, entries, images_in, is_picture, is_set, pieces_in

if TYPE_CHECKING:
    from pano_cli.files.picture import Picture

STREAM = Path("-")


@dataclass(frozen=True)
class Task:
    source: Path
    relative: Path  # to the folder that was given, which the outputs mirror
    output: Path = STREAM

    def read(self) -> Path | bytes:
        return sys.stdin.buffer.read() if self.source == STREAM else self.source

    def read_photograph(self, at_least: int = 0) -> "Picture":
        """One picture that a generator can work on."""
        from pano_cli.files.reading import read_picture

        if self.source.is_dir():
            raise PanoError("it is a set of faces or tiles: join it first, with `pano convert --to erp`")
        picture = read_picture(self.read(), at_least)
        if picture.pixels.dtype.kind == "f":
            raise PanoError("it holds float pixels, which only `pano convert` takes")
        return picture

    @property
    def format(self) -> str | None:
        return FORMATS.get(self.output.suffix.lower())


def find_inputs(
    inputs: Sequence[Path],
    recursive: bool,
    suffix: str | None = None,
    others: Sequence[Path | str | None] = (),
    sets: bool = True,
) -> list[Task]:
    """Inside folders, earlier results (named with `suffix`) and `others`, such as masks, are passed over."""
    avoided = {Path(other).resolve() for other in others if other}
    tasks = []
    for given in inputs:
        if given == STREAM or not given.is_dir() or is_set(given):
            tasks.append(Task(given, Path(given.name if given.name not in ("", "..") else given.resolve().name)))
        elif found := [path for path in _walk(given, recursive, suffix, avoided) if sets or not path.is_dir()]:
            tasks += [Task(path, path.relative_to(given)) for path in found]
        else:
            raise UsageError(f"no pictures in {given}" + ("" if recursive else "; --recursive looks in subfolders"))
    return list({task.source.absolute(): task for task in tasks}.values())


def _walk(folder: Path, recursive: bool, suffix: str | None, avoided: set[Path]) -> Iterator[Path]:
    paths = entries(folder)
    earlier = {_stem(path) + suffix for path in paths if is_picture(path) or path.is_dir()} if suffix else set()
    for path in paths:
        if _stem(path) in earlier or path.resolve() in avoided:
            continue
        if is_picture(path) or is_set(path):
            yield path
        elif recursive and path.is_dir() and not path.is_symlink():
            yield from _walk(path, recursive, suffix, avoided)


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def assign_outputs(
    tasks: list[Task],
    single: bool,
    output: str | None,
    format: str | None,
    suffix: str,
    as_set: bool,
    protected: Sequence[Path],
) -> list[Task]:
    """`single` says that the user named one input, not a batch that happens to hold one."""
    if output == "":
        raise UsageError("-o is empty")
    named = Path(output) if output else STREAM if tasks[0].source == STREAM else None
    if any(task.source == STREAM for task in tasks) and not single:
        raise UsageError("- must be the only input")
    is_file = named is not None and not named.is_dir() and not (output or "").endswith(("/", os.sep))
    if named and (named == STREAM or (is_file and named.suffix.lower() in FORMATS)):
        if as_set or not single:
            raise UsageError(f"-o must be a folder for {'faces and tangent images' if as_set else 'several inputs'}")
        if format and named != STREAM and FORMATS[named.suffix.lower()] != FORMATS[f".{format}"]:
            raise UsageError(f"--format {format} disagrees with the name {named}")
        tasks = [replace(tasks[0], output=named)]
    elif named and is_file and (named.exists() or re.fullmatch(r"\.[a-zA-Z][a-zA-Z0-9]{2,3}", named.suffix)):
        raise UsageError(f"cannot write {named}: use .jpg, .png, .tif, .webp or .hdr, or end a folder's name with /")
    elif named and as_set and single:
        tasks = [replace(tasks[0], output=named)]
    else:
        tasks = [replace(task, output=_output_of(task, named, format, suffix, as_set)) for task in tasks]
    in_place = single and tasks[0].output == named and not as_set  # asked for by its very name
    _check_distinct(tasks, [*([] if in_place else (task.source for task in tasks)), *protected])
    return tasks


def _output_of(task: Task, folder: Path | None, format: str | None, suffix: str, as_set: bool) -> Path:
    source = task.source if task.source.name == task.relative.name else task.source.resolve()
    stem = "stdin" if source == STREAM else _stem(source)
    like = next(iter(images_in(source)), source) if source.is_dir() else source
    extension = f".{format}" if format else like.suffix if like.suffix.lower() in FORMATS else ".jpg"
    name = stem + ("" if folder else suffix) + ("" if as_set else extension)
    return folder / task.relative.parent / name if folder else source.with_name(name)


def _check_distinct(tasks: list[Task], inputs: list[Path]) -> None:
    sources = {path.resolve() for path in inputs if path != STREAM}
    taken: dict[str, Task] = {}
    for task in tasks:
        output = task.output.resolve()
        # Names that differ only in case are one file on macOS and Windows.
        if (other := taken.setdefault(str(output).casefold(), task)) is not task:
            raise UsageError(f"{other.source} and {task.source} would both be written to {task.output}")
        if output in sources:
            raise UsageError(f"the result of {task.source} would replace the input {task.output}; choose another -o")


def progress_of(task: Task, as_set: bool) -> str:
    """Whether the output is `absent`, `done`, or a set that is only `begun`."""
    if task.output == STREAM or not os.path.lexists(task.output):
        return "absent"
    if not as_set or not task.output.is_dir() or (task.output / MANIFEST).exists():
        return "done"
    return "begun" if pieces_in(task.output) else "absent"
