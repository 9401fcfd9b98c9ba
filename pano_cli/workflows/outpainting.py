"""Growing one or several pictures into a sphere."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from pano_cli.errors import PanoError, UsageError, concerning
from pano_cli.files import gpano
from pano_cli.files.picture import Picture, in_one_colour_space
from pano_cli.files.recognition import TAGGED, chart_of, explained, eyes_of, is_dual_fisheye
from pano_cli.files.writing import encode
from pano_cli.jobs import outpaint as job
from pano_cli.jobs.outpaint.borders import inside_border
from pano_cli.jobs.outpaint.horizon import estimate_aim
from pano_cli.limits import WIDEST_OUTPAINTING
from pano_cli.pixels.light import viewable
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.rotation import Aim
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.opening import read_photograph, start_loading
from pano_cli.workflows.options import OutpaintOptions

PHOTO_SPHERE_WIDTH = 512
LEAST_DECODED = 900  # pixels a side that a JPEG keeps, however small the result


def outpaint(
    source: Source | list[Source],
    destination: Destination,
    options: OutpaintOptions = OutpaintOptions(),
    progress: Progress = unreported,
) -> Result:
    """A list of sources goes on one sphere, which takes its metadata from the first."""
    sources = source if isinstance(source, list) else [source]
    if options.yaws and len(options.yaws) != len(sources):
        several = f"give one --yaw for each of the {len(sources)} photos"
        raise UsageError(several if len(sources) > 1 else "several --yaw need --together")
    delivery = Delivery(destination, options, "outpainted", sources if len(sources) == 1 else [None, *sources])
    if delivery.is_done():
        return Result(status="skipped")
    progress("Reading", 0)
    generator = start_loading("outpaint", options)
    names = [Path("-" if isinstance(source, bytes) else source) for source in sources]
    pictures = []
    for index, source in enumerate(sources):
        with concerning(names[index]) if index else nullcontext():
            pictures.append(_read(source, options))
    pictures = in_one_colour_space(pictures)
    result, photos = Result({"photos": []}), []
    yaws = options.yaws or [360 * index / len(sources) for index in range(len(sources))]
    for index, (name, picture, yaw) in enumerate(zip(names, pictures, yaws, strict=True)):
        photo, facts = _placed(picture, yaw, options)
        photos.append(photo)
        result.facts["photos"].append({"input": name} | facts)
        notes = picture.notes + placing(facts, "--fov")
        result.notes += [f"with {name}, " * bool(index) + note for note in notes]
    if any(photo.is_whole_sphere for photo in photos):
        result.notes.append("it is a whole sphere already, so nothing is added; for a 2:1 photo, give --fov")
    width = options.size or _own_width(photos, result)
    result.facts |= {"width": width, "height": width // 2}

    progress("Outpainting", 0.2)
    sphere = job.outpaint(photos, generator(), width, seed=options.seed, generator_only=options.generator_only)
    progress("Writing", 0.9)
    first = pictures[0]
    metadata = gpano.turned(first.metadata, photos[0].chart.aim.inverse())
    metadata = gpano.as_sphere(metadata, Equirect.whole(width)).declaring_generated()
    delivery.write(encode(sphere, metadata, delivery.encoding(first.format, first.lossy)))
    return result


def _read(source: Source, options: OutpaintOptions) -> Picture:
    """No larger than the result needs. A partial panorama sets the result's size, so it is then needed whole."""
    picture = read_photograph(source, max(options.size or 0, LEAST_DECODED))
    if not options.fov and (is_dual_fisheye(picture) or len(eyes_of(picture)) > 1):
        raise PanoError("it is stereo or a pair of fisheye pictures: use `pano convert`, or `pano inpaint`")
    may_be_reduced = picture.format == "jpg" and not picture.jpeg
    if may_be_reduced and not options.size and not isinstance(chart_of(picture, fov=options.fov)[0], Perspective):
        return read_photograph(source)
    return picture


def _own_width(photos: Sequence[job.Photo], result: Result) -> int:
    width = max(2 * round(photo.chart.period / 2) for photo in photos) or PHOTO_SPHERE_WIDTH
    if width > WIDEST_OUTPAINTING:
        result.notes.append(f"its whole sphere would be {width} wide, and is made {WIDEST_OUTPAINTING}, the limit")
    return min(max(width, 64), WIDEST_OUTPAINTING)


def placing(facts: dict[str, Any], flag: str | None) -> list[str]:
    """A note on how a photo was laid on the sphere, unless its tags or shape said so."""
    if not facts["fov_basis"]:
        return []
    note = f"{facts['fov']:g}° across, from {explained(facts['fov_basis'], flag)}; "
    note += f"pitch {facts['pitch']:zg}°, {facts['pitch_basis']}"
    return [note + f"; roll {facts['roll']:g}°" * bool(facts["roll"])]


def _placed(picture: Picture, yaw: float, options: OutpaintOptions) -> tuple[job.Photo, dict]:
    chart, fov_basis = chart_of(picture, fov=options.fov)
    is_photo = isinstance(chart, Perspective)
    photo = job.Photo(picture.pixels, chart, None if is_photo else inside_border(viewable(picture.pixels)))
    aim = Aim(0, options.pitch or 0, options.roll or 0)
    basis = "taken as level" if options.pitch is None else "from --pitch"
    if fov_basis == TAGGED and options.pitch is None and (tagged := gpano.view_aim(picture.metadata)):
        aim, basis = Aim(0, tagged.pitch, tagged.roll if options.roll is None else options.roll), "from its XMP"
    elif is_photo and options.pitch is None:
        shown = job.Photo(viewable(picture.pixels), replace(chart, aim=Aim()))
        aim, basis = estimate_aim(shown, load_model("horizon", None, options.device), options.roll), "estimated"
    photo.chart = replace(chart, aim=replace(aim, yaw=yaw).then(chart.aim))
    facts = {"fov": round(chart.span[0], 1), "fov_basis": fov_basis, "yaw": yaw, "pitch": aim.pitch, "roll": aim.roll}
    return photo, facts | {"pitch_basis": basis}
