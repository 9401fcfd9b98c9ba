"""From any projection to any other."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from pano_cli.files import cube_layouts, gpano
from pano_cli.files.metadata import Metadata
from pano_cli.files.recognition import Projected
from pano_cli.files.sets import write_set
from pano_cli.files.writing import encode
from pano_cli.jobs import convert as job
from pano_cli.limits import check_size
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import with_alpha
from pano_cli.sphere.atlases import Atlas, cube, tangent
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.rotation import Aim
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.opening import read_projected
from pano_cli.workflows.options import ConvertOptions

VIEW_FOV = 90


def convert(
    source: Source, destination: Destination, options: ConvertOptions, progress: Progress = unreported
) -> Result:
    """The source may be a folder of faces or tiles, and the destination is one if `options.makes_set`."""
    delivery = Delivery(destination, options, options.mark, [source], options.makes_set)
    if delivery.is_done():
        return Result(status="skipped")
    progress("Reading", 0)
    from_fov = options.from_fov or (None if options.to == "view" else options.fov)
    picture = read_projected(source, options.source, options.from_layout, from_fov)
    result = Result({"from": picture.projection, "from_layout": picture.layout, "to": options.to}, [*picture.notes])
    if picture.fov_basis:
        across = picture.atlas.charts[0].span[0]
        result.notes.append(f"read as a {picture.projection} {across:.1f}° across, from {picture.fov_basis}")
    encoding = delivery.encoding(picture.format, picture.lossy)
    aim = _turn(picture, options, result)
    if encoding.holds_alpha and not job.covers_sphere(picture.atlas):
        picture.images = [with_alpha(image) for image in picture.images]

    progress("Converting", 0.3)
    target, boxes = _target(options, picture.erp_width)
    if options.makes_set:
        assert isinstance(delivery.target, Path)
        side = target.charts[0].width
        picture.images = job.convert(picture.images, picture.atlas, target.turned(aim), options.interp)
        picture = replace(
            picture, atlas=target, erp_width=round(picture.erp_width * side / _side(options, picture.erp_width))
        )
        progress("Writing", 0.7)
        write_set(delivery.target, picture, encoding, options.overwrite, options.skip_existing)
        result.facts |= {"count": len(target.charts), "side": side}
        return result
    height, width = max(box.top + box.height for box in boxes), max(box.left + box.width for box in boxes)
    canvas = np.zeros((height, width, picture.images[0].shape[2]), picture.images[0].dtype)
    job.convert(picture.images, picture.atlas, target.turned(aim), options.interp, [canvas[b.slices] for b in boxes])
    metadata = _tagged(picture.metadata, options, target)
    del picture
    progress("Writing", 0.7)
    delivery.write(encode(canvas, metadata, encoding))
    result.facts |= {"width": width, "height": height}
    return result


def _turn(picture: Projected, options: ConvertOptions, result: Result) -> Aim:
    """Where the result's camera points. The picture's atlas and metadata are brought into line with that."""
    aim = Aim(options.yaw, options.pitch, options.roll)
    if picture.projection == "view" and options.to != "view":  # the angles say where the photo was aimed
        picture.atlas, picture.metadata = picture.atlas.turned(aim), gpano.turned(picture.metadata, aim.inverse())
        aim = Aim()
    if options.upright and (pose := gpano.pose(picture.metadata)):
        aim = pose.inverse().then(Aim(pose.yaw)).then(aim)
    elif options.upright:
        result.notes.append("it has no GPano pose, so --upright changes nothing")
    picture.metadata = gpano.turned(picture.metadata, aim)
    return aim


def _side(options: ConvertOptions, erp_width: int) -> int:
    """The --size that keeps the input's detail."""
    if options.to == "tangent":
        return 2 ** max(round(math.log2(max(erp_width / 4, 1))) - (options.level or 0), 3)
    return max(8, round(erp_width * {"erp": 1, "cube": 1 / 4, "view": (options.fov or VIEW_FOV) / 360}[options.to]))


def _target(options: ConvertOptions, erp_width: int) -> tuple[Atlas, list[Box]]:
    """The output's charts and, unless it is a folder, where each lies in the one picture."""
    side, level, layout = options.size or _side(options, erp_width), options.level or 0, options.layout or "dice"
    if options.makes_set:
        check_size(side, side, 20 * 4**level if options.to == "tangent" else 6, "the result")
        return tangent(level, side) if options.to == "tangent" else cube(side), []
    if options.to == "cube":
        check_size(*cube_layouts.size_of(layout, side), what="the result")
        return cube_layouts.cells(layout, *cube_layouts.size_of(layout, side))
    view = Perspective(side, options.height or side * 3 // 4, options.fov or VIEW_FOV)
    chart = Equirect.whole(side) if options.to == "erp" else view
    check_size(chart.width, chart.height, what="the result")
    return Atlas.of(chart), [Box(0, 0, chart.height, chart.width)]


def _tagged(metadata: Metadata, options: ConvertOptions, target: Atlas) -> Metadata:
    chart = target.charts[0]
    if isinstance(chart, Equirect):
        return gpano.as_sphere(metadata, chart)
    if options.to == "cube":
        return gpano.as_cube(metadata, options.layout or "dice")
    return gpano.as_view(metadata, options.fov or VIEW_FOV, chart.width / chart.height)
