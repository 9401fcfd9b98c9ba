"""The one resampler: pixels on any atlas to pixels on any other. Images are (row, column, channel) arrays."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.pixels.box import Box
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Chart, Equirect
from pano_cli.sphere.plan import TILE, Layer, Tile, tiles_of

INTERPOLATIONS = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}
LIGHT = "cubic-for-light"  # cubic, except where that would ring, as it does to below zero round an HDR sun
MOST_RINGING = 0.15  # of a value: where cubic and linear differ by more, linear takes over
RIM = 3  # pixels past an edge that a cubic kernel can read
LONGEST_SIDE = 32760  # OpenCV's remap takes 32767 at most, rims included
MOST_CHARTS_ACROSS = 8
EDGE_SLACK = 0.05  # pixels; neighbouring faces overlap by this, so that rounding opens no crack


def resample(
    images: Sequence[np.ndarray],
    source: Atlas,
    target: Atlas,
    interp: str = "cubic",
    out: Sequence[np.ndarray] | None = None,
    antialias: bool = True,
    only: Sequence[Box] | None = None,
) -> list[np.ndarray]:
    """One image for each chart of `target`, or `only` those parts of each. The rest is zero, or as it was in `out`."""
    first = images[0]
    if out is None:
        out = [np.zeros((chart.height, chart.width, *first.shape[2:]), first.dtype) for chart in target.charts]
    # OpenCV returns one channel without its axis.
    images, canvases = ([a[..., 0] if a.shape[2:] == (1,) else a for a in arrays] for arrays in (images, out))
    if same_pixels(source, target):
        interp = "nearest"
    if antialias and interp != "nearest":
        images, source = _band_limited(images, source, source.density / target.density)
    sampler = _Sampler(images, source, interp)

    def render(task: tuple[int, Box]) -> None:
        index, box = task
        for tile in tiles_of(source, target, index, box):
            sampler.paint(tile, canvases[index][tile.box.slices])

    # Planning a tile takes its pixels times the charts that it meets, so it must not span thousands of small ones.
    side = min(TILE, max(16, round(MOST_CHARTS_ACROSS * source.charts[0].reach * target.density)))
    side = side if source.joins == "overlaps" else TILE
    tasks = [(i, box) for i, c in enumerate(target.charts) for box in _boxes(c, side, only)]
    if len(tasks) == 1:
        render(tasks[0])
    else:
        with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
            list(pool.map(render, tasks))
    return list(out)


def _boxes(chart: Chart, side: int, only: Sequence[Box] | None) -> Iterable[Box]:
    return Box(0, 0, chart.height, chart.width).split(side) if only is None else only


def reproject(
    image: np.ndarray,
    source: Chart,
    target: Chart,
    interp: str = "cubic",
    out: np.ndarray | None = None,
    antialias: bool = True,
) -> np.ndarray:
    """`resample` from one chart to another."""
    return resample([image], Atlas.of(source), Atlas.of(target), interp, None if out is None else [out], antialias)[0]


def same_pixels(source: Atlas, target: Atlas) -> bool:
    """Whether two ERPs differ only by a crop or a turn of whole pixels, so that nothing need be interpolated."""
    a, b = source.charts[0], target.charts[0]
    if not (isinstance(a, Equirect) and isinstance(b, Equirect)):
        return False
    turn, rows = a.aim.inverse().then(b.aim), a.height / a.down
    shifts = (turn.yaw / 360 + b.left - a.left) * a.period, (b.top - a.top) * rows
    misfits = *(shift - round(shift) for shift in shifts), a.period - b.period, rows - b.height / b.down
    return math.hypot(turn.pitch, turn.roll) < 1e-7 and max(map(abs, misfits)) < 0.005


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Average down or interpolate up, keeping the channel axis."""
    if image.shape[:2] == (height, width):
        return image
    shape = (height, width, *image.shape[2:])
    if width > image.shape[1]:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC).reshape(shape)
    # Halving has a fast path in OpenCV, and leaves little for the general one to do.
    while image.shape[1] >= 4 * width and image.shape[0] % 2 == image.shape[1] % 2 == 0:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).reshape(shape)


def coverage(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    """How much of each pixel a boolean mask covers at another size, from 0 to 255."""
    return resize(mask.view(np.uint8) * np.uint8(255), width, height)


class _Sampler:
    """Reads a source's charts, each continued correctly past its edges."""

    def __init__(self, images: Sequence[np.ndarray], atlas: Atlas, interp: str) -> None:
        if max(images[0].shape[:2]) > LONGEST_SIDE:
            raise PanoError(f"a picture with a side over {LONGEST_SIDE} pixels cannot be resampled")
        self.atlas, self.interp = atlas, interp
        self.rim = RIM if atlas.joins == "edges" else 0
        self.images = _with_rims(images, atlas) if self.rim else images

    def paint(self, tile: Tile, canvas: np.ndarray) -> None:
        if self.atlas.joins == "overlaps" and len(tile.layers) > 1:
            self._blend(tile, canvas)
            return
        for layer in tile.layers:
            chart, area = self.atlas.charts[layer.chart], canvas[layer.box.slices]
            image, top, border = self._rows(layer)
            shift = np.array([self.rim, self.rim - top], np.float32)
            points = layer.expand(layer.nodes + shift)
            slack = 1e6 if chart.wraps else EDGE_SLACK
            rise = 1e6 if isinstance(chart, Equirect) and chart.is_whole else EDGE_SLACK
            low = np.array([-0.5 - slack, -0.5 - rise])
            high = np.array([chart.width - 0.5 + slack, chart.height - 0.5 + rise])
            if cv2.inRange(layer.nodes, tuple(low), tuple(high)).all():
                self._read(image, points, border, area)
            else:
                inside = cv2.inRange(points, tuple(low + shift), tuple(high + shift))
                x, y, width, height = cv2.boundingRect(inside)
                if width:
                    part = np.s_[y : y + height, x : x + width]
                    cv2.copyTo(self._read(image, points[part], border), inside[part], area[part])

    def _read(self, image: np.ndarray, points: np.ndarray, border: int, out: np.ndarray | None = None) -> np.ndarray:
        if self.interp != LIGHT:
            return cv2.remap(image, points, None, INTERPOLATIONS[self.interp], out, border)
        linear, cubic = (cv2.remap(image, points, None, INTERPOLATIONS[k], None, border) for k in ("linear", "cubic"))
        gain = cubic - linear
        ringing = np.minimum(np.abs(gain) / (MOST_RINGING * np.abs(linear) + 1e-20), 9)
        return np.add(linear, gain * np.exp(-ringing * ringing), out=out)

    def _blend(self, tile: Tile, canvas: np.ndarray) -> None:
        working = np.uint8 if canvas.dtype == np.uint8 else np.float32  # what blendLinear takes
        mixed, total = np.zeros(canvas.shape, working), np.zeros(canvas.shape[:2], np.float32)
        for layer in tile.layers:
            assert layer.weights is not None
            pixels = self._read(self.images[layer.chart], layer.expand(layer.nodes), cv2.BORDER_REPLICATE)
            weights, area = layer.expand(layer.weights * 1000), layer.box.slices  # blendLinear adds 1e-5 to their sum
            cv2.blendLinear(mixed[area], pixels.astype(working, copy=False), total[area], weights, mixed[area])
            total[area] += weights
        canvas[:] = np.rint(mixed) if canvas.dtype == np.uint16 else mixed

    def _rows(self, layer: Layer) -> tuple[np.ndarray, int, int]:
        """The rows that a layer reads, the index of the first, and how to read past the sides."""
        image, chart = self.images[layer.chart], self.atlas.charts[layer.chart]
        if not chart.wraps:
            return image, 0, cv2.BORDER_REPLICATE
        ys = np.clip(layer.nodes[..., 1], -1, chart.height)
        top, bottom = math.floor(ys.min()) - RIM, math.ceil(ys.max()) + RIM + 1
        if top >= 0 and bottom <= chart.height:
            return image, 0, cv2.BORDER_WRAP
        return _over_pole(image, chart, top, bottom), top, cv2.BORDER_WRAP


def _over_pole(image: np.ndarray, chart: Chart, top: int, bottom: int) -> np.ndarray:
    """Wrapping would bring the sky into the floor. Past a pole lies the same row, half a turn away."""
    rows = np.arange(top, bottom)
    if not (isinstance(chart, Equirect) and chart.is_whole):
        return image.take(rows, axis=0, mode="clip")
    window = image.take(np.where(rows < 0, -1 - rows, np.minimum(rows, 2 * chart.height - 1 - rows)), 0, mode="clip")
    past = (rows < 0) | (rows >= chart.height)
    window[past] = np.roll(window[past], chart.width // 2, axis=1)
    return window


def _with_rims(images: Sequence[np.ndarray], atlas: Atlas) -> list[np.ndarray]:
    """Faces with a rim of what their neighbours show, so that interpolation runs smoothly over the edges."""
    padded = [cv2.copyMakeBorder(image, RIM, RIM, RIM, RIM, cv2.BORDER_REPLICATE) for image in images]
    strips = [(padded[face][area], padded[owner], x + RIM, y + RIM) for face, area, owner, x, y in rims(atlas)]
    for _ in range(2):  # near a corner, a rim reads its neighbour's rim
        for strip, neighbour, x, y in strips:
            strip[:] = cv2.remap(neighbour, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return padded


def rims(atlas: Atlas) -> Iterator[tuple[int, tuple[slice, slice], int, np.ndarray, np.ndarray]]:
    """For each side of each face: the face, the rim's place in it once padded, and the neighbour and x, y there."""
    axes = np.array([chart.aim.forward for chart in atlas.charts], np.float32)
    first, last, whole = slice(RIM), slice(-RIM, None), slice(None)
    for face, chart in enumerate(atlas.charts):
        xs, ys = (np.arange(-RIM, length + RIM, dtype=np.float32) for length in (chart.width, chart.height))
        for rows, columns in ((first, whole), (last, whole), (whole, first), (whole, last)):
            rays = chart.rays(xs[columns], ys[rows, None])
            nearness = axes @ rays.mean((1, 2))
            nearness[face] = -np.inf
            owner = int(nearness.argmax())
            yield face, (rows, columns), owner, *atlas.charts[owner].locate(rays)


def _band_limited(images: Sequence[np.ndarray], atlas: Atlas, excess: float) -> tuple[Sequence[np.ndarray], Atlas]:
    """A source `excess` times finer than its target, without the detail that would alias there."""
    if excess >= 2:
        charts = tuple(chart.scaled(1 / excess) for chart in atlas.charts)
        shrunk = [resize(image, chart.width, chart.height) for image, chart in zip(images, charts, strict=True)]
        return shrunk, replace(atlas, charts=charts)
    if excess > 1.15:  # averaging by so little would make positions jitter
        sigma = 0.5 * math.sqrt(excess**2 - 1)
        return [cv2.GaussianBlur(image, (5, 5), sigma) for image in images], atlas
    return images, atlas
