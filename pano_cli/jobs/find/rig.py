"""Finding what carried the camera: a tripod, a hand, a helmet or the photographer, with its shadow."""

import math

import cv2
import numpy as np

from pano_cli.jobs.find.classes import RIG
from pano_cli.jobs.find.scene import classify
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import distance_to, parts_holding, without_gaps
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Equirect, Stereographic
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim

DOWN = Aim(0, -90)
GRID = Stereographic(896, 896, 160, aim=DOWN)  # that the mask is drawn on
# A helmet needs the wide view to be seen whole, and a thin leg the close one to be seen at all.
VIEWS = GRID.resized(256, 256), Stereographic(352, 352, 80, aim=DOWN)
SURE, SURE_LARGE, LIKELY = 0.85, 0.7, 0.35  # the network's belief that starts a rig, and that carries it on
FAINT = 0.2  # enough in the close view, where the wide one agrees
UNDERFOOT = 14  # degrees from the nadir within which a rig must start
LEAST_AREA = 4  # square degrees of it that must be sure
LINK = 2.5  # degrees; parts this near each other are one rig
CLOSE_REACH, COARSE = 34, 7  # degrees: how far the close view sees well, and how wrong the wide one can be
MARGIN = 1.2  # degrees


def find_rig(image: np.ndarray, chart: Equirect, model: Model) -> np.ndarray:
    """A mask of the picture's size, which is empty if the nadir is clean."""
    wide, close = (_belief(image, chart, view, model) for view in VIEWS)
    off_centre = np.degrees(np.arccos(-GRID.grid()[1].clip(-1, 1)))
    pixel = math.degrees(1 / GRID.least_density)
    # The wide view's outline is coarse, so it overrules the close one only where it is sure of something large.
    large = cv2.erode(wide, np.ones((round(COARSE / pixel),) * 2, np.uint8)) > SURE_LARGE
    sure = (((wide + close) / 2 > SURE) | large) & (off_centre < UNDERFOOT)
    mask = np.zeros(image.shape[:2], np.uint8)
    if np.count_nonzero(sure) * pixel**2 >= LEAST_AREA:
        fills_close_view = large.any() and close[large].mean() < SURE
        likely = (np.where(off_centre > CLOSE_REACH, wide, close) > LIKELY) | large
        likely |= (wide > LIKELY) & (fills_close_view | (close > FAINT))
        linked = parts_holding(distance_to(likely) < LINK / 2 / pixel, sure)
        rig = without_gaps(distance_to(likely & linked) < MARGIN / pixel)
        reproject(cv2.GaussianBlur(rig * np.uint8(255), (0, 0), 1), GRID, chart, "linear", mask, antialias=False)
    return mask > 100


def _belief(image: np.ndarray, chart: Equirect, view: Stereographic, model: Model) -> np.ndarray:
    """On `GRID`. Seeing the view on its side as well steadies it."""
    # Sampling twice as finely and averaging is far quicker than filtering the whole panorama.
    fine = view.scaled(2)
    rgb = to_rgb8(resize(reproject(image, chart, fine, "linear", antialias=False), view.width, view.height))
    known = chart.contains(*chart.locate(view.grid()))
    sideways = classify(rgb.swapaxes(0, 1), known.T, model)[..., RIG].T
    belief = (classify(rgb, known, model)[..., RIG] + sideways) * known / 2
    return reproject(belief.astype(np.float32), view, GRID, "linear")
