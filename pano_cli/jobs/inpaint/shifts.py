"""How well a hole's surroundings match the picture when shifted. Maps of shifts have no shift in their middle."""

import operator
from collections.abc import Iterable, Iterator
from functools import reduce

import cv2
import numpy as np

from pano_cli.pixels.filters import distance_to, smooth_fill

LEAST_OVERLAP, JUDGED = 0.5, 0.25  # shares that a shift must bring known pixels to: to be useful, and to be judged
SLID = 0.71, 0.87  # shares of a shift


class Shifts:
    """A mismatch is 0 for an exact repeat and 1 for chance."""

    def __init__(self, detail: np.ndarray, seen: np.ndarray, hole: np.ndarray, reach: int) -> None:
        """`detail` is [y, x, plane] about zero. What is seen of it within `reach` of the hole is compared."""
        self.height, self.width = hole.shape
        known = seen.astype(np.float32)
        ring, planes = known * (distance_to(hole) <= reach), cv2.split(detail * known[..., None])
        power = reduce(operator.add, (plane**2 for plane in planes))
        anywhere, round_it = self._spectrum(known), self._spectrum(ring)
        energy = self._overlap((anywhere, self._spectrum(ring * power)), (self._spectrum(power), round_it))
        shared = self._overlap(*((self._spectrum(plane), self._spectrum(ring * plane)) for plane in planes))
        count = float(ring.sum()) + 1
        of_ring = self._overlap((anywhere, round_it)) / count
        of_hole = self._overlap((anywhere, self._spectrum(hole.astype(np.float32)))) / (np.count_nonzero(hole) + 1)
        self.mismatches = np.where(of_ring > JUDGED, 1 - 2 * shared / (np.abs(energy) + count), 1)
        self.useful = np.minimum(of_ring, of_hole) > LEAST_OVERLAP

    def _spectrum(self, plane: np.ndarray) -> np.ndarray:
        padded = cv2.copyMakeBorder(plane, 0, self.height, 0, self.width, cv2.BORDER_CONSTANT)
        return cv2.dft(padded, padded, nonzeroRows=self.height)

    def _overlap(self, *pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """With no shift in the middle."""
        return np.fft.fftshift(correlation(pairs))

    def part_way(self) -> np.ndarray:
        """The mismatch short of each shift. A lone line matches itself at any distance along it, and is no pattern."""
        shrinkings = (cv2.getRotationMatrix2D((self.width, self.height), 0, 1 / share) for share in SLID)
        return np.maximum(*(cv2.warpAffine(self.mismatches, to, self.mismatches.shape[::-1]) for to in shrinkings))

    def best(self, among: np.ndarray, apart: int) -> Iterator[tuple[float, np.ndarray]]:
        """Without end, the mismatch and the x and y of each useful shift. Those within `apart` pixels are one."""
        left = np.where(among & self.useful, self.mismatches, np.float32(1))
        while True:
            least, _, place, _ = cv2.minMaxLoc(left)
            cv2.circle(left, place, apart, [1], cv2.FILLED)
            yield least, np.subtract(place, (self.width, self.height))


def correlation(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The sum of the correlations of these spectra: in each pair, of what is moved and of what stays."""
    total = reduce(operator.iadd, (cv2.mulSpectrums(moved, fixed, 0, conjB=True) for moved, fixed in pairs))
    return cv2.idft(total, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)


def change_to_copy(colour: np.ndarray, usable: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What turns the picture into its copy from that shift, in the light round the hole; and where that is usable."""
    seen, change = shifted(usable, shift), shifted(colour, shift) - colour.astype(np.float32)
    return change - smooth_fill(change, usable * seen), seen


def shifted(maps: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Each pixel takes the value at that shift from it, or zero beyond the edge."""
    return cv2.warpAffine(maps, np.column_stack([np.eye(2), -shift]), maps.shape[1::-1], flags=cv2.INTER_NEAREST)
