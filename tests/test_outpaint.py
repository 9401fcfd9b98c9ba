import cv2
import numpy as np
import pytest
from judging import check_fill
from pictures import (
    camera,
    contrast,
    degrees_between,
    directions,
    error,
    load,
    panorama,
    photo,
    ray,
    real,
    save,
    tag_crop,
    tags,
)


def check_sphere(path):
    """Sky overhead, ground underfoot, and nothing left unfilled."""
    sphere = load(path).astype(float)
    rows = len(sphere)
    assert sphere.shape == (rows, 2 * rows, 3) and sphere.max(2).min() > 0
    blueness = sphere[..., 2] - sphere[..., 0]
    assert (blueness[: rows // 5] > 20).mean() > 0.99 and (blueness[-rows // 3 :] < 0).mean() > 0.99
    return sphere


def test_a_photo_becomes_a_seamless_sphere(pano):
    save("in.png", photo())
    assert "75° across, from --fov" in pano("outpaint in.png --fov 75 --pitch 0").err
    sphere = check_sphere("in_outpainted.png")
    assert sphere.shape == (256, 512, 3)
    steps = np.abs(sphere - np.roll(sphere, 1, 1)).mean((0, 2))
    assert steps[0] < 1.5 * np.median(steps)
    assert steps[[202, 203, 309, 310]].max() < 2 * np.median(steps)  # the photo's sides
    assert np.abs(np.diff(sphere[[0, -1]], axis=1)).max() < 6  # the poles
    found = tags("in_outpainted.png")
    assert found["ProjectionType"] == "equirectangular" and "Algorithmic" in found["DigitalSourceType"]


@pytest.mark.parametrize(
    ("size", "fov", "yaw", "pitch"),
    [((400, 300), 30, 0, 5), ((400, 300), 120, 180, 0), ((300, 400), 50, -70, 15), ((480, 270), 80, 33, -10)],
)
def test_any_camera_lands_where_it_was_aimed(pano, size, fov, yaw, pitch):
    save("in.png", photo(*size, fov, yaw=yaw, pitch=pitch))
    pano(f"outpaint in.png --fov {fov} --yaw {yaw} --pitch {pitch} -o out.png")
    middle = degrees_between(directions(512), ray(yaw, pitch)) < fov / 4
    truth = cv2.resize(panorama(1024), (512, 256), interpolation=cv2.INTER_AREA)
    assert error(check_sphere("out.png")[middle], truth[middle]) < 4.5  # one pixel off gives twice that


@pytest.mark.parametrize("pitch", [-60, 60, 90])
def test_a_photo_without_a_horizon_still_fills_the_sphere(pano, pitch):
    save("in.png", photo(fov=50, pitch=pitch))
    pano(f"outpaint in.png --fov 50 --pitch {pitch} -o out.png")
    sphere, seen = load("out.png"), photo(fov=50, pitch=pitch)
    near = np.abs(degrees_between(directions(512), ray(0, pitch)) - 35) < 5
    assert sphere.max(2).min() > 0 and error(sphere[near].mean(0), seen.mean((0, 1))) < 20
    if pitch < 0:
        check_fill(sphere, cv2.resize(panorama(1024), (512, 256), interpolation=cv2.INTER_AREA), near, within=25)


@pytest.mark.parametrize("options", ["", "--generator-only"])
def test_a_real_photograph_grows_a_sky_and_a_ground_like_its_own(pano, options):
    save("whole.png", real("sunrise"))
    pano("convert whole.png --to view --yaw -75 --fov 80 --size 400 -o photo.png")
    pano(f"outpaint photo.png --yaw -75 --pitch 0 --size 1024 -o out.png {options}")
    rays = directions(1024)
    around = (np.abs(degrees_between(rays, ray(-75, 0)) - 70) < 20) & (np.abs(rays[..., 1]) < 0.6)
    check_fill(load("out.png"), real("sunrise"), around, within=35, textured=not options, faintest=0.35)


def test_a_partial_panorama_keeps_its_resolution(pano):
    save("in.jpg", panorama(2048)[100:], quality=95)
    tag_crop("in.jpg", 2048, 0, 100, 2048, 924)
    pano("outpaint in.jpg -o out.png")
    assert np.array_equal(check_sphere("out.png")[100:], load("in.jpg"))


def test_seeds_repeat_and_differ(pano):
    save("in.png", photo())
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        pano(f"outpaint in.png --seed {seed} -o {name}.png")
    assert np.array_equal(load("a.png"), load("b.png")) and error(load("a.png"), load("c.png")) > 3


def test_a_large_panorama_keeps_the_photos_detail_and_has_texture(pano):
    original = save("in.png", photo())
    pano("outpaint in.png --fov 75 --pitch 0 --size 2000 -o out.png")
    pano("convert out.png --to view --fov 75 --size 400 -o back.png")
    assert cv2.PSNR(load("back.png"), original) > 32
    behind = np.s_[520:800, :600]
    assert 0.7 < contrast(load("out.png"))[behind].mean() / contrast(panorama(2000))[behind].mean() < 1.6


@pytest.mark.parametrize("pitch", [-14, 0, 11])
def test_pitch_is_estimated(pano, pitch):
    rays = camera(480, 360, 70, pitch=pitch)
    posts = (np.degrees(np.arctan2(rays[..., 0], rays[..., 2])) % 17 < 2) & (np.abs(rays[..., 1] - 0.1) < 0.3)
    save("in.png", np.where(posts[..., None], np.uint8(40), photo(480, 360, 70, pitch=pitch)))
    assert pano("outpaint in.png --fov 70 --json").records[0]["photos"][0]["pitch"] == pytest.approx(pitch, abs=3)


@pytest.mark.parametrize("left", [128, 400])
def test_transparent_areas_are_filled_and_the_rest_is_kept(pano, left):
    known = np.roll(np.arange(512) < 256, left)[None].repeat(256, 0)
    save("in.png", np.dstack([panorama() * known[..., None], known * np.uint8(255)]))
    pano("outpaint in.png -o out.png")
    assert np.array_equal(check_sphere("out.png")[known], panorama()[known])


def test_a_gpano_crop_is_completed(pano):
    save("in.png", panorama()[70:180])
    tag_crop("in.png", 512, 0, 70, 512, 110)
    pano("outpaint in.png -o out.png")
    assert np.array_equal(check_sphere("out.png")[70:180], panorama()[70:180])
    assert tags("out.png")["CroppedAreaImageHeightPixels"] == 256


def test_a_ragged_sweep_is_neither_stretched_nor_bordered(pano):
    from pictures import landscape

    lon, rise = np.meshgrid((np.arange(1200) - 599.5) / 300, (149.5 - np.arange(300)) / 300)
    rays = np.dstack([np.sin(lon), rise, np.cos(lon)]) / np.hypot(1, rise)[..., None]
    save("in.jpg", landscape(rays) * (np.abs(rise) < 0.42 + 0.06 * np.sin(9 * lon))[..., None], quality=92)
    pano(f"outpaint in.jpg --fov {np.degrees(4)} --size 512 -o out.png")
    sphere = check_sphere("out.png")
    assert error(sphere[105:150, 110:400], panorama()[105:150, 110:400]) < 6
    assert sphere[:100].max(2).min() > 120


def test_photos_are_put_together_at_one_exposure(pano):
    save("a.png", photo(yaw=0))
    save("b.png", (photo(yaw=120) * 0.7).astype(np.uint8))
    pano("outpaint a.png b.png --together --fov 75 --pitch 0 --yaw 0 --yaw 120 -o out.png")
    sphere, truth = check_sphere("out.png"), panorama()
    gains = [sphere[95:160, x - 30 : x + 30].mean() / truth[95:160, x - 30 : x + 30].mean() for x in (256, 427)]
    assert gains[0] == pytest.approx(gains[1], rel=0.06)


@pytest.mark.parametrize("options", ["", "--generator-only"])
def test_grey_and_16_bits_are_kept(pano, options):
    save("in.png", photo()[..., 1].astype(np.uint16) * 257)
    pano(f"outpaint in.png --pitch 0 -o out.png {options}")
    sphere = load("out.png")
    assert (sphere.dtype, sphere.shape) == (np.uint16, (256, 512)) and 25000 < np.median(sphere) < 50000


def test_an_empty_picture_is_refused(refusal):
    save("in.png", np.zeros((64, 128, 4), np.uint8))
    assert "too little" in refusal("outpaint in.png")


@pytest.mark.parametrize(("fov", "pitch", "roll"), [(107, -36, 6), (118, 30, 37), (103, -75, 12)])
def test_a_wide_tilted_photo_that_is_not_as_described_still_fills_the_sphere(pano, fov, pitch, roll):
    save("in.png", cv2.resize(panorama(), (260, 340)))
    pano(f"outpaint in.png --fov {fov} --pitch {pitch} --roll {roll} -o out.png")
    sphere = load("out.png")
    behind = degrees_between(directions(512), ray(0, pitch)) > 90
    nearest = np.abs(sphere[behind][::97, None].astype(int) - load("in.png")[::4, ::4].reshape(-1, 3)).max(2).min(1)
    assert np.median(nearest) < 25 and sphere[behind].std(0).mean() > 12
    new_ground = (degrees_between(directions(512), ray(0, pitch)) > 65) & (directions(512)[..., 1] < -0.3)
    assert contrast(sphere)[new_ground].mean() > 3


def test_a_small_gap_of_sky_in_a_dark_wall(pano):
    pixels = photo()
    pixels[:150] = (np.random.default_rng(0).random((15, 40, 3)) * 90).repeat(10, 0).repeat(10, 1)
    pixels[:90, 190:225] = 110, 170, 240
    save("in.png", pixels)
    pano("outpaint in.png --fov 75 --pitch 0 -o out.png")
    assert load("out.png")[:20].mean() > pixels[:150, :150].mean()


def test_a_whole_sphere_is_said_to_need_nothing(pano):
    save("whole.png", panorama())
    assert "whole sphere already" in pano("outpaint whole.png").err
    assert np.array_equal(load("whole_outpainted.png"), panorama())
    save("gap.png", np.dstack([panorama(), np.uint8(255) * (directions(512)[..., 1] < 0.8)]))
    assert "already" not in pano("outpaint gap.png").err
