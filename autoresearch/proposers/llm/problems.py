"""The two ways in which a round goes wrong."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class NoAnswer(Exception):
    """The server gave no reply."""

    kind: Literal["unavailable", "blocked", "too_long", "timeout", "error"]
    detail: str
    retry_after: float | None = None


@dataclass
class Unusable(Exception):
    """The reply cannot be applied. `detail` is worded for the model."""

    detail: str
    doubted: str | None = None  # a file that is taken as it is, if the model sends it whole again
