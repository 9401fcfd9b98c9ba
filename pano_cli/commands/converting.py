"""One input of `pano convert`, from file to file."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pano_cli.commands.batch import Batch, Report
from pano_cli.commands.tasks import Task
from pano_cli.errors import PanoError
from pano_cli.files import gpano, layouts
from pano_cli.files.reading import read_picture
from pano_cli.files.scenes import Scene, scene_of
from pano_cli.files.sets import read_set, write_set
from pano_cli.files.writing import encode
from pano_cli.jobs.convert import convert, covers_sphere
from pano_cli.jobs.pixels import with_alpha
from pano_cli.limits import check_size
from pano_cli.sphere.atlases import Atlas, cube, tangent
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.plan import Box
from pano_cli.sphere.rotation import Aim


def read_scene(task: Task, projection: str | None = None, layout: str | None = None, fov: float | None = None) -> Scene:
    source = task.read()
    if not (isinstance(source, Path) and source.is_dir()):
        return scene_of(read_picture(source), projection, layout, fov)
    scene = read_set(source)
    if projection not in (None, scene.projection):
        raise PanoError(f"the folder holds a {scene.projection} set, not --from {projection}")
    return scene


@dataclass(frozen=True)
class Conversion:
    batch: Batch
    source: str | None
    from_layout: str | None
    from_fov: float | None
    to: str
    layout: str
    size: int | None
    height: int | None
    level: int
    fov: float
    angles: tuple[float, float, float]
    upright: bool
    interp: str

    def __call__(self, task: Task) -> Report:
        scene = read_scene(task, self.source, self.from_layout, self.from_fov)
        report = Report({"from": scene.projection, "from_layout": scene.layout, "to": self.to})
        encoding = self.batch.encoding(task, scene.format, scene.lossy)
        source, metadata, aim = scene.atlas, scene.metadata, Aim(*self.angles)
        if scene.ignored:
            report.notes.append(
                f"read as one set; {len(scene.ignored)} other pictures, such as {scene.ignored[0]}, are left out"
            )
        if scene.fov_basis:
            report.notes.append(
                f"read as a {scene.projection} {source.charts[0].span[0]:.1f}° across, from {scene.fov_basis}"
            )
        if scene.projection == "view" and self.to != "view":  # the angles say where the photo was aimed
            source, aim = source.turned(aim), Aim()
        if self.upright and (pose := gpano.pose(metadata)):
            aim = pose.inverse().then(Aim(pose.yaw)).then(aim)
        elif self.upright:
            report.notes.append("it has no GPano pose, so --upright changes nothing")
        metadata = gpano.turned(metadata, aim)
        if encoding.holds_alpha and not covers_sphere(source):
            scene.images = [with_alpha(image) for image in scene.images]

        target, boxes = self._target(scene.erp_width)
        if not boxes:
            scene.images = convert(scene.images, source, target.turned(aim), self.interp)
            width = round(scene.erp_width * target.charts[0].width / self._side(scene.erp_width))
            result = replace(scene, atlas=target, metadata=metadata, erp_width=width)
            write_set(task.output, result, encoding, self.batch.skip_existing)
            report.facts |= {"count": len(target.charts), "side": target.charts[0].width}
            return report
        height, width = max(b.top + b.height for b in boxes), max(b.left + b.width for b in boxes)
        canvas = np.zeros((height, width, scene.images[0].shape[2]), scene.images[0].dtype)
        convert(scene.images, source, target.turned(aim), self.interp, [canvas[box.slices] for box in boxes])
        del scene
        if isinstance(chart := target.charts[0], Equirect):
            metadata = gpano.as_sphere(metadata, chart)
        else:
            metadata = (
                gpano.as_cube(metadata, self.layout)
                if self.to == "cube"
                else gpano.as_view(metadata, self.fov, width / height)
            )
        self.batch.write(task, encode(canvas, metadata, encoding))
        report.facts |= {"width": width, "height": height}
        return report

    def _side(self, erp_width: int) -> int:
        """The --size that keeps the input's detail."""
        if self.to == "tangent":
            return 2 ** max(round(math.log2(max(erp_width / 4, 1))) - self.level, 3)
        return max(8, round(erp_width * {"erp": 1, "cube": 1 / 4, "view": self.fov / 360}[self.to]))

    def _target(self, erp_width: int) -> tuple[Atlas, list[Box]]:
        """The output's charts and, unless it is a folder, where each lies in the one picture."""
        side = self.size or self._side(erp_width)
        if self.to == "tangent":
            check_size(side, side, 20 * 4**self.level, "the result")
            return tangent(self.level, side), []
        if self.to == "cube" and self.layout == "faces":
            check_size(side, side, 6, "the result")
            return cube(side), []
        if self.to == "cube":
            check_size(*layouts.size_of(self.layout, side), what="the result")
            return layouts.cells(self.layout, *layouts.size_of(self.layout, side))
        chart = Equirect.whole(side) if self.to == "erp" else Perspective(side, self.height or side * 3 // 4, self.fov)
        check_size(chart.width, chart.height, what="the result")
        return Atlas.of(chart), [Box(0, 0, chart.height, chart.width)]
