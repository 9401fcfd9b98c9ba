"""A rectangle of pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Box:
    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def rectangle(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.width, self.height

    @classmethod
    def around(cls, mask: np.ndarray) -> Box:
        left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
        return cls(top, left, height, width)

    def scaled(self, factor: int) -> Box:
        return Box(self.top * factor, self.left * factor, self.height * factor, self.width * factor)

    def shrunk(self, factor: int) -> Box:
        return Box(self.top // factor, self.left // factor, self.height // factor, self.width // factor)

    def grown(self, margin: int, width: int, height: int) -> Box:
        """With a margin, as far as a picture of that size allows."""
        top, left = max(self.top - margin, 0), max(self.left - margin, 0)
        bottom, right = min(self.top + self.height + margin, height), min(self.left + self.width + margin, width)
        return Box(top, left, bottom - top, right - left)

    def split(self, side: int) -> Iterator[Box]:
        for y in range(0, self.height, side):
            for x in range(0, self.width, side):
                yield Box(self.top + y, self.left + x, min(side, self.height - y), min(side, self.width - x))
