"""From any projection to any other."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pano_cli.errors import OriginalError
from pano_cli.files import cube_layouts, gpano
from pano_cli.files.metadata import Metadata
from pano_cli.files.ownership import mark_of
from pano_cli.files.recognition import OVERLAP, Projected, explained
from pano_cli.files.sets import write_set
from pano_cli.files.writing import Encoding, encode
from pano_cli.jobs import convert as job
from pano_cli.limits import check_size
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import with_alpha
from pano_cli.projections import PROJECTIONS
from pano_cli.sphere.atlases import Atlas, cube, side_by_side, tangent
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.rotation import Aim
from pano_cli.workflows.delivery import Delivery, Destination, Progress, Result, Source, unreported
from pano_cli.workflows.opening import read_projected
from pano_cli.workflows.options import ConvertOptions


class Run(NamedTuple):
    """What is settled before anything is drawn."""

    picture: Projected
    level: Aim  # the turn that --upright adds
    options: ConvertOptions
    encoding: Encoding
    result: Result
    progress: Progress


def convert(
    source: Source, destination: Destination, options: ConvertOptions, progress: Progress = unreported
) -> Result:
    """The source may be a folder of faces or tiles. The destination is a folder if `options.makes_folder`."""
    delivery = Delivery(destination, options, options.mark, [source], options.makes_folder)
    if len(options.yaws) < 2 and delivery.is_done():
        return Result(status="skipped")
    progress("Reading", 0)
    from_fov = options.from_fov or (None if options.to == "view" else options.fov)
    picture = read_projected(source, options.source, options.from_layout, from_fov)
    result = Result({"from": picture.projection, "from_layout": picture.layout, "to": options.to}, [*picture.notes])
    result.facts["stereo"] = len(picture.eyes) > 1
    flag = "--from-fov" if options.from_fov or options.to == "view" else "--fov"
    if picture.projection == "dual-fisheye":
        picture = _joined(picture, options.interp, flag, result)
    elif picture.fov_basis:
        across, basis = picture.atlas.charts[0].span[0], explained(picture.fov_basis, flag)
        result.notes.append(f"read as {picture.projection}, {across:.1f}° across, from {basis}")
    encoding = delivery.encoding(picture.format, picture.lossy)
    level = _levelling(picture, result) if options.upright else Aim()
    if encoding.holds_alpha and not job.covers_sphere(picture.atlas):
        picture.eyes = [[with_alpha(image) for image in images] for images in picture.eyes]
    aims = [Aim(yaw, options.pitch, options.roll) for yaw in options.yaws or [0]]
    if picture.projection == "view" and options.to != "view":  # the angles say where the photo was aimed
        picture.atlas = picture.atlas.turned(aims[0])
        picture.metadata, aims = gpano.turned(picture.metadata, aims[0].inverse()), [Aim()]

    progress("Converting", 0.3)
    if len(aims) > 1:
        _write_views(Run(picture, level, options, encoding, result, progress), aims, source, delivery)
    elif options.makes_folder:
        _write_pieces(Run(picture, level, options, encoding, result, progress), aims[0], delivery)
    else:
        canvas, metadata = _drawn(picture, level, aims[0], options)
        del picture
        progress("Writing", 0.7)
        delivery.write(encode(canvas, metadata, encoding))
        result.facts |= {"width": canvas.shape[1], "height": len(canvas)}
    return result


def _joined(picture: Projected, interp: str, flag: str, result: Result) -> Projected:
    from pano_cli.jobs.stitch import fisheyes

    atlas = picture.atlas
    fov = atlas.charts[0].span[0] if picture.fov_basis else fisheyes.estimate_fov(picture.eyes[0], atlas)
    basis = explained(picture.fov_basis or OVERLAP, flag)
    result.notes.append(f"read as two fisheye pictures, {fov:.0f}° across, from {basis}")
    eyes = [[fisheyes.joined(images, atlas, fov, interp)] for images in picture.eyes]
    width = eyes[0][0].shape[1]
    return replace(picture, projection="erp", eyes=eyes, atlas=Atlas.of(Equirect.whole(width)), erp_width=width)


def _levelling(picture: Projected, result: Result) -> Aim:
    """The turn that levels the picture. Its metadata is changed to say how it lies after that."""
    pose = gpano.pose(picture.metadata)
    if pose and (pose.pitch or pose.roll):
        turn, basis = pose.inverse().then(Aim(pose.yaw)), "its GPano pose"
        picture.metadata = gpano.turned(picture.metadata, turn)
    else:
        from pano_cli.jobs.upright import estimate_tilt
        from pano_cli.runtime import load_model

        whole = job.covers_sphere(picture.atlas) or picture.atlas.charts[0].wraps
        networks = (load_model(task, None, "cpu") for task in ("horizon", "scene"))
        found = estimate_tilt(picture.eyes[0], picture.atlas, *networks) if whole else None
        if found is None:
            result.facts["tilt"] = None
            result.notes.append("it has no pose, and the picture does not show which way is up, so it is not levelled")
            return Aim()
        turn, basis = found, "its verticals and horizon"
    tilt = turn.inverse()
    pitch, roll = round(tilt.pitch, 1), round(tilt.roll, 1)
    result.facts["tilt"] = {"pitch": pitch, "roll": roll, "basis": basis}
    result.notes.append(f"levelled by {basis}: it was pitched {pitch:zg}° and rolled {roll:zg}°")
    return turn


def _drawn(picture: Projected, level: Aim, aim: Aim, options: ConvertOptions) -> tuple[np.ndarray, Metadata]:
    """As one picture, with any second eye below the first."""
    target, boxes = _target(options, picture)
    height, width = max(box.top + box.height for box in boxes), max(box.left + box.width for box in boxes)
    first, camera = picture.eyes[0][0], level.then(aim) if options.upright else aim
    canvas = np.zeros((len(picture.eyes) * height, width, first.shape[2]), first.dtype)
    for images, half in zip(picture.eyes, np.vsplit(canvas, len(picture.eyes)), strict=True):
        job.convert(images, picture.atlas, target.turned(camera), options.interp, [half[box.slices] for box in boxes])
    metadata, chart = gpano.turned(picture.metadata, aim), target.charts[0]
    if isinstance(chart, Equirect):
        metadata = gpano.as_sphere(metadata, chart)
    elif options.to == "cube":
        metadata = gpano.as_cube(metadata, options.layout or "dice")
    else:
        metadata = gpano.as_view(metadata, options.to, chart.span[0], width / height, camera)
    return canvas, gpano.as_stereo(metadata) if len(picture.eyes) > 1 else metadata


def _write_pieces(run: Run, aim: Aim, delivery: Delivery) -> None:
    picture, level, options, encoding, result, progress = run
    assert isinstance(delivery.target, Path)
    target, camera = _target(options, picture)[0], level.then(aim) if options.upright else aim
    side = target.charts[0].width
    picture.eyes = [
        job.convert(images, picture.atlas, target.turned(camera), options.interp) for images in picture.eyes
    ]
    picture.atlas, picture.metadata = target, gpano.turned(picture.metadata, aim)
    picture.erp_width = round(picture.erp_width * side / _side(options, picture.erp_width))
    progress("Writing", 0.7)
    write_set(delivery.target, picture, encoding, options.overwrite, options.skip_existing)
    result.facts |= {"count": len(target.charts), "side": side}


def _write_views(run: Run, aims: list[Aim], source: Source, folder: Delivery) -> None:
    """Named after the source, since photogrammetry programs want every picture's name to differ."""
    picture, level, options, encoding, result, progress = run
    assert isinstance(folder.target, Path)
    stem = "view" if isinstance(source, bytes) else Path(source).stem
    paths = [folder.target / f"{stem}_{index:03d}.{encoding.format}" for index in range(len(aims))]
    if original := next((path for path in paths if path.exists() and mark_of(path) != "view"), None):
        raise OriginalError(original)
    deliveries = [Delivery(path, options, "view", [None, source]) for path in paths]
    waiting = [(delivery, aim) for delivery, aim in zip(deliveries, aims, strict=True) if not delivery.is_done()]
    for index, (delivery, aim) in enumerate(waiting):
        progress("Converting", 0.3 + 0.7 * index / len(waiting))
        delivery.write(encode(*_drawn(picture, level, aim, options), encoding))
    result.status = "written" if waiting else "skipped"
    result.facts["views"] = [{"file": path.name, "yaw": aim.yaw} for path, aim in zip(paths, aims, strict=True)]


def _side(options: ConvertOptions, erp_width: int) -> int:
    """The --size that keeps the input's detail."""
    if options.to == "tangent":
        return 2 ** max(round(math.log2(max(erp_width / 4, 1))) - (options.level or 0), 3)
    degrees = 90 if options.to == "cube" else _fov(options) * len(PROJECTIONS[options.to].yaws)
    return max(8, round(erp_width * degrees / 360))


def _fov(options: ConvertOptions) -> float:
    return 360 if options.to == "erp" else options.fov or PROJECTIONS[options.to].fov


def _target(options: ConvertOptions, picture: Projected) -> tuple[Atlas, list[Box]]:
    """The output's charts and, unless it is a set, where each lies in the one picture."""
    side, eyes = options.size or _side(options, picture.erp_width), len(picture.eyes)
    level, layout, projection = options.level or 0, options.layout or "dice", PROJECTIONS[options.to]
    if options.to == "tangent" or layout == "faces":
        check_size(side, side, eyes * (20 * 4**level if options.to == "tangent" else 6), "the result")
        return tangent(level, side) if options.to == "tangent" else cube(side), []
    size = side, options.height or max(1, int(side * projection.height))
    size = cube_layouts.size_of(layout, side) if options.to == "cube" else size
    check_size(*size, eyes, "the result")
    return cube_layouts.cells(layout, *size) if options.to == "cube" else side_by_side(projection, *size, _fov(options))
