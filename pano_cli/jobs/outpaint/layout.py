"""What kind of place a photo shows: a room, a street, a road, or none of these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_cli.jobs.outpaint.forecast import PITCHES, Forecast
from pano_cli.jobs.outpaint.mosaic import SHORTEST_LINE, Photo, lay_out
from pano_cli.jobs.outpaint.room import Room, find_room, squarest
from pano_cli.jobs.outpaint.runs import FROM_HORIZON, find_run
from pano_cli.jobs.vanishing import Circles
from pano_cli.pixels.channels import to_rgb8
from pano_cli.pixels.filters import dilate
from pano_cli.sphere.charts import Equirect, Perspective

UP, BUILT = np.array([[0], [1], [0]]), 1.0  # radians of upright line that nature seldom has
CROWDED, CROWD_FEET = 0.6, 10  # the share of the foreground that subjects hide, and degrees below the horizon
CLEAR_OF_WALLS, OVER_THE_RIM = 1.5, 4  # degrees
SPHERE, SIDE_VIEW = Equirect.whole(1024), Perspective(256, 256, 90)


@dataclass(frozen=True)
class Layout:
    indoors: bool
    camera: Perspective | None = None
    room: Room | None = None
    run: float | None = None  # the bearing of a road
    is_built: bool = False
    ground_from: float = 0  # degrees below the horizon at which the band ends, if it has to
    eaves: Room | None = None  # where a ring of picture lacks its zenith; only its top is used

    @property
    def yaw(self) -> float:
        """What the floor's and the ceiling's patterns are square to."""
        return self.room.yaw if self.room else 0

    def beyond_walls(self, sign: int) -> np.ndarray | bool:
        """The cells that are a room's ceiling (1) or floor (-1) by their place, whatever they look like."""
        if not (self.room and self.indoors):
            return False
        return sign * (PITCHES - self.room.edges()[sign > 0]) > CLEAR_OF_WALLS

    def band_zone(self, known: np.ndarray) -> np.ndarray:
        """The cells in which the band may show."""
        over_road = -(self.ground_from or 90) < PITCHES
        return (self.room.zone if self.room else over_road) | dilate(known, 2)


def _eaves(photos: Sequence[Photo], known: np.ndarray) -> Room | None:
    """Walls that ended at the rim of a missing zenith would draw a disc, so they go on to a square that fits in it."""
    corner = min(PITCHES[int(np.median(known.argmax(0))), 0] + OVER_THE_RIM, 89)
    if not known.all(1).any() or known[0].any() or corner <= 0:
        return None
    yaw = squarest(Circles.all_round(to_rgb8(lay_out(photos, SPHERE)[0]), SPHERE, SIDE_VIEW, SHORTEST_LINE))[0]
    return Room(yaw, np.ones(4), math.sqrt(2) * math.tan(math.radians(corner)), False)


def find_layout(photos: Sequence[Photo], forecast: Forecast, classes: np.ndarray) -> Layout:
    """Rooms, streets and roads are for a lone photo: several, or a partial panorama, leave less to make up."""
    indoors = forecast.indoors
    if len(photos) > 1 or not isinstance(camera := photos[0].chart, Perspective):
        return Layout(indoors, eaves=_eaves(photos, forecast.known))
    lines = photos[0].lines()
    room = find_room(lines, classes, forecast.known, not indoors)
    is_built = bool(lines.pointing(UP)[0] @ lines.lengths > BUILT)
    run = None if indoors else find_run(forecast, camera, lines)
    run = room.yaw if room and run is not None else run  # a street's lines are surer than its colours
    low = forecast.known & (PITCHES < -CROWD_FEET / 2)
    is_crowded = bool(forecast.subjects[low].sum() > CROWDED * low.sum())
    ground_from = FROM_HORIZON if run is not None else CROWD_FEET if is_crowded else 0
    return Layout(indoors, camera, room, run, is_built or is_crowded, 0 if room else ground_from)
