"""The layers of both papers. Tensors are (batch, channel, row, column)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pano_cli.training.recipe import Network


def wrap(x: Tensor, columns: int) -> Tensor:
    """Circular padding, written to export as Slice + Concat: ONNX's wrapping Pad does not run on CUDA."""
    return torch.cat([x[..., -columns:], x, x[..., :columns]], -1) if columns else x


class PolarEmbedding(nn.Module):
    """Cylin-Painting's learnable positional embedding: a 1×1 mix of sinusoids, added to the features.

    It encodes latitude alone, which the paper found best, and which lets features turn with the panorama.
    """

    FREQUENCIES = 8

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(2 * self.FREQUENCIES, channels, 1, bias=False)
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: Tensor) -> Tensor:
        rows = int(x.shape[2])
        polar = (torch.arange(rows, device=x.device) + 0.5) * (math.pi / rows)
        angles = torch.arange(1, self.FREQUENCIES + 1, device=x.device)[:, None] * polar
        return x + self.mix(torch.cat([angles.sin(), angles.cos()])[None, :, :, None])


class CylinderConv(nn.Conv2d):
    """A convolution whose left and right edges meet, if `cylinder`; otherwise an ordinary one."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, *, cylinder: bool
    ) -> None:
        reach = (dilation * (kernel - 1) + 2 - stride) // 2
        super().__init__(inputs, outputs, kernel, stride, (reach, 0 if cylinder else reach), dilation)
        self.wrapped = reach if cylinder else 0

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(wrap(x, self.wrapped))


class GatedConv(nn.Module):
    """Features, times a learned gate that can tell the hole from the picture."""

    def __init__(
        self, style: Network, inputs: int, outputs: int, stride: int = 1, dilation: int = 1, embed: bool = False
    ) -> None:
        super().__init__()
        self.embedding = PolarEmbedding(inputs) if embed and style.embedding else nn.Identity()
        self.features = CylinderConv(inputs, outputs, 3, stride, dilation, cylinder=style.cylinder)
        self.norm = nn.InstanceNorm2d(outputs, affine=True) if style.instance_norm else nn.Identity()
        self.gate = None
        if style.gate:
            self.gate = CylinderConv(inputs, outputs, style.gate, stride, dilation, cylinder=style.cylinder)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embedding(x)
        features = F.elu(self.norm(self.features(x)))
        return features if self.gate is None else features * torch.sigmoid(self.gate(x))


class Residual(nn.Sequential):
    """Gated convolutions, one for each dilation, each added to its input."""

    def __init__(self, style: Network, channels: int, dilations: list[int], embed: bool = False) -> None:
        super().__init__(*(GatedConv(style, channels, channels, 1, dilation, embed) for dilation in dilations))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = x + layer(x)
        return x


class ContextualAttention(nn.Module):
    """Rebuilds each place from known ones, weighted by a softmax over the cosine similarity of 3×3 patches.

    Patches are compared through a learned projection, at a ninth of the cost of comparing them whole.
    """

    SHARPNESS = 16.0

    def __init__(self, style: Network, channels: int) -> None:
        super().__init__()
        self.context = Residual(style, channels, [2])
        self.patches = CylinderConv(channels, channels, 3, cylinder=style.cylinder)
        self.merge = nn.Conv2d(channels, channels, 1)
        self.propagates = style.propagation

    def forward(self, x: Tensor, hole: Tensor) -> Tensor:
        def places(maps: Tensor) -> Tensor:  # (batch, 1, place, channel)
            return maps.reshape(int(maps.shape[0]), 1, int(maps.shape[1]), -1).transpose(2, 3).contiguous()

        patches = self.patches(self.context(x))
        patches = patches / (patches * patches).sum(1, keepdim=True).add(1e-6).sqrt()
        if self.propagates:  # the mean of nine neighbours' scores is the score of their keys laid end to end
            padded, shifts = F.pad(patches, (1, 1, 1, 1)) / 3, (slice(0, -2), slice(1, -1), slice(2, None))
            patches = torch.cat([padded[..., rows, columns] for rows in shifts for columns in shifts], 1)
        keys = places(patches)
        barred = places(hole).transpose(2, 3) * -100
        found = F.scaled_dot_product_attention(keys, keys, places(x), barred, scale=self.SHARPNESS)
        return self.merge(found.transpose(2, 3).reshape_as(x))


def smooth_fill(image: Tensor, known: Tensor, levels: int = 5) -> Tensor:
    """Pull-push interpolation: the hole takes ever coarser averages of what is known. `image` is zero in the hole."""
    if levels == 0:
        return image.mean((2, 3), keepdim=True) / (known.mean((2, 3), keepdim=True) + 1e-6)
    coarse = smooth_fill(F.avg_pool2d(image, 2), F.avg_pool2d(known, 2), levels - 1)
    if levels > 1:
        coarse = F.interpolate(coarse, scale_factor=2.0, mode="bilinear")
    trust = (2 * known).clamp(max=1)
    return image / (known + 1e-6) * trust + coarse * (1 - trust)


def latitude_fill(image: Tensor, known: Tensor) -> Tensor:
    """Each row's mean known colour; a row with none takes the nearest rows'. `image` is zero in the hole."""
    rows = torch.arange(int(image.shape[2]), device=image.device) / int(image.shape[2])
    nearness = 1 / (1 + (40 * (rows[:, None] - rows)) ** 2) ** 3
    return (nearness @ image.mean(3, keepdim=True)) / (nearness @ known.mean(3, keepdim=True) + 1e-20)
