"""Fetching the pretrained networks, and keeping them as ONNX so that later runs need neither network nor torch."""

import threading
from functools import cache
from pathlib import Path

from pano_cli.atomic import write_atomically
from pano_cli.errors import PanoError, needing
from pano_cli.pretrained.networks import Detector, Segmenter

# Each repository, the commit that is used, and the graphs that it becomes.
DETR = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", ("detr",)
SAM = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", ("sam-encoder", "sam-decoder")
PUBLISHED_FILES = "config.json", "model.safetensors"
_loading = threading.Lock()


def fetch(repository: str, commit: str | None, name: str) -> Path:
    """One file from Hugging Face or its cache."""
    import huggingface_hub

    huggingface_hub.logging.set_verbosity_error()
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=commit))
    except Exception as error:  # it passes on those of its HTTP library
        raise PanoError(f"cannot fetch {repository} from huggingface.co: check the network") from error


def load_pretrained(folder: Path | None, device: str) -> tuple[Detector, Segmenter]:
    """`folder` holds the graphs, or the published repositories, or nothing yet. By default it is a cache."""
    with _loading:
        return _loaded(folder, device)


@cache
def _loaded(folder: Path | None, device: str) -> tuple[Detector, Segmenter]:
    with needing("detect"):
        if folder is None:
            from huggingface_hub import cached_assets_path

            folder = cached_assets_path("pano", "onnx")
        (detector,), (encoder, decoder) = (_graphs(folder, *network) for network in (DETR, SAM))
    try:
        return Detector(detector, device), Segmenter(encoder, decoder, device)
    except PanoError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base of their own
        raise PanoError(f"the networks in {folder} are damaged: delete them, and they are made again") from error


def _graphs(folder: Path, repository: str, commit: str, names: tuple[str, ...]) -> list[Path]:
    paths = [folder / f"{name}-{commit[:7]}.onnx" for name in names]
    if not all(path.exists() for path in paths):
        from pano_cli.pretrained import conversion

        published = folder / Path(repository).name
        if not published.is_dir():
            published, *_ = (fetch(repository, commit, name).parent for name in PUBLISHED_FILES)
        convert = conversion.detr_graphs if repository == DETR[0] else conversion.sam_graphs
        try:
            graphs = list(convert(published))
        except Exception as error:  # from three libraries
            raise PanoError(f"{published} does not hold {repository} ({error})") from error
        for path, graph in zip(paths, graphs, strict=True):
            write_atomically(path, graph)
    return paths
