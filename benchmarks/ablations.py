"""Both papers' ablations at a reduced size, with equal steps and two seeds. Prints Markdown tables.

python benchmarks/ablations.py TRAIN_FOLDER VALIDATION_FOLDER [RUNS_FOLDER]
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from skimage.metrics import structural_similarity
from torch import nn

from pano_cli.runtime import Model
from pano_cli.sphere.resample import resize
from pano_cli.training.cylinder import cylindrical
from pano_cli.training.evaluate import Trial, evaluate
from pano_cli.training.export import export
from pano_cli.training.loop import train
from pano_cli.training.panoramas import find_panoramas, read_panorama
from pano_cli.training.recipe import load_recipe

SEEDS = 0, 1
SHORT = ['schedule.optimiser="muon"', "schedule.rate=0.002", "schedule.cooldown=0.5", "loss.critic_width=8"]
CYLIN = [
    *SHORT,
    *("data.width=128", "data.height=64", "network.fold=2", "network.widths=[16,32,48]", "network.blocks=[0,1,1]"),
    *("network.dilations=[2,4,8]", "schedule.batch=8", "schedule.steps=600"),
]
THESIS = [
    *SHORT,
    *("network.fold=4", "network.widths=[12,24,32]", "network.coarse_widths=[12,24,32]", "network.blocks=[0,1,1]"),
    *("network.dilations=[2,4]", "schedule.batch=4", "schedule.steps=600"),
]
PADDINGS = {"zero padding": (False, False), "cylinder": (True, False), "cylinder + embedding": (True, True)}


def row(name, runs, keys):
    """Each figure as its mean over the seeds ± half their difference."""
    cells = (
        f"{np.mean(values):.4g} ± {np.ptp(values) / 2:.2g}" for values in ([run[key] for run in runs] for key in keys)
    )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def heading(title, keys):
    print(f"\n| {title} | {' | '.join(keys)} |\n{'|---' * (len(keys) + 1)}|")


def trained(name, recipe, changes):
    models = []
    for seed in SEEDS:
        run = runs_folder / f"{name.replace(' ', '')}-{seed}"
        checkpoint = train(load_recipe(recipe, [*changes, f"schedule.seed={seed}"]), train_folder, run, quiet=True)
        export(checkpoint, run / "model.onnx")
        models.append(Model(None, run / "model.onnx"))
    return models


def scored(models, width, hole=50):
    trials = [Trial(model, True, width, hole) for model in models]
    return [evaluate(validation, t.half if t.model.task == "outpaint" else t.square, None)[0] for t in trials]


def outpainting():
    heading("Outpainting at 128×64", keys := ["l1", "psnr", "ssim", "wrap"])
    for name, (cylinder, embedding) in PADDINGS.items():
        changes = [*CYLIN, f"network.cylinder={cylinder}".lower(), f"network.embedding={embedding}".lower()]
        row(name, scored(trained(name, "cylin-painting", changes), 128), keys)


def inpainting():
    heading("Inpainting", keys := ["psnr", "ssim"])
    models = {name: trained(name, "thesis", [*THESIS, f'data.augment="{name}"']) for name in ("shift", "rotate-flip")}
    for name, pair in models.items():
        row(f"{name}, 50 px of 384×192", scored(pair, 384), keys)
    for width, hole in ((384, 10), (384, 32), (576, 50), (768, 50)):
        row(f"shift, {hole} px of {width}×{width // 2}", scored(models["shift"], width, hole), keys)


class Enlarger(nn.Sequential):
    """A small 2× super-resolution network, added to a nearest-neighbour enlargement."""

    def __init__(self):
        hidden = [layer for inputs in (3, 24, 24, 24) for layer in (nn.Conv2d(inputs, 24, 3, padding=1), nn.ReLU())]
        super().__init__(*hidden, nn.Conv2d(24, 12, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x):
        return super().forward(x) + nn.functional.interpolate(x, scale_factor=2)


def super_resolution():
    sharp, truths = (
        np.array([resize(read_panorama(p), 256, 128) for p in paths])
        for paths in (find_panoramas(train_folder), validation)
    )

    def halved(images):
        large = torch.tensor(images).permute(0, 3, 1, 2) / 255 - 0.5
        return nn.functional.avg_pool2d(large, 2), large

    def run(seed, cylinder, embedding):
        torch.manual_seed(seed)
        rng, network = np.random.default_rng(seed), cylindrical(Enlarger(), embedding) if cylinder else Enlarger()
        optimiser = torch.optim.Adam(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.004, total_steps=800)
        for _ in range(800):
            small, large = halved(np.roll(sharp[rng.integers(len(sharp), size=2)], rng.integers(256), 2))
            optimiser.zero_grad()
            (network(small) - large).abs().mean().backward()
            optimiser.step()
            schedule.step()
        made = (network(halved(truths)[0]).detach().permute(0, 2, 3, 1) * 255 + 128).clamp(0, 255).byte().numpy().copy()
        pairs = list(zip(made, truths, strict=True))
        return {
            "psnr": np.mean([cv2.PSNR(a, b) for a, b in pairs]),
            "ssim": np.mean([structural_similarity(a, b, channel_axis=2) for a, b in pairs]),
            "edge psnr": np.mean([cv2.PSNR(a[:, [0, -1]].copy(), b[:, [0, -1]].copy()) for a, b in pairs]),
        }

    heading("2× super-resolution to 256×128", keys := ["psnr", "ssim", "edge psnr"])
    for name, style in PADDINGS.items():
        row(name, [run(seed, *style) for seed in SEEDS], keys)


if __name__ == "__main__":
    train_folder, validation = Path(sys.argv[1]), find_panoramas(Path(sys.argv[2]))
    runs_folder = Path(sys.argv[3] if len(sys.argv) > 3 else "runs/ablations")
    outpainting()
    inpainting()
    super_resolution()
