"""Read or change one constant in a Python, YAML, JSON or TOML file, and keep every other byte."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath
from types import ModuleType

from autoresearch.config.keypaths import dotted
from autoresearch.proposers.constants import json, python, toml, yaml
from autoresearch.proposers.constants.binding import Binding, Obstacle, Value, line_at
from autoresearch.util.text import listing, one_line, printable, sniff

__all__ = ["ConstantError", "Value", "read", "write"]

_LANGUAGES = {".py": python, ".yaml": yaml, ".yml": yaml, ".json": json, ".toml": toml}
_CODING_COOKIE = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)


class ConstantError(ValueError):
    """The message names the file, the key, the cause and the next step."""


def read(name: str, data: bytes, key: str) -> Value | None:
    with _explained(name, key):
        return _find(_language(name), _decode(name, data)[2], key).value


def write(name: str, data: bytes, key: str, value: Value) -> bytes:
    with _explained(name, key):
        language = _language(name)
        mark, encoding, text = _decode(name, data)
        binding = _find(language, text, key)
        value = _builtin(value)
        if repr(binding.value) == repr(value):  # Unlike ==, this tells 1 from 1.0 and True, and matches nan.
            return data
        spelling: str = language.spell(value, text[binding.start : binding.end])
        start, end = (
            len(mark) + len(text[:offset].encode(encoding, "surrogateescape"))
            for offset in (binding.start, binding.end)
        )
        edited = data[:start] + spelling.encode(encoding) + data[end:]
        with suppress(ConstantError):
            if repr(read(name, edited, key)) == repr(value):
                return edited
        raise Obstacle(
            f"{one_line(spelling)} would not read back as written on line {line_at(text, binding.start)}. "
            "Put a plain value there, without a tag, or use a value of the same type."
        )


@contextmanager
def _explained(name: str, key: str) -> Iterator[None]:
    """Turn any failure into a ConstantError."""
    try:
        yield
    except Exception as error:  # On odd input, parsers raise more than the errors that they document.
        if isinstance(error, Obstacle):
            cause = str(error)
        elif isinstance(error, RecursionError | MemoryError):
            cause = "the file is nested too deeply. Move the constant to a simpler file."
        else:
            cause = f"the file cannot be read ({one_line(str(error))}). Check its syntax and its encoding."
        raise ConstantError(printable(f"Cannot use `{key}` in {name}: {cause}")) from error


def _language(name: str) -> ModuleType:
    """A module with the functions `bindings(text)` and `spell(value, old)`."""
    if language := _LANGUAGES.get(PurePath(name).suffix.lower()):
        return language
    raise Obstacle(f"this kind of file is not supported. Move the constant to one of: {listing(_LANGUAGES)}.")


def _decode(name: str, data: bytes) -> tuple[bytes, str, str]:
    """Return the byte order mark, the encoding, and text in which stray bytes keep their place."""
    mark, encoding = sniff(data)
    body = data[len(mark) :]
    if encoding == "utf-8" and b"\0" in body:
        raise Obstacle("the file has zero bytes, as UTF-32 or unmarked UTF-16 does. Save it as UTF-8.")
    if not mark and name.lower().endswith(".py") and (cookie := _CODING_COOKIE.match(body)):
        # Python ignores a suffix on these names, as in utf-8-unix or utf-8-sig.
        encoding = re.sub(r"(?i)^(utf.8|latin.1|iso.8859.1)[-_].*", r"\1", cookie[1].decode())
    return mark, encoding, body.decode(encoding, "surrogateescape")


def _builtin(value: Value) -> Value:
    """Convert a subclass, such as a NumPy float, whose repr is not a literal."""
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return kind(value)
    raise Obstacle(f"a {type(value).__name__} cannot be written. Use a number, a string or a boolean.")


def _find(language: ModuleType, text: str, key: str) -> Binding:
    places: dict[str, list[Binding]] = {}
    for binding in language.bindings(re.sub("[\ud800-\udfff]", "\ufffd", text)):
        if binding.path:
            places.setdefault(dotted(".".join(binding.path)), []).append(binding)
    key = dotted(key)
    for path in sorted(path for path in places if f"{key}.".startswith(f"{path}.")):
        binding, *others = places[path]
        if others:
            lines = sorted({line_at(text, place.start) for place in places[path]})
            where = ("lines " if len(lines) > 1 else "line ") + listing(map(str, lines))
            raise Obstacle(f"`{path}` is set more than once, on {where}. Set it in one place only.")
        if binding.obstacle:
            raise Obstacle(f"`{path}` on line {line_at(text, binding.start)} {binding.obstacle}")
    usable = [path for path, (binding, *_) in places.items() if not binding.group and not binding.obstacle]
    if key not in places:
        raise Obstacle(f"there is no such key. {_nearest(key, usable)}")
    binding = places[key][0]
    if binding.group:
        inside = listing(f"`{path}`" for path in usable if path.startswith(f"{key}."))
        advice = f"Name one inside it: {inside}." if inside else "Put a number, a string or a boolean there."
        raise Obstacle(f"it does not hold a single value. {advice}")
    return binding


def _nearest(key: str, paths: list[str]) -> str:
    if not paths:
        return "The file has no constants, so add this one to it."
    spellings = {path.lower(): path for path in paths}
    same_ending = [path for path in spellings if path.endswith(f".{key.lower()}")]
    nearest = difflib.get_close_matches(key.lower(), same_ending or spellings, 1, 0)[0]
    return f"The nearest is `{spellings[nearest]}`. Correct the key, or add it to the file."
