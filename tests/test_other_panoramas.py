"""HDR, dual fisheye, stereo, upright crosses and strips, untagged full turns, and levelling by the picture."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from judging import check_fill
from pictures import degrees_between, directions, error, files, load, noise, panorama, photo, ray, real, save, tag, tags

from pano_cli.projections import PROJECTIONS, Projection
from pano_cli.workflows import ConvertOptions, convert

TRUTH = real("courtyard")
NADIR = directions(1024)[..., 1] < -np.cos(np.radians(20))


def ffmpeg(filters, target):
    save("truth.png", TRUTH)
    subprocess.run(["ffmpeg", "-v", "error", "-i", "truth.png", "-vf", filters, target], check=True)
    return load(target)[..., :3]


def hdri():
    light = np.float32(real("sunrise") / 255) ** 2.2
    light[200:203, 500:503], light[0, 0] = 60000, -0.25
    return light


def test_a_tripod_comes_out_of_an_hdri_and_every_other_value_stays(pano):
    light = hdri()
    OpenEXR.File({}, {"RGB": np.ascontiguousarray(np.where(NADIR[..., None], np.float32(9), light))}).write("in.exr")
    pano("inpaint in.exr --nadir 20")
    result = OpenEXR.File("in_inpainted.exr").channels()["RGB"].pixels
    assert np.array_equal(result[~NADIR], light[~NADIR])
    check_fill(np.uint8(result.clip(0, 1) ** (1 / 2.2) * 255), real("sunrise"), NADIR, faintest=0.55)


def test_an_outpainted_hdri_has_its_one_sun(pano):
    (light := hdri())[0, 0] = 0
    known = np.abs(np.arange(1024) - 500) < 200
    tifffile.imwrite("in.tif", np.dstack([light, np.ones((512, 1)) * known]).astype(np.float32), photometric="rgb")
    pano("outpaint in.tif -o out.tif")
    result = tifffile.imread("out.tif")
    assert np.array_equal(result[:, known], light[:, known]) and result[:, ~known].max() < 1.1
    assert 0.4 < result[:, ~known].mean() / light[:, ~known].mean() < 2.5


def test_a_sun_keeps_its_energy_through_a_cube(pano):
    tifffile.imwrite("in.tif", light := hdri(), photometric="rgb")
    pano("convert in.tif --to cube -o cube.exr")
    pano("convert cube.exr --to erp -o back.tif")
    assert tifffile.imread("back.tif").sum() == pytest.approx(light.sum(), rel=0.05)


@pytest.mark.parametrize(("option", "slip"), [("--from-fov 200", 0), ("", 0), ("--from-fov 200", 3)])
def test_dual_fisheye_is_recognised_and_joined(pano, refusal, option, slip):
    pair = ffmpeg("v360=e:dfisheye:h_fov=200:v_fov=200:w=1200:h=600", "made.png")
    y, x = np.indices(pair.shape[:2])
    pair[:, 600:] = np.roll(pair[:, 600:], slip, 0)
    save("in.png", pair * (np.hypot(x % 600 - 299.5, y - 299.5) <= 300)[..., None])
    note = pano(f"convert in.png --to erp --size 1024 {option} -o out.png").err
    assert "200° across, from " + ("--from-fov" if option else "where they overlap; set it with --fov") in note
    result = load("out.png")
    if slip:
        pano(f"convert in.png --to erp --size 1024 {option} --interp nearest -o raw.png")
        steps = [
            np.abs(np.diff(image[150:360, 255:257].astype(int), axis=1)).mean() for image in (result, load("raw.png"))
        ]
        assert steps[0] < 0.7 * steps[1]
    else:
        assert error(result, TRUTH) < 5
    assert "join them first" in refusal("inpaint in.png --nadir 20")


@pytest.mark.parametrize("target", ["cube -o there.png", "cube --layout faces -o there", "tangent -o there"])
def test_stereo_stays_stereo_through_any_projection(pano, target):
    save("in.png", pair := np.vstack([TRUTH, np.roll(TRUTH, 4, 1)]))
    assert pano(f"convert in.png --json --to {target}").records[0]["stereo"]
    pano(f"convert {target.split()[-1]} --to erp -o back.png")
    assert error(load("back.png"), pair) < 3.5 and tags("back.png")["FullPanoHeightPixels"] == 1024


def test_both_eyes_get_one_repair_with_its_parallax(pano):
    hole = degrees_between(directions(1024), ray(40, -30)) < 9
    save("in.png", pair := np.vstack([real("sunrise"), np.roll(real("sunrise"), 4, 1)]))
    pano("inpaint in.png --region 40,-30,9 -o out.png")
    left, right = np.vsplit(load("out.png"), 2)
    assert np.array_equal(load("out.png")[~np.vstack([hole, hole])], pair[~np.vstack([hole, hole])])
    assert error(left[hole], pair[:512][hole]) > 4 and error(np.roll(left, 4, 1)[hole], right[hole]) < 1.5


def test_a_square_photo_is_not_stereo(pano):
    save("in.png", photo(300, 300))
    assert pano("info in.png --json").records[0].items() >= {"projection": "view", "stereo": False}.items()


@pytest.mark.parametrize("layout", ["cross", "cross-upright", "c1x6", "vertical"])
def test_upright_crosses_and_strips(pano, layout):
    right, left, up, down, front, back = np.hsplit(ffmpeg("v360=e:c6x1:w=1536:h=256", "strip.png"), 6)
    empty = 0 * up
    rows = {
        "c1x6": [[right], [left], [up], [down], [front], [back]],
        "vertical": [[front], [right], [back], [left], [up], [down]],
    }
    last = back[::-1, ::-1] if layout == "cross" else back
    cross = [[empty, up, empty], [left, front, right], [empty, down, empty], [empty, last, empty]]
    theirs = save("in.png", np.vstack([np.hstack(row) for row in rows.get(layout, cross)]))
    assert pano("convert in.png --to erp -o out.png --json").records[0]["from_layout"] == layout
    pano(f"convert truth.png --to cube --layout {layout} -o ours.png")
    assert error(load("out.png"), TRUTH) < 5 and error(load("ours.png"), theirs) < 4


def test_a_strip_whose_ends_join_goes_all_round(pano):
    save("whole.png", TRUTH[150:-150])
    save("part.png", TRUTH[150:-150, :800])
    pano("convert whole.png --to erp -o out.png")
    assert np.array_equal(load("out.png")[150:-150, :, :3], TRUTH[150:-150])
    assert "cylinder, 360.0°" in pano("convert whole.png --from cylinder --to erp").err
    assert pano("info part.png --json").records[0]["projection"] == "cylinder"


def test_a_generated_sphere_that_is_not_2_to_1(pano, refusal):
    save("in.png", stretched := cv2.resize(panorama(1024), (696, 376)))
    assert "--from erp" in refusal("inpaint in.png --nadir 30")
    pano("inpaint in.png --from erp --nadir 30 -o out.png")
    changed = (load("out.png") != stretched).any((1, 2))
    assert np.flatnonzero(changed)[0] == round(376 * 150 / 180)


def test_several_yaws_make_a_folder_of_views(pano, refusal):
    save("hall.png", panorama(1024))
    line = "convert hall.png --to view --yaw 0 --yaw 120 --yaw -120 --size 200 -o views"
    pano(line)
    assert files("views") == ["hall_000.png", "hall_001.png", "hall_002.png"]
    assert error(load("views/hall_002.png"), photo(200, 150, 90, yaw=-120)) < 6
    Path("views/hall_001.png").unlink()
    pano(f"{line} --skip-existing")
    assert len(files("views")) == 3 and "--to view" in refusal("convert hall.png --to erp --yaw 1 --yaw 2", status=2)
    save("views/hall_001.png", photo())
    assert "never replaced" in refusal(f"{line} --overwrite")


@pytest.mark.parametrize(("scene", "pitch", "roll"), [("courtyard", 12, -6), ("courtyard", -3, 14), ("made up", -8, 8)])
def test_upright_levels_by_the_picture(pano, scene, pitch, roll):
    save("level.png", panorama(1024) if scene == "made up" else real(scene))
    pano(f"convert level.png --to erp --pitch {pitch} --roll {roll} -o tilted.png")
    tag("tilted.png", GPano__PosePitchDegrees=0, GPano__PoseRollDegrees=0)
    tilt = pano("convert tilted.png --upright -o out.png --json").records[0]["tilt"]
    assert (tilt["pitch"], tilt["roll"]) == pytest.approx((pitch, roll), abs=1.5)
    assert tags("out.png")["PosePitchDegrees"] == 0


@pytest.mark.parametrize("spread", [0, 60])
def test_upright_turns_nothing_when_the_picture_cannot_tell(pano, spread):
    blotches = np.dstack([noise(directions(512), 9, seed) for seed in range(3)])
    save("in.png", pixels := np.uint8((120 + spread * blotches).clip(0, 255)))
    assert "not levelled" in pano("convert in.png --to erp --upright -o out.png").err
    assert np.array_equal(load("out.png"), pixels)


def test_a_projection_is_one_line_in_the_table(monkeypatch):
    monkeypatch.setitem(PROJECTIONS, "planet", Projection("Stereographic", 300, 1))
    monkeypatch.setattr(ConvertOptions, "__post_init__", lambda _: None)  # the names were listed on import
    save("in.png", truth := panorama(512))
    convert("in.png", "planet.png", ConvertOptions(to="planet", size=1500))
    convert("planet.png", "back.png", ConvertOptions(to="erp", size=512))
    assert error(load("back.png")[:, 150:362, :3], truth[:, 150:362]) < 5
