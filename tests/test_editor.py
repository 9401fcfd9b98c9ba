"""`pano edit` as a process, driven through headless Chromium."""

import http.client
import io
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from judging import check_fill
from pictures import (
    PANO,
    as_colours,
    as_rays,
    camera,
    degrees_between,
    directions,
    error,
    files,
    load,
    make,
    panorama,
    photo,
    ray,
    real,
    save,
    tag,
    tags,
)
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from test_finding import with_person, with_tripod

RED = (255, 0, 0)
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def serve():
    processes = []

    def start(*words, **environment):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        flags = [] if "BROWSER" in environment else ["--no-open"]
        processes.append(subprocess.Popen([*PANO, "edit", *words, *flags], env=os.environ | environment, **pipes))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


class Editor:
    def __init__(self, page, process):
        self.page, self.process, self.stage = page, process, page.locator("#stage")
        self.message = page.locator("#message")
        self.settle()
        self.box = self.stage.bounding_box()

    def settle(self):
        expect(self.stage).to_have_attribute("aria-busy", "false")
        expect(self.page.locator("#picture")).to_have_attribute("data-sharp", "true")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def drag(self, *points):
        """In pixels from the middle of the stage."""
        for index, (x, y) in enumerate(points):
            self.page.mouse.move(self.box["x"] + self.box["width"] / 2 + x, self.box["y"] + self.box["height"] / 2 + y)
            if not index:
                self.page.mouse.down()
        self.page.mouse.up()
        self.page.mouse.move(0, 0)
        self.settle()

    def answer(self, label):
        self.page.get_by_role("dialog").get_by_role("button", name=label).click()
        self.settle()

    def shown(self):
        picture = self.page.screenshot(clip=self.box)
        return np.array(Image.open(io.BytesIO(picture)).convert("RGB"))

    def middle(self):
        shown = self.shown()
        return shown[len(shown) // 2, shown.shape[1] // 2].astype(int)

    def aim(self):
        return [float(number) for number in re.findall(r"-?[\d.]+", self.page.inner_text("#place"))]


@pytest.fixture
def edit(browser, serve):
    context = browser.new_context(
        viewport={"width": 830, "height": 680}, permissions=["clipboard-read", "clipboard-write"]
    )
    problems = []

    def start(*words):
        process, address = serve(*words)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        page.goto(address)
        return Editor(page, process)

    yield start
    seen = list(problems)
    context.close()
    assert not seen


def with_spot(name, yaw, pitch, radius=4, width=1024, **options):
    truth, spot = panorama(width), degrees_between(directions(width), ray(yaw, pitch)) < radius
    save(name, np.where(spot[..., None], np.uint8(RED), truth), **options)
    return truth, spot


def is_red(colour):
    return colour[0] > 230 and colour[1] < 40


def test_the_view_is_true_wherever_it_is_turned(edit):
    save("rays.png", as_colours(directions(512), np.uint8))
    editor = edit("rays.png")
    for move in (
        lambda: editor.drag((200, 0), (-250, 90)),
        lambda: editor.press("d"),
        lambda: editor.press("+", "ArrowUp", "ArrowRight"),
    ):
        before = editor.aim()
        move()
        (yaw, pitch, fov), shown = editor.aim(), editor.shown()
        assert editor.aim() != before
        truth = camera(shown.shape[1], len(shown), fov, yaw, pitch)
        assert np.percentile(degrees_between(as_rays(shown), truth), 90) < 1.5


def test_zooming_in_shows_single_pixels_of_a_large_file(edit):
    stripes = np.zeros((4096, 8192), np.uint8)
    stripes[:, ::2] = 255
    save("fine.png", stripes, compress_level=1)
    editor = edit("fine.png")
    assert editor.shown()[200:300, 250:400].std() < 20
    editor.stage.hover()
    for _ in range(12):
        editor.page.mouse.wheel(0, -150)
    expect(editor.page.locator("#place")).to_contain_text(" 5° across")
    editor.settle()
    assert editor.shown()[200:300, 250:400].std() > 70


def test_painting_filling_comparing_undoing_and_saving(edit):
    truth, spot = with_spot("in.png", 0, -90)
    tag("in.png", Artist="A photographer")
    editor = edit("in.png")
    editor.press("d", "b")
    editor.drag((-3, 0), (3, 0))
    editor.press("h", "ArrowLeft", "d")
    assert editor.middle()[2] > 40, "the mark has stayed on the spot"
    editor.press("f")
    first = editor.shown()
    assert not is_red(editor.middle())
    editor.page.keyboard.down("c")
    editor.settle()
    assert is_red(editor.middle())
    editor.page.keyboard.up("c")
    editor.press("n")
    assert not np.array_equal(editor.shown(), first) and not is_red(editor.middle())
    editor.press("Shift+N")
    assert np.array_equal(editor.shown(), first)
    editor.press("Control+z", "Control+z")
    assert is_red(editor.middle())
    editor.press("Control+Shift+Z", "Control+y", "Control+s")
    result, far = load("in_inpainted.png"), degrees_between(directions(1024), ray(0, -90)) > 8
    assert np.array_equal(result[far], truth[far]) and error(result[spot], truth[spot]) < 25
    assert "A photographer" in tags("in_inpainted.png").values()


def test_the_lasso_and_the_eraser_make_a_mask_whose_command_repeats_the_work(edit, pano):
    Path("my shoot").mkdir()
    truth, spot = with_spot("my shoot/a.png", 0, -20)
    editor = edit("my shoot", "-o", "edited", "--format", "tif")
    editor.press("l")
    editor.drag((-40, 60), (160, 60), (160, 135), (-40, 135))
    editor.press("e")
    editor.drag((110, 40), (110, 160))
    editor.press("f", "n", "Control+s")
    check_fill(load("edited/a.tif"), truth, spot)
    editor.page.get_by_role("button", name="Mask and command").click()
    editor.answer("Copy")
    mask, rays = load("edited/a_mask.png") > 127, camera(640, int(editor.box["height"]), 100)
    for x, marked in ((-60, False), (0, True), (110, False), (150, True), (180, False)):
        nearest = degrees_between(directions(1024), rays[len(rays) // 2 + 100, 320 + x]).argmin()
        assert mask.flat[nearest] == marked
    with_spot("my shoot/b.png", 0, -20)
    pano(shlex.join(shlex.split(editor.page.evaluate("navigator.clipboard.readText()"))[1:]))
    assert np.array_equal(load("edited/b.tif"), load("edited/a.tif")) and files("my shoot") == ["a.png", "b.png"]


def test_the_command_keeps_the_editor_s_quality(edit, pano):
    Path("shoot").mkdir()
    with_spot("shoot/a.png", 0, 0, 3)
    editor = edit("shoot", "-o", "edited", "--format", "jpg", "--quality", "40")
    editor.press("b", "]", "Enter", "f", "Control+s")
    editor.page.get_by_role("button", name="Mask and command").click()
    editor.answer("Copy")
    with_spot("shoot/b.png", 0, 0, 3)
    pano(shlex.join(shlex.split(editor.page.evaluate("navigator.clipboard.readText()"))[1:]))
    assert np.array_equal(load("edited/b.jpg"), load("edited/a.jpg"))


def test_the_keyboard_alone_repairs_a_jpeg_which_keeps_its_blocks_and_is_not_silently_replaced(edit):
    with_spot("in.jpg", 0, 0, 3, quality=80)
    editor = edit("in.jpg")
    editor.press("b", "]", "Enter", "f", "Control+s")
    changed = (load("in_inpainted.jpg") != load("in.jpg")).any(2)
    assert changed[256, 512] and degrees_between(directions(1024), ray(0, 0))[changed].max() < 18
    first = Path("in_inpainted.jpg").read_bytes()
    editor.press("n")
    for label, is_kept in (("Cancel", True), ("Replace", False)):
        editor.page.keyboard.press("Control+s")
        editor.answer(label)
        assert (Path("in_inpainted.jpg").read_bytes() == first) == is_kept
    assert files(".") == ["in.jpg", "in_inpainted.jpg"]


def test_a_users_own_picture_is_never_replaced(edit):
    make("in.png", "in_inpainted.png", "in_mask.png", width=256)
    before, editor = Path("in_inpainted.png").read_bytes(), edit("in.png")
    editor.press("b", "Enter", "f")
    for name in ("Save", "Mask and command"):
        editor.page.get_by_role("button", name=name).click()
        editor.settle()
        expect(editor.message).to_contain_text("is not a result of pano, and is never replaced")
    assert Path("in_inpainted.png").read_bytes() == Path("in_mask.png").read_bytes() == before


def test_the_rig_is_marked_and_filled_as_the_command_line_does_it(edit, pano):
    save("in.png", with_tripod(real("sunrise"), 40)[0])
    editor = edit("in.png")
    editor.press("t", "f", "Control+s")
    assert "rig" in pano("inpaint in.png --nadir auto --json -o command.png").records[0] and editor.aim()[1] == -90
    assert np.array_equal(load("in_inpainted.png"), load("command.png"))
    assert not np.array_equal(load("in.png"), load("command.png"))


def test_people_are_marked_and_filled(edit):
    scene, person = with_person(100)
    save("in.png", scene)
    editor = edit("in.png")
    editor.page.get_by_role("button", name="People").click()
    expect(editor.stage).to_have_attribute("aria-busy", "false", timeout=600_000)  # the first use fetches the models
    expect(editor.message).to_contain_text("erson at yaw")
    editor.press("f", "Control+s")
    changed, empty = (load("in_inpainted.png") != scene).any(2), cv2.resize(real("sunrise"), (2048, 1024))
    assert changed[person].mean() > 0.97 and changed.sum() < 1.6 * person.sum()
    assert error(load("in_inpainted.png")[person], empty[person]) < 0.4 * error(scene[person], empty[person])


def test_a_click_mends_a_stitch(edit):
    truth = np.full((1024, 2048, 3), 190, np.uint8)
    for top in (470, 500, 530):
        truth[top : top + 8] = 40
    broken = truth.copy()
    broken[:, 1024:] = np.roll(truth, 5, 0)[:, 1024:]
    save("in.png", broken)
    editor = edit("in.png")
    editor.press("m")
    editor.drag((0, -200))
    expect(editor.message).to_contain_text("No stitch break was found")
    editor.drag((2, 3))
    expect(editor.message).to_contain_text("Mended a jump")
    editor.press("Control+s")
    result = load("in_inpainted.png")[490:520]
    assert error(result[:, 1020], result[:, 1027]) < 0.3 * error(broken[490:520, 1020], broken[490:520, 1027])


def test_a_photo_is_grown_to_a_sphere_seed_by_seed(edit, pano):
    save("photo.png", photo())
    editor = edit("photo.png", "--size", "512")
    shown = editor.shown()
    inside = shown[np.ptp(shown[:, 320], axis=1) > 12][:, np.ptp(shown[len(shown) // 2 + 50], axis=1) > 12]
    assert error(cv2.resize(inside, (400, 300), interpolation=cv2.INTER_AREA), photo()) < 6
    editor.press("o", "n", "n", "Control+s")
    pano("outpaint photo.png --size 512 --seed 2 -o command.png")
    assert np.array_equal(load("photo_outpainted.png"), load("command.png"))
    editor.press("Control+z")
    expect(editor.page.get_by_role("button", name="Grow to a sphere")).to_be_visible()


def test_going_through_a_folder_warns_of_unsaved_work_and_keeps_names_as_text(edit):
    name = "a <img src=x onerror=alert(1)>.png"
    make(f"shoot/{name}", "shoot/c.png", width=256)
    Path("shoot/b.png").write_text("not a picture")
    editor = edit("shoot")
    editor.press("b", "Enter", "f")
    editor.page.keyboard.press("PageDown")
    expect(editor.page.get_by_role("dialog")).to_contain_text(f"Your work on {name} is not saved")
    editor.answer("Cancel")
    assert editor.page.title() == f"• {name} – pano" and editor.page.locator("img").count() == 1
    with editor.page.expect_event("dialog") as leaving:
        editor.page.evaluate("setTimeout(() => location.reload())")
    assert leaving.value.type == "beforeunload"
    leaving.value.dismiss()
    editor.process.stderr.readline()
    editor.process.send_signal(signal.SIGINT)
    assert "unsaved work" in editor.process.stderr.readline()
    editor.page.keyboard.press("PageDown")
    editor.answer("Discard it")
    expect(editor.message).to_contain_text("b.png: ")
    editor.press("PageDown")
    expect(editor.page.locator("#facts")).to_contain_text("3 of 3")
    editor.process.send_signal(signal.SIGINT)
    assert editor.process.wait(10) == 130 and len(files("shoot")) == 3


def status(address, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection((parts := urlsplit(address)).netloc)
    connection.request(method, parts.path, body, headers)
    return connection.getresponse().status


def test_only_its_own_page_is_answered(serve):
    make("in.png")
    address = serve("in.png")[1]
    root, start = address.rsplit("/", 2)[0], '{"action": "start"}'
    assert root.startswith("http://127.0.0.1:")
    assert status(address) == status(f"{address}act", "POST", start, Origin=root) == 200
    assert {status(f"{root}/{path}") for path in ("", "act", "wrong/", "main.js")} == {403}
    assert status(address, Host="example.com") == 403
    assert {status(f"{address}act", "POST", start, Origin=other) for other in ("http://example.com", "null")} == {403}
    assert {status(address + path) for path in ("in.png", "../server.py", "%2e%2e/server.py")} == {404}


def test_the_browser_is_given_an_address_that_works_once(serve):
    make("in.png")
    process, address = serve("in.png", BROWSER="echo")
    ticket = process.stdout.readline().strip()
    assert address.split("/")[3] not in ticket and [status(ticket), status(ticket)] == [307, 403]
