"""The batch runner: every input gets its turn, whatever happens to the others."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import typer

from pano_cli import stdout
from pano_cli.commands import terminal
from pano_cli.commands.inputs import STREAM, Search, Task
from pano_cli.commands.outputs import Guard, assign_outputs, check_distinct
from pano_cli.errors import UsageError, cause
from pano_cli.files.folders import FORMATS
from pano_cli.workflows.delivery import Progress, Result
from pano_cli.workflows.options import Options

Work = Callable[[Task, Progress], Result]


@dataclass
class Batch:
    inputs: list[Path]
    output: str | None = None
    recursive: bool = False
    jobs: int | None = None
    json: bool = False
    quiet: bool = False
    guard: Guard = field(init=False)

    def find(self, mark: str | None = None, sets: bool = False, aside: Mapping[Path | None, str] = {}) -> list[Task]:
        """`aside` holds the command's other files and folders, such as masks, and says what each is."""
        roles = {path: role for path, role in aside.items() if path}
        search = Search(self.recursive, mark, sets, roles | ({Path(self.output): "the output"} if self.output else {}))
        tasks = search.find(self.inputs)
        self.guard = Guard(self.inputs, [task.source for task in tasks], list(roles))
        for path, reason in [] if self.quiet else search.passed_over:
            terminal.tell(f"{path}: passed over: {reason}")
        return tasks

    def plan(
        self, tasks: list[Task], options: Options, mark: str, as_set: bool = False, together: bool = False
    ) -> list[Task]:
        """Gives each task its output. With `together`, there is one, named after the first."""
        single = together or [task.source for task in tasks] == self.inputs[:1] == self.inputs
        tasks = assign_outputs(tasks[:1] if together else tasks, single, self.output, options.format, mark, as_set)
        if tasks[0].output == STREAM and single:
            if self.json or sys.__stdout__ is None or sys.stdout.isatty():
                where = "the same stream as --json" if self.json else "the terminal, or nowhere"
                raise UsageError(f"the picture would go to {where}")
            return tasks
        if single and not as_set and str(tasks[0].output) == str(Path(self.output or "")):
            return tasks  # asked for by its very name, which the workflow checks
        check_distinct([(task.source, task.output) for task in tasks if not task.problem])
        return [
            task if task.problem else self.guard.check(task, task.output, as_set, not self.output) for task in tasks
        ]

    def beside_each(self, tasks: Sequence[Task], path: Path, mark: str) -> dict[Task, Path]:
        """A second file for each task: `path` itself if that names a picture, and otherwise one in that folder."""
        if path.suffix.lower() in FORMATS and len(tasks) > 1:
            raise UsageError(f"--{mark} must be a folder for several inputs")
        paths = {task: path / task.relative.with_name(f"{task.relative.name}_{mark}.jpg") for task in tasks}
        paths = dict.fromkeys(tasks, path) if path.suffix.lower() in FORMATS else paths
        check_distinct([(t.source, p) for t in tasks if not t.problem for p in (t.output, paths[t]) if p != STREAM])
        for task, file in paths.items():
            if not task.problem and (problem := self.guard.check(task, file, False, False).problem):
                raise UsageError(f"--{mark}: {problem}")
        return paths

    def run(self, tasks: list[Task], work: Work) -> None:
        def show(task: Task, result: Result) -> None:
            if self.json:
                terminal.print_json(
                    {"input": task.source, "output": task.output, "status": result.status} | result.facts
                )
            elif result.status == "written" and task.output != STREAM:
                terminal.print_path(task.output)

        self.each(tasks, work, show)

    def each(self, tasks: list[Task], work: Work, show: Callable[[Task, Result], None]) -> None:
        """Results are shown in the order of the inputs. Exits with status 1 if any failed."""
        bar, failed = terminal.ProgressBar(len(tasks), hidden=self.quiet), False

        def attempt(index: int, task: Task) -> Result | Exception:
            try:
                return task.problem or work(task, lambda stage, share: bar.report(index, stage, share))
            except Exception as error:
                return error.with_traceback(None)  # the traceback would keep the input's pixels alive
            finally:
                bar.report(index, "", 1)

        # Threads are enough: the codecs, OpenCV and ONNX Runtime all release the interpreter's lock. Even one input
        # gets a thread, so that this one is free to hear Ctrl-C.
        pool = ThreadPoolExecutor(self.jobs or min(os.cpu_count() or 1, 4))
        try:
            for task, future in [(task, pool.submit(attempt, index, task)) for index, task in enumerate(tasks)]:
                while not wait([future], 0.1).done:
                    bar.draw()
                bar.draw()
                failed |= not self._shown(task, future.result(), show, alone=len(tasks) == 1)
        finally:
            bar.close()
            pool.shutdown(wait=False, cancel_futures=True)
        if failed:
            raise typer.Exit(1)

    def _shown(
        self, task: Task, outcome: Result | Exception, show: Callable[[Task, Result], None], alone: bool
    ) -> bool:
        if isinstance(outcome, BrokenPipeError) or (alone and isinstance(outcome, UsageError)):
            raise outcome
        if isinstance(outcome, Result):
            for note in [] if self.quiet else outcome.notes:
                terminal.tell(f"{task.source}: {note}")
            with stdout.in_use:
                show(task, outcome)
            return True
        reason = cause(outcome).removesuffix(f": {task.source}")
        terminal.tell(f"{task.source}: {reason}")
        if self.json:
            with stdout.in_use:
                terminal.print_json({"input": task.source, "status": "failed", "error": reason})
        return False
