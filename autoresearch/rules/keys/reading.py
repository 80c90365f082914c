"""Parse a YAML, JSON or TOML file into values."""

import json
import re
import tomllib
from dataclasses import dataclass

from autoresearch.rules.keys import values, yaml
from autoresearch.rules.keys.values import UnreadableKeys, Value
from autoresearch.util import limits, text

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?(?:\*/|(\Z))", re.S)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.S)
# tomllib takes time by the square of a key's length.
_LONG_KEY = re.compile(
    rf"""(?:^|[{{,])[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{limits.NESTING}}}""",
    re.M,
)


@dataclass(frozen=True)
class ParsedFile:
    documents: list[Value]
    dialect: frozenset[str]  # what it uses that not every loader takes


def knows(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml", ".json", ".toml"))


def read(path: str, data: bytes) -> ParsedFile:
    """Parse the file by its suffix. Raises UnreadableKeys."""
    mark, encoding = text.sniff(data)
    dialect = {"a byte order mark"} if mark else set()
    if encoding != "utf-8":
        dialect.add(encoding.upper())
    try:
        source = data[len(mark) :].decode(encoding)
    except UnicodeDecodeError:
        raise UnreadableKeys(f"is not valid {encoding.upper()}") from None
    try:
        if path.lower().endswith(".json"):
            documents = [values.convert(_json(source, dialect))]
        elif path.lower().endswith(".toml"):
            documents = [values.convert(_toml(source))]
        else:
            documents = yaml.load(source, dialect)
    except UnreadableKeys:
        raise
    except RecursionError:
        raise UnreadableKeys(f"nests more than {limits.NESTING} deep") from None
    except Exception as error:  # on odd input, parsers raise more than the errors that they document
        raise UnreadableKeys(f"does not parse ({_cause(error)})") from None
    return ParsedFile(documents, frozenset(dialect))


def _json(source: str, dialect: set[str]) -> object:
    def constant(name: str) -> float:
        dialect.add("NaN or Infinity")
        return float(name)

    def blank(found: re.Match[str]) -> str:
        kept = found.lastindex  # a string, or a comment that never ends
        return found[0] if kept else re.sub(r"[^\n]", " ", found[0])

    strict = _LAST_COMMA.sub(blank, _COMMENT.sub(blank, source))
    if strict != source:
        dialect.add("comments or trailing commas")
    return json.loads(strict, object_pairs_hook=tuple, parse_constant=constant)


def _toml(source: str) -> object:
    if _LONG_KEY.search(source):
        raise RecursionError
    return tomllib.loads(source)


def _cause(error: Exception) -> str:
    mark = getattr(error, "problem_mark", None)  # YAML's
    return text.one_line(f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error))
