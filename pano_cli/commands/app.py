"""The `pano` program."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from pano_cli import __version__
from pano_cli.atomic import abandon_writes
from pano_cli.commands import convert, edit, info, inpaint, mask, outpaint, overlay, terminal, training
from pano_cli.errors import PanoError, UsageError, cause

INTERRUPTED = 130

app = typer.Typer(
    rich_markup_mode=None,  # rich would double the time that --help takes
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    outpaint.outpaint,
    inpaint.inpaint,
    mask.mask,
    overlay.overlay,
    edit.edit,
    convert.convert,
    info.info,
    training.train,
    training.export,
):
    app.command()(command)
app.command("eval")(training.evaluate)


def _show_version(asked: bool) -> None:
    if not asked:
        return
    from pano_cli.runtime import Session, load_model

    models = {task: load_model(task) for task in ("outpaint", "inpaint", "scene", "horizon")}
    rows: dict[str, object] = {"pano": __version__}
    for task, model in models.items():
        rows[task] = f"{model.path} (format {model.facts['pano.format_version']}, {model.facts['pano.steps']} steps)"
    terminal.print_table(rows | {"device": Session(models["horizon"].path, "auto").device})
    raise typer.Exit


@app.callback()
def pano(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version, models and device."),
    ] = False,
) -> None:
    """Outpaint, repair and convert 360° photographs.

    \b
    Examples:
      pano outpaint photo.jpg
      pano inpaint pano.jpg --nadir auto
      pano convert pano.jpg --to cube
    """


def main() -> None:
    try:
        app(prog_name="pano")
    except (PanoError, OSError) as error:
        terminal.tell(cause(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)


def run() -> None:
    """`main`, as a process that starts and stops quickly."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and its idle threads spin
    gc.freeze()
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    terminal.prepare_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except (KeyboardInterrupt, SystemExit) as stop:
        if getattr(stop, "code", INTERRUPTED) != INTERRUPTED:
            raise
        abandon_writes()
        os._exit(INTERRUPTED)  # a plain exit would wait for the workers
    finally:
        if "torch" not in sys.modules:  # its extensions would list what is left as leaks
            gc.freeze()  # spares the interpreter a last sweep of them all
