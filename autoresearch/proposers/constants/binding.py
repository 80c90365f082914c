"""What the module of each language reports about a file, and helpers that they share."""

from dataclasses import dataclass

Value = bool | int | float | str

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


@dataclass(frozen=True)
class Binding:
    """A place where a key is set. Offsets count characters."""

    path: tuple[str, ...]
    start: int
    end: int = 0
    value: Value | None = None
    group: bool = False  # it holds other keys, and not a single value
    # Why it cannot be edited, nor any key below it. Completes the sentence "The key on line 3 ...".
    obstacle: str = ""


class Obstacle(Exception):
    """Why a constant cannot be used, and what to do. The caller adds the file and the key."""


def syntax_error(line: int, cause: object) -> Obstacle:
    return Obstacle(f"line {line} has a syntax error ({cause}). Fix that line.")


def quoted(text: str, old: str) -> str:
    """Spell a string for Python, YAML or TOML. It is all ASCII, so it suits any encoding."""
    if old.startswith("'") and text.isascii() and text.isprintable() and not set(text) & set("'\\"):
        return f"'{text}'"
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(character: str) -> str:
    if character in _ESCAPES or " " <= character <= "~":
        return _ESCAPES.get(character, character)
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def line_at(text: str, offset: int) -> int:
    before = text[:offset]
    return 1 + before.count("\n") + before.count("\r") - before.count("\r\n")
