"""Levelling beside a seam where both its sides are plain: two lenses often differ only toward one wall or the sun."""

import cv2
import numpy as np

from pano_cli.jobs.stitch.meridians import columns_round
from pano_cli.jobs.stitch.tones import LOCAL_REACH
from pano_cli.pixels.channels import colour_of, quantise
from pano_cli.pixels.filters import blur_where
from pano_cli.sphere.charts import Equirect

PLAIN_RIPPLE, MOST_STEP, LEAST_GAIN = 0.015, 0.2, 0.002  # logs of brightness
PLAIN_ROWS, PLAIN_SHARES = 21, (0.4, 0.65)  # degrees of seam, and the shares of them between which levelling comes in
FADE = 2.0 / LOCAL_REACH  # the share of either side that a soft step may take
SAMPLES = 120  # columns that a strip is averaged into
PLACES = (np.arange(SAMPLES) + 0.5) / SAMPLES * 2 - 1  # across the strip


def level(image: np.ndarray, chart: Equirect, column: int, changed: np.ndarray) -> None:
    """In place. Marks what it alters in `changed`."""
    half, rows = round(LOCAL_REACH * chart.period / 360), min(len(image), 180)
    indices, strip = columns_round(image, chart, column, half)
    logs = np.log(np.atleast_3d(cv2.resize(strip, (SAMPLES, rows), interpolation=cv2.INTER_AREA)) + 3)
    steps, rest, plain = _fitted(logs)
    share = cv2.blur(plain.astype(np.float32)[:, None], (1, PLAIN_ROWS))
    if not (trust := np.interp(share, PLAIN_SHARES, (0, 1))).any():
        return
    steps = trust * blur_where(steps[:, None], plain[:, None], 3)[:, 0]
    offsets = (np.arange(2 * half) + 0.5) / half - 1
    gains = np.atleast_3d(cv2.resize(steps[:, None].astype(np.float32), (1, len(image))))
    gains = gains * (np.sign(offsets) / 2 * (1 - np.abs(offsets)))[:, None]
    # Inside the fade, the step takes whatever shape the plain rows share.
    shape = cv2.blur(rest * plain[:, None, None], (1, PLAIN_ROWS)).reshape(rest.shape) / (share[..., None] + 1e-3)
    shape = (trust[..., None] * shape * (np.abs(PLACES) < FADE)[:, None]).astype(np.float32)
    gains += np.atleast_3d(cv2.resize(shape, (2 * half, len(image)), interpolation=cv2.INTER_NEAREST_EXACT))
    rows_at, columns_at = np.nonzero(np.abs(gains).max(2) > LEAST_GAIN)
    place = rows_at, indices[columns_at]
    colour_of(image)[place] = quantise(colour_of(image)[place] * np.exp(-gains[rows_at, columns_at]), image.dtype)
    changed[place] = True


def _fitted(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row as a smooth curve and a step: the steps, what is left over, and which rows that describes well."""
    outside = (np.abs(PLACES) > FADE) & (np.abs(PLACES) < 2.5 * FADE)
    basis = np.stack([np.sign(PLACES) / 2, PLACES**0, PLACES, PLACES**2], 1)
    fits = np.einsum("bx,yxc->ybc", np.linalg.pinv(basis[outside]), logs[:, outside])
    rest, steps = logs - np.einsum("xb,ybc->yxc", basis, fits), fits[:, 0]
    sizes = np.abs(steps).max(1)
    plain = (np.abs(rest[:, outside]).max((1, 2)) < np.minimum(sizes / 3, PLAIN_RIPPLE)) & (sizes < MOST_STEP)
    return steps, rest, plain
