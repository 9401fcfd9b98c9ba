"""Repair of straight edges, patterns and holes of every size, against scenes that are known exactly."""

import cv2
import numpy as np
import pytest
from pictures import (
    degrees_between,
    directions,
    error,
    landscape,
    load,
    noise,
    panorama,
    ray,
    real,
    save,
    tag_crop,
    tags,
)

from pano_cli.jobs.inpaint.lines import find_lines
from pano_cli.jobs.inpaint.specks import thin_parts
from pano_cli.pixels.filters import smooth_fill

RAYS = directions(3072)


def on_plane(normal, across):
    """Each pixel's place on the plane one unit away, as two coordinates."""
    points = RAYS / np.maximum(RAYS @ normal, 0.05)[..., None]
    return points @ across, points @ np.cross(normal, across)


def stripe(at, width):
    return np.exp(-((at / width) ** 4))[..., None]


def repaired(pano, truth, hole):
    save("in.png", np.where(save("mask.png", hole)[..., None], np.uint8([255, 0, 255]), truth))
    pano("inpaint in.png --mask mask.png -o out.png")
    return load("out.png")


def photographed(colours):
    return (colours + np.random.default_rng(0).normal(0, 2, (*RAYS.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def test_a_rail_runs_through_a_figure_and_a_door_frame_ends_on_it(pano):
    x, y = on_plane(ray(25, 0), ray(115, 0))
    rail = stripe(above := y - 0.05 * x + 0.1, 0.004)
    frame = stripe(x + 0.45, 0.006) * (above > 0)[..., None]
    wall = (205, 200, 185) - 130 * np.maximum(frame, rail)
    truth = photographed(np.where(y[..., None] < -0.25, (120, 85, 60), wall))
    hole = np.hypot(RAYS[..., 0] / 0.1, (RAYS[..., 1] + 0.12) / 0.28) < RAYS[..., 2].clip(0) ** 0.01
    result = repaired(pano, truth, hole)
    for line in (frame, rail):
        on_it = hole & (line[..., 0] > 0.8)
        assert on_it.sum() > 150 and error(result[on_it], truth[on_it]) < 20
    for plain in (
        hole & (y < -0.27),
        hole & (y > -0.23) & (np.abs(above) > 0.02) & ((above < 0) | (np.abs(x + 0.45) > 0.02)),
    ):
        assert np.percentile(np.abs(result[plain].astype(int) - truth[plain]), 99) < 25


def test_a_faint_edge_is_not_drawn_across_the_end_of_a_handrail(pano):
    x, y = on_plane(ray(0, -90), ray(20, 0))
    floor = np.where(x[..., None] < -0.12, (125, 125, 115), (145, 145, 130))
    rail = np.minimum(((0.07 - np.abs(y)) / 0.02).clip(0, 1), x < 0)[..., None]
    truth = photographed(floor + rail * ((35, 25, 40) - floor))
    hole = degrees_between(RAYS, ray(0, -90)) < 9
    result = repaired(pano, truth, hole)
    assert result[hole & (np.abs(y) < 0.03) & (np.abs(x + 0.12) < 0.01)].mean() < 70


def test_the_corner_of_a_kerb_and_the_ground_on_either_side_keep_their_own_colour_and_texture(pano):
    x, y = on_plane(ray(0, -90), ray(20, 0))
    lawn, inward = (70, 130, 40) + 14 * noise(np.dstack([x, y, 0 * x]), 250)[..., None], np.minimum(x, y) + 0.06
    truth = photographed(np.select([inward[..., None] > 0.02, inward[..., None] > -0.02], [lawn, 215], (215, 120, 60)))
    hole = degrees_between(RAYS, ray(0, -90)) < 11
    result = repaired(pano, truth, hole)
    for plain in (hole & (np.abs(inward) < 0.01) & (np.maximum(x, y) > 0), hole & (inward < -0.05)):
        assert np.percentile(np.abs(result[plain] - truth[plain].mean(0)).max(1), 99) < 12
    assert 0.6 < result[hole & (inward > 0.03), 1].std() / truth[hole & (inward > 0.03), 1].std() < 1.4


@pytest.mark.parametrize("radius", [3, 7, 14])
def test_a_strongly_coloured_line_does_not_stain_the_wall(pano, radius):
    truth = photographed(120 + stripe(RAYS[..., 0], 0.007) * (110, 60, -90))
    hole = degrees_between(RAYS, ray(1, 0)) < radius
    stain = cv2.GaussianBlur(repaired(pano, truth, hole) - np.float32(truth), (0, 0), 2)
    assert np.abs(stain[hole & (np.abs(RAYS[..., 0]) > 0.016)]).max() < 5


def test_an_edge_that_ends_just_short_of_the_hole_is_not_carried_into_it(pano):
    x, y = on_plane(ray(0, 0), ray(90, 0))
    shelf = (x > -0.5) & (x < -0.145) & (y > 0) & (y < 0.06)
    truth = photographed(np.where(shelf[..., None], (230, 180, 110), (40, 70, 50)))
    hole = degrees_between(RAYS, ray(0, 0)) < 7
    assert np.abs(repaired(pano, truth, hole)[hole].astype(int) - truth[hole]).max() < 30


@pytest.mark.parametrize(
    "normal, across, aim",
    [(ray(0, -90), ray(20, 0), (0, -42)), (ray(45, 0), ray(135, 0), (0, 5))],
    ids=["floor", "wall"],
)
def test_a_brick_bond_seen_at_a_slant_stays_a_bond(pano, normal, across, aim):
    x, y = on_plane(normal, across)
    course = np.floor(y * 12)
    joints = np.maximum(stripe((y * 12 + 0.5) % 1 - 0.5, 0.09), stripe((x * 6 + course / 2) % 1 - 0.5, 0.045))
    truth, hole = photographed((150, 80, 60) + 90 * joints), degrees_between(RAYS, ray(*aim)) < 7
    assert np.corrcoef(repaired(pano, truth, hole)[hole, 1], truth[hole, 1])[0, 1] > 0.85


def parquet(normal):
    """Squares whose grain turns from one to the next, no two alike, with an inlay at every other corner."""
    x, y = (3.5 * at + 0.3 for at in on_plane(normal, np.cross(normal, ray(20, 0))))
    is_turned, square = (np.floor(x) + np.floor(y)) % 2 == 0, 7 * np.floor(x) + 31 * np.floor(y)
    grain = noise(np.dstack([np.where(is_turned, x, y) * 12, square, np.where(is_turned, y, x) / 3]), 3)
    inlay = (np.abs((x + 1) % 2 - 1) < 0.25) & (np.abs((y + 1) % 2 - 1) < 0.25)
    return np.where(inlay[..., None], (170, 90, 40), (150, 140, 130)) + 14 * grain[..., None], inlay


@pytest.mark.parametrize("normal", [ray(0, -90), ray(50, -84)], ids=["level", "tilted"])
def test_parquet_gets_back_an_inlay_that_was_wholly_hidden_and_no_bag_that_lay_by_it(pano, normal):
    (floor, inlay), hole = parquet(normal), degrees_between(RAYS, ray(0, -90)) < 17
    floor[degrees_between(RAYS, ray(100, -62)) < 4] = 90, 140, 170
    red, _, blue = np.moveaxis(repaired(pano, photographed(floor), hole).astype(int), -1, 0)
    assert (red - blue > 75)[hole & inlay].mean() > 0.8 and (red - blue > 75)[hole & ~inlay].mean() < 0.05
    assert np.mean((blue - red)[hole] > 15) < 0.005


def test_a_painted_line_goes_on_across_parquet(pano):
    line, hole = stripe(RAYS @ ray(75, 4), 0.012), degrees_between(RAYS, ray(0, -90)) < 17
    truth = photographed(parquet(ray(0, -90))[0] * (1 - line) + 250 * line)
    assert repaired(pano, truth, hole)[hole & (line[..., 0] > 0.9)].mean() > 225


def test_a_line_keeps_its_colour_across_a_thin_hole(pano):
    truth = photographed(120 + stripe(RAYS[..., 0], 0.007) * (110, 60, -90))
    hole = (np.abs(RAYS[..., 1]) < 0.025) & (np.abs(RAYS[..., 0]) < 0.1) & (RAYS[..., 2] > 0)
    on_it = hole & (np.abs(RAYS[..., 0]) < 0.004)
    assert error(repaired(pano, truth, hole)[on_it], truth[on_it]) < 15  # without the line it is 87


def test_a_wide_hole_underfoot_is_filled_with_the_floor_and_not_the_walls(pano):
    truth = real("courtyard")
    hole = degrees_between(directions(truth.shape[1]), ray(0, -90)) < 62
    made, true = (cv2.GaussianBlur(image, (0, 0), 1.5)[hole] for image in (repaired(pano, truth, hole), truth))
    assert np.percentile(cv2.absdiff(made, true).max(1), 90) < 40


@pytest.mark.parametrize("dtype, channels", [(np.uint8, 3), (np.uint16, 1), (np.uint8, 4)])
def test_a_hole_too_large_to_search_at_full_size_keeps_its_line_and_its_finest_grain(pano, dtype, channels):
    x, _ = on_plane(ray(0, -90), ray(20, 0))
    truth = photographed(np.full(3, 170.0) - 110 * stripe(x - 0.3, 0.012))
    hole = degrees_between(RAYS, ray(0, -90)) < 37
    hole[1190:, 700] = True  # with a hair
    stored = np.where(hole[..., None], 255, truth).astype(dtype) * dtype(np.iinfo(dtype).max // 255)
    save("in.png", stored[..., 0] if channels == 1 else np.dstack([stored, np.uint8(255) * ~hole])[..., :channels])
    save("mask.png", hole)
    pano("inpaint in.png --mask mask.png -o out.png")
    result = np.atleast_3d(load("out.png"))[..., 0] / (np.iinfo(dtype).max // 255)
    assert error(result[hole & (np.abs(x - 0.3) < 0.007)], 60) < 15
    plain = hole & (np.abs(x - 0.3) > 0.06)
    assert np.abs(result[plain] - 170).max() < 25 and 0.8 < np.abs(np.diff(result, axis=0))[plain[1:]].mean() < 3


def test_a_road_marking_runs_straight_under_a_cars_roof(pano):
    x, _ = on_plane(ray(0, -90), ray(20, 0))
    truth = photographed(np.full(3, 80.0) + 140 * (stripe(x - 0.6, 0.03) + stripe(x + 0.9, 0.03)))
    hole = degrees_between(RAYS, ray(0, -90)) < 50
    on_it = hole & (np.abs(x - 0.6) < 0.02)
    assert error(repaired(pano, truth, hole)[on_it], truth[on_it]) < 20


def test_a_smooth_floor_shows_no_patches(pano):
    x, y = on_plane(ray(0, -90), ray(20, 0))
    joints = np.maximum(stripe(x % 0.3 - 0.1, 0.003), stripe(y % 0.3 - 0.2, 0.003))
    truth = (np.full(3, 150) + 45 * np.sin(2.5 * x + y)[..., None] - 70 * joints).astype(np.uint8)
    hole = degrees_between(RAYS, ray(0, -90)) < 18
    steps = np.abs(np.diff(repaired(pano, truth, hole)[..., 0].astype(int), axis=0))
    between = hole & (np.abs(x % 0.3 - 0.1) > 0.03) & (np.abs(y % 0.3 - 0.2) > 0.03)
    assert np.mean(steps[between[1:]] > 2) < 0.002


def test_a_soft_edge_outside_a_tight_mask_does_not_colour_the_fill(pano):
    thing = cv2.GaussianBlur(np.float32(degrees_between(directions(768), ray(0, 40)) < 9), (0, 0), 1)[..., None]
    clean, hole = panorama(768), thing[..., 0] > 0.5
    result = repaired(pano, np.uint8(clean * (1 - thing) + thing * (255, 0, 0)), hole)
    assert error(result[hole], clean[hole]) < 3


def test_the_sliver_of_a_hole_that_crosses_the_edge_is_no_wire():
    hole = degrees_between(directions(1024), ray(172, 0)) < 9.5
    assert thin_parts(hole, wraps=False).any() and not thin_parts(hole, wraps=True).any()


def test_square_tiles_are_not_two_eyes(pano):
    y, x = np.indices((512, 512))
    save("in.png", np.where(((x % 64 < 6) | (y % 64 < 6))[..., None], np.uint8(60), np.uint8([200, 190, 170])))
    assert not pano("info in.png --json").records[0]["stereo"]


def drone_picture():
    """A sky that is far brighter on one side, with its top 50° cut off."""
    rays = directions(1080)
    glare = 90 * np.exp(2 * (rays @ ray(60, 20) - 1))[..., None] * (panorama(1080)[..., 2:] > 200)
    truth = (panorama(1080) * 0.7 + glare + noise(rays, 200)[..., None]).astype(np.uint8)
    save("in.png", truth[150:])
    tag_crop("in.png", 1080, 0, 150, 1080, 390)
    return truth


@pytest.mark.parametrize("command", ["inpaint in.png --zenith 30", "outpaint in.png"])
def test_a_drones_missing_sky_is_added_and_shows_no_disc(pano, command):
    truth = drone_picture()
    pano(f"{command} -o out.png")
    result = load("out.png")
    assert np.array_equal(result[150:], truth[150:]) and tags("out.png")["CroppedAreaTopPixels"] == 0
    broad = cv2.blur(result.astype(np.float32), (15, 3))
    assert np.abs(broad[100:150] - broad[103:153]).max() < 5 and error(result[120:150], truth[120:150]) < 5


def test_walls_that_reach_a_missing_zenith_end_at_a_square_ceiling(pano):
    rays = directions(1024)
    ahead, aside = (np.abs(rays @ ray(yaw, 0)) for yaw in (20, 110))
    height = rays[..., 1] / np.maximum(ahead, aside)
    wall = (170, 70, 50) * (1 - 0.4 * stripe(height % 0.2 - 0.1, 0.012))
    is_sky = (height > 0.3) & (rays @ ray(20, 0) > aside)  # one side is a low wall
    save("in.png", np.uint8(np.where(is_sky[..., None], landscape(rays), wall)))
    pano("inpaint in.png --zenith 55 -o out.png")
    red, green, _ = np.moveaxis(load("out.png")[:256].astype(int), -1, 0)
    tops = height[(red > 2 * green).argmax(0), range(1024)][rays[256] @ ray(20, 0) < 0.5]
    assert tops.min() > 1 and np.ptp(tops) < 0.1  # a disc's would run from 0.7 to 1


def test_outpaint_fills_a_small_gap_as_inpaint_does(pano):
    hole = degrees_between(directions(1024), ray(40, -20)) < 12
    save("in.png", np.dstack([truth := panorama(1024), np.uint8(255) * ~hole]))
    pano("inpaint in.png -o a.png")
    pano("outpaint in.png -o b.png")
    assert np.array_equal(load("a.png")[..., :3], load("b.png")) and error(load("b.png")[hole], truth[hole]) < 25


@pytest.mark.parametrize(("top", "goes_on"), [(0, True), (130, False)], ids=["long", "short"])
def test_a_long_edge_goes_on_though_a_joint_crosses_it_at_the_rim(top, goes_on):
    y, x = np.indices((320, 240))
    floor = np.where(((x > 120) & (y >= top))[..., None], (200, 205, 210), (195, 150, 120))
    floor[174:182] -= 20
    hole = (np.abs(x - 120) < 50) & (y >= 180)
    lines = find_lines(smooth_fill(np.float32(floor), ~hole).astype(np.uint8), hole, np.full(2, np.nan))
    assert any(line.direction[1] > 0.99 and abs(line.start[0] - 120) < 2 for line in lines) == goes_on
