"""The unit of a printed number, where it does not simply follow the digits."""

import re

_SPREAD = re.compile(r"\s*+(?:\u00b1|\+/?-)\s*+[\d.,]*\d(?:[eE][-+]?\d+)?\)?")
_WORD = re.compile(r"(\s*+[(\[]?)(%|(?>[^\W\d_]+(?:/[^\W\d_]+)?)(?!\w|\s*=))")
_KNOWN = re.compile(
    r"""% | \w+/(?:[mnu\u00b5\u03bc]?s|sec|second|min|h|hour|op|it|iter|step|loop|call)
    | (?:[pnu\u00b5\u03bcmckgt]i?|pico|nano|micro|milli|kilo|mega|giga|tera)?
      (?:s|sec|second|b|byte|bit|hz|j|wh?|m|flop|op|cycle|[bfqrt]ps)s?(?:/\w+)?
    | [kgtdh] | (?:nano|micro|milli|min|minute|hr|hour|day|thousand|million|billion)s?""",
    re.VERBOSE | re.IGNORECASE,
)


def beside(rest: str) -> str:
    """In what follows a number on its line, past any spread: `±0.01ms`, `  ms`, ` [ms]`.

    After a space, a word is more often the next label or a remark, so there it must be a known unit.
    """
    spread = _SPREAD.match(rest)
    word = _WORD.match(rest, spread.end() if spread else 0)
    return singular(word[2]) if word and (not word[1] or _KNOWN.fullmatch(word[2])) else ""


def singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 3 and "/" not in unit else unit  # 1 error, 2 errors
