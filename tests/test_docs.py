"""The manual stays true. Run this file to rewrite docs/commands.md."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pictures import PANO, panorama, photo, save

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("models/*.md")]
COMMANDS = ["outpaint", "inpaint", "mask", "overlay", "edit", "convert", "info", "train", "export", "eval"]


def reference():
    sections = ["# Command reference\n\nThis is what `--help` prints.\n"]
    for command in ["", *COMMANDS]:
        words = [*PANO, *command.split(), "--help"]
        text = subprocess.run(words, capture_output=True, check=True, env={"COLUMNS": "112", "PYTHONUTF8": "1"}).stdout
        sections.append(f"## {f'pano {command}'.strip()}\n\n```text\n{text.decode()}```\n")
    return "\n".join(sections)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def examples_inputs():
    for folder in ("shoot", "panoramas", "held-out", "docs/pictures"):
        Path(folder).mkdir(parents=True)
    for name in ("pano.jpg", "shoot/a.jpg", "panoramas/a.jpg", "held-out/a.jpg"):
        save(name, panorama())
    for name in ("photo.jpg", "other.jpg", "logo.png", "docs/pictures/photo.jpg"):
        save(name, photo())
    save("mask.png", np.eye(64, 128, dtype=bool))


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(pano, examples_inputs, page):
    for block in blocks(page, "sh") + blocks(page, "text"):
        for line in re.findall(r"(?:^ *|&& )pano ((?:[a-z]+ )[^#\n]*)", block, re.MULTILINE):
            if line.startswith("train"):
                pano(f"{line} --quiet --minutes 0 --set schedule.batch=1")
            elif line.startswith("edit"):  # which would wait for Ctrl-C; test_editor.py runs it
                pano(f"{line} --help")
            else:
                pano(line + " --overwrite" * (not line.startswith("info")))
    for block in blocks(page, "python"):
        exec(block, {})
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            assert anchor in [title.lower().replace(" ", "-") for title in re.findall(r"#+ (.*)", path.read_text())]


if __name__ == "__main__":
    (ROOT / "docs/commands.md").write_text(reference())
