"""What XMP says about projection: GPano on spheres, and pano's own tags on everything else."""

import math
from dataclasses import replace

from pano_cli.errors import PanoError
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
KEPT = "Sphere"  # while a panorama is a cube, its GPano tags wait in our namespace under this prefix


def sphere_tags(metadata: Metadata) -> dict[str, str]:
    xmp = Xmp(metadata.xmp)
    kept = {name.removeprefix(KEPT): value for name, value in xmp.read("pano").items() if name.startswith(KEPT)}
    return kept | xmp.read("GPano")


def own_tag(metadata: Metadata, name: str) -> str | None:
    return Xmp(metadata.xmp).read("pano").get(name)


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
    tags = Xmp(metadata.xmp).read("GPano")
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
    """The pose, kept true once `aim` has become the centre. A compass heading is never made up."""
    if aim == Aim():
        return metadata
    before = pose(metadata)
    after = (before or Aim()).then(aim)
    if before is None and not (aim.pitch or aim.roll):
        return metadata
    heading, pitch, roll = (round(angle, 4) + 0.0 for angle in (after.yaw, after.pitch, after.roll))
    values = dict(zip(POSE, (round(heading % 360, 4), pitch, 180.0 if roll == -180 else roll), strict=True))
    if POSE[0] not in sphere_tags(metadata):
        del values[POSE[0]]
    xmp = Xmp(metadata.xmp)
    xmp.write("GPano", values)
    return replace(metadata, xmp=xmp.packet())


def as_sphere(metadata: Metadata, chart: Equirect) -> Metadata:
    full_width, full_height = round(chart.period), round(chart.height / chart.down)
    sizes = full_width, full_height, chart.width, chart.height
    corner = round(chart.left * full_width), round(chart.top * full_height)
    claims = dict(zip(CLAIMS, ("equirectangular", "True", *sizes, *corner), strict=True))
    return _retagged(metadata, sphere_tags(metadata) | claims, {})


def as_cube(metadata: Metadata, layout: str) -> Metadata:
    kept = {KEPT + name: value for name, value in sphere_tags(metadata).items() if name not in CLAIMS}
    return _retagged(metadata, {}, kept | {"Layout": layout})


def as_view(metadata: Metadata, fov: float, aspect: float) -> Metadata:
    return _retagged(metadata, {}, {"FieldOfView": f"{fov:.4f}", "Aspect": f"{aspect:.4f}"})


def view_fov(metadata: Metadata, aspect: float) -> float:
    """What `as_view` recorded, unless the picture has since been cropped or joined to others; otherwise 0."""
    tags = Xmp(metadata.xmp).read("pano")
    return max(number(tags, "FieldOfView", 0), 0) * (abs(number(tags, "Aspect", 0) / aspect - 1) < 0.02)


def _retagged(metadata: Metadata, gpano: dict, own: dict) -> Metadata:
    xmp = Xmp(metadata.xmp)
    for prefix, values in (("GPano", gpano), ("pano", own)):
        xmp.clear(prefix)
        xmp.write(prefix, values)
    return replace(metadata, xmp=xmp.packet())
