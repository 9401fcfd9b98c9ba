"""Painting the chosen pieces from the photo's full detail, `zoom` times as large as the grid that chose them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.outpaint import outline
from pano_cli.jobs.outpaint.band import Band, toned_as_sky
from pano_cli.jobs.outpaint.caps import Cap
from pano_cli.jobs.outpaint.collar import reflect_outward
from pano_cli.jobs.outpaint.forecast import GRID
from pano_cli.jobs.outpaint.layout import Layout
from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.jobs.outpaint.piece import Piece
from pano_cli.jobs.outpaint.walls import Walls
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import byte_step, full_scale, with_colour
from pano_cli.pixels.filters import blur_where, dilate, distance_to, nearest_true, sharpen, smooth_fill
from pano_cli.sphere.resample import reproject, resize

FINER, LEAST_FINENESS = 1.5, 12  # the photo is kept finer than the result, since pieces are enlarged; pixels a cell
ALIASING = 1.3  # how much a piece may shrink its texture unfiltered
SHARPENING = (1, 1.6), (0.6, 1.5)  # from one stretch to the other, and the amounts
MOST_GRAIN = 1.2
FINEST_PATTERN = 30  # pixels a cell
SKYLINE_STEP = 0.25  # of full scale: where the photo is this much darker, it shows a hill and no sky
LOW_SKY, BANDS_REACH = 15, 40  # degrees, and half-cells
MEETING = 10  # half-cells over which a step at the frame fades


def _enlarged(maps: np.ndarray, zoom: int) -> np.ndarray:
    return cv2.resize(maps, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)


def _add_coarse(change: np.ndarray, canvas: np.ndarray) -> None:
    """Enlarged to the canvas, and added in place. Bytes are far quicker to enlarge than floats, but have no sign."""
    if canvas.dtype != np.uint8:
        canvas += cv2.resize(change, canvas.shape[1::-1])
        return
    for apply, part in ((cv2.add, change.clip(0)), (cv2.subtract, change.clip(None, 0))):
        apply(canvas, cv2.resize(cv2.convertScaleAbs(part), canvas.shape[1::-1]), canvas)


class Texture:
    """The photos with their collar, on a crop of the sphere, at whatever fineness a piece asks for."""

    def __init__(self, photos: Sequence[Photo], band: Band, zoom: int, width: int) -> None:
        forecast, reach = band.forecast, band.reach + 2
        self.box, self.zoom = Box.around(dilate(forecast.known, reach)), zoom
        available = math.ceil(max(photo.chart.density for photo in photos) / GRID.density)
        self.finest = min(available, round(max(FINER * zoom, LEAST_FINENESS) / band.zoom))
        self.enlargement = width / GRID.width / self.finest  # from the photo to the finished panorama
        pixels, known = lay_out(photos, GRID.crop(*self.box.rectangle).scaled(self.finest))
        # Whole numbers are faster, but only bytes have all the operations that painting needs.
        self.levels_per_byte = byte_step(pixels.dtype)
        pixels = with_colour(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32))
        self.depth = cv2.CV_8U if pixels.dtype == np.uint8 else cv2.CV_32F
        filled = reflect_outward(pixels, known, reach * self.finest)
        self.sizes = {self.finest: pixels}
        cv2.copyTo(self.plain(forecast.colour[self.box.slices], self.finest), (~filled).view(np.uint8), pixels)

    def plain(self, colour: np.ndarray, zoom: int) -> np.ndarray:
        """A coarse map of colours from 0 to 255, enlarged, at the texture's depth."""
        colour = colour.clip(0, 255) * self.levels_per_byte
        return _enlarged(cv2.convertScaleAbs(colour) if self.depth == cv2.CV_8U else colour, zoom)

    def tone(self, change: np.ndarray, canvas: np.ndarray) -> None:
        """Adds a coarse map of colour levels, in place."""
        _add_coarse(change * self.levels_per_byte, canvas)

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
            grain = min(2 * lack, MOST_GRAIN) * grain.clip(-limit, limit)
            row = cv2.copyMakeBorder(grain, 0, len(tile), 0, max(len(canvas) - len(tile), 0), cv2.BORDER_REFLECT)
            for top in range(0, len(canvas), len(row)):
                strip = canvas[top : top + len(row)]
                cv2.add(strip, np.roll(row, top * 7 // 5, 1)[: len(strip), : len(canvas)], strip, dtype=self.depth)

    def paint(self, piece: Piece, canvas: np.ndarray, zoom: int) -> None:
        """`canvas` is the piece's box."""
        rows = np.flatnonzero(piece.opacity.max(1) > 0.004)
        if not len(rows):
            return
        part = slice(max(int(rows[0]) - 1, 0), int(rows[-1]) + 2)
        canvas = canvas[part.start * zoom : part.stop * zoom]
        halvings = max(0, math.ceil(2 * math.log2(self.finest * piece.scale / self.zoom / ALIASING))) / 2
        fineness = max(1, round(self.finest / 2**halvings))
        sources = (piece.sources[part] + 0.5 - np.array([self.box.left, self.box.top], np.float32)) * fineness - 0.5
        border = cv2.BORDER_WRAP if self.box.width == GRID.width else cv2.BORDER_REPLICATE
        pixels = cv2.remap(self.at(fineness), _enlarged(sources, zoom), None, cv2.INTER_CUBIC, None, border)
        if (stretch := self.enlargement / piece.scale) > 1:  # enlarging softens
            sharpen(pixels, np.interp(stretch, *SHARPENING))
        self.tone(piece.correction[part], pixels)
        opacity = _enlarged(piece.opacity[part], zoom)
        cv2.blendLinear(pixels, canvas, opacity, 1 - opacity, canvas)


def _times(canvas: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """In place. The gains may be coarser than the canvas."""
    gains = cv2.resize(gains.astype(np.float32, copy=False), canvas.shape[1::-1])
    for box in Box(0, 0, *canvas.shape[:2]).split(512):
        part, factors = canvas[box.slices], gains[box.slices]
        factors = cv2.merge([factors] * 3) if factors.ndim == 2 else factors
        cv2.multiply(part, factors, part, dtype=cv2.CV_8U if canvas.dtype == np.uint8 else cv2.CV_32F)
    return canvas


def meet_the_sky(panorama: np.ndarray, photos: Sequence[Photo], band: Band) -> None:
    """In place. In a smooth sky the least step would show the frame, as would a sun that the frame cuts."""
    chart, forecast = GRID.scaled(2), band.forecast
    pixels, known = lay_out(photos, chart)
    edge = known & dilate(~known, 1) & (_enlarged(smooth_fill(forecast.sky, forecast.known), 2) > 0.5)
    if not edge.any():
        return
    step = with_colour(pixels).astype(np.float32) - resize(panorama, chart.width, chart.height)
    edge &= step.min(2) > -SKYLINE_STEP * full_scale(pixels.dtype)
    if edge.any():
        near = cv2.GaussianBlur(blur_where(step, edge, 1)[nearest_true(edge)], (0, 0), 1)
        apart = distance_to(edge)[..., None]
        far = cv2.GaussianBlur(near * (apart < 3 * MEETING), (0, 0), MEETING / 2)
        tone = (far + (near - far) * np.exp(-apart / 3)) * np.exp(-((apart / MEETING) ** 2))
        if forecast.sky_colour is not None:  # which lacks the level bands of a sunset, so they are carried on
            low = np.exp(-((chart.bearings()[1][..., None] / LOW_SKY) ** 2))
            tone += (near * np.exp(-((apart / BANDS_REACH) ** 2)) - tone) * low
        _add_coarse(tone * toned_as_sky(_enlarged(band.sky, 2))[..., None], panorama)


def render(photos: Sequence[Photo], layout: Layout, band: Band, caps: Sequence[Cap], width: int) -> np.ndarray:
    """An RGB panorama: bytes from 8-bit photos, and otherwise float32 on the photos' scale."""
    # Pieces are stretched unevenly, so a small panorama is painted larger and averaged down.
    forecast = band.forecast
    zoom = max(4, math.ceil(width / GRID.width))
    texture, sphere = Texture(photos, band, zoom, width), GRID.scaled(zoom)
    front = texture.plain(forecast.colour, zoom)
    front[texture.box.scaled(zoom).slices] = texture.at(zoom)
    texture.tone(band.collar_tone[texture.box.slices], front[texture.box.scaled(zoom).slices])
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
        texture.tone(cap.tone, canvas)
        texture.add_grain(cap, canvas)
        if cap.pattern:
            _times(canvas, cap.pattern(cap.chart.scaled(min(cap_zoom, FINEST_PATTERN))))
        half = Box(top, 0, sphere.height // 2, sphere.width)
        reproject(canvas, cap.chart.scaled(cap_zoom), sphere.crop(*half.rectangle), out=behind[half.slices])
    zone = None
    if isinstance(band, Walls):
        zone = outline.wall_opacity(band.room, sphere)
        bare = _times(texture.plain(band.bare, zoom), outline.corner_shading(band.room, GRID.scaled(min(zoom, 16))))
        cv2.blendLinear(bare, behind, zone, 1 - zone, behind)
        zone = outline.wall_opacity(band.room, sphere, top=False) if band.room.is_street else zone
    elif layout.eaves:
        zone = outline.wall_opacity(layout.eaves, sphere, foot=False)
    elif layout.ground_from:
        zone = outline.far_opacity(sphere, layout.ground_from)
    opacity = outline.band_opacity(band, front, behind, texture.levels_per_byte, layout.indoors)
    opacity = cv2.resize(opacity, (sphere.width, sphere.height))
    if zone is not None:
        opacity *= np.maximum(zone, outline.photo_opacity(forecast.known, sphere))
    return resize(cv2.blendLinear(front, behind, opacity, 1 - opacity, front), width, width // 2)
