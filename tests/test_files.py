"""Metadata, depth and real files' quirks, checked with exiftool and other libraries."""

import io
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import simplejpeg
import tifffile
from pictures import error, load, panorama, photo, save, tag, tag_crop, tags, xmp_packet
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

FORMATS = ["jpg", "png", "tif", "webp"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
TITLE = 'Café <b>&amp; "quotes" ]]>'


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_metadata_survives_between_formats(pano, source, target):
    save(f"in.{source}", panorama(128), icc_profile=PROFILE)
    tag(f"in.{source}", Artist="Zoë", GPSLatitude=10.5, GPSLatitudeRef="N", ISO=200, dc__Title=TITLE)
    pano(f"convert in.{source} --to erp --size 64 -o out.{target}")
    found = tags(f"out.{target}")
    assert [found[name] for name in ("Artist", "GPSLatitude", "ISO", "Title")] == ["Zoë", 10.5, 200, TITLE]
    assert (found["ProjectionType"], found["FullPanoWidthPixels"]) == ("equirectangular", 64)
    assert Image.open(f"out.{target}").info["icc_profile"] == PROFILE
    assert "DigitalSourceType" not in found


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_depth_and_channels_pass_through(pano, channels, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (32, 64, channels), dtype).squeeze()
    extra = {"extrasamples": ["unassalpha"]} if channels in (2, 4) else {}
    tifffile.imwrite("in.tif", pixels, photometric="rgb" if channels > 2 else "minisblack", **extra)
    tag("in.tif", Make="Maker")
    pano("convert in.tif --to erp -o middle.png")
    pano("convert middle.png --to erp -o out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), pixels) and tags("out.tif")["Make"] == "Maker"


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "options", [{"compression": "zlib"}, {"byteorder": ">"}, {"bigtiff": True}, {"tile": (16, 16)}]
)
@pytest.mark.parametrize("turn", [1, 6])
def test_tiff_however_stored(pano, options, dtype, turn):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (32, 64, 3), dtype)
    tifffile.imwrite("in.tif", np.rot90(pixels, turn == 6), extratags=[(274, "H", 1, turn)], **options)
    pano("convert in.tif --to erp -o out.png")
    assert np.array_equal(load("out.png"), pixels)


@pytest.mark.parametrize(
    ("mode", "name"), [("L", "in.jpg"), ("P", "in.png"), ("CMYK", "in.JPG"), ("CMYK", "in.TIF"), ("1", "in.png")]
)
def test_other_colour_modes(pano, mode, name):
    Image.fromarray(panorama(128)).convert(mode).save(name)
    pano(f"convert {name} --to erp -o out.png")
    assert error(*(np.asarray(Image.open(path).convert("RGB")) for path in (name, "out.png"))) < 0.5


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("turn", range(9))
def test_orientation_is_applied_once(pano, format, turn):
    (exif := Image.Exif())[274] = turn
    save(f"in.{format}", np.ascontiguousarray(panorama(64).swapaxes(0, int(turn > 4))), exif=exif)
    pano(f"convert in.{format} --to erp -o out.png")
    shown = [
        np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(Path(path).read_bytes()))))
        for path in (f"in.{format}", "out.png")
    ]
    assert error(*shown) < 0.5


def test_png_text_survives(pano):
    (info := PngImagePlugin.PngInfo()).add_itxt("Prompt", "夕焼け")
    save("in.png", panorama(64), pnginfo=info)
    pano("convert in.png --to cube -o out.png")
    assert Image.open("out.png").text["Prompt"] == "夕焼け"


def test_only_an_erp_claims_to_be_a_sphere(pano):
    save("in.jpg", panorama())
    tag(
        "in.jpg",
        GPano__ProjectionType="equirectangular",
        GPano__PoseHeadingDegrees=12,
        dc__Title="Kept",
        Keywords="old",
    )
    for target in ("cube -o cube.jpg", "view -o view.jpg", "cube --layout faces -o faces"):
        pano(f"convert in.jpg --to {target}")
    for path in ("cube.jpg", "view.jpg", "faces/px.jpg"):
        assert b"GPano" not in Path(path).read_bytes() and (tags(path)["Title"], tags(path)["Keywords"]) == (
            "Kept",
            "old",
        )
    pano("convert cube.jpg --to erp -o back.jpg")
    assert tags("back.jpg")["PoseHeadingDegrees"] == 12


@pytest.mark.parametrize("command", ["inpaint --nadir 30", "convert --to erp", "inpaint --nadir 30 --format png"])
def test_no_thumbnail_or_second_frame_is_left(pano, command):
    save("thumb.jpg", panorama(64))
    first, second = Image.fromarray(panorama()), Image.fromarray(panorama(128))
    first.save("in.jpg", "MPO", save_all=True, append_images=[second])
    tag("in.jpg", **{"ThumbnailImage<": "thumb.jpg"})
    assert "ThumbnailImage" in tags("in.jpg")
    output = pano(f"{command} in.jpg").out.strip()
    assert "ThumbnailImage" not in tags(output) and getattr(Image.open(output), "n_frames", 1) == 1
    assert Path("thumb.jpg").read_bytes()[-100:] not in Path(output).read_bytes()


def test_heic_is_read_or_its_extra_is_named(pano, refusal, monkeypatch):
    pillow_heif.from_pillow(Image.fromarray(panorama(128))).save("in.heic", quality=95)
    assert pano("convert in.heic --to erp").out == "in_erp.jpg\n"
    assert error(load("in_erp.jpg"), panorama(128)) < 8
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "`heic` extra" in refusal("info in.heic")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_truncated_file_is_an_error(refusal, format, share):
    save(path := Path(f"in.{format}"), panorama())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert any(word in refusal(f"convert {path} --to erp") for word in ("truncated", "empty"))
    assert list(Path().iterdir()) == [path]


def test_a_jpeg_cut_short_and_closed_is_an_error_but_stray_bytes_are_not(pano, refusal):
    save("in.jpg", panorama())
    data = Path("in.jpg").read_bytes()
    stray = data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    for damaged in (data, stray):
        Path("cut.jpg").write_bytes(damaged[: len(data) // 2] + b"\xff\xd9")
        assert "truncated" in refusal("convert cut.jpg --to erp")
    Path("stray.jpg").write_bytes(stray)
    pano("inpaint stray.jpg --zenith 5 -o out.jpg")
    assert np.array_equal(load("out.jpg")[32:], load("in.jpg")[32:])


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ('GPano:FullPanoWidthPixels="NaN"', "not a usable number"),
        ('GPano:FullPanoWidthPixels="-5"', "impossible"),
        ('GPano:FullPanoWidthPixels="100" GPano:CroppedAreaImageWidthPixels="900"', "impossible"),
        ('GPano:FullPanoWidthPixels="99999999" GPano:CroppedAreaImageWidthPixels="64"', "over the limit"),
    ],
    ids=range(4),
)
def test_impossible_gpano_gets_a_clear_line(refusal, attributes, cause):
    save("in.jpg", panorama(64), xmp=xmp_packet(attributes))
    assert cause in refusal("convert in.jpg --to erp")


POSED = xmp_packet('GPano:PosePitchDegrees="4" xmlns:dc="http://purl.org/dc/elements/1.1/" dc:source="Fish + chips"')


@pytest.mark.parametrize(
    ("xmp", "source"),
    [
        (POSED.replace(b"+", b"&"), "Fish & chips"),
        (POSED.replace(b"+", b"+\1") + b"left over", "Fish + chips"),
        (POSED[:-30], None),
        (b'<!DOCTYPE a [<!ENTITY b SYSTEM "secret.txt">]>' + POSED, None),
        (b"<a>" * 5000 + POSED + b"</a>" * 5000, None),
    ],
    ids=["ampersand", "control character", "cut short", "document type", "deep"],
)
def test_damaged_xmp_is_mended_or_given_up_with_a_word(pano, xmp, source):
    save("in.jpg", panorama(64), xmp=xmp)
    said, found = pano("inpaint in.jpg --nadir 20 -o out.jpg").err, tags("out.jpg")
    assert (found["PosePitchDegrees"], found.get("Source"), "XMP is damaged" in said) == (4, source, not source)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data[:20] + b"\xff\xfe\0\2" + (b"\xff\xe9\xea\x62" + bytes(60000)) * 60 + data[20:],
        lambda data: data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
        lambda data: data.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0", 1),
        lambda data: data[:-2] + bytes(300) + data[-2:] + b"a trailer",
    ],
    ids=["an empty comment and many segments", "stray bytes", "a careless scan header", "padding"],
)
def test_a_phones_jpeg_is_patched_like_a_clean_one(pano, change):
    save("clean.jpg", panorama(256))
    Path("odd.jpg").write_bytes(change(Path("clean.jpg").read_bytes()))
    assert Path("odd.jpg").read_bytes() != Path("clean.jpg").read_bytes()
    assert pano("inpaint clean.jpg odd.jpg --nadir 20 -o out").err == ""
    assert np.array_equal(load("out/odd.jpg"), load("out/clean.jpg"))
    assert [layer[0] for layer in Image.open("out/odd.jpg").layer] == [1, 2, 3]


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7, 0.9])
def test_a_zeroed_sector_in_a_jpeg_is_an_error(refusal, share):
    save(path := Path("in.jpg"), panorama(1024), quality=95)
    data = bytearray(path.read_bytes())
    data[(at := int(share * len(data))) : at + 4096] = bytes(4096)
    path.write_bytes(data)
    assert "damaged" in refusal("convert in.jpg --to erp")


def test_without_jpeglib_a_jpeg_is_encoded_again_with_a_word(pano, monkeypatch):
    monkeypatch.setitem(sys.modules, "jpeglib", None)
    save("in.jpg", panorama(256), quality=95)
    assert "encoded again" in pano("inpaint in.jpg --nadir 20 -o out.jpg").err
    assert error(load("out.jpg")[:100], load("in.jpg")[:100]) < 1


@pytest.mark.parametrize("format", ["jpg", "webp", "avif"])
def test_quality_trades_size_for_error(pano, format):
    save("in.png", truth := panorama(256))
    for quality in (30, 90):
        pano(f"convert in.png --to erp --quality {quality} -o {quality}.{format}")
    low, high = (Path(f"{quality}.{format}") for quality in (30, 90))
    assert low.stat().st_size < 0.6 * high.stat().st_size
    assert error(np.asarray(Image.open(high)), truth) < 0.7 * error(np.asarray(Image.open(low)), truth)


@pytest.mark.parametrize(
    ("pixels", "lens", "projection"),
    [
        (photo(512, 256), True, "view"),
        (panorama(512), True, "erp"),
        (panorama(2048)[:-3], False, "erp"),
        (panorama(2048)[:, :-5], False, "erp"),
    ],
    ids=["a 2:1 photo", "a sphere with its first frame's EXIF", "a little wide", "a little narrow"],
)
def test_what_is_nearly_or_only_2_to_1(pano, pixels, lens, projection):
    save("in.jpg", pixels)
    if lens:
        tag("in.jpg", FocalLengthIn35mmFormat=26)
    assert pano("info in.jpg --json").records[0]["projection"] == projection


@pytest.mark.parametrize(
    ("options", "direction", "interior"),
    [("erp", 350, 100), ("erp --yaw 30", 20, None), ("erp --size 64", 350, None), ("view --pitch -90", None, None)],
)
def test_directions_and_rectangles_are_true_or_gone(pano, options, direction, interior):
    save("in.jpg", panorama(128))
    tag_crop("in.jpg", 128, 0, 0, 128, 64)
    tag(
        "in.jpg",
        GPSImgDirection=350,
        exif__GPSImgDirection=350,
        GPano__LargestValidInteriorRectWidth=100,
        GPSAltitude=7,
    )
    pano(f"convert in.jpg --to {options} -o out.jpg")
    found, listed = tags("out.jpg"), ["exiftool", "-a", "-n", "-s3", "-GPSImgDirection", "out.jpg"]
    assert subprocess.check_output(listed).split() == [str(direction).encode()] * 2 * bool(direction)
    assert (found.get("LargestValidInteriorRectWidth"), found["GPSAltitude"]) == (interior, 7)


def test_turning_invents_no_pose(pano):
    save("in.jpg", panorama(64))
    pano("convert in.jpg --to erp --pitch 7 --roll 5 -o out.jpg")
    assert not [name for name in tags("out.jpg") if name.startswith("Pose")]


def test_too_many_pixels_are_refused_from_the_header(refusal):
    save("in.jpg", panorama(64))
    data = bytearray(Path("in.jpg").read_bytes())
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 30000, 60000)
    Path("huge.jpg").write_bytes(data)
    assert "400 megapixels" in refusal("convert huge.jpg --to cube")
    assert "400 megapixels" in refusal("convert in.jpg --to erp --size 100000")


@pytest.mark.parametrize(
    ("lens", "fov"),
    [
        ({"FocalLengthIn35mmFormat": 24}, 73.74),
        (
            {"FocalLength": 18, "FocalPlaneXResolution": 2500, "FocalPlaneResolutionUnit": 3, "ExifImageWidth": 6000},
            67.38,
        ),
        ({"FocalLength": 5, "FocalPlaneXResolution": 72}, 67),
        ({"FocalLengthIn35mmFormat": 0}, 67),
    ],
)
def test_info_takes_the_field_of_view_from_plausible_exif(pano, lens, fov):
    save("in.jpg", photo(450, 300))
    tag("in.jpg", **lens)
    assert pano("info in.jpg --json").records[0]["fov"] == pytest.approx(fov, abs=0.01)


def test_info_reports_coverage_and_pose(pano):
    save("in.png", np.dstack([panorama(), np.repeat([255, 0], 256)[None].repeat(256, 0)]).astype(np.uint8))
    tag("in.png", GPano__PosePitchDegrees=3.5)
    record = pano("info in.png --json").records[0]
    assert (record["projection"], record["coverage"], record["pose"]) == (
        "erp",
        0.5,
        {"heading": None, "pitch": 3.5, "roll": 0},
    )
    assert "50.0% of the sphere" in pano("info in.png").out


@pytest.mark.parametrize("target", ["jpg", "png"])
def test_xmp_too_long_for_one_jpeg_segment_survives(pano, target):
    save("in.jpg", panorama(64))
    tag("in.jpg", dc__Description="long " * 14000 + "end", dc__Title="short")
    pano(f"convert in.jpg --to erp -o out.{target}")
    found = tags(f"out.{target}")
    assert (found["Description"], found["Title"]) == ("long " * 14000 + "end", "short")
    assert b"ProjectionType" in Image.open(f"out.{target}").info["xmp"]


def test_metadata_is_found_as_imagemagick_puts_it_in_a_png(pano):
    xmp = xmp_packet('GPano:FullPanoWidthPixels="128" GPano:CroppedAreaImageWidthPixels="64"')
    info = PngImagePlugin.PngInfo()
    for name, block in (("xmp", xmp), ("iptc", b"\x1c\x02\x19\x00\x03sea")):
        info.add_text(f"Raw profile type {name}", f"\n{name}\n{len(block):8}\n{block.hex()}\n", zip=True)
    save("in.png", panorama(64), pnginfo=info)
    assert pano("info in.png --json").records[0]["fov"] == 180
    pano("convert in.png --to erp -o out.png")
    assert tags("out.png")["Keywords"] == "sea"


def test_a_cmyk_jpeg_cut_short_is_an_error(refusal):
    Image.fromarray(panorama()).convert("CMYK").save(path := Path("in.jpg"))
    path.write_bytes(path.read_bytes()[:-5000] + b"\xff\xd9")
    assert "truncated" in refusal("convert in.jpg --to erp")


def test_fov_overrules_gpano_tags_left_on_a_crop(pano, refusal):
    save("in.jpg", photo(), xmp=xmp_packet('GPano:FullPanoWidthPixels="512" GPano:CroppedAreaImageHeightPixels="256"'))
    assert "exiftool" in refusal("outpaint in.jpg")
    assert pano("outpaint in.jpg --fov 80 --json").records[0]["photos"][0]["fov"] == 80


def test_faces_joined_into_a_strip_are_a_cube_whatever_tags_they_had(pano):
    save("in.png", panorama())
    pano("convert in.png --to cube --layout faces --format jpg -o faces")
    faces = [load(f"faces/{name}.jpg") for name in ("pz", "px", "nz", "nx", "py", "ny")]
    save("strip.jpg", np.hstack(faces), xmp=Image.open("faces/pz.jpg").info["xmp"])
    assert pano("info strip.jpg --json").records[0]["layout"] == "horizon"


def test_a_repaired_face_makes_the_whole_panorama_declared(pano):
    save("in.png", panorama(256))
    save("mask.png", np.eye(64, dtype=bool))
    pano("convert in.png --to cube --layout faces -o faces")
    pano("inpaint faces/ny.png --mask mask.png -o faces/ny.png --overwrite")
    pano("convert faces --to erp -o out.png")
    assert "Algorithmic" in tags("out.png")["DigitalSourceType"]


@pytest.mark.parametrize(("quality", "subsampling"), [(90, "420"), (98, "444")])
def test_a_large_jpeg_is_what_one_encoder_would_make_of_it(pano, quality, subsampling):
    save("in.png", pixels := np.array(Image.fromarray(panorama()).resize((3002, 1501))), compress_level=0)
    pano(f"convert in.png --to erp --quality {quality} -o out.jpg")
    Path("whole.jpg").write_bytes(simplejpeg.encode_jpeg(pixels, quality, "RGB", subsampling))
    assert np.array_equal(load("out.jpg"), load("whole.jpg"))
