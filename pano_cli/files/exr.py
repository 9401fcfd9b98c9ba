"""OpenEXR, through its makers' library. It has no place for EXIF; XMP travels in a text attribute."""

import io
import os
import re
import struct
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pano_cli import stdout
from pano_cli.errors import PanoError
from pano_cli.files import colour
from pano_cli.files.metadata import Metadata
from pano_cli.limits import check_size
from pano_cli.pixels.channels import has_alpha

WINDOW = re.compile(rb"(?:data|display)Window\0box2i\0\x10\0\0\0(.{16})", re.DOTALL)


def read(data: bytes) -> tuple[np.ndarray, Metadata]:
    import OpenEXR

    for window in WINDOW.findall(data, 0, 1 << 20):
        left, top, right, bottom = struct.unpack("<4i", window)
        check_size(right - left + 1, bottom - top + 1)
    OpenEXR.set_global_thread_count(os.cpu_count() or 1)
    with stdout.muted():  # where it reports a part that it cannot read
        file = OpenEXR.File(io.BytesIO(data), separate_channels=True)
    if not file.parts:
        raise ValueError("its pixels cannot be decoded")
    header, channels = file.header(), file.channels()
    pixels = np.dstack([channels[name].pixels for name in _shown(channels)]).astype(np.float32, copy=False)
    if has_alpha(pixels):  # OpenEXR's colours are premultiplied
        pixels[..., :-1] /= np.where(pixels[..., -1:] > 0, pixels[..., -1:], 1)
    metadata = Metadata(xmp=str(header.get("xmp", "")).encode())
    if not colour.is_srgb(primaries := header.get("chromaticities", colour.SRGB_PRIMARIES)):
        metadata = replace(metadata, icc=colour.profile_for(primaries, 1.0), primaries=struct.pack("8f", *primaries))
    return _on_display_window(pixels, header), metadata


def _shown(channels: Collection[str]) -> list[str]:
    """The colours and any alpha of the layer with the shortest name."""
    reds = [name for name in channels if name.rpartition(".")[2] == "R"]
    layer = min(reds, key=len, default="R").removesuffix("R")
    names = [layer + name for name in "RGB"] if layer + "B" in channels else ["Y"]
    if not set(channels) >= set(names) or "RY" in channels:
        raise PanoError(f"its channels are {', '.join(channels)}; pano reads R, G and B, or Y alone")
    return names + [layer + "A"] * (layer + "A" in channels)


def _on_display_window(pixels: np.ndarray, header: dict) -> np.ndarray:
    """Stitchers store only the part that has pixels, and say where it lies in the whole."""
    (first, last), (shown_first, shown_last) = header["dataWindow"], header["displayWindow"]
    before, after = (first - shown_first)[::-1], (shown_last - last)[::-1]
    if not (before.any() or after.any()):
        return pixels
    if not has_alpha(pixels):
        pixels = np.dstack([pixels, np.ones_like(pixels[..., :1])])
    pixels = np.pad(pixels, [*np.maximum([before, after], 0).T, (0, 0)])
    (top, left), (width, height) = np.maximum(-before, 0), shown_last - shown_first + 1
    return pixels[top : top + height, left : left + width]


def encode(pixels: np.ndarray, metadata: Metadata) -> list[bytes | memoryview]:
    """Lossless, and in half floats if those hold every value."""
    import OpenEXR

    OpenEXR.set_global_thread_count(os.cpu_count() or 1)
    if has_alpha(pixels):
        pixels = pixels.copy()
        pixels[..., :-1] *= pixels[..., -1:]
    with np.errstate(over="ignore"):
        halves = pixels.astype(np.float16)
    pixels = halves if np.array_equal(halves, pixels) else pixels
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage, "xmp": metadata.xmp.decode()}
    if metadata.primaries:
        header["chromaticities"] = struct.unpack("8f", metadata.primaries)
    names = ("Y", "YA", "RGB", "RGBA")[pixels.shape[2] - 1]
    planes = {name: np.ascontiguousarray(pixels[..., index]) for index, name in enumerate(names)}
    OpenEXR.File(header, planes).write(stream := io.BytesIO())
    return [stream.getbuffer()]
