"""The failures that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class PanoError(Exception):
    """Something the user can put right. The message is one line that names the cause."""


class UsageError(PanoError):
    """Options that cannot be right for any input."""


class ExistsError(PanoError):
    def __init__(self, path: object) -> None:
        super().__init__(f"{path} exists; give --overwrite or --skip-existing")
        self.path = path


class OriginalError(PanoError):
    def __init__(self, path: object) -> None:
        super().__init__(f"{path} is not a result of pano, and is never replaced: choose another -o")


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Says which of several files a failure is about."""
    try:
        yield
    except PanoError as error:
        raise PanoError(f"{subject}: {error}") from error


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise PanoError(
            f"this needs {error.name}, from the `{extra}` extra: pip install '.[{extra}]' in the clone"
        ) from error


def cause(error: Exception) -> str:
    """One line for the user."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower() + (f": {error.filename}" if error.filename else "")
    if isinstance(error, MemoryError):
        return "out of memory: try --jobs 1 or a smaller --size"
    message = " ".join(str(error).split())
    return message if isinstance(error, PanoError) else f"unexpected {type(error).__name__}: {message}"
