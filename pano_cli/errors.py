"""The failures that users see."""


class PanoError(Exception):
    """Something the user can put right. The message is one line that names the cause."""


class UsageError(PanoError):
    """A command line that cannot be right for any input."""
