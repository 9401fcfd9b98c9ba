"""pano overlay"""

from pathlib import Path
from typing import Annotated

import typer

from pano_cli import workflows
from pano_cli.commands import options as opt
from pano_cli.commands.batch import Batch
from pano_cli.workflows.options import OverlayOptions


def overlay(
    inputs: opt.Inputs,
    image: Annotated[
        Path, typer.Option(exists=True, dir_okay=False, metavar="FILE", help="The flat picture to lay on.")
    ],
    yaw: Annotated[float | None, opt.degrees("--yaw", "To the right. [default: where the view came from]")] = None,
    pitch: Annotated[float | None, opt.degrees("--pitch", "Upward; -90 is the nadir.")] = None,
    roll: Annotated[float | None, opt.degrees("--roll", "Clockwise.")] = None,
    fov: Annotated[float | None, opt.degrees("--fov", "Across the picture. [default: the view's, or 40]")] = None,
    source: opt.FlatOrRound = None,
    output: opt.Output = None,
    format: opt.Format = None,
    quality: opt.Quality = None,
    overwrite: opt.Overwrite = False,
    skip_existing: opt.SkipExisting = False,
    recursive: opt.Recursive = False,
    jobs: opt.Jobs = None,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Lay a logo, or a view that was edited elsewhere, on a panorama.

    \b
    Examples:
      pano overlay shoot/ --image logo.png --pitch -90 --fov 40 -o branded/
      pano convert pano.jpg --to view --pitch -30 -o edit.png
      pano overlay pano.jpg --image edit.png
    """
    options = opt.gathered(OverlayOptions, locals())
    batch = Batch(inputs, output, recursive, jobs, json, quiet)
    tasks = batch.plan(batch.find("overlaid", aside={image: "given as --image"}), options, "overlaid")
    batch.run(tasks, lambda task, progress: workflows.overlay(task.read(), task.destination, options, progress))
