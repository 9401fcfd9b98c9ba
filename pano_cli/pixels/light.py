"""Linear light as 16-bit pictures that look ordinary to the networks, and back."""

import numpy as np

from pano_cli.pixels.channels import colour_of, has_alpha, to_depth

LOGARITHMIC = 0.1  # the share of the codes that goes on rising to the brightest value, however far that is
BRIGHTEST_COPIED = 99.9  # percentile; a copy of the sun's rim would light the scene a second time


class LightCurve:
    """A photographic curve for one picture's exposure, which flattens at the top but never stops rising."""

    def __init__(self, pixels: np.ndarray) -> None:
        colour = colour_of(pixels)
        sample = colour[:: 1 + len(colour) // 256, :: 1 + len(colour) // 256]
        lit = sample[np.isfinite(sample) & (sample > 0)]
        self.middle = 2.5 * float(np.exp(np.log(lit).mean())) if lit.size else 1.0
        self.top = max(float(colour.max(where=np.isfinite(colour), initial=0)) / self.middle, 2.0)
        self.ceiling = float(np.percentile(lit, BRIGHTEST_COPIED)) if lit.size else 1.0
        shares = np.append(0, np.geomspace(1e-9, self.top, 1 << 16))
        light = np.interp(np.arange(1 << 16) / 65535, self._curve(shares), shares) * self.middle
        self.table = light.astype(np.float32)

    def _curve(self, shares: np.ndarray) -> np.ndarray:
        rise = np.log1p(shares) / float(np.log1p(self.top))
        return (1 - LOGARITHMIC) * (shares / (shares + 1)) ** (1 / 2.2) + LOGARITHMIC * rise

    def encoded(self, pixels: np.ndarray) -> np.ndarray:
        codes = np.empty(pixels.shape, np.uint16)
        for top in range(0, len(pixels), 256):
            shares = pixels[top : top + 256] / np.float32(self.middle)
            rows = np.fmax(shares, 0).clip(max=self.top)  # NaN is black
            codes[top : top + 256] = to_depth(self._curve(rows), np.uint16)
        if has_alpha(pixels):
            codes[..., -1] = to_depth(pixels[..., -1], np.uint16)
        return codes

    def decoded(self, codes: np.ndarray) -> np.ndarray:
        light = self.table[codes]
        if has_alpha(codes):
            light[..., -1] = to_depth(codes[..., -1], np.float32)
        return light

    def dim(self, codes: np.ndarray, where: np.ndarray) -> None:
        """In place: holds made-up pixels below the picture's light sources."""
        limit = int(np.searchsorted(self.table, self.ceiling).clip(0, 65535))
        colour_of(codes)[where] = colour_of(codes)[where].clip(max=limit)


def viewable(pixels: np.ndarray) -> np.ndarray:
    """For judging a picture: whole numbers as they are, and light through its curve."""
    return LightCurve(pixels).encoded(pixels) if pixels.dtype == np.float32 else pixels
