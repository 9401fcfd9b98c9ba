"""Cube faces packed into one picture, and telling the layout from which edges join."""

from dataclasses import replace

import cv2
import numpy as np

from pano_cli.errors import PanoError
from pano_cli.pixels.box import Box
from pano_cli.pixels.channels import to_depth, to_rgb8
from pano_cli.sphere.atlases import FACE_AIMS, Atlas
from pano_cli.sphere.charts import Chart, EquiAngular, Perspective
from pano_cli.sphere.resample import RIM, resize, rims

LAYOUTS = {
    "dice": (".U..", "LFRB", ".D.."),
    "horizon": ("FRBLUD",),
    "c6x1": ("RLUDFB",),
    "vertical": tuple("FRBLUD"),
    "c1x6": tuple("RLUDFB"),
    "cross": (".U.", "LFR", ".D.", ".B."),
    "cross-upright": (".U.", "LFR", ".D.", ".B."),
    "c3x2": ("RLU", "DFB"),
    "eac": ("LFR", "DBU"),
}
ROLLS = {"eac": {"D": 90, "B": -90, "U": 90}, "cross": {"B": 180}}  # of the faces that are not upright
EAC_PAD = 2  # pixels that ffmpeg leaves round each row of faces
KNOWN_JOINS_BELOW = 0.6  # a mismatch, for a picture that is said to be a cube
CLEAR_RATIO, CLEAR_LEAD = 1.5, 0.05  # by which the next layout must be worse
JOINS_BELOW = 0.2  # real cubes stay under this, and flat photos above it


def size_of(layout: str, side: int) -> tuple[int, int]:
    return len(LAYOUTS[layout][0]) * side, len(LAYOUTS[layout]) * side


def fits(layout: str, width: int, height: int) -> bool:
    columns, rows = size_of(layout, 1)
    shapes = (columns / rows, 16 / 9) if layout == "eac" else (columns / rows,)
    return height >= 8 * rows and any(abs(width / height / shape - 1) < 0.01 for shape in shapes)


def cells(layout: str, width: int, height: int) -> tuple[Atlas, list[Box]]:
    """The faces of a picture of this size, and where each lies in it."""
    columns, rows = size_of(layout, 1)
    xs, ys = (
        [round(length * n / count) for n in range(count + 1)] for length, count in ((width, columns), (height, rows))
    )
    charts: list[Chart] = []
    boxes = []
    for face, aim in FACE_AIMS.items():
        row, column = divmod("".join(LAYOUTS[layout]).index(face), columns)
        box = Box(ys[row], xs[column], ys[row + 1] - ys[row], xs[column + 1] - xs[column])
        boxes.append(box)
        aim = replace(aim, roll=ROLLS.get(layout, {}).get(face, 0))
        if layout == "eac":
            degrees = 270 / (width - 2 * EAC_PAD)  # per pixel
            fov, tall = box.width * degrees, 90 * box.height / (box.height - 2 * EAC_PAD)
            shift = (box.left + box.width / 2 - EAC_PAD) * degrees - 90 * column - 45
            charts.append(EquiAngular(box.width, box.height, fov, tall / fov, shift, aim=aim))
        else:
            charts.append(Perspective(box.width, box.height, 90, 1, aim=aim))
    return Atlas(tuple(charts), "edges"), boxes


def recognise(pixels: np.ndarray, known_cube: bool, hint: str | None = None) -> str | None:
    """The layout whose edges join, or None for a flat photo. `hint` settles what the picture cannot."""
    height, width = pixels.shape[:2]
    candidates = [layout for layout in LAYOUTS if fits(layout, width, height)]
    if known_cube and not candidates:
        raise PanoError(f"{width}×{height} is no cube layout's shape (4:3, 3:4, 3:2, 6:1 or 1:6)")
    if not candidates or (len(candidates) == 1 and (known_cube or hint in candidates)):
        return next(iter(candidates), None)
    ranked = sorted((_mismatch(pixels, layout), layout) for layout in candidates)
    (best, layout), runner_up = ranked[0], ranked[1][0] if len(ranked) > 1 else np.inf
    if best < (KNOWN_JOINS_BELOW if known_cube else JOINS_BELOW) and runner_up > CLEAR_RATIO * best + CLEAR_LEAD:
        return layout
    if hint in candidates:
        return hint
    if not (known_cube or best < JOINS_BELOW or _is_cut_into_cells(pixels, candidates[0])):
        return None
    if len(candidates) == 1:
        return layout
    raise PanoError(f"the picture does not show its layout: give --from-layout {' or '.join(candidates)}")


def _mismatch(pixels: np.ndarray, layout: str) -> float:
    """Near 0 if faces continue over their edges; near 1 if their edges are as alike as any two of them."""
    atlas, boxes = cells(layout, pixels.shape[1], pixels.shape[0])
    atlas = replace(atlas, charts=tuple(chart.resized(64, 64) for chart in atlas.charts))
    stride = max(1, boxes[0].width // 256)
    faces = [to_rgb8(resize(pixels[box.slices][::stride, ::stride], 64, 64)).astype(np.float32) for box in boxes]
    strips = []  # for each side of each face: its last line but one, its last, and its neighbour's first
    for face, (rows, columns), owner, x, y in rims(atlas):
        axis, way = int(x.shape[0] > x.shape[1]), -1 if -RIM in (rows.start, columns.start) else 1
        beyond = cv2.remap(faces[owner], x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE).swapaxes(0, axis)[::way]
        strips.append([*faces[face].swapaxes(0, axis)[::way][1::-1], beyond[-1, RIM:-RIM]])
    inner, last, beyond = np.array(strips).swapaxes(0, 1)
    usual = np.abs(last - inner).mean()
    steps = np.abs(last[:, None] - beyond).mean((2, 3)) - usual  # (side, any side's neighbour)
    # In a flat photo some of the twelve edges join anyway, so it is the worse half that tells.
    return float((max(np.sort(steps.diagonal())[12:].mean() - usual / 2, 0) + 0.5) / (max(steps.mean(), 0) + 0.5))


def _is_cut_into_cells(pixels: np.ndarray, layout: str) -> bool:
    """Hard cuts exactly on a layout's grid mark a cube even if its faces, like test cards, do not join."""
    columns, rows = size_of(layout, 1)
    shares = []
    for image, across, along in ((pixels, columns, rows), (pixels.swapaxes(0, 1), rows, columns)):
        cuts = []
        for line in (round(image.shape[1] * n / across) for n in range(1, across)):
            for piece in np.array_split(image[:, line - 4 : line + 4], along):
                steps = np.abs(np.diff(to_depth(piece, np.uint8).astype(np.float32), axis=1)).mean((0, 2))
                cuts.append(steps[3] > 4 * np.median(steps) + 4)
        shares.append(np.mean(cuts or 1))
    return bool(min(shares) > 0.35)  # both ways, because a sea's horizon is a hard cut too
