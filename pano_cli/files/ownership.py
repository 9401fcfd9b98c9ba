"""Telling the user's files from our results, and one file under two names from two files."""

import re
from pathlib import Path

MARK = re.compile(rb"""pano:Result(?:>|=["']?)([a-z]+)""")  # in XMP, or in a Radiance file's header
ENDS = 1 << 19  # bytes; the mark is this near the start of a file, or in WebP its end


def mark_of(path: Path) -> str | None:
    """What kind of result of ours a file is, such as `inpainted` or `view`; None for any other file."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            text = file.read(ENDS)
            if text.startswith(b"RIFF"):
                file.seek(max(path.stat().st_size - ENDS, 0))
                text = file.read()
    except OSError:
        return None
    return found[1].decode() if (found := MARK.search(text)) else None


def identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file, links and other spellings included; None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
