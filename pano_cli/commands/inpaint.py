"""pano inpaint"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pano_cli.commands import options as opt
from pano_cli.commands.batch import Batch
from pano_cli.errors import UsageError
from pano_cli.files.folders import FORMATS


def _region(text: str) -> tuple[float, float, float]:
    if len(parts := text.split(",")) != 3:
        raise typer.BadParameter(f"{text!r} is not YAW,PITCH,DEG, such as 40,-10,5", param_hint="--region")
    return opt.number(parts[0], -720, 720), opt.number(parts[1], -90, 90), opt.number(parts[2], 0.01, 179)


def inpaint(
    inputs: opt.Inputs,
    mask: Annotated[
        Path | None,
        typer.Option(exists=True, metavar="PATH", help="White is filled. A folder holds masks named as the inputs."),
    ] = None,
    invert_mask: Annotated[bool, typer.Option("--invert-mask", help="Fill what the mask would keep.")] = False,
    grow: Annotated[int, typer.Option(min=0, max=4096, metavar="PX", help="Widen what is filled.")] = 0,
    nadir: Annotated[float | None, opt.bounded("--nadir", "Fill this radius underfoot.", 0.01, 179)] = None,
    zenith: Annotated[float | None, opt.bounded("--zenith", "Fill this radius overhead.", 0.01, 179)] = None,
    regions: Annotated[
        list[str] | None, typer.Option("--region", metavar="YAW,PITCH,DEG", help="Fill this radius round a direction.")
    ] = None,
    seams: Annotated[
        list[str] | None, typer.Option("--seam", metavar="auto|YAW", help="Level and mend a stitch line.")
    ] = None,
    via: Annotated[Literal["view", "erp", "cube", "tangent"], typer.Option(help="The projection to fill in.")] = "view",
    generator_only: opt.GeneratorOnly = False,
    preview: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write before-and-after views; for a batch, give a folder.")
    ] = None,
    seed: opt.Seed = 0,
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
    """Remove tripods, objects and stitch seams, at the input's resolution.

    \b
    Examples:
      pano inpaint pano.jpg --nadir 30
      pano inpaint pano.jpg --mask mask.png --preview check.jpg -o mended.jpg
      pano inpaint shoot/ --seam auto --region 40,-10,5 -o clean/
    """
    discs = [_region(text) for text in regions or ()]
    discs += [(0, pitch, radius) for pitch, radius in ((-90, nadir), (90, zenith)) if radius]
    yaws = [opt.number(text, -720, 720) for text in seams or () if text != "auto"]
    if invert_mask and not mask:
        raise UsageError("--invert-mask needs --mask")
    batch = Batch(output, format, quality, overwrite, skip_existing, recursive, jobs, json, quiet)
    tasks = batch.plan(inputs, "_inpainted", others=[path for path in (mask, preview) if path])
    previews = {}
    if preview:
        if preview.suffix.lower() in FORMATS and len(tasks) > 1:
            raise UsageError("--preview must be a folder for several inputs")
        for task in tasks:
            in_folder = preview / task.relative.with_name(f"{task.relative.name}_preview.jpg")
            previews[task] = preview if preview.suffix.lower() in FORMATS else in_folder
    used = [path.resolve() for task in tasks for path in (task.source, task.output)] + [mask and mask.resolve()]
    if any(path.resolve() in used for path in previews.values()):
        raise UsageError("--preview would replace an input or an output")

    from pano_cli.commands.inpainting import Repair

    repair = Repair(
        batch=batch,
        generator=batch.preload("inpaint", model, device),
        mask=mask,
        invert_mask=invert_mask,
        grow=grow,
        discs=discs,
        seam_yaws=yaws,
        auto_seams="auto" in (seams or ()),
        via=via,
        generator_only=generator_only,
        previews=previews,
        seed=seed,
    )
    batch.run(tasks, repair)
