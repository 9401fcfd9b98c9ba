"""Cylin-Painting's plug-in, on segmentation, detection and depth. Prints Markdown tables.

python benchmarks/plug_in.py segmentation SCENE_RUN_FOLDER TRAIN_FOLDER VALIDATION_FOLDER
python benchmarks/plug_in.py detection PANORAMA...
python benchmarks/plug_in.py depth
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from ablations import PADDINGS, SEEDS, heading, row
from torch import nn

from pano_cli.jobs.find.classes import SURFACES
from pano_cli.pretrained import conversion, store
from pano_cli.runtime import shipped
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import resize
from pano_cli.training import labelling
from pano_cli.training.cylinder import cylindrical
from pano_cli.training.export import load_exported_weights
from pano_cli.training.networks import build_network
from pano_cli.training.panoramas import PanoramaCache, read_panorama
from pano_cli.training.recipe import load_recipe

EDGE = 2  # columns of the output on each side


def variant(network, cylinder, embedding):
    return cylindrical(network, embedding) if cylinder else network


def fit(network, loss_of_step, steps, rate):
    optimiser = torch.optim.Adam([weight for weight in network.parameters() if weight.requires_grad])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss_of_step().backward()
        optimiser.step()
        schedule.step()


def tensor(images):
    return torch.tensor(np.array(images)).permute(0, 3, 1, 2) / 127.5 - 1


def segmentation(run, train_folder, validation_folder):
    """The shipped scene network, tuned a little on whole spheres, against the labeller's labels."""

    def labelled(folder, labels):
        panoramas = PanoramaCache(Path(folder), labels, [])
        list(labelling.label(panoramas, range(len(panoramas.paths)), labels, "auto"))
        files = (
            labelling.label_path(labels, *pair, "labels") for pair in zip(panoramas.paths, panoramas.keys, strict=True)
        )
        truths = [
            cv2.resize(cv2.imread(str(file))[..., 0], (80, 40), interpolation=cv2.INTER_NEAREST_EXACT) for file in files
        ]
        return tensor([resize(read_panorama(path), 320, 160) for path in panoramas.paths]), torch.tensor(
            np.array(truths)
        ).long()

    def run_once(seed, *style):
        rng, network = np.random.default_rng(seed), build_network(load_recipe("scene"))
        load_exported_weights(network, "scene", shipped("scene"))
        network.backbone.requires_grad_(False)
        network = variant(network, *style)

        def logits(images):
            return network(images, torch.zeros_like(images[:, :1]))["logits"][:, :SURFACES]

        def loss():
            chosen, turn = rng.integers(len(images), size=2), int(rng.integers(80))
            found = logits(images[chosen].roll(4 * turn, 3))
            return nn.functional.cross_entropy(found, truths[chosen].roll(turn, 2), ignore_index=255)

        fit(network, loss, 120, 0.0004)
        with torch.no_grad():
            found = torch.cat([logits(image[None]).argmax(1) for image in held_out])

        def iou(columns):
            ours, theirs = found[..., columns], held_out_truths[..., columns]
            pairs = (((ours == n) & (theirs != 255), theirs == n) for n in range(SURFACES))
            return 100 * np.mean([float((a & b).sum() / (a | b).sum()) for a, b in pairs])

        return {"mIoU": iou(slice(None)), "edge mIoU": iou(list(range(-EDGE, EDGE)))}

    images, truths = labelled(train_folder, Path(run, "labels"))
    held_out, held_out_truths = labelled(validation_folder, Path(run, "validation-labels"))
    heading("Segmentation at 320×160", keys := ["mIoU", "edge mIoU"])
    for name, style in PADDINGS.items():
        row(name, [run_once(seed, *style) for seed in SEEDS], keys)


def detection(*paths):
    """Each person whom DETR finds clear of the edge is turned onto it, and looked for again."""
    width = 1024
    flat = conversion.load_detr(
        next(iter({store.fetch(*store.DETR[:2], name).parent for name in store.PUBLISHED_FILES}))
    )
    networks = {"zero padding": flat, "cylinder": cylindrical(flat)}

    @torch.no_grad()
    def people(network, band):
        """Scores, and boxes as left, top, right and bottom."""
        found = network(
            ((torch.tensor(band).permute(2, 0, 1) - conversion.IMAGENET_MEAN) / conversion.IMAGENET_SPREAD)[None]
        )
        middles, sizes = (found.pred_boxes[0].numpy().reshape(-1, 2, 2) * band.shape[1::-1]).swapaxes(0, 1)
        return found.logits.softmax(-1)[0, :, 1].numpy(), np.hstack([middles - sizes / 2, middles + sizes / 2])

    def overlap(a, b):
        shared = np.prod((np.minimum(a[..., 2:], b[2:]) - np.maximum(a[..., :2], b[:2])).clip(0), -1)
        return shared / (np.prod(a[..., 2:] - a[..., :2], -1) + np.prod(b[2:] - b[:2]) - shared)

    trials = {name: [] for name in networks}
    for path in paths:
        band = resize(read_panorama(Path(path)), width, width // 2)[128:416]
        scores, boxes = people(flat, band)
        clear = (scores > 0.95) & (boxes[:, 0] > 30) & (boxes[:, 2] < width - 30) & (boxes[:, 2] - boxes[:, 0] > 8)
        for box in boxes[clear][:3]:
            turned = np.roll(band, -(middle := round(box[::2].mean())), 1)
            halves = np.array([[0, box[1], box[2] - middle, box[3]], [width + box[0] - middle, box[1], width, box[3]]])
            for name, network in networks.items():
                scores, boxes_now = people(network, turned)
                best = [max(scores[overlap(boxes_now, half) > 0.4], default=0) for half in halves]
                trials[name].append({"found": max(best) > 0.5, "both halves": min(best) > 0.5, "score": max(best)})
    heading(f"{len(trials['cylinder'])} people on the edge", keys := ["found", "both halves", "score"])
    for name, rows in trials.items():
        row(name, [{key: np.mean([trial[key] for trial in rows]) for key in keys}], keys)


def box_room(rng, rays):
    """A picture and its exact depth: tiled planes of random colours, round a camera 1.5 m above the floor."""
    turn = rng.uniform(0, 2 * np.pi)
    x, y, z = rays[0] * np.cos(turn) + rays[2] * np.sin(turn), rays[1], rays[2] * np.cos(turn) - rays[0] * np.sin(turn)
    turned, walls = np.stack([x, y, z]), rng.uniform(1, 5, (3, 2))
    walls[1] = 1.5, rng.uniform(0.9, 2)
    hits = np.array(
        [
            np.where(axis > 0, far, near) / np.maximum(np.abs(axis), 1e-6)
            for axis, (near, far) in zip(turned, walls, strict=True)
        ]
    )
    depth, axis = hits.min(0), hits.argmin(0)
    plane = 2 * axis + (np.take_along_axis(turned, axis[None], 0)[0] > 0)
    tiles = np.sin(turned * depth * rng.uniform(2, 6, 6)[plane]).sum(0)
    colour = rng.uniform(60, 200, (6, 3))[plane] * (1 + 0.12 * tiles[..., None]) + rng.normal(0, 4, (*depth.shape, 3))
    return colour.clip(0, 255).astype(np.uint8), depth.astype(np.float32)


def depth_network():
    def block(inputs, outputs, stride=1, dilation=1):
        return nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation), nn.ReLU()

    blocks = block(3, 16, 2), block(16, 32, 2), block(32, 32), block(32, 32, 1, 2), block(32, 32, 1, 4), block(32, 32)
    return nn.Sequential(
        *(layer for pair in blocks for layer in pair), nn.Conv2d(32, 16, 3, padding=1), nn.PixelShuffle(4)
    )


def depth():
    rays = Equirect.whole(64).grid()

    def rooms(seed, count):
        rng = np.random.default_rng(seed)
        images, depths = zip(*(box_room(rng, rays) for _ in range(count)), strict=True)
        return tensor(images), torch.tensor(np.array(depths))

    def run_once(seed, *style):
        torch.manual_seed(seed)
        rng, network = np.random.default_rng(seed), variant(depth_network(), *style)

        def loss():
            chosen = rng.integers(len(images), size=16)
            return (network(images[chosen])[:, 0] - truths[chosen].log()).abs().mean()

        fit(network, loss, 1200, 0.006)
        found = network(held_out).detach()[:, 0].exp()
        return {
            "RMSE": float((found - held_out_truths).square().mean().sqrt()),
            "δ1": float(((found / held_out_truths).log().abs() < np.log(1.25)).float().mean()),
            "edge step": float((found[..., 0] - found[..., -1]).abs().mean()),
        }

    (images, truths), (held_out, held_out_truths) = rooms(1, 4000), rooms(2, 300)
    heading("Depth at 64×32, in metres", keys := ["RMSE", "δ1", "edge step"])
    for name, style in PADDINGS.items():
        row(name, [run_once(seed, *style) for seed in SEEDS], keys)
    print(f"\nThe true step at the edge is {(held_out_truths[..., 0] - held_out_truths[..., -1]).abs().mean():.3f}.")


if __name__ == "__main__":
    {"segmentation": segmentation, "detection": detection, "depth": depth}[sys.argv[1]](*sys.argv[2:])
