"""Undo and redo for work on large arrays. A step keeps only the rectangles that it changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pano_cli.pixels.box import Box


@dataclass
class _Step[State]:
    state: State
    patches: list[tuple[np.ndarray, np.ndarray]]  # a view into an array, and what it held on the other side of the step


class History[State]:
    """`state` is whatever else goes with the arrays. It is replaced, never changed."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.done: list[_Step[State]] = []
        self.undone: list[_Step[State]] = []

    def record(self, arrays: Sequence[np.ndarray], change: Callable[[], State]) -> None:
        """`change` may alter those arrays in place. A failure puts them back, and no change is no step."""
        copies = [array.copy() for array in arrays]
        try:
            state = change()
        except BaseException:
            for array, copy in zip(arrays, copies, strict=True):
                array[:] = copy
            raise
        patches = []
        for array, copy in zip(arrays, copies, strict=True):
            box = Box.around((array != copy).reshape(len(array), -1))
            if box.width:
                channels = array[0, 0].size
                part = box.slices[0], slice(box.left // channels, -(-(box.left + box.width) // channels))
                patches.append((array[part], copy[part].copy()))
        if patches or not arrays:
            self.done.append(_Step(self.state, patches))
            self.state, self.undone = state, []

    def undo(self) -> None:
        self._cross(self.done, self.undone)

    def redo(self) -> None:
        self._cross(self.undone, self.done)

    def _cross(self, source: list[_Step[State]], target: list[_Step[State]]) -> None:
        if source:
            target.append(step := source.pop())
            self.state, step.state = step.state, self.state
            for shown, kept in step.patches:
                shown[:], kept[:] = kept.copy(), shown.copy()
