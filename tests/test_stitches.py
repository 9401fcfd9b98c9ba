"""Seams and cuts, made by moving each side of a known picture half-way."""

from functools import cache
from pathlib import Path

import cv2
import jpeglib
import numpy as np
import pytest
from pictures import degrees_between, directions, error, load, panorama, ray, real, save, tags

WIDTH = 768
TRUTH = panorama(WIDTH)
WIDE = 2160  # six pixels a degree
YAWS, PITCHES = np.meshgrid((np.arange(WIDE) + 0.5) / 6 - 180, 90 - (np.arange(WIDE // 2) + 0.5) / 6)


@cache
def street():
    return cv2.resize(real("courtyard"), (WIDE, WIDE // 2), interpolation=cv2.INTER_CUBIC)


def misstitched(truth, right_share, across, down):
    """`across` and `down` are the parallax, in degrees."""
    y, x = np.indices(truth.shape[:2], np.float32)
    sides = (
        cv2.remap(
            truth,
            np.float32(x + 6 * half * across),
            np.float32(y + 6 * half * down),
            cv2.INTER_CUBIC,
            None,
            cv2.BORDER_WRAP,
        )
        for half in (-0.5, 0.5)
    )
    share = np.float32(right_share).clip(0, 1)
    return cv2.blendLinear(*sides, 1 - share, share)


def planks():
    """Level boards of uneven widths and tones."""
    rng = np.random.default_rng(0)
    tones = rng.uniform(60, 200, (200, 3)).repeat(rng.integers(9, 25, 200), 0)[: WIDE // 2, None]
    return np.uint8(cv2.GaussianBlur(tones.repeat(WIDE, 1) + rng.normal(0, 4, (*YAWS.shape, 1)), (0, 0), 0.7))


@pytest.mark.parametrize(
    ("yaw", "fade", "option"), [(40, 0.01, "40.6"), (40, 0.01, "auto"), (40, 2, "40"), (180, 0.01, "180")]
)
def test_a_seams_sides_move_back_together(pano, yaw, fade, option):
    truth, apart = planks(), (YAWS - yaw + 180) % 360 - 180
    broken = save("in.png", misstitched(truth, apart / fade + 0.5, 0, 0.9 * (1 - np.abs(apart) / 10).clip(0)))
    (seam,) = pano(f"inpaint in.png --seam {option} -o out.png --json").records[0]["seams"]
    assert (seam["yaw"], seam["jump"], seam["step"]) == pytest.approx((yaw, 0.9, 0), abs=0.25)
    near, result = (np.abs(apart) < 4) & (np.abs(PITCHES) < 60), load("out.png")
    assert error(result[near], truth[near]) < 0.4 * error(broken[near], truth[near])
    assert np.array_equal(result[np.abs(apart) > 10], broken[np.abs(apart) > 10])


@pytest.mark.parametrize("slant", [0, 35, -25])
def test_a_short_cut_through_a_photograph_is_mended(pano, slant):
    truth, (sin, cos), x, y = street(), (f(np.radians(slant)) for f in (np.sin, np.cos)), YAWS + 20, PITCHES - 5
    jump = 1.2 * ((10 - np.hypot(x, y)) / 6).clip(0, 1)
    broken = save("in.png", misstitched(truth, 50 * (x * cos - y * sin + 0.3 * np.sin(y)), jump * sin, -jump * cos))
    cut = pano("inpaint in.png --mend=-19,4,7 -o out.png --json").records[0]["cuts"][0]
    near, result = np.hypot(x, y) < 4, load("out.png")
    assert cut["status"] == "mended" and error(result[near], truth[near]) < 0.65 * error(broken[near], truth[near])
    assert np.array_equal(result[np.hypot(x, y) > 25], broken[np.hypot(x, y) > 25])


def painted_line(jump):
    """On a plain floor, running toward the camera, and broken at a pitch of -30."""
    off = YAWS - np.tanh((PITCHES + 30) * 4) * jump / 2 * (1 - np.abs(PITCHES + 30) / 25).clip(0)
    off[PITCHES > -5] = 9
    return np.uint8(120 + np.clip((0.5 - np.abs(off)) * 6, 0, 1)[..., None] * (110, 60, -90))


def test_a_lone_line_that_jumps_far_is_joined_and_a_jpeg_keeps_its_other_blocks(pano):
    save("in.jpg", painted_line(4.5), quality=95)
    pano("inpaint in.jpg --mend 1,-29,4 -o out.jpg")
    middles = load("out.jpg")[660:780, :, 0].argmax(1)
    assert np.abs(np.diff(cv2.blur(middles.astype(np.float32), (1, 5)).ravel())).max() < 3
    rows, columns = np.nonzero((jpeglib.read_dct("in.jpg").Y != jpeglib.read_dct("out.jpg").Y).any((2, 3)))
    assert degrees_between(directions(WIDE)[rows * 8, columns * 8], ray(0, -30)).max() < 26
    assert "DigitalSourceType" in tags("out.jpg"), "so large a jump leaves a smear, which is filled"


def test_the_tint_that_a_broken_line_leaves_across_the_cut_is_washed_out(pano):
    stains = sum(np.exp(-((np.hypot(YAWS + way * 2, PITCHES + 30 + way * 1.5) / 1.5) ** 2)) for way in (-1, 1))
    line = painted_line(4)
    save("in.png", np.uint8(np.where(line[..., :1] > 120, line, line + stains[..., None] * (14, 4, -18))))
    pano("inpaint in.png --mend 0,-30,4 -o out.png")
    beside = (np.abs(YAWS) > 2.5) & (np.abs(PITCHES + 30) < 3.5)
    assert np.ptp(load("out.png")[beside], axis=1).max() < 9


def test_auto_leaves_what_may_be_real_and_says_how_to_mend_it(pano):
    save("in.png", broken := painted_line(3))
    (cut,) = pano("inpaint in.png --seam auto -o out.png --preview p.png --json").records[0]["cuts"]
    assert cut["status"] == "doubtful" and np.array_equal(load("out.png"), broken) and Path("p.png").exists()
    assert pano(f"inpaint in.png --mend={cut['mend']} --json").records[0]["cuts"][0]["status"] == "mended"


def test_auto_mends_a_step_in_the_sea(pano):
    level = 0.3 * np.tanh((YAWS - 50) * 1.5) * (1 - np.abs(YAWS - 50) / 60).clip(0)
    save("in.png", np.uint8(np.array([60, 120, 190]) + np.clip((PITCHES - level) * 5 + 0.5, 0, 1)[..., None] * 60))
    (cut,) = pano("inpaint in.png --seam auto -o out.png --json").records[0]["cuts"]
    rises = [np.ptp(load(name)[520:560, 1368:1392, 0].sum(0)) / 360 for name in ("in.png", "out.png")]
    assert (cut["status"], round(cut["yaw"])) == ("mended", 50) and rises[1] < 0.4 * rises[0]


def test_mend_says_when_it_finds_nothing(pano):
    save("in.png", whole := painted_line(0))
    assert "no cut found" in pano("inpaint in.png --mend 0,-30,5 -o out.png").err
    assert np.array_equal(load("out.png"), whole)


def test_a_soft_step_on_one_plain_wall_is_levelled_there(pano):
    wall = np.abs(PITCHES + 10) < 25
    step = 0.04 * np.tanh((YAWS + 90) * 1.5) * (1 - np.abs(YAWS + 90) / 10).clip(0)
    save("in.png", np.where(wall[..., None], np.uint8(170 * (1 + step))[..., None], planks()))
    pano("inpaint in.png --seam -90 -o out.png")
    assert np.ptp(load("out.png")[560:640, 500:580].mean((0, 2))) < 5 < 0.5 * np.ptp(load("in.png")[600, 500:580])


def test_ends_that_show_different_things_are_filled(pano):
    pixels = TRUTH.copy()
    pixels[220:300, -150:] //= 3
    save("in.png", pixels)
    pano("inpaint in.png --seam 180 -o out.png")
    assert error(*load("out.png")[230:290, [0, -1]].swapaxes(0, 1)) < 0.35 * error(
        *pixels[230:290, [0, -1]].swapaxes(0, 1)
    )


def with_gain(gains):
    return np.rint(TRUTH * np.asarray(gains)[:, None]).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("fade", [0.01, 2.5])
@pytest.mark.parametrize("option", ["--seam auto", "--seam 90 --seam -90"])
def test_the_step_between_two_lenses_is_levelled(pano, option, fade):
    yaws = (np.arange(WIDTH) + 0.5) / WIDTH * 360 - 180
    save("in.png", with_gain(1 - 0.12 * ((np.abs(yaws) - 90) / fade + 0.5).clip(0, 1)))
    seams = pano(f"inpaint in.png {option} -o out.png --json").records[0]["seams"]
    assert [seam["yaw"] for seam in seams] == pytest.approx([-90, 90], abs=1)
    gains = load("out.png").mean((0, 2)) / TRUTH.mean((0, 2))
    assert np.ptp(cv2.blur(gains[None], (5, 1))) < 0.2 * 0.12


def test_a_step_at_the_edge_is_found(pano):
    save("in.png", with_gain(np.linspace(0.87, 1, WIDTH)))
    assert "seam at yaw 180" in pano("inpaint in.png --seam auto -o out.png").err
    assert np.ptp(load("out.png").mean((0, 2)) / TRUTH.mean((0, 2))) < 0.2 * 0.13


@pytest.mark.parametrize("name", ["in.png", "in.jpg", "in.webp"])
def test_a_clean_panorama_is_left_exactly_as_it_was(pano, name):
    save(name, TRUTH)
    output = pano(f"inpaint {name} --seam auto").out.strip()
    assert np.array_equal(load(output), load(name)) and "DigitalSourceType" not in tags(output)


def test_a_thin_pole_is_no_step_in_exposure(pano):
    picture = street().copy()
    picture[:, 500:502] = picture[:, 500:502] * 0.7
    picture[:, 502:520] = picture[:, 502:520] * np.linspace(0.95, 1, 18)[:, None]
    save("in.png", picture)
    assert not pano("inpaint in.png --seam auto -o out.png --json").records[0]["seams"]
    assert np.array_equal(load("out.png"), picture)
