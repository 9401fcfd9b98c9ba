"""Every projection that `convert` knows. A new one is a chart class in `sphere.charts`, and a line here."""

from typing import NamedTuple


class Projection(NamedTuple):
    chart: str = ""  # its class; cubes and tangent images have atlases of their own
    fov: float = 360  # degrees across each chart, unless --fov says otherwise
    height: float = 0.5  # of a picture that is made, over its width
    yaws: tuple[float, ...] = (0,)  # of its charts, which lie side by side
    is_made: bool = True  # as well as read


PROJECTIONS = {
    "erp": Projection("Equirect"),
    "cube": Projection(),
    "tangent": Projection(),
    "view": Projection("Perspective", 90, 0.75),
    "cylinder": Projection("Cylinder", is_made=False),
    "dual-fisheye": Projection("Fisheye", 190, yaws=(180, 0), is_made=False),
}
