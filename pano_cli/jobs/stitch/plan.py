"""Deciding which stitching faults a panorama has, and putting them right."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from pano_cli.jobs.stitch import cuts, exposure, meridians, plain_areas, search
from pano_cli.jobs.stitch.broken_lines import Break
from pano_cli.jobs.stitch.cuts import Cut
from pano_cli.jobs.stitch.meridians import Meridian
from pano_cli.jobs.stitch.tones import SEARCH, ColumnTones, Step
from pano_cli.sphere.charts import Equirect
from pano_cli.sphere.rotation import Aim, yaws_apart

LIKELY, POSSIBLE, MOST_DOUBTS = 0.5, 0.38, 20  # likelihoods
BADLY_STITCHED = 8  # likely breaks; a picture with this many has its possible ones listed too
ON_A_SEAM, SAME_BREAK, IN_A_CIRCLE = 3, 2, 6  # degrees from what is mended already
GROUND_FROM, HARD_SUSPECTS = 0.6, 4  # of the height; columns
HORIZON_PITCH, HORIZON_ROLL, HORIZON_JUMP, HORIZON_LENGTH = 3, 40, 1, 8  # degrees
HORIZON_PLAINNESS, HORIZON_CORNER, HORIZON_SCORE = 0.88, 0.8, 0.6
CHECKED_DOUBTS, CHECKED_RADIUS = 2, 3  # the likeliest are searched for a plain cut, within these degrees
FURTHER_CUTS = 2  # in one circle, since a cut can turn a corner
SURE_GAIN = 40  # for a seam that nobody named


@dataclass
class Seam:
    yaw: float
    meridian: Meridian
    step: Step | None  # in exposure, if it holds from pole to pole
    pointed_at: bool


@dataclass
class Plan:
    seams: list[Seam] = field(default_factory=list)
    cuts: list[tuple[Cut, tuple[Aim, float] | None]] = field(default_factory=list)  # each with any circle that it is in
    doubts: list[Cut] = field(default_factory=list)  # left alone
    empty_circles: list[tuple[float, float, float]] = field(default_factory=list)

    @property
    def places(self) -> list[tuple[Aim, float]]:
        """Where to look at each find, and how many degrees across."""
        short = [cut for cut, _ in self.cuts] + self.doubts
        return [(Aim(seam.yaw), 90.0) for seam in self.seams] + [(Aim(c.place.yaw, c.place.pitch), 24.0) for c in short]


def plan(
    image: np.ndarray, chart: Equirect, yaws: Sequence[float], circles: Sequence[tuple[float, float, float]], auto: bool
) -> Plan:
    breaks = ThreadPoolExecutor(1).submit(search.breaks_all_round, image, chart) if auto else None
    found = Plan(_seams(image, chart, yaws, auto) if yaws or auto else [])
    for yaw, pitch, radius in circles:
        if cut := search.find_cut(image, chart, Aim(yaw, pitch), radius):
            found.cuts.append((cut, (Aim(yaw, pitch), radius)))
        else:
            found.empty_circles.append((yaw, pitch, radius))
    if breaks:
        _add_breaks(image, chart, breaks.result(), found)
    return found


def _seams(image: np.ndarray, chart: Equirect, yaws: Sequence[float], auto: bool) -> list[Seam]:
    tones = ColumnTones(image, chart)
    steps = exposure.find_steps(tones, yaws, auto)
    named = [(int(near[0]), yaw) for yaw in yaws if len(near := tones.near(yaw))]
    suspects = [(step.column, step.yaw) for step in steps]
    if auto:
        # A corner of a building is as hard and as upright, but stops at the ground.
        hard = np.minimum(meridians.hardness(image), 2 * meridians.hardness(image[round(GROUND_FROM * len(image)) :]))
        hard[0] *= chart.wraps
        suspects += [
            (int(at), tones.yaw_of(at)) for at in np.argsort(-hard)[:HARD_SUSPECTS] if hard[at] > meridians.SURE_HARD
        ]
    seams: list[Seam] = []
    for column, yaw in named + suspects:
        if any(yaws_apart(yaw, seam.yaw) <= 2 * SEARCH for seam in seams):
            continue
        is_named, on_edge = (column, yaw) in named, chart.wraps and yaws_apart(yaw, 180) < 0.01
        step = next((step for step in steps if yaws_apart(yaw, step.yaw) <= SEARCH), None)
        meridian = meridians.measure(image, chart, column, SEARCH * (is_named and not on_edge))
        if not is_named and meridian.gain < SURE_GAIN:
            meridian = Meridian(column, 0, 0 * meridian.slips, 0)
        if is_named or step or meridian.has_slipped or on_edge:
            exact = step.yaw if step and not meridian.has_slipped else tones.yaw_of(meridian.column)
            seams.append(Seam(exact, meridian, step, is_named or on_edge))
    return sorted(seams, key=lambda seam: seam.meridian.column)


def _is_mended(aim: Aim, found: Plan) -> bool:
    on_seam = any(yaws_apart(aim.yaw, seam.yaw) < ON_A_SEAM for seam in found.seams if seam.meridian.has_slipped)
    on_cut = any(cut.place.degrees_from(aim) < (IN_A_CIRCLE if circle else SAME_BREAK) for cut, circle in found.cuts)
    return on_seam or on_cut


def _add_breaks(image: np.ndarray, chart: Equirect, breaks: list[Break], found: Plan) -> None:
    """A wall can really step, so a broken line is mended only at sea or along a plain cut."""
    least = POSSIBLE if sum(one.likelihood > LIKELY for one in breaks) >= BADLY_STITCHED else LIKELY
    for rank, one in enumerate([one for one in breaks if one.likelihood > least][:MOST_DOUBTS]):
        aim = Aim(one.cut.aim.yaw, one.cut.aim.pitch)
        if _is_mended(aim, found):
            continue
        if _is_in_a_horizon(one):
            found.cuts.append((one.cut, None))
        elif rank < CHECKED_DOUBTS and search.find_cut(image, chart, aim, CHECKED_RADIUS, only_plain=True):
            circle = aim, 2 * CHECKED_RADIUS
            found.cuts.append((search.find_cut(image, chart, *circle) or one.cut, circle))
        else:
            found.doubts.append(one.cut)
    found.doubts.sort(key=lambda cut: cut.place.yaw)  # the order in which they are met when looking round


def _is_in_a_horizon(one: Break) -> bool:
    """A long, clean, level line at eye height that takes a small, soft step."""
    cut = one.cut
    level = abs(cut.aim.pitch) < HORIZON_PITCH and abs((cut.aim.roll + 90) % 180 - 90) < HORIZON_ROLL
    clean = one.plainness > HORIZON_PLAINNESS and one.corner < HORIZON_CORNER and one.score > HORIZON_SCORE
    return level and clean and abs(cut.slip) < HORIZON_JUMP and one.length > HORIZON_LENGTH


def carry_out(image: np.ndarray, chart: Equirect, found: Plan, changed: np.ndarray, to_fill: np.ndarray) -> None:
    """In place. Marks what it alters in `changed`, and in `to_fill` what no move can mend."""
    if steps := [seam.step for seam in found.seams if seam.step]:
        exposure.level(image, chart, steps)
        changed[:] = True
    for seam in found.seams:
        if seam.meridian.has_slipped:
            meridians.realign(image, chart, seam.meridian, changed)
        if not seam.step and seam.pointed_at:
            plain_areas.level(image, chart, seam.meridian.column, changed)
        if seam.step or seam.pointed_at or seam.meridian.has_slipped:
            meridians.mark_clashes(image, chart, seam.meridian.column, to_fill)
    for cut, circle in list(found.cuts):
        cuts.mend(image, chart, cut, changed)
        cuts.mark_smear(cut, chart, to_fill)
        for _ in range(FURTHER_CUTS):
            further = circle and cut.is_hard and search.find_cut(image, chart, *circle, only_plain=True)
            if not further or further.place.degrees_from(cut.place) < SAME_BREAK:
                break
            cuts.mend(image, chart, further, changed)
            found.cuts.append((further, None))
