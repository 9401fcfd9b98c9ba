"""What the networks that were pretrained on ImageNet share."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from pano_cli.pretrained.store import fetch

MEAN, SPREAD = (-0.03, -0.088, -0.188), (0.458, 0.448, 0.45)  # of its pixels, on a scale from -1 to 1


def published_weights(name: str) -> dict[str, Tensor]:
    """From a Hugging Face repository, or a folder that holds one."""
    local = Path(name, "model.safetensors")
    return load_file(local if local.exists() else fetch(name, None, local.name))
