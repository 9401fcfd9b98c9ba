"""The shipped networks, and the choice of device."""

import json
from ctypes.util import find_library
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from pictures import error, panorama, photo, save

from pano_cli import runtime
from pano_cli.training.recipe import load_recipe

TASKS = ["outpaint", "inpaint", "scene", "horizon"]


def on_any_device(task):
    """As a user's own model, which gets CUDA if there is any."""
    return runtime.Model(task, runtime.shipped(task))


@pytest.mark.parametrize("task", TASKS)
def test_shipped_models_are_small_and_fit_cuda(task):
    model = onnx.load(path := runtime.shipped(task))
    assert path.stat().st_size < 15 * 2**20 and model.opset_import[0].version <= 18
    assert {tensor.data_type for tensor in model.graph.initializer} == {onnx.TensorProto.FLOAT16}
    assert not {node.op_type for node in model.graph.node} & {"Pad", "ConvTranspose", "If", "Loop", "Gather", "Mod"}


@pytest.mark.parametrize("task", TASKS)
def test_shipped_models_were_trained_from_the_shipped_recipes(task):
    last = load_recipe("inpaint-finish" if task == "inpaint" else task)
    facts, recipe = runtime.load_model(task).facts, json.loads(json.dumps(asdict(last)))
    used = json.loads(facts["pano.recipe"])
    assert used.pop("task") == task and int(facts["pano.steps"]) == recipe["schedule"]["steps"]
    assert all(recipe[table] | values == recipe[table] for table, values in used.items())


def test_the_inpainter_continues_a_slanting_edge():
    y, x = np.indices((96, 96))
    truth = np.where((y - 48 > 0.4 * (x - 48))[..., None], (60, 90, 40), (170, 200, 240))
    hole = np.hypot(x - 48, y - 48) < 22
    assert error(runtime.load_model("inpaint")(truth, hole)["completed"][hole], truth[hole]) < 10


def test_the_outpainter_turns_with_the_panorama_and_tells_sky_from_ground():
    (missing := np.ones((128, 256), bool))[40:88, 100:156] = False
    model = runtime.load_model("outpaint")
    first, turned = model(panorama(256), missing), model(np.roll(panorama(256), 128, 1), np.roll(missing, 128, 1))
    np.testing.assert_allclose(np.roll(first["completed"], 128, 1), turned["completed"], atol=0.01)
    sky, hills, ground = (first["roles"][row, 104:152].mean(0) for row in (43, 62, 85))
    assert sky[0] > 0.5 > hills[0] and ground[1] > 0.5 > hills[1]


def test_version_names_the_models_and_the_device(pano):
    result = pano("--version")
    assert all(f"{task}.onnx" in result.out for task in TASKS) and result.err == ""
    assert result.out.split()[-1] == on_any_device("inpaint").device


def test_a_wrong_model_gets_a_clear_line(refusal):
    save("in.png", photo())
    Path("junk.onnx").write_text("junk")
    assert "not an ONNX model" in refusal("outpaint in.png --model junk.onnx")
    assert "for inpaint, not for outpaint" in refusal("outpaint in.png --model", runtime.shipped("inpaint"))
    model = onnx.load(runtime.shipped("outpaint"))
    onnx.helper.set_model_props(model, {"pano.format_version": "99"})
    onnx.save(model, "future.onnx")
    assert "upgrade pano" in refusal("outpaint in.png --model future.onnx")


@pytest.mark.parametrize("cuda", ["works", "falls back", "raises", "lacks cuDNN"])
def test_cuda_counts_only_if_a_session_gets_it(monkeypatch, cuda):
    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, **more):
            self.on_cuda = providers != [runtime.CPU] and cuda != "falls back"
            if self.on_cuda and cuda == "raises":
                raise RuntimeError("CUDA driver version is insufficient")
            super().__init__(model, options, [runtime.CPU])

        def run(self, *arguments):
            if self.on_cuda and cuda == "lacks cuDNN":
                raise RuntimeError("libcudnn.so.9: cannot open shared object file")
            return super().run(*arguments)

        def get_providers(self):
            return [runtime.CUDA] * self.on_cuda + [runtime.CPU]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [runtime.CUDA, runtime.CPU])
    monkeypatch.setattr(runtime, "_load_cuda_libraries", lambda: True)
    assert runtime.Model("horizon", runtime.shipped("horizon"), "cpu").device == "cpu"
    assert runtime.Model("horizon").device == "cpu"
    assert on_any_device("horizon").device == ("cuda" if cuda == "works" else "cpu")
    if cuda != "works":
        with pytest.raises(runtime.PanoError, match="`cuda` extra"):
            runtime.Model("horizon", device="cuda")
    else:
        model = runtime.Model("inpaint", device="cuda")
        assert len({model.padded_size(width, height) for width in range(1, 570, 9) for height in (40, 300)}) <= 5


@pytest.mark.skipif(find_library("cuda") is not None, reason="there is a driver")
def test_cuda_s_libraries_are_not_loaded_without_a_driver(monkeypatch):
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: pytest.fail("they were loaded"))
    runtime._load_cuda_libraries.cache_clear()
    assert on_any_device("horizon").device == "cpu"


@pytest.mark.parametrize("task", ["outpaint", "inpaint"])
def test_cuda_agrees_with_the_cpu(task):
    if (model := on_any_device(task)).device != "cuda":
        pytest.skip("no CUDA device")
    (hole := np.zeros((128, 256), bool))[40:90, 60:110] = True
    on_cpu = runtime.load_model(task, None, "cpu")(panorama(256), hole)
    np.testing.assert_allclose(model(panorama(256), hole)["completed"], on_cpu["completed"], atol=0.5)
