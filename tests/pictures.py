"""Made-up pictures, and geometry written without pano's own code."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

PANO = [sys.executable, "-m", "pano_cli"]
DATA = Path(__file__).resolve().parent / "data"


def directions(width):
    """The analytic sphere: each pixel of an ERP holds its own unit ray (right, up, forward)."""
    lon = (np.arange(width) + 0.5) / width * 2 * np.pi - np.pi
    lat = np.pi / 2 - (np.arange(width // 2)[:, None] + 0.5) / width * 2 * np.pi
    return np.dstack(np.broadcast_arrays(np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon)))


def ray(yaw, pitch):
    yaw, pitch = np.radians([yaw, pitch])
    return np.array([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)])


def as_colours(rays, dtype=np.uint16):
    return np.rint((rays * 0.45 + 0.5) * np.iinfo(dtype).max).astype(dtype)


def as_rays(colours):
    return (colours[..., :3] / np.iinfo(colours.dtype).max - 0.5) / 0.45


def degrees_between(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1)))


def noise(points, frequency, seed=0):
    """Smooth random values from -1 to 1 at points in space."""
    rng = np.random.default_rng(seed)
    waves = rng.normal(0, frequency, (3, 24)).astype(np.float32)
    return np.sin(points.astype(np.float32) @ waves + rng.uniform(0, 7, 24).astype(np.float32)).sum(-1) / 8


def landscape(rays, seed=0):
    """Blue sky, dark hills and grainy ground, seen along unit rays."""
    height = rays[..., 1:2]
    hills = 0.12 + 0.08 * noise(rays * (1, 0, 1), 5, seed)[..., None]
    grain = (noise(rays, 50, seed + 1) + noise(rays, 140, seed + 2))[..., None] * 0.7
    sky = (150, 190, 240) - height * (70, 50, 15)
    land = np.where(height > 0, (40, 70, 45), (150, 120, 80)) * (1 + 0.3 * grain)
    return np.where(height > hills, sky, land).clip(0, 255).astype(np.uint8)


def panorama(width=512, seed=0):
    return landscape(directions(width), seed)


def camera(width, height, fov, yaw=0, pitch=0):
    focal = width / 2 / np.tan(np.radians(fov / 2))
    x, y = np.meshgrid(np.arange(width) + 0.5 - width / 2, height / 2 - 0.5 - np.arange(height))
    rays = x[..., None] * ray(yaw + 90, 0) + y[..., None] * ray(yaw, pitch + 90) + focal * ray(yaw, pitch)
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def photo(width=400, height=300, fov=75, **aim):
    return landscape(camera(width, height, fov, **aim))


def _swapped(pixels):
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def save(path, pixels, **options):
    if pixels.dtype in (np.uint8, bool):
        Image.fromarray(pixels).save(path, **options)
    else:
        assert cv2.imwrite(str(path), _swapped(pixels))
    return pixels


def load(path):
    return _swapped(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))


def real(name):
    return load(DATA / f"{name}.jpg")


def make(*names, width=64):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        save(name, panorama(width))


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def snapshot():
    return {name: Path(name).read_bytes() for name in files(".")}


def xmp_packet(attributes, children=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" {attributes}>{children}'
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def error(a, b):
    return np.abs(a.astype(float) - b).mean()


def contrast(image):
    return np.abs(cv2.Laplacian(image, cv2.CV_32F)).mean(-1)


def tags(path):
    command = ["exiftool", "-json", "-n", "-a", "-validate", "-warning", "-all", str(path)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]


def tag(path, **values):
    """Write tags with exiftool. `GPano__Name` stands for XMP-GPano:Name."""
    edits = [f"-{'XMP-' * ('__' in name)}{name.replace('__', ':')}={value}" for name, value in values.items()]
    subprocess.run(["exiftool", "-q", "-n", "-overwrite_original", *edits, str(path)], check=True)


def tag_crop(path, full_width, left, top, width, height):
    tag(
        path,
        GPano__ProjectionType="equirectangular",
        GPano__FullPanoWidthPixels=full_width,
        GPano__FullPanoHeightPixels=full_width // 2,
        GPano__CroppedAreaLeftPixels=left,
        GPano__CroppedAreaTopPixels=top,
        GPano__CroppedAreaImageWidthPixels=width,
        GPano__CroppedAreaImageHeightPixels=height,
    )
