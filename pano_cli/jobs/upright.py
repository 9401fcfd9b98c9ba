"""Which way is up in a panorama: by where sky and ground lie, by its horizon, and by its upright and level lines."""

import math
from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.find.classes import CEILING, GROUND, SKY
from pano_cli.jobs.find.scene import classify
from pano_cli.jobs.vanishing import Circles
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.light import viewable
from pano_cli.runtime import Model
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Equirect, Perspective
from pano_cli.sphere.resample import reproject, resample
from pano_cli.sphere.rotation import Aim, unit

SPHERE = Equirect.whole(1792)
BEARINGS = np.arange(0, 360, 22.5)
NODS = np.resize([-7, 7], len(BEARINGS))  # views look down and up in turn: a mere guess would not follow them
MOST_DISAGREEMENT = 2.3  # degrees between the horizons of different views, beyond which they tell nothing
LINE_VIEW, SHORTEST_LINE = Perspective(560, 560, 95), 2.5  # degrees
MOST_TILT, TILT_STEPS = 25, 41  # degrees, and trials across them
SURE_CLASS, TELLING_HEIGHT = 0.8, 0.6  # a share; and the sine of a pitch, beyond which no tilt would be contradicted
OUTLIER = 2  # degrees by which one view's horizon may be off before it counts for less
LEAST_DOUBT, MOST_DOUBT, STRAYING_COST = 2, 8, 0.4  # degrees that lines may move the guess; radians of line
LINE_TOLERANCE = math.radians(0.8)
LEAST_LINES = 1.5  # radians of upright line, beyond what any other tilt has, that decide alone


def estimate_tilt(images: list[np.ndarray], atlas: Atlas, horizon: Model, scene: Model) -> Aim | None:
    """The turn that levels the picture, or None if it cannot tell."""
    rgb = to_rgb8(viewable(resample(images, atlas, Atlas.of(SPHERE), "linear")[0]))
    small = cv2.pyrDown(cv2.pyrDown(rgb))
    turn = _levelling(_by_sky_and_ground(small, scene))
    for _ in range(2):  # the network has seen few rolled views, so the second round starts from the first
        step, disagreement = _by_horizon(small, turn, horizon)
        turn = _levelling(turn.then(step).matrix[:, 1])
    lines = Circles.all_round(rgb, SPHERE, replace(LINE_VIEW, aim=turn), SHORTEST_LINE)
    up, lead = _by_lines(lines, turn, min(LEAST_DOUBT + 1.5 * disagreement, MOST_DOUBT))
    if lead > LEAST_LINES:
        return _levelling(up)
    return turn if disagreement < MOST_DISAGREEMENT else None


def _around(up: np.ndarray, reach: float, steps: int) -> np.ndarray:
    """A grid of directions within `reach` degrees, as (3, direction)."""
    x, z = np.tan(np.radians(np.meshgrid(*[np.linspace(-reach, reach, steps)] * 2))).reshape(2, -1)
    return _levelling(up).matrix @ unit(np.stack([x, np.ones_like(x), z]))


def _by_sky_and_ground(rgb: np.ndarray, model: Model) -> np.ndarray:
    """A first guess. No sky lies below the horizon, and little ground above it."""
    classes = classify(rgb, None, model, wraps=True)[1::3, 1::3]
    rays = Equirect(*rgb.shape[1::-1]).grid()[:, 1::3, 1::3]
    over, ground = classes[..., SKY] + classes[..., CEILING] > SURE_CLASS, classes[..., GROUND] > SURE_CLASS
    ups = _around(np.array([0.0, 1, 0]), MOST_TILT, TILT_STEPS)
    is_telling = np.abs(rays[1]) < TELLING_HEIGHT
    sky_heights, ground_heights = (ups.T @ rays[:, part & is_telling] for part in (over, ground))
    wrong = ground_heights.clip(min=0).sum(1) - sky_heights.clip(max=0).sum(1)
    weights = np.exp((np.min(wrong) - wrong) / (1 + np.min(wrong) / 3))
    return unit(ups @ weights)


def _levelling(up: np.ndarray) -> Aim:
    """The camera that has this up, and faces as the picture does."""
    right = unit(np.cross(up, (0, 0, 1)))
    return Aim.from_matrix(np.column_stack([right, up, np.cross(right, up)]))


def _by_horizon(rgb: np.ndarray, turn: Aim, model: Model) -> tuple[Aim, float]:
    """A tilt makes the pitch of level views rise and fall once round the turn."""
    assert model.size
    chart, steepest, pitches = Equirect(*rgb.shape[1::-1]), model.assumes["steepest"], []
    missing = np.zeros(model.size[::-1], bool)
    missing[: len(missing) // 8] = missing[-len(missing) // 8 :] = True  # a photo's shape
    for bearing, nod in zip(BEARINGS, NODS, strict=True):
        camera = Perspective(*model.size, model.assumes["fov"], aim=turn.then(Aim(bearing, nod)))
        belief = np.exp(model(reproject(rgb, chart, camera, "linear"), missing)["pitch"])
        pitches.append(belief @ np.linspace(-steepest, steepest, len(belief)) - nod)
    basis = np.stack([np.cos(np.radians(BEARINGS)), np.sin(np.radians(BEARINGS)), 0 * BEARINGS + 1], 1)
    weights = np.ones(len(BEARINGS))
    for _ in range(4):
        fit = np.linalg.lstsq(basis * weights[:, None], pitches * weights)[0]
        weights = (1 + ((errors := pitches - basis @ fit) / OUTLIER) ** 2) ** -0.5
    up = unit(np.array([math.tan(math.radians(fit[1])), 1, math.tan(math.radians(fit[0]))]))
    return _levelling(up), float(np.sqrt(np.mean(errors**2)))


def _by_lines(lines: Circles, guess: Aim, doubt: float) -> tuple[np.ndarray, float]:
    """The up that most lines point to or lie level with, near the guess; and its lead over the usual candidate."""
    up = guess.matrix[:, 1]
    for reach, steps in ((2.5 * doubt, TILT_STEPS), (doubt / 4, 11)):
        ups = _around(up, reach, steps)
        support = lines.upright_support(ups, max(LINE_TOLERANCE, math.radians(reach / steps)))
        strayed = np.degrees(np.arccos((guess.matrix[:, 1] @ ups).clip(-1, 1))) / doubt
        up = ups[:, np.argmax(support - STRAYING_COST * strayed**2)]
        if steps == TILT_STEPS:
            lead = float(support.max() - np.percentile(support, 90))
    return up, lead
