from pathlib import Path

import cv2
import jpeglib
import numpy as np
import pytest
from judging import check_fill
from pictures import (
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
from PIL import Image, ImageOps

from pano_cli.pixels.filters import add_enlarged

WIDTH = 768
TRUTH = panorama(WIDTH)
MAGENTA = np.uint8([255, 0, 255])


def disc(yaw, pitch, radius):
    return degrees_between(directions(WIDTH), ray(yaw, pitch)) < radius


def damaged(mask, truth=TRUTH):
    return np.where(mask[..., None], MAGENTA, truth)


def check_repair(path, mask, truth=TRUTH, **standard):
    result = load(path)[..., :3]
    assert np.array_equal(result[~mask], truth[~mask])
    check_fill(result, truth, mask, **standard)
    assert not (result[mask].astype(int) @ (1, -2, 1) > 200).any()  # nothing magenta
    assert result[mask].max(-1).min() > 0


HOLES = {
    "object": disc(30, -30, 10),
    "across the edge": disc(180, -25, 10),
    "nadir": disc(0, -90, 25),
    "zenith": disc(0, 90, 25) | disc(0, -40, 16),
    "many": np.any([disc(yaw, yaw % 110 - 55, 2) for yaw in range(0, 360, 17)], 0),
    "a thin ring": np.abs(directions(WIDTH) @ ray(40, 30)) < 0.01,
    "a third of the sphere": disc(0, -90, 70.5),
}


@pytest.mark.parametrize("name", HOLES)
def test_holes_anywhere_are_filled_and_nothing_else_changes(pano, name):
    save("in.png", damaged(mask := save("mask.png", HOLES[name])))
    pano("inpaint in.png --mask mask.png -o out.png")
    check_repair("out.png", mask)


@pytest.mark.parametrize("scene", ["made up", "sunrise"])
@pytest.mark.parametrize("options", ["--via view", "--via erp", "--via cube", "--via tangent", "--generator-only"])
def test_each_route(pano, options, scene):
    truth, plain = TRUTH if scene == "made up" else real(scene), options == "--generator-only"
    places = [(135, -35, 12), (180, -30, 8), (-60, 0 if plain else -20, 10)]
    mask = np.any([degrees_between(directions(truth.shape[1]), ray(*aim)) < radius for *aim, radius in places], 0)
    save("in.png", damaged(save("mask.png", mask), truth))
    pano(f"inpaint in.png --mask mask.png -o out.png {options}")
    check_repair("out.png", mask, truth, textured=not plain)


def test_seeds_repeat_and_differ(pano):
    save("in.png", TRUTH)
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        pano(f"inpaint in.png --nadir 25 --seed {seed} -o {name}.png")
    assert np.array_equal(load("a.png"), load("b.png")) and not np.array_equal(load("a.png"), load("c.png"))


def test_a_hole_of_most_of_the_sphere(pano):
    save("in.png", damaged(mask := disc(0, 90, 130)))
    pano("inpaint in.png --zenith 130 -o out.png")
    check_repair("out.png", mask, within=60)


def test_the_fill_has_the_surroundings_texture(pano):
    truth, mask = panorama(2048), degrees_between(directions(2048), ray(30, -35)) < 14
    save("in.png", damaged(mask, truth))
    pano("inpaint in.png --region 30,-35,14 -o out.png")
    assert 0.8 < contrast(load("out.png"))[mask].mean() / contrast(truth)[mask].mean() < 1.25
    assert tags("out.png")["DigitalSourceType"].endswith("compositeWithTrainedAlgorithmicMedia")


def test_what_is_under_the_mask_has_no_influence(pano):
    for name, pixels in (("a", TRUTH), ("b", damaged(HOLES["across the edge"]))):
        save(f"{name}.png", pixels)
    pano("inpaint a.png b.png --region 180,-25,10 -o out")
    assert np.array_equal(load("out/a.png"), load("out/b.png"))


def test_tiles_run_straight_through_a_nadir(pano):
    rays = directions(2048)
    floor = rays[..., ::2] / np.maximum(-rays[..., 1:2], 0.05)
    truth = (200 - 130 * np.exp(-(((floor * 5 % 1 - 0.5) / 0.07) ** 2)).max(-1)).astype(np.uint8)
    save("in.png", truth)
    pano("inpaint in.png --nadir 14 -o out.png")
    hole = rays[..., 1] < -np.cos(np.radians(14))
    assert np.corrcoef(load("out.png")[hole], truth[hole])[0, 1] > 0.97


def test_a_folder_of_masks_is_matched_by_stem(pano):
    Path("masks").mkdir()
    for name in ("object", "zenith"):
        save(f"{name}.tif", damaged(save(f"masks/{name}.png", HOLES[name])))
    save("lonely.tif", TRUTH)
    assert "no mask named lonely" in pano("inpaint . --mask masks -o out", status=1).err
    for name in ("object", "zenith"):
        check_repair(f"out/{name}.tif", HOLES[name])


def test_grow_widens_across_the_edge(pano):
    save("in.png", TRUTH)
    (mask := np.zeros(TRUTH.shape[:2], bool))[300, 0] = True
    save("mask.png", mask)
    assert pano("inpaint in.png --mask mask.png --grow 6 -o out.png --json").records[0]["filled_pixels"] == 113
    assert (load("out.png") != TRUTH)[295:305, -5:].any()


def test_transparent_pixels_are_filled_at_16_bits(pano):
    mask = HOLES["nadir"]
    pixels = save("in.png", np.dstack([damaged(mask), ~mask * 255]).astype(np.uint16) * 257)
    pano("inpaint in.png -o out.tif")
    result = load("out.tif")
    assert np.array_equal(result[~mask], pixels[~mask]) and (result[..., 3] == 65535).all()
    assert error(result[mask, :3] / 257, TRUTH[mask]) < 25 and (result[mask] % 257).any()


def test_a_partial_panorama_keeps_its_crop(pano):
    area = np.s_[100:330, 200:600]
    save("in.png", damaged(mask := disc(30, -60, 12))[area])
    tag_crop("in.png", WIDTH, 200, 100, 400, 230)
    pano("inpaint in.png --region 30,-60,12 -o out.png")
    check_repair("out.png", mask[area], TRUTH[area])
    assert tags("out.png")["CroppedAreaTopPixels"] == 100


def test_a_flat_photo_takes_a_mask_and_stays_flat(pano, refusal):
    (mask := np.zeros((301, 403), bool))[230:, :60] = True
    save("in.png", damaged(save("mask.png", mask), truth := photo(403, 301)))
    pano("inpaint in.png --mask mask.png -o out.png")
    check_repair("out.png", mask, truth)
    assert "ProjectionType" not in tags("out.png")
    assert "not a panorama" in refusal("inpaint in.png --nadir 20")


@pytest.mark.parametrize("turn", [1, 6])
@pytest.mark.parametrize(
    "options", [{"subsampling": 0}, {"subsampling": 1}, {"subsampling": 2, "progressive": True}, {"grey": 1}]
)
def test_jpeg_blocks_outside_the_mask_are_untouched(pano, options, turn):
    (mask := np.zeros((301, 403), bool))[250:, 370:] = True
    (exif := Image.Exif())[274] = turn
    stored = np.rot90(damaged(save("mask.png", mask), truth := photo(403, 301)), turn == 6)
    save(
        "in.jpg",
        np.ascontiguousarray(stored[..., 1] if "grey" in options else stored),
        quality=90,
        exif=exif,
        **options,
    )
    pano("inpaint in.jpg --mask mask.png --grow 2 -o out.jpg")
    changed = (jpeglib.read_dct("in.jpg").Y != jpeglib.read_dct("out.jpg").Y).any((2, 3))
    rows, columns = np.nonzero(cv2.dilate(np.rot90(mask, turn == 6).astype(np.uint8), np.ones((5, 5))))
    assert changed.any() and set(zip(*np.nonzero(changed), strict=True)) <= set(
        zip(rows // 8, columns // 8, strict=True)
    )
    shown = np.atleast_3d(ImageOps.exif_transpose(Image.open("out.jpg")))
    assert error(shown[mask], truth[mask][:, 1:2] if "grey" in options else truth[mask]) < 28


@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_a_large_jpeg_keeps_every_far_block_and_its_own_tables(pano, subsampling):
    (mask := np.zeros((1803, 2605), bool))[750:790, 100:140] = True
    tables = np.random.default_rng(0).integers(2, 30, (3, 64)).tolist()
    save("in.jpg", cv2.resize(photo(403, 301), mask.shape[::-1]), qtables=tables, subsampling=subsampling)
    save("mask.png", mask)
    pano("inpaint in.jpg --mask mask.png -o out.jpg")
    before, after = load("in.jpg"), load("out.jpg")
    changed = (before != after).any(2)
    assert changed[mask].any() and not changed[cv2.dilate(mask.view(np.uint8), np.ones((41, 41))) == 0].any()
    assert [layer[0] for layer in Image.open("out.jpg").layer] == [1, 2, 3]  # as JFIF requires


def test_preview_shows_each_hole_before_and_after(pano):
    save("in.png", damaged(HOLES["nadir"] | HOLES["object"]))
    pano("inpaint in.png --nadir 25 --region 30,-30,10 --preview sheet.png")
    magenta = load("sheet.png")[256::512, 256::512].astype(int) @ (1, -2, 1) > 400
    assert magenta.tolist() == [[True, False], [True, False]]
    assert error(*(load("sheet.png")[top : top + 28, :220] for top in (0, 512))) > 5  # each has its own caption


@pytest.mark.parametrize(("channels", "depth"), [(1, np.uint8), (3, np.uint8), (3, np.uint16)])
def test_a_correction_added_in_bands_is_the_one_enlarged_whole(channels, depth):
    rng = np.random.default_rng(0)
    change = rng.normal(0, 60, (77, 23, channels)).astype(np.float32)
    canvas, where = rng.integers(0, 256, (400, 120, channels)).astype(depth), rng.random((385, 93)) < 0.7
    part = canvas[5:390, 10:103]
    whole = np.atleast_3d(cv2.resize(change, (93, 385), interpolation=cv2.INTER_CUBIC))
    expected = (part + whole * where[..., None]).clip(0, np.iinfo(depth).max)
    add_enlarged(part, change, where)
    assert np.abs(part - expected).max() < 0.6
