"""How near a result is to the truth. Pictures are 8-bit RGB."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.pixels.filters import blur_where, dilate

Features = Callable[[list[np.ndarray]], np.ndarray]
RIM = 4  # pixels


def detail(made: np.ndarray, truth: np.ndarray, area: np.ndarray) -> float:
    """Fine contrast over the truth's; 1 is best, and a blur is near 0."""
    ours, theirs = (np.abs(cv2.Laplacian(image, cv2.CV_32F))[area].mean() + 0.5 for image in (made, truth))
    return float(ours / theirs)


def rim_error(made: np.ndarray, truth: np.ndarray, hole: np.ndarray) -> float:
    """The error in tone, texture aside, just inside a hole, in colour levels."""
    rim = hole & dilate(~hole, RIM)
    return float(np.abs(blur_where(made.astype(np.float32) - truth, rim, 2 * RIM))[rim].mean())


def pixel_measures(made: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    from skimage.metrics import structural_similarity

    return {
        "psnr": min(cv2.PSNR(made, truth), 100.0),
        "ssim": structural_similarity(made, truth, channel_axis=2),
        "l1": float(cv2.absdiff(made, truth).mean() / 255),
    }


def wrap_step(erp: np.ndarray) -> float:
    """The step across the ±180° edge, over the mean step of the eight columns on each side; 1 is seamless."""
    columns = erp.take(range(-9, 9), 1).astype(np.float32)
    steps = np.abs(columns[:, 1:] - columns[:, :-1]).mean((0, 2)) + 0.25
    return float(steps[8] * 16 / (steps.sum() - steps[8]))


def kernel_distance(made: np.ndarray, real: np.ndarray, panoramas: np.ndarray) -> float:
    """100 × the squared MMD of (view, feature) arrays, under KID's cubic kernel. `panoramas` numbers each view's.

    Views of one panorama resemble each other whatever their quality, so such pairs are left out.
    """

    def similarity(a: np.ndarray, b: np.ndarray) -> float:
        rows = (((b[panoramas != own] @ view + 1) ** 3).mean() for view, own in zip(a, panoramas, strict=True))
        return float(np.mean(list(rows)))

    return 100 * (similarity(made, made) + similarity(real, real) - 2 * similarity(made, real))


def pretrained_features(name: str) -> Features:
    """Unit-length pooled features, from a Hugging Face model or a folder that holds one."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network: Any = transformers.AutoModel.from_pretrained(name, use_safetensors=True).eval()
    except (OSError, ValueError) as error:
        raise PanoError(f"cannot load the feature network {name}; give another --features, or `none`") from error

    @torch.no_grad()
    def features(images: list[np.ndarray]) -> np.ndarray:
        batch = (np.array(images) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)  # ImageNet's statistics
        pooled = network(torch.tensor(batch, dtype=torch.float32).permute(0, 3, 1, 2)).pooler_output
        return torch.nn.functional.normalize(pooled.flatten(1)).numpy()

    return features
