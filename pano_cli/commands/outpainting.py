"""One result of `pano outpaint`, from file to file."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pano_cli.commands.batch import Batch, Report
from pano_cli.commands.tasks import Task
from pano_cli.errors import PanoError
from pano_cli.files import gpano
from pano_cli.files.colour import in_profile
from pano_cli.files.picture import Picture
from pano_cli.files.scenes import chart_of
from pano_cli.files.writing import encode
from pano_cli.jobs.outpaint import Photo, outpaint
from pano_cli.jobs.outpaint.borders import inside_border
from pano_cli.jobs.outpaint.horizon import estimate_pitch
from pano_cli.runtime import Model, load_model
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.rotation import Aim


@dataclass(frozen=True)
class Outpainting:
    batch: Batch
    generator: Callable[[], Model]
    device: str
    members: list[Task]  # with --together
    fov: float | None
    yaws: list[float]
    pitch: float | None
    roll: float
    size: int
    seed: int
    generator_only: bool

    def __call__(self, task: Task) -> Report:
        report, photos, first = Report({"width": self.size, "height": self.size // 2, "photos": []}), [], None
        for member, yaw in zip(self.members or [task], self.yaws, strict=True):
            name = f"{member.source}: " if member.source != task.source else ""
            try:
                picture = member.read_photograph(at_least=max(self.size, 900))
                first = first or picture
                picture.pixels = in_profile(picture.pixels, picture.metadata.icc, first.metadata.icc)
                photo, facts = self._placed(picture, yaw)
            except PanoError as error:
                raise PanoError(f"{name}{error}") from error
            photos.append(photo)
            report.facts["photos"].append({"input": member.source} | facts)
            if facts["fov_basis"]:
                note = "{fov:g}° across, from {fov_basis}; pitch {pitch:g}°, {pitch_basis}"
                report.notes.append(name + note.format_map(facts))
        assert first
        sphere = outpaint(photos, self.generator(), self.size, seed=self.seed, generator_only=self.generator_only)
        metadata = (
            gpano.turned(first.metadata, photos[0].chart.aim.inverse())
            if gpano.pose(first.metadata)
            else first.metadata
        )
        metadata = gpano.as_sphere(metadata, Equirect.whole(self.size)).declaring_generated()
        self.batch.write(task, encode(sphere, metadata, self.batch.encoding(task, first.format, first.lossy)))
        return report

    def _placed(self, picture: Picture, yaw: float) -> tuple[Photo, dict]:
        chart, fov_basis = chart_of(picture, fov=self.fov)
        is_photo = isinstance(chart, Perspective)
        photo = Photo(picture.pixels, chart, None if is_photo else inside_border(picture.pixels))
        pitch, pitch_basis = self.pitch or 0.0, "taken as level" if self.pitch is None else "from --pitch"
        if is_photo and self.pitch is None:
            rolled = replace(photo, chart=replace(chart, aim=Aim(roll=self.roll)))
            pitch, pitch_basis = estimate_pitch(rolled, load_model("horizon", None, self.device)), "estimated"
        photo.chart = replace(chart, aim=Aim(yaw, pitch, self.roll).then(chart.aim))
        facts = {"fov": round(chart.span[0], 1), "fov_basis": fov_basis, "yaw": yaw, "pitch": pitch}
        return photo, facts | {"pitch_basis": pitch_basis}
