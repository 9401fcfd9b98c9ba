"""What part of the sphere a picture shows. Flags decide, then its tags, then its shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files import cube_layouts, exif, gpano
from pano_cli.files.metadata import Metadata
from pano_cli.files.picture import Picture
from pano_cli.limits import WIDEST_PHOTO
from pano_cli.pixels.channels import to_rgb8
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Chart, Cylinder, Equirect, Perspective
from pano_cli.sphere.resample import resize

DEFAULT_FOV = 67.0  # along the long side: a phone's main camera, 26 mm equivalent
SWEEP_HEIGHT = 60.0  # degrees that a sweep is taken to cover from top to bottom, when nothing says how far it turns
CROP_SLACK = 0.005  # of its width: how far from 2:1 stitchers and editors leave a sphere


@dataclass
class Projected:
    """Pixels, and where on the sphere they lie."""

    projection: str  # erp, cube, tangent, view or cylinder
    images: list[np.ndarray]  # one for each chart
    atlas: Atlas
    metadata: Metadata
    format: str
    lossy: bool
    erp_width: int  # of the panorama that has the same detail
    size: tuple[int, int]  # of the file, or of one picture of a set
    layout: str | None = None
    fov_basis: str | None = None  # where a photo's or a sweep's field of view came from
    notes: Sequence[str] = ()


def recognised(
    picture: Picture, projection: str | None = None, layout: str | None = None, fov: float | None = None
) -> Projected:
    if projection == "tangent" or layout == "faces":
        raise PanoError("a set of faces or tangent images is a folder, not a file")
    pixels, size = picture.pixels, (picture.pixels.shape[1], picture.pixels.shape[0])
    facts = picture.metadata, picture.format, picture.lossy
    if layout and not cube_layouts.fits(layout, *size):
        raise PanoError(f"{size[0]}×{size[1]} is not the shape of the {layout} layout")
    if not layout and projection != "cube":
        chart, basis = chart_of(picture, projection, fov)
    if not layout and (projection == "cube" or (not projection and basis and not _is_our_view(picture))):
        layout = cube_layouts.recognise(pixels, projection == "cube", picture.metadata.tags("pano").get("Layout"))
    if layout:
        atlas, boxes = cube_layouts.cells(layout, *size)
        faces = [pixels[box.slices] for box in boxes]
        return Projected("cube", faces, atlas, *facts, 4 * boxes[0].width, size, layout, notes=picture.notes)
    name, erp_width = (
        {Equirect: "erp", Cylinder: "cylinder"}.get(type(chart), "view"),
        2 * round(chart.density * math.pi),
    )
    return Projected(name, [pixels], Atlas.of(chart), *facts, erp_width, size, None, basis, picture.notes)


def chart_of(picture: Picture, projection: str | None = None, fov: float | None = None) -> tuple[Chart, str | None]:
    """The chart of a picture that is no cube, and, unless tags or shape say it all, what its field of view rests on."""
    height, width = picture.pixels.shape[:2]
    excess, slack = width - 2 * height, max(2, CROP_SLACK * width)
    if projection == "erp" or (projection is None and (fov or 360) >= 360):
        try:
            if tagged := gpano.tagged_chart(picture.metadata, width, height):
                return tagged, None
        except PanoError:
            if projection != "erp":
                raise
        if projection == "erp" or (abs(excess) <= slack and not _is_flat(picture)):
            return Equirect(width, height), None
    sweep = (excess > slack and not _is_our_view(picture)) or (fov or 0) > WIDEST_PHOTO
    if sweep and projection != "view":
        guess = min(360, math.degrees(2 * math.tan(math.radians(SWEEP_HEIGHT / 2)) * width / height))
        return Cylinder(width, height, fov or guess), "--fov" if fov else "a guess from its shape; set it with --fov"
    fov, basis = (fov, "--fov") if fov else _lens(picture.metadata, width, height)
    if fov > WIDEST_PHOTO:
        raise PanoError(f"a perspective photo cannot be {fov:g}° across; the limit is {WIDEST_PHOTO:g}°")
    return Perspective(width, height, fov), basis


def _is_flat(picture: Picture) -> bool:
    """Stitchers copy the lens data of the first frame, so those count only if the picture's ends do not join."""
    height, width = picture.pixels.shape[:2]
    if _is_our_view(picture):
        return True
    return bool(exif.field_of_view(picture.metadata.exif, width, height)) and not _ends_join(picture.pixels)


def _ends_join(pixels: np.ndarray) -> bool:
    """Whether the first and last columns are much more alike than columns far apart are, exposure aside."""
    columns = np.linspace(0, pixels.shape[1] - 1, 17).round().astype(int)
    strips = resize(to_rgb8(pixels[:, columns]), len(columns), min(len(pixels), 128)).astype(np.float32)
    strips -= strips.mean(0)
    apart = np.median(np.abs(strips[:, 2:] - strips[:, :-2]).mean((0, 2)))
    return bool(np.abs(strips[:, 0] - strips[:, -1]).mean() < 0.6 * apart + 1)


def _is_our_view(picture: Picture) -> bool:
    return gpano.view_fov(picture.metadata, picture.pixels.shape[1] / picture.pixels.shape[0]) > 0


def _lens(metadata: Metadata, width: int, height: int) -> tuple[float, str]:
    if tagged := gpano.view_fov(metadata, width / height):
        return tagged, "its XMP"
    default = 2 * math.atan(math.tan(math.radians(DEFAULT_FOV / 2)) * width / max(width, height))
    return exif.field_of_view(metadata.exif, width, height) or (math.degrees(default), "the default; set it with --fov")
