"""What ImageNet's VGG-16 (Simonyan and Zisserman) sees in a picture, for losses that pixels alone would make blurry."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pano_cli.errors import PanoError
from pano_cli.training.imagenet import MEAN, SPREAD, published_weights

STAGES = (3, 64, 64), (64, 128, 128), (128, 256, 256, 256), (256, 512, 512)  # channels; the last stage is cut short
TAPS = tuple(stage[-1] for stage in STAGES[1:])  # channels of the maps that are compared
FAINTEST = 0.05  # added to the features' mean, or a blank picture's would be scaled without limit


class Perception(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, name: str) -> None:
        """`name` is a Hugging Face repository, or a folder, with timm's vgg16."""
        super().__init__()
        self.features = nn.Sequential()
        for stage in STAGES:
            for inputs, outputs in pairwise(stage):
                self.features.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)])
            self.features.append(nn.MaxPool2d(2))
        weights = published_weights(name)
        try:
            self.load_state_dict({key: weights[key] for key in self.state_dict()})
        except (KeyError, RuntimeError) as error:
            raise PanoError(f"{name} is not a vgg16") from error
        self.register_buffer("mean", torch.tensor(MEAN)[:, None, None])
        self.register_buffer("spread", torch.tensor(SPREAD)[:, None, None])
        self.requires_grad_(False)

    def forward(self, real: Tensor, made: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The maps of both at each tap, scaled so that each real picture's have a mean near 1."""
        pairs = []
        for theirs, ours in zip(self._maps(real), self._maps(made), strict=True):
            scale = 1 / (theirs.mean((1, 2, 3), keepdim=True) + FAINTEST).to(theirs.dtype)
            pairs.append((theirs * scale, ours * scale))
        return pairs

    def _maps(self, image: Tensor) -> list[Tensor]:
        x, maps = ((image - self.mean) / self.spread).contiguous(memory_format=torch.channels_last), []
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d):
                maps.append(x)
            x = layer(x)
        return maps[1:]
