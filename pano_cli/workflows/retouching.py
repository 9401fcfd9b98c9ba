"""A picture that is changed in places, and saved with everything else as it was."""

from dataclasses import dataclass

import numpy as np

from pano_cli.files import exif, gpano
from pano_cli.files.jpeg_patch import Patch, can_patch
from pano_cli.files.picture import Picture, as_stored
from pano_cli.files.recognition import chart_of
from pano_cli.files.writing import encode, refreshed
from pano_cli.sphere.charts import Equirect
from pano_cli.workflows.delivery import Delivery, Source
from pano_cli.workflows.opening import read_photograph


@dataclass
class Retouch:
    picture: Picture
    sphere: Equirect | None  # None for a flat photo
    changed: np.ndarray  # the pixels that may differ from the file's
    generated: bool = False  # whether any of those came from a generator

    @classmethod
    def open(cls, source: Source) -> "Retouch":
        picture = read_photograph(source)
        chart = chart_of(picture)[0]
        return cls(picture, chart if isinstance(chart, Equirect) else None, np.zeros(picture.pixels.shape[:2], bool))

    def save(self, delivery: Delivery, release: bool = False) -> list[str]:
        """Returns notes. With `release`, the pixels are let go early: a JPEG's coefficients need the room."""
        picture = self.picture
        metadata = picture.metadata.declaring_generated() if self.generated else picture.metadata
        metadata = gpano.as_sphere(metadata, self.sphere) if self.sphere else metadata
        encoding = delivery.encoding(picture.format, lossy=False)
        keeps_blocks = bool(picture.jpeg) and encoding.format == "jpg" and not (encoding.quality or self.changed.all())
        if not (keeps_blocks and can_patch()):
            delivery.write(encode(picture.pixels, metadata, encoding))
            return ["jpeglib is not installed, so all of the JPEG was encoded again"] * keeps_blocks
        turn = exif.orientation(metadata.exif)
        patch = Patch.between(picture.jpeg, as_stored(picture.pixels, turn), as_stored(self.changed, turn))
        if release:
            picture.pixels = self.changed = np.empty(0)
        delivery.write(patch.apply(refreshed(metadata, encoding.mark, *patch.size[::-1], turn)))
        return []
