"""Everything printed. Names and tags come from users' files, so their control characters are shown, not obeyed."""

import json
import os
import sys
from pathlib import Path

from pano_cli.errors import PanoError


def printable(text: object) -> str:
    return "".join(c if c.isprintable() or (c.isspace() and c > "\x9f") else ascii(c)[1:-1] for c in str(text))


def tell(message: object) -> None:
    print(f"pano: {printable(message)}", file=sys.stderr, flush=True)


def print_path(path: Path) -> None:
    """Exact bytes for a script to use; escaped for a terminal."""
    if sys.stdout.isatty():
        print(printable(path), flush=True)
    else:
        sys.stdout.buffer.write(os.fsencode(path) + b"\n")
        sys.stdout.buffer.flush()


def print_json(record: object) -> None:
    print(json.dumps(record, default=str), flush=True)


def print_table(rows: dict[str, object]) -> None:
    width = max(map(len, rows))
    for name, value in rows.items():
        print(f"{name:<{width}}  {printable(value)}")


def cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower() + (f": {error.filename}" if error.filename else "")
    if isinstance(error, MemoryError):
        return "out of memory: try --jobs 1 or a smaller --size"
    message = " ".join(str(error).split())
    return message if isinstance(error, PanoError) else f"unexpected {type(error).__name__}: {message}"
