"""pano convert"""

from typing import Annotated, Literal

import typer

from pano_cli.commands import options as opt
from pano_cli.commands.batch import Batch
from pano_cli.errors import UsageError
from pano_cli.limits import HIGHEST_LEVEL

Projection = Literal["erp", "cube", "tangent", "view"]
Layout = Literal["dice", "horizon", "c6x1", "c3x2", "eac", "faces"]


def convert(
    inputs: opt.Inputs,
    to: Annotated[Projection, typer.Option(help="The output's projection.")],
    source: Annotated[Projection | None, typer.Option("--from", help="The input's. [default: recognised]")] = None,
    layout: Annotated[Layout | None, typer.Option(help="The output cube's layout. [default: dice]")] = None,
    from_layout: Annotated[Layout | None, typer.Option(help="The input cube's. [default: recognised]")] = None,
    size: Annotated[
        int | None,
        typer.Option(
            min=8, metavar="PX", help="An ERP's or view's width; a face's or tile's side. [default: as input]"
        ),
    ] = None,
    height: Annotated[
        int | None, typer.Option(min=8, metavar="PX", help="A view's. [default: 3/4 of its width]")
    ] = None,
    level: Annotated[
        int | None, typer.Option(min=0, max=HIGHEST_LEVEL, metavar="B", help="Make 20·4^B tangent images. [default: 0]")
    ] = None,
    yaw: Annotated[float, opt.bounded("--yaw", "Aim the camera to the right.", -720, 720)] = 0,
    pitch: opt.Pitch = None,
    roll: opt.Roll = 0,
    fov: Annotated[
        float | None, opt.bounded("--fov", "Across the view that is made (default 90), or else the one read.", 1, 360)
    ] = None,
    from_fov: Annotated[float | None, opt.bounded("--from-fov", "Across the photo that is read.", 1, 360)] = None,
    upright: Annotated[bool, typer.Option("--upright", help="Level the panorama by its GPano pose.")] = False,
    interp: Annotated[Literal["nearest", "linear", "cubic"], typer.Option(help="Interpolation.")] = "cubic",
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
    for name, value, needed in (
        ("--layout", layout, "cube"),
        ("--level", level, "tangent"),
        ("--height", height, "view"),
    ):
        if value is not None and to != needed:
            raise UsageError(f"{name} goes with --to {needed}")
    if from_layout and source not in (None, "cube"):
        raise UsageError(f"--from-layout describes a cube, not --from {source}")
    if to == "view" and (fov or 0) > 170:
        raise UsageError("a view's --fov is 170 at most")
    as_set = to == "tangent" or layout == "faces"
    batch = Batch(output, format, quality, overwrite, skip_existing, recursive, jobs, json, quiet)
    tasks = batch.plan(inputs, "_faces" if layout == "faces" else f"_{to}", as_set, sets=True)

    from pano_cli.commands.converting import Conversion

    conversion = Conversion(
        batch=batch,
        source=source,
        from_layout=from_layout,
        from_fov=from_fov or (None if to == "view" else fov),
        to=to,
        layout=layout or "dice",
        size=size,
        height=height,
        level=level or 0,
        fov=fov or 90,
        angles=(yaw, pitch or 0, roll),
        upright=upright,
        interp=interp,
    )
    batch.run(tasks, conversion, as_set)
