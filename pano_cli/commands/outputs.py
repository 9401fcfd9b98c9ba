"""From -o to where each result goes, and the checks that only a view of the whole batch can make."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pano_cli.commands.inputs import STREAM, Task, stem_of
from pano_cli.errors import OriginalError, PanoError, UsageError
from pano_cli.files.folders import FORMATS, images_in, listed_names
from pano_cli.files.ownership import identity, mark_of
from pano_cli.workflows.delivery import endangered


def assign_outputs(
    tasks: list[Task], single: bool, output: str | None, format: str | None, mark: str, as_set: bool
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
            raise UsageError(f"-o must be a folder for {'several pictures' if as_set else 'several inputs'}")
        return [replace(tasks[0], output=named)]
    if named and is_file and (named.exists() or re.fullmatch(r"\.[a-zA-Z][a-zA-Z0-9]{2,3}", named.suffix)):
        raise UsageError(f"cannot write {named}: use one of {' '.join(FORMATS)}, or end a folder's name with /")
    if named and as_set and single:
        return [replace(tasks[0], output=named)]
    return [
        task if task.problem else replace(task, output=_output_of(task, named, format, mark, as_set)) for task in tasks
    ]


def _output_of(task: Task, folder: Path | None, format: str | None, mark: str, as_set: bool) -> Path:
    source = task.source if task.source.name == task.relative.name else task.source.resolve()
    stem = "stdin" if source == STREAM else stem_of(source)
    like = next(iter(images_in(source)), source) if source.is_dir() and os.access(source, os.R_OK) else source
    extension = f".{format}" if format else like.suffix if like.suffix.lower() in FORMATS else ".jpg"
    name = stem + ("" if folder else f"_{mark}") + ("" if as_set else extension)
    return folder / task.relative.parent / name if folder else source.with_name(name)


def check_distinct(outputs: Sequence[tuple[Path, Path]]) -> None:
    """Of (source, output) pairs."""
    taken: dict[str, Path] = {}
    for source, output in outputs:
        # Names that differ only in case are one file on macOS and Windows.
        if (name := os.path.realpath(output).casefold()) in taken:
            raise UsageError(f"{taken[name]} and {source} would both be written to {output}")
        taken[name] = source


class Guard:
    """Keeps a batch off the user's own pictures, with --overwrite or without."""

    def __init__(self, given: Sequence[Path], sources: Sequence[Path], masks: Sequence[Path]) -> None:
        self.folders = {identity(path) for path in given if path.is_dir()}
        files = [file for path in masks for file in (images_in(path, True) if path.is_dir() else [path])]
        self.inputs = {identity(path) for path in (*sources, *files) if path != STREAM} - {None}
        self.masks = {identity(path) for path in files} - {None}

    def check(self, task: Task, output: Path, as_set: bool, beside: bool) -> Task:
        """The task, with a problem if its output is taken by an original. `beside` says that we chose the name."""
        for path in endangered(output, as_set):
            if (file := identity(path)) and (file in self.masks or file == identity(task.source)):
                raise UsageError(f"the result of {task.source} would replace the input {path}; choose another -o")
            if file in self.inputs:
                return replace(task, problem=PanoError(f"its result would replace the input {path}; choose another -o"))
            if self._is_original(path, beside):
                return replace(task, problem=OriginalError(path))
        return task

    def _is_original(self, path: Path, beside: bool) -> bool:
        among_inputs = beside or any(identity(folder) in self.folders for folder in path.absolute().parents)
        return among_inputs and path.is_file() and not mark_of(path) and path.name not in listed_names(path.parent)
