"""Where the band ends, and the caps show."""

import cv2
import numpy as np

from pano_cli.jobs.outpaint.band import COLOUR, SKY_SHARE, Band
from pano_cli.jobs.outpaint.forecast import GRID, LEAFY, PITCHES, is_leaf_coloured
from pano_cli.jobs.outpaint.room import Room
from pano_cli.jobs.outpaint.unseen import fractal
from pano_cli.jobs.outpaint.walls import Walls
from pano_cli.pixels.filters import dilate, distance_to, local_contrast, parts_holding
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.resample import resize

ZOOM = 4
FINE = GRID.scaled(ZOOM)
CELL = 360 / GRID.width  # degrees
# In cells.
FADE, SHARPEST_FADE, INSET = 4, 0.3, 1.5
RAGGED, CROWN = 2.5, 5  # how far the edge of leaves or cloud wanders, and the radius by which a tree's top is rounded
GROUND_FADE, PHOTO_FADE = 2.5, 2  # where the ground takes over; and round the photo, where a cap may run up to it
# Heights, with the floor at -1 and the camera at 0, and their gains: a skirting board, its dark edge, and the wall.
FOOT_SHADES = (-1, 0.7), (-0.93, 0.8), (-0.92, 0.6), (-0.91, 0.92), (-0.4, 1)
TOP_SHADE = 0.88
CLOUDY = 0.15, 0.35  # contrasts; a ragged edge between two smooth skies would be the only thing in them
SOME_SKY = 0.25
UNLIKE = 20  # colour levels between band and cap at which the fade is halved


def band_opacity(
    band: Band, front: np.ndarray, behind: np.ndarray, levels_per_byte: np.float32, indoors: bool
) -> np.ndarray:
    """On `FINE`. Sky fades into sky and ground into ground, but a wall or a roof ends in a clean edge, and a tree in
    a ragged one: a fade would be fog."""
    wrapped = np.tile(band.filled, 3)
    depth = cv2.GaussianBlur(distance_to(~wrapped) - distance_to(wrapped), (0, 0), 1.2)
    depth = _fine(depth)[:, FINE.width : 2 * FINE.width]
    free = np.minimum(distance_to(band.forecast.known) / 3, 1)  # the photo's own edge stays covered
    if isinstance(band, Walls) and not band.room.is_street:  # all is one wall
        return np.clip((depth - INSET) / (_fine(FADE * free) + SHARPEST_FADE), 0, 1)
    difference = cv2.absdiff(*(resize(image, FINE.width, FINE.height) for image in (front, behind)))
    unlike = cv2.GaussianBlur(np.maximum.reduce(cv2.split(difference)) / levels_per_byte, (0, 0), 2)
    colour, above = band.maps[..., COLOUR].copy(), band.filled & (PITCHES > 0)
    sky = band.maps[..., SKY_SHARE] * above
    open_sky = (distance_to(band.filled & (sky < 0.5)) / 2 - 1).clip(0, 1) * (PITCHES > 0)
    contrast = local_contrast(colour)
    leaves = (above & (contrast > LEAFY) & is_leaf_coloured(colour) & (sky < 0.5) & (not indoors)).astype(np.float32)
    if band.is_built:  # a beige wall's edge looks like leaves, but has no breadth
        leaves = cv2.morphologyEx(leaves, cv2.MORPH_OPEN, np.ones((4, 4)))
    room_above = cv2.GaussianBlur(above * np.float32(1), (0, 0), CROWN) + 1e-3
    crowns = 1 - cv2.GaussianBlur(leaves, (0, 0), CROWN) / room_above
    leaves = cv2.GaussianBlur(leaves, (0, 0), 1.5)
    clouds = np.interp(contrast, CLOUDY, (0, 1)).astype(np.float32)
    noise = fractal(FINE.height, FINE.width, -0.5, np.random.default_rng(0), 32)
    wander = _fine(np.minimum(2 * leaves + open_sky * clouds, 1) * free) * RAGGED * np.abs(noise / noise.std())
    depth -= wander + _fine(2 * leaves * crowns * free * CROWN)
    softness = np.maximum(FADE / (1 + (unlike / UNLIKE) ** 4), _fine(FADE * open_sky)) + SHARPEST_FADE
    opacity = np.clip((depth - INSET) / softness, 0, 1)
    return opacity * (1 - _fine(cv2.GaussianBlur(_out_of_place(band, sky, free), (0, 0), 0.7)))


def _out_of_place(band: Band, sky: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Where the band has something that the open sky should not."""
    solid, known = band.filled & (sky < 0.5), band.forecast.known
    floating = solid & ~parts_holding(solid, solid & ((PITCHES < 0) | band.fixed))
    edge, colour = (known.argmax(0), np.arange(GRID.width)), band.maps[..., COLOUR]
    over_sky = (edge[0] > np.arange(GRID.height)[:, None]) & (sky[edge] > SOME_SKY)
    from_the_edge = colour - colour[edge]
    differs = np.abs(from_the_edge).max(2) > UNLIKE
    mirrored = over_sky & dilate(solid | differs & band.filled & ~known, 1)  # a roof, upside down or overhanging
    unwanted = np.maximum(dilate(floating, 2) * free * (sky.max() > 0.5), mirrored)
    if band.forecast.sky_colour is None:
        return unwanted
    return np.maximum(unwanted, (distance_to(solid) - 1).clip(0, 1))  # a copy's sky still has traces of the glare


def _fine(maps: np.ndarray) -> np.ndarray:
    return cv2.resize(maps, None, fx=ZOOM, fy=ZOOM)


def wall_opacity(room: Room, sphere: Equirect, foot: bool = True, top: bool = True) -> np.ndarray:
    """1 on the walls, with a straight edge a pixel or two soft at either end or both."""
    yaws, pitches = sphere.bearings()
    lowest, highest = room.edges(np.radians(yaws))
    over_foot = pitches - lowest if foot else np.inf
    under_top = highest - pitches if top else np.inf
    inside = np.asarray(np.minimum(over_foot, under_top))
    inside *= sphere.period / 720
    return np.clip(inside, -0.5, 0.5, inside) + 0.5


def corner_shading(room: Room, sphere: Equirect) -> np.ndarray:
    """Gains for a bare wall: a skirting board, and less light toward the floor and the ceiling."""
    yaws, pitches = sphere.bearings()
    heights = np.tan(np.radians(pitches)) * room.walls_at(np.radians(yaws))[1].astype(np.float32)
    levels, gains = zip(*FOOT_SHADES, (0.6 * room.ceiling, 1), (room.ceiling, TOP_SHADE), strict=True)
    return np.interp(heights, levels, gains).astype(np.float32)


def far_opacity(sphere: Equirect, ground_from: float) -> np.ndarray:
    """1 down to about that many degrees below the horizon."""
    return np.clip((sphere.bearings()[1] + ground_from) / (CELL * GROUND_FADE) + 0.5, 0, 1)


def photo_opacity(known: np.ndarray, sphere: Equirect) -> np.ndarray:
    near = np.clip(1.5 - cv2.GaussianBlur(distance_to(known), (0, 0), 0.8) / PHOTO_FADE, 0, 1)
    return cv2.resize(near, (sphere.width, sphere.height))
