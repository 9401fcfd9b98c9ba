"""Judging generators under both papers' protocols."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import cv2
import numpy as np
import torch

from pano_cli.errors import PanoError
from pano_cli.jobs.inpaint import inpaint
from pano_cli.jobs.outpaint import Photo, outpaint
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.plan import Box
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim
from pano_cli.training import holes
from pano_cli.training.library import read_panorama

OUTPAINTED_VIEWS = [Aim(-135), Aim(135), Aim(180), Aim(180, 55), Aim(180, -50)]
SHEET_ROWS = 12
Features = Callable[[list[np.ndarray]], np.ndarray]


def evaluate(
    paths: list[Path], model: Model, *, generator_only: bool, width: int, hole: int, features: Features | None
) -> tuple[dict[str, float | None], np.ndarray]:
    """The figures, and a sheet of input, result and truth. Outpainting is measured whole, inpainting over the hole."""
    rows, pairs, sheet = [], [], []
    for path in paths:
        truth = resize(read_panorama(path), width, width // 2)
        chart = Equirect.whole(width)
        if model.task == "outpaint":
            mask, area, aims = holes.half(width), np.s_[:, :], OUTPAINTED_VIEWS
            made = outpaint(
                [Photo(truth * ~mask[..., None], chart, ~mask)], model, width, generator_only=generator_only
            )
        else:
            mask = holes.square(np.random.default_rng(crc32(path.name.encode())), width // 2, width, hole)
            box, made = Box.around(mask), truth.copy()
            area, aims = (
                box.slices,
                [Aim.toward(chart.rays(np.array(box.left + hole / 2), np.array(box.top + hole / 2)))],
            )
            inpaint(made, mask, model, chart, via="erp" if generator_only else "view", generator_only=generator_only)
        rows.append(_pixel_measures(made[area], truth[area]) | {"wrap": wrap_step(made)})
        if features:
            views = [Perspective(128, 128, 80, aim=aim) for aim in aims]
            pairs.append([features([reproject(image, chart, view) for view in views]) for image in (made, truth)])
        if len(rows) <= SHEET_ROWS:
            sheet.append(np.hstack([truth * ~mask[..., None], made, truth]))
    figures: dict[str, float | None] = {name: round(float(np.mean([row[name] for row in rows])), 4) for name in rows[0]}
    figures["kernel_distance"] = None
    if len(pairs) > 1:
        figures["kernel_distance"] = round(kernel_distance(*np.array(pairs).swapaxes(0, 1)), 3)
    return figures, np.vstack(sheet)


def _pixel_measures(made: np.ndarray, truth: np.ndarray) -> dict[str, float]:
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


def kernel_distance(made: np.ndarray, real: np.ndarray) -> float:
    """100 × the squared MMD of (panorama, view, feature) arrays, under KID's cubic kernel.

    Views of one panorama resemble each other whatever their quality, so such pairs are left out.
    """

    def similarity(a: np.ndarray, b: np.ndarray) -> float:
        kernels = (((views @ b.reshape(-1, b.shape[2]).T + 1) ** 3).reshape(len(views), len(b), -1) for views in a)
        return float(np.mean([np.delete(kernel, index, 1).mean() for index, kernel in enumerate(kernels)]))

    return 100 * (similarity(made, made) + similarity(real, real) - 2 * similarity(made, real))


def pretrained_features(name: str) -> Features:
    """Unit-length pooled features, from a Hugging Face model or a folder that holds one."""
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
