"""ONNX sessions, and the choice of device. docs/training.md describes the interface that every model has."""

import contextlib
import io
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pano_cli.errors import PanoError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION = 1
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
NO_CUDA = "CUDA is not available: install an NVIDIA driver and pano's `cuda` extra, or use --device cpu"


def shipped(task: str) -> Path:
    from pano_cli import models  # type: ignore[attr-defined]

    return Path(models.__file__).with_name(f"{task}.onnx")


@cache
def _load_cuda_libraries() -> None:
    import onnxruntime

    with contextlib.redirect_stdout(io.StringIO()):  # it prints each library that it misses
        onnxruntime.preload_dlls()


def open_session(model: bytes, device: str) -> "InferenceSession":
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = False  # it would keep the largest view's memory for good
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the cores have other work
    if device != "cpu" and CUDA in onnxruntime.get_available_providers():
        _load_cuda_libraries()
        # Being listed proves nothing: without a driver, the session either fails or quietly takes the CPU.
        with contextlib.suppress(Exception):
            cuda = (CUDA, {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"})
            session = onnxruntime.InferenceSession(model, options, [cuda, CPU], enable_fallback=False)
            if device == "auto" or CUDA in session.get_providers():
                return session
    session = onnxruntime.InferenceSession(model, options, [CPU], enable_fallback=False)
    if device == "cuda":
        raise PanoError(NO_CUDA)
    return session


class Model:
    """A network for one task, shipped or the user's. Safe to call from several threads."""

    def __init__(self, task: str | None, path: Path | None = None, device: str = "auto") -> None:
        """With a `path`, a `task` of None accepts whatever the file is for."""
        self.path = path or shipped(str(task))
        data = self.path.read_bytes()
        try:
            self.session = open_session(data, device)
        except PanoError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base of their own
            raise PanoError(f"{self.path} is not an ONNX model; make one with `pano export`") from error
        self.facts: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        version = self.facts.get("pano.format_version")
        if version is None:
            raise PanoError(f"{self.path} is not a pano model; make one with `pano export`")
        if version != str(FORMAT_VERSION):
            raise PanoError(f"{self.path} has model format {version}; this pano reads {FORMAT_VERSION}: upgrade pano")
        self.task = self.facts.get("pano.task", "nothing")
        if task not in (None, self.task):
            raise PanoError(f"{self.path} is a model for {self.task}, not for {task}")
        height, width = self.session.get_inputs()[0].shape[2:]
        self.size: tuple[int, int] | None = (width, height) if isinstance(width, int) else None
        self.multiple = int(self.facts.get("pano.multiple", 32))

    @property
    def device(self) -> str:
        return "cuda" if CUDA in self.session.get_providers() else "cpu"

    def __call__(self, rgb: np.ndarray, missing: np.ndarray) -> dict[str, np.ndarray]:
        """Run on (row, column, 3) colours from 0 to 255. Maps come back channels last, `completed` on that scale."""
        mask = missing.astype(np.float32)[None, None]
        image = (rgb.astype(np.float32).transpose(2, 0, 1)[None] / 127.5 - 1) * (1 - mask)
        names = [output.name for output in self.session.get_outputs()]
        values = self.session.run(names, {"image": image, "mask": mask})
        outputs = {name: np.moveaxis(value[0], 0, -1).copy() for name, value in zip(names, values, strict=True)}
        if "completed" in outputs:
            outputs["completed"] = (outputs["completed"].clip(-1, 1) + 1) * 127.5
        return outputs


_loading = threading.Lock()
_cached_model = cache(Model)


def load_model(task: str, path: Path | None = None, device: str = "auto") -> Model:
    """The model, loaded once however many workers ask for it."""
    with _loading:
        return _cached_model(task, path, device)
