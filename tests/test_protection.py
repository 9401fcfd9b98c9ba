"""No run replaces or deletes a picture of the user's, and none is passed over in silence."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from pictures import PANO, files, load, make, panorama, photo, save, snapshot

from pano_cli.atomic import write_atomically
from pano_cli.errors import ExistsError


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("convert s --to view", 1),
        ("convert s/sea.png --to view", 1),
        ("convert s -r --to erp -o s/day2", 1),
        ("convert s --to erp -o s/day2", 1),
        ("convert link.png --to view -o s/sea.png", 2),
        ("convert s/sea.png --to view -o link.png", 2),
        ("convert s/sea.png --to view -o s", 2),
        ("convert s/day2/px.png --to cube --layout faces -o s/day2", 2),
        ("inpaint s/sea.png --mask masks/sea.png -o masks/sea.png", 2),
        ("inpaint s/sea.png --mask masks --preview masks/sea.png", 2),
        ("inpaint s/sea.png --mask masks -o masks", 2),
        ("inpaint s/sea.png --nadir 9 --preview link.png", 2),
        ("outpaint s/sea.png s/sea_view.png --together -o s/sea.png", 2),
    ],
)
def test_even_overwrite_replaces_no_original(pano, line, status):
    make("s/sea.png", "s/sea_view.png", "s/day2/sea.png", "s/day2/px.png", "masks/sea.png")
    Path("link.png").symlink_to("s/sea.png")
    before = snapshot()
    assert "-o" in pano(f"{line} --overwrite", status=status).err
    assert snapshot().items() >= before.items()


def test_an_input_is_replaced_by_its_own_name(pano):
    make("a.png")
    pano("convert a.png --to erp --yaw 90 -o ./a.png --overwrite")
    assert np.array_equal(load("a.png"), np.roll(panorama(64), -16, 1))


@pytest.mark.parametrize("format", ["jpg", "png", "tif", "webp", "avif", "hdr", "exr"])
def test_results_are_known_by_their_mark_and_not_by_their_name(pano, format):
    make("s/sea.png", "s/hill.png", "s/hill_cube.png")
    line = f"convert s --to erp --format {format} --overwrite"
    first, second = pano(line), pano(line)
    assert second.out == first.out and second.err.count("passed over: an earlier result") == 3
    pano("convert s --to cube --format jpg -o o")
    assert "hill_cube.jpg" in files("o")


def test_only_listed_files_are_deleted(pano):
    make("a.png", "web/tile_0500.png", "outside.png")
    pano("convert a.png --to tangent -o web")
    manifest = json.loads(Path("web/pano.json").read_text())
    manifest["tiles"].append({"file": "../outside.png"})
    Path("web/pano.json").write_text(json.dumps(manifest))
    pano("convert a.png --to cube --layout faces -o web --overwrite")
    assert [name for name in files("web") if "tile" in name] == ["tile_0500.png"] and Path("outside.png").exists()


def test_a_private_set_stays_private(pano):
    make("a.png")
    pano("convert a.png --to cube --layout faces -o f")
    for path in Path("f").iterdir():
        path.chmod(0o600)
    pano("convert a.png --to tangent -o f --overwrite")
    assert {path.stat().st_mode & 0o777 for path in Path("f").iterdir()} == {0o600}


def test_skip_existing_restores_a_missing_face_and_keeps_an_edited_one(pano):
    make("a.png")
    pano(line := "convert a.png --to cube --layout faces -o f --skip-existing")
    assert pano(f"{line} --json").records[0]["status"] == "skipped"
    original = load("f/ny.png")
    Path("f/ny.png").unlink()
    edited = save("f/px.png", 255 - load("f/px.png"))
    pano(line)
    assert np.array_equal(load("f/ny.png"), original) and np.array_equal(load("f/px.png"), edited)


@pytest.mark.parametrize("has_links", [True, False])
def test_a_name_that_was_taken_meanwhile_is_not_replaced(monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    write_atomically(Path("a"), b"first", overwrite=False)
    with pytest.raises(ExistsError):
        write_atomically(Path("a"), b"second", overwrite=False)
    assert snapshot() == {"a": b"first"}


@pytest.mark.parametrize("target", ["erp -o out.png", "tangent -o out"])
def test_of_two_runs_at_once_one_fails(target):
    make("a.png", width=1024)
    runs = [subprocess.Popen([*PANO, *f"convert a.png --yaw {yaw} --to {target}".split()]) for yaw in (1, 2)]
    assert sorted(run.wait() for run in runs) == [0, 1]


def test_whatever_is_passed_over_is_named(pano):
    make("s/a.png", "s/.hidden.png", "s/b.bmp", "s/sub/c.png")
    pano("convert s/a.png --to cube --layout faces -o s/set")
    shutil.copy("s/a.png", "s/d.jfif")
    result = pano("inpaint s --nadir 20 -o o")
    assert files("o") == ["a.png", "d.jpg"]
    assert [line.split(": ")[1] for line in result.err.splitlines()] == ["s/.hidden.png", "s/b.bmp", "s/set", "s/sub"]


def test_a_folder_that_only_looks_like_a_set_is_a_batch(pano):
    rooms = [f"house/{name}_room.png" for name in ("back", "front", "left", "right", "top")]
    make(*(f"t/{name}" for name in rooms), "t/tour/x.png")
    Path("t/tour/pano.json").write_text('{"title": "Another program"}')
    pano("convert t -r --to erp -o o")
    assert files("o") == [*rooms, "tour/x.png"]


def test_strange_entries_fail_alone(pano, monkeypatch):
    make("s/a.png", "s/locked/b.png", "s/z.png")
    os.mkfifo("s/fifo.png")
    Path("s/loop.png").symlink_to("loop.png")
    Path("s/nowhere.png").symlink_to("gone.png")
    listing = Path.iterdir

    def iterdir(path):  # permissions would not stop root
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listing(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    records = pano("convert s -r --to erp -o o --json", status=1).records
    assert [record["status"] for record in records] == ["written", *["failed"] * 4, "written"]


def test_previews_beside_the_inputs_are_never_inputs(pano):
    make("s/a.png", "s/b.png")
    pano(line := "inpaint s --nadir 20 --preview s --skip-existing")
    before = snapshot()
    assert pano(line).out == "" and snapshot() == before


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_does_not_wait_for_the_work_in_hand(interruption):
    os.mkfifo("never.png")
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    command = [*PANO, "convert", "never.png", "--to", "erp"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=restore) as run, Path("never.png").open("w"):
        time.sleep(0.1)  # its worker is now reading, and would be for ever
        run.send_signal(interruption)
        assert run.wait(30) == 130 and not run.stderr.read()


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_stream_does_no_harm(closed):
    save("a.png", photo())
    command = [*PANO, "convert", "a.png", "--to", "erp", "--size", "64", "-o", "b.png" if closed == 1 else "-"]
    done = subprocess.run(command, capture_output=True, preexec_fn=lambda: os.close(closed), check=True)
    assert (done.stdout or Path("b.png").read_bytes()).endswith(b"IEND\xaeB`\x82")


def test_output_survives_a_narrow_code_page():
    make("夕.png")
    done = subprocess.run(
        [*PANO, "info", "夕.png"], env=os.environ | {"PYTHONIOENCODING": "cp1251"}, capture_output=True
    )
    assert done.returncode == 0 and b"of the sphere" in done.stdout
