"""Standard output is for results, and some libraries print their complaints there."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

in_use = threading.RLock()  # muting affects every thread, so whoever prints a result waits for this


@contextmanager
def muted() -> Iterator[None]:
    with in_use, redirect_stdout(io.StringIO()):
        yield
