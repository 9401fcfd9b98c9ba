"""pano mask"""

from dataclasses import replace

from pano_cli import workflows
from pano_cli.commands import options as opt
from pano_cli.commands import selection as sel
from pano_cli.commands.batch import Batch
from pano_cli.commands.inputs import Task
from pano_cli.files.folders import find_mask
from pano_cli.workflows.delivery import Progress, Result
from pano_cli.workflows.options import MaskOptions


def mask(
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
    output: opt.Output = None,
    overwrite: opt.Overwrite = False,
    skip_existing: opt.SkipExisting = False,
    recursive: opt.Recursive = False,
    jobs: opt.Jobs = None,
    device: opt.Device = "auto",
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Write the mask that inpaint would use, white on black, as a PNG.

    \b
    Examples:
      pano mask pano.jpg --nadir auto --grow 8
      pano mask shoot/ --nadir auto -o masks/
    """
    options = sel.gathered(MaskOptions, locals(), format="png")
    batch = Batch(inputs, output, recursive, jobs, json, quiet)
    tasks = batch.plan(batch.find("mask", aside={mask: "given as --mask"}), options, "mask")
    sel.check_detector(options, quiet)

    def work(task: Task, progress: Progress) -> Result:
        own = replace(options, mask=mask and find_mask(mask, task.relative))
        return workflows.mask(task.read(), task.destination, own, progress)

    batch.run(tasks, work)
