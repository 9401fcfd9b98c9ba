"""Sky, ground and floors for photos that show none."""

import cv2
import numpy as np

from pano_cli.sphere.charts import Chart
from pano_cli.sphere.rotation import Aim, rotate

NOISE_TILE = 700  # pixels; nobody sees white noise repeat
MOTTLE, FILM_GRAIN = 0.04, 0.006  # of the brightness, at the finest scale
BOARD, SLAB, JOINT = (0.085, 0.9), (0.2, 0.3), 0.003  # in heights of the camera
BOARD_TONES, BOARD_GRAIN, JOINT_DARKNESS = 0.06, 0.05, 0.4
PLASTER, LAMP_SPACING, LAMP_RADIUS = 0.003, 1.5, 0.05  # of the brightness; in heights of the ceiling
CLOUD = 0.16, 0.09, 0.03
CEILING_LEVELS, CEILING_TINT = (60, 225), 0.6
HORIZON_SKY, ZENITH_SKY = (205, 215, 225), (120, 155, 205)
DARKER_OVERHEAD = np.array([0.16, 0.13, 0.09])
DAYLIGHT = 130  # the highlights of a photo that has so bright a sky


def white_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    tile = rng.standard_normal(np.minimum(shape, NOISE_TILE), np.float32)
    down, across = np.subtract(shape, tile.shape)
    return cv2.copyMakeBorder(tile, 0, down, 0, across, cv2.BORDER_WRAP)


def fractal(height: int, width: int, roughness: float, rng: np.random.Generator, coarsest: int = 8) -> np.ndarray:
    """Noise at every scale, of strength 1 at the finest. Each doubling of scale multiplies that by 2^-`roughness`."""
    total: np.ndarray = np.zeros((1, 1), np.float32)
    for halvings in range(int(np.log2(max(height / coarsest, 1))), -1, -1):
        total = cv2.resize(total, (width >> halvings, height >> halvings), interpolation=cv2.INTER_CUBIC)
        total = cv2.scaleAdd(white_noise(total.shape, rng), 2 ** (-roughness * halvings), total)
    return total


def _on_plane(chart: Chart, yaw: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Across and along that bearing, on the plane that a chart of a pole faces; and a pixel's size there."""
    x, y, z = rotate(Aim(yaw).matrix.T.astype(np.float32), chart.grid())
    depth = np.maximum(np.abs(y), 0.05)
    return x / depth, z / depth, 1 / (depth**2 * chart.least_density)


def _tiled(noise: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(noise, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def mottle(chart: Chart, yaw: float, rng: np.random.Generator) -> np.ndarray:
    """Like the other patterns, gains near 1. These are as uneven at every scale as asphalt is."""
    return 1 + MOTTLE * fractal(chart.height, chart.width, 0.25, rng)


def film_grain(chart: Chart, yaw: float, rng: np.random.Generator) -> np.ndarray:
    """Against banding in a smooth sky."""
    return 1 + FILM_GRAIN * white_noise((chart.height, chart.width), rng)


def plaster(chart: Chart, yaw: float, rng: np.random.Generator) -> np.ndarray:
    """A ceiling, with rows of small lamps."""
    x, z, blur = _on_plane(chart, yaw)
    apart = np.hypot(*((at / LAMP_SPACING + rng.random()) % 1 - 0.5 for at in (x, z))) * LAMP_SPACING
    lamps = ((LAMP_RADIUS - apart) / blur + 0.5).clip(0, 1) + 0.05 * np.exp(-apart / (6 * LAMP_RADIUS))
    return 1 + PLASTER * fractal(chart.height, chart.width, -0.1, rng) + lamps * (blur < 2 * LAMP_RADIUS)


def cirrus(chart: Chart, yaw: float, rng: np.random.Generator) -> np.ndarray:
    x, z, _ = _on_plane(chart, yaw)
    noise = fractal(512, 512, -0.9, rng)
    cover = _tiled(noise / noise.std(), 40 * x + 256, 90 * z + 256).clip(0, 2) ** 2 / (1 + (x * x + z * z) / 30)
    return 1 + cover[..., None] * np.array(CLOUD, np.float32)


def paving(chart: Chart, yaw: float, rng: np.random.Generator) -> np.ndarray:
    return boards(chart, yaw, rng, SLAB) * mottle(chart, yaw, rng)


def boards(chart: Chart, yaw: float, rng: np.random.Generator, size: tuple[float, float] = BOARD) -> np.ndarray:
    """Floorboards that run along that bearing."""
    width, length = size
    x, z, blur = _on_plane(chart, yaw)
    across, along = x / width, z / length
    board = np.floor(across).astype(int)
    along += rng.random(64, np.float32)[board % 64]
    tones = rng.standard_normal((64, 16), np.float32)[board % 64, np.floor(along).astype(int) % 16]
    grain = _tiled(fractal(256, 256, 0, rng), across * 24, along * 5)
    apart = np.minimum(np.abs(across - np.rint(across)) * width, np.abs(along - np.rint(along)) * length)
    joints = (1 - apart / (JOINT + blur)).clip(0) * JOINT / (JOINT + blur)
    return 1 + BOARD_TONES * tones + BOARD_GRAIN * grain * JOINT / (JOINT + blur) - JOINT_DARKNESS * joints


def ceiling_over(wall: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Paler than a wall of that colour, and darker toward it."""
    white = np.clip(1.1 * wall.max(), *CEILING_LEVELS)
    return ((white + CEILING_TINT * (wall - wall.max())) * (0.8 + 0.2 * heights[..., None])).astype(np.float32)


def daylight(heights: np.ndarray, highlights: float, glimpse: np.ndarray) -> np.ndarray:
    """A plain sky's colours at these sines of pitch: those of a `glimpse` of it, or as bright as suits the photo."""
    share = np.sqrt(heights.clip(0, 1))[..., None]
    if len(glimpse):
        return (np.percentile(glimpse, 70, 0) * (1 - DARKER_OVERHEAD * share**4)).astype(np.float32)
    blue = HORIZON_SKY + share * np.subtract(ZENITH_SKY, HORIZON_SKY)
    return (blue * min(highlights / DAYLIGHT, 1) ** 2).astype(np.float32)
