"""Nothing of the old scene, and nothing private, goes where the user does not expect it."""

import base64
import io
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from pictures import panorama, save, tag, tags, xmp_packet
from PIL import Image, PngImagePlugin

from pano_cli.files import jpeg_patch

SECRET = np.random.default_rng(0).integers(0, 255, (16, 24, 3), np.uint8)


def encoded(format, **options):
    Image.fromarray(SECRET).save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def exif_with(second_directory, payload):
    """A first directory with a make, and a second one whose tags point at the payload."""
    first = struct.pack("<HHHI4sI", 1, 0x010F, 2, 4, b"Cam\0", 26)
    at = 26 + 2 + 12 * len(second_directory) + 4
    entries = b"".join(
        struct.pack("<HHII", code, 4, 1, at if value is None else value) for code, value in second_directory
    )
    return b"Exif\0\0II*\0\x08\0\0\0" + first + struct.pack("<H", len(second_directory)) + entries + bytes(4) + payload


def with_iptc(path, record):
    body = b"Photoshop 3.0\x008BIM" + struct.pack(">HHI", 0x0404, 0, len(record)) + record + bytes(len(record) % 2)
    data = path.read_bytes()
    path.write_bytes(data[:20] + b"\xff\xed" + struct.pack(">H", len(body) + 2) + body + data[20:])


JPEG, PNG, RAW = encoded("JPEG"), encoded("PNG"), SECRET.tobytes()
COMMENTED = JPEG[:2] + b"\xff\xfe\0\4hi" + JPEG[20:]
NESTED = encoded("JPEG", exif=exif_with([(0x201, None), (0x202, len(JPEG))], JPEG), quality=50)
TEXT = base64.b64encode(JPEG)
HIDDEN = {
    "thumbnail with a comment first": ({"exif": exif_with([(0x201, None), (0x202, len(COMMENTED))], COMMENTED)}, JPEG),
    "raw thumbnail": ({"exif": exif_with([(0x111, None), (0x117, len(RAW))], RAW)}, RAW),
    "tiled thumbnail": ({"exif": exif_with([(0x144, None), (0x145, len(RAW))], RAW)}, RAW),
    "preview that holds a thumbnail": ({"exif": exif_with([], NESTED)}, NESTED),
    "preview without its first byte": ({"exif": exif_with([], b"\2" + JPEG[1:])}, JPEG),
    "PNG in EXIF": ({"exif": exif_with([], PNG)}, PNG),
    "XMP attribute": ({"xmp": xmp_packet(f'xmlns:a="urn:a" a:Old="{TEXT.decode()}"')}, TEXT),
    "XMP structure": (
        {"xmp": xmp_packet('xmlns:a="urn:a"', f'<a:List><rdf:Bag><rdf:li a:b="{TEXT.decode()}"/></rdf:Bag></a:List>')},
        TEXT,
    ),
    "comment": ({"comment": b"data:image/jpeg;base64," + TEXT}, TEXT),
    "IPTC preview": ({}, RAW),
}


@pytest.mark.parametrize("format", ["jpg", "tif"])
@pytest.mark.parametrize("form", HIDDEN)
def test_no_embedded_picture_survives(pano, form, format):
    options, secret = HIDDEN[form]
    save(path := Path("in.jpg"), panorama(128), **options)
    with_iptc(path, b"\x1c\2\x19\0\3sea" + (b"\x1c\2\xca" + struct.pack(">H", len(RAW)) + RAW) * (not options))
    assert secret[-90:-20] in path.read_bytes()
    pano(f"inpaint in.jpg --nadir 20 -o out.{format}")
    assert secret[-90:-20] not in Path(f"out.{format}").read_bytes()
    found = tags(f"out.{format}")
    assert found["Keywords"] == "sea" and found.get("Make") == tags(path).get("Make")


def test_no_picture_survives_in_png_text(pano):
    (info := PngImagePlugin.PngInfo()).add_text("workflow", TEXT.decode(), zip=True)
    info.add_text("Title", "kept")
    save("in.png", panorama(64), pnginfo=info)
    pano("convert in.png --to erp -o out.png")
    assert Image.open("out.png").text.keys() & {"workflow", "Title"} == {"Title"}


def test_patching_a_jpeg_puts_no_file_in_the_temporary_folder(pano, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", "tmp")
    seen, rewound = [], jpeg_patch._rewound
    monkeypatch.setattr(jpeg_patch, "_rewound", lambda path: seen.append([*Path("tmp").iterdir()]) or rewound(path))
    save("in.jpg", panorama(128))
    pano("inpaint in.jpg --nadir 20")
    assert seen and not any(seen)


def test_a_position_stripped_from_the_faces_is_gone_from_the_set(pano):
    save("in.jpg", panorama(128))
    tag("in.jpg", GPSLatitude=12.5, GPSLatitudeRef="N", SerialNumber="77123", GPano__InitialViewPitchDegrees=7)
    pano("convert in.jpg --to cube --layout faces -o web")
    pano("convert web --to erp -o whole.jpg")
    assert [tags("whole.jpg")[name] for name in ("GPSLatitude", "InitialViewPitchDegrees")] == [12.5, 7]
    subprocess.run(["exiftool", "-q", "-overwrite_original", "-all=", "-ext", "jpg", "web"], check=True)
    pano("convert web --to erp -o stripped.jpg")
    assert not tags("stripped.jpg").keys() & {"GPSLatitude", "SerialNumber"}


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    watch = "sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'onnxruntime' and print(os.getenv(name)))"
    use = "from pano_cli import runtime; runtime.Model('horizon')"
    code = f"import os, sys; name = 'ORT_DISABLE_TELEMETRY'; {watch}; {use}"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": ""}
    assert subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True).stdout.split() == [b"1"]
