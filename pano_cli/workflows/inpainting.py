"""Repairing one picture."""

from dataclasses import replace

import numpy as np

from pano_cli.files.metadata import Metadata
from pano_cli.files.writing import encode
from pano_cli.jobs import inpaint as job
from pano_cli.jobs.inpaint import seams
from pano_cli.jobs.inpaint.preview import Preview
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.masking import select
from pano_cli.workflows.opening import start_loading
from pano_cli.workflows.options import InpaintOptions
from pano_cli.workflows.retouching import Retouch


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
    lines = []
    if sphere and options.seams:
        yaws = [yaw for yaw in options.seams if not isinstance(yaw, str)]
        lines = seams.find_seams(picture.pixels, sphere, yaws, "auto" in options.seams)
    preview = Preview(picture.pixels, mask, sphere, [line.yaw for line in lines]) if sheet else None
    if sphere and lines:
        seams.level(picture.pixels, sphere, lines)
        mask = mask | seams.mismatched(picture.pixels, sphere, lines)
        picture.jpeg = b""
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
        work.changed, work.generated = mask, True
    del mask
    progress("Writing", 0.8)
    if sheet and preview:
        colours = Metadata(icc=picture.metadata.icc)
        sheet.write(encode(preview.sheet(picture.pixels), colours, sheet.encoding("jpg", lossy=False)))
    _report(result, filled, lines, options)
    result.notes += work.save(delivery, release=True)
    return result


def _report(result: Result, filled: int, lines: list[seams.Seam], options: InpaintOptions) -> None:
    result.facts |= {"filled_pixels": filled, "seams": [{"yaw": line.yaw, "step": line.step} for line in lines]}
    result.notes += [f"seam at yaw {line.yaw:g}°, with a step of {line.step:+.1%}" for line in lines]
    if "auto" in options.seams and not lines:
        result.notes.append("no seam found")
    elif not (filled or lines or options.remove or options.nadir == "auto"):
        hint = "the area lies outside the picture" if options.circles else "give --mask, --nadir, --remove or --seam"
        result.notes.append(f"nothing to repair: {hint}")
