"""Masks as people save them, and holes of every odd shape."""

import cv2
import numpy as np
import pytest
from pictures import degrees_between, directions, load, panorama, ray, save, tag_crop
from PIL import Image

TRUTH = panorama(256)
HOLE = degrees_between(directions(256), ray(30, -30)) < 14
GREY = HOLE * np.uint8(255)
NOISE = np.random.default_rng(0).integers(0, 4, HOLE.shape, np.uint8)
SOLID = np.full_like(GREY, 255)
FRAME = (degrees_between(directions(256), ray(30, -30)) < 40) * np.uint8(255)
FORMS = {
    "red.png": np.dstack([GREY, 0 * GREY, 0 * GREY]),
    "deep.png": HOLE * np.uint16(65535),
    "ones.png": HOLE.astype(np.uint8),
    "soft.png": np.where(cv2.erode(GREY, np.ones((5, 5))), GREY, GREY // 20),
    "large.png": GREY.repeat(2, 0).repeat(2, 1),
    "lossy.jpg": GREY,
    "noisy-black.png": np.maximum(GREY, NOISE),
    "video-range.png": np.where(HOLE, 235, 16).astype(np.uint8),
    "faint-alpha.png": np.dstack([GREY] * 3 + [SOLID - 3]),
    "one-clear-pixel.png": np.dstack([GREY] * 3 + [np.where(np.indices(HOLE.shape).sum(0), SOLID, 0)]),
    "from-a-view.png": np.dstack([GREY] * 3 + [FRAME]),
    "unused-alpha.png": np.dstack([GREY] * 3 + [0 * GREY]),
    "painted.png": np.dstack([0 * GREY] * 3 + [GREY]),
    "painted-white.png": np.dstack([SOLID] * 3 + [GREY]),
    "painted-faintly.png": np.dstack([SOLID, 0 * GREY, 0 * GREY, GREY // 3]),
    "erased.png": np.dstack([TRUTH, 255 - GREY]),
    "erased-night.png": np.dstack([np.where(NOISE[..., None] > 2, TRUTH, 0), 255 - GREY]),
    "inverted.png --invert-mask": 255 - np.maximum(GREY, NOISE),
}


@pytest.mark.parametrize("form", [*FORMS, "palette.png"])
def test_every_form_of_a_mask_gives_the_same_result(pano, form):
    save("in.png", TRUTH)
    save("bits.png", HOLE)
    Image.open("bits.png").convert("P").save("palette.png")
    if form in FORMS:
        save(form.split()[0], FORMS[form])
    pano("inpaint in.png --mask bits.png -o expected.png --generator-only")
    pano(f"inpaint in.png --mask {form} -o out.png --generator-only")
    assert np.array_equal(load("out.png"), load("expected.png"))


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (0 * GREY, "empty"),
        (NOISE, "empty"),
        (SOLID, "--invert-mask"),
        (255 - GREY, "--invert-mask"),
        (np.where(HOLE[..., None], np.uint8(255), TRUTH), "--invert-mask"),
        (np.eye(64, dtype=bool), "not the shape"),
    ],
    ids=["black", "near-black", "white", "black on white", "painted on the photo", "square"],
)
def test_an_unusable_mask_is_explained(refusal, mask, cause):
    save("in.png", TRUTH)
    save("mask.png", mask)
    assert cause in refusal("inpaint in.png --mask mask.png")


@pytest.mark.parametrize(("alpha", "missing"), [(127, True), (128, False), (254, False)])
def test_transparent_means_the_same_to_every_command(pano, alpha, missing):
    save("in.png", np.dstack([np.where(HOLE[..., None], 0, TRUTH), np.where(HOLE, alpha, 255)]).astype(np.uint8))
    assert (pano("info in.png --json").records[0]["coverage"] < 1) == missing
    for command in ("inpaint", "outpaint"):
        pano(f"{command} in.png -o {command}.png")
        assert load(f"{command}.png")[HOLE, :3].any() == missing


@pytest.mark.parametrize("seed", range(12))
def test_no_masked_pixel_is_left_black_or_unfilled(pano, seed):
    rng, mask = np.random.default_rng(seed), np.zeros((512, 1024), np.uint8)
    for _ in range(8):
        x, y = int(rng.choice([0, 1023, rng.integers(1024)])), int(rng.choice([0, 3, 20, 505, rng.integers(512)]))
        reach = rng.choice([0, 2, 9, 60], 2)
        cv2.line(mask, (x, y), (x + int(reach[0]), y + int(reach[1])), 255, int(rng.choice([1, 3, 8, 14])))
    area = np.s_[:, :] if seed % 3 else np.s_[:400, 100:]
    save("mask.png", mask[area])
    save("in.png", np.where(mask, 0, 200).astype(np.uint8)[area])
    if not seed % 3:
        tag_crop("in.png", 1024, 100, 0, 924, 400)
    pano(f"inpaint in.png --mask mask.png -o out.png --via {['view', 'erp', 'cube', 'tangent'][seed % 4]}")
    assert np.abs(load("out.png").astype(int) - 200).max() < 12
