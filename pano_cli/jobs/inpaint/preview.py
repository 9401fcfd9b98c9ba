"""Before-and-after views of holes, to check a repair without a 360° viewer."""

import math

import cv2
import numpy as np

from pano_cli.jobs.inpaint.holes import find_holes
from pano_cli.jobs.inpaint.views import flat_chart
from pano_cli.pixels.channels import to_rgb8
from pano_cli.sphere.charts import Equirect, Stereographic
from pano_cli.sphere.resample import reproject, resize
from pano_cli.sphere.rotation import Aim

SIDE, CAPTION_WIDTH = 512, 220
MOST_ROWS = 24


class Preview:
    """Made before the repair. Shows the largest holes, one to a row, and then `places`: aims, with degrees across."""

    def __init__(
        self, image: np.ndarray, mask: np.ndarray, chart: Equirect | None, places: list[tuple[Aim, float]]
    ) -> None:
        self.chart, self.is_sphere = chart or flat_chart(*mask.shape[::-1]), chart is not None
        holes = sorted(find_holes(mask, self.chart), key=lambda hole: -hole.area)[:MOST_ROWS]
        least = SIDE / 2 / self.chart.density
        frames = [(hole.aim, math.degrees(min(max(3.2 * hole.radius, least), 4.5))) for hole in holes]
        frames += places
        self.frames = frames or [(Aim(), min(90, self.chart.span[0]))]
        self.before = self._views(image)

    def _views(self, image: np.ndarray) -> np.ndarray:
        views = []
        for aim, fov in self.frames:
            side = int(np.clip(math.radians(fov) * self.chart.density, SIDE, 3 * SIDE))
            view = reproject(image, self.chart, Stereographic(side, side, fov, aim=aim), antialias=False)
            views.append(to_rgb8(resize(view, SIDE, SIDE)))
        return np.vstack(views)

    def sheet(self, repaired: np.ndarray) -> np.ndarray:
        sheet = np.hstack([self.before, self._views(repaired)])
        for row, (aim, _) in enumerate(self.frames if self.is_sphere else []):
            caption, corner = f"yaw {aim.yaw:z.1f}, pitch {aim.pitch:z.1f}", (8, row * SIDE + 20)
            cv2.rectangle(sheet, (0, row * SIDE, CAPTION_WIDTH, 28), (0, 0, 0), cv2.FILLED)
            cv2.putText(sheet, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
        return sheet
