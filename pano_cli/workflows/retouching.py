"""A picture that is changed in places, and saved with everything else as it was."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files import exif, gpano, jpeg
from pano_cli.files.jpeg_patch import Coefficients, can_patch, changed_blocks
from pano_cli.files.picture import as_stored
from pano_cli.files.recognition import chart_of, eyes_of, is_dual_fisheye
from pano_cli.files.writing import encode, refreshed
from pano_cli.pixels.light import LightCurve
from pano_cli.sphere.charts import Equirect
from pano_cli.workflows.delivery import Delivery, Source
from pano_cli.workflows.opening import read_photograph
from pano_cli.workflows.options import MaskOptions


class Eye(NamedTuple):
    """The whole picture, or half of a stereo one. Both arrays are views, to be changed in place."""

    pixels: np.ndarray
    changed: np.ndarray


class Retouch:
    def __init__(self, source: Source, projection: str | None = None, keep_light: bool = False) -> None:
        """Float pixels are worked on through a curve, as whole numbers, unless told to `keep_light`."""
        self.picture = picture = read_photograph(source)
        first, *others = eyes_of(picture, projection)
        if not projection and is_dual_fisheye(first):
            raise PanoError("it is a pair of fisheye pictures: join them first, with `pano convert --to erp`")
        chart = chart_of(first, projection)[0]
        self.sphere = chart if isinstance(chart, Equirect) else None  # None for a flat photo
        self.is_stereo, self.metadata = bool(others), first.metadata
        self.curve = LightCurve(picture.pixels) if picture.pixels.dtype == np.float32 and not keep_light else None
        self.pixels = self.curve.encoded(picture.pixels) if self.curve else picture.pixels
        self.changed: np.ndarray = np.zeros(self.pixels.shape[:2], bool)  # the pixels that may differ from the file's
        self.generated = False  # whether any of those came from a generator
        self._coefficients: Future[Coefficients] | None = None

    @property
    def eyes(self) -> list[Eye]:
        pixels, changed = (np.vsplit(array, 1 + self.is_stereo) for array in (self.pixels, self.changed))
        return list(map(Eye, pixels, changed, strict=True))

    def rows_to_poles(self, options: MaskOptions) -> tuple[int, int]:
        """Those that a 360° picture lacks above and below, where a radius is given round that pole."""
        if not (self.sphere and self.sphere.wraps):
            return 0, 0
        above = round(self.sphere.top * (rows := self.sphere.height / self.sphere.down))
        below = round(rows) - above - self.sphere.height
        return above * bool(options.zenith), below * (options.nadir not in (None, "auto"))

    def reach_poles(self, mask: np.ndarray, options: MaskOptions) -> np.ndarray:
        """Adds those rows. Returns one eye's mask, with them in it."""
        if not (self.sphere and any(added := self.rows_to_poles(options))):
            return mask

        def padded(array: np.ndarray) -> np.ndarray:
            padding = added, *[(0, 0)] * (array.ndim - 1)
            return np.vstack([np.pad(eye, padding, "edge") for eye in np.vsplit(array, 1 + self.is_stereo)])

        self.pixels, self.changed = padded(self.pixels), padded(self.changed)
        self.picture = replace(
            self.picture, pixels=padded(self.picture.pixels) if self.curve else self.pixels, jpeg=b""
        )
        self.sphere = self.sphere.crop(0, -added[0], self.sphere.width, self.sphere.height + sum(added))
        return np.pad(mask, (added, (0, 0)), constant_values=True)

    def prepare_to_save(self, delivery: Delivery) -> None:
        """Reads a JPEG's coefficients meanwhile. It takes memory, so it is for beside small jobs."""
        if self._may_keep_blocks(delivery) and can_patch():
            self._coefficients = ThreadPoolExecutor(1).submit(Coefficients, self.picture.jpeg)

    def _may_keep_blocks(self, delivery: Delivery) -> bool:
        encoding = delivery.encoding(self.picture.format, lossy=False)
        return bool(self.picture.jpeg) and encoding.format == "jpg" and not encoding.quality

    def save(self, delivery: Delivery, release: bool = False) -> list[str]:
        """Returns notes. With `release`, the pixels are let go early: a JPEG's coefficients need the room."""
        picture = self.picture
        metadata = self.metadata.declaring_generated() if self.generated else self.metadata
        metadata = gpano.as_sphere(metadata, self.sphere) if self.sphere else metadata
        metadata = gpano.as_stereo(metadata) if self.is_stereo else metadata
        encoding = delivery.encoding(picture.format, lossy=False)
        keeps_blocks = self._may_keep_blocks(delivery) and not self.changed.all()
        if not (keeps_blocks and can_patch()):
            delivery.write(encode(self._finished(), metadata, encoding))
            return ["jpeglib is not installed, so all of the JPEG was encoded again"] * keeps_blocks
        turn = exif.orientation(exif.parse(metadata.exif))
        blocks = changed_blocks(picture.jpeg, as_stored(self.pixels, turn), as_stored(self.changed, turn))
        if release:
            self.pixels = self.changed = picture.pixels = np.empty(0)
        stored = self._coefficients.result() if self._coefficients else Coefficients(picture.jpeg)
        metadata = refreshed(metadata, encoding.mark, stored.width, stored.height, turn)
        delivery.write(jpeg.with_metadata(stored.patched(blocks), metadata))
        return []

    def _finished(self) -> np.ndarray:
        if not self.curve:
            return self.pixels
        light = self.picture.pixels.copy()
        light[self.changed] = self.curve.decoded(self.pixels[self.changed][None])[0]
        return light
