"""pano outpaint"""

from typing import Annotated

import typer

from pano_cli import workflows
from pano_cli.commands import options as opt
from pano_cli.commands.batch import Batch
from pano_cli.commands.inputs import Task
from pano_cli.errors import PanoError, UsageError
from pano_cli.workflows.delivery import Progress, Result
from pano_cli.workflows.options import OutpaintOptions


def outpaint(
    inputs: opt.Inputs,
    fov: Annotated[float | None, opt.degrees("--fov", "Across the photo. [default: from EXIF]")] = None,
    yaws: Annotated[
        list[float] | None, opt.degrees("--yaw", "Where the photo faces; one for each with --together.")
    ] = None,
    pitch: Annotated[float | None, opt.degrees("--pitch", "How far up it looks. [default: estimated]")] = None,
    roll: Annotated[
        float | None,
        opt.degrees("--roll", "How far the camera was turned clockwise. [default: estimated, unless --pitch is given]"),
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="WIDTH", help="The result's. [default: 512, or a partial panorama's own]")
    ] = None,
    seed: opt.Seed = 0,
    together: Annotated[bool, typer.Option("--together", help="Put all the inputs on one sphere.")] = False,
    generator_only: opt.GeneratorOnly = False,
    output: opt.Output = None,
    format: opt.Format = None,
    quality: opt.Quality = None,
    overwrite: opt.Overwrite = False,
    skip_existing: opt.SkipExisting = False,
    recursive: opt.Recursive = False,
    jobs: opt.Jobs = None,
    device: opt.Device = "auto",
    model: opt.Model = None,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Grow a photo or a partial panorama into a whole sphere.

    \b
    Examples:
      pano outpaint photo.jpg
      pano outpaint photo.jpg --size 4096 --seed 2 -o sphere.jpg
      pano outpaint photo.jpg other.jpg --together --yaw 0 --yaw 120 -o both.jpg
    """
    options = opt.gathered(OutpaintOptions, locals(), yaws=yaws or ())
    if len(options.yaws) > 1 and not together:
        raise UsageError("several --yaw need --together")
    batch = Batch(inputs, output, recursive, jobs, json, quiet)
    members = batch.find("outpainted")
    tasks = batch.plan(members, options, "outpainted", together=together)
    opt.check_generator("outpaint", options)

    def work(task: Task, progress: Progress) -> Result:
        if together and (unfit := next((member for member in members if member.problem), None)):
            raise PanoError(f"{unfit.source}: {unfit.problem}")
        sources = [member.read() for member in (members if together else [task])]
        return workflows.outpaint([*sources], task.destination, options, progress)

    batch.run(tasks, work)
