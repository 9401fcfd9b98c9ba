"""Painting the chosen pieces from the photo's full detail, `zoom` times as large as the grid that chose them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.outpaint.band import Band
from pano_cli.jobs.outpaint.caps import Cap
from pano_cli.jobs.outpaint.collar import COLLAR, reflect_outward
from pano_cli.jobs.outpaint.forecast import GRID, Forecast
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.jobs.outpaint.piece import Piece
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import full_scale, with_colour
from pano_cli.pixels.filters import dilate, distance_to, sharpen
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import reproject, resize

FADE = 4  # cells over which the band gives way to a cap of its own colour
MOTTLE = 0.04  # of the brightness, at the finest scale
UNLIKE = 20  # colour levels between them at which that fade is halved


def _enlarged(maps: np.ndarray, zoom: int) -> np.ndarray:
    return cv2.resize(maps, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)


class Texture:
    """The photos with their collar, on a crop of the sphere, at whatever fineness a piece asks for."""

    def __init__(self, photos: Sequence[Photo], forecast: Forecast, zoom: int, width: int) -> None:
        self.box, self.zoom = Box.around(dilate(forecast.known, COLLAR + 2)), zoom
        self.finest = max(
            1, min(math.ceil(max(photo.chart.density for photo in photos) / GRID.density), max(round(1.5 * zoom), 12))
        )
        self.enlargement = width / GRID.width / self.finest  # from the photo to the finished panorama
        pixels, known = lay_out(photos, GRID.crop(*self.box.rectangle).scaled(self.finest))
        # Whole numbers are faster, but only bytes have all the operations that painting needs.
        self.levels_per_byte = np.float32(full_scale(pixels.dtype) / 255)
        pixels = with_colour(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32))
        self.depth = cv2.CV_8U if pixels.dtype == np.uint8 else cv2.CV_32F
        filled = reflect_outward(pixels, known, (COLLAR + 2) * self.finest)
        self.sizes = {self.finest: pixels}
        cv2.copyTo(self.plain(forecast.colour[self.box.slices], self.finest), (~filled).view(np.uint8), pixels)

    def plain(self, colour: np.ndarray, zoom: int) -> np.ndarray:
        """A coarse map of colours from 0 to 255, enlarged, at the texture's depth."""
        large = _enlarged(colour.clip(0, 255) * self.levels_per_byte, zoom)
        return cv2.convertScaleAbs(large) if self.depth == cv2.CV_8U else large

    def tone(self, change: np.ndarray, canvas: np.ndarray, zoom: int) -> None:
        """Adds a coarse map of colour levels, in place."""
        cv2.add(canvas, _enlarged(change * self.levels_per_byte, zoom), canvas, dtype=self.depth)

    def at(self, zoom: int) -> np.ndarray:
        if zoom not in self.sizes:
            self.sizes[zoom] = resize(self.sizes[self.finest], self.box.width * zoom, self.box.height * zoom)
        return self.sizes[zoom]

    def add_grain(self, cap: Cap, canvas: np.ndarray) -> None:
        """Stretched pieces lack the finest detail. It comes, unstretched, from a sample of the same surface."""
        if not (cap.sample and cap.pieces):
            return
        fineness = min(self.zoom, self.finest)
        lack = 1 - float(np.median([piece.scale for piece in cap.pieces])) / self.enlargement
        sample = replace(cap.sample, top=cap.sample.top - self.box.top, left=cap.sample.left - self.box.left)
        tile = self.at(fineness)[sample.scaled(fineness).slices].astype(np.float32)
        if lack > 0 and len(tile) >= 16:
            grain = tile - cv2.blur(tile, (3, 3))
            limit = 2 * np.abs(grain).mean()  # a crack or a twig would be seen to repeat
            grain = min(2 * lack, 1.2) * grain.clip(-limit, limit)
            row = cv2.copyMakeBorder(grain, 0, len(tile), 0, max(len(canvas) - len(tile), 0), cv2.BORDER_REFLECT)
            for top in range(0, len(canvas), len(row)):
                strip = canvas[top : top + len(row)]
                cv2.add(strip, np.roll(row, top * 7 // 5, 1)[: len(strip), : len(canvas)], strip, dtype=self.depth)

    def paint(self, piece: Piece, canvas: np.ndarray, zoom: int) -> None:
        """`canvas` is the piece's box."""
        rows = np.flatnonzero(piece.opacity.max(1) > 0.004)
        if not len(rows):
            return
        part = slice(max(rows[0] - 1, 0), rows[-1] + 2)
        canvas = canvas[part.start * zoom : part.stop * zoom]
        halvings = max(0, math.ceil(2 * math.log2(self.finest * piece.scale / self.zoom / 1.3))) / 2
        fineness = max(1, round(self.finest / 2**halvings))
        sources = (piece.sources[part] + 0.5 - np.array([self.box.left, self.box.top], np.float32)) * fineness - 0.5
        border = cv2.BORDER_WRAP if self.box.width == GRID.width else cv2.BORDER_REPLICATE
        pixels = cv2.remap(self.at(fineness), _enlarged(sources, zoom), None, cv2.INTER_CUBIC, None, border)
        if (stretch := self.enlargement / piece.scale) > 1:  # enlarging softens
            sharpen(pixels, min(1.5 * (stretch - 0.6), 1.5))
        self.tone(piece.correction[part], pixels, zoom)
        opacity = _enlarged(piece.opacity[part], zoom)
        cv2.blendLinear(pixels, canvas, opacity, 1 - opacity, canvas)


def render(photos: Sequence[Photo], forecast: Forecast, band: Band, caps: Sequence[Cap], width: int) -> np.ndarray:
    """An RGB panorama: bytes from 8-bit photos, and otherwise float32 on the photos' scale."""
    # Pieces are stretched unevenly, so a small panorama is painted larger and averaged down.
    zoom = max(4, math.ceil(width / GRID.width))
    texture, sphere = Texture(photos, forecast, zoom, width), GRID.scaled(zoom)
    front = texture.plain(forecast.colour, zoom)
    front[texture.box.scaled(zoom).slices] = texture.at(zoom)
    texture.tone(band.collar_tone[texture.box.slices], front[texture.box.scaled(zoom).slices], zoom)
    for piece in band.pieces:
        columns = np.arange(piece.box.left * zoom, (piece.box.left + piece.box.width) * zoom) % sphere.width
        texture.paint(piece, canvas := front.take(columns, 1), zoom)
        front[:, columns] = canvas
    behind = front.copy()
    for cap, top in zip(caps, (0, sphere.height // 2), strict=True):
        cap_zoom = math.ceil(0.95 * sphere.density / cap.chart.least_density)
        canvas = texture.plain(cap.base, cap_zoom)
        for piece in cap.pieces:
            texture.paint(piece, canvas[piece.box.scaled(cap_zoom).slices], cap_zoom)
        texture.tone(cap.tone, canvas, cap_zoom)
        texture.add_grain(cap, canvas)
        if cap.chart.aim.pitch < 0 and not cap.pieces:
            canvas = cv2.multiply(canvas, cv2.merge([_mottle(len(canvas))] * 3), dtype=texture.depth)
        half = Box(top, 0, sphere.height // 2, sphere.width)
        reproject(canvas, cap.chart.scaled(cap_zoom), sphere.crop(*half.rectangle), out=behind[half.slices])
    opacity = resize(_band_opacity(band, front, behind, texture.levels_per_byte), sphere.width, sphere.height).clip(
        0, 1
    )
    return resize(cv2.blendLinear(front, behind, opacity, 1 - opacity, front), width, width // 2)


def _mottle(side: int) -> np.ndarray:
    """Gains near 1 for a ground that the photo does not show: as uneven at every scale as asphalt or carpet is."""
    rng = np.random.default_rng(0)
    total: np.ndarray = np.zeros((8, 8), np.float32)
    while len(total) < side:
        finer = min(2 * len(total), side)
        total = cv2.resize(total, (finer, finer), interpolation=cv2.INTER_CUBIC)
        total = cv2.scaleAdd(rng.standard_normal(total.shape, np.float32), MOTTLE * (finer / side) ** 0.25, total)
    return 1 + total


def _band_opacity(band: Band, front: np.ndarray, behind: np.ndarray, levels_per_byte: np.float32) -> np.ndarray:
    """Sky fades into sky and ground into ground, but a wall or a roof ends in a clean edge: a fade would be fog."""
    fine = Equirect.whole(4 * GRID.width)
    wrapped = np.tile(band.filled, 3)
    depth = cv2.GaussianBlur(distance_to(~wrapped) - distance_to(wrapped), (0, 0), 1.2)
    depth = _enlarged(depth, 4)[:, fine.width : 2 * fine.width]
    difference = cv2.absdiff(*(resize(image, fine.width, fine.height) for image in (front, behind)))
    unlike = cv2.GaussianBlur(np.maximum.reduce(cv2.split(difference)) / levels_per_byte, (0, 0), 2)
    softness = FADE / (1 + (unlike / UNLIKE) ** 4) + 0.3
    return np.clip((depth - 1.5) / softness, 0, 1)
