"""pano inpaint"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from pano_cli import workflows
from pano_cli.commands import options as opt
from pano_cli.commands import selection as sel
from pano_cli.commands.batch import Batch
from pano_cli.commands.inputs import Task
from pano_cli.files.folders import find_mask
from pano_cli.workflows.delivery import Progress, Result
from pano_cli.workflows.options import InpaintOptions, Route


def inpaint(
    inputs: opt.Inputs,
    mask: sel.Mask = None,
    invert_mask: sel.InvertMask = False,
    grow: sel.Grow = 0,
    nadir: sel.Nadir = None,
    zenith: sel.Zenith = None,
    regions: sel.Regions = None,
    remove: sel.Remove = None,
    detect_models: sel.DetectModels = None,
    seams: sel.Seams = None,
    mends: sel.Mends = None,
    source: opt.FlatOrRound = None,
    via: Annotated[Route, typer.Option(help="The projection to fill in.")] = "view",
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
      pano inpaint pano.jpg --nadir auto
      pano inpaint pano.jpg --mask mask.png --preview check.jpg -o mended.jpg
      pano inpaint shoot/ --seam auto --region 40,-10,5 -o clean/
    """
    options = sel.gathered(InpaintOptions, locals())
    batch = Batch(inputs, output, recursive, jobs, json, quiet)
    tasks = batch.plan(batch.find("inpainted", aside={mask: "given as --mask"}), options, "inpainted")
    previews = batch.beside_each(tasks, preview, "preview") if preview else {}
    opt.check_generator("inpaint", options)
    sel.check_detector(options, quiet)

    def work(task: Task, progress: Progress) -> Result:
        own = replace(options, mask=mask and find_mask(mask, task.relative), preview=previews.get(task))
        return workflows.inpaint(task.read(), task.destination, own, progress)

    batch.run(tasks, work)
