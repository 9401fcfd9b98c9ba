"""One JPEG from bands of it that were encoded side by side, on all cores. Restart markers make that legal."""

import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2

MOST_UNITS = 65535  # between two restart markers
BAND_PIXELS = 2_000_000
SEQUENTIAL, SCAN, RESTART = (0xC0, 0xC1), 0xDA, 0xD0


def in_bands(encode: Callable[[int, int], bytes], width: int, height: int, unit: tuple[int, int]) -> bytes:
    """`encode` makes a baseline JPEG, with the standard Huffman tables, of the rows from a top to a bottom.

    `unit` is the width and height of the picture's minimum coded unit.
    """
    across = -(-width // unit[0])
    down = min(max(BAND_PIXELS // (width * unit[1]), 1), MOST_UNITS // across)
    tops = range(0, height, down * unit[1])
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        bands = list(pool.map(encode, tops, [*tops[1:], height]))
    frame, scan, data = _landmarks(first := bands[0])
    interval = struct.pack(">HHH", 0xFFDD, 4, across * down) * (len(bands) > 1)
    header = bytearray(first[:scan] + interval + first[scan:data])
    header[frame + 5 : frame + 7] = height.to_bytes(2)
    for index in range(header[frame + 9]):  # JFIF numbers the components from 1, and jpeglib from 0
        header[frame + 10 + 3 * index] = header[scan + len(interval) + 5 + 2 * index] = index + 1
    pieces: list[bytes | memoryview] = [bytes(header)]
    for index, band in enumerate(bands):
        pieces += memoryview(band)[data:-2], bytes([0xFF, RESTART + index % 8])
    return b"".join([*pieces[:-1], b"\xff\xd9"])


def _landmarks(file: bytes) -> tuple[int, int, int]:
    """Where the frame's header, the scan's header and the scan's data begin."""
    starts, at = {}, 2
    while SCAN not in starts:
        starts[file[at + 1]] = at
        at += 2 + int.from_bytes(file[at + 2 : at + 4])
    return next(starts[marker] for marker in SEQUENTIAL if marker in starts), starts[SCAN], at
