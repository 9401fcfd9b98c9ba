"""Other people's inpainters, as their makers publish them in ONNX. Each is known by its inputs and output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SIDE = 512  # both were trained at this size


@dataclass(frozen=True)
class Foreign:
    name: str
    input_type: str
    output: str  # in both, colours from 0 to 255

    def inputs(self, rgb: np.ndarray, missing: np.ndarray) -> dict[str, np.ndarray]:
        image, mask = (rgb * ~missing[..., None]).transpose(2, 0, 1)[None], missing[None, None]
        if self.input_type == "tensor(uint8)":  # MI-GAN's mask is white where the picture is kept
            return {"image": image.astype(np.uint8), "mask": ~mask * np.uint8(255)}
        return {"image": image.astype(np.float32) / 255, "mask": mask.astype(np.float32)}


KNOWN = Foreign("LaMa", "tensor(float)", "output"), Foreign("MI-GAN", "tensor(uint8)", "result")


def recognised(inputs: Sequence[Any], outputs: Sequence[Any]) -> Foreign | None:
    """From ONNX Runtime's descriptions."""
    shapes = {given.name: [side if isinstance(side, int) else SIDE for side in given.shape[1:]] for given in inputs}
    if shapes != {"image": [3, SIDE, SIDE], "mask": [1, SIDE, SIDE]}:
        return None
    signature = {given.type for given in inputs}, [made.name for made in outputs]
    return next((kind for kind in KNOWN if signature == ({kind.input_type}, [kind.output])), None)
