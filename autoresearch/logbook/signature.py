"""Two failures have one signature if their messages are equal apart from paths, times, ids and numbers."""

import re

from autoresearch.decision import wording
from autoresearch.decision.wording import gist as gist
from autoresearch.evidence.schema import short_digest

CASE = "case"  # the category of an evaluator's cases. One piece of code judges them all, so it fails alike.


def says_nothing(category: str, message: str) -> bool:
    return category != CASE and wording.is_generic(wording.general(message))


def signature(category: str, message: str, case: str) -> str:
    """A message such as `assert 1 == 2` could be any failure, so the name of its case is added."""
    name = re.sub(r"\d+", "<n>", re.sub(r"\[.*\]$", "", case))  # without its parameters
    place = f" in {name}" if name and says_nothing(category, message) else ""
    return f"{category}: {wording.general(message)}".rstrip(": ") + place


def pattern_id(signature: str) -> str:
    return "f-" + short_digest(wording.PLACEHOLDER.sub("<>", signature), 8)
