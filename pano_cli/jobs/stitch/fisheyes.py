"""Two fisheye pictures, back to back, joined into one sphere."""

from collections.abc import Sequence

import numpy as np

from pano_cli.jobs.stitch import plan
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.light import viewable
from pano_cli.sphere.atlases import Atlas
from pano_cli.sphere.charts import Equirect, Fisheye
from pano_cli.sphere.resample import LIGHT, reproject, resize

FOVS = np.arange(182, 226, 1.0)
COMPARED_SIDE = 256


def estimate_fov(images: Sequence[np.ndarray], atlas: Atlas) -> float:
    """The field of view at which the two lenses see the same round the circle where they meet."""
    small = [to_rgb8(viewable(resize(np.ascontiguousarray(image), COMPARED_SIDE, COMPARED_SIDE))) for image in images]
    turns = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    rays = np.stack([np.cos(turns), np.sin(turns), 0 * turns])
    misfits = []
    for fov in FOVS:
        lenses = (Fisheye(COMPARED_SIDE, COMPARED_SIDE, fov, aim=chart.aim) for chart in atlas.charts)
        places = (lens.locate(rays) for lens in lenses)
        rings = [
            image[y.round().astype(int), x.round().astype(int)].astype(float)
            for image, (x, y) in zip(small, places, strict=True)
        ]
        first, second = (ring / (ring.mean(0) + 1) for ring in rings)
        misfits.append(np.abs(first - second).mean() / (first.std(0).mean() + second.std(0).mean() + 1e-3))
    return float(FOVS[np.argmin(np.convolve(np.pad(misfits, 1, "edge"), [1, 2, 1], "valid"))])


def joined(images: Sequence[np.ndarray], atlas: Atlas, fov: float, interp: str) -> np.ndarray:
    """An ERP. Each lens gives its own half, and the two seams are realigned and levelled as by --seam."""
    back, front = (Fisheye(chart.width, chart.height, fov, aim=chart.aim) for chart in atlas.charts)
    sphere, first = Equirect.whole(4 * round(front.density * np.pi / 2)), images[0]
    erp, quarter = np.zeros((sphere.height, sphere.width, first.shape[2]), first.dtype), sphere.width // 4
    interp = LIGHT if first.dtype == np.float32 and interp == "cubic" else interp
    for image, lens, start, count in ((first, back, 0, 1), (images[1], front, 1, 2), (first, back, 3, 1)):
        part = sphere.crop(start * quarter, 0, count * quarter, sphere.height)
        reproject(image, lens, part, interp, erp[:, start * quarter : (start + count) * quarter])
    if interp != "nearest":
        found = plan.plan(viewable(erp), sphere, [-90, 90], [], auto=False)
        plan.carry_out(erp, sphere, found, *np.zeros((2, *erp.shape[:2]), bool))
    return erp
