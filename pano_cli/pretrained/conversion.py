"""DETR and SAM 2, from their published weights to ONNX. Both take RGB from 0 to 255."""

import io
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

OPSET = 18
IMAGENET_MEAN = 255 * torch.tensor([0.485, 0.456, 0.406])[:, None, None]
IMAGENET_SPREAD = 255 * torch.tensor([0.229, 0.224, 0.225])[:, None, None]
# The published DETR names its backbone's weights as timm does. transformers' own ResNet spares us timm and torchvision.
TIMM_TO_TRANSFORMERS = (
    (r"model\.conv1", "model.embedder.embedder.convolution"),
    (r"model\.bn1", "model.embedder.embedder.normalization"),
    (r"layer(\d)\.(\d)\.", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.{found[2]}."),
    (r"\.conv(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.normalization."),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
)

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load_detr(folder: Path) -> nn.Module:
    settings = transformers.DetrConfig.get_config_dict(folder)[0]
    backbone = transformers.ResNetConfig(out_features=["stage4"])  # type: ignore[call-arg]
    config = transformers.DetrConfig.from_dict(settings | {"backbone": None, "backbone_config": backbone})
    weights = load_file(folder / "model.safetensors")
    for pattern, replacement in TIMM_TO_TRANSFORMERS:
        weights = {re.sub(pattern, replacement, name): weight for name, weight in weights.items()}
    return _loaded(transformers.DetrForObjectDetection, None, config=config, state_dict=weights)


def detr_graphs(folder: Path) -> Iterator[bytes]:
    any_size = {"image": {2: "height", 3: "width"}}
    yield _exported(_Detector(load_detr(folder)), {"image": torch.zeros(1, 3, 96, 160)}, ["scores", "boxes"], any_size)


def sam_graphs(folder: Path) -> Iterator[bytes]:
    """The encoder, which runs once a picture, and the decoder, which runs once a prompt."""
    sam = _loaded(transformers.Sam2Model, folder, use_safetensors=True)
    features = {
        "fine": torch.zeros(1, 32, 256, 256),
        "middle": torch.zeros(1, 64, 128, 128),
        "coarse": torch.zeros(1, 256, 64, 64),
    }
    yield _exported(_Encoder(sam), {"image": torch.zeros(1, 3, 1024, 1024)}, list(features))
    prompt = {"points": torch.zeros(1, 1, 2, 2), "kinds": torch.ones(1, 1, 2, dtype=torch.int64)}
    yield _exported(_Decoder(sam), features | prompt, ["masks", "scores"], {name: {2: "count"} for name in prompt})


def _loaded(kind: Any, folder: Path | None, **options: Any) -> nn.Module:
    network, report = kind.from_pretrained(folder, output_loading_info=True, **options)
    if report["missing_keys"]:  # transformers would leave them random
        raise ValueError(f"it lacks the weight {min(report['missing_keys'])}")
    return network.eval()


class _Part(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network: Any = network


class _Detector(_Part):
    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        found = self.network((image - IMAGENET_MEAN) / IMAGENET_SPREAD)
        return found.logits.softmax(-1), found.pred_boxes


class _Encoder(_Part):
    def forward(self, image: Tensor) -> list[Tensor]:
        return self.network.get_image_embeddings((image - IMAGENET_MEAN) / IMAGENET_SPREAD)


class _Decoder(_Part):
    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor, points: Tensor, kinds: Tensor) -> list[Tensor]:
        found = self.network(image_embeddings=[fine, middle, coarse], input_points=points, input_labels=kinds)
        return [found.pred_masks, found.iou_scores]


def _exported(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], free: dict | None = None) -> bytes:
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of each size that it takes as a constant
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            stream := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=free,
            opset_version=OPSET,
            dynamo=False,
        )
    return stream.getvalue()
