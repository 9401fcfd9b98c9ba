"""Folders, streams, interruptions and usage."""

import io
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pictures import PANO, files, make, panorama
from PIL import Image


def test_a_tree_is_mirrored_and_clutter_is_passed_over(pano):
    make("in/a.JPG", "in/trip [1]/été 2.png", "in/._a.jpg", "in/.cache/b.jpg")
    Path("in/a.xmp").write_text("sidecar")
    assert pano("convert in --to cube -o flat").out == "flat/a.JPG\n"
    for _ in range(2):
        pano("convert in --to cube -r -o in/out --overwrite")
    assert files("in/out") == ["a.JPG", "trip [1]/été 2.png"]


@pytest.mark.parametrize("target", ["erp", "tangent", "cube --layout faces"])
def test_earlier_results_beside_their_source_are_not_inputs(pano, target):
    make("in/a.png", "in/other_erp.png")
    first = pano(f"convert in --to {target} -r").out
    assert len(first.splitlines()) == 2
    assert pano(f"convert in --to {target} -r --overwrite").out == first


def test_a_bad_file_costs_one_line_and_the_rest_are_finished(pano):
    make("in/a.png", "in/c.png")
    Path("in/b\x1b[31m.png").write_text("not a picture")
    result = pano("convert in missing.jpg --to erp -o out --json --jobs 2", status=1)
    assert [record["status"] for record in result.records] == ["written", "failed", "written", "failed"]
    assert result.err.splitlines() == [
        r"pano: in/b\x1b[31m.png: not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, OpenEXR or Radiance picture",
        "pano: missing.jpg: no such file or directory",
    ]
    assert files("out") == ["a.png", "c.png"]


def test_existing_outputs_are_kept_unless_told(pano, refusal):
    make("a.png")
    Path("out.png").write_text("precious")
    assert "--overwrite" in refusal("convert a.png --to erp -o out.png")
    assert pano("convert a.png --to erp -o out.png --skip-existing").out == ""
    assert Path("out.png").read_text() == "precious"
    pano("convert a.png --to erp -o out.png --overwrite")
    assert Image.open("out.png").size == (64, 32)


def test_clashing_outputs_are_caught_before_any_work(refusal):
    make("in/0.png", "in/a.png", "in/a.jpg")
    assert "both be written" in refusal("convert in --to erp --format png -o out", status=2)
    assert not Path("out").exists()


def test_a_name_may_start_with_a_dash(pano):
    make("-a.png")
    assert pano("convert --to erp -- -a.png").out == "-a_erp.png\n"


@pytest.mark.parametrize(
    "line",
    [
        "convert a.png --to erp --yaw nan",
        "convert a.png --to tangent --level 9",
        "convert a.png --to erp --layout dice",
        "convert a.png --to erp -o out.bmp",
        "convert a.png --to tangent -o out.png",
        "convert a.png --to erp -o out.png --format jpg",
        "convert a.png --to erp --overwrite --skip-existing",
        "convert '' --to erp",
        "convert a.png --to erp -o ''",
        "inpaint a.png --region 1,2",
        "inpaint a.png --seam inf",
        "inpaint a.png --nadir 9 --preview a.png --overwrite",
        "outpaint a.png --size 17000",
        "outpaint a.png --yaw 1 --yaw 2",
    ],
)
def test_wrong_usage_exits_with_2(pano, line):
    make("a.png")
    pano(line, status=2)
    assert files(".") == ["a.png"]


def test_a_picture_is_piped_through():
    make("a.png")
    done = subprocess.run(
        [*PANO, "convert", "-", "--to", "erp", "--yaw", "90"], input=Path("a.png").read_bytes(), capture_output=True
    )
    assert np.array_equal(Image.open(io.BytesIO(done.stdout)), np.roll(panorama(64), -16, 1)) and not done.stderr


@pytest.mark.parametrize("line", ["convert a.png --to erp -o -", "convert a.png --to erp", "info a.png"])
def test_a_closed_pipe_is_quiet(line):
    make("a.png")
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([*PANO, *line.split()], stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


@pytest.mark.parametrize("target", ["erp", "tangent"])
def test_a_full_disk_leaves_nothing(target):
    make("a.png", width=512)
    done = subprocess.run(
        [*PANO, "convert", "a.png", "--to", target],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr, [*Path().iterdir()]) == (1, "pano: a.png: file too large\n", [Path("a.png")])


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_is_finished_by_skip_existing(pano, interruption):
    make("in/00.png", width=512)
    for number in range(1, 40):
        os.link("in/00.png", f"in/{number:02d}.png")
    line = "convert in --to cube -o out"
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        [*PANO, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore
    ) as process:
        process.stdout.readline()
        process.send_signal(interruption)
        assert b"Traceback" not in process.communicate()[1]
    pano(f"{line} --skip-existing")
    results = [path.read_bytes() for path in Path("out").glob("[0-9]*.png")]
    assert len(results) == 40 and len(set(results)) == 1


def test_help_imports_nothing_heavy_and_jobs_need_no_torch():
    make("a.png", width=256)
    for line, unwanted in (("--help", {"numpy", "PIL", "rich"}), ("inpaint a.png --nadir 30", {"torch", "onnx"})):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *PANO[1:], *line.split()], capture_output=True, text=True, check=True
        )
        imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
        assert "typer" in imported and not imported & unwanted


def test_the_shell_completes_commands():
    words = {"_PANO_COMPLETE": "complete_bash", "COMP_WORDS": "pano in", "COMP_CWORD": "1"}
    assert subprocess.run(PANO, env=os.environ | words, capture_output=True, text=True).stdout.split() == [
        "inpaint",
        "info",
    ]


def test_a_set_shares_a_folder_without_harm(pano, refusal):
    make("a.png", "shared/holiday.png", "shared/px.png")
    line = "convert a.png --to cube --layout faces -o shared"
    assert "no part of this set" in refusal(f"{line} --skip-existing")
    pano(f"{line} --overwrite")
    assert "holiday.png left out" in pano("convert shared --to erp").err
    Path("shared/pano.json").unlink()  # as if killed while the faces were being moved in
    Path("shared/ny.png").unlink()
    pano(f"{line} --skip-existing")
    assert len(files("shared")) == 8
