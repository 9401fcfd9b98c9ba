"""Outpainting of rooms, roads and tilted photos, against scenes that are known exactly."""

import cv2
import numpy as np
import pytest
import tifffile
from pictures import (
    camera,
    contrast,
    degrees_between,
    directions,
    error,
    landscape,
    load,
    noise,
    photo,
    ray,
    real,
    save,
)

from pano_cli.jobs.find.classes import CEILING, GROUND
from pano_cli.jobs.outpaint.forecast import GRID, PITCHES, RAYS, predict_forecast
from pano_cli.jobs.outpaint.layout import find_layout
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.jobs.outpaint.one_offs import belief_from, landmarks_in, subjects_in
from pano_cli.jobs.outpaint.room import find_room
from pano_cli.jobs.outpaint.shadows import lengthen_shadows
from pano_cli.jobs.outpaint.stretching import meet_ground
from pano_cli.sphere.charts import Perspective


def rolled(rays, degrees):
    """What a level camera sees when it is turned clockwise."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return rays @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


@pytest.mark.parametrize("roll", [-7, 0, 5])
def test_roll_is_estimated_from_upright_lines(pano, roll):
    rays = rolled(camera(480, 360, 70), roll)
    posts = (bearings(rays)[0] % 17 < 2) & (np.abs(rays[..., 1] - 0.1) < 0.3)
    save("in.png", np.where(posts[..., None], np.uint8(40), landscape(rays)))
    assert pano("outpaint in.png --fov 70 --json").records[0]["photos"][0]["roll"] == pytest.approx(roll, abs=1)
    assert pano("outpaint in.png --fov 70 --pitch 0 --json -o level.png").records[0]["photos"][0]["roll"] == 0


def test_a_view_that_was_cut_from_a_sphere_goes_back_at_its_own_pitch(pano):
    save("whole.png", real("sunrise"))
    pano("convert whole.png --to view --pitch -80 --roll 10 --size 200 -o view.png")
    (placed,) = pano("outpaint view.png --json").records[0]["photos"]
    assert (placed["pitch"], placed["roll"]) == pytest.approx((-80, 10))


@pytest.mark.parametrize(("bearing", "fov"), [(5, 75), (25, 75), (-34, 75), (60, 130)])
def test_a_road_runs_under_the_camera_and_behind_it_and_nowhere_else(pano, bearing, fov):
    def scene(rays):
        on_road = (np.abs(rays @ ray(90 + bearing, 0)) < -0.7 * rays[..., 1])[..., None]
        rough = noise(rays / np.maximum(-rays[..., 1:2], 0.05), 15)[..., None]  # smaller with distance, as on ground
        grass = np.where(rays[..., 1:2] < 0, (70, 120, 40) + 10 * rough, landscape(rays))
        return np.where(on_road, 140 + 8 * rough, grass).astype(np.uint8), on_road[..., 0]

    save("in.png", scene(camera(480, 360, fov))[0])
    pano(f"outpaint in.png --fov {fov} --pitch 0 -o out.png")
    rays, grey = directions(512), np.ptp(load("out.png"), axis=2) < 25
    low = rays[..., 1] < -0.15
    assert (grey == scene(rays)[1])[low].mean() > 0.93


@pytest.mark.parametrize(("light", "seed"), [(1, 0), (1, 1), (0.25, 0), (0.25, 2)])
def test_a_shore_that_crosses_the_view_goes_round_without_a_step_and_the_sea_stays_beyond_it(pano, light, seed):
    rays = camera(640, 480, 70)
    rough = noise(rays / np.maximum(-rays[..., 1:2], 0.05), 12)[..., None]
    is_sand = (rays @ ray(-20, 0) < -5 * rays[..., 1])[..., None]
    ground = np.where(is_sand, (150, 125, 95), (95, 125, 150)) + 8 * rough
    save("in.png", np.uint8(light * np.where(rays[..., 1:2] < 0, ground, (170, 200, 240))))
    pano(f"outpaint in.png --fov 70 --pitch 0 --size 1024 --seed {seed} -o out.png")
    red, _, blue = np.moveaxis(cv2.blur(load("out.png"), (3, 3))[256:], -1, 0)
    depths = (blue > red).sum(0) * 360 / 1024
    assert np.abs(depths - np.roll(depths, 4)).max() < 1.8
    assert depths.min() > 5 and not (blue > red)[90:].any()


def test_a_shore_is_met_by_its_hue_though_the_light_differs_and_the_photo_has_a_foot():
    def beach(shore, light):
        colours = np.where(PITCHES[..., None] > -shore, (30, 34, 38), (38, 34, 30)) * light[..., None]
        return np.dstack([np.where(PITCHES[..., None] > 0, 200, colours), PITCHES > -30]).repeat(GRID.width, 1)

    own, laid = beach(15, np.exp(PITCHES / 15) * 2.5).astype(np.float32), beach(10, np.ones_like(PITCHES))[:, 100:140]
    laid[..., -1] *= (np.arange(40) < 4) | (np.arange(40) < 18) & (PITCHES < -24)
    rays = RAYS[:, :, 100:140]
    stretch = meet_ground(rays, np.eye(3), laid, own)[1, 80, 2] / rays[1, 80, 2]
    assert stretch == pytest.approx(1.5, abs=0.15)


def test_a_fence_runs_on_beside_the_camera(pano):
    def scene(rays):
        heights = rays[..., 1] / np.maximum(rays @ ray(-65, 0), 1e-3)
        on_rail = np.abs(heights[..., None] - (-0.25, -0.45, -0.65, -0.85)).min(-1) < 0.012
        ground = (70, 120, 40) + 25 * noise(rays / np.maximum(-rays[..., 1:2], 0.05), 4)[..., None]
        behind = np.where(rays[..., 1:2] < 0, ground, landscape(rays))
        return np.where(on_rail[..., None], 240, behind).astype(np.uint8), on_rail

    save("in.png", scene(camera(960, 720, 75))[0])
    pano("outpaint in.png --fov 75 --pitch 0 --size 1024 -o out.png")
    rays, white = directions(1024), load("out.png")[..., 2] > 150
    beside = (rays @ ray(-65, 0) > 0.6) & (rays[..., 2] < 0.6) & (rays[..., 1] < -0.12)
    near_a_rail = cv2.dilate(scene(rays)[1].view(np.uint8), np.ones((7, 7))) > 0
    assert white[beside].mean() > 0.03
    assert near_a_rail[beside & white].mean() > 0.9


@pytest.mark.parametrize(("yaw", "ahead", "right"), [(-30, 4.0, 2.5), (-40, 2.5, 3.5)])
def test_a_rooms_walls_are_found_where_they_are(yaw, ahead, right):
    def room(rays):
        """Each ray's height where it meets a wall, with the floor at -1 and the ceiling at 0.8."""
        return rays[..., 1] / np.maximum(rays @ ray(yaw, 0) / ahead, rays @ ray(yaw + 90, 0) / right).clip(1e-3)

    heights = room(camera(640, 480, 80))
    pixels = np.uint8(60 + 60 * (np.digitize(heights, (-1, -0.85, -0.4, 0.6, 0.8)) % 3))[..., None].repeat(3, 2)
    taken, heights = Photo(pixels, Perspective(640, 480, 80)), room(directions(GRID.width))
    classes = np.dstack([0 * heights, heights > 0.8, heights < -1, np.abs(heights + 0.1) <= 0.9, 0 * heights])
    found = find_room(taken.lines(), classes.astype(np.float32), lay_out([taken], GRID)[1], is_street=False)
    assert found.yaw == pytest.approx(yaw, abs=1) and found.ceiling == pytest.approx(0.8, rel=0.2)
    assert found.distances[:2] == pytest.approx([ahead, right], rel=0.2)


def test_a_tower_stands_once(pano):
    rays = camera(480, 360, 70)
    yaws, heights = bearings(rays)[0], rays[..., 1]
    tower = ((np.abs(yaws - 8) < 3) & (heights > -0.02) & (heights < 0.3))[..., None]
    save("in.png", np.where(tower, np.uint8([90, 25, 25]), landscape(rays)))
    pano("outpaint in.png --fov 70 --pitch 0 -o out.png")
    red, _, blue = load("out.png")[105:112].mean(0).T
    assert set(np.flatnonzero(red > blue)) <= set(range(258, 277)) and red[267] > blue[267]


def bearings(rays):
    """Yaws in degrees, and the tangents of pitches."""
    return np.degrees(np.arctan2(rays[..., 0], rays[..., 2])), rays[..., 1] / np.hypot(rays[..., 0], rays[..., 2])


def with_brick(rays, shape):
    return np.where((shape & (rays[..., 1] > -0.02))[..., None], np.uint8([110, 40, 30]), landscape(rays))


def brick_in(path):
    red, green, _ = np.moveaxis(load(path).astype(int), -1, 0)
    return (red > 1.8 * green) & (directions(red.shape[1])[..., 1] > 0.15)


@pytest.mark.parametrize("pitch", [0, 12])
def test_a_tower_that_leaves_the_frame_goes_on_upright_and_ends(pano, pitch):
    rays = camera(480, 360, 70, pitch=pitch)
    save("in.png", with_brick(rays, np.abs(bearings(rays)[0] - 16) < 4))
    pano(f"outpaint in.png --fov 70 --pitch {pitch} --size 1024 -o out.png")
    yaws, slopes = bearings(directions(1024))
    brick, over = brick_in("out.png"), np.degrees(np.arctan(slopes)) - (27 + pitch)
    assert brick[(np.abs(yaws - 16) < 3) & (over > 0) & (over < 4.5)].mean() > 0.98
    assert not brick[(np.abs(yaws - 16) > 5) | (over > 12)].any()


@pytest.mark.parametrize(("side", "pitch"), [(-1, 0), (1, 0), (1, 10)])
def test_a_peak_that_the_frame_halves_is_whole_and_stands_on_the_ground(pano, side, pitch):
    def peak(rays):
        yaws, slopes = bearings(rays)
        return slopes < 0.3 - np.abs(yaws - 35 * side) / 40

    save("in.png", with_brick(rays := camera(480, 360, 70, pitch=pitch), peak(rays)))
    pano(f"outpaint in.png --fov 70 --pitch {pitch} --size 1024 -o out.png")
    rays, (red, green, _) = directions(1024), np.moveaxis(load("out.png").astype(int), -1, 0)
    beyond = (np.abs(bearings(rays)[0] - 44 * side) < 8) & (rays[..., 1] > 0.01)
    found, true = (red > 1.8 * green)[beyond], peak(rays)[beyond]
    assert (found & true).sum() > 0.7 * (found | true).sum()


def test_a_telephoto_views_copies_keep_its_detail_in_a_small_sphere(pano):
    rays = camera(800, 600, 70)
    grain = np.random.default_rng(0).normal(0, 20, (300, 400, 1)).repeat(2, 0).repeat(2, 1)
    save("in.png", (landscape(rays) + grain * (rays[..., 1:2] < 0)).clip(0, 255).astype(np.uint8))
    for fov in (10, 70):
        pano(f"outpaint in.png --fov {fov} --pitch 0 --size 1024 -o {fov}.png")
    narrow, wide = (contrast(load(f"{fov}.png"))[265:295, :400].mean() for fov in (10, 70))
    assert narrow > 0.5 * wide


@pytest.mark.parametrize(("rows", "is_taken"), [(slice(20, 80), False), (slice(130, 190), True)], ids=["sun", "people"])
def test_a_doubtful_subject_is_taken_in_a_crowd_but_not_under_a_large_sun(rows, is_taken):
    sky, belief = np.float32(np.indices((200, 288))[0] < 100), np.zeros((200, 288), np.float32)
    belief[rows, 20:100], belief[140:170, 200:230] = 0.9, 0.3
    assert subjects_in(belief, sky, sky < 0, sky < 0)[155, 215] == is_taken


def test_a_subject_that_only_the_smallest_view_sees_is_left():
    near, broad = np.zeros((2, 200, 288), np.float32)
    broad[100:150, :80] = broad[50:190, 150:250] = near[60:80, 190:210] = 0.9
    belief = belief_from(near, broad)
    assert belief[:, :100].max() == 0 and belief[50:190, 150:250].min() > 0.8


def test_a_lamp_post_does_not_turn_a_clear_sky_into_a_wall(pano):
    rays = camera(480, 360, 70)
    heights = rays[..., 1:2]
    sea = (30, 90, 130) + 4 * noise(rays / np.maximum(-heights, 0.05), 12)[..., None]
    scene = np.where(heights > 0, (150, 195, 230) - heights * (170, 110, 40), sea)
    scene[:260, 330:335] = 30
    save("in.png", scene.clip(0, 255).astype(np.uint8))
    pano("outpaint in.png --fov 70 --pitch 0 --size 1024 -o out.png")
    sky = cv2.blur(load("out.png")[60:235].astype(np.float32), (3, 3))
    assert np.abs(np.diff(np.delete(sky, np.s_[530:580], 1), axis=0)).max() < 4
    assert np.delete(sky, np.s_[530:580], 1)[..., 2].min() > 120  # the post stands once


def test_a_photo_gives_one_sphere_however_its_alpha_is_stored_and_may_be_grey(pano):
    rgb = with_brick(rays := camera(400, 300, 70), np.abs(bearings(rays)[0] - 16) < 4)
    gap = (np.indices(rgb.shape[:2]).sum(0) < 120)[..., None]
    pictures = {"rgb": rgb, "opaque": np.dstack([rgb, np.full_like(gap, 255, np.uint8)]), "grey": rgb[..., 2]}
    pictures |= {f"over{under}": np.uint8(np.dstack([np.where(gap, under, rgb), 255 * ~gap])) for under in (0, 220)}
    for name, pixels in pictures.items():
        save(f"{name}.png", pixels)
    pano("outpaint . --fov 70 --pitch 0 -o out")
    assert np.array_equal(load("out/rgb.png"), load("out/opaque.png"))
    assert error(load("out/over0.png"), load("out/over220.png")) < 0.5
    assert load("out/grey.png")[86:88, 277:281].max() < 50  # the tower, over the frame


def test_a_gable_that_leaves_the_frame_comes_to_its_point(pano):
    def gable(rays):
        return (rays[..., 1] + 1.5 * np.abs(rays[..., 0]) < 0.64 * rays[..., 2]) & (np.abs(bearings(rays)[0]) < 9)

    save("in.png", with_brick(rays := camera(480, 360, 70), gable(rays)))
    pano("outpaint in.png --fov 70 --pitch 0 --size 1024 -o out.png")
    over_frame = np.s_[:178, 400:624]
    found, true = brick_in("out.png")[over_frame], gable(directions(1024))[over_frame]
    assert (found & true).sum() > 0.7 * (found | true).sum()


def test_a_photo_straight_up_at_a_tiled_ceiling(pano):
    y, x = np.indices((240, 320))
    save("in.png", np.where(((x % 37 < 2) | (y % 37 < 2))[..., None], np.uint8(90), np.uint8([215, 210, 200])))
    pano("outpaint in.png --fov 70 --pitch 90 -o out.png")
    assert abs(load("out.png")[50:70].mean() - 200) < 40


def test_bad_values_where_photos_overlap_spoil_nothing_else(pano):
    light = [(photo(yaw=yaw) / np.float32(255)) ** 2.2 for yaw in (0, 50)]
    light[0][200:206, 350:356] = np.nan, np.inf, -0.5
    for name, pixels in zip("ab", light, strict=True):
        tifffile.imwrite(f"{name}.tif", pixels, photometric="rgb")
    pano("outpaint a.tif b.tif --together --fov 75 --pitch 0 --yaw 0 --yaw 50 -o out.tif")
    sphere = tifffile.imread("out.tif")
    assert np.isfinite(sphere).mean() > 0.999 and np.nanmedian(sphere) == pytest.approx(np.median(light[1]), rel=0.5)


def test_a_photo_of_a_wall_alone_gets_a_textured_ground_and_a_smooth_top(pano):
    save("whole.png", real("courtyard"))
    pano("convert whole.png --to view --yaw 40 --pitch 8 --fov 25 --size 300 -o photo.png")
    pano("outpaint photo.png --pitch 0 --size 1024 -o out.png")
    sphere = load("out.png")
    assert contrast(sphere)[-120:-40].mean() > 2 > contrast(sphere)[40:120].mean()


def test_a_photo_of_a_lawn_and_a_fence_gets_a_blue_sky(pano):
    rays = camera(400, 300, 40)
    lawn = (90, 140, 50) + 15 * noise(rays / np.maximum(-rays[..., 1:2], 0.05), 15)[..., None]
    fence = np.where(bearings(rays)[0][..., None] % 3 < 0.3, (120, 95, 70), (215, 185, 145))
    save("in.png", np.where(rays[..., 1:2] < -0.08, lawn, fence).clip(0, 255).astype(np.uint8))
    pano("outpaint in.png --fov 40 --pitch 0 -o out.png")
    red, green, blue = load("out.png")[:40].mean((0, 1))
    assert blue > 10 + max(red, green)


def test_a_shadow_that_the_frames_foot_cuts_goes_on_and_fades():
    lit, picture = np.full((512, 1024, 3), 120, np.uint8), np.full((360, 480, 3), 120, np.uint8)
    picture[250:, 220:260], picture[250:, 40:80], picture[140:160, 230:250] = 50, 50, 255  # and a post, and the sun
    lengthen_shadows(lit, [Photo(picture, Perspective(480, 360, 70))])
    foot = 256 + round(27.7 * 512 / 180)
    assert lit[foot + 2, 512, 0] < 60 < lit[foot + 40, 512, 0] < 115
    assert lit[foot + 150 :].min() == lit[:, :470].min() == 120


def test_a_sunsets_glow_goes_on_past_the_frame_and_does_not_stain_the_sea(pano):
    rays = camera(480, 360, 70)
    heights, glare = rays[..., 1:2], 120 * np.exp(-degrees_between(rays, ray(0, 6)) / 12)[..., None]
    sky = (50, 70, 100) + glare + np.exp(-np.abs(heights) / 0.05) * (70, 20, -20)
    sea = (30, 45, 60) + 6 * noise(rays / np.maximum(-heights, 0.05), 12)[..., None]
    save("in.png", np.where(heights > 0, sky, sea).clip(0, 255).astype(np.uint8))
    pano("outpaint in.png --fov 70 --pitch 0 --size 1024 -o out.png")
    red = load("out.png")[..., 0].astype(float)
    sky, sea = red[247:253].mean(0), red[261:270].mean(0)
    assert max(np.ptp(sky[392:420]), np.ptp(sky[604:632])) < 8
    assert max(sea[392:420].max(), sea[604:632].max()) < 32
    pano("outpaint in.png --fov 70 --pitch -0.4 --size 1024 -o lower.png")  # so that the skyline crosses cells
    assert np.percentile(load("lower.png")[258:260, :390, 0], 90, 1).mean() < 26  # no mist on the far sea


@pytest.mark.parametrize(("radius", "glow"), [(1.2, 1), (2, 7)], ids=["small", "hazy"])
def test_a_setting_sun_and_its_halo_are_there_once(pano, radius, glow):
    rays = camera(480, 360, 70)
    apart = degrees_between(rays, ray(-4, 2.5))[..., None]
    land = (85, 90, 85) + 10 * noise(rays / np.maximum(-rays[..., 1:2], 0.05), 12)[..., None]
    scene = np.where(rays[..., 1:2] > 0, (225, 230, 240), land)
    scene += np.exp(-(apart - radius).clip(0) / glow) * ((265, 235, 70) - scene)
    save("in.png", scene.clip(0, 255).astype(np.uint8))
    pano("outpaint in.png --fov 70 --pitch 0 --size 1024 -o out.png")
    red, _, blue = np.moveaxis(cv2.blur(load("out.png"), (3, 3)).astype(int), -1, 0)
    assert (red - blue)[:, 490:510].max() > 150 and np.delete(red - blue, np.s_[400:620], 1).max() < 35


@pytest.mark.parametrize(("belief", "is_taken"), [(0.05, True), (0.5, False)], ids=["tower", "hazy peak"])
def test_only_what_is_surely_solid_gives_way_to_sky(belief, is_taken):
    sky = np.float32(np.indices((200, 288))[0] < 120)
    sky[60:120, 130:160] = belief
    assert landmarks_in(np.full((200, 288, 3), 128, np.uint8), sky)[90, 145] == is_taken


@pytest.mark.parametrize(
    ("floor", "ceiling", "indoors"),
    [((115, 120, 70), 0.05, False), ((200, 170, 120), 0.05, True), ((70, 120, 60), 0.9, True)],
    ids=["lawn", "pine", "green carpet"],
)
def test_a_lawn_outweighs_a_doubtful_ceiling(floor, ceiling, indoors):
    known, classes = np.zeros((128, 256), bool), np.zeros((128, 256, 6), np.float32)
    known[40:90, 100:150], classes[:64, :, CEILING], classes[64:, :, GROUND] = True, ceiling, 1
    colours = np.uint8(np.where(classes[..., GROUND, None], floor, (130, 100, 70)))
    assert find_layout([None] * 2, predict_forecast(colours, known, classes, None), classes).indoors == indoors


def test_the_frame_does_not_show_in_a_sky_with_glare(pano):
    rays = camera(480, 360, 70)
    glare = 110 * np.exp(-degrees_between(rays, ray(22, 14)) / 14) - 25 * (1 - rays[..., 2]) / 0.25
    land = landscape(rays)
    save("in.png", (land * 0.6 + glare[..., None] * (land[..., 2:] > 200)).clip(0, 255).astype(np.uint8))
    pano("outpaint in.png --fov 70 --pitch 0 --size 1024 -o out.png")
    sky = cv2.blur(load("out.png")[120:200].astype(np.float32), (3, 3))
    assert np.abs(sky[:, 590:630] - sky[:, 593:633]).max() < 6
    assert sky[-20:, 570:580].mean() > 30 + max(sky[-20:, :400].mean((0, 2)).max(), sky[-20:, 750:].mean((0, 2)).max())
