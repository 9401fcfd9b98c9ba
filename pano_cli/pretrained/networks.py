"""Running the detector (DETR) and the segmenter (SAM 2). Positions are fractions of a picture's width and height."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from pano_cli.pretrained.classes import NUMBERED
from pano_cli.runtime import Session

CANVAS = 1024  # the side of the segmenter's picture; its masks have a quarter of that
INSIDE, FIRST_CORNER, SECOND_CORNER = 1, 2, 3  # what a prompt's point stands for
Prompt = list[tuple[float, float, int]]  # x, y and kind


def _tensor(rgb: np.ndarray) -> np.ndarray:
    return rgb.transpose(2, 0, 1)[None].astype(np.float32)


@dataclass(frozen=True)
class Detection:
    name: str
    score: float
    corners: np.ndarray  # (top left and bottom right, xy)


class Detector:
    def __init__(self, path: Path, device: str) -> None:
        self.session = Session(path, device)

    def __call__(self, rgb: np.ndarray, least_score: float) -> list[Detection]:
        outputs = self.session.run({"image": _tensor(rgb)})
        scores, boxes = outputs["scores"][0, :, :-1], outputs["boxes"][0]  # the last class is "nothing"
        return [
            Detection(NUMBERED[row.argmax()], float(row.max()), (box[:2] + [[-0.5], [0.5]] * box[2:]).clip(0, 1))
            for row, box in zip(scores, boxes, strict=True)
            if row.max() >= least_score
        ]


@dataclass(frozen=True)
class Outlines:
    """The three things that a prompt may mean, such as a sleeve, a coat and a person."""

    logits: np.ndarray  # (3, row, column), positive inside
    scores: np.ndarray  # (3,): how well the segmenter thinks that each is drawn


def box_prompt(corners: np.ndarray) -> Prompt:
    (left, top), (right, bottom) = corners
    return [(left, top, FIRST_CORNER), (right, bottom, SECOND_CORNER)]


class Segmenter:
    def __init__(self, encoder: Path, decoder: Path, device: str) -> None:
        self.encoder, self.decoder = Session(encoder, device), Session(decoder, device)

    def __call__(
        self, pictures: Iterable[tuple[np.ndarray, Sequence[Prompt]]], rows: int, columns: int
    ) -> Iterator[list[Outlines]]:
        """Each picture's answers to its prompts. A canvas takes seconds, so `rows` by `columns` pictures share one."""
        size, waiting = (CANVAS // columns, CANVAS // rows), iter(pictures)
        while group := list(islice(waiting, rows * columns)):
            canvas = np.zeros((CANVAS, CANVAS, 3), np.uint8)
            corners = [(n % columns * size[0], n // columns * size[1]) for n in range(len(group))]
            for (left, top), (rgb, _) in zip(corners, group, strict=True):
                canvas[top : top + size[1], left : left + size[0]] = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
            features = self.encoder.run({"image": _tensor(canvas)})
            for corner, (_, prompts) in zip(corners, group, strict=True):
                yield [self._answer(features, np.array([[prompt]], np.float32), corner, size) for prompt in prompts]

    def _answer(self, features: dict, prompt: np.ndarray, corner: tuple[int, int], size: tuple[int, int]) -> Outlines:
        points = (prompt[..., :2] * size + corner).astype(np.float32)
        outputs = self.decoder.run(features | {"points": points, "kinds": prompt[..., 2].astype(np.int64)})
        left, top, width, height = (length // 4 for length in (*corner, *size))
        return Outlines(outputs["masks"][0, 0, :, top : top + height, left : left + width], outputs["scores"][0, 0])
