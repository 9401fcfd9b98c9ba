"""pano convert"""

from typing import Annotated, get_args

import typer

from pano_cli import workflows
from pano_cli.commands import options as opt
from pano_cli.commands.batch import Batch
from pano_cli.errors import UsageError
from pano_cli.workflows.options import ConvertOptions, Interpolation, Layout, MadeProjection, ReadProjection


def convert(
    inputs: opt.Inputs,
    to: Annotated[MadeProjection | None, typer.Option(help="The output's; erp, to turn or resize one.")] = None,
    source: Annotated[ReadProjection | None, typer.Option("--from", help="The input's. [default: recognised]")] = None,
    layout: Annotated[Layout | None, typer.Option(help="The output cube's layout. [default: dice]")] = None,
    from_layout: Annotated[Layout | None, typer.Option(help="The input cube's. [default: recognised]")] = None,
    size: Annotated[
        int | None,
        typer.Option(metavar="PX", help="An ERP's or view's width; a face's or tile's side. [default: as input]"),
    ] = None,
    height: Annotated[int | None, typer.Option(metavar="PX", help="A view's. [default: 3/4 of its width]")] = None,
    level: Annotated[
        int | None, typer.Option(metavar="B", help="Make 20·4^B tangent images, B up to 4. [default: 0]")
    ] = None,
    yaws: Annotated[
        list[float] | None, opt.degrees("--yaw", "Aim the camera to the right; several make several views.")
    ] = None,
    pitch: opt.Pitch = 0,
    roll: opt.Roll = 0,
    fov: Annotated[
        float | None, opt.degrees("--fov", "Across the view that is made (default 90), or else the one read.")
    ] = None,
    from_fov: Annotated[float | None, opt.degrees("--from-fov", "Across the photo or fisheye that is read.")] = None,
    upright: Annotated[bool, typer.Option("--upright", help="Level the panorama, by its pose or its picture.")] = False,
    interp: Annotated[Interpolation, typer.Option(help="Interpolation.")] = "cubic",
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
    """Convert between equirectangular, cube, tangent images and views.

    \b
    Examples:
      pano convert pano.jpg --to cube --layout faces -o faces/
      pano convert faces/ --to erp -o back.jpg
      pano convert pano.jpg --to erp --yaw 90 --size 2048
      pano convert pano.jpg --to view --pitch -30 --fov 75
      pano convert pano.jpg --to tangent --level 1 -o tiles/
    """
    if not (to or upright or size or yaws or pitch or roll):
        raise UsageError(f"say what to make, with --to: {', '.join(get_args(MadeProjection))}")
    options = opt.gathered(ConvertOptions, locals(), to=to or "erp", yaws=yaws or ())
    batch = Batch(inputs, output, recursive, jobs, json, quiet)
    tasks = batch.plan(batch.find(options.mark, sets=True), options, options.mark, options.makes_folder)
    batch.run(tasks, lambda task, progress: workflows.convert(task.read(), task.destination, options, progress))
