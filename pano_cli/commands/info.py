"""pano info"""

from typing import Any

from pano_cli.commands import options as opt
from pano_cli.commands import terminal
from pano_cli.commands.batch import Batch, Report
from pano_cli.commands.tasks import Task, find_inputs


def info(
    inputs: opt.Inputs,
    recursive: opt.Recursive = False,
    jobs: opt.Jobs = None,
    json: opt.Json = False,
    quiet: opt.Quiet = False,
) -> None:
    """Show projection, size, depth, coverage, field of view and pose.

    \b
    Examples:
      pano info pano.jpg
      pano info shoot/ --recursive --json
    """

    def show(task: Task, report: Report) -> None:
        if json:
            terminal.print_json({"input": task.source} | report.facts)
        else:
            terminal.print_table({"input": task.source} | _readable(report.facts))
            print(flush=True)

    Batch(jobs=jobs, json=json, quiet=quiet).each(find_inputs(inputs, recursive), _describe, show)


def _describe(task: Task) -> Report:
    import numpy as np

    from pano_cli.commands.converting import read_scene
    from pano_cli.files import gpano
    from pano_cli.jobs.pixels import full_scale, has_alpha
    from pano_cli.sphere.atlases import Atlas
    from pano_cli.sphere.charts import Equirect
    from pano_cli.sphere.resample import resample

    scene = read_scene(task)
    first, sphere = scene.images[0], Equirect.whole(1024)
    visible = [
        (image[..., -1] > full_scale(image.dtype) / 2).view(np.uint8)
        if has_alpha(image)
        else np.ones(image.shape[:2], np.uint8)
        for image in scene.images
    ]
    seen = resample(visible, scene.atlas, Atlas.of(sphere), "nearest")[0].mean(1)
    latitudes = (np.arange(sphere.height) + 0.5) / sphere.height * np.pi
    across, down = scene.atlas.charts[0].span if scene.atlas.joins == "none" else (360.0, 180.0)
    pose = gpano.pose(scene.metadata)
    heading = pose.yaw if pose and gpano.POSE[0] in gpano.sphere_tags(scene.metadata) else None
    facts = {
        "projection": scene.projection,
        "layout": scene.layout,
        "width": scene.size[0],
        "height": scene.size[1],
        "depth": 8 * first.itemsize,
        "channels": ("grey", "grey+alpha", "RGB", "RGB+alpha")[first.shape[2] - 1],
        "coverage": round(float(np.average(seen, weights=np.sin(latitudes))), 4),
        "fov": round(across, 2),
        "vertical_fov": round(down, 2),
        "fov_basis": scene.fov_basis,
        "pose": pose and {"heading": heading, "pitch": pose.pitch, "roll": pose.roll},
    }
    return Report(facts)


def _readable(facts: dict[str, Any]) -> dict[str, object]:
    angles = [f"{name} {angle:g}°" for name, angle in (facts["pose"] or {}).items() if angle is not None]
    return {
        "projection": facts["projection"] + (f" ({facts['layout']})" if facts["layout"] else ""),
        "size": f"{facts['width']}×{facts['height']}",
        "depth": f"{facts['depth']}-bit {facts['channels']}",
        "coverage": f"{facts['coverage']:.1%} of the sphere",
        "field of view": f"{facts['fov']:g}° × {facts['vertical_fov']:g}°"
        + (f", from {facts['fov_basis']}" if facts["fov_basis"] else ""),
        "pose": ", ".join(angles) or "not recorded",
    }
