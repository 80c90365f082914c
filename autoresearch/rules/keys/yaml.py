"""YAML, with aliases and merge keys resolved, for programs that load it as version 1.1 or as 1.2.

It is built from the parser's events, because a loader would hide repeated keys and take one version's side.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode

from autoresearch.rules.keys import values
from autoresearch.rules.keys.values import Key, Scalar, UnreadableKeys, Value, scalar
from autoresearch.util.text import one_line


def _spellings(**words: bool | None) -> dict[str, bool | None]:
    return {each: value for word, value in words.items() for each in (word, word.title(), word.upper())}


_AGREED = _spellings(true=True, false=False, null=None) | {"~": None, "": None}
_OLD_BOOLEANS = _spellings(yes=True, on=True, y=True, no=False, off=False, n=False)
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,400})")
_FLOAT = re.compile(r"[-+]?[0-9]+\.[0-9]*([eE][-+][0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
# 1e3, 010, 0x1f, 1_000, 1:30 and dates.
_DISPUTED = re.compile(r"[-+]?\.?[0-9][-+0-9a-fA-FoxTtZ_.: ]*|=")
_MERGE = Scalar("merge", "<<", "<<")
_STANDARD = "tag:yaml.org,2002:"


class _Node(NamedTuple):
    value: Value
    items: int  # these two with every alias written out
    characters: int
    height: int


def load(text: str, dialect: set[str]) -> list[Value]:
    """The file's documents. Adds to `dialect` what not every loader would take."""
    if re.search("[\x85\u2028\u2029]", text):
        raise UnreadableKeys("has a Unicode line separator, which ends a line for some YAML loaders only")
    stream = YAML(typ="safe", pure=True).parse(text)
    documents, size, loader = [], values.Size(), YAML(typ="safe", pure=True)
    for event in stream:
        if isinstance(event, events.DocumentStartEvent) and event.version:
            dialect.add("the directive %YAML {}.{}".format(*event.version))
        elif isinstance(event, events.NodeEvent):
            documents.append(_Composer(stream, dialect, size, loader).compose(event, 0).value)
    return documents or [values.NULL]


class _Composer:
    def __init__(self, stream: Iterator[Any], dialect: set[str], size: values.Size, loader: YAML) -> None:
        self._stream, self._dialect, self._size = stream, dialect, size
        self._anchors: dict[str, _Node] = {}
        self._loader = loader

    def compose(self, event: Any, depth: int) -> _Node:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise UnreadableKeys(
                    f"has the alias *{one_line(event.anchor, 80)} before its anchor is complete"
                )
            node = self._anchors[event.anchor]
            values.check_depth(depth + node.height)
            self._size.add(node.items, node.characters)
            return node
        values.check_depth(depth)
        if self._anchors.pop(event.anchor, None):
            self._dialect.add("one anchor name twice")
        start, height = replace(self._size), 0
        if isinstance(event, events.ScalarEvent):
            self._size.add(1, len(event.value))
            value: Value = scalar(event.value) if event.style or event.tag else _plain(event.value)
            implied = "str"
            if (
                isinstance(value, Scalar)
                and value.kind == "disputed"
                and not _loads(self._loader, value.text)
            ):
                self._dialect.add(f"the unquoted value {one_line(value.text, 80)}")
        else:
            self._size.add(1)
            nodes = []
            while not isinstance(inner := next(self._stream), events.CollectionEndEvent):
                nodes.append(self.compose(inner, depth + 1))
            height = 1 + max((each.height for each in nodes), default=0)
            items = [each.value for each in nodes]
            listed = isinstance(event, events.SequenceStartEvent)
            if _MERGE in (items if listed else items[1::2]):
                self._dialect.add("the unquoted value <<")
            value, implied = (items, "seq") if listed else (_mapping(items), "map")
        if event.tag and event.tag != _STANDARD + implied:
            tag = event.tag.replace(_STANDARD, "!!")
            self._dialect.add(f"the tag {one_line(tag, 80)}")
            if isinstance(value, Scalar):
                value = Scalar("tagged", f"{tag} {value.text}")
            else:
                value = Scalar("tagged", f"{tag} {_digest(value)}")
        node = _Node(value, self._size.items - start.items, self._size.characters - start.characters, height)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node


def _loads(loader: YAML, text: str) -> bool:
    """A loader gives up the whole file over a value such as 2001-13-45, 0x_ or =."""
    if text.count(":") > 100:  # a number in base 60 takes quadratic time
        return False
    node = ScalarNode(loader.resolver.resolve(ScalarNode, text, (True, False)), text)
    try:
        loader.constructor.construct_document(node)
    except (YAMLError, ValueError, OverflowError):
        return False
    return True


def _digest(value: Value) -> str:
    return "(" + hashlib.sha256(values.identity(value).encode()).hexdigest() + ")"


def _mapping(items: list[Value]) -> Value:
    pairs = []
    for key, value in zip(items[::2], items[1::2], strict=True):
        # Ruby's loader merges a quoted << too.
        if not isinstance(key, Scalar) or key.kind == "tagged" or key == scalar("<<"):
            raise UnreadableKeys(f"has the key {values.show(key)}, which is not a plain name")
        pairs.append((key, value))
    own = values.mapping(pairs)
    if _MERGE not in own:
        return own
    sources, merged = own.pop(_MERGE), dict[Key, Value]()
    for source in reversed(sources if isinstance(sources, list) else [sources]):  # the first one wins
        if not isinstance(source, dict):
            raise UnreadableKeys("has a merge key (<<) whose value is not a mapping")
        merged |= source
    return values.mapping(
        (key if isinstance(key, Scalar) else scalar(key), value) for key, value in (merged | own).items()
    )


def _plain(text: str) -> Scalar:
    if text in _AGREED:
        return scalar(_AGREED[text])
    if text in _OLD_BOOLEANS:
        return Scalar("disputed", text, _OLD_BOOLEANS[text])
    if _INT.fullmatch(text):
        return scalar(int(text))
    if _FLOAT.fullmatch(text):
        return scalar(float(text))
    if _NOT_FINITE.fullmatch(text):
        return scalar(float(text.replace(".", "")))
    if not _DISPUTED.fullmatch(text):
        return _MERGE if text == "<<" else scalar(text)
    with suppress(ValueError):
        return Scalar("disputed", text, int(text, 0))
    with suppress(ValueError):
        if not re.fullmatch(r"[-+]?0[0-9_]+", text):  # 010 is 8 or 10
            return Scalar("disputed", text, float(text))
    return Scalar("disputed", text, text)
