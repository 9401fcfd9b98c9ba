import json
import subprocess
from pathlib import Path

import cv2
import numpy as np
import py360convert
import pytest
from pictures import (
    as_colours,
    as_rays,
    camera,
    degrees_between,
    directions,
    error,
    load,
    panorama,
    photo,
    ray,
    save,
    tag,
    tag_crop,
    tags,
)

WIDTH = 512
PIXEL = 360 / WIDTH
SINGLE_LAYOUTS = ["dice", "horizon", "c6x1", "c3x2", "eac"]


@pytest.fixture
def sphere():
    return save("in.png", as_colours(directions(WIDTH)))


def pixels_off(path, rays):
    return degrees_between(as_rays(load(path)), rays) / PIXEL


@pytest.mark.parametrize("interp", ["linear", "cubic"])
@pytest.mark.parametrize(
    "target",
    [f"cube --layout {name} -o there.png" for name in SINGLE_LAYOUTS]
    + ["cube --layout faces -o there", "tangent -o there", "tangent --level 1 -o there", "tangent --level 2 -o there"],
)
def test_round_trips_are_exact(pano, sphere, target, interp):
    pano(f"convert in.png --interp {interp} --to {target}")
    pano(f"convert {target.split()[-1]} --interp {interp} --to erp -o back.png")
    off = pixels_off("back.png", directions(WIDTH))
    assert off.mean() <= 0.05 and off.max() <= 0.3


@pytest.mark.parametrize(("yaw", "pitch"), [(20, 10), (45, 35.3), (180, 0), (77, 88), (-135.2, -3)])
def test_a_dot_stays_put_over_ten_round_trips(pano, yaw, pitch):
    rays = directions(WIDTH)
    save("0.png", np.rint(60000 * np.exp(-((degrees_between(rays, ray(yaw, pitch)) / 4) ** 2))).astype(np.uint16))
    for trip in range(10):
        pano(f"convert {trip}.png --to cube -o cube{trip}.png")
        pano(f"convert cube{trip}.png --to erp -o {trip + 1}.png")
    centre = (rays * (load("10.png") * np.hypot(rays[..., 0], rays[..., 2]))[..., None]).sum((0, 1))
    assert degrees_between(centre, ray(yaw, pitch)) / PIXEL < 0.1


@pytest.mark.parametrize("layout", ["dice", "horizon"])
def test_layouts_agree_with_py360convert(pano, sphere, layout):
    theirs = save(
        "theirs.png", np.rint(py360convert.e2c(sphere.astype(np.float32), 128, cube_format=layout)).astype(np.uint16)
    )
    pano(f"convert in.png --to cube --layout {layout} -o ours.png")
    assert pixels_off("ours.png", as_rays(theirs)).max() < 1  # it samples the cube's edges, half a pixel further out
    assert pano("convert theirs.png --to erp -o back.png --json").records[0]["from_layout"] == layout
    assert pixels_off("back.png", directions(WIDTH)).max() < 1


@pytest.mark.parametrize(
    ("layout", "size"), [("c6x1", "768:h=128"), ("c3x2", "384:h=256"), ("eac", "384:h=256"), ("eac", "512:h=288")]
)
def test_layouts_agree_with_ffmpeg(pano, sphere, layout, size):
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "in.png", "-vf", f"v360=e:{layout}:w={size}", "theirs.png"], check=True
    )
    assert pano("convert theirs.png --to erp --size 512 -o back.png --json").records[0]["from_layout"] == layout
    assert np.percentile(pixels_off("back.png", directions(WIDTH)), 99) < 0.8
    pano(f"convert in.png --to cube --layout {layout} -o ours.png")
    if load("ours.png").shape == load("theirs.png").shape:
        assert np.percentile(pixels_off("ours.png", as_rays(load("theirs.png"))), 99) < 0.8


@pytest.mark.parametrize(
    "names", ["PX NX PY NY PZ NZ", "posx negx posy negy posz negz", "a_Right a_Left a_Top a_Bottom a_Front a_Back"]
)
def test_faces_are_read_by_their_usual_names(pano, names):
    Path("faces").mkdir()
    for name, aim in zip(names.split(), [(90, 0), (-90, 0), (0, 90), (0, -90), (0, 0), (180, 0)], strict=True):
        save(f"faces/{name}.png", as_colours(camera(128, 128, 90, *aim)))
    pano("convert faces --to erp")
    assert pixels_off("faces_erp.png", directions(WIDTH)).max() < 0.3


def test_the_manifest_is_enough_to_rebuild_each_camera(pano, sphere):
    pano("convert in.png --to tangent --level 1 -o tiles")
    manifest = json.loads(Path("tiles/pano.json").read_text())
    assert (manifest["format_version"], manifest["side"], len(manifest["tiles"])) == (1, 64, 80)
    for tile in manifest["tiles"]:
        assert pixels_off(f"tiles/{tile['file']}", camera(64, 64, tile["fov"], tile["yaw"], tile["pitch"])).max() < 0.2


@pytest.mark.parametrize("target", ["cube --layout faces", "tangent"])
def test_pieces_edited_elsewhere_rejoin_with_the_originals_metadata(pano, target):
    save("in.jpg", panorama(), quality=95)
    tag("in.jpg", Artist="A. Photographer", GPano__PoseHeadingDegrees=40)
    pano(f"convert in.jpg --to {target} -o pieces")
    for path in Path("pieces").glob("*.jpg"):
        save(path.with_name(f"{path.stem}_2x.png"), cv2.resize(load(path), None, fx=2, fy=2))
        path.unlink()
    pano("convert pieces --to erp -o back.jpg")
    found = tags("back.jpg")
    assert (found["Artist"], found["PoseHeadingDegrees"], found["FullPanoWidthPixels"]) == ("A. Photographer", 40, 1024)
    assert error(load("back.jpg"), panorama(1024)) < 6


def test_a_missing_face_is_named(pano, refusal, sphere):
    pano("convert in.png --to cube --layout faces -o faces")
    Path("faces/ny.png").unlink()
    assert "ny is missing" in refusal("convert faces --to erp")


def test_overwriting_a_set_leaves_none_of_the_old_one(pano, refusal, sphere):
    pano("convert in.png --to tangent --level 1 -o tiles")
    Path("tiles/notes.txt").write_text("mine")
    assert "exists" in refusal("convert in.png --to tangent -o tiles")
    pano("convert in.png --to tangent --format tif -o tiles --overwrite")
    assert sorted(path.suffix for path in Path("tiles").iterdir()) == [".json", *[".tif"] * 20, ".txt"]


def test_test_cards_need_their_layout_said(pano, refusal):
    save("strip.png", np.random.default_rng(0).integers(0, 255, (1, 6, 3), np.uint8).repeat(64, 0).repeat(64, 1))
    assert "--from-layout horizon or c6x1" in refusal("convert strip.png --to erp")
    pano("convert strip.png --to erp --from-layout c6x1 -o out.png")
    assert (load("out.png")[64, 128] == load("strip.png")[32, 4 * 64 + 32]).all()


@pytest.mark.parametrize("size", [(400, 300), (450, 300), (480, 270)])
def test_a_photo_with_a_cubes_shape_is_a_photo(pano, size):
    save("photo.png", photo(*size))
    assert pano("info photo.png --json").records[0]["projection"] == "view"


def test_a_view_is_cut_and_laid_back_where_it_was(pano, sphere):
    pano("convert in.png --to view --yaw 170 --pitch -50 --fov 80 --size 200 -o view.png")
    assert pixels_off("view.png", camera(200, 150, 80, 170, -50)).max() < 0.2
    pano("convert view.png --to erp --yaw 170 --pitch -50 --size 512 -o back.png")
    seen = load("back.png")[..., 3] == 65535
    assert 0.05 < seen.mean() < 0.3 and pixels_off("back.png", directions(WIDTH))[seen].max() < 0.6


def test_roll_turns_the_camera_clockwise(pano, sphere):
    pano("convert in.png --to view --roll 90 --size 100 --height 100 -o view.png")
    assert pixels_off("view.png", np.rot90(camera(100, 100, 90))).max() < 0.3


def test_a_yaw_of_whole_pixels_is_lossless(pano):
    pixels = save("in.png", np.random.default_rng(0).integers(0, 255, (180, 360, 4), np.uint8))
    pano("convert in.png --to erp --yaw -37 -o out.png")
    assert np.array_equal(load("out.png"), np.roll(pixels, 37, 1))


def test_nearest_invents_no_value(pano):
    save("in.png", np.random.default_rng(0).choice(np.uint8([0, 70, 255]), (64, 128)))
    for interp in ("nearest", "linear"):
        pano(f"convert in.png --to erp --pitch 20 --size 90 --interp {interp} -o {interp}.png")
    assert set(load("nearest.png").flat) == {0, 70, 255} and len(set(load("linear.png").flat)) > 50


def test_from_fov_is_the_photos_and_fov_the_views(pano):
    save("wide.png", as_colours(camera(300, 200, 110)))
    pano("convert wide.png --to view --from-fov 110 --fov 40 --yaw 20 --size 100 -o narrow.png")
    assert pixels_off("narrow.png", camera(100, 75, 40, 20)).max() < 0.2


def test_no_sky_appears_in_the_floor(pano):
    save("in.png", ((directions(WIDTH)[..., 1] > 0) * 255).astype(np.uint8))
    pano("convert in.png --to view --pitch -90 --fov 5 --size 200 -o floor.png")
    assert load("floor.png").max() == 0


def test_upright_levels_and_turning_keeps_the_pose_true(pano, sphere):
    tag("in.png", GPano__PoseHeadingDegrees=30, GPano__PosePitchDegrees=0, GPano__PoseRollDegrees=0)
    pano("convert in.png --to erp --yaw 50 --pitch 20 --roll -10 -o tilted.png")
    pose = [tags("tilted.png")[f"Pose{angle}Degrees"] for angle in ("Heading", "Pitch", "Roll")]
    assert pose == pytest.approx([80, 20, -10])
    pano("convert tilted.png --to erp --upright --yaw -50 -o level.png")
    assert [tags("level.png")[f"Pose{angle}Degrees"] for angle in ("Heading", "Pitch", "Roll")] == [30, 0, 0]
    assert pixels_off("level.png", directions(WIDTH)).max() < 0.3


@pytest.mark.parametrize("stale", [1, 3])
@pytest.mark.parametrize("left", [40, 400])
def test_a_partial_panorama_lands_where_its_crop_says(pano, sphere, left, stale):
    save("part.png", np.roll(sphere, -left, 1)[50:170, :200])
    tag_crop("part.png", *(stale * number for number in (WIDTH, left, 50, 200, 120)))
    pano("convert part.png --to erp -o whole.png")
    expected = np.zeros((256, 512), bool)
    expected[50:170, :200] = True
    assert np.array_equal(seen := load("whole.png")[..., 3] > 0, np.roll(expected, left, 1))
    assert pixels_off("whole.png", directions(WIDTH))[seen].max() < 0.05


@pytest.mark.parametrize(
    "target", ["erp --size 300", "erp --size 250 --pitch 30", "cube --layout c3x2 --size 50", "view --size 70"]
)
def test_shrinking_does_not_alias(pano, target):
    save("in.png", (np.indices((1024, 2048)).sum(0) % 2 * 255).astype(np.uint8))
    pano(f"convert in.png --to {target} -o out.png")
    assert np.abs(load("out.png") - 127.5).max() < 12


def test_colour_under_transparency_does_not_bleed(pano):
    pixels = np.where(directions(WIDTH)[..., :1] > 0.3, (0, 200, 0, 255), (255, 0, 255, 0)).astype(np.uint8)
    save("in.png", pixels)
    pano("convert in.png --to erp --pitch 33 -o out.png")
    result = load("out.png")
    assert np.abs(result[result[..., 3] > 8, :3] - np.array([0, 200, 0])).max() <= 20
    assert (result[..., 3] > 127).mean() > 0.2


def test_radiance_stays_float(pano):
    save("in.hdr", np.exp(6 * directions(WIDTH)[..., 1:2]).repeat(3, 2).astype(np.float32))
    pano("convert in.hdr --to cube -o cube.tif")
    pano("convert cube.tif --to erp -o back.hdr")
    np.testing.assert_allclose(load("back.hdr"), load("in.hdr"), rtol=0.03)


def test_a_side_past_opencvs_limit_gets_a_message(refusal):
    save("wide.png", np.zeros((20, 33000), np.uint8))
    assert "32760" in refusal("convert wide.png --to erp --fov 360 --size 24000 --format jpg")


def test_turning_or_resizing_needs_no_projection_named(pano, refusal):
    truth = save("in.png", panorama(128))
    pano("convert in.png --yaw 90 -o turned.png")
    assert np.array_equal(load("turned.png"), np.roll(truth, -32, 1))
    assert "say what to make" in refusal("convert in.png", status=2)


def test_a_note_names_the_option_that_sets_the_source_s_field_of_view(pano):
    save("photo.png", panorama(256)[:, :170])
    assert "from the default; set it with --fov" in pano("convert photo.png --to erp").err
    assert "from the default; set it with --from-fov" in pano("convert photo.png --to view").err
    assert "50.0° across, from --from-fov" in pano("convert photo.png --to view --from-fov 50 -o other.png").err
    assert pano("info photo.png --json").records[0]["fov_basis"] == "the default"
