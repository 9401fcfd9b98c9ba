"""pano edit"""

import signal
from pathlib import Path
from typing import Annotated

import typer

from pano_cli.commands import options as opt
from pano_cli.commands import selection as sel
from pano_cli.commands import terminal
from pano_cli.commands.batch import Batch
from pano_cli.commands.inputs import STREAM, stem_of
from pano_cli.errors import UsageError
from pano_cli.workflows.options import InpaintOptions, OutpaintOptions


def edit(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Files or folders.", exists=True)],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file or a folder. [default: beside the input]"),
    ] = None,
    format: opt.Format = None,
    quality: opt.Quality = None,
    source: opt.FlatOrRound = None,
    size: Annotated[int, typer.Option(metavar="WIDTH", help="Of a sphere that is outpainted.")] = 4096,
    recursive: opt.Recursive = False,
    detect_models: sel.DetectModels = None,
    device: opt.Device = "auto",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
) -> None:
    """Look round panoramas in the browser, and paint out what should go.

    \b
    Examples:
      pano edit pano.jpg
      pano edit shoot/ -o clean/
    """
    import threading
    import webbrowser

    from pano_cli.editor.desk import Desk
    from pano_cli.editor.server import Server

    options = InpaintOptions(format=format, quality=quality, source=source, detect_models=detect_models, device=device)
    OutpaintOptions(size=size)  # checks it
    if STREAM in inputs or output == str(STREAM):
        raise UsageError("the editor works on files, not on streams")
    batch = Batch(inputs, output, recursive)
    tasks = batch.find("inpainted")
    batch.plan(tasks, options, "inpainted")  # so that a bad -o is found before the work, not after it

    def place(index: int, mark: str) -> Path:
        """Planned afresh, since an original may have been put there since the start."""
        task = batch.plan(tasks, options, "inpainted" if mark == "mask" else mark)[index]
        path = task.output.with_name(f"{stem_of(task.source)}_mask.png") if mark == "mask" else task.output
        if problem := (batch.guard.check(tasks[index], path, False, True) if mark == "mask" else task).problem:
            raise problem
        return path

    desk = Desk([task.source for task in tasks], place, options, size)
    server = Server(desk, port)

    def warn_once(number: int, frame: object) -> None:
        if not desk.is_unsaved:
            raise KeyboardInterrupt
        terminal.tell("there is unsaved work in the editor: save it, or press Ctrl-C again to lose it")
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, warn_once)
    serving = server.start()
    print(server.address, flush=True)
    terminal.tell("the editor is at that address; Ctrl-C stops it")
    if browser:
        threading.Thread(target=webbrowser.open, args=[server.ticket_address], daemon=True).start()
    while serving.is_alive():
        serving.join(0.2)  # Windows hears Ctrl-C only between waits
