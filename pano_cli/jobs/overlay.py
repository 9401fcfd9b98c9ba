"""Laying a flat picture on the sphere."""

import cv2
import numpy as np

from pano_cli.jobs.convert import convert
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import colour_of, full_scale, has_alpha, quantise, to_depth, to_rgb8, with_alpha
from pano_cli.pixels.filters import dilate, distance_to, parts_holding
from pano_cli.pixels.light import LightCurve
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.resample import reproject, resize

ENLARGED = 1.2  # times the panorama's density
MOST_EDITED = 0.7  # the share of a view beyond which it is another picture
NOISE, SHIFT_SLACK, CHURN_SLACK = 2.5, 0.05, 0.2  # what saving does, in colour levels; and more for each level of edge
FEATHER = 3  # pixels round an edit


def edits_of(
    flat: np.ndarray, camera: Perspective, image: np.ndarray, chart: Equirect, lossy: bool
) -> np.ndarray | None:
    """If `flat` is mostly a view of the panorama, how much of each pixel was edited, from 0 to 1; otherwise None."""
    if camera.density > ENLARGED * chart.density:  # enlarged, so its finest detail is the enlarger's and no edit
        own = camera.scaled(chart.density / camera.density)
        edits = edits_of(resize(flat, own.width, own.height), own, image, chart, lossy=True)
        return None if edits is None else cv2.resize(edits, (camera.width, camera.height))
    pair = [colour_of(flat), colour_of(convert([image], Atlas.of(chart), Atlas.of(camera))[0])]
    if image.dtype == np.float32:
        pair = list(map(LightCurve(pair[1]).encoded, pair))
    now, before = (to_depth(pixels, np.float32) * 255 for pixels in pair)
    difference = now - before
    edited = np.abs(difference).max(2) > 1.01
    if lossy or edited.mean() > 0.5:  # saved lossily or resized, which alters every pixel a little, and edges more
        busy = cv2.dilate(cv2.blur(np.abs(cv2.Laplacian(to_rgb8(pair[1]), cv2.CV_32F)).max(2), (3, 3)), np.ones((7, 7)))
        shift = np.abs(np.atleast_3d(cv2.GaussianBlur(difference, (0, 0), 2))).max(2)
        churn = cv2.blur(np.abs(cv2.GaussianBlur(difference.mean(2), (0, 0), 0.6)), (5, 5))
        excess = np.maximum(shift / (NOISE + SHIFT_SLACK * busy), churn / (NOISE + CHURN_SLACK * busy))
        edited = parts_holding(excess > 0.9, excess > 1.8)
    if edited.mean() > MOST_EDITED:
        return None
    return np.clip(1 - (distance_to(edited) - 1) / FEATHER, 0, 1) * edited.any()


def overlay(image: np.ndarray, chart: Equirect, flat: np.ndarray, camera: Perspective, changed: np.ndarray) -> None:
    """In place, by `flat`'s alpha, marking what it alters in `changed`. Both have the same depth and colours."""
    coarse = chart.scaled(min(1, 512 / chart.width))
    reached = dilate(reproject(np.ones((8, 8), np.uint8), camera.resized(8, 8), coarse, "nearest").view(bool), 2)
    box = Box.around(reached) if reached.any() else Box(0, 0, coarse.height, coarse.width)
    scale = chart.width / coarse.width
    top, left = int(box.top * scale), int(box.left * scale)
    box = Box(top, left, round(box.height * scale), round(box.width * scale)).grown(1, chart.width, chart.height)
    laid = convert([with_alpha(flat)], Atlas.of(camera), Atlas.of(chart.crop(*box.rectangle)))[0]
    old, white = image[box.slices], np.float32(full_scale(laid.dtype))
    covered, alpha = laid[..., -1] > white / 128, laid[..., -1] / white
    beneath = (1 - alpha) * (old[..., -1] / white if has_alpha(image) else 1)
    working: type = np.uint8 if image.dtype == np.uint8 else np.float32  # for blendLinear, which adds 1e-5 to weights
    over: np.ndarray = colour_of(laid).astype(working)
    under: np.ndarray = colour_of(old).astype(working)
    mixed = cv2.blendLinear(over, under, 1e3 * alpha, 1e3 * beneath)
    mixed = np.dstack([mixed, (alpha + beneath) * white]) if has_alpha(image) else np.atleast_3d(mixed)
    np.copyto(old, mixed if mixed.dtype == old.dtype else quantise(mixed, old.dtype), where=covered[..., None])
    changed[box.slices] |= covered
