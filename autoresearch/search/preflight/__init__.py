"""The quick checks that start every run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from autoresearch.errors import Notice


@dataclass(frozen=True)
class Finding:
    topic: str
    level: Literal["ok", "note", "warning", "problem"]
    message: str


def warnings(findings: Iterable[Finding]) -> list[str]:
    """What is printed even where nobody asked for a check."""
    return [
        each.message if serious else Notice(each.message)
        for each in findings
        if (serious := each.level in ("warning", "problem")) or each.topic == "account"
    ]
