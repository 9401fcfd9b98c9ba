"""The ring of light that a lens spreads round the sun, over sky and land alike. Maps are the size of a photo's view."""

import numpy as np

from pano_cli.jobs.outpaint.one_offs import BURNT_OUT, OPEN_SKY, SURE_SUBJECT
from pano_cli.pixels.filters import parts_holding

LEAST_REACH, RIM = 24, 5  # pixels
FEWEST = 30  # pixels that tell a halo's colour
TELLING = 0.4  # of the fall; where less is left, the land's own colours swamp it


def sun_in(rgb: np.ndarray, belief: np.ndarray, sky: np.ndarray, overcast: np.ndarray) -> np.ndarray:
    """The burnt-out part of the sky that is most surely a subject, if any is. At sunset only its red burns out."""
    belief = belief * (rgb[..., 0] > BURNT_OUT) * ~overcast
    sure, peak = belief > SURE_SUBJECT, belief * (sky > OPEN_SKY)
    return parts_holding(sure, sure & (peak == peak.max()) & (peak > 0))


def halo_round(sun: np.ndarray, rgb: np.ndarray, sky: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Colour levels that it adds. They fall to nothing within the frame, so that copies still meet the photo."""
    halo = np.zeros(rgb.shape, np.float32)
    y, x = np.argwhere(sun).mean(0)
    if (reach := min(x, rgb.shape[1] - x, y)) < LEAST_REACH:
        return halo
    rows, columns = np.ogrid[: len(sun), : sun.shape[1]]
    apart = np.hypot(columns - x, rows - y)
    fall = np.log(reach / apart.clip(1, reach))
    for share in (sky, 1 - sky):
        part = usable & (share > OPEN_SKY)
        far, near = part & (np.abs(apart - reach) < RIM), part & (fall > TELLING)
        if min(far.sum(), near.sum()) < FEWEST:
            continue
        # A sky pales toward the horizon, and land with distance, so each row is compared with its own ends, on the rim.
        seen = np.flatnonzero(far.any(1))
        ends = np.array([np.median(rgb[row, far[row]], 0) for row in seen])
        ends = np.stack([np.interp(near.nonzero()[0], seen, channel) for channel in ends.T], 1)
        colour = np.median((rgb[near] - ends) / fall[near, None], 0)
        if share is sky:  # it loses only its tint here, and all its glare together later
            colour -= colour.max()
        darkest = np.percentile(rgb[near] / fall[near, None], 2, 0)  # a shadow under it is no darker than black
        halo += (share * np.minimum(fall, fall[near].max()))[..., None] * np.minimum(colour, darkest / 2)
    return halo
