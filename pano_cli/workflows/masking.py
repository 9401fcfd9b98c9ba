"""Working out what to fill, and writing that as a mask."""

from functools import lru_cache, reduce
from pathlib import Path

import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files import gpano, masks
from pano_cli.files.metadata import Metadata
from pano_cli.files.writing import encode
from pano_cli.jobs.find.rig import find_rig
from pano_cli.jobs.inpaint import regions
from pano_cli.jobs.inpaint.views import flat_chart
from pano_cli.pixels.channels import transparent
from pano_cli.runtime import load_model
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.options import MaskOptions
from pano_cli.workflows.retouching import Retouch
from pano_cli.workflows.stitching import find_stitches, mend_stitches


def mask(source: Source, destination: Destination, options: MaskOptions, progress: Progress = unreported) -> Result:
    """Writes the mask that `inpaint` would use: white on black, at the picture's size."""
    delivery = Delivery(destination, options, "mask", [None, source, options.mask])
    if delivery.is_done():
        return Result(status="skipped")
    progress("Reading", 0)
    work = Retouch(source, options.source)
    chosen, result = select(work, options, progress)
    stitches = find_stitches(work, options, progress)
    chosen = mend_stitches(work, stitches, options, chosen, result)
    if any(work.rows_to_poles(options)):
        result.notes.append("it stops short of the pole: `inpaint` also fills the rows that it adds up to there")
    progress("Writing", 0.8)
    write_mask(work, chosen, delivery)
    result.facts["masked_pixels"] = int(np.count_nonzero(chosen)) * len(work.eyes)
    return result


def write_mask(work: Retouch, chosen: np.ndarray, delivery: Delivery) -> None:
    """`chosen` has one eye's shape."""
    # A partial panorama's mask says where it lies, so that it converts as its picture does.
    metadata = gpano.as_sphere(Metadata(), work.sphere) if work.sphere else Metadata()
    metadata = gpano.as_stereo(metadata) if work.is_stereo else metadata
    pixels = np.vstack([chosen] * (1 + work.is_stereo))[..., None] * np.uint8(255)
    delivery.write(encode(pixels, metadata, delivery.encoding("png", lossy=False)))


def select(work: Retouch, options: MaskOptions, progress: Progress = unreported) -> tuple[np.ndarray, Result]:
    """The pixels that the options say to fill, and what there is to tell about them. Both eyes get the same."""
    eyes, sphere, result = [eye.pixels for eye in work.eyes], work.sphere, Result(notes=[*work.picture.notes])
    if not sphere and options.needs_sphere:
        raise PanoError("it is not a panorama, so it takes only --mask and --remove; if it is one, give --from erp")
    if options.mask:
        status = (path := Path(options.mask)).stat()
        painted = _read_mask(path, options.invert_mask, (status.st_ino, status.st_mtime_ns, status.st_size))
        for_both = work.is_stereo and len(painted) / painted.shape[1] > 1.5 * len(eyes[0]) / eyes[0].shape[1]
        painted = masks.fitted(painted, *(work.pixels if for_both else eyes[0]).shape[1::-1])
        chosen = np.logical_or(*np.vsplit(painted, 2)) if for_both else painted
    else:
        chosen = reduce(np.logical_or, map(transparent, eyes))
    for circle in options.circles:
        assert sphere
        np.copyto(disc := regions.disc(sphere, *circle), True, where=chosen)
        chosen = disc
    if sphere and options.nadir == "auto":
        progress("Looking for the rig", 0.1)
        rig = reduce(np.logical_or, (find_rig(eye, sphere, load_model("scene", None, options.device)) for eye in eyes))
        chosen, result.facts["rig"] = chosen | rig, bool(rig.any())
        result.notes += [] if rig.any() else ["no rig found"]
    if options.remove:
        progress(f"Looking for: {', '.join(options.remove)}", 0.1)
        for index, eye in enumerate(eyes):
            chosen = chosen | _named_things(eye, work, options, Result() if index else result)
    return regions.grown(chosen, options.grow, bool(sphere and sphere.wraps)) if options.grow else chosen, result


@lru_cache(1)  # a batch often shares one
def _read_mask(path: Path, invert: bool, version: tuple[int, ...]) -> np.ndarray:
    return masks.read_mask(path, invert)


def _named_things(pixels: np.ndarray, work: Retouch, options: MaskOptions, result: Result) -> np.ndarray:
    from pano_cli.jobs.find.removal import find_things
    from pano_cli.pretrained.store import load_pretrained

    chart = work.sphere or flat_chart(*pixels.shape[1::-1])
    networks = load_pretrained(Path(options.detect_models) if options.detect_models else None, options.device)
    found, things = find_things(
        pixels, chart, not work.sphere, options.remove, *networks, load_model("scene", None, options.device)
    )
    result.facts["found"] = []
    for thing in things:
        place = {"yaw": round(thing.aim.yaw, 1), "pitch": round(thing.aim.pitch, 1), "radius": round(thing.radius, 1)}
        if not work.sphere:
            place = {axis: round(float(at)) for axis, at in zip("xy", chart.locate(thing.aim.forward), strict=True)}
        result.facts["found"].append({"class": thing.name, "score": round(thing.score, 2)} | place)
        result.notes.append(f"{thing.name} at " + ", ".join(f"{name} {value:zg}" for name, value in place.items()))
    result.notes += [] if things else [f"no {' or '.join(options.remove)} found"]
    return found
