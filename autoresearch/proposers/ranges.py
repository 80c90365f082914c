"""Read the `Tune:` line of a reply, in the many ways that a model may write a range."""

import json
import re
from contextlib import suppress
from typing import Any

_FILE = r"[\w./-]+\.(?i:py|ya?ml|json|toml)\b"
_KEY = r"[A-Za-z_]\w*(?:[.-]\w+)*"
_NUMBER = r"(?<![\w.])[-+]?(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_NOT_NAMES = (
    r"(?i:log|logarithmic|step|steps|low|high|min|max|from|between|currently|now|default|integers?)\b"
)
# A key without its file has to open an item of a list, and a range or choices have to follow it.
_NAME = re.compile(
    rf"(?P<file>{_FILE}) ?(?:#|::?) ?(?P<key>{_KEY})"
    rf"|(?P<key2>{_KEY}) (?:in |of |\()(?P<file2>{_FILE})\)?"
    rf"|(?:^|[;,] (?:and )?|(?:^| )(?:[-*•]|\d\.) |(?<=[\d\])]) and )(?!{_NOT_NAMES})"
    rf"(?P<key3>{_KEY})(?! (?:in |of |\(){_FILE})(?=[ :=][^,;#]*?(?:[\[{{(|]|\d[^;#]*?\d))"
)
_ASIDE = re.compile(rf"\(?\b(?:currently|current|now|default|was)\b[ :=]*{_NUMBER}\)?", re.I)
_STEP = re.compile(rf"\b(?:steps?|by)\b(?: of| size)?[ :=]*({_NUMBER})", re.I)
_LOG = re.compile(r"\blog(?:arithmic|uniform)?\b(?![ :=]*false)", re.I)


def parse(line: str) -> object:
    """Like [proposer.parameters], but unchecked. A key may lack its file, and what is no range stays text."""
    line = line[:4000].replace("`", "").replace("**", "").replace("\N{MINUS SIGN}", "-").strip()
    if re.match(r"\W*(none|nothing|no|n/a)\b|\W*$", line, re.I):
        return {}
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    line = re.sub("[\"']", "", line)
    names = list(_NAME.finditer(line))
    found = {}
    for name, end in zip(names, [*(each.start() for each in names[1:]), None], strict=False):
        file, key = name["file"] or name["file2"], name["key"] or name["key2"] or name["key3"]
        found[f"{file}#{key}" if file else key] = _range(line[name.end() : end].strip(" :=,;"))
    return found or line


def _range(text: str) -> dict[str, Any] | str:
    listed = re.search(r"[\[{](.*?)[\]}]", text)
    named = re.search(r"\b(?:one of|choices|among)\b[ :=]*[\[{(]?([^\]})]*)", text, re.I)
    barred = re.search(
        r"[\w.+-]+(?: ?\| ?[\w.+-]+)+|\b(?:true|false) ?(?:or|/|,) ?(?:true|false)", text, re.I
    )
    items = named[1] if named else listed[1] if listed else barred[0] if barred else ""
    choices = [_value(each.strip(" .")) for each in re.split(r",(?: or\b)?|\||\bor\b|(?<=ue|se)/", items)]
    is_range = re.search(r"\b(?:low|min)\b[ :=]+[-+.\d]", items) or (
        not (named or "|" in items or "{" in text)
        and len(choices) == 2
        and not any(isinstance(each, bool | str) for each in choices)
    )
    if len(choices) > 1 and not is_range:
        return {"choices": choices}
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text) if not listed else text  # as in 1,000 to 5,000
    step = _STEP.search(plain)
    plain = re.sub(r"\.\.+", " ", _STEP.sub("", _ASIDE.sub("", plain)))
    # What follows the range may be a remark, or the number of the next item.
    between = r"(?:-| - | ?(?:to|and|[,~\u2013\u2014\u2026]) ?| +)(?:(?:high|max)[ :=]*)?"
    if not (ends := re.search(rf"({_NUMBER}){between}({_NUMBER})", re.sub(rf"^{_NUMBER} ?[(\[]", "", plain))):
        return text
    low, high = sorted(map(_value, ends.groups()))
    more = ({"log": True} if _LOG.search(text) else {}) | ({"step": _value(step[1])} if step else {})
    return {"low": low, "high": high} | more


def _value(word: str) -> Any:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    if not re.fullmatch(_NUMBER, word):
        return word
    number = float(word.replace("_", ""))
    return int(number) if "." not in word and number.is_integer() else number
