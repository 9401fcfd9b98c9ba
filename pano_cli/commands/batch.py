"""The batch runner: every input gets its turn, whatever happens to the others."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from pano_cli.commands import terminal
from pano_cli.commands.tasks import STREAM, Task, assign_outputs, find_inputs, progress_of
from pano_cli.errors import PanoError, UsageError
from pano_cli.files.atomic import write_atomically
from pano_cli.files.folders import FORMATS, images_in

if TYPE_CHECKING:
    from pano_cli.files.writing import Encoding, Pieces
    from pano_cli.runtime import Model


@dataclass
class Report:
    """What there is to say about one input: `facts` go into the JSON, and `notes` to standard error."""

    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    status: str = "written"


@dataclass(frozen=True)
class Batch:
    output: str | None = None
    format: str | None = None
    quality: int | None = None
    overwrite: bool = False
    skip_existing: bool = False
    recursive: bool = False
    jobs: int | None = None
    json: bool = False
    quiet: bool = False

    def plan(
        self, inputs: list[Path], suffix: str, as_set: bool = False, sets: bool = False, others: Sequence[Path] = ()
    ) -> list[Task]:
        """`sets` says whether folders of faces or tiles are inputs. `others`, such as masks, are left alone."""
        tasks = find_inputs(inputs, self.recursive, suffix, [self.output, *others], sets)
        protected = [file for path in others for file in (images_in(path, True) if path.is_dir() else [path])]
        return self.assign(tasks, [task.source for task in tasks] == inputs[:1] == inputs, suffix, as_set, protected)

    def assign(
        self, tasks: list[Task], single: bool, suffix: str, as_set: bool, protected: Sequence[Path]
    ) -> list[Task]:
        if self.overwrite and self.skip_existing:
            raise UsageError("give --overwrite or --skip-existing, not both")
        tasks = assign_outputs(tasks, single, self.output, self.format, suffix, as_set, protected)
        if tasks[0].output == STREAM and (self.json or sys.stdout.isatty()):
            raise UsageError(
                "the picture would go to " + ("the same stream as --json" if self.json else "the terminal")
            )
        return tasks

    def preload(self, task: str, path: Path | None, device: str) -> Callable[[], "Model"]:
        """Starts loading a model while the first input is read. One that the user chose is checked before any work."""
        from pano_cli.runtime import load_model

        loading = ThreadPoolExecutor(1).submit(load_model, task, path, device)
        if path or device == "cuda":
            loading.result()
        return loading.result

    def encoding(self, task: Task, input_format: str, lossy: bool) -> "Encoding":
        from pano_cli.files.writing import DEFAULT_QUALITY, Encoding

        format = FORMATS[f".{self.format}"] if self.format else task.format or input_format
        return Encoding(format, self.quality or (DEFAULT_QUALITY if lossy else None))

    def write(self, task: Task, pieces: "Pieces") -> None:
        if task.output == STREAM:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()
        else:
            write_atomically(task.output, *pieces)

    def run(self, tasks: list[Task], work: Callable[[Task], Report], as_set: bool = False) -> None:
        def guarded(task: Task) -> Report:
            progress = progress_of(task, as_set)
            if self.skip_existing and progress == "done":
                return Report(status="skipped")
            if progress != "absent" and not (self.overwrite or self.skip_existing):
                raise PanoError(f"{task.output} exists; give --overwrite or --skip-existing")
            return work(task)

        def show(task: Task, report: Report) -> None:
            for note in [] if self.quiet else report.notes:
                terminal.tell(f"{task.source}: {note}")
            if self.json:
                terminal.print_json(
                    {"input": task.source, "output": task.output, "status": report.status} | report.facts
                )
            elif report.status == "written" and task.output != STREAM:
                terminal.print_path(task.output)

        self.each(tasks, guarded, show)

    def each(self, tasks: list[Task], work: Callable[[Task], Report], show: Callable[[Task, Report], None]) -> None:
        """Results are shown in the order of the inputs. Exits with status 1 if any failed."""
        failed = False
        for task, outcome in self._with_progress(self._outcomes(tasks, work), len(tasks)):
            if isinstance(outcome, BrokenPipeError):
                raise outcome
            if isinstance(outcome, Report):
                show(task, outcome)
                continue
            failed = True
            reason = terminal.cause(outcome).removesuffix(f": {task.source}")
            terminal.tell(f"{task.source}: {reason}")
            if self.json:
                terminal.print_json({"input": task.source, "status": "failed", "error": reason})
        if failed:
            raise typer.Exit(1)

    def _outcomes(self, tasks: list[Task], work: Callable[[Task], Report]) -> Iterator[tuple[Task, Report | Exception]]:
        def attempt(task: Task) -> tuple[Task, Report | Exception]:
            try:
                return task, work(task)
            except Exception as error:
                return task, error.with_traceback(None)  # the traceback would keep the input's pixels alive

        workers = min(len(tasks), self.jobs or min(os.cpu_count() or 1, 4))
        if workers == 1:
            yield from map(attempt, tasks)
            return
        # Threads are enough: the codecs, OpenCV and ONNX Runtime all release the interpreter's lock.
        pool = ThreadPoolExecutor(workers)
        try:
            yield from pool.map(attempt, tasks)
        finally:
            pool.shutdown(cancel_futures=True)

    def _with_progress(self, outcomes: Iterator, total: int) -> Iterator:
        if self.quiet or total == 1 or not sys.stderr.isatty():
            yield from outcomes
            return
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        console = Console(stderr=True, soft_wrap=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            yield from bar.track(outcomes, total, description="")
