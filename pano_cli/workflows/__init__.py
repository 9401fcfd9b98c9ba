"""The Python API: one function a verb, from file to file. docs/python.md describes it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pano_cli.workflows.options import ConvertOptions, InpaintOptions, MaskOptions, OutpaintOptions, OverlayOptions

if TYPE_CHECKING:
    from pano_cli.workflows.converting import convert
    from pano_cli.workflows.describing import describe
    from pano_cli.workflows.inpainting import inpaint
    from pano_cli.workflows.masking import mask
    from pano_cli.workflows.outpainting import outpaint
    from pano_cli.workflows.overlaying import overlay

__all__ = ["ConvertOptions", "InpaintOptions", "MaskOptions", "OutpaintOptions", "OverlayOptions"]
__all__ += ["convert", "describe", "inpaint", "mask", "outpaint", "overlay"]


def __getattr__(name: str) -> Any:
    """Each verb is imported when it is first used, so that none pays for the others' libraries."""
    if name not in __all__:
        raise AttributeError(name)
    module = "describing" if name == "describe" else f"{name}ing"
    return getattr(import_module(f"{__name__}.{module}"), name)
