"""A narrow reflection round the photo. It joins any edge without a frame, and later pieces are cut into it."""

import numpy as np

COLLAR = 4  # cells of the grid; any wider and the symmetry catches the eye
TALLEST = 13  # that a wall is reflected upward


def reflect_outward(pixels: np.ndarray, known: np.ndarray, reach: int) -> np.ndarray:
    """Extend `pixels` in place by up to `reach`, and return what is then filled.

    Reflecting along rows and columns alone keeps the horizon level and verticals vertical.
    """
    filled = reflect_sideways(pixels, known, reach)
    steps = _steps_to_known(filled.T)
    return _reflect(pixels.swapaxes(0, 1), filled.T, steps, np.abs(steps) <= reach).T


def reflect_sideways(pixels: np.ndarray, known: np.ndarray, reach: int) -> np.ndarray:
    """The same, only where the nearest known pixel is to one side, and not above or below."""
    steps = _steps_to_known(known)
    return _reflect(pixels, known, steps, np.abs(steps) <= np.minimum(np.abs(_steps_to_known(known.T)).T, reach))


def _steps_to_known(known: np.ndarray) -> np.ndarray:
    """The signed distance along each row to its nearest known pixel."""
    known = np.ascontiguousarray(known)
    columns, far = np.arange(known.shape[1], dtype=np.int16), np.int16(16000)
    steps, mixed = np.where(known[:, :1], np.int16(0), far).repeat(len(columns), 1), known.any(1) & ~known.all(1)
    behind = np.maximum.accumulate(np.where(known[mixed], columns, -far), 1) - columns
    ahead = np.minimum.accumulate(np.where(known[mixed], columns, 2 * far)[:, ::-1], 1)[:, ::-1] - columns
    steps[mixed] = np.where(ahead < -behind, ahead, behind)
    return steps


def _reflect(pixels: np.ndarray, known: np.ndarray, steps: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(chosen & ~known)
    step = steps[rows, columns]
    mirrored = (columns + 2 * step - np.sign(step)).clip(0, known.shape[1] - 1)
    pixels[rows, columns] = pixels[rows, np.where(known[rows, mirrored], mirrored, columns + step)]
    return known | chosen
