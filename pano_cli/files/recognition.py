"""What part of the sphere a picture shows. Flags decide, then its tags, then its shape and its pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files import cube_layouts, exif, gpano, shapes
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import Picture
from pano_cli.limits import WIDEST_PHOTO
from pano_cli.projections import PROJECTIONS
from pano_cli.sphere.atlases import Atlas, side_by_side
from pano_cli.sphere.charts import Chart, Cylinder, Equirect, Perspective

DEFAULT_FOV = 67.0  # along the long side: a phone's main camera, 26 mm equivalent
SWEEP_HEIGHT = 60.0  # degrees that a sweep is taken to cover from top to bottom, when nothing says how far it turns
CROP_SLACK = 0.005  # of its width: how far from 2:1 stitchers and editors leave a sphere
JOINED, UNJOINED = 0.4, 0.55  # `ends_step` below which a strip goes all round, and above which a 2:1 picture may not
NAMES = {Equirect: "erp", Cylinder: "cylinder", Perspective: "view"}
# What a field of view may rest on. The last three are only estimates.
GIVEN, TAGGED, ENDS_JOIN = "--fov", "its XMP", "its ends, which join"
GUESSED, DEFAULTED, OVERLAP = "a guess from its shape", "the default", "where they overlap"


@dataclass
class Projected:
    """Pixels, and where on the sphere they lie."""

    projection: str  # a name in PROJECTIONS
    eyes: list[list[np.ndarray]]  # one, or left and right; each has an image for each chart
    atlas: Atlas
    metadata: Metadata
    format: str
    lossy: bool
    erp_width: int  # of the panorama that has the same detail
    size: tuple[int, int]  # of the file, or of one picture of a set
    layout: str | None = None
    fov_basis: str | None = None  # where its field of view came from, unless tags or shape say it all
    notes: Sequence[str] = ()


def explained(fov_basis: str, flag: str | None) -> str:
    """For a note. `flag` is the option that sets this field of view, if the user has one."""
    if flag and fov_basis in (GUESSED, DEFAULTED, OVERLAP):
        return f"{fov_basis}; set it with {flag}"
    return flag if flag and fov_basis == GIVEN else fov_basis


def eyes_of(picture: Picture, projection: str | None = None) -> list[Picture]:
    """The picture itself, or its upper and lower half if it is stereo. They share its pixels."""
    may_be_stereo = _has_shape(picture, 1) and projection in (None, "erp") and not _tagged_fov(picture)
    is_stereo = gpano.is_stereo(picture.metadata) or (may_be_stereo and shapes.has_two_eyes(picture.pixels))
    if not is_stereo or len(picture.pixels) % 2:
        return [picture]
    metadata = gpano.as_one_eye(picture.metadata)
    return [replace(picture, pixels=half, metadata=metadata) for half in np.vsplit(picture.pixels, 2)]


def recognised(
    whole: Picture, projection: str | None = None, layout: str | None = None, fov: float | None = None
) -> Projected:
    if projection == "tangent" or layout == "faces":
        raise PanoError("a set of faces or tangent images is a folder, not a file")
    eyes = eyes_of(whole, projection)
    picture, (height, width), basis = eyes[0], eyes[0].pixels.shape[:2], None
    if layout and not cube_layouts.fits(layout, width, height):
        raise PanoError(f"{width}×{height} is not the shape of the {layout} layout")
    own_tags = picture.metadata.tags("pano")
    projection = "cube" if layout else projection or own_tags.get("Projection")
    if projection not in PROJECTIONS:
        projection = "dual-fisheye" if is_dual_fisheye(picture) else None
    if projection in (None, *NAMES.values()):
        chart, basis = chart_of(picture, projection, fov)
    if not layout and (projection == "cube" or (not projection and basis and not _tagged_fov(picture))):
        layout = cube_layouts.recognise(picture.pixels, projection == "cube", own_tags.get("Layout"))
    if layout:
        projection, basis, (atlas, boxes) = "cube", None, cube_layouts.cells(layout, width, height)
    elif projection and projection not in NAMES.values():
        atlas, boxes = side_by_side(PROJECTIONS[projection], width, height, fov)
        basis = GIVEN if fov else None
    else:
        projection, (atlas, boxes) = NAMES[type(chart)], Atlas.whole_picture(chart)
    images = [[eye.pixels[box.slices] for box in boxes] for eye in eyes]
    erp_width = 4 * boxes[0].width if layout else 2 * round(atlas.density * math.pi)
    facts = picture.metadata, picture.format, picture.lossy, erp_width, (width, len(whole.pixels))
    return Projected(projection, images, atlas, *facts, layout, basis, picture.notes)


def is_dual_fisheye(picture: Picture) -> bool:
    return _has_shape(picture, 2) and shapes.has_two_circles(picture.pixels)


def _has_shape(picture: Picture, ratio: int) -> bool:
    height, width = picture.pixels.shape[:2]
    return abs(width - ratio * height) <= max(2, CROP_SLACK * width)


def chart_of(picture: Picture, projection: str | None = None, fov: float | None = None) -> tuple[Chart, str | None]:
    """The chart of an ERP, a sweep or a photo, and what its field of view rests on, if not tags or shape."""
    height, width = picture.pixels.shape[:2]
    is_strip = width > 2 * height and not _has_shape(picture, 2) and not _tagged_fov(picture)
    step = shapes.ends_step(picture.pixels) if is_strip and projection != "view" else None
    goes_round = step is not None and step < JOINED
    if projection == "erp" or (projection is None and (fov or 360) >= 360):
        try:
            if tagged := gpano.tagged_chart(picture.metadata, width, height):
                return tagged, None
        except PanoError:
            if projection != "erp":
                raise
        if projection is None and goes_round:
            return Equirect(width, height, 0, 0.5 - height / width, 1, 2 * height / width), ENDS_JOIN
        if projection == "erp" or (_has_shape(picture, 2) and (fov or not _is_flat(picture))):
            return Equirect(width, height), None
    if projection == "cylinder" or (projection != "view" and (is_strip or (fov or 0) > WIDEST_PHOTO)):
        guess = min(360, math.degrees(2 * math.tan(math.radians(SWEEP_HEIGHT / 2)) * width / height))
        fov, basis = (fov, GIVEN) if fov else (360, ENDS_JOIN) if goes_round else (guess, GUESSED)
        return Cylinder(width, height, fov), basis
    fov, basis = (fov, GIVEN) if fov else _lens(picture)
    if fov > WIDEST_PHOTO:
        raise PanoError(f"a perspective photo cannot be {fov:g}° across; the limit is {WIDEST_PHOTO:g}°")
    return Perspective(width, height, fov), basis


def _is_flat(picture: Picture) -> bool:
    """Stitchers copy the lens data of the first frame, so those count only if the picture's ends do not join."""
    has_lens = exif.field_of_view(picture.metadata.exif, *picture.pixels.shape[1::-1])
    return bool(_tagged_fov(picture) or (has_lens and (shapes.ends_step(picture.pixels) or 0) > UNJOINED))


def _tagged_fov(picture: Picture) -> float:
    """Zero, unless it is a view that pano made."""
    return gpano.view_fov(picture.metadata, picture.pixels.shape[1] / picture.pixels.shape[0])


def _lens(picture: Picture) -> tuple[float, str]:
    if tagged := _tagged_fov(picture):
        return tagged, TAGGED
    height, width = picture.pixels.shape[:2]
    default = 2 * math.atan(math.tan(math.radians(DEFAULT_FOV / 2)) * width / max(width, height))
    return exif.field_of_view(picture.metadata.exif, width, height) or (math.degrees(default), DEFAULTED)
