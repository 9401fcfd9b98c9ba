"""A photo's pitch, from a small network and from how its vertical lines converge."""

import math

import cv2
import numpy as np

from pano_cli.jobs.outpaint.mosaic import Photo, lay_out
from pano_cli.pixels.channels import to_rgb8
from pano_cli.runtime import Model
from pano_cli.sphere.charts import Perspective
from pano_cli.sphere.rotation import Aim, unit

STEP = 0.5  # degrees
UNSURE = 16  # degrees of spread at which an estimate is halved
LINE_SIDE = 480
LINE_TOLERANCE = math.radians(1.2)
LINE_WEIGHT = 6.0  # in log-probability, for each picture height of line that agrees


def estimate_pitch(photo: Photo, model: Model) -> float:
    """`photo`'s chart has its roll, but neither yaw nor pitch."""
    assert model.size
    chart = photo.chart
    photo = photo.reduced(chart.least_density * min(1, LINE_SIDE / max(chart.width, chart.height)))
    pixels, known = lay_out([photo], Perspective(*model.size, model.assumes["fov"]))  # one scale for every photo
    rgb = to_rgb8(pixels)
    scores = sum(model(rgb[:, ::way], ~known[:, ::way])["pitch"] for way in (1, -1)) / 2
    steepest = model.assumes["steepest"]
    pitches = np.arange(-steepest, steepest + STEP, STEP)
    belief = np.interp(pitches, np.linspace(-steepest, steepest, np.size(scores)), scores)
    belief += LINE_WEIGHT * _vertical_support(photo, pitches)
    mass = np.cumsum(np.exp(belief - belief.max()))
    low, middle, high = pitches[np.searchsorted(mass, mass[-1] * np.array([0.16, 0.5, 0.84]))]
    # A picture that gives nothing away, such as a close-up, is better taken as level.
    return round(float(middle / (1 + ((high - low) / UNSURE) ** 4)), 1)


def _vertical_support(photo: Photo, pitches: np.ndarray) -> np.ndarray:
    """For each pitch, the length of the line segments that would then be vertical."""
    found = cv2.createLineSegmentDetector().detect(cv2.cvtColor(to_rgb8(photo.pixels), cv2.COLOR_RGB2GRAY))[0]
    if found is None:
        return np.zeros(len(pitches))
    x0, y0, x1, y1 = found.reshape(-1, 4).T
    lengths = np.hypot(x1 - x0, y1 - y0) / photo.chart.height
    steep = (np.abs(y1 - y0) > 1.5 * np.abs(x1 - x0)) & (lengths > 0.03)
    normals = unit(np.cross(photo.chart.rays(x0, y0), photo.chart.rays(x1, y1), axis=0)[:, steep])
    # A hand-held camera is also rolled a little, which must not be read as pitch.
    support = []
    for roll in np.arange(-4, 4.1, 0.5):
        ups = Aim(0, 0, roll).matrix.T @ np.stack(
            [0 * pitches, np.cos(np.radians(pitches)), np.sin(np.radians(pitches))]
        )
        support.append(np.exp(-((ups.T @ normals / LINE_TOLERANCE) ** 2) / 2) @ lengths[steep] - 0.02 * roll**2)
    return np.max(support, 0)
