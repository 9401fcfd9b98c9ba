"""The scene network: ImageNet's MobileNetV3 (Howard et al.), and a light decoder that marks each class."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pano_cli.errors import PanoError
from pano_cli.jobs.find.classes import CLASSES, SURFACES
from pano_cli.training.imagenet import MEAN, SPREAD, published_weights
from pano_cli.training.recipe import Network

# Each stage's blocks: kernel, widened channels, output channels, squeezed channels or 0, and stride.
STAGES = (
    ((3, 16, 16, 0, 1),),
    ((3, 64, 24, 0, 2), (3, 72, 24, 0, 1)),
    ((5, 72, 40, 24, 2), (5, 120, 40, 32, 1), (5, 120, 40, 32, 1)),
    ((3, 240, 80, 0, 2), (3, 200, 80, 0, 1), (3, 184, 80, 0, 1), (3, 184, 80, 0, 1)),
    ((3, 480, 112, 120, 1), (3, 672, 112, 168, 1)),
    ((5, 672, 160, 168, 2), (5, 960, 160, 240, 1), (5, 960, 160, 240, 1)),
)
TAPPED = 1, 2, 4, 5  # the stages that the decoder reads, at 1/4 to 1/32 of the picture
FROZEN = 2  # the first stages are general enough, and cost the most to train
FIRST_SWISH = 3
FEATURES = STAGES[-1][-1][2]


class NormalisedConv(nn.Conv2d):
    """A convolution with a frozen batch norm's scale, applied to the kernel, which is far smaller than the features."""

    scale: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, kernel // 2, groups=groups)
        self.register_buffer("scale", torch.ones(outputs, 1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self._conv_forward(x, self.weight * self.scale, self.bias)

    def take(self, weights: dict[str, Tensor], conv: str, norm: str) -> None:
        scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
        bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        self.load_state_dict({"weight": weights[f"{conv}.weight"], "bias": bias, "scale": scale[:, None, None, None]})


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, shape: tuple[int, ...], activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        kernel, wide, outputs, squeezed, stride = shape
        self.activation, self.adds = activation, stride == 1 and inputs == outputs
        self.widen = NormalisedConv(inputs, wide) if wide != inputs else None
        self.spatial = NormalisedConv(wide, wide, kernel, stride, groups=wide)
        self.excite = None
        if squeezed:
            self.excite = nn.Sequential(nn.Conv2d(wide, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, wide, 1))
        self.narrow = NormalisedConv(wide, outputs)

    def forward(self, x: Tensor) -> Tensor:
        y = self.activation(self.spatial(x if self.widen is None else self.activation(self.widen(x))))
        if self.excite is not None:
            y = y * F.hardsigmoid(self.excite(F.adaptive_avg_pool2d(y, 1)))
        return x + self.narrow(y) if self.adds else self.narrow(y)

    def take(self, weights: dict[str, Tensor], name: str) -> None:
        """From timm's names."""
        convs = {"conv_pw": self.widen, "conv_dw": self.spatial, "conv_pwl": self.narrow}
        if self.widen is None:
            convs = {"conv_dw": self.spatial, "conv_pw": self.narrow}
        for number, (conv, layer) in enumerate(convs.items(), 1):
            assert layer is not None
            layer.take(weights, f"{name}.{conv}", f"{name}.bn{number}")
        if self.excite is not None:
            halves = (0, "conv_reduce"), (2, "conv_expand")
            parts = {f"{at}.{part}": f"{name}.se.{half}.{part}" for at, half in halves for part in ("weight", "bias")}
            self.excite.load_state_dict({ours: weights[theirs] for ours, theirs in parts.items()})


class Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, channels = NormalisedConv(3, 16, 3, 2).requires_grad_(False), 16
        self.stages = nn.ModuleList()
        for number, shapes in enumerate(STAGES):
            self.stages.append(stage := nn.Sequential())
            for shape in shapes:
                stage.append(InvertedResidual(channels, shape, F.hardswish if number >= FIRST_SWISH else F.relu))
                channels = shape[2]
            stage.requires_grad_(number >= FROZEN)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [F.hardswish(self.stem(x))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return [maps[stage + 1] for stage in TAPPED]

    def load_pretrained(self, name: str) -> None:
        """`name` is a Hugging Face repository, or a folder, with timm's mobilenetv3_large_100."""
        weights = published_weights(name)
        try:
            self.stem.take(weights, "conv_stem", "bn1")
            for number, stage in enumerate(self.stages):
                for index, block in enumerate(stage.children()):
                    assert isinstance(block, InvertedResidual)
                    block.take(weights, f"blocks.{number}.{index}")
        except (KeyError, RuntimeError) as error:
            raise PanoError(f"{name} is not a mobilenetv3_large_100") from error


class SceneNetwork(nn.Module):
    """`classes` is at a quarter of the picture's size. All its padding is by modules, so `cylindrical` can wrap it."""

    mean: Tensor
    spread: Tensor

    def __init__(self, style: Network) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.register_buffer("mean", torch.tensor(MEAN)[:, None, None])
        self.register_buffer("spread", torch.tensor(SPREAD)[:, None, None])
        taps = [STAGES[stage][-1][2] for stage in TAPPED]
        self.read = nn.ModuleList(nn.Conv2d(tap, width, 1) for tap, width in zip(taps, style.widths, strict=True))
        self.detail = nn.Conv2d(3, style.widths[0], 8, 4, 2)  # a tripod's leg can be a pixel wide
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(style.widths))
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(blocks))
            for width, blocks in zip(style.widths, style.blocks, strict=True)
        )
        self.head = nn.Conv2d(style.widths[0], len(CLASSES), 3, padding=1)
        self.head.bias.data[SURFACES:] = -3  # type: ignore[union-attr]  # most pixels are neither subject nor rig
        for layer in self.read:  # the backbone's features are several times larger than one
            nn.init.normal_(layer.weight, std=0.2 / layer.in_channels**0.5)  # type: ignore[arg-type, operator]

    def forward(self, image: Tensor, mask: Tensor) -> dict[str, Tensor]:
        image = (image - self.mean) / self.spread * (1 - mask)
        features = self.backbone(image)
        maps = [read(tapped) for read, tapped in zip(self.read, features, strict=True)]
        maps[0] = maps[0] + self.detail(image)
        x = maps[-1]
        for level in reversed(range(len(maps))):
            if level < len(maps) - 1:
                x = maps[level] + F.interpolate(self.narrow[level](x), scale_factor=2.0)
            for block in self.blocks[level].children():
                x = x + block(F.relu(x))
        logits = self.head(F.relu(x))
        surfaces, things = logits.split([SURFACES, len(CLASSES) - SURFACES], 1)
        classes = torch.cat([surfaces.softmax(1), things.sigmoid()], 1)
        return {"logits": logits, "features": features[-1], "classes": classes}
