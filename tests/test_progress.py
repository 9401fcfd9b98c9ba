"""What a terminal shows while work goes on."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

from pictures import make

# The bar waits for work to prove slow, which would make this a test of timing.
AT_ONCE = "from pano_cli.commands import app, terminal; terminal.PATIENCE = 0; app.run()"


def on_a_terminal(line):
    """What it showed there, and what it printed for a script."""
    screen, device = pty.openpty()
    command, shown = [sys.executable, "-c", AT_ONCE, *line.split()], b""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=device, env=os.environ | {"TERM": "xterm"})
    os.close(device)
    with os.fdopen(screen, "rb", 0) as stream, suppress(OSError):  # how Linux ends it
        while chunk := stream.read(4096):
            shown += chunk
    printed = process.communicate()[0].decode()
    assert process.returncode == 0, shown
    return shown.decode(), printed


def test_a_batch_counts_its_pictures_unless_told_to_be_quiet():
    make("a.png", "b.png")
    shown, printed = on_a_terminal("inpaint a.png b.png --nadir 20 -o out/")
    assert "2 of 2 done" in shown and printed.split() == ["out/a.png", "out/b.png"]
    assert on_a_terminal("inpaint a.png b.png --nadir 20 -o again/ --quiet")[0] == ""


def test_scoring_shows_its_stages_and_leaves_the_result_alone():
    make("data/a.png", width=128)
    shown, printed = on_a_terminal("eval --data data --task outpaint --features none --json")
    assert "Loading PyTorch" in shown and "Scoring" in shown and printed.startswith('{"task": "outpaint"')
