"""Orientations on the sphere. X is right, Y is up and Z is forward; angles are degrees."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Aim:
    """Where a camera points: yaw to the right, then pitch upward, then roll clockwise."""

    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0

    @cached_property
    def matrix(self) -> np.ndarray:
        """Camera to world: the columns are the camera's right, up and forward."""
        (cy, sy), (cp, sp), (cr, sr) = (
            (math.cos(math.radians(angle)), math.sin(math.radians(angle)))
            for angle in (self.yaw, self.pitch, self.roll)
        )
        yaw = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
        pitch = np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
        roll = np.array([[cr, sr, 0], [-sr, cr, 0], [0, 0, 1]])
        return yaw @ pitch @ roll

    @property
    def forward(self) -> np.ndarray:
        return self.matrix[:, 2]

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Aim:
        right, up, forward = matrix.T
        level = math.hypot(forward[0], forward[2])
        pitch = math.degrees(math.atan2(forward[1], level))
        if level < 1e-9:  # on a pole, yaw and roll are the same turn
            return cls(math.degrees(math.atan2(-right[2], right[0])), pitch)
        yaw, roll = math.atan2(forward[0], forward[2]), math.atan2(-right[1], up[1])
        return cls(math.degrees(yaw), pitch, math.degrees(roll))

    @classmethod
    def toward(cls, ray: np.ndarray) -> Aim:
        """A camera without roll that looks along `ray`."""
        x, y, z = map(float, ray)
        return cls(math.degrees(math.atan2(x, z)), math.degrees(math.atan2(y, math.hypot(x, z))))

    def then(self, turn: Aim) -> Aim:
        """This camera after a further `turn`, measured in its own frame."""
        return Aim.from_matrix(self.matrix @ turn.matrix)

    def degrees_from(self, other: Aim) -> float:
        return math.degrees(math.acos(np.clip(self.forward @ other.forward, -1, 1)))

    def inverse(self) -> Aim:
        return Aim.from_matrix(self.matrix.T)


def yaws_apart[Yaws: (float, np.ndarray)](yaws: Yaws, other: float) -> Yaws:
    """In degrees, the shorter way round."""
    return abs((yaws - other + 180) % 360 - 180)


def rotate(matrix: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Apply a 3×3 matrix to rays of shape (3, ...), in their own precision."""
    return (matrix.astype(rays.dtype) @ rays.reshape(3, -1)).reshape(rays.shape)


def unit(rays: np.ndarray) -> np.ndarray:
    return rays / np.sqrt((rays * rays).sum(0))
