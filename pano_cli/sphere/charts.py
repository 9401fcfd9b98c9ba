"""Charts: rectangles of pixels laid on the sphere.

Pixel coordinates are OpenCV's, so (0, 0) is the centre of the top left pixel. Rays have shape (3, ...) and any length.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pano_cli.sphere.rotation import Aim, rotate, unit

Pair = tuple[np.ndarray, np.ndarray]
Triple = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Chart(ABC):
    """Subclasses relate rays in the camera's frame to (u, v), which run from -1 to 1, rightward and upward."""

    width: int
    height: int
    aim: Aim = field(default=Aim(), kw_only=True)

    @abstractmethod
    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple: ...

    @abstractmethod
    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair: ...

    @property
    @abstractmethod
    def density(self) -> float:
        """Pixels per radian: what two charts share when neither is a shrunken copy of the other."""

    @classmethod
    def spanning(cls, width: int, height: int, fov: float) -> Self:
        return cls(width, height, fov)  # type: ignore[call-arg, arg-type]  # all but an ERP take it next

    @property
    def least_density(self) -> float:
        """Pixels per radian where they are fewest."""
        return self.density

    @property
    def period(self) -> float:
        """The columns in a full turn, where x jumps back by that much somewhere on the sphere; otherwise 0."""
        return 0.0

    @property
    def wraps(self) -> bool:
        return abs(self.period - self.width) < 0.5

    @property
    def span(self) -> tuple[float, float]:
        """Degrees across and down, through the middle."""
        x, y, z = np.broadcast_arrays(*self.unproject(np.array([0.0, 0.0]), np.array([1.0, -1.0])))
        top, bottom = np.degrees(np.arctan2(y, np.hypot(x, z)))
        return math.degrees(self.width / self.density), float(top - bottom)

    @property
    def reach(self) -> float:
        """Radians from the optical axis that hold the whole chart."""
        return math.pi

    def rays(self, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        """The directions of pixels; `x` and `y` broadcast."""
        x, y = np.asarray(x), np.asarray(y)
        local = self.unproject((x + 0.5) * (2 / self.width) - 1, 1 - (y + 0.5) * (2 / self.height))
        return rotate(self.aim.matrix, np.stack(np.broadcast_arrays(*local)))

    def locate(self, rays: np.ndarray) -> Pair:
        """The pixel coordinates of rays. Those that miss the chart fall outside its bounds."""
        u, v = self.project(*rotate(self.aim.matrix.T, rays))
        return (u + 1) * (self.width / 2) - 0.5, (1 - v) * (self.height / 2) - 0.5

    def grid(self) -> np.ndarray:
        """The unit ray of every pixel."""
        x, y = np.arange(self.width, dtype=np.float32), np.arange(self.height, dtype=np.float32)
        return unit(self.rays(x, y[:, None]))

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= -0.5) & (x <= self.width - 0.5) & (y >= -0.5) & (y <= self.height - 0.5)

    def resized(self, width: int, height: int) -> Self:
        """The same part of the sphere in another number of pixels."""
        return replace(self, width=width, height=height)

    def scaled(self, factor: float) -> Self:
        return self.resized(max(1, round(self.width * factor)), max(1, round(self.height * factor)))


@dataclass(frozen=True)
class Equirect(Chart):
    """Longitude across and latitude down: the whole sphere, or a crop given in fractions of it."""

    left: float = 0.0
    top: float = 0.0
    across: float = 1.0
    down: float = 1.0

    @classmethod
    def whole(cls, width: int, aim: Aim = Aim()) -> Equirect:
        return cls(width, max(1, width // 2), aim=aim)

    @classmethod
    def spanning(cls, width: int, height: int, fov: float) -> Self:
        return cls(width, height)

    def crop(self, left: int, top: int, width: int, height: int) -> Equirect:
        """A rectangle of this chart's own pixels, which may run past its sides."""
        across, down = self.across / self.width, self.down / self.height
        corner = self.left + left * across, self.top + top * down
        return Equirect(width, height, *corner, width * across, height * down, aim=self.aim)

    def bearings(self) -> Pair:
        """Each column's yaw and each row's pitch, in degrees. They broadcast to the chart's shape."""
        x, y = ((np.arange(count, dtype=np.float32) + 0.5) / count for count in (self.width, self.height))
        return (self.left + x * self.across - 0.5) * 360, (0.5 - self.top - y[:, None] * self.down) * 180

    @property
    def is_whole(self) -> bool:
        return self.wraps and math.isclose(self.down, 1)

    @property
    def density(self) -> float:
        return self.period / math.tau

    @property
    def period(self) -> float:
        return self.width / self.across

    @property
    def _centre(self) -> tuple[float, float]:
        return (self.left + self.across / 2 - 0.5) * math.tau, (0.5 - self.top - self.down / 2) * math.pi

    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple:
        lon, lat = u * (math.pi * self.across) + self._centre[0], v * (math.pi * self.down / 2) + self._centre[1]
        return np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon)

    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair:
        lon, lat = np.arctan2(x, z), np.arctan2(y, np.sqrt(x * x + z * z))
        if self._centre[0]:
            lon = (lon - self._centre[0] + math.pi) % math.tau - math.pi
        return lon / (math.pi * self.across), (lat - self._centre[1]) / (math.pi * self.down / 2)


@dataclass(frozen=True)
class Cylinder(Chart):
    """A sweep of `fov` degrees, with square pixels on the horizon, which lies `rise` half-heights above the centre."""

    fov: float
    rise: float = 0.0

    @property
    def density(self) -> float:
        return self.width / math.radians(self.fov)

    @property
    def period(self) -> float:
        return self.width * 360 / self.fov

    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple:
        lon = u * math.radians(self.fov / 2)
        return np.sin(lon), (v - self.rise) * (self.height / 2 / self.density), np.cos(lon)

    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair:
        slope = y / np.maximum(np.sqrt(x * x + z * z), 1e-4)
        return np.arctan2(x, z) / math.radians(self.fov / 2), slope * (2 * self.density / self.height) + self.rise


@dataclass(frozen=True)
class Lens(Chart):
    """A chart that faces one way, `fov` degrees across. With oblong pixels, `aspect` is its true height over width."""

    fov: float
    aspect: float | None = None

    @property
    @abstractmethod
    def half_width(self) -> float:
        """In the image plane, in units of the focal length."""

    @staticmethod
    def fov_for(half_width: float) -> float:
        """The inverse of `half_width`."""
        return math.degrees(2 * half_width)

    @property
    def half_height(self) -> float:
        return self.half_width * (self.aspect or self.height / self.width)

    @property
    def density(self) -> float:
        return self.width / math.radians(self.fov)

    @property
    def least_density(self) -> float:
        return self.width / 2 / self.half_width

    @property
    def reach(self) -> float:
        return math.acos(unit(np.array(self.unproject(np.array([-1.0, 1.0]), np.ones(2))))[2].min())

    def resized(self, width: int, height: int) -> Self:
        return replace(self, width=width, height=height, aspect=self.half_height / self.half_width)


@dataclass(frozen=True)
class Perspective(Lens):
    """An ordinary photo, a cube face or a tangent image. Straight lines stay straight."""

    @property
    def half_width(self) -> float:
        return math.tan(math.radians(self.fov / 2))

    @staticmethod
    def fov_for(half_width: float) -> float:
        return math.degrees(2 * math.atan(half_width))

    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple:
        return u * self.half_width, v * self.half_height, np.ones_like(u)

    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair:
        ahead = z > 1e-3 * (np.abs(x) + np.abs(y))
        depth = np.where(ahead, z, 1)
        return np.where(ahead, x / (depth * self.half_width), 1e3), y / (depth * self.half_height)


@dataclass(frozen=True)
class Shifted(Perspective):
    """As through a shift lens: its middle lies `shift` focal lengths right of and above the axis."""

    shift: tuple[float, float] = (0, 0)

    @property
    def density(self) -> float:
        return self.least_density

    @property
    def reach(self) -> float:
        return math.atan(math.hypot(self.half_width, self.half_height) + math.hypot(*self.shift))

    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple:
        return super().unproject(u + self.shift[0] / self.half_width, v + self.shift[1] / self.half_height)

    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair:
        u, v = super().project(x, y, z)
        return u - self.shift[0] / self.half_width, v - self.shift[1] / self.half_height


@dataclass(frozen=True)
class EquiAngular(Lens):
    """A face of an equi-angular cube: each axis is linear in angle. Its middle lies `shift` degrees off the axis."""

    shift: float = 0.0

    @property
    def half_width(self) -> float:
        return math.radians(self.fov / 2)

    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple:
        return np.tan(u * self.half_width + math.radians(self.shift)), np.tan(v * self.half_height), np.ones_like(u)

    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair:
        return (np.arctan2(x, z) - math.radians(self.shift)) / self.half_width, np.arctan2(y, z) / self.half_height


@dataclass(frozen=True)
class Fisheye(Lens):
    """Equidistant: the angle from the axis grows evenly with the radius, and the circle touches the sides."""

    @property
    def half_width(self) -> float:
        return math.radians(self.fov / 2)

    @property
    def reach(self) -> float:
        return math.pi

    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple:
        x, y = u * self.half_width, v * self.half_height
        scale = np.sinc((angle := np.hypot(x, y)) / math.pi)
        return x * scale, y * scale, np.cos(angle)

    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair:
        scale = np.arctan2(radius := np.hypot(x, y), z) / np.maximum(radius, 1e-12)
        return x * scale / self.half_width, y * scale / self.half_height


@dataclass(frozen=True)
class Stereographic(Lens):
    """Keeps small shapes true far beyond 180°, where a perspective view cannot go."""

    @property
    def half_width(self) -> float:
        return 2 * math.tan(math.radians(self.fov / 4))

    @staticmethod
    def fov_for(half_width: float) -> float:
        return math.degrees(4 * math.atan(half_width / 2))

    def unproject(self, u: np.ndarray, v: np.ndarray) -> Triple:
        x, y = u * self.half_width, v * self.half_height
        return x, y, 1 - (x * x + y * y) / 4

    def project(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Pair:
        depth = (np.sqrt(x * x + y * y + z * z) + z) / 2
        ahead = depth > 1e-5
        depth = np.where(ahead, depth, 1)
        return np.where(ahead, x / (depth * self.half_width), 1e3), y / (depth * self.half_height)
