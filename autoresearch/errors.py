"""Errors and warnings meant for people. Each message names the cause and the next step."""

from collections.abc import Callable

Warn = Callable[[str], None]


class Notice(str):
    """A message for a `Warn` function that is information, and not a warning."""


class Error(Exception):
    exit_status = 1


class InputError(Error):
    """Wrong usage, or a file that cannot be accepted."""

    exit_status = 2


class Declined(Error):
    """The request was understood, and the answer is no."""


class Halt(Declined):
    """A run cannot go on safely. `reason` is a code from docs/runs.md."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class StorageError(Halt):
    def __init__(self, cause: object) -> None:
        super().__init__(
            "storage",
            f"Storage failed: {cause}. Nothing recorded is lost. Free some space, or fix the disk "
            "or its permissions, then try again; a run continues with `autoresearch resume`.",
        )
