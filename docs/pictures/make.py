"""Remakes the README's pictures from Greg Zaal's CC0 worlds. Needs the `dev` extra and chromium.

python docs/pictures/make.py [FOLDER]

The folder holds the worlds, as Debian's blender-data does. They are 1024 wide, so nothing here is much enlarged.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from pano_cli.files.reading import read_picture

HERE = Path(__file__).resolve().parent
WORLDS = Path(sys.argv[1] if sys.argv[1:] else "/usr/share/blender/datafiles/studiolights/world").resolve()
PANO = [sys.executable, "-m", "pano_cli"]
GAP = 6


def pano(line):
    subprocess.run([*PANO, *shlex.split(line), "--quiet"], check=True)


def develop(world, exposure):
    light = read_picture(WORLDS / f"{world}.exr").pixels[..., :3].clip(0) * exposure
    light[cv2.dilate(light, np.ones((5, 5))).max(2) > 100] = 100  # their lossy codec leaves black specks round lamps
    Image.fromarray(np.uint8(255 * (1 - np.exp(-light)) ** (1 / 2.2))).save(f"{world}.png")


def side_by_side(name, *paths):
    pictures = [Image.open(path) for path in paths]
    height = max(picture.height for picture in pictures)
    sheet, left = Image.new("RGB", (sum(picture.width + GAP for picture in pictures) - GAP, height), "white"), 0
    for picture in pictures:
        sheet.paste(picture, (left, (height - picture.height) // 2))
        left += picture.width + GAP
    sheet.save(HERE / name, quality=92, subsampling=0)


def repair(world, hole, view):
    """The names of a view before and after."""
    pano(f"inpaint {world}.png --region={hole}")
    for name in (world, f"{world}_inpainted"):
        pano(f"convert {name}.png --to view {view} --size 260 --height 260")
        yield f"{name}_view.png"


def screenshot():
    server = subprocess.Popen([*PANO, "edit", "interior.png", "--no-open"], stdout=subprocess.PIPE, text=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 960, "height": 600})
        page.goto(server.stdout.readline().strip())
        expect(page.locator("#place")).to_contain_text("yaw", timeout=60_000)
        for key in "---b":
            page.keyboard.press(key)
        page.wait_for_timeout(2000)
        page.mouse.move(268, 325)  # the tripod, in the television
        page.mouse.down()
        page.mouse.move(272, 345)
        page.mouse.up()
        page.wait_for_timeout(3000)
        page.screenshot(path=HERE / "editor.jpg", quality=90)
    server.kill()


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for world, exposure in {"sunrise": 1.8, "courtyard": 3, "sunset": 1.2, "interior": 1.5}.items():
        develop(world, exposure)
    pano(f"convert sunrise.png --to view --yaw -75 --fov 85 --size 320 -o {HERE / 'photo.jpg'} --overwrite")
    pano(f"outpaint {HERE / 'photo.jpg'} --size 736 -o sphere.png")
    side_by_side("outpaint.jpg", HERE / "photo.jpg", "sphere.png")
    side_by_side(
        "inpaint.jpg",
        *repair("courtyard", "-151,-36,17", "--yaw -151 --pitch -25 --fov 75"),
        *repair("sunset", "-78,-24,9", "--yaw -70 --pitch -20 --fov 70"),
    )
    screenshot()
