"""Whether a fill looks like its surroundings. Each check also proves that it would refuse a flat or a blurred one."""

import cv2
import numpy as np
from pictures import contrast, error


def _faults(result, truth, area, within, textured, faintest):
    inner = cv2.erode(area.astype(np.uint8), np.ones((3, 3))).astype(bool)
    inner = inner if inner.any() else area
    texture = (contrast(result)[inner].mean() + 0.3) / (contrast(truth)[inner].mean() + 0.3)
    broad = [cv2.GaussianBlur(image.astype(np.float32), (0, 0), 3)[area] for image in (result, truth)]
    flat = error(np.broadcast_to(broad[1].mean(0), broad[1].shape), broad[1])
    faults = {
        "its colours are wrong": error(*broad) > within,
        "its texture is unlike the truth's": textured and not faintest < texture < 1.9,
        "it follows the scene no better than one colour would": not textured and error(*broad) > 0.7 * flat,
    }
    return [fault for fault, found in faults.items() if found]


def check_fill(result, truth, area, within=16, textured=True, faintest=0.5):
    """`textured` is false for a generator's own smooth pixels, which must follow the scene's shapes."""
    faults = _faults(result, truth, area, within, textured, faintest)
    assert not faults, faults
    spoiled = [np.where(area[..., None], truth[area].mean(0), result)]
    if textured:
        spoiled.append(np.where(area[..., None], cv2.GaussianBlur(result, (0, 0), 2), result))
    assert all(_faults(image.astype(result.dtype), truth, area, within, textured, faintest) for image in spoiled)
