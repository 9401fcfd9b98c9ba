"""Repairing one picture."""

from dataclasses import replace

import numpy as np

from pano_cli.files.metadata import Metadata
from pano_cli.files.writing import encode
from pano_cli.jobs import inpaint as job
from pano_cli.jobs.inpaint.preview import Preview
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.masking import select
from pano_cli.workflows.opening import start_loading
from pano_cli.workflows.options import InpaintOptions
from pano_cli.workflows.retouching import Retouch
from pano_cli.workflows.stitching import find_stitches, mend_stitches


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
    work = Retouch.open(source)
    picture, sphere = work.picture, work.sphere
    mask, result = select(work, options, progress)
    stitches = find_stitches(work, options)
    preview = Preview(picture.pixels, mask, sphere, stitches.places) if sheet else None
    mask = mend_stitches(work, stitches, options, mask, result)
    if filled := int(np.count_nonzero(mask)):
        progress("Filling", 0.2)
        job.inpaint(
            picture.pixels,
            mask,
            generator(),
            sphere,
            via=options.via,
            generator_only=options.generator_only,
            seed=options.seed,
            progress=lambda share: progress("Filling", 0.2 + 0.6 * share),
        )
        work.changed, work.generated = work.changed | mask, True
    del mask
    progress("Writing", 0.8)
    if sheet and preview:
        colours = Metadata(icc=picture.metadata.icc)
        sheet.write(encode(preview.sheet(picture.pixels), colours, sheet.encoding("jpg", lossy=False)))
    result.facts["filled_pixels"] = filled
    if not (filled or options.seams or options.mends or options.remove or options.nadir == "auto"):
        hint = "the area lies outside the picture" if options.circles else "give --mask, --nadir, --remove or --seam"
        result.notes.append(f"nothing to repair: {hint}")
    result.notes += work.save(delivery, release=True)
    return result
