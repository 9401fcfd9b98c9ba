"""Whole-process time and peak memory of every command, beside a floor and its peers. Prints a Markdown table.

python benchmarks/speed.py [--panorama FILE] [--only PATTERN] [--runs N]

The floor is a process that only reads and writes the same pictures with OpenCV.
Needs the `dev` extra, ffmpeg and a Unix. Inputs are made from the panorama, or else from noise.
"""

import argparse
import multiprocessing
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PANO = f"{shlex.quote(str(Path(sys.executable).with_name('pano')))}"
PY360 = shlex.join([sys.executable, str(Path(__file__).resolve().with_name("py360.py"))])
COPY = "import cv2, sys; [cv2.imwrite('out/0' + p[-4:], cv2.imread(p, cv2.IMREAD_UNCHANGED)) for p in sys.argv[1:]]"
BATCH = 8


def make_inputs(panorama):
    import cv2
    import numpy as np

    rng = np.random.default_rng(0)
    if panorama:
        source = cv2.imread(str(panorama))
    else:
        octaves = (cv2.resize(rng.normal(0, 20, (2**n, 2 ** (n + 1), 3)), (4096, 2048)) for n in range(2, 12, 2))
        source = (128 + sum(octaves)).clip(0, 255).astype(np.uint8)
    for width in (512, 4096, 8192, 11008, 21000):
        cv2.imwrite(f"{width}.jpg", cv2.resize(source, (width, width // 2), interpolation=cv2.INTER_CUBIC))
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    cv2.imwrite("444.jpg", cv2.imread("11008.jpg"), full_colour)
    cv2.imwrite("4096.hdr", (cv2.imread("4096.jpg") / np.float32(128)) ** 2.2)
    cv2.imwrite("logo.png", cv2.resize(source, (800, 800)))
    cv2.imwrite("drone.png", cv2.resize(source, (4096, 2048)) * (np.arange(2048) > 625)[:, None, None].astype(np.uint8))
    height, width = source.shape[:2]
    cv2.imwrite("photo.jpg", cv2.resize(source[height // 3 : -height // 3, : width * 2 // 9], (4000, 3000)))
    for folder, name in (("batch", "8192"), ("batch4096", "4096"), ("photos", "photo")):
        Path(folder).mkdir()
        for number in range(BATCH):
            os.link(f"{name}.jpg", f"{folder}/{number}.jpg")
    fisheyes = ffmpeg("8192.jpg", "e:dfisheye:h_fov=195:v_fov=195:w=5760:h=2880", "fisheyes.jpg")
    subprocess.run(shlex.split(fisheyes), check=True)
    for target in ("cube --layout horizon -o strip.jpg", "cube --layout c6x1 -o c6x1.jpg", "tangent -o tiles"):
        subprocess.run(shlex.split(f"{PANO} convert 8192.jpg --to {target}"), check=True, capture_output=True)


def ffmpeg(source, options, result="out/0.jpg"):
    return f"ffmpeg -v error -i {source} -vf v360={options} -q:v 2 {result}"


def cases():
    """Each is a name, pano's arguments, and its peers' command lines."""
    for interp, mode in (("linear", "bilinear"), ("cubic", "bicubic")):
        yield (
            f"8192 to cube, {interp}",
            f"convert 8192.jpg --to cube --layout horizon --interp {interp}",
            {
                "py360convert": f"{PY360} e2c {mode} 2048 out 8192.jpg",
                "ffmpeg": ffmpeg("8192.jpg", f"e:c6x1:{interp}:w=12288:h=2048"),
            },
        )
        yield (
            f"cube to 8192, {interp}",
            f"convert strip.jpg --to erp --interp {interp}",
            {
                "py360convert": f"{PY360} c2e {mode} 8192 out strip.jpg",
                "ffmpeg": ffmpeg("c6x1.jpg", f"c6x1:e:{interp}:w=8192:h=4096"),
            },
        )
    batch = " ".join(f"batch/{number}.jpg" for number in range(BATCH))
    strip = "--to cube --layout horizon"
    yield (
        f"{BATCH} × 8192 to cube, linear",
        f"convert batch {strip} --interp linear",
        {"py360convert": f"{PY360} e2c bilinear 2048 out {batch}"},
    )
    yield "8192 to cube, default", "convert 8192.jpg --to cube", {}
    yield "512 to cube", f"convert 512.jpg {strip}", {"py360convert": f"{PY360} e2c bicubic 128 out 512.jpg"}
    yield "21000 to cube", f"convert 21000.jpg {strip}", {}
    yield (
        "8192 to a view",
        "convert 8192.jpg --to view --yaw 30 --pitch -20",
        {"py360convert": f"{PY360} e2p bicubic 2048 out 8192.jpg"},
    )
    yield "8192 rotated", "convert 8192.jpg --to erp --pitch 20", {"ffmpeg": ffmpeg("8192.jpg", "e:e:cubic:pitch=20")}
    yield "8192 to 20 tangent images", "convert 8192.jpg --to tangent", {}
    yield "20 tangent images to 8192", "convert tiles --to erp", {}
    yield "dual fisheye to 5760", "convert fisheyes.jpg --from dual-fisheye --to erp", {}
    yield "8192 levelled by its lines", "convert 8192.jpg --to erp --upright", {}
    yield "8192 to 4 views", "convert 8192.jpg --to view --yaw 0 --yaw 90 --yaw 180 --yaw 270", {}
    yield "logo under 8192", "overlay 8192.jpg --image logo.png --pitch -90 --fov 40", {}
    for width in (512, 4096, 11008):
        yield f"nadir of {width}", f"inpaint {width}.jpg --nadir 30", {}
    yield "nadir of 11008, 4:4:4", "inpaint 444.jpg --nadir 30", {}
    yield "nadir of a 4096 HDRI", "inpaint 4096.hdr --nadir 30", {}
    yield "2° spot in 11008", "inpaint 11008.jpg --region 40,-20,2", {}
    yield "missing sky of 55° in 4096", "inpaint drone.png --zenith 55", {}
    yield f"{BATCH} × nadir of 4096", "inpaint batch4096 --nadir 30", {}
    for route in ("view", "erp", "cube", "tangent"):
        yield f"object in 4096, via {route}", f"inpaint 4096.jpg --region 40,-20,8 --via {route}", {}
    yield "rig search in 4096", "mask 4096.jpg --nadir auto", {}
    yield "people search in 4096", "mask 4096.jpg --remove person", {}
    yield "seam in 8192", "inpaint 8192.jpg --seam 40", {}
    yield "short cut in 8192", "inpaint 8192.jpg --mend 40,-20,5", {}
    yield "seam search in 8192", "inpaint 8192.jpg --seam auto", {}
    for width in (512, 4096, 8192):
        yield f"12 MP photo to {width}", f"outpaint photo.jpg --size {width}", {}
    yield f"{BATCH} × 12 MP photo to 512", "outpaint photos", {}


def floor_of(line):
    source = Path(line.split()[1])
    return shlex.join([sys.executable, "-c", COPY, *map(str, sorted(source.glob("*.jpg")) or [source])])


def run(command):
    """Seconds, and peak megabytes."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    start = time.perf_counter()
    process = subprocess.Popen(shlex.split(command), stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(commands, runs):
    """The medians of each. They take turns, so that a machine's slow minutes fall on all alike."""
    rounds = [[run(command) for command in commands] for _ in range(runs)]
    return [[statistics.median(values) for values in zip(*own, strict=True)] for own in zip(*rounds, strict=True)]


def time_generators():
    import numpy as np
    import torch

    from pano_cli.runtime import Model
    from pano_cli.training.checkpoint import save_checkpoint
    from pano_cli.training.export import export
    from pano_cli.training.recipe import load_recipe
    from pano_cli.training.trainer import Trainer

    recipe = load_recipe("cylin-painting")
    save_checkpoint(Path("paper.pt"), recipe, Trainer(recipe, torch.device("cpu")).state())
    export(Path("paper.pt"), Path("paper.onnx"))
    for name, path in (("shipped", None), ("cylin-painting", Path("paper.onnx"))):
        model, times = Model("outpaint", path, "cpu"), []
        for _ in range(5):
            start = time.perf_counter()
            model(np.zeros((*model.size[::-1], 3)), np.zeros(model.size[::-1], bool))
            times.append(time.perf_counter() - start)
        print(f"| outpainting generator alone, {name} | {statistics.median(times):.3f} | | | |")


def apart(function, *arguments):
    """In a process of its own, because a child's peak memory starts from its parent's."""
    (process := multiprocessing.Process(target=function, args=arguments)).start()
    process.join()
    if process.exitcode:
        sys.exit(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panorama", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", default="", help="run the cases whose name matches this regular expression")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        apart(make_inputs, args.panorama)
        print(
            "| Case | Seconds | Times the floor | Peak MB | Peers: seconds (times as long), MB |\n" + "|---" * 5 + "|"
        )
        for name, line, peers in (case for case in cases() if re.search(args.only, case[0])):
            commands = f"{PANO} {line} -o out/ --quiet", floor_of(line), *peers.values()
            (seconds, peak), (floor, _), *others = measure(commands, args.runs)
            theirs = dict(zip(peers, others, strict=True))
            compared = "; ".join(f"{peer} {s:.2f} ({s / seconds:.1f}×), {mb:.0f}" for peer, (s, mb) in theirs.items())
            print(f"| {name} | {seconds:.2f} | {seconds / floor:.1f} | {peak:.0f} | {compared} |", flush=True)
        print("| --help | {:.2f} | | {:.0f} | |".format(*measure([f"{PANO} --help"], args.runs)[0]))
        if re.search(args.only, "generator alone"):
            apart(time_generators)


if __name__ == "__main__":
    main()
