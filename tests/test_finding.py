"""The scene network, and removing things by name."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from judging import check_fill
from pictures import PANO, camera, degrees_between, directions, files, load, noise, panorama, ray, real, save
from skimage import data

from pano_cli.jobs.find import objects, rig
from pano_cli.jobs.find.classes import CEILING, GROUND, SKY, SUBJECT, UPRIGHT
from pano_cli.jobs.find.removal import _body, _wanted
from pano_cli.jobs.find.scene import classify
from pano_cli.jobs.find.shadows import shadow_of
from pano_cli.pretrained import store
from pano_cli.pretrained.networks import Detection, Outlines
from pano_cli.runtime import load_model
from pano_cli.sphere.charts import Equirect, Stereographic
from pano_cli.sphere.resample import reproject
from pano_cli.sphere.rotation import Aim


def laid_on(sphere, flat, fov, yaw, pitch):
    """RGBA on a panorama, and where it lies."""
    rays, focal = directions(sphere.shape[1]), flat.shape[1] / 2 / np.tan(np.radians(fov / 2))
    depth = np.maximum(rays @ ray(yaw, pitch), 1e-3)
    x = rays @ ray(yaw + 90, 0) / depth * focal + flat.shape[1] / 2
    y = len(flat) / 2 - rays @ ray(yaw, pitch + 90) / depth * focal
    laid = cv2.remap(flat, np.float32(x), np.float32(y), cv2.INTER_LINEAR)
    alpha = laid[..., 3:] / 255
    return np.uint8(laid[..., :3] * alpha + sphere * (1 - alpha)), alpha[..., 0] > 0.1


def with_tripod(floor, size):
    flat = np.zeros((400, 400, 4), np.uint8)
    for angle in (0.3, 2.3, 4.5):
        cv2.line(
            flat,
            (200, 200),
            (round(200 + 170 * np.cos(angle)), round(200 + 170 * np.sin(angle))),
            (35, 35, 40, 255),
            12,
        )
    cv2.rectangle(flat, (160, 170), (240, 225), (20, 20, 22, 255), -1)
    cv2.circle(flat, (195, 195), 20, (70, 70, 75, 255), -1)
    return laid_on(floor, flat, size, 0, -90)


@pytest.mark.parametrize(("scene", "size"), [("sunrise", 40), ("sunrise", 80), ("courtyard", 55)])
def test_the_rig_is_masked_closely_and_filled(pano, scene, size):
    rigged, tripod = with_tripod(truth := real(scene), size)
    save("in.png", rigged)
    assert pano("mask in.png --nadir auto --json").records[0]["rig"]
    mask, areas = load("in_mask.png") > 0, np.hypot(*directions(1024)[..., ::2].transpose(2, 0, 1))
    assert mask[tripod].all() and areas[mask].sum() < 0.6 * areas[np.flatnonzero(tripod.any(1))[0] :].sum()
    pano("inpaint in.png --nadir auto -o auto.png")
    pano("inpaint in.png --mask in_mask.png -o masked.png")
    assert np.array_equal(load("auto.png"), load("masked.png"))
    check_fill(load("auto.png"), truth, mask, faintest=0.55)


@pytest.mark.parametrize("scene", ["sunrise", "courtyard"])
def test_a_clean_nadir_is_left_alone(pano, scene):
    save("in.png", real(scene))
    assert "no rig found" in pano("inpaint in.png --nadir auto -o out.png").err
    pano("mask in.png --nadir auto")
    assert np.array_equal(load("out.png"), real(scene)) and load("in_mask.png").shape == (512, 1024)
    assert not load("in_mask.png").any()


@pytest.mark.parametrize("scene", ["sunrise", "courtyard"])
def test_a_chair_beside_the_rig_is_left_alone(pano, scene):
    flat = np.zeros((400, 400, 4), np.uint8)
    for side in (-1, 1):
        cv2.line(flat, (200 + 32 * side, 262), (200 + 48 * side, 320), (150, 150, 155, 255), 5)
    cv2.rectangle(flat, (160, 295), (240, 365), (165, 160, 170, 255), -1)
    cv2.ellipse(flat, (200, 310), (62, 24), 0, 190, 350, (200, 195, 205, 255), 10)
    furnished, chair = laid_on(real(scene), flat, 80, 0, -90)
    rigged, tripod = with_tripod(furnished, 30)
    save("in.png", rigged)
    pano("mask in.png --nadir auto")
    mask = load("in_mask.png") > 0
    assert mask[tripod].all() and mask[chair].mean() < 0.05


def test_a_hand_that_fills_the_view_below_is_masked_whole(pano):
    flat = np.zeros((400, 400, 4), np.uint8)
    for start, end, width, light in (((90, 170), (290, 140), 95, 1), ((290, 150), (200, 245), 85, 0.85)):
        for depth in np.linspace(0, 0.8, 12):
            skin = np.array([190, 135, 105]) * light * (0.8 + 0.5 * depth)
            cv2.line(flat, start, end, (*skin, 255), round(width * (1 - depth)))
    held, hand = laid_on(real("courtyard"), flat, 100, 0, -90)
    save("in.png", held)
    pano("mask in.png --nadir auto")
    assert (load("in_mask.png") > 0)[hand].mean() > 0.99


def test_what_only_the_close_view_suspects_far_out_is_no_part_of_the_rig(monkeypatch):
    def belief(image, chart, view, model):
        """A head that both views see, and a leg to 45° from the nadir that only the close one does."""
        rays = np.moveaxis(rig.GRID.grid(), 0, 2)
        off, on_leg = degrees_between(rays, ray(0, -90)), np.abs(rays[..., 0]) < 0.03
        return np.float32((off < 10) | on_leg & (off < 45) & (view.fov < 100))

    monkeypatch.setattr(rig, "_belief", belief)
    mask = rig.find_rig(panorama(720), Equirect.whole(720), None)
    assert mask[300:, 360].all() and not mask[:280].any()


def test_mask_writes_what_was_asked_and_is_no_input_later(pano):
    save("a.jpg", panorama(256))
    assert pano("mask . --region 30,-10,12").out == "a_mask.png\n"
    assert np.array_equal(load("a_mask.png"), (degrees_between(directions(256), ray(30, -10)) < 12) * 255)
    assert pano("inpaint . --nadir 9").out == "a_inpainted.jpg\n"


def test_the_scene_network_reads_a_sphere_and_turns_with_it():
    model, sphere = load_model("scene"), cv2.resize(real("sunrise"), (512, 256), interpolation=cv2.INTER_AREA)
    classes = classify(sphere, None, model, wraps=True)
    assert classes[:90, :, SKY].mean() > 0.9 and classes[160:, :, GROUND].mean() > 0.9
    turned = classify(np.roll(sphere, 160, 1), None, model, wraps=True)
    np.testing.assert_allclose(np.roll(turned, -160, 1)[:, 4:-170], classes[:, 4:-170], atol=0.01)


def test_the_scene_network_reads_photos():
    model = load_model("scene")
    assert classify(cv2.resize(data.astronaut(), (160, 160)), None, model)[60:140, 30:90, SUBJECT].max() > 0.8
    x, y, z = np.moveaxis(camera(256, 192, 80, yaw=-20), 2, 0)
    at = (np.arctan2(x, z) / np.pi + 1) * 512, (0.5 - np.arcsin(y) / np.pi) * 512
    classes = classify(cv2.remap(real("courtyard"), *map(np.float32, at), cv2.INTER_LINEAR), None, model)
    assert (
        classes[60:100, :, UPRIGHT].mean() > 0.6
        and classes[175:, :, GROUND].mean() > 0.6 > classes[175:, :, CEILING].max()
    )


def with_person(yaw, size=40, pitch=-15):
    """The photograph is scikit-image's astronaut, from NASA; a rough outline cuts her out."""
    outline = [(225, 18), (290, 60), (280, 200), (360, 270), (370, 511), (10, 511), (20, 250), (160, 190), (152, 70)]
    flat = np.dstack([data.astronaut(), cv2.fillPoly(np.zeros((512, 512), np.uint8), [np.array(outline)], 255)])
    return laid_on(cv2.resize(real("sunrise"), (2048, 1024)), flat, size, yaw, pitch)


def test_a_person_across_the_edge_is_removed_and_named(pano):
    scene, person = with_person(-176)
    save("in.png", scene)
    result = pano("mask in.png --remove person,dog --json")
    (found,), mask = result.records[0]["found"], load("in_mask.png") > 0
    assert found["class"] == "person" and abs(found["yaw"]) > 170 and "person at yaw" in result.err
    assert mask[person].mean() > 0.97 and mask.sum() < 1.6 * person.sum()


@pytest.mark.parametrize(("size", "pitch"), [(30, -10), (6, -6)])
def test_a_person_near_or_far_is_in_an_outpainting_once(pano, size, pitch):
    save("whole.png", with_person(-70, size, pitch)[0])
    pano("convert whole.png --to view --yaw -75 --fov 75 --size 640 -o photo.png")
    pano("outpaint photo.png --size 1024 -o out.png")
    red, green, _ = np.moveaxis(load("out.png"), -1, 0)
    suit = (red > 1.6 * green) & (red > 140)
    assert suit.sum() == suit[:, 405:619].sum() > size**2


@pytest.mark.parametrize(
    ("afar", "close_up", "is_taken"),
    [(0.3, 0.95, True), (0.3, 0.6, False), (0.9, 0.6, True), (0.9, 0.1, False), (0.999, 0.1, True), (0.1, 1, False)],
)
def test_a_closer_look_settles_a_doubtful_find(afar, close_up, is_taken):
    def detector(rgb, least):
        """Takes what is white for a person, with one score if that fills much of the view, and another if not."""
        if not len(white := np.argwhere(rgb[..., 0] > 127)[:, ::-1] / rgb.shape[1::-1]):
            return []
        score = close_up if np.ptp(white[:, 1]) > 0.3 else afar
        return [Detection("person", score, np.array([white.min(0), white.max(0)]))] * (score >= least)

    sphere = np.zeros((512, 1024, 3), np.uint8)
    sphere[degrees_between(directions(1024), ray(100, -10)) < 4] = 255
    found = _wanted(sphere, Equirect.whole(1024), False, ["person"], detector)
    assert [round(thing.aim.yaw) for thing in found] == [100] * is_taken


def test_the_first_use_of_remove_prints_only_its_own_lines():
    save("in.png", with_person(20)[0])
    words = [*PANO, "mask", "in.png", "--remove", "person", "--detect-models", "."]
    (line,) = subprocess.run(words, capture_output=True, check=True, text=True).stderr.splitlines()
    assert "person at yaw" in line and len(files(".")) == 5  # the three graphs were made by this run


def test_remove_explains_what_it_lacks(refusal, monkeypatch, tmp_path):
    save("in.png", panorama(64))
    assert "it knows airplane" in refusal("inpaint in.png --remove people", status=2)

    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    assert "cannot fetch facebook/detr" in refusal("inpaint in.png --remove car --detect-models", tmp_path)
    (tmp_path / "detr-resnet-50").mkdir()
    assert "does not hold" in refusal("inpaint in.png --remove car --detect-models", tmp_path)
    store._loaded.cache_clear()
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "`detect` extra" in refusal("inpaint in.png --remove car")


@pytest.mark.parametrize(("box_top", "top"), [(80, 80), (100, 100), (20, 100)], ids=["hat", "bare", "loose box"])
def test_an_outline_that_stops_just_short_of_its_box_takes_in_the_hat(box_top, top):
    logits = np.full((512, 512), -9, np.float32)
    logits[100:150, 235:275] = logits[150:450, 200:310] = 9
    body = _body(Outlines(logits[None], np.ones(1)), np.array([[200.0, box_top], [310, 450]]))
    assert body[top:150, 235:275].all() and not body[:top].any() and not body[:150, :235].any()


def test_a_hand_beside_the_body_is_taken_and_a_far_speck_is_not():
    logits = np.full((512, 512), -9, np.float32)
    logits[100:450, 200:280] = logits[200:212, 300:312] = logits[120:132, 380:392] = 9
    body = _body(Outlines(logits[None], np.ones(1)), np.array([[200.0, 100], [392, 450]]))
    assert body[200:212, 300:312].all() and not body[:, 320:].any()


def test_the_segmenter_is_shown_a_dim_view_brightened_and_a_lit_one_as_it_is():
    def shown(level):
        thing = objects.Thing("person", 1, np.stack([ray(yaw, pitch) for yaw in (-9, 9) for pitch in (-9, 9)], 1))
        placed = thing, np.full((256, 512, 3), level, np.uint8), Equirect.whole(512)
        return next(objects.outline([placed], lambda framed, *_: framed, 1)).mean()

    assert 50 < shown(12) < 60 and shown(120) == 120


def test_a_cast_shadow_is_taken_with_its_soft_edge():
    rays, chart = directions(2048), Equirect.whole(2048)
    paving = 150 + 10 * noise(rays / np.maximum(-rays[..., 1:2], 0.05), 25)[..., None]
    sphere = np.where(rays[..., 1:2] < 0, paving, panorama(2048))
    body, shade = np.zeros((2, 1024, 2048), np.uint8)
    body[520:640, 1010:1038] = 1
    shade = cv2.GaussianBlur(cv2.line(shade, (1024, 636), (1110, 660), 255, 14), (0, 0), 2) / 255
    sphere = np.uint8(np.where(body[..., None], 220, sphere * (1 - 0.6 * shade[..., None])))
    view = Stereographic(512, 512, 28, aim=Aim(0, -12))
    found, floor = shadow_of(sphere, chart, reproject(body, chart, view, "nearest") > 0, view, load_model("scene"))
    found = reproject(found.view(np.uint8), floor, chart, "nearest") > 0
    assert found[(shade > 0.3) & (body == 0)].mean() > 0.95 and found.sum() < 2 * (shade > 0.1).sum()
