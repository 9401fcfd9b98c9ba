"""Taking the sun's glare out of a plate, so that no copy of it glows."""

from dataclasses import replace

import cv2
import numpy as np

from pano_cli.jobs.outpaint.forecast import GRID, PITCHES, SURE_SKY, Forecast
from pano_cli.jobs.outpaint.mosaic import Photo
from pano_cli.pixels.channels import quantise
from pano_cli.pixels.filters import blur_where, distance_to, nearest_true
from pano_cli.sphere.resample import reproject, resize

GLITTER = 25  # degrees below the horizon, over which the land returns to its own light
INSIDE = 10  # cells from the frame, where the plate's land must meet the photo's


def without_glare(plate: Photo, forecast: Forecast) -> Photo:
    """Each height of sky is dimmed to what it has side on to the sun. A gain needs no exact skyline."""
    assert forecast.sky_colour is not None
    sky, side_on = forecast.sky > SURE_SKY, forecast.sky_colour[:, GRID.width // 4, None]
    logs = blur_where(np.log((side_on + 5) / (forecast.colour + 5)), sky, 1)[nearest_true(sky)]
    logs = cv2.GaussianBlur(logs, (0, 0), 1)
    on_land = logs.mean(2, keepdims=True) * np.exp(PITCHES.clip(None, 0) / GLITTER)[..., None]
    on_land *= np.minimum(distance_to(~forecast.known) / INSIDE, 1)[..., None]
    gains = np.exp(np.where(PITCHES[..., None] > 0, logs, on_land))
    gains = reproject(gains, GRID, plate.chart.scaled(128 / plate.chart.width), "linear")
    gains = resize(gains, plate.chart.width, plate.chart.height)[..., : plate.pixels.shape[2]]
    return replace(plate, pixels=quantise(plate.pixels * gains, plate.pixels.dtype))
