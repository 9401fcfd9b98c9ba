"""Laying a logo, or a view that was edited elsewhere, on a panorama."""

from pathlib import Path

import cv2
import numpy as np

from pano_cli.errors import PanoError, concerning
from pano_cli.files import gpano
from pano_cli.files.metadata import is_for_grey
from pano_cli.files.picture import Picture
from pano_cli.files.reading import read_picture
from pano_cli.files.recognition import eyes_of
from pano_cli.jobs import overlay as job
from pano_cli.pixels.channels import colour_of, quantise, with_alpha, with_colour
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.rotation import Aim
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.options import OverlayOptions
from pano_cli.workflows.retouching import Retouch

DEFAULT_FOV = 40


def overlay(
    source: Source, destination: Destination, options: OverlayOptions, progress: Progress = unreported
) -> Result:
    delivery = Delivery(destination, options, "overlaid", [source, options.image])
    if delivery.is_done():
        return Result(status="skipped")
    progress("Reading", 0)
    work = Retouch(source, options.source, keep_light=True)
    if not work.sphere:
        raise PanoError("it is not a panorama (not 2:1, and no GPano tags); if it is one, give --from erp")
    work.prepare_to_save(delivery)
    with concerning(options.image):
        flats = eyes_of(read_picture(Path(options.image)), "view")
        camera = _camera(flats[0], options)
    progress("Laying", 0.3)
    result = Result({"yaw": camera.aim.yaw, "pitch": camera.aim.pitch, "roll": camera.aim.roll, "fov": camera.fov})
    for eye, flat in zip(work.eyes, flats * 2, strict=False):
        pixels = _matched(flat, work.picture)
        edits = job.edits_of(pixels, camera, eye.pixels, work.sphere, flat.lossy)
        if edits is not None:
            pixels[..., -1] = quantise(pixels[..., -1] * edits, pixels.dtype)
        job.overlay(eye.pixels, work.sphere, pixels, camera, eye.changed)
    result.facts["changed_pixels"] = changed = int(np.count_nonzero(work.changed))
    work.generated = bool(changed) and flats[0].metadata.declares_generated
    result.notes += work.picture.notes
    if not changed:
        result.notes.append("nothing changed: the panorama shows that already, or lacks that part")
    progress("Writing", 0.7)
    result.notes += work.save(delivery, release=True)
    return result


def _camera(flat: Picture, options: OverlayOptions) -> Perspective:
    height, width = flat.pixels.shape[:2]
    fov, aim = gpano.view_fov(flat.metadata, width / height), gpano.view_aim(flat.metadata)
    given = options.yaw, options.pitch, options.roll
    if not (fov and aim) and given == (None, None, None) and options.fov is None:
        raise PanoError("say where it goes, as with --pitch -90 for a logo: only an uncropped view knows its place")
    aim = aim or Aim()
    angles = (own if angle is None else angle for angle, own in zip(given, (aim.yaw, aim.pitch, aim.roll), strict=True))
    return Perspective(width, height, options.fov or fov or DEFAULT_FOV, aim=Aim(*angles))


def _matched(flat: Picture, panorama: Picture) -> np.ndarray:
    """With alpha, and otherwise as the panorama's pixels are."""
    is_grey, icc = colour_of(panorama.pixels).shape[2] == 1, panorama.metadata.icc
    target = flat.metadata.icc if is_for_grey(icc) else icc
    pixels = with_alpha(with_colour(flat.converted(panorama.pixels.dtype.type, target).pixels)).copy()
    return np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY), pixels[..., -1]]) if is_grey else pixels
