"""How far each edge that arrives at a hole goes on inside it. Points are (x, y)."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pano_cli.jobs.inpaint.arms import CORE, HALF_WIDTH, SHORTEST, Arm, Surroundings
from pano_cli.pixels.filters import pool
from pano_cli.pixels.segments import normal, sample

COARSE = 3  # the zoom of a second search, for soft joints and for borders between textures
PAIR_REACH, LONE_REACH = 2.0, 1.3  # how far an edge may be carried, in lengths of its evidence
SHORTEST_LONE = 28  # pixels: an edge that is seen on one side only needs more evidence
THROUGH_DOUBT = 2.5  # of an arm; beyond this, a line is wrong more often than right
LONE_DOUBTS = (60, 120), (0.85, 1.3)  # the same for a lone one, by its length: a long edge is no chance run
BENDS = (30, 70), (3, 1.3)  # gaps, and the pixels by which two arms may then stray from the line through both
PAIR_LIKENESS, FAINT_LIKENESS = 0.3, 0.7  # correlations between cross-sections: of two arms, and of one and a trace
SAME_COLOUR = 0.25  # as a share of its brightness
TRACE = 16  # pixels of the far side in which a trace is sought
CROSSING = 0.25  # the sine of the least angle at which lines really cross
STOPPING_STEP = 0.7  # of a line's step: a fainter line does not stop it
CORNER_REACH, UNSTOPPED = 2, 0.7  # in lengths of its arm: how far a lone line goes to meet another, or to meet none
UNSTOPPED_SHARE = 0.7  # and of its way across the hole, so that it is seen to fade
UPRIGHT = 0.1  # the tangent of the angle by which an upright line may miss the pole
BEND_SPAN = 80  # pixels of an arm that must be in line: no long edge is quite straight
FAR_RIM, FAR_SLACK = 1.3, 20  # how far off the other arm may start: in depths of the hole, and pixels more
FACING = -0.99  # a cosine
FOUND_ALREADY = 0.6  # of a coarse line that lies on fine ones
SLACK = 3  # pixels


@dataclass
class Line:
    """An edge inside the hole."""

    start: np.ndarray
    end: np.ndarray
    sections: np.ndarray  # [start and end, across, RGB + spread], `zoom` pixels apart
    step: float
    fades: bool = False  # it has no reason to stop where it does
    zoom: int = 1

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    @property
    def direction(self) -> np.ndarray:
        return (self.end - self.start) / self.length


def find_lines(rgb: np.ndarray, missing: np.ndarray, pole: np.ndarray) -> list[Line]:
    """`rgb` is smoothly filled where it is missing. `pole` is where upright lines meet, if that is in the hole."""
    lines, taken = _lines_in(Surroundings(rgb, missing), pole, is_coarse=False), np.zeros(missing.shape, np.uint8)
    for line in lines:
        cv2.polylines(taken, [np.array([line.start, line.end], np.int32)], False, [1], 4 * COARSE)
    padded = cv2.copyMakeBorder(rgb, 0, -len(rgb) % COARSE, 0, -rgb.shape[1] % COARSE, cv2.BORDER_REPLICATE)
    small = pool(missing, COARSE)
    coarse = Surroundings(cv2.resize(padded, small.shape[::-1], interpolation=cv2.INTER_AREA), small)
    for line in _lines_in(coarse, pole / COARSE, is_coarse=True):
        start, end = ((point + 0.5) * COARSE - 0.5 for point in (line.start, line.end))
        if sample(taken, np.linspace(start, end, 20)[None]).mean() < FOUND_ALREADY:
            lines.append(replace(line, start=start, end=end, zoom=COARSE))
    return lines


def _lines_in(surroundings: Surroundings, pole: np.ndarray, is_coarse: bool) -> list[Line]:
    """A coarse look cannot see where an edge ends, or tell two posts across the nadir from a line through it."""
    if not (arms := [arm for arm in surroundings.arms() if not (is_coarse and _may_be_upright(arm, pole))]):
        return []
    through, unpaired = _paired(arms)
    lone, lengths = [], []
    for arm in (arm for arm in unpaired if arm.length >= SHORTEST_LONE and not _may_be_upright(arm, pole)):
        if arm.doubt < THROUGH_DOUBT and (line := _emerging(arm, surroundings)):
            through.append(line)
        elif arm.doubt < np.interp(arm.length, *LONE_DOUBTS) and not is_coarse:
            end = arm.rim + arm.inward * min(arm.depth, LONE_REACH * arm.evidence)
            lone.append(Line(arm.rim, end, np.stack([arm.section] * 2), abs(arm.step), fades=True))
            lengths.append(arm.length)
    return _resolved(through + lone, np.array([np.inf] * len(through) + lengths)) if through or lone else []


def _may_be_upright(arm: Arm, pole: np.ndarray) -> bool:
    """From above, every post and table leg points at the nadir, and none of them gets there."""
    return bool(abs((pole - arm.rim) @ normal(arm.inward)) < UPRIGHT * (pole - arm.rim) @ arm.inward)


def _slopes(sections: np.ndarray) -> np.ndarray:
    """The shape of an edge, whatever its light: [..., across, RGB]."""
    return np.diff(sections[..., CORE, :3], axis=-2)


def _share_a_side(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """An edge belongs to one thing, so on at least one side it keeps its colour. Chance alignments seldom do."""
    sides = slice(HALF_WIDTH - 4, HALF_WIDTH - 1), slice(HALF_WIDTH + 2, HALF_WIDTH + 5)
    a, b = (np.stack([section[..., side, :3].mean(-2) for side in sides], -2) for section in (a, b))
    return (np.abs(a - b).max(-1) / ((a + b).max(-1) / 2 + 30)).min(-1) < SAME_COLOUR


def _paired(arms: list[Arm]) -> tuple[list[Line], list[Arm]]:
    """The lines that come out on the far side, best fit first, and the arms that are left. Arrays are [arm, arm]."""
    rims, inwards, lengths, evidence, steps, depths, sections, doubts = (
        np.array([getattr(arm, name) for arm in arms])
        for name in ("rim", "inward", "length", "evidence", "step", "depth", "section", "doubt")
    )
    middles = rims - inwards * lengths[:, None] / 2
    chords = middles[None] - middles[:, None]
    turns = np.abs((chords * normal(inwards)[:, None]).sum(2)) / (np.linalg.norm(chords, axis=2) + 1e-6)
    bends = turns * np.minimum(lengths, BEND_SPAN)[:, None] / 2
    bends, evidence = np.maximum(bends, bends.T), evidence + evidence[:, None]
    gaps = ((rims[None] - rims[:, None]) * inwards[:, None]).sum(2)
    slopes = _slopes(sections)
    slopes /= np.linalg.norm(slopes, axis=(1, 2), keepdims=True) + 1e-6
    likeness = -np.einsum("iuc,juc->ij", slopes, slopes[:, ::-1])  # facing arms see the edge mirrored
    possible = (inwards @ inwards.T < FACING) & (steps * steps[:, None] < 0) & (bends < np.interp(gaps, *BENDS))
    possible &= (gaps > SLACK) & (gaps < np.minimum(PAIR_REACH * evidence, FAR_RIM * depths[:, None] + FAR_SLACK))
    possible &= (likeness > PAIR_LIKENESS) & (doubts + doubts[:, None] < 2 * THROUGH_DOUBT)
    possible &= (gaps < lengths + lengths[:, None]) | _share_a_side(sections[:, None], sections[None, :, ::-1])
    costs = np.where(possible & possible.T, (bends + 0.4) * (1.2 - likeness) / np.sqrt(evidence), np.inf)
    lines, free = [], np.ones(len(arms), bool)
    while np.isfinite(costs.min()):
        pair = list(np.unravel_index(costs.argmin(), costs.shape))
        costs[pair], costs[:, pair], free[pair] = np.inf, np.inf, False
        a, b = (arms[index] for index in pair)
        lines.append(Line(a.rim, b.rim, np.stack([a.section, b.section[::-1]]), abs(a.step - b.step)))
    return lines, [arm for arm, is_free in zip(arms, free, strict=True) if is_free]


def _emerging(arm: Arm, surroundings: Surroundings) -> Line | None:
    """An edge may come out on the far side as a trace, too short or too faint to have been found by itself."""
    far, across = arm.rim + arm.inward * arm.depth, normal(arm.inward)
    points = surroundings.inside(far + np.arange(2, 2 + TRACE)[:, None] * arm.inward)
    if len(points) < SHORTEST or arm.depth > PAIR_REACH * arm.evidence:
        return None
    doubt = min(1 + round(arm.depth / arm.length), 5)  # pixels either way
    wide = surroundings.section(points, across, HALF_WIDTH + doubt)
    own, theirs = _slopes(arm.section), np.stack([_slopes(wide[k:]) for k in range(2 * doubt + 1)])
    shared, energy = (theirs * own).sum((1, 2)), (own**2).sum()
    likeness = shared / np.sqrt((theirs**2).sum((1, 2)) * energy + 1e-6) * (shared > energy / 4)
    best = int(likeness.argmax())
    sections = np.stack([arm.section, wide[best : best + len(arm.section)]])
    if likeness[best] < FAINT_LIKENESS or not (arm.depth < arm.length or _share_a_side(*sections)):
        return None
    return Line(arm.rim, far + (best - doubt) * across, sections, abs(arm.step))


def _resolved(lines: list[Line], arm_lengths: np.ndarray) -> list[Line]:
    """Lone lines grow until they meet another, so that two make a corner. Arrays are [line, other]."""
    starts, directions, reaches, steps, lone = (
        np.array([getattr(line, name) for line in lines]) for name in ("start", "direction", "length", "step", "fades")
    )
    sines = directions @ normal(directions).T
    meets = ((starts[None] - starts[:, None]) * normal(directions)[None]).sum(2) / np.where(sines == 0, 1e-9, sines)
    crossing = (meets > SLACK) & (meets < reaches[:, None]) & (meets.T > -SLACK) & (reaches + SLACK > meets.T)
    steep, stopped = np.abs(sines) > CROSSING, ~lone
    within = ~lone | (np.maximum(meets / arm_lengths[:, None], meets.T / arm_lengths) < CORNER_REACH)
    stops = np.argwhere(crossing & steep & within & lone[:, None] & (steps > STOPPING_STEP * steps[:, None]))
    for line, other in stops[np.argsort(np.maximum(meets, meets.T * lone)[tuple(stops.T)])]:
        if not stopped[line] and meets[other, line] < reaches[other] + SLACK:
            reaches[line], stopped[line] = meets[line, other], True
    reaches[~stopped] = np.minimum(UNSTOPPED_SHARE * reaches, UNSTOPPED * arm_lengths)[~stopped]
    # Nearly parallel lines that cross were paired wrongly, or are no lines. The stronger stays.
    clash = crossing & ~steep & (meets < reaches[:, None]) & (reaches > meets.T) & (meets.T > 0)
    clash &= np.abs(sines) * reaches[:, None] > SLACK
    kept = np.zeros(len(lines), bool)
    for line in np.argsort(-steps):
        kept[line] = not (clash[line] & kept).any()
    return [
        replace(lines[k], end=starts[k] + directions[k] * reaches[k], fades=not stopped[k])
        for k in np.flatnonzero(kept)
    ]
