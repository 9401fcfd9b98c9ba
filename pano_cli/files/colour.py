"""Moving pixels between colour spaces. Without a profile, whole numbers are sRGB and floats are its linear light."""

from collections.abc import Sequence

import numpy as np

from pano_cli.errors import PanoError
from pano_cli.files.metadata import is_for_grey
from pano_cli.pixels.channels import colour_of, has_alpha, to_depth, with_colour

D65 = 0.3127, 0.3290
# By the numbers of ITU-T H.273, which HEIC, AVIF and PNG's cICP use: x and y of red, green, blue and white.
PRIMARIES = {
    1: (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65),
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *D65),
    6: (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *D65),
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65),
    11: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351),
    12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *D65),
}
SRGB_PRIMARIES = PRIMARIES[1]
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}  # by H.273's transfer numbers; viewers show the other SDR curves as sRGB
PQ, HLG = 16, 18
SHOULDER = 0.75  # of white: HDR light above this is rolled off, since a profile cannot pass white


def to_linear(encoded: np.ndarray) -> np.ndarray:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4)


def from_linear(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055)


def profile_for(primaries: Sequence[float], gamma: float | np.ndarray | None, grey: bool = False) -> bytes:
    """An ICC profile. `gamma` is an exponent, a table of light from black to white, or None for sRGB's curve."""
    import imagecodecs

    curve = to_linear(np.linspace(0, 1, 4096)) if gamma is None else gamma
    tone = {"transferfunction": np.rint(curve * 65535).astype(np.uint16)} if np.ndim(curve) else {"gamma": curve}
    try:
        return imagecodecs.cms_profile(
            "gray" if grey else "rgb", whitepoint=primaries[6:], primaries=primaries[:6], **tone
        )
    except imagecodecs.CmsError as error:
        raise PanoError("the colour space that it names is impossible") from error


def is_srgb(primaries: Sequence[float]) -> bool:
    return np.allclose(primaries, SRGB_PRIMARIES, atol=0.002)


def profile_for_codes(primaries_code: int, transfer: int, grey: bool = False) -> bytes:
    """What H.273's numbers say, as a profile, which every format can carry; none if they say sRGB."""
    primaries, signal = PRIMARIES.get(primaries_code, SRGB_PRIMARIES), np.linspace(0, 1, 4096)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        light = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        light *= 10000 / 203  # nits at full signal, and of paper white
    elif transfer == HLG:
        light = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light /= 0.265  # paper white
    else:
        plain = is_srgb(primaries) and transfer not in GAMMAS
        return b"" if plain else profile_for(primaries, GAMMAS.get(transfer), grey)
    room = 1 - SHOULDER
    return profile_for(primaries, np.minimum(light, SHOULDER) + room * np.tanh((light - SHOULDER).clip(0) / room), grey)


def converted(pixels: np.ndarray, source: bytes, dtype: type, target: bytes = b"") -> np.ndarray:
    """The same colours at another depth and under another profile. Grey becomes RGB if the profiles differ."""
    was_float, is_float = pixels.dtype == np.float32, dtype == np.float32
    if source == target and (source or was_float == is_float):
        return to_depth(pixels, dtype)
    colour = colour_of(pixels)
    if source or target:
        colour = _transformed(colour, source, np.float32 if was_float else dtype, target, is_float)
    else:
        colour = to_linear(to_depth(colour, np.float32)) if is_float else from_linear(colour)
    colour = to_depth(colour, dtype)
    return np.dstack([colour, to_depth(pixels[..., -1], dtype)]) if has_alpha(pixels) else colour


def from_cmyk(inks: np.ndarray, profile: bytes) -> np.ndarray:
    """As sRGB."""
    if profile[16:20] == b"CMYK":
        return _transformed(inks, profile, inks.dtype.type, b"", False, "cmyk")
    paper = 1 - to_depth(inks, np.float32)
    return to_depth(paper[..., :3] * paper[..., 3:], inks.dtype.type)


def _transformed(
    colour: np.ndarray, source: bytes, dtype: type, target: bytes, to_light: bool, space: str = "rgb"
) -> np.ndarray:
    import imagecodecs

    def standard(linear: bool) -> bytes:
        return profile_for(SRGB_PRIMARIES, 1.0) if linear else imagecodecs.cms_profile("srgb")

    if is_for_grey(source):
        colour, space = colour[..., 0], "gray"
    elif space == "rgb":
        colour = with_colour(colour)
    profiles = source or standard(colour.dtype == np.float32), target or standard(to_light)
    try:
        return imagecodecs.cms_transform(colour, *profiles, colorspace=space, outcolorspace="rgb", outdtype=dtype)
    except imagecodecs.CmsError as error:
        raise PanoError("its colour profile is damaged, or is not for pixels like these") from error
