"""Describe an error from a conversation with a model, without quoting the conversation."""

import errno
import os
import re
from collections.abc import Iterator
from itertools import pairwise

_PHRASES = (
    *map(os.strerror, errno.errorcode),
    *("timed out", "rate limit", "overloaded", "not a git repository", "syntax error", "segmentation fault"),
    *("requires approval", "requested permissions", "doesn't want to proceed", "merge conflict"),
)
_KINDS = re.compile(
    r"(?:^|(?<=: )|(?<=^E   )|(?<= - ))(?:[a-z_]\w*\.){0,9}(?:[A-Z][A-Za-z]{0,40})?(?:Error|Exception)(?=[:(]|$)"
    r"|(?:No module named|Cannot find module) '[\w.@/-]{1,40}'|(?<=: )[\w.-]{1,30}: (?:command )?not found"
    r"|(?i:(?:error code|status(?: code)?|HTTP|API error):? [45]\d\d\b)"
    rf"|(?i:\b(?:{'|'.join(map(re.escape, _PHRASES))})\b)",
    re.M,
)
_OPENING = re.compile(r"""(?:[\w.]*(?:Error|Exception)(?:: |\(["']?))*((?:\w[\w'-]{0,24}(?:\.\d+)?,? )*)""")
_ENDING = re.compile(r"""\w[\w-]{0,24}(?=[:.](?:\s|$)|["']\)$|$)""")


def kind(output: str) -> str:
    """Only what programs say in fixed words: an exception's class, a system error, a missing module or command."""
    return ": ".join(_kinds(output))


def _kinds(output: str) -> list[str]:
    return list(dict.fromkeys(each for each in _KINDS.findall(output[-20_000:]) if each != "Error"))[-2:]


def opening(error: str, conversation: object = None) -> str:
    """The error's kind, and its own words up to where it starts to quote.

    That is at a colon or a quotation mark, or at words that also stand in `conversation`, which is any JSON.
    """
    line = error.strip().partition("\n")[0][:500]
    start = _OPENING.match(line)
    assert start  # it matches the empty text
    last = _ENDING.match(line, start.end())
    words = (start[1] + (last[0] if last else "")).split()[:20]
    said = " | ".join(["", *map(_bare, _texts(conversation)), ""])
    for place, (word, following) in enumerate(pairwise([*map(_bare, words), "||"])):
        common = len(word) < 10 and word.isalpha() and word.islower() and len(words) > 1
        if f" {word} {following} " in said or (f"| {word} |" if common else f" {word} ") in said:
            words = words[:place]
            break
    own = " ".join(words)
    kinds = [each for each in _kinds(error) if each not in own]
    return ": ".join(kinds if any(own in each for each in kinds) else [*kinds, own])


def _bare(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)
