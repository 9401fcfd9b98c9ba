"""Tiles, bricks and railings. Where a hole's surroundings repeat, the repeat is a sharper guide than the generator."""

import cv2
import numpy as np

from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import blur_where, distance_to, smooth_fill

RING = 16  # pixels of surroundings that must repeat
BROAD = 1.2  # pixels; what is broader need not repeat, and would make any soft edge match itself slid along
MOST_SHIFTS, SAME_SHIFT = 6, 4  # and the pixels within which two are one
LEAST_OVERLAP = 0.5  # of the ring, and of the hole, that a shift must bring known pixels to
SLID = 0.71, 0.87  # shares of a shift
CERTAIN, USELESS = 0.12, 0.4  # mismatches, where 0 is an exact repeat and 1 is chance


def draw_repeats(colour: np.ndarray, missing: np.ndarray, zoom: int = 1) -> float:
    """Draw any repeating pattern through the filled hole of `colour`, in place. Returns how sure it is, from 0 to 1.

    `zoom` says how much larger than the generator's resolution the picture is.
    """
    known, mismatches = (~missing).astype(np.float32), _mismatches(colour, ~missing, missing, zoom)
    height, width = missing.shape
    total, weights, trust = np.zeros(colour.shape, np.float32), np.zeros_like(known), np.zeros_like(known)
    for _ in range(MOST_SHIFTS):
        least, _, (x, y), _ = cv2.minMaxLoc(mismatches)
        if least >= USELESS:
            break
        cv2.circle(mismatches, (x, y), SAME_SHIFT * zoom, [1], cv2.FILLED)
        back = np.array([[1, 0, width - x], [0, 1, height - y]], np.float32)
        moved, seen = (cv2.warpAffine(maps, back, (width, height)) for maps in (colour, known))
        change = moved - colour.astype(np.float32)
        change -= smooth_fill(change, known * seen)  # the copy takes on the light round the hole
        total += change * (weight := seen * np.float32((max(least, 0) + 0.005) ** -3))[..., None]
        weights += weight
        trust = np.maximum(trust, seen * min((USELESS - least) / (USELESS - CERTAIN), 1))
    change = total * (trust / (weights + 1e-9))[..., None]
    colour[missing] = quantise((colour + change)[missing].clip(0, 255), colour.dtype)
    return float(trust.max())


def least_mismatch(rgb: np.ndarray, known: np.ndarray, hole: np.ndarray) -> float:
    return float(_mismatches(rgb, known, hole, 1).min())


def _mismatches(colour: np.ndarray, seen: np.ndarray, hole: np.ndarray, zoom: int) -> np.ndarray:
    """How badly the hole's ring matches the picture at each shift, with no shift in the middle."""
    height, width = hole.shape
    known, grey = seen.astype(np.float32), colour.mean(2, dtype=np.float32, keepdims=True)
    detail = (grey - blur_where(grey, seen, BROAD * zoom))[..., 0] * known
    ring, gap = known * (distance_to(hole) <= RING * zoom), hole.astype(np.float32)

    def spectrum(maps: np.ndarray) -> np.ndarray:
        return cv2.dft(cv2.copyMakeBorder(maps, 0, height, 0, width, cv2.BORDER_CONSTANT))

    def overlap(moved: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        product = cv2.mulSpectrums(moved, spectrum(fixed), 0, conjB=True)
        return np.fft.fftshift(cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT))

    anywhere = spectrum(known)
    energy = overlap(anywhere, ring * detail**2) + overlap(spectrum(detail**2), ring)
    mismatch = 1 - 2 * overlap(spectrum(detail), ring * detail) / (np.abs(energy) + ring.sum() + 1)
    useful = overlap(anywhere, ring) > LEAST_OVERLAP * ring.sum()
    useful &= overlap(anywhere, gap) > LEAST_OVERLAP * gap.sum()
    # A lone line matches itself at any distance along it, and is no pattern.
    nearer = (
        cv2.warpAffine(mismatch, cv2.getRotationMatrix2D((width, height), 0, 1 / share), (2 * width, 2 * height))
        for share in SLID
    )
    useful &= np.maximum(*nearer) > USELESS
    return np.where(useful, mismatch, 1).astype(np.float32)
