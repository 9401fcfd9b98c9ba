"""What users stored with a released version opens, whole."""

import shutil
from pathlib import Path

import pytest
import torch
from pictures import DATA, error, load, make, panorama, photo, save, tags

FROZEN = DATA / "format-1"


@pytest.mark.parametrize("name", ["faces", "tiles"])
def test_a_set_opens_with_all_its_metadata(pano, name):
    shutil.copytree(FROZEN / name, name)
    for path in Path(name).glob("*.jpg"):  # as an editor would, so that only the manifest has any
        save(path, load(path), quality=100, subsampling=0)
    pano(f"convert {name} --to erp --size 64 -o out.png")
    found = tags("out.png")
    kept = [found[name] for name in ("Artist", "GPSLatitude", "PoseHeadingDegrees", "Title", "Keywords")]
    assert kept == ["Frozen", 12.5, 40, "Format 1", "old"] and error(load("out.png"), panorama(64)) < 11


def test_a_set_is_replaced_beside_its_source(pano):
    make("a.jpg")
    shutil.copytree(FROZEN / "faces", "a_faces")
    assert pano("convert . --to cube --layout faces --overwrite").out == "a_faces\n"


@pytest.mark.parametrize(("task", "job"), [("inpaint", "a.png --nadir 30"), ("outpaint", "photo.png --pitch 0")])
def test_a_checkpoint_exports_to_what_it_did_and_trains_on(pano, task, job):
    make("a.png", "data/a.png", width=256)
    save("photo.png", photo())
    pano("export", FROZEN / f"{task}.pt", "-o", "new.onnx")
    for name, model in (("old", FROZEN / f"{task}.onnx"), ("new", "new.onnx")):
        pano(f"{task} {job} -o {name}.png --model", model)
    assert error(load("old.png"), load("new.png")) < 0.1
    Path("run").mkdir()
    shutil.copy(FROZEN / f"{task}.pt", "run/checkpoint.pt")
    pano("train --data data -q -o run --set schedule.steps=62", FROZEN / f"{task}.toml")
    assert torch.load("run/checkpoint.pt")["step"] == 62
    pano("train --data data -q -o again --minutes 0", FROZEN / f"{task}.toml", "--from", FROZEN / f"{task}.onnx")
