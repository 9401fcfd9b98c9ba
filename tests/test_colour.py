"""Colour spaces and depths, checked against the formulas of their standards."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import pillow_heif
import pytest
import tifffile
from pictures import error, load, panorama, photo, save, tags
from PIL import Image, ImageCms, PngImagePlugin

WHITE = 0.3127, 0.329
P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]])
TRUTH = panorama(128)


def light(pixels):
    encoded = pixels / np.iinfo(pixels.dtype).max
    return np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def srgb(values, dtype=np.uint8):
    encoded = np.where(values < 0.0031308, values * 12.92, 1.055 * values.clip(0) ** (1 / 2.4) - 0.055)
    return np.rint(encoded.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)


def in_p3(pixels):
    return light(pixels) @ np.linalg.inv(P3_TO_SRGB).T


def profile(primaries, gamma):
    return imagecodecs.cms_profile("rgb", whitepoint=WHITE, primaries=primaries, gamma=gamma)


def shown(path):
    """As a colour-managed viewer shows it."""
    image = Image.open(path)
    if icc := image.info.get("icc_profile"):
        Path("profile.icc").write_bytes(icc)
        image = ImageCms.profileToProfile(image, "profile.icc", ImageCms.createProfile("sRGB"))
    return np.asarray(image)


@pytest.mark.parametrize("target", ["cube --layout c6x1", "erp --pitch 20", "view --pitch 45 --yaw -40"])
def test_nothing_rings_round_an_hdr_sun(pano, target):
    (pixels := np.ones((128, 256, 3), np.float32))[30:32, 100:102] = 50000
    tifffile.imwrite("in.tif", pixels, photometric="rgb")
    pano(f"convert in.tif --to {target} -o out.tif")
    assert tifffile.imread("out.tif").min() > 0.93 and tifffile.imread("out.tif").max() > 10000


@pytest.mark.parametrize("format", ["jpg", "png", "hdr"])
def test_float_pixels_leave_their_linear_profile_behind(pano, format):
    tifffile.imwrite("in.tif", in_p3(TRUTH).astype(np.float32), photometric="rgb", iccprofile=profile(P3, 1))
    pano(f"convert in.tif --to erp --quality 100 -o out.{format}")
    assert error(srgb(load("out.hdr")) if format == "hdr" else shown(f"out.{format}"), TRUTH) < 1


@pytest.mark.parametrize(
    ("chunks", "stored"),
    [
        ({b"gAMA": struct.pack(">I", 100000)}, np.rint(light(TRUTH) * 255).astype(np.uint8)),
        ({b"gAMA": struct.pack(">I", 45455)}, TRUTH),
        ({b"cICP": bytes([12, 13, 0, 1])}, srgb(in_p3(TRUTH))),
        ({b"cHRM": struct.pack(">8I", *(round(value * 1e5) for value in (*WHITE, *P3)))}, srgb(in_p3(TRUTH))),
    ],
    ids=["linear", "like sRGB", "cICP", "cHRM"],
)
def test_png_colour_chunks_reach_other_formats(pano, chunks, stored):
    info = PngImagePlugin.PngInfo()
    for kind, body in chunks.items():
        info.add(kind, body)
    save("in.png", stored, pnginfo=info)
    pano("convert in.png --to erp -o out.tif")
    assert error(shown("out.tif"), TRUTH) < 1 and np.array_equal(tifffile.imread("out.tif"), stored)


def test_heic_nclx_reaches_other_formats(pano):
    file = pillow_heif.from_pillow(Image.fromarray(srgb(in_p3(TRUTH))))
    file.save("in.heic", quality=-1, chroma=444, color_primaries=12, transfer_characteristics=13)
    pano("convert in.heic --to erp -o out.png")
    assert error(shown("out.png"), TRUTH) < 1 < error(load("out.png"), TRUTH) / 2


def test_photos_put_together_keep_16_bits_and_their_colours(pano):
    save("a.png", photo())
    deep = photo(yaw=180).astype(np.uint16) * 257
    stored = np.rint(in_p3(deep) ** (1 / 1.8) * 65535).astype(np.uint16)
    tifffile.imwrite("b.tif", stored, photometric="rgb", iccprofile=profile(P3, 1.8))
    save("plain.png", deep)
    for second in ("b.tif", "plain.png"):
        pano(f"outpaint a.png {second} --together --fov 75 --pitch 0 -o {second}.png")
    converted, plain = (load(f"{name}.png")[100:156, :40] for name in ("b.tif", "plain.png"))
    assert converted.dtype == np.uint16 and error(converted, plain) < 60


def test_a_face_saved_under_another_profile_is_converted(pano):
    save("in.png", TRUTH)
    pano("convert in.png --to cube --layout faces -o f")
    pano("convert f --to erp -o before.png")
    stored = np.rint(in_p3(load("f/px.png")) ** (1 / 1.8) * 255).astype(np.uint8)
    save("f/px.png", stored, icc_profile=profile(P3, 1.8))
    pano("convert f --to erp -o after.png")
    assert np.abs(load("after.png").astype(int) - load("before.png")).max() <= 3


DEEP = np.random.default_rng(0).integers(0, 65535, (32, 64, 3), np.uint16)
ALPHA = np.full((32, 64, 1), 65535, np.uint16)
TIFFS = {
    "LZW": (DEEP, {"compression": "lzw", "predictor": True}, DEEP),
    "compressed BigTIFF": (DEEP, {"compression": "zlib", "bigtiff": True, "byteorder": ">"}, DEEP),
    "planes": (np.moveaxis(DEEP, 2, 0), {"planarconfig": "separate"}, DEEP),
    "a spare channel": (np.dstack([DEEP, 0 * ALPHA]), {"extrasamples": ["unspecified"]}, DEEP),
    "premultiplied": (
        np.dstack([DEEP // 3, ALPHA // 3]),
        {"extrasamples": ["assocalpha"]},
        np.dstack([DEEP // 3 * 3, ALPHA // 3]),
    ),
    "half floats": (np.float16(DEEP / 99), {}, np.float16(DEEP / 99)),
    "white is zero": (65535 - DEEP[..., 0], {"photometric": "miniswhite"}, DEEP[..., 0]),
}


@pytest.mark.parametrize("name", TIFFS)
def test_tiff_samples_however_stored(pano, name):
    stored, options, expected = TIFFS[name]
    tifffile.imwrite("in.tif", stored, **{"photometric": "rgb"} | options)
    pano("convert in.tif --to erp -o out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), expected)


def test_tiff_with_its_bits_reversed(pano):
    reversed_bits = np.packbits(np.unpackbits(TRUTH), bitorder="little").reshape(TRUTH.shape)
    tifffile.imwrite("in.tif", reversed_bits, extratags=[(265, "H", 1, 2)])
    Path("in.tif").write_bytes(Path("in.tif").read_bytes().replace(b"\x09\x01\x03\0", b"\x0a\x01\x03\0", 1))
    pano("convert in.tif --to erp -o out.png")
    assert np.array_equal(load("out.png"), TRUTH)


@pytest.mark.parametrize("order", "<>")
def test_a_maker_note_survives_tiff(pano, order):
    def directory(*entries):
        return (
            struct.pack(f"{order}H", len(entries))
            + b"".join(struct.pack(f"{order}HHII", *e) for e in entries)
            + bytes(4)
        )

    # Canon's note is a directory whose offsets count from the start of the EXIF.
    head = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8)
    first, nested = directory((0x10F, 2, 6, 56), (0x8769, 4, 1, 38)), directory((0x927C, 7, 30, 62))
    exif = head + first + nested + b"Canon\0" + directory((6, 2, 12, 80)) + b"Kept intact\0"
    save("in.jpg", TRUTH, exif=b"Exif\0\0" + exif)
    for source, target in (("in.jpg", "a.tif"), ("a.tif", "b.tif"), ("b.tif", "c.jpg")):
        pano(f"convert {source} --to erp -o {target}")
        assert (
            tags(target)["CanonImageType"] == "Kept intact" and "maker" not in tags(target).get("Warning", "").lower()
        )


def test_openexr_keeps_its_values_and_primaries(pano):
    pixels, primaries = np.float16(in_p3(TRUTH)), (*P3, *WHITE)
    OpenEXR.File({"chromaticities": primaries}, {"RGB": pixels}).write("in.exr")
    pano("convert in.exr --to erp -o out.exr")
    written = OpenEXR.File("out.exr")
    assert np.array_equal(written.channels()["RGB"].pixels, pixels)
    assert written.header()["chromaticities"] == pytest.approx(primaries)
    pano("convert in.exr --to erp -o out.png")
    assert error(load("out.png") / 257, TRUTH) < 1
