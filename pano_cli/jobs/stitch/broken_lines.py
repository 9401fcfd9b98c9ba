"""Finding a cut by a straight edge that stops, and starts again a little to one side."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from pano_cli.jobs.stitch.cuts import MOST_JUMP, Cut
from pano_cli.pixels.segments import find_segments, normal, sample
from pano_cli.sphere.charts import Chart
from pano_cli.sphere.rotation import Aim, rotate, unit

STRAIGHTNESS = 0.85
BOOST, BOOST_SPAN = 3, 42  # of local contrast: the line detector overlooks a white skirting board on a pale floor
SHORTEST, LONGEST_RUN = 14, 70  # pixels: of a segment, and of an edge that are read on each side of its break
LEAST_JUMP = 1.6  # pixels
LEAST_SCORE = 0.2
AMPLE_LENGTH = 6  # degrees that count in full
SHARPEST_CORNER = 1.6  # the `corner` at which a break counts for nothing
GAP_ALONG, JUDGED_GAP = 2.5, 2  # degrees along the line between its tips, beyond their jump: as found, and as measured
MOST_OVERLAP, LEAST_LENGTH = 0.5, 0.6  # of the shorter piece; and of the jump
FEW_RIVALS = 10
SQUARE_BELOW = 0.8  # degrees of jump
PARALLEL = math.cos(math.radians(11))
SECTION = np.arange(-7, 8, dtype=np.float32)  # pixels across an edge that describe it
TAPER = np.exp(-(((SECTION[1:] - 0.5) / 3) ** 2))[:, None]


class _Piece(NamedTuple):
    """One side of a broken edge, as the line detector found it."""

    tip: np.ndarray  # at the break
    way: np.ndarray  # out through that tip
    length: float


class _End(NamedTuple):
    """Where a piece really stops."""

    tip: np.ndarray
    section: np.ndarray
    plainly: float  # up to 1
    blur: int  # pixels over which it fades


@dataclass(frozen=True)
class Break:
    cut: Cut
    score: float  # from 0 to 1: how alike the two pieces are, and how plainly each stops
    length: float  # degrees, of the shorter piece
    corner: float  # the sharpest edge between their ends, over their own: a real step in a wall has one
    plainness: float  # the share of all edges round the break that the one broken line accounts for

    @property
    def likelihood(self) -> float:
        """That a stitch made it, and not a builder; from 0 to 1."""
        return (
            self.score**0.5
            * self.plainness
            * min(self.length / AMPLE_LENGTH, 1) ** 0.5
            * min(max(SHARPEST_CORNER - self.corner, 0), 1)
        )


def find_breaks(picture: np.ndarray, view: Chart, most_pairs: int) -> list[Break]:
    """In a view given as floats from 0 to 255. Only the `most_pairs` likeliest candidates are judged."""
    per_degree = view.least_density * math.pi / 180
    starts, ends = _segments(picture)
    lengths = np.linalg.norm(ends - starts, axis=1)
    ways = (ends - starts) / lengths[:, None]
    # The detector gives each segment its bright side on the same hand, so a broken edge's pieces point the same way.
    first, second = np.nonzero(ways @ ways.T > PARALLEL)
    way, step = ways[first] + ways[second], starts[second] - ends[first]
    way /= np.linalg.norm(way, axis=1, keepdims=True)
    along, aside = (step * way).sum(1), np.abs(step[:, 0] * way[:, 1] - step[:, 1] * way[:, 0])
    shorter = np.minimum(lengths[first], lengths[second])
    near = (aside > LEAST_JUMP) & (aside < MOST_JUMP * per_degree) & (np.abs(along) < aside + GAP_ALONG * per_degree)
    chosen = np.flatnonzero(near & (along > -MOST_OVERLAP * shorter) & (shorter > LEAST_LENGTH * aside))
    soft = np.atleast_3d(cv2.GaussianBlur(picture, (0, 0), 0.8))
    breaks = []
    # An end that could pair with many lies among ribs or shelves, where no pairing means much.
    rivals = sum(np.bincount(tips[chosen], minlength=len(lengths))[tips[chosen]] for tips in (first, second))
    promise = np.minimum(shorter[chosen], LONGEST_RUN) / np.maximum(rivals, FEW_RIVALS)
    likeliest = chosen[np.argsort(-promise)[:most_pairs]]
    for a, b in zip(first[likeliest], second[likeliest], strict=True):
        pieces = _Piece(ends[a], ways[a], lengths[a]), _Piece(starts[b], -ways[b], lengths[b])
        if found := _judged(soft, *pieces, view, per_degree):
            breaks.append(found)
    return breaks


def _segments(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts and ends, in brightness and in the blue that tells paint from concrete, and sea from sky."""
    planes = [(picture.mean(2), 1)]
    if picture.shape[2] > 1:  # colour is soft in any photograph
        planes.append((cv2.pyrDown(picture[..., -1] - picture[..., 0]), 2))
    found = []
    for plane, zoom in planes:
        boosted = (BOOST * (plane - cv2.blur(plane, (BOOST_SPAN // zoom,) * 2)) + 128).clip(0, 255).astype(np.uint8)
        found.append(zoom * find_segments(boosted, SHORTEST / zoom, density=STRAIGHTNESS))
    return tuple(np.vstack(found).swapaxes(0, 1))


def _along(soft: np.ndarray, tip: np.ndarray, way: np.ndarray, steps: np.ndarray, hand: int) -> np.ndarray:
    """(step, place across, channel): the change of colour across a line, at these distances past its tip."""
    points = tip + steps[:, None, None] * way + SECTION[:, None] * hand * normal(way)
    return np.diff(np.atleast_3d(sample(soft, points)), axis=1)


def _end_of(soft: np.ndarray, piece: _Piece, other: _Piece, hand: int, view: Chart) -> _End | None:
    tip, way, run = piece.tip, piece.way, int(min(piece.length, LONGEST_RUN))
    steps = np.arange(-run, LONGEST_RUN // 2 + 10, dtype=np.float32)
    strip = _along(soft, tip, way, steps, hand) * TAPER
    section = strip[: run - 3].mean(0)
    # A piece that has jumped only a little still shows through in this one's section, so that much is taken off.
    level = other.tip + other.way * ((tip - other.tip) @ other.way)
    held, rival = (
        cv2.blur((lines * section).sum((1, 2))[:, None] / ((section**2).sum() + 1e-3), (1, 3))[:, 0]
        for lines in (strip, _along(soft, level, -other.way, steps, hand) * TAPER)
    )
    floor = float(np.clip(np.median(rival[max(run - 25, 0) : run - 3]), 0, 0.8)) * (np.linalg.norm(level - tip) < 7)
    held = (held - floor) / (1 - floor)
    end = int(np.argmax(np.cumsum(held.clip(0, 1) - 0.5)))  # where it falls below half for good
    if end > len(steps) - 16 or not view.contains(*(tip + 20 * way)):
        return None
    plainly = 1 - 2 * max(float(held[end + 5 :].mean()), 0) - float(np.std(held[: run - 3].clip(0, 1.3))) / 2
    blur = int(np.count_nonzero(np.abs(held[max(end - 14, 0) : end + 15] - 0.5) < 0.35))
    return _End(tip + steps[end] * way, section, plainly, blur)


def _judged(soft: np.ndarray, first: _Piece, second: _Piece, view: Chart, per_degree: float) -> Break | None:
    if not (one := _end_of(soft, first, second, 1, view)) or not (other := _end_of(soft, second, first, -1, view)):
        return None
    tips, blurs = [one.tip, other.tip], (one.blur, other.blur)
    strengths = np.linalg.norm([one.section, other.section], axis=(1, 2)) + 1e-3
    likeness = float((one.section * other.section).sum() / (strengths.prod() + 0.3))
    likeness *= (strengths.min() / strengths.max()) ** 0.3
    way = (first.way - second.way) / np.linalg.norm(first.way - second.way)
    across, step, middle = normal(way), other.tip - one.tip, (one.tip + other.tip) / 2
    along, aside = float(step @ way), float(step @ across)
    score = max(likeness, 0) ** 2 * max(min(one.plainly, other.plainly), 0) * float(first.way @ -second.way) ** 8
    if score < LEAST_SCORE or abs(aside) < LEAST_JUMP or abs(along) > abs(aside) + JUDGED_GAP * per_degree:
        return None
    # A long jump shows which way the cut runs. A short one does not, and is then taken to be square.
    lean = float(np.clip(along * aside / (aside**2 + (SQUARE_BELOW * per_degree) ** 2), -1, 1))
    down = (across + lean * way) / math.hypot(1, lean)
    spare = abs(float(step @ (down[1], -down[0])))
    between = np.linspace(one.tip, other.tip, 7)[2:-2]
    corner = np.mean([np.linalg.norm(_along(soft, at, down, np.zeros(1), 1) * TAPER) for at in between])
    plainness = _plainness(soft, tips, way, abs(aside) + 9, max(blurs) / 3 + spare / 2 + 1)
    aim = Aim.toward(view.rays(*middle))
    x, y, _ = rotate(aim.matrix.T, view.rays(*(middle + down)))
    aim = replace(aim, roll=math.degrees(math.atan2(-x, -y)))
    scale = math.degrees(np.linalg.norm(np.diff(unit(view.rays(*np.array([middle, middle + down]).T)), axis=1)))
    gap = (spare / 2 + 0.6 * min(blurs) + 0.5) * scale
    cut = Cut(aim, np.zeros(1), np.zeros(1), aside * math.hypot(1, lean) * scale, gap, (0, 0))
    return Break(cut, score, min(first.length, second.length) * scale, float(corner / strengths.min()), plainness)


def _plainness(soft: np.ndarray, tips: list[np.ndarray], way: np.ndarray, half: float, margin: float) -> float:
    """A window, a frame or a step has further edges at its corners, and differs on its two sides. A cut has neither."""
    across = np.arange(-half, half, dtype=np.float32)[:, None] * normal(way)
    steps = np.arange(24)[:, None, None] + margin
    points = [tip + hand * steps * way + across for tip, hand in zip(tips, (-1, 1), strict=True)]
    strips = [np.atleast_3d(cv2.remap(soft, at.astype(np.float32), None, cv2.INTER_LINEAR)) for at in points]
    sideways, lengthways = (np.array([np.diff(strip, axis=axis) for strip in strips]) for axis in (1, 0))
    energy = (sideways**2).mean((1, 2, 3), keepdims=True) + (lengthways**2).mean((1, 2, 3), keepdims=True)
    sideways = sideways / np.sqrt(energy + 0.02)
    # Each piece may lean a little, so it is compared with the other in the third that lies nearest to the break.
    straight = np.mean(sideways.reshape(2, 3, 8, -1).mean(2) ** 2)
    return float(np.sqrt(max(straight * np.mean(sideways[0, :8].mean(0) * sideways[1, :8].mean(0)), 0)))
