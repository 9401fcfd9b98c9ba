"""What each verb can be told. The names are those of the command line, and so are the checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from pano_cli.errors import UsageError
from pano_cli.limits import HIGHEST_LEVEL, WIDEST_OUTPAINTING, WIDEST_PHOTO
from pano_cli.pretrained.classes import CLASSES
from pano_cli.projections import PROJECTIONS

Format = Literal["jpg", "jpeg", "png", "tif", "tiff", "webp", "avif", "hdr", "exr"]
Device = Literal["auto", "cpu", "cuda"]
if TYPE_CHECKING:
    ReadProjection = str
    MadeProjection = str
else:
    ReadProjection = Literal[*PROJECTIONS]
    MadeProjection = Literal[*(name for name, projection in PROJECTIONS.items() if projection.is_made)]
FlatOrRound = Literal["erp", "view"]
Layout = Literal["dice", "horizon", "c6x1", "c3x2", "eac", "cross", "cross-upright", "vertical", "c1x6", "faces"]
Interpolation = Literal["nearest", "linear", "cubic"]
Route = Literal["view", "erp", "cube", "tangent"]
Circle = tuple[float, float, float]  # yaw, pitch and radius

YAW, PITCH, RADIUS, FOV = (-720, 720), (-90, 90), (0.01, 179), (1, 360)
Rules = Iterator[tuple[object, str]]  # whether each is broken, and what to say then


def _within(name: str, values: Any, span: tuple[float, float]) -> Rules:
    """Unlike a plain range, this also refuses NaN."""
    for value in values if isinstance(values, Sequence) else [values]:
        broken = value is not None and not (isinstance(value, Real) and span[0] <= float(value) <= span[1])
        yield broken, f"{name} takes a number from {span[0]:g} to {span[1]:g}, not {value}"


def _circles(name: str, circles: Sequence[Circle], radii: tuple[float, float] = RADIUS) -> Rules:
    for circle in circles:
        for part, value, span in zip(("YAW", "PITCH", "DEG"), circle, (YAW, PITCH, radii), strict=True):
            yield from _within(f"{name}'s {part}", value, span)


@dataclass(frozen=True, kw_only=True)
class Options:
    format: Format | None = None  # by default the destination's, or else the source's
    quality: int | None = None
    overwrite: bool = False
    skip_existing: bool = False

    def __post_init__(self) -> None:
        if message := next((message for broken, message in self._rules() if broken), None):
            raise UsageError(message)

    def _rules(self) -> Rules:
        for field in fields(self):
            kinds = [kind for kind in (field.type, *get_args(field.type)) if get_origin(kind) is Literal]
            choices, value = [choice for kind in kinds for choice in get_args(kind)], getattr(self, field.name)
            yield choices and isinstance(value, str) and value not in choices, f"{field.name} is one of {choices}"
        yield self.overwrite and self.skip_existing, "give --overwrite or --skip-existing, not both"
        yield from _within("--quality", self.quality, (1, 100))


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(Options):
    device: Device = "auto"


@dataclass(frozen=True, kw_only=True)
class GeneratorOptions(NetworkOptions):
    seed: int = 0
    generator_only: bool = False
    model: Path | str | None = None

    def _rules(self) -> Rules:
        yield from super()._rules()
        yield self.seed < 0, "--seed cannot be negative"


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(Options):
    to: MadeProjection
    source: ReadProjection | None = None  # --from
    layout: Layout | None = None
    from_layout: Layout | None = None
    size: int | None = None
    height: int | None = None
    level: int | None = None
    yaws: Sequence[float] = ()  # several make a folder of views
    pitch: float = 0
    roll: float = 0
    fov: float | None = None
    from_fov: float | None = None
    upright: bool = False
    interp: Interpolation = "cubic"

    @property
    def makes_folder(self) -> bool:
        return self.to == "tangent" or self.layout == "faces" or len(self.yaws) > 1

    @property
    def mark(self) -> str:
        return "faces" if self.layout == "faces" else self.to

    def _rules(self) -> Rules:
        yield from super()._rules()
        for name, needed in (("layout", "cube"), ("level", "tangent"), ("height", "view")):
            yield getattr(self, name) is not None and self.to != needed, f"--{name} goes with --to {needed}"
        yield self.from_layout and self.source not in (None, "cube"), "--from-layout describes a cube"
        yield from _within("--size and --height", (self.size, self.height), (8, 10**6))
        yield from _within("--level", self.level, (0, HIGHEST_LEVEL))
        yield from _within("--yaw", self.yaws, YAW)
        yield len(self.yaws) > 1 and self.to != "view", "several --yaw go with --to view"
        yield from _within("--pitch", self.pitch, PITCH)
        yield from _within("--roll", self.roll, YAW)
        yield from _within("--fov", self.fov, (1, WIDEST_PHOTO) if self.to == "view" else FOV)
        yield from _within("--from-fov", self.from_fov, FOV)


@dataclass(frozen=True, kw_only=True)
class OverlayOptions(Options):
    image: Path | str
    yaw: float | None = None
    pitch: float | None = None
    roll: float | None = None
    fov: float | None = None
    source: FlatOrRound | None = None  # --from

    def _rules(self) -> Rules:
        yield from super()._rules()
        yield from _within("--yaw and --roll", (self.yaw, self.roll), YAW)
        yield from _within("--pitch", self.pitch, PITCH)
        yield from _within("--fov", self.fov, (1, WIDEST_PHOTO))


@dataclass(frozen=True, kw_only=True)
class MaskOptions(NetworkOptions):
    source: FlatOrRound | None = None  # --from
    mask: Path | str | None = None
    invert_mask: bool = False
    grow: int = 0
    nadir: float | Literal["auto"] | None = None
    zenith: float | None = None
    regions: Sequence[Circle] = ()
    seams: Sequence[float | Literal["auto"]] = ()
    mends: Sequence[Circle] = ()
    remove: Sequence[str] = ()
    detect_models: Path | str | None = None

    @property
    def circles(self) -> list[Circle]:
        poles = (-90, self.nadir), (90, self.zenith)
        return [*self.regions, *((0, pitch, radius) for pitch, radius in poles if isinstance(radius, int | float))]

    @property
    def needs_sphere(self) -> bool:
        return bool(self.circles or self.nadir or self.seams or self.mends)

    def _rules(self) -> Rules:
        yield from super()._rules()
        yield self.invert_mask and not self.mask, "--invert-mask needs --mask"
        yield from _within("--grow", self.grow, (0, 4096))
        yield from _within("--nadir", None if self.nadir == "auto" else self.nadir, RADIUS)
        yield from _within("--zenith", self.zenith, RADIUS)
        yield from _circles("--region", self.regions)
        yield from _within("--seam", [yaw for yaw in self.seams if yaw != "auto"], YAW)
        yield from _circles("--mend", self.mends, (0.5, 30))
        for name in self.remove:
            yield name not in CLASSES, f"--remove does not know {name!r}; it knows {', '.join(CLASSES)}"


@dataclass(frozen=True, kw_only=True)
class InpaintOptions(MaskOptions, GeneratorOptions):
    via: Route = "view"
    preview: Path | str | None = None

    @property
    def needs_sphere(self) -> bool:
        return super().needs_sphere or self.via in ("cube", "tangent")


@dataclass(frozen=True, kw_only=True)
class OutpaintOptions(GeneratorOptions):
    fov: float | None = None
    yaws: Sequence[float] = ()  # one for each photo; by default they are spread evenly
    pitch: float | None = None
    roll: float | None = None
    size: int | None = None

    def _rules(self) -> Rules:
        yield from super()._rules()
        yield from _within("--fov", self.fov, (5, 360))
        yield from _within("--yaw", self.yaws, YAW)
        yield from _within("--pitch", self.pitch, PITCH)
        yield from _within("--roll", self.roll, YAW)
        yield from _within("--size", self.size, (64, WIDEST_OUTPAINTING))
        yield (self.size or 0) % 2, "--size must be even: a panorama is twice as wide as it is high"
