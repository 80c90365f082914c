"""YAML, for programs that load it as version 1.1 (PyYAML) or as 1.2."""

import re
from collections.abc import Generator, Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from autoresearch.proposers.constants.binding import Binding, Obstacle, Value, line_at, quoted, syntax_error

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "true yes on"), (False, "false no off"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INT = re.compile(r"[-+]?(0|[1-9][0-9_]*|0x_*[0-9a-fA-F][0-9a-fA-F_]*|0b_*[01][01_]*)")
_FLOAT = re.compile(r"[-+]?([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
# Loaders disagree on octal numbers, base 60 and dates.
_DISPUTED = re.compile(
    r"[-+]?(0o?[0-9_]+|[1-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)|\d{4}-\d\d-\d\d([Tt ]\d+:.*)?"
)
_ANCHOR_AND_TAG = re.compile(r"\A(?:[&!]\S*(?:\s|#[^\r\n]*)*)+")
_COLON = re.compile(r"[ \t]*:")
_STANDARD_TAG = "tag:yaml.org,2002:"


def bindings(text: str) -> Iterator[Binding]:
    # Events, unlike nodes, still tell an alias from its anchor.
    stream = YAML(typ="safe", pure=True).parse(text)
    walker = _EventWalker(text, stream)
    try:
        for event in stream:
            if isinstance(event, events.NodeEvent):
                yield from walker.walk(event, ())
    except MarkedYAMLError as error:
        cause = error.problem
        if error.context and error.context_mark:
            cause = f"{cause}, {error.context} from line {line_at(text, error.context_mark.index)}"
        if (space := text.find("\xa0")) >= 0:
            cause = f"{cause}; a no-break space on line {line_at(text, space)} may be the cause"
        raise syntax_error(line_at(text, error.problem_mark.index), cause) from error
    except ReaderError as error:
        raise syntax_error(line_at(text, error.position), error.reason) from error


def spell(value: Value, old: str) -> str:
    if isinstance(value, str):
        bare = re.fullmatch(r"[A-Za-z][\w./-]*", value, re.ASCII) and value.lower() not in {*_WORDS, "y", "n"}
        spelling = value if bare and not old.startswith(("'", '"')) else quoted(value, old)
    else:
        # Version 1.1 takes nothing for a float unless it has a point.
        spelling = re.sub(r"^(-?\d)e", r"\1.0e", re.sub("(inf|nan)", r".\1", repr(value).lower()))
    return spelling if old else f" {spelling}"


class _EventWalker:
    def __init__(self, text: str, stream: Iterator[Any]) -> None:
        self.text = text
        self.stream = stream
        self.anchors: dict[str, set[str]] = {}

    def walk(self, event: Any, path: tuple[str, ...], key: Any = None) -> Generator[Binding, None, set[str]]:
        """Yield the bindings of one node, and return the keys that merging it would bring."""
        start = (key or event).start_mark.index
        if isinstance(event, events.AliasEvent):
            yield Binding(path, start, obstacle=f"is an alias. Use the key where &{event.anchor} is set.")
            return self.anchors.get(event.anchor, set())
        names: set[str] = set()
        if isinstance(event, events.ScalarEvent):
            try:
                yield Binding(path, *self.span(event, key), _value(event))
            except Obstacle as obstacle:
                yield Binding(path, start, obstacle=str(obstacle))
        else:
            yield Binding(path, start, group=True)
            if isinstance(event, events.MappingStartEvent):
                names = yield from self.mapping(path)
            else:
                for index, item in enumerate(self.children()):
                    names |= yield from self.walk(item, (*path, str(index)))
        if event.anchor:
            self.anchors[event.anchor] = names
        return names

    def mapping(self, path: tuple[str, ...]) -> Generator[Binding, None, set[str]]:
        own: set[str] = set()
        merged: dict[str, int] = {}
        for key in self.children():
            list(self.walk(key, ()))  # A key can be a whole collection, which has to be passed over.
            name = key.value if isinstance(key, events.ScalarEvent) else "?"
            names = yield from self.walk(next(self.stream), (*path, name), key)
            if name == "<<" and not key.style:
                merged |= dict.fromkeys(names, key.start_mark.index)
            else:
                own.add(name)
        for name in sorted(merged.keys() - own):
            obstacle = "comes from a merge key (<<). Set it in this mapping, or use the key at the anchor."
            yield Binding((*path, name), merged[name], obstacle=obstacle)
        return own | merged.keys()

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def span(self, event: Any, key: Any) -> tuple[int, int]:
        start, end = event.start_mark.index, event.end_mark.index
        if start == end and key:
            # ruamel places an empty value at a later token.
            if not (colon := _COLON.match(self.text, key.end_mark.index)):
                raise Obstacle("has no value. Give it one.")
            return colon.end(), colon.end()
        source = _ANCHOR_AND_TAG.sub("", self.text[start:end])
        start = end - len(source)
        if event.style in ("|", ">"):
            if "#" in source.splitlines()[0]:
                raise Obstacle("has a comment that an edit would lose. Move it to the line above.")
            end = start + len(source.rstrip(" \t\r\n"))
        return start, end


def _value(event: Any) -> Value | None:
    text: str = event.value
    if event.tag is None:
        return text if event.style else _plain(text)
    tag = event.tag.replace(_STANDARD_TAG, "!!")
    if tag == "!!str":
        return text
    if tag in ("!!bool", "!!int", "!!float", "!!null"):
        value = _plain(text)
        if tag == "!!float" and type(value) is int:
            return _plain(f"{value}.0")
        if tag == ("!!null" if value is None else f"!!{type(value).__name__}"):
            return value
    raise Obstacle(f"depends on the tag {tag}. Put a plain value there.")


def _plain(text: str) -> Value | None:
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if _DISPUTED.fullmatch(text):
        raise Obstacle(
            f"holds {text}, which YAML loaders read in different ways. Quote it, or write a plain number."
        )
    if _INT.fullmatch(text):
        return int(text.replace("_", ""), 0)
    if _FLOAT.fullmatch(text):
        return float(text.replace("_", ""))
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text
