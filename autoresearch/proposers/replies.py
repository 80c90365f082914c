"""Read the labelled lines, such as `Hypothesis:`, that a brief asks a model to end its reply with."""

import re

from autoresearch.proposers import ranges
from autoresearch.proposers.memory import PATTERN_ID

_LABELS = "hypothesis|prediction|addresses|notes?|tune|verdict|reason"


def labelled(reply: str, label: str) -> str:
    """The last paragraph that starts with `label`, with or without Markdown around the label."""
    return ["", *_paragraphs(reply, label)][-1]


def _paragraphs(reply: str, label: str) -> list[str]:
    start = r"^[ \t>#*_`-]*(?:\d\.[ *_]*)?(?:{})[ *_`]*(?::[*_`]*|$)"
    end = rf"\n[ \t]*\n|\n(?={start.format(_LABELS)})|\n(?=```|<<<<)|\Z"
    found = re.findall(rf"{start.format(label)}\s*(.*?)(?={end})", reply[-100_000:], re.I | re.M | re.S)
    return [" ".join(each.split()) for each in found]


def account(reply: str) -> tuple[str, str]:
    """The hypothesis and the prediction. A reply without the labels is taken to open with its hypothesis."""
    hypothesis = labelled(reply, "hypothesis") or reply.strip().split("\n\n")[0][:1000]
    return hypothesis, labelled(reply, "prediction")


def note(reply: str) -> str:
    found = labelled(reply, "notes?")
    return "" if re.fullmatch(r"\W*(none|nothing|n/a)?\W*", found, re.I) else found


def tune(reply: str) -> object:
    """From every such line, since a model may write one for each constant."""
    return ranges.parse("; ".join(_paragraphs(reply, "tune")))


def addresses(reply: str) -> list[str]:
    """The ids of the logbook patterns that the reply says it addresses."""
    return re.findall(PATTERN_ID, labelled(reply, "addresses").lower())[:100]


def verdict(reply: str) -> bool | None:
    """True to veto, False to pass, None if it does not say."""
    word = re.match(r"\W*(veto|pass)\b", labelled(reply, "verdict"), re.I)
    return word[1].lower() == "veto" if word else None
