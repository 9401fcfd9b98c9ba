"""ONNX sessions, and the choice of device. docs/training.md describes the interface that every model has."""

import contextlib
import ctypes
import json
import sys
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pano_cli import foreign_models, stdout
from pano_cli.errors import PanoError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION = 1
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
CUDA_SIDES = 3, 5, 8, 12, 18, 32  # in multiples of what the network needs
NO_CUDA = "CUDA is not available: install an NVIDIA driver and pano's `cuda` extra, or use --device cpu"


def shipped(task: str) -> Path:
    from pano_cli import models  # type: ignore[attr-defined]

    return Path(models.__file__).with_name(f"{task}.onnx")


@cache
def _load_cuda_libraries() -> bool:
    """False without NVIDIA's driver. PyTorch installs the libraries anyway, and they take 200 MB to load."""
    import onnxruntime

    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    with stdout.muted():  # it prints each library that it misses
        onnxruntime.preload_dlls()
    return True


class Session:
    """A graph, on the best device that really runs it. Safe to call from several threads."""

    def __init__(self, graph: bytes | Path, device: str) -> None:
        import onnxruntime

        onnxruntime.set_default_logger_severity(4)
        self.graph, self.choice, self.has_run = graph, device, False
        if device != "cpu" and CUDA in onnxruntime.get_available_providers() and _load_cuda_libraries():
            # Being listed proves nothing: without a GPU or a library, the session fails or quietly takes the CPU.
            with contextlib.suppress(Exception):
                self.opened = self._open((CUDA, {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}), CPU)
                if device == "auto" or self.device == "cuda":
                    return
        self._settle_for_cpu()

    def _open(self, *providers: object) -> InferenceSession:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.enable_cpu_mem_arena = False  # it would keep the largest view's memory for good
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the cores have other work
        return onnxruntime.InferenceSession(self.graph, options, list(providers), enable_fallback=False)

    def _settle_for_cpu(self) -> None:
        self.opened = self._open(CPU)
        if self.choice == "cuda":
            raise PanoError(NO_CUDA)

    @property
    def device(self) -> str:
        return "cuda" if CUDA in self.opened.get_providers() else "cpu"

    def run(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        opened = self.opened
        names = [output.name for output in opened.get_outputs()]
        try:
            values = opened.run(names, inputs)
        except Exception:  # cuDNN is loaded by the first convolution, so only a run shows that it is missing
            if self.has_run or CUDA not in opened.get_providers():
                raise
            self._settle_for_cpu()
            values = self.opened.run(names, inputs)
        self.has_run = True
        return dict(zip(names, values, strict=True))


def scaled_lines(lines: np.ndarray) -> np.ndarray:
    """From 0 to 255, to the interface's ranges."""
    return lines / 255 * (2, 2, 2, 1) - (1, 1, 1, 0)


class Model:
    """A network for one task, shipped or the user's. Safe to call from several threads."""

    def __init__(self, task: str | None, path: Path | None = None, device: str = "auto") -> None:
        """With a `path`, a `task` of None accepts whatever the file is for."""
        self.is_shipped = path is None
        self.path = path or shipped(str(task))
        data = self.path.read_bytes()
        try:
            # Starting CUDA takes longer than the CPU spends on these small networks, even over a batch.
            self.session = Session(data, "cpu" if self.is_shipped and device == "auto" else device)
        except PanoError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base of their own
            raise PanoError(f"{self.path} is not an ONNX model; make one with `pano export`") from error
        self.facts: dict[str, str] = self.session.opened.get_modelmeta().custom_metadata_map
        opened, version = self.session.opened, self.facts.get("pano.format_version")
        self.foreign = None if version else foreign_models.recognised(opened.get_inputs(), opened.get_outputs())
        if not (version or self.foreign):
            raise PanoError(f"{self.path} is not a pano model, LaMa or MI-GAN's pipeline; make one with `pano export`")
        if version and version != str(FORMAT_VERSION):
            raise PanoError(f"{self.path} has model format {version}; this pano reads {FORMAT_VERSION}: upgrade pano")
        self.task = "inpaint" if self.foreign else self.facts.get("pano.task", "nothing")
        if task not in (None, self.task):
            raise PanoError(f"{self.path} is a model for {self.task}, not for {task}")
        height, width = [foreign_models.SIDE] * 2 if self.foreign else opened.get_inputs()[0].shape[2:]
        self.size: tuple[int, int] | None = (width, height) if isinstance(width, int) else None
        self.takes_lines = "lines" in (given.name for given in opened.get_inputs())
        self.multiple = int(self.facts.get("pano.multiple", 32))
        if self.device == "cuda":  # a first run, so that `device` is true from the start
            width, height = self.size or self.padded_size(1, 1)
            self(np.zeros((height, width, 3)), np.zeros((height, width), bool))

    @property
    def device(self) -> str:
        return self.session.device

    @property
    def assumes(self) -> dict[str, Any]:
        """The `data` table of its recipe: what its training examples were like."""
        return json.loads(self.facts.get("pano.recipe", "{}")).get("data", {})

    def padded_size(self, width: int, height: int) -> tuple[int, int]:
        """The size to pad a picture to. cuDNN plans afresh for each new shape, so CUDA gets few, all square."""
        counts = [-(-side // self.multiple) for side in (width, height)]
        if self.device == "cuda":
            counts = [next((count for count in CUDA_SIDES if count >= max(counts)), max(counts))] * 2
        return counts[0] * self.multiple, counts[1] * self.multiple

    def __call__(self, rgb: np.ndarray, missing: np.ndarray, lines: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Run on (row, column, 3) colours from 0 to 255. Maps come back channels last, `completed` on that scale.

        `lines` is a sketch's colours and then its hold, all from 0 to 255.
        """
        if self.foreign:
            made = self.session.run(self.foreign.inputs(rgb, missing))[self.foreign.output][0].transpose(1, 2, 0)
            return {"completed": np.where(missing[..., None], made.clip(0, 255), rgb).astype(np.float32)}
        mask = missing.astype(np.float32)[None, None]
        image = (rgb.astype(np.float32).transpose(2, 0, 1)[None] / 127.5 - 1) * (1 - mask)
        inputs = {"image": image, "mask": mask}
        if self.takes_lines:
            sketch = np.zeros((*missing.shape, 4)) if lines is None else scaled_lines(lines)
            inputs["lines"] = sketch.astype(np.float32).transpose(2, 0, 1)[None]
        outputs = self.session.run(inputs)
        outputs = {name: np.moveaxis(value[0], 0, -1).copy() for name, value in outputs.items()}
        if "completed" in outputs:
            outputs["completed"] = (outputs["completed"].clip(-1, 1) + 1) * 127.5
        return outputs


_loading = threading.Lock()
_cached_model = cache(Model)


def load_model(task: str, path: Path | None = None, device: str = "auto") -> Model:
    """The model, loaded once however many workers ask for it."""
    with _loading:
        return _cached_model(task, path, device)
