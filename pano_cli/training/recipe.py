"""A recipe says everything about a run. Its tables are those of the TOML files in `models/recipes`."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pano_cli.errors import PanoError


@dataclass(frozen=True)
class Network:
    widths: list[int]  # channels at each level; each level has half the resolution of the last
    blocks: list[int]  # residual blocks at each level, on the way down and again on the way up
    dilations: list[int] = field(default_factory=list)  # of the blocks at the lowest level
    fold: int = 1  # the first level works at 1/fold of the image's resolution
    gate: int = 3  # the gates' kernel; 0 for plain convolution
    cylinder: bool = False  # join the left and right edges
    embedding: bool = False  # the learnable positional embedding
    instance_norm: bool = False
    prefill: bool = False  # start from a smooth fill, and learn only the difference
    roles: bool = False  # outpaint: also predict sky, ground and contrast
    coarse_widths: list[int] = field(default_factory=list)  # inpaint: the first stage
    attention_level: int = 0  # inpaint: where contextual attention runs
    propagation: bool = False  # inpaint: a match also counts for its neighbours' matches at the same offset
    lines: bool = False  # inpaint: also take a sketch of the lines in the hole
    # outpaint: the `widths` and `blocks` of a frozen copy of the shipped scene network, which then guides it
    scene_widths: list[int] = field(default_factory=list)
    scene_blocks: list[int] = field(default_factory=list)
    backbone: str = ""  # scene: the pretrained MobileNetV3 that a new run starts from; `widths` are the decoder's

    @property
    def shrinkage(self) -> int:
        """How many times smaller than the image its lowest level is."""
        return self.fold * 2 ** (len(self.widths) - 1)


@dataclass(frozen=True)
class Data:
    width: int
    height: int
    # Perspective views with free-form holes; panoramas with a square hole, with what cameras see, or with one half;
    # pitched photos; or labelled views of all kinds.
    examples: Literal["views", "squares", "cameras", "halves", "horizons", "scenes"]
    hole: int = 50  # the side of a square hole
    augment: Literal["shift", "rotate-flip", "all"] = "all"  # all is shift, mirror and colour
    stretch: float = 0.0  # whole panoramas: the spread of the logarithm of each axis's scale
    rendered: float = 0.0  # views: the share that show drawn rooms
    small_holes: float = 0.0  # views: the share whose hole is shrunk, to as little as a quarter
    textures: float = 0.0  # views: the share that are maps of texture, which a repair also has completed
    unsketched: float = 0.0  # views: the share that have no sketch, though the network takes one
    posts: float = 0.0  # scenes: the share of photos under open sky that get drawn lamp posts
    echoes: int = 0  # views: how often each comes again in its batch, with another's hole; a GPU outruns its feeders
    fov: float = 80  # horizons: degrees across the canvas that photos are laid on
    steepest: float = 45  # horizons: the classes run from this pitch downward to this pitch upward


@dataclass(frozen=True)
class Loss:
    l1: float = 1.0
    discount: float = 1.0  # per pixel of distance from the nearest known one
    power: float = 1.0  # of each example's error; below 1, a faint stain on a plain wall counts for more
    roles: float = 4.0  # like l1 and adversarial, the weight of a term
    perceptual: float = 0.0
    perceiver: str = "timm/vgg16.tv_in1k"  # the network whose features that term compares
    adversarial: float = 0.0
    adversarial_from: float = 0.0  # as a fraction of the run
    # Of the whole picture, of the hole's middle, or of the perceiver's features, from which a critic learns far sooner.
    critics: list[Literal["global", "local", "features"]] = field(default_factory=list)
    critic_width: int = 64
    critic_shrink: int = 1  # critics see the pictures this many times smaller
    hinge: bool = False  # critics gain nothing from scores beyond ±1
    gradient_penalty: float = 0.0  # without it, critics are held in check by spectral norm


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float  # the generator's learning rate
    critic_rate: float = 1e-4
    optimiser: Literal["adam", "muon"] = "adam"
    betas: list[float] = field(default_factory=lambda: [0.9, 0.99])
    cooldown: float = 0.0  # the last fraction of the run, over which the rate falls to zero
    average: float = 0.995  # decay of the running average of the weights, which is what gets exported
    seed: int = 0


@dataclass(frozen=True)
class Recipe:
    task: Literal["outpaint", "inpaint", "horizon", "scene"]
    network: Network
    data: Data
    schedule: Schedule
    loss: Loss = Loss()

    def __post_init__(self) -> None:
        if broken := next((rule for rule, holds in self._rules() if not holds), None):
            raise PanoError(f"in the recipe, {broken}")

    def _rules(self) -> Iterator[tuple[str, object]]:
        """Each with whether it holds. Later ones rely on earlier ones."""
        network, data, schedule, loss = self.network, self.data, self.schedule, self.loss
        levels, inpaints, scenes = len(network.widths), self.task == "inpaint", self.task == "scene"
        counts = network.fold, loss.critic_shrink, data.width, data.height, schedule.steps, schedule.batch
        yield "sizes and counts must be above zero", levels and all([*network.widths, *network.dilations, *counts])
        yield "network.blocks needs a number for each of network.widths", len(network.blocks) == levels
        if inpaints:
            yield "network.coarse_widths must be as long as network.widths", len(network.coarse_widths) == levels
        multiple = max(network.shrinkage, 32 if (inpaints and network.prefill) or scenes else 1)
        multiple *= 4 if network.scene_widths else 1
        fits = data.width % multiple == data.height % multiple == 0
        yield f"data.width and data.height must be a multiple of {multiple}", fits
        if data.examples in ("squares", "cameras", "halves"):
            twice = data.width == 2 * data.height
            yield "these examples are whole panoramas, so data.width must be twice data.height", twice
        if data.examples == "squares":
            yield "data.hole must fit in data.height", data.hole <= data.height
        for task in ("horizon", "scene"):
            paired = (self.task == task) == (data.examples == f"{task}s")
            yield f"`{task}s` are the examples of the {task} task alone", paired
        if network.scene_widths:
            yield "network.scene_widths needs network.prefill and network.roles", network.prefill and network.roles
        if network.lines:
            yield "network.lines is for the inpaint task, with network.prefill", inpaints and network.prefill
        if network.roles:
            yield "network.roles is for the outpaint task", self.task == "outpaint"
        yield "network.attention_level must be one of the levels, from 0", network.attention_level < levels
        yield "schedule.betas takes two numbers", len(schedule.betas) == 2
        if scenes:
            yield "a scene network has four levels and square examples", levels == 4 and data.width == data.height
        if data.echoes:
            yield "data.echoes is for views", data.examples == "views"
        if loss.perceptual:
            yield "loss.perceptual is for the inpaint and outpaint tasks", self.task in ("inpaint", "outpaint")
        if "features" in loss.critics:
            usable = loss.perceptual and not loss.gradient_penalty
            yield "the critic of features needs loss.perceptual, and takes no loss.gradient_penalty", usable

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Recipe:
        return _checked(cls, json.loads(text), "recipe")


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """A shipped recipe by name, or a TOML file, with `table.key=value` overrides."""
    folder = files("pano_cli.models") / "recipes"
    shipped = {entry.name.removesuffix(".toml"): entry for entry in folder.iterdir()}
    source = shipped.get(name, Path(name))
    if not source.is_file():
        raise PanoError(f"no recipe {name!r}: give a TOML file or one of {', '.join(sorted(shipped))}")
    try:
        tables = tomllib.loads(source.read_text(encoding="utf-8-sig"))
        for override in overrides:
            for key, value in tomllib.loads(override).items():
                tables[key] = tables.get(key, {}) | value if isinstance(value, dict) else value
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PanoError(f"the recipe or a --set is not valid TOML (text needs quotes): {error}") from error
    return _checked(Recipe, tables, "recipe")


def _checked(kind: Any, value: Any, name: str) -> Any:
    """`value` as the annotated type `kind`, or an error that names the key."""
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        types = {entry.name: entry.type for entry in fields(kind)}
        if unknown := sorted(value.keys() - types.keys()):
            raise PanoError(f"{name} has no key {unknown[0]!r}; its keys are {', '.join(types)}")
        try:
            return kind(**{key: _checked(types[key], item, f"{name}.{key}") for key, item in value.items()})
        except TypeError as error:
            raise PanoError(f"{name} is incomplete: {error}") from error
    if get_origin(kind) is list and isinstance(value, list):
        return [_checked(get_args(kind)[0], item, name) for item in value]
    if get_origin(kind) is Literal and value in get_args(kind):
        return value
    if (type(value) is kind or (kind is float and type(value) is int)) and (kind is str or value >= 0):
        return value
    raise PanoError(f"{name} cannot be {value!r}")
