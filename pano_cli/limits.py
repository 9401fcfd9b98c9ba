"""The largest pictures that pano takes or makes."""

from pano_cli.errors import PanoError

MOST_PIXELS = 400_000_000  # the dice layout of a 21000×10500 panorama has 331 million
WIDEST_PHOTO = 170.0  # degrees
WIDEST_OUTPAINTING = 16384
HIGHEST_LEVEL = 4  # 5120 tangent images


def check_size(width: int, height: int, count: int = 1, what: str = "the picture") -> None:
    if width * height * count > MOST_PIXELS:
        size = f"{width}×{height}" if count == 1 else f"{count} × {width}×{height}"
        raise PanoError(f"{what} is {size} pixels, over the limit of {MOST_PIXELS // 10**6} megapixels")
