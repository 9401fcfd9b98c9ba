"""Kinds of surface: a view's pixels, grouped by their light, hue and texture."""

import cv2
import numpy as np

from pano_cli.jobs.inpaint.guide import Guide

KINDS, SAMPLES_EACH, ROUNDS = 32, 64, 3
LIGHT, HUE, TEXTURE = 0.2, 0.05, 8  # differences that tell two kinds apart: logs of colour, and levels of texture
BLACK = 20  # added before a log


def kinds_of(guide: Guide, areas: list[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's kind, and [kind, kind] of how alike they are. The areas, as flat indices, count equally."""
    logs = np.log(cv2.GaussianBlur(guide.colour, (0, 0), 1).clip(0) + BLACK)
    light = cv2.transform(logs, np.full((1, 3), 1 / 3))[..., None]
    features = np.dstack([light / LIGHT, (logs - light) / HUE, guide.texture / TEXTURE]).reshape(light.size, -1)
    count = KINDS * SAMPLES_EACH // len(areas)
    samples = features[np.concatenate([rng.choice(area, count) for area in areas])]
    centres = samples[::SAMPLES_EACH]
    for _ in range(ROUNDS):  # k-means; OpenCV's own would not follow the seed
        members = np.eye(KINDS, dtype=np.float32)[_nearest(samples, centres)]
        centres = (members.T @ samples + centres) / (members.sum(0)[:, None] + 1)
    likeness = np.exp(-((centres[:, None] - centres) ** 2).sum(2) / 2)
    return _nearest(features, centres).reshape(light.shape[:2]), likeness


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = points @ centres.T
    closeness -= (centres**2).sum(1) / 2
    return closeness.argmax(1)
