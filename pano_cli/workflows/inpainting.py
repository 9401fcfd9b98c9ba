"""Repairing one picture."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pano_cli.files.metadata import Metadata
from pano_cli.files.writing import encode
from pano_cli.jobs import inpaint as job
from pano_cli.jobs.inpaint.preview import Preview
from pano_cli.jobs.inpaint.stereo import copy_repair
from pano_cli.jobs.inpaint.views import flat_chart
from pano_cli.runtime import Model
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.masking import select
from pano_cli.workflows.opening import start_loading
from pano_cli.workflows.options import InpaintOptions
from pano_cli.workflows.retouching import Retouch
from pano_cli.workflows.stitching import find_stitches, mend_stitches

SMALL_JOB = 0.01  # of the picture


def inpaint(
    source: Source, destination: Destination, options: InpaintOptions, progress: Progress = unreported
) -> Result:
    delivery = Delivery(destination, options, "inpainted", [source, options.mask])
    if delivery.is_done():
        return Result(status="skipped")
    sheet = None
    if options.preview:
        inputs = [None, source, options.mask]
        sheet = Delivery(options.preview, replace(options, format=None, quality=None), "preview", inputs)
        sheet = None if sheet.is_done() else sheet
    progress("Reading", 0)
    generator = start_loading("inpaint", options)
    work = Retouch(source, options.source)
    mask, result = select(work, options, progress)
    mask = work.reach_poles(mask, options)
    stitches = find_stitches(work, options, progress)
    if np.count_nonzero(mask) < SMALL_JOB * mask.size:
        work.prepare_to_save(delivery)
    preview = Preview(work.eyes[0].pixels, mask, work.sphere, stitches[0].places) if sheet else None
    mask = mend_stitches(work, stitches, options, mask, result)
    if filled := int(np.count_nonzero(mask)):
        progress("Filling", 0.2)
        fill(work, mask, generator(), options, lambda share: progress("Filling", 0.2 + 0.6 * share))
    del mask
    progress("Writing", 0.8)
    if sheet and preview:
        colours = Metadata(icc=b"" if work.curve else work.metadata.icc)
        sheet.write(encode(preview.sheet(work.eyes[0].pixels), colours, sheet.encoding("jpg", lossy=False)))
    result.facts["filled_pixels"] = filled * len(work.eyes)
    if not (filled or options.seams or options.mends or options.remove or options.nadir == "auto"):
        hint = "the area lies outside the picture" if options.circles else "give --mask, --nadir, --remove or --seam"
        result.notes.append(f"nothing to repair: {hint}")
    result.notes += work.save(delivery, release=True)
    return result


def fill(
    work: Retouch, mask: np.ndarray, generator: Model, options: InpaintOptions, progress: Callable[[float], None]
) -> None:
    """In place, and in both eyes alike."""
    first, *others = work.eyes
    job.inpaint(
        first.pixels,
        mask,
        generator,
        work.sphere,
        via=options.via,
        generator_only=options.generator_only,
        seed=options.seed,
        progress=progress,
    )
    if work.curve:
        work.curve.dim(first.pixels, mask)
    for other in others:
        copy_repair(first.pixels, other.pixels, mask, work.sphere or flat_chart(*mask.shape[::-1]))
    for eye in work.eyes:
        np.copyto(eye.changed, True, where=mask)
    work.generated = True
