from pathlib import Path

import cv2
import jpeglib
import numpy as np
import pytest
from pictures import degrees_between, directions, error, load, ray, real, save
from PIL import Image

TRUTH = real("courtyard")


def off_axis(yaw, pitch):
    return degrees_between(directions(1024), ray(yaw, pitch))


@pytest.mark.parametrize(("format", "zoom"), [("png", 1), ("jpg", 1), ("png", 2)])
def test_only_what_was_edited_goes_back(pano, format, zoom):
    save("in.png", TRUTH)
    pano(f"convert in.png --to view --yaw 175 --pitch -20 --roll 10 --fov 80 -o view.{format}")
    if zoom == 1:
        assert pano(f"overlay in.png --image view.{format} --json").records[0]["changed_pixels"] == 0
    view, xmp = (
        cv2.resize(load(f"view.{format}"), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC),
        Image.open(f"view.{format}").info["xmp"],
    )
    cv2.circle(view, (view.shape[1] // 2, len(view) // 2), 12 * zoom, (255, 0, 255), -1)
    save("edited.jpg" if format == "jpg" else "edited.webp", view, xmp=xmp, quality=92, lossless=True)
    pano("overlay in.png -o out.png --image", next(Path().glob("edited.*")))
    result, apart = load("out.png"), off_axis(175, -20)
    assert np.array_equal(result[apart > 13], TRUTH[apart > 13])
    assert error(result[apart < 3.5], (255, 0, 255)) < 6


def test_a_logo_lies_at_the_nadir_by_its_alpha_across_a_folder(pano):
    Path("shoot").mkdir()
    save("shoot/a.jpg", TRUTH, quality=92)
    save("shoot/b.png", TRUTH.astype(np.uint16) * 257)
    logo = cv2.circle(np.zeros((300, 300, 4), np.uint8), (150, 150), 149, (0, 0, 250, 255), -1)
    logo[:150, :, :3], logo[150:, :, 3] = (250, 0, 0), logo[150:, :, 3] // 2
    save("shoot/logo.png", logo)
    pano("overlay shoot --image shoot/logo.png --pitch -90 --fov 40 -o out")
    result, ahead, behind = load("out/b.png") / 257, off_axis(0, -80) < 7, off_axis(180, -80) < 7
    assert error(result[ahead], (250, 0, 0)) < 1 and error(result[behind], TRUTH[behind] / 2 + (0, 0, 125)) < 1.5
    assert np.array_equal(result[off_axis(0, -90) > 20.6], TRUTH[off_axis(0, -90) > 20.6])
    assert np.array_equal(*(jpeglib.read_dct(f"{folder}/a.jpg").Y[:56] for folder in ("shoot", "out")))


def test_a_picture_that_says_nothing_needs_a_place(refusal):
    save("in.png", TRUTH)
    save("flat.png", TRUTH[:50, :60])
    assert "--pitch -90" in refusal("overlay in.png --image flat.png")
    assert "not a panorama" in refusal("overlay flat.png --image in.png --pitch 0")
