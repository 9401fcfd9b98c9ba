"""The straight edges that arrive at a hole's rim. Points are (x, y)."""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_cli.pixels.filters import distance_to
from pano_cli.pixels.segments import find_segments, normal, sample

SHORTEST = 9  # pixels: of a segment, and of the evidence for an arm
FAINTEST = 1.0  # grey levels of noise that the detector allows for; its default of 2 misses vinyl tiles
MOST_SEEDS = 160
IN_LINE, PARALLEL = 1.5, 0.995  # pixels and a cosine, within which segments are parts of one edge
VISIBLE = 0.4  # of an edge's usual step: where it has less, it is broken
GAP_COST = 2  # pixels of evidence that each pixel of a break cancels, so that a brick bond's dashes are no line
ENDLESS, ENDLESS_WORTH = 0.85, 3  # an edge that fills this share of its way out of sight may be far longer
HALF_WIDTH = 12  # pixels of a cross-section, on each side of its edge
CORE = slice(HALF_WIDTH - 4, HALF_WIDTH + 5)
AT_RIM = 5  # pixels along an arm
SAMPLED = 48  # pixels along an arm, from the rim, that its cross-section comes from


@dataclass
class Arm:
    """An edge outside the hole, from the rim outward."""

    rim: np.ndarray
    inward: np.ndarray
    length: float
    evidence: float  # its length, or more if it runs on out of sight
    step: float  # in grey levels, toward `normal(inward)`
    depth: float  # of the hole, along its line
    section: np.ndarray  # [across, RGB + how far pixels stray from that]
    doubt: float  # how far the edge strays from its section, at the rim and all along, as a share of its contrast


class Surroundings:
    """A picture that is smoothly filled where it is missing."""

    def __init__(self, rgb: np.ndarray, missing: np.ndarray) -> None:
        self.grey, self.away = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), distance_to(missing)
        self.missing, self.last = missing, np.subtract(missing.shape[::-1], 1)
        self.soft = np.dstack([cv2.GaussianBlur(self.grey.astype(np.float32), (0, 0), 0.8), missing])
        self.colours = np.dstack([rgb, self.away > 1.5]).astype(np.float32)

    def inside(self, points: np.ndarray) -> np.ndarray:
        return points[((points >= 0) & (points <= self.last)).all(1)]

    def section(self, points: np.ndarray, across: np.ndarray, half_width: int = HALF_WIDTH) -> np.ndarray:
        """The median of the known pixels beside these points, and its spread. A hidden row copies the nearest."""
        band = sample(self.colours, points + np.arange(-half_width, half_width + 1)[:, None, None] * across)
        known, rows = band[..., 3] > 0.99, np.arange(len(band))  # `band` is [across, along, RGB + known]
        counts = known.sum(1)

        def median(values: np.ndarray) -> np.ndarray:
            return np.sort(np.where(known[..., None], values, np.inf), 1)[rows, counts // 2].clip(max=255)

        colour = median(band[..., :3])
        strays = band[..., :3] - colour[:, None]
        spread = median(np.abs(strays).mean(2, keepdims=True))
        section = np.hstack([colour, spread])
        seen = np.flatnonzero(counts >= min(3, counts.max()))
        return section[seen[np.abs(seen - rows[:, None]).argmin(1)]]

    def arms(self) -> list[Arm]:
        """Each segment near the rim, the longest first, gathers those in line with it on its own side of the hole."""
        ends = find_segments(self.grey, SHORTEST, FAINTEST)
        if not len(ends) or not len(ends := ends[sample(self.away, ends.mean(1)[None])[0] > 2]):
            return []
        runs = ends[:, 1] - ends[:, 0]
        lengths = np.linalg.norm(runs, axis=1)
        directions = runs / lengths[:, None]
        near = np.flatnonzero(sample(self.away, ends).min(1) < 6 + lengths / 2)
        arms, free = [], np.ones(len(ends), bool)
        for seed in near[np.argsort(-lengths[near])][:MOST_SEEDS]:
            if not free[seed]:
                continue
            centre, along = ends[seed].mean(0), directions[seed]
            points = self._line(centre, along)
            hidden = (points[self.missing[tuple(np.rint(points).astype(int).T[::-1])]] - centre) @ along
            if not len(hidden):
                continue
            low, high = hidden[hidden < 0].max(initial=-np.inf), hidden[hidden > 0].min(initial=np.inf)
            at, off = (ends - centre) @ along, np.abs((ends - centre) @ normal(along))
            # A segment's ends are good to about half a pixel, so a short one points less surely.
            fits = (off < IN_LINE + np.abs(at) * 0.5 / lengths[seed]).all(1) & (directions @ along > PARALLEL)
            members = free & fits & (at.mean(1) > low) & (at.mean(1) < high)
            members[seed] = True
            free &= ~members
            centre, along = _fitted(ends[members], lengths[members], along)
            arms += [self._traced(centre, way) for way, limit in ((along, high), (-along, low)) if np.isfinite(limit)]
        return [arm for arm in arms if arm]

    def _line(self, point: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return self.inside(point + np.arange(-self.last.sum(), self.last.sum())[:, None] * direction)

    def _traced(self, centre: np.ndarray, inward: np.ndarray) -> Arm | None:
        """Follows a line to the hole, and then measures how far back from the rim it is an unbroken edge."""
        points, across = self._line(centre, inward), normal(inward)
        strip = sample(self.soft, points + np.arange(-2, 3)[:, None, None] * across)  # [across, along, grey + missing]
        hidden, ahead = strip[2, :, 1] > 0.5, (points - centre) @ inward > 0
        if (rim := int((hidden & ahead).argmax())) < SHORTEST:
            return None
        outward, own = strip[:, rim - 1 :: -1], rim - int(ahead.argmax())
        steps = cv2.blur(outward[2:, :, 0] - outward[:-2, :, 0], (5, 1))  # [a pixel either way, outward]
        step = float(np.median(steps[1, max(own - SHORTEST, 0) : own + SHORTEST]))
        seen = (steps * np.sign(step)).max(0) > VISIBLE * abs(step)
        tally = np.cumsum(np.where(seen, 1, -GAP_COST) * (outward[..., 1].max(0) == 0))
        length, end = float(tally.max()), int(tally.argmax()) + 1
        if length < SHORTEST:
            return None
        evidence = length * (ENDLESS_WORTH if end > max(ENDLESS * rim, 3 * SHORTEST) else 1)
        depth = int(np.append(hidden[rim:], False).argmin())
        section = self.section(points[rim - 1 :: -1][: min(end, SAMPLED)], across)
        doubt = _doubt(section, self.section(points[rim - AT_RIM : rim - 1], across))
        return Arm(points[rim], inward, length, evidence, step, depth, section, doubt)


def _doubt(section: np.ndarray, at_rim: np.ndarray) -> float:
    """An edge that ends just short of the hole, or is only a chance run in texture, does not go on inside it."""
    colours, spread = section[CORE, :3], section[CORE, 3]
    contrast = np.abs(colours - colours.mean(0)).mean() + 0.5
    return float((np.abs(at_rim[CORE, :3] - colours).mean() + spread.mean()) / contrast)


def _fitted(ends: np.ndarray, lengths: np.ndarray, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and direction of the line through some segments."""
    points, weights = ends.reshape(-1, 2), lengths.repeat(2)
    centre = weights @ points / weights.sum()
    direction = np.linalg.eigh((points - centre).T * weights @ (points - centre))[1][:, -1]
    return centre, direction * np.sign(direction @ along)
