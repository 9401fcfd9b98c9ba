"""Cylin-Painting's plug-in: cylinder convolution for any CNN."""

import copy

from torch import Tensor, nn
from torch.nn import functional as F

from pano_cli.training.layers import PolarEmbedding, wrap


def cylindrical(network: nn.Module, embedding: bool = False) -> nn.Module:
    """A copy of `network`, with its weights, in which every padded convolution and pooling wraps left to right.

    With `embedding`, each of those convolutions gets a learnable positional embedding, which starts at zero.
    Padding that a network does by calling functions, not through these modules, is left as it is.
    """
    holder = nn.Sequential(copy.deepcopy(network))
    converted: dict[nn.Module, nn.Module] = {}  # a layer that is used twice is converted once
    for parent in list(holder.modules()):
        for name, layer in list(parent._modules.items()):
            if isinstance(layer, nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d) and (
                layer in converted or any(_padding(layer))
            ):
                if layer not in converted:
                    converted[layer] = _Wrapped(layer, embedding)
                setattr(parent, name, converted[layer])
    return holder[0]


def _padding(layer: nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d) -> list[int]:
    """Left, right, top and bottom."""
    if isinstance(layer, nn.Conv2d):
        return layer._reversed_padding_repeated_twice  # this one also knows what "same" comes to
    rows, columns = (layer.padding, layer.padding) if isinstance(layer.padding, int) else layer.padding
    return [columns, columns, rows, rows]


class _Wrapped(nn.Module):
    def __init__(self, layer: nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d, embedding: bool) -> None:
        super().__init__()
        self.left, self.right, top, bottom = _padding(layer)
        self.embedding: nn.Module = nn.Identity()
        self.extra_row = bottom - top  # an even kernel with "same" pads the bottom more
        if isinstance(layer, nn.Conv2d):
            layer._reversed_padding_repeated_twice = [0, 0, top, top]
            if embedding:
                self.embedding = PolarEmbedding(layer.in_channels).to(layer.weight)
        layer.padding = top, 0
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        reach = max(self.left, self.right)
        x = wrap(self.embedding(x), reach)
        uneven = self.left - reach, self.right - reach, 0, self.extra_row
        return self.layer(F.pad(x, uneven) if any(uneven) else x)
