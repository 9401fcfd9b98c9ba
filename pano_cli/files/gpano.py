"""What XMP says about projection: GPano on spheres, and pano's own tags on everything else."""

import math
from dataclasses import replace

from pano_cli.errors import PanoError
from pano_cli.files import exif
from pano_cli.files.metadata import Metadata
from pano_cli.files.xmp import Xmp
from pano_cli.sphere.charts import Cylinder, Equirect
from pano_cli.sphere.rotation import Aim

POSE = ("PoseHeadingDegrees", "PosePitchDegrees", "PoseRollDegrees")
GEOMETRY = (
    "FullPanoWidthPixels",
    "FullPanoHeightPixels",
    "CroppedAreaImageWidthPixels",
    "CroppedAreaImageHeightPixels",
    "CroppedAreaLeftPixels",
    "CroppedAreaTopPixels",
)
CLAIMS = ("ProjectionType", "UsePanoramaViewer", *GEOMETRY)
INTERIOR = "LargestValidInteriorRect"  # four tags, in pixels
VIEW_AIM = "Yaw", "Pitch", "Roll"
KEPT = "Sphere"  # while a panorama is a cube, its GPano tags wait in our namespace under this prefix


def sphere_tags(metadata: Metadata) -> dict[str, str]:
    xmp = Xmp(metadata.xmp)
    kept = {name.removeprefix(KEPT): value for name, value in xmp.read("pano").items() if name.startswith(KEPT)}
    return kept | xmp.read("GPano")


def number(tags: dict[str, str], name: str, default: float) -> float:
    try:
        value = float(tags.get(name) or default)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e9:
        raise PanoError(f"its XMP tag {name} is {tags[name][:40]!r}, which is not a usable number")
    return value


def pose(metadata: Metadata) -> Aim | None:
    tags = sphere_tags(metadata)
    return Aim(*(number(tags, name, 0) for name in POSE)) if tags.keys() & POSE else None


def tagged_chart(metadata: Metadata, width: int, height: int) -> Equirect | Cylinder | None:
    """Where GPano puts a picture of this size. Only ratios count, because a resize leaves the old sizes behind."""
    tags = metadata.tags("GPano")
    projection = tags.get("ProjectionType", "equirectangular" if tags.keys() & GEOMETRY else "").lower()
    if projection not in ("equirectangular", "cylindrical"):
        return None
    full_width = number(tags, GEOMETRY[0], number(tags, GEOMETRY[2], width))
    full_height = number(tags, GEOMETRY[1], full_width / 2)
    crop_width = number(tags, GEOMETRY[2], full_width)
    crop_height = number(tags, GEOMETRY[3], crop_width * height / width)
    left = number(tags, GEOMETRY[4], (full_width - crop_width) / 2)
    top = number(tags, GEOMETRY[5], (full_height - crop_height) / 2)
    sizes = f"a {crop_width:g}×{crop_height:g} crop at ({left:g}, {top:g}) of {full_width:g}×{full_height:g}"
    impossible = PanoError(f"its GPano tags are impossible: {sizes}")
    if not (0 < crop_width <= full_width + 2 and crop_height > 0 and abs(left) <= full_width):
        raise impossible
    if abs(crop_width / crop_height * height / width - 1) > 0.02 + 1 / height:
        raise PanoError(
            f"its GPano tags say {sizes}, unlike its {width}×{height}; strip them with `exiftool -xmp-gpano:all=`"
        )
    across = min(crop_width / full_width, 1)
    if projection == "cylindrical":
        rise = 1 + 2 * top / crop_height if GEOMETRY[5] in tags else 0
        return Cylinder(width, height, 360 * across, rise, aim=Aim(360 * (left / full_width + across / 2 - 0.5)))
    if top < -2 or top + crop_height > full_height + 2:
        raise impossible
    down = min(crop_height / full_height, 1)
    return Equirect(width, height, left / full_width, min(max(top / full_height, 0), 1 - down), across, down)


def turned(metadata: Metadata, aim: Aim) -> Metadata:
    """The pose and the compass direction, kept true once `aim` has become the centre. Neither is ever made up."""
    if aim == Aim():
        return metadata
    before, tags = pose(metadata), sphere_tags(metadata)
    after = (before or Aim()).then(aim)
    swing, level = after.yaw - (before.yaw if before else 0), abs(after.pitch) < 89
    metadata = _redirected(metadata, swing if level else None)
    if before is not None:
        heading, pitch, roll = (round(angle, 4) + 0.0 for angle in (after.yaw, after.pitch, after.roll))
        angles = round(heading % 360, 4), pitch, 180.0 if roll == -180 else roll
        tags |= {name: str(angle) for name, angle in zip(POSE, angles, strict=True) if name in (*tags, *POSE[1:])}
    return _retagged(metadata, _without_interior(tags), {})


def _redirected(metadata: Metadata, swing: float | None) -> Metadata:
    xmp = Xmp(metadata.xmp)
    over, _, under = xmp.read("exif").get("GPSImgDirection", "").partition("/")
    if swing is not None and over.isdecimal() and under.isdecimal() and int(under):
        xmp.write("exif", {"GPSImgDirection": f"{round((int(over) / int(under) + swing) * 100) % 36000}/100"})
    else:
        xmp.clear("exif", "GPSImgDirection")
    tags = exif.redirected(metadata.exif, lambda direction: None if swing is None else direction + swing)
    return replace(metadata, exif=tags, xmp=xmp.packet())


def _without_interior(tags: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in tags.items() if not name.startswith(INTERIOR)}


def as_sphere(metadata: Metadata, chart: Equirect) -> Metadata:
    full_width, full_height = round(chart.period), round(chart.height / chart.down)
    sizes = full_width, full_height, chart.width, chart.height
    corner = round(chart.left * full_width), round(chart.top * full_height)
    claims = dict(zip(CLAIMS, map(str, ("equirectangular", "True", *sizes, *corner)), strict=True))
    tags = sphere_tags(metadata)
    same_pixels = all(tags.get(name) == claims[name] for name in GEOMETRY)
    return _retagged(metadata, (tags if same_pixels else _without_interior(tags)) | claims, {})


def as_cube(metadata: Metadata, layout: str) -> Metadata:
    return _retagged(metadata, {}, _waiting(metadata) | {"Layout": layout})


def as_piece(metadata: Metadata, fov: float) -> Metadata:
    """For a face or a tile, which all look different ways."""
    return _retagged(_redirected(metadata, None), {}, _waiting(metadata) | _lens_tags(fov, 1))


def as_view(metadata: Metadata, projection: str, fov: float, aspect: float, aim: Aim) -> Metadata:
    """`aim` is relative to the picture that it was cut from, so that `overlay` can put it back.

    Any other `projection` that is made is named, so that it can be read again.
    """
    angles = {name: f"{angle:.6f}" for name, angle in zip(VIEW_AIM, (aim.yaw, aim.pitch, aim.roll), strict=True)}
    named = {} if projection == "view" else {"Projection": projection}
    return _retagged(metadata, {}, _lens_tags(fov, aspect) | angles | named)


def view_aim(metadata: Metadata) -> Aim | None:
    tags = metadata.tags("pano")
    return Aim(*(number(tags, name, 0) for name in VIEW_AIM)) if VIEW_AIM[0] in tags else None


def is_stereo(metadata: Metadata) -> bool:
    return b"Stereo" in metadata.xmp and "Stereo" in metadata.tags("pano")


def as_stereo(metadata: Metadata) -> Metadata:
    """From the tags of one eye. GPano's sizes are those of both, as stereo cameras write them."""
    sphere = metadata.tags("GPano")
    doubled = {name: 2 * int(sphere[name]) for name in (GEOMETRY[1], GEOMETRY[3]) if name in sphere}
    return metadata.with_tags("GPano", doubled).with_tags("pano", {"Stereo": "top-bottom"})


def as_one_eye(metadata: Metadata) -> Metadata:
    """Programs disagree on whether GPano's sizes count one eye or both, so each eye goes by its shape."""
    xmp = Xmp(metadata.xmp)
    xmp.clear("GPano", CLAIMS)
    xmp.clear("pano", "Stereo")
    return replace(metadata, xmp=xmp.packet())


def _waiting(metadata: Metadata) -> dict[str, str]:
    tags = _without_interior(sphere_tags(metadata))
    return {KEPT + name: value for name, value in tags.items() if name not in CLAIMS}


def _lens_tags(fov: float, aspect: float) -> dict[str, str]:
    return {"FieldOfView": f"{fov:.4f}", "Aspect": f"{aspect:.4f}"}


def view_fov(metadata: Metadata, aspect: float) -> float:
    """What `as_view` recorded, unless the picture has since been cropped or joined to others; otherwise 0."""
    tags = metadata.tags("pano")
    return max(number(tags, "FieldOfView", 0), 0) * (abs(number(tags, "Aspect", 0) / aspect - 1) < 0.02)


def _retagged(metadata: Metadata, gpano: dict, own: dict) -> Metadata:
    xmp = Xmp(metadata.xmp)
    for prefix, values in (("GPano", gpano), ("pano", own)):
        xmp.clear(prefix)
        xmp.write(prefix, values)
    return replace(metadata, xmp=xmp.packet())
