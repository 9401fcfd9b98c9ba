"""A hole's lines divide it into regions. Each borrows from what lies along its own rim, and each line from itself."""

import cv2
import numpy as np

from pano_cli.jobs.inpaint.guide import Guide
from pano_cli.jobs.inpaint.kinds import KINDS, kinds_of
from pano_cli.jobs.inpaint.levels import Level
from pano_cli.pixels.filters import distance_to

RIM, PAST_THE_RIM = 8, 24  # pixels: of surroundings, and how far a line goes on outside, to part them even at a slant
LEAST_RIM = 30  # pixels; a region with less, such as a tile in the middle, borrows as the whole hole would
OWN_COLOURS = 4, 96  # percentiles of a rim
NATIVE, FOREIGN = 0.1, 0.01  # how common a kind is on a rim, beside the commonest
FOREIGN_COST, OWN_LINE_COST = 4, 0.75  # factors on a patch's cost
ON_ITS_LINE = 0.75  # pixels
PROBES = np.array([(row, column) for row in (1, 4, 6) for column in (1, 4, 6)])  # of a patch


class Division:
    """Maps are the size of the guide. Region 0 is the lines and all that is known; line 0 is none."""

    def __init__(self, level: Level, guide: Guide, ends: np.ndarray, rng: np.random.Generator) -> None:
        """`ends` is [line, start and end, x and y], in the level's pixels."""
        known, near = ~level.missing, distance_to(level.wanted) < RIM
        directions = np.diff(ends, axis=1)[:, 0]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9
        self.directions = np.vstack([(0, 0), directions[:, ::-1]])  # as rows and columns
        self.lines = _drawn(ends, known.shape) * level.wanted
        carried_on = _drawn(ends + PAST_THE_RIM * directions[:, None] * [[-1], [1]], known.shape) * known
        count, parts = cv2.connectedComponents((near & (self.lines + carried_on == 0)).view(np.uint8), connectivity=4)
        self.regions, rim = parts * level.wanted, np.flatnonzero(known & (parts > 0))
        self._rims = [rim[parts.flat[rim] == region] for region in range(count)]
        whole = rim if len(rim) else np.flatnonzero(known)
        self.kinds, likeness = kinds_of(guide, [whole, np.flatnonzero(known)], rng)
        samples = (self.kinds.flat[own if len(own) >= LEAST_RIM else whole] for own in self._rims)
        common = np.array([np.bincount(kinds, minlength=KINDS) for kinds in samples]) @ likeness
        rarity = np.log(common.max(1, keepdims=True) / (common + 1e-9))
        self.costs = np.interp(rarity, -np.log([NATIVE, FOREIGN]), (1, FOREIGN_COST))  # [region, kind]
        self.costs[0] = 1

    def confined(self, colour: np.ndarray, sketch: np.ndarray) -> np.ndarray:
        """The generator lets a floor's colour seep over a kerb. So lines are the sketch's, and a region is kept to the
        brightness and hues of its rim, or of the sketch if it has little."""
        both = (cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2YCrCb) for rgb in (colour, sketch))
        pixels, drawn = (planes.reshape(-1, 3) for planes in both)
        hole = np.flatnonzero(self.regions)
        for region in np.unique(regions := self.regions.flat[hole]):
            inside, rim = hole[regions == region], self._rims[region]
            limits = np.percentile(drawn[rim if len(rim) >= LEAST_RIM else inside], OWN_COLOURS, 0)
            pixels[inside] = pixels[inside].clip(*limits)
        return np.where(self.lines[..., None], sketch, cv2.cvtColor(pixels.reshape(colour.shape), cv2.COLOR_YCrCb2RGB))


class Borrowing:
    """What a division means for some patches, at a level of that `height`. Places are (row, column)."""

    def __init__(self, division: Division, corners: np.ndarray, height: int) -> None:
        self.division, self.corners, self.zoom = division, corners, height // len(division.regions)
        self.regions = self._probed(division.regions, corners)
        self.directions = division.directions[self._probed(division.lines, corners).max(1)]
        self.on_a_line = self.directions.any(1)

    def _probed(self, maps: np.ndarray, corners: np.ndarray) -> np.ndarray:
        return maps[tuple((corners.T[..., None] + PROBES.T[:, None]) // self.zoom)]

    def factors(self, patches: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """On the costs of those patches, if they had these sources."""
        (down, across), (rows, columns) = (sources - self.corners[patches]).T, self.directions[patches].T
        in_line = self.on_a_line[patches] & (np.abs(down * columns - across * rows) < ON_ITS_LINE)
        by_kind = self.division.costs[self.regions[patches], self._probed(self.division.kinds, sources)].mean(1)
        return np.where(in_line, OWN_LINE_COST, by_kind)

    def slid(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The sources, but a random place along its line for each patch that is on one."""
        distances = rng.uniform(-1, 1, (len(sources), 1)) * np.ptp(self.corners, axis=0).max()
        along = self.corners + np.rint(distances * self.directions).astype(int)
        return np.where(self.on_a_line[:, None], along, sources)


def _drawn(ends: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    numbers = np.zeros(shape, np.int32)
    for number, line in enumerate(np.rint(ends).astype(np.int32), 1):
        cv2.polylines(numbers, [line], False, [number], 2)
    return numbers
