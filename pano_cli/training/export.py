"""Checkpoint to ONNX, and ONNX weights back into a network."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from pano_cli import runtime
from pano_cli.atomic import write_atomically
from pano_cli.errors import PanoError
from pano_cli.training.checkpoint import averaged_network, load_checkpoint
from pano_cli.training.cylinder import cylindrical
from pano_cli.training.holes import free_form

OPSET = 18
HALF = ".fp16"
TOLERANCE = 2e-3  # on outputs in [-1, 1]: a quarter of an 8-bit level


class _Exported(nn.Module):
    def __init__(self, network: nn.Module, outputs: list[str]) -> None:
        super().__init__()
        self.network, self.outputs = network, outputs

    def forward(self, image: Tensor, mask: Tensor, *others: Tensor) -> list[Tensor]:
        output = self.network(image, mask, *others)
        return [output[name] for name in self.outputs]


def export(checkpoint: Path, destination: Path, overwrite: bool = True) -> float:
    """Write the checkpoint's averaged weights as ONNX. Returns the largest difference from PyTorch."""
    recipe, state = load_checkpoint(checkpoint)
    network = averaged_network(recipe, state).half().float().requires_grad_(False)
    if recipe.task == "scene":  # it learns on flat views, and then also serves for spheres
        network = cylindrical(network)
    # An inpainter takes any size, unless it has learned where in the frame things are.
    any_size = recipe.task in ("inpaint", "scene") and not recipe.network.embedding
    height, width = recipe.data.height, recipe.data.width
    probe = _probe(height, width, recipe.network.lines)
    names = [name for name in network(**probe) if name not in ("coarse", "logits", "features")]
    free = {name: {2: f"{name} rows", 3: f"{name} columns"} for name in (*probe, *names)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of each size that it takes as a constant
        torch.onnx.export(
            _Exported(network, names).eval(),
            tuple(probe.values()),
            stream := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(probe),
            output_names=names,
            dynamic_axes=free if any_size else None,
            opset_version=OPSET,
            do_constant_folding=False,  # folding would rename the weights, and training could not start from them
            dynamo=False,
        )
    model = onnx.load_from_string(stream.getvalue())
    _store_as_half(model.graph)
    multiple = max(32, recipe.network.shrinkage)
    facts: dict[str, object] = {"format_version": runtime.FORMAT_VERSION, "task": recipe.task, "multiple": multiple}
    facts |= {"recipe": recipe.to_json(), "steps": state["step"]}
    helper.set_model_props(model, {f"pano.{key}": str(value) for key, value in facts.items()})
    onnx.checker.check_model(model)
    data = model.SerializeToString()

    if any_size:
        probe = _probe(2 * multiple, 5 * multiple, recipe.network.lines)
    expected = network(**probe)
    found = runtime.Session(data, "cpu").run({name: maps.numpy() for name, maps in probe.items()})
    difference = float(np.max([np.abs(expected[name].numpy() - found[name]).max() for name in names]))
    if not difference <= TOLERANCE:
        raise PanoError(f"the ONNX model differs from PyTorch by {difference:.2g}, so it was not written")
    write_atomically(destination, data, overwrite=overwrite)
    return difference


def load_exported_weights(network: nn.Module, task: str, path: Path) -> None:
    if foreign := runtime.Model(task, path, "cpu").foreign:  # loading refuses what is not a model for this task
        raise PanoError(f"{path} is {foreign.name}, which pano can run but not train")
    graph = onnx.load(path, load_external_data=False).graph
    stored = {tensor.name.removesuffix(HALF): numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The exporter keeps one copy of equal tensors, such as those that are still zero.
    stored |= {n.output[0]: stored[n.input[0]] for n in graph.node if n.op_type == "Identity" and n.input[0] in stored}
    weights = {_plain(name.removeprefix("network.")): torch.tensor(value) for name, value in stored.items()}
    try:
        network.load_state_dict({name: weights.pop(_plain(name)) for name in network.state_dict()} | weights)
    except (KeyError, RuntimeError) as error:
        raise PanoError(f"the weights in {path} do not fit this recipe's network") from error


def _plain(name: str) -> str:
    """A weight's name without the wrapper that `cylindrical` adds."""
    return name.replace(".layer.", ".")


def _probe(height: int, width: int, with_lines: bool) -> dict[str, Tensor]:
    rng = np.random.default_rng(0)
    probe = {"image": rng.uniform(-1, 1, (1, 3, height, width)), "mask": free_form(rng, height, width)[None, None]}
    probe |= {"lines": rng.uniform(0, 1, (1, 4, height, width))} if with_lines else {}
    return {name: torch.tensor(maps, dtype=torch.float32) for name, maps in probe.items()}


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Weights are kept in fp16 and cast once on loading, so the file is half the size and CPUs still run fp32."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), name + HALF))
            graph.node.insert(0, helper.make_node("Cast", [name + HALF], [name], to=onnx.TensorProto.FLOAT))
