"""Finding short cuts: where the user points, and anywhere on the sphere."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from pano_cli.jobs.stitch.broken_lines import Break, find_breaks
from pano_cli.jobs.stitch.cuts import Cut, seen, view_at
from pano_cli.jobs.stitch.hard_cuts import find_hard_cut
from pano_cli.pixels.channels import colour_of
from pano_cli.sphere.atlases import FACE_AIMS
from pano_cli.sphere.charts import Chart, Equirect, Perspective
from pano_cli.sphere.resample import resize
from pano_cli.sphere.rotation import Aim

SURE_HARD_CUT, PLAIN_HARD_CUT = 20, 40  # scores; a picture with no cut can reach 18
PLAIN = 0.6  # the plainness below which a pair of edges is more likely two things that happen to be alike
SAME_SLIP = 0.25  # as a share: a weak hard cut that a broken line bears out has the better path
SCALES = 5, 9, 16  # pixels a degree at which lines are looked for: soft ones need the first, and fine ones the last
LEAST_BREAK, AMPLE_LENGTH = 0.3, 5  # a merit; and the degrees of line that earn it in full
PAST_THE_CIRCLE, OFF_CENTRE_COST = 1.1, 0.3  # in radii; and of a break's merit, on the circle
RUN_UP, LARGEST_VIEW = 90, 300  # pixels: of line outside the circle, and of its radius
SURVEYED_WIDTH, FACE_FOV, FACE_SIDE = 2560, 100, 900
HORIZON = Equirect.whole(3240).crop(0, 770, 3420, 90)  # a step in the sea is small, so this is looked at more finely
POINTED_PAIRS, SURVEYED_PAIRS = 200, 130  # of segments that are judged in a view


def find_cut(image: np.ndarray, chart: Equirect, aim: Aim, radius: float, only_plain: bool = False) -> Cut | None:
    """The cut that best explains what is broken within `radius` degrees, if anything is."""
    hard, score = find_hard_cut(image, chart, aim, radius)
    if score > SURE_HARD_CUT or only_plain:
        return hard if score > PLAIN_HARD_CUT or not only_plain else None

    def merit(found: Break) -> float:
        apart = found.cut.aim.degrees_from(aim) / radius
        placing = (apart < PAST_THE_CIRCLE) * (1 - OFF_CENTRE_COST * apart**2)
        return found.score * min(found.plainness / PLAIN, 1) ** 2 * min(found.length / AMPLE_LENGTH, 1) ** 0.5 * placing

    views = [
        view_at(aim, radius + RUN_UP / scale, min(scale, chart.period / 360, LARGEST_VIEW / radius)) for scale in SCALES
    ]
    breaks = [found for view in views for found in find_breaks(seen(image, chart, view), view, POINTED_PAIRS)]
    if not breaks or merit(best := max(breaks, key=merit)) < LEAST_BREAK:
        return None
    return hard if score > SURE_HARD_CUT / 3 and abs(hard.slip / best.cut.slip - 1) < SAME_SLIP else best.cut


def breaks_all_round(image: np.ndarray, chart: Equirect) -> list[Break]:
    """Every broken line on the sphere, once each, the likeliest first."""
    small = chart.scaled(min(1, SURVEYED_WIDTH / chart.period))
    pixels = resize(np.ascontiguousarray(colour_of(image)), small.width, small.height)

    scale = min(1, 1.2 * small.period / SURVEYED_WIDTH)
    views: list[Chart] = [
        Perspective(FACE_SIDE, FACE_SIDE, FACE_FOV, aim=aim).scaled(scale) for aim in FACE_AIMS.values()
    ]

    def in_view(view: Chart) -> list[Break]:
        source = (image, chart) if view is HORIZON else (pixels, small)
        return find_breaks(seen(*source, view), view, SURVEYED_PAIRS)

    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        found = [found for breaks in pool.map(in_view, [*views, HORIZON]) for found in breaks]
    distinct: list[Break] = []
    for one in sorted(found, key=lambda one: -one.likelihood):
        if all(one.cut.aim.degrees_from(other.cut.aim) > 2 + abs(other.cut.slip) for other in distinct):
            distinct.append(one)
    return distinct
