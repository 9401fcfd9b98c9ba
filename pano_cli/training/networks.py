"""The networks. Each takes `image` in [-1, 1] and `mask`, 1 where pixels are missing, and returns named tensors."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from pano_cli.jobs.find.classes import CLASSES
from pano_cli.training.cylinder import cylindrical
from pano_cli.training.layers import (
    ContextualAttention,
    CylinderConv,
    GatedConv,
    Residual,
    latitude_fill,
    smooth_fill,
    wrap,
)
from pano_cli.training.perception import TAPS
from pano_cli.training.recipe import Network, Recipe
from pano_cli.training.scene_network import FEATURES, SceneNetwork

PITCH_CLASSES = 46  # spread evenly over the range in the recipe


class Encoder(nn.Module):
    def __init__(self, style: Network, widths: list[int], inputs: int) -> None:
        super().__init__()
        # A strided stem is pixel-unshuffle and a convolution in one, and exports without shape arithmetic.
        kernel = style.fold + 2 if style.fold > 1 else 5
        self.stem = CylinderConv(inputs, widths[0], kernel, style.fold, cylinder=style.cylinder)
        downs = [nn.Identity(), *(GatedConv(style, a, b, stride=2, embed=True) for a, b in pairwise(widths))]
        self.levels = nn.ModuleList(
            nn.Sequential(down, Residual(style, width, [1] * blocks, embed=True))
            for down, width, blocks in zip(downs, widths, style.blocks, strict=True)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [self.stem(x)]
        for level in self.levels:
            maps.append(level(maps[-1]))
        return maps[1:]


class GatedUNet(nn.Module):
    def __init__(self, style: Network, widths: list[int], inputs: int, outputs: int, attend: bool = False) -> None:
        super().__init__()
        self.style = style
        self.encoder = Encoder(style, widths, inputs)
        self.dilated = Residual(style, widths[-1], style.dilations, embed=True)
        self.attention = ContextualAttention(style, widths[style.attention_level]) if attend else None
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(
            Residual(style, width, [1] * max(blocks, 1)) for width, blocks in zip(widths, style.blocks, strict=True)
        )
        self.head = CylinderConv(widths[0], outputs * style.fold**2, 3, cylinder=style.cylinder)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, mask: Tensor, context: Tensor | float = 0) -> Tensor:
        skips = self.encoder(x)
        x = self.dilated(skips[-1] + context)
        for level in reversed(range(len(skips))):
            if level < len(skips) - 1:
                x = F.interpolate(self.narrow[level](x), scale_factor=2.0) + skips[level]
            if self.attention is not None and level == self.style.attention_level:
                x = x + self.attention(skips[level], F.max_pool2d(mask, self.style.fold * 2**level))
            x = self.decoder[level](x)
        return F.pixel_shuffle(self.head(x), self.style.fold)


class Outpainter(nn.Module):
    """Cylin-Painting: one pass of a gated U-Net round the cylinder."""

    def __init__(self, style: Network) -> None:
        super().__init__()
        self.style = style
        self.unet = GatedUNet(style, style.widths, 7 if style.prefill else 4, 6 if style.roles else 3)

    def forward(self, image: Tensor, mask: Tensor) -> dict[str, Tensor]:
        image = image * (1 - mask)
        if self.style.prefill:
            base = latitude_fill(image, 1 - mask)
            output = self.unet(torch.cat([image + base * mask, 2 * (image - base) * (1 - mask), mask], 1), mask)
            colour = base + output[:, :3]
        else:
            output = self.unet(torch.cat([image, mask], 1), mask)
            colour = torch.tanh(output[:, :3])
        roles = {"roles": torch.sigmoid(output[:, 3:])} if self.style.roles else {}
        return {"completed": image + colour * mask} | roles


class GuidedOutpainter(nn.Module):
    """The same at a quarter of the size, told by a frozen scene network what the known part shows."""

    DROPPED = 0.3  # of the scene's features, which would otherwise name each training panorama

    def __init__(self, style: Network) -> None:
        super().__init__()
        self.scene = cylindrical(SceneNetwork(Network(style.scene_widths, style.scene_blocks))).requires_grad_(False)
        self.context = nn.Conv2d(FEATURES, style.widths[-1], 1)
        self.unet = GatedUNet(style, style.widths, 7 + len(CLASSES), 6)

    def forward(self, image: Tensor, mask: Tensor) -> dict[str, Tensor]:
        image = image * (1 - mask)
        scene = self.scene(image, mask)
        small, known, seen = F.avg_pool2d(image, 4), F.avg_pool2d(1 - mask, 4), F.avg_pool2d(1 - mask, 32)
        gist = (scene["features"] * seen).mean((2, 3), keepdim=True) / (seen.mean((2, 3), keepdim=True) + 1e-4)
        context = self.context(F.dropout(torch.tanh(gist / 4), self.DROPPED, self.training))
        base = latitude_fill(small, known)
        inputs = [small + base * (1 - known), 2 * (small - base * known), scene["classes"] * known, 1 - known]
        colour, roles = self.unet(torch.cat(inputs, 1), mask, context).split(3, 1)
        colour, roles = (
            F.interpolate(wrap(maps, 1), scale_factor=4.0, mode="bilinear")[..., 4:-4]
            for maps in (base + colour, roles.sigmoid())
        )
        return {"completed": image + colour * mask, "roles": roles}


class Inpainter(nn.Module):
    """The thesis's two stages: a coarse guess, then a refinement with contextual attention.

    `lines` is a sketch: its colours, and how firmly each pixel lies on a line. The refinement copies what it trusts.
    """

    def __init__(self, style: Network) -> None:
        super().__init__()
        self.style = style
        inputs = 8 if style.lines else 4
        self.coarse = GatedUNet(style, style.coarse_widths, inputs, 3)
        self.refine = GatedUNet(style, style.widths, inputs, 4 if style.lines else 3, attend=True)

    def forward(self, image: Tensor, mask: Tensor, lines: Tensor | None = None) -> dict[str, Tensor]:
        known = 1 - mask
        image = image * known
        mean, contrast = torch.zeros(1, device=image.device), torch.ones(1, device=image.device)
        if self.style.prefill:
            image = image + smooth_fill(image, known) * mask
            # Taking out colour and contrast leaves the network only structure to learn.
            mean = image.mean((2, 3), keepdim=True)
            contrast = (image - mean).abs().mean((1, 2, 3), keepdim=True) * 1.5 + 0.03

        def shown(guess: Tensor) -> Tensor:
            sketch = [] if lines is None else [(lines[:, :3] - guess) / contrast * mask, lines[:, 3:] * mask]
            return torch.cat([(guess - mean) / contrast, mask, *sketch], 1)

        coarse = image + self.coarse(shown(image), mask) * contrast * mask
        refinement = self.refine(shown(coarse), mask)
        completed = coarse + refinement[:, :3] * contrast * mask
        if lines is not None:
            completed = completed + refinement[:, 3:].sigmoid() * lines[:, 3:] * mask * (lines[:, :3] - coarse)
        return {"coarse": coarse, "completed": completed}


class Horizon(nn.Module):
    """How far a photo's camera is pitched, as log-probabilities over `PITCH_CLASSES`."""

    def __init__(self, style: Network, height: int) -> None:
        super().__init__()
        self.encoder = Encoder(style, style.widths, 4)
        rows = height // style.shrinkage
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(rows * style.widths[-1], 128), nn.ELU(), nn.Linear(128, PITCH_CLASSES)
        )

    def forward(self, image: Tensor, mask: Tensor) -> dict[str, Tensor]:
        features = self.encoder(torch.cat([2 * image * (1 - mask), mask], 1))[-1]
        return {"pitch": F.log_softmax(self.head(features.mean(3)), 1)}


def inputs_in(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: batch[name] for name in ("image", "mask", "lines") if name in batch}


def build_network(recipe: Recipe) -> nn.Module:
    if recipe.task == "scene":
        return SceneNetwork(recipe.network)
    if recipe.task == "horizon":
        return Horizon(recipe.network, recipe.data.height)
    if recipe.network.scene_widths:
        return GuidedOutpainter(recipe.network)
    return Outpainter(recipe.network) if recipe.task == "outpaint" else Inpainter(recipe.network)


def build_critic(recipe: Recipe, kind: str) -> nn.Module:
    """A Wasserstein critic that scores each patch of an image and its mask; or one for each of the perceiver's taps."""
    width, normed = recipe.loss.critic_width, not recipe.loss.gradient_penalty
    if kind == "features":
        return nn.ModuleList(_critic([channels, width, 2 * width], normed) for channels in TAPS)
    return _critic([4, width, 2 * width, 4 * width, 4 * width], normed)


def _critic(widths: list[int], normed: bool) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [CylinderConv(inputs, outputs, 4, 2, cylinder=False), nn.LeakyReLU(0.2)]
    layers.append(nn.Conv2d(widths[-1], 1, 1))
    if normed:
        layers = [spectral_norm(layer) if isinstance(layer, nn.Conv2d) else layer for layer in layers]
    return nn.Sequential(*layers)
