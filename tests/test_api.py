"""The Python API, and the layers beneath it."""

import ast
import io
from pathlib import Path

import numpy as np
import pytest
from pictures import load, make, snapshot

import pano_cli
from pano_cli import workflows
from pano_cli.errors import PanoError
from pano_cli.workflows import ConvertOptions, InpaintOptions, OutpaintOptions

CALLS = {
    "convert --to cube --yaw 10": (workflows.convert, ConvertOptions(to="cube", yaws=[10])),
    "inpaint --nadir 30 --seed 1": (workflows.inpaint, InpaintOptions(nadir=30, seed=1)),
    "outpaint --fov 90 --size 128": (workflows.outpaint, OutpaintOptions(fov=90, size=128)),
}
LAYERS = [
    {"commands"},
    {"training", "editor"},
    {"workflows"},
    {"files", "jobs"},
    {"pretrained"},
    {"sphere"},
    {"pixels", "runtime"},
    {"atomic", "foreign_models", "limits", "stdout", "projections"},
    {"errors", "models"},
]


@pytest.mark.parametrize("line", CALLS)
def test_a_workflow_does_what_its_command_does(pano, line):
    make("in.png", width=256)
    workflow, options = CALLS[line]
    record, reports = pano(f"{line} in.png -o command.png --json").records[0], []
    result = workflow("in.png", "api.png", options, lambda stage, share: reports.append(share))
    assert np.array_equal(load("api.png"), load("command.png")) and record.keys() >= result.facts.keys()
    assert len(reports) > 2 and reports == sorted(reports) and 0 <= reports[0] <= reports[-1] <= 1
    workflow(Path("in.png").read_bytes(), stream := io.BytesIO(), options)
    assert stream.getvalue() == Path("api.png").read_bytes()


def test_a_workflow_is_as_careful_as_its_command():
    make("in.png", "taken.png")
    before = snapshot()
    with pytest.raises(PanoError, match="exists"):
        workflows.convert("in.png", "taken.png", ConvertOptions(to="erp"))
    with pytest.raises(PanoError, match="would replace"):
        workflows.inpaint("in.png", "taken.png", InpaintOptions(mask="taken.png", overwrite=True))
    with pytest.raises(PanoError, match="one of"):
        ConvertOptions(to="sphere")
    assert snapshot() == before


def test_imports_point_down():
    root, depths = Path(pano_cli.__file__).parent, {name: n for n, names in enumerate(LAYERS) for name in names}
    for path in (path for path in root.rglob("*.py") if path.parent != root or not path.name.startswith("_")):
        own = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in (
                    f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".") for alias in node.names
                ):
                    if name[0] == "pano_cli" and name[1] not in (own, "__version__"):
                        assert depths[name[1]] > depths[own], f"{path} imports {name[1]}"
                    assert name[0] != "torch" or own == "training" or path.name == "conversion.py", path
