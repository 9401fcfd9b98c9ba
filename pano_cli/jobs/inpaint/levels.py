"""A view and its hole, at one size after another."""

from dataclasses import dataclass

import numpy as np

from pano_cli.pixels.channels import byte_step
from pano_cli.pixels.filters import pool
from pano_cli.sphere.resample import resize


@dataclass
class Level:
    """The view at 1/zoom of its size. Where `hold` is above zero, `rgb` has the hole's lines."""

    zoom: int
    rgb: np.ndarray
    missing: np.ndarray
    wanted: np.ndarray
    hold: np.ndarray  # bytes

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def halved(self) -> Level:
        rgb, hold = (resize(maps, self.size[0] // 2, self.size[1] // 2) for maps in (self.rgb, self.hold))
        return Level(2 * self.zoom, rgb, pool(self.missing, 2), pool(self.wanted, 2), hold)


def at_depth(rgb: np.ndarray, view: np.ndarray) -> np.ndarray:
    """Colours from 0 to 255, with the view's scale and channels."""
    return rgb[..., : view.shape[2]] * byte_step(view.dtype)
