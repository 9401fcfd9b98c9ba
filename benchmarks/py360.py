"""The script that a py360convert user would write, as the peer in speed.py.

python py360.py e2c|c2e|e2p INTERPOLATION SIZE OUTPUT_FOLDER INPUT...
"""

import sys
from pathlib import Path

import numpy as np
import py360convert
from PIL import Image

job, mode, size, folder, *inputs = sys.argv[1:]
side = int(size)
Image.MAX_IMAGE_PIXELS = None
for path in map(Path, inputs):
    image = np.asarray(Image.open(path))
    if job == "e2c":
        result = py360convert.e2c(image, side, mode, "horizon")
    elif job == "c2e":
        result = py360convert.c2e(image, side // 2, side, mode, "horizon")
    else:
        result = py360convert.e2p(image, (90, 73.74), 30, -20, (side * 3 // 4, side), mode=mode)
    Image.fromarray(result).save(Path(folder, path.name), quality=95)
