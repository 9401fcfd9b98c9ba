"""What a picture is, as `pano info` tells it."""

import numpy as np

from pano_cli.files import gpano
from pano_cli.pixels.channels import transparent
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import resample
from pano_cli.workflows.delivery import Result, Source
from pano_cli.workflows.opening import read_projected


def describe(source: Source) -> Result:
    picture = read_projected(source)
    first, sphere = picture.eyes[0][0], Equirect.whole(1024)
    visible = [(~transparent(image)).view(np.uint8) for image in picture.eyes[0]]
    seen = resample(visible, picture.atlas, Atlas.of(sphere), "nearest")[0].mean(1)
    latitudes = (np.arange(sphere.height) + 0.5) / sphere.height * np.pi
    across, down = picture.atlas.charts[0].span if picture.atlas.joins == "none" else (360.0, 180.0)
    pose = gpano.pose(picture.metadata)
    heading = pose.yaw if pose and gpano.POSE[0] in gpano.sphere_tags(picture.metadata) else None
    facts = {
        "projection": picture.projection,
        "layout": picture.layout,
        "stereo": len(picture.eyes) > 1,
        "width": picture.size[0],
        "height": picture.size[1],
        "depth": 8 * first.itemsize,
        "channels": ("grey", "grey+alpha", "RGB", "RGB+alpha")[first.shape[2] - 1],
        "coverage": round(float(np.average(seen, weights=np.sin(latitudes))), 4),
        "fov": round(across, 2),
        "vertical_fov": round(down, 2),
        "fov_basis": picture.fov_basis,
        "pose": pose and {"heading": heading, "pitch": pose.pitch, "roll": pose.roll},
    }
    return Result(facts, [*picture.notes])
