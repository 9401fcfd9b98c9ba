"""pano outpaint"""

from typing import Annotated

import typer

from pano_cli.commands import options as opt
from pano_cli.commands.batch import Batch
from pano_cli.commands.tasks import find_inputs
from pano_cli.errors import UsageError

SUFFIX = "_outpainted"


def outpaint(
    inputs: opt.Inputs,
    fov: Annotated[float | None, opt.bounded("--fov", "Across the photo. [default: from EXIF]", 5, 360)] = None,
    yaws: Annotated[
        list[float] | None, opt.bounded("--yaw", "Where the photo faces; one for each with --together.", -720, 720)
    ] = None,
    pitch: Annotated[float | None, opt.bounded("--pitch", "How far up it looks. [default: estimated]", -90, 90)] = None,
    roll: opt.Roll = 0,
    size: Annotated[int, typer.Option(min=64, max=8192, metavar="WIDTH", help="The panorama's width.")] = 512,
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
    if size % 2:
        raise UsageError("--size must be even: a panorama is twice as wide as it is high")
    batch = Batch(output, format, quality, overwrite, skip_existing, recursive, jobs, json, quiet)
    members = find_inputs(inputs, recursive, SUFFIX, [output], sets=False) if together else []
    tasks = (
        batch.assign(members[:1], True, SUFFIX, False, [member.source for member in members])
        if together
        else batch.plan(inputs, SUFFIX)
    )
    count = len(members) or 1
    if yaws and len(yaws) != count:
        raise UsageError(
            f"give one --yaw for each of the {count} photos" if together else "several --yaw need --together"
        )

    from pano_cli.commands.outpainting import Outpainting

    generator = batch.preload("outpaint", model, device)
    yaws = yaws or [360 * index / count for index in range(count)]
    batch.run(tasks, Outpainting(batch, generator, device, members, fov, yaws, pitch, roll, size, seed, generator_only))
