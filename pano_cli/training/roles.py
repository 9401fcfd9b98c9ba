"""Self-supervised targets: which pixels of a panorama look like its own sky or ground, and how busy each is."""

import numpy as np

from pano_cli.jobs.appearance import appearance_bins, histogram
from pano_cli.pixels.filters import local_contrast


def roles_of(panorama: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Three channels in [0, 1]: sky, ground and contrast.

    A pixel is sky as far as its look is as common overhead as near the horizon, so a ceiling or a forest's canopy
    is sky too, and a tree against blue is not. Ground is the same, underfoot.
    """
    bins = appearance_bins(panorama)
    pitch = 90 - (np.arange(len(panorama))[:, None] + 0.5) * 180 / len(panorama)

    def share(low: float, high: float) -> np.ndarray:
        chosen = bins[valid & (pitch > low) & (pitch < high)]
        return histogram(chosen)[bins] / len(chosen)

    sky = share(42, 78) / (share(0, 35) + 1e-6) * (pitch > 0)
    ground = share(-78, -38) / (share(-32, 0) + 1e-6) * (pitch < 0)
    return np.dstack([np.minimum(sky, 1), np.minimum(ground, 1), local_contrast(panorama)])
