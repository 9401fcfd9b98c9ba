"""Everything printed. Names and tags come from users' files, so their control characters are shown, not obeyed."""

import json
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pano_cli import stdout

if TYPE_CHECKING:
    from rich.progress import Progress
    from rich.status import Status

PATIENCE = 1.0  # seconds of work before a progress bar appears


def prepare_streams() -> None:
    """A closed stream must not hand its number to the next file opened, nor a narrow code page stop a result."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(spare, "r" if name == "stdin" else "w", closefd=False))
        getattr(sys, name).reconfigure(errors="backslashreplace")


class ProgressBar:
    """Workers report to it, and the main thread draws it: on a terminal only, once the work has proved slow."""

    def __init__(self, count: int, hidden: bool) -> None:
        self.shares, self.stage = [0.0] * count, ""
        self.due = float("inf") if hidden or not sys.stderr.isatty() else time.monotonic() + PATIENCE
        self.display: Progress | None = None

    def report(self, index: int, stage: str, share: float) -> None:
        self.shares[index], self.stage = share, stage or self.stage

    def draw(self) -> None:
        if time.monotonic() < self.due:
            return
        if self.display is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

            columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
            console = Console(stderr=True, soft_wrap=True)
            with stdout.in_use:
                self.display = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
                self.display.add_task("", total=len(self.shares))
                self.display.start()
        count = f"{self.shares.count(1)} of {len(self.shares)} done. " * (len(self.shares) > 1)
        self.display.update(self.display.task_ids[0], completed=sum(self.shares), description=count + self.stage)

    def close(self) -> None:
        if self.display:
            self.display.stop()


def working(stage: str, hidden: bool = False) -> Status:
    """A spinner on a terminal, for a `with` block that prints no result."""
    from rich.console import Console

    return Console(stderr=True, quiet=hidden).status(stage)


def counted(paths: list[Path], stage: str) -> Iterable[Path]:
    """The paths, with a bar on a terminal while they are gone through."""
    from rich.console import Console
    from rich.progress import track

    return track(paths, stage, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def printable(text: object) -> str:
    return "".join(c if c.isprintable() or (c.isspace() and c > "\x9f") else ascii(c)[1:-1] for c in str(text))


def tell(message: object) -> None:
    print(f"pano: {printable(message)}", file=sys.stderr, flush=True)


def print_path(path: Path) -> None:
    """Exact bytes for a script to use; escaped for a terminal."""
    if sys.stdout.isatty():
        print(printable(path), flush=True)
    else:
        sys.stdout.buffer.write(os.fsencode(path) + b"\n")
        sys.stdout.buffer.flush()


def print_json(record: object) -> None:
    print(json.dumps(record, default=str), flush=True)


def print_table(rows: dict[str, object]) -> None:
    width = max(map(len, rows))
    for name, value in rows.items():
        print(f"{name:<{width}}  {printable(value)}")
