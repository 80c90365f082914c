"""Reads a TOML file into a model, or says what is wrong with it."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from autoresearch import shipped
from autoresearch.config.fields import Table
from autoresearch.errors import InputError
from autoresearch.util import limits, text, units

T = TypeVar("T", bound=Table)
Amend = Callable[[dict[str, Any]], dict[str, Any]]


def load(model: type[T], path: Path, advice: str = "", amend: Amend = dict) -> T:
    """`advice` is for when there is no such file. `amend` may change its table before that is checked."""
    kind = model.__name__.lower()
    table = read(path, advice or f"Name an {kind} file; {shipped.page(kind)} shows one.")
    return validate(model, amend(table), str(path))


def read(path: Path, advice: str) -> dict[str, Any]:
    """The file's table, not yet checked."""
    try:
        with path.open("rb") as file:
            return _table(file.read(limits.SPEC_BYTES + 1), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {advice}") from None


def parse(model: type[T], data: bytes, path: Path) -> T:
    return validate(model, _table(data, path), str(path))


def _table(data: bytes, path: Path) -> dict[str, Any]:
    if len(data) > limits.SPEC_BYTES:
        raise InputError(f"{path} is over {units.show_bytes(limits.SPEC_BYTES)}. Is it the right file?")
    return _parse(text.decode_file(data, path), path)


def validate(model: type[T], table: dict[str, Any], source: str) -> T:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            # A union reports once for each of its members, under that member's type.
            place = ".".join(str(part) for part in problem["loc"] if not _is_type_name(part))
            problems.setdefault(place, _explain(problem))
        lines = [f"{place}: {message}" if place else message for place, message in problems.items()]
        separator = "\n  " if len(lines) > 1 else ""
        raise InputError(separator.join([f"{source}: ", *lines])) from None


def _is_type_name(part: object) -> bool:
    return part in ("int", "float", "bool", "str") or str(part).startswith(("constrained-", "function-"))


def _explain(problem: Any) -> str:
    if problem["type"] == "missing":
        return "this key is required; add it."
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "model_type":
        message = f"should be a table, not {problem['input']!r}"
    elif problem["type"].endswith("too_short"):
        message = "cannot be empty"
    else:
        message = f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r}"
    return message if message.endswith("?") else message + "."


def _parse(source: str, path: Path) -> dict[str, Any]:
    """A line that TOML refuses is tried once more, with literal backslashes or ordinary spaces."""
    original = re.split(r"\r*\n|\r", source.rstrip("\x1a"))
    lines = list(original)
    while True:
        try:
            return tomllib.loads("\n".join(lines))
        except RecursionError:
            raise InputError(f"{path} nests too deeply to be read. Is it the right file?") from None
        except ValueError as error:
            found = re.search(r"at line (\d+)", str(error))
            index = int(found[1]) - 1 if found else len(lines) - 1
            fixed = _fix_line(original[index], str(error))
            if fixed in (lines[index], original[index]):
                raise InputError(
                    f"{path} is not valid TOML: {error}\n  {text.one_line(original[index])}\n"
                    + _hint(original[index])
                ) from None
            lines[index] = fixed


def _fix_line(line: str, error: str) -> str:
    if "Unescaped" in error or "hex value" in error:
        # One backslash that is no TOML escape shows that the writer meant all of them literally.
        return re.sub(r'\\[\\"]|\\', lambda match: match[0] if len(match[0]) == 2 else "\\\\", line)
    return line.replace("\xa0", " ")


def _hint(line: str) -> str:
    if line.startswith("```"):
        return "Remove the Markdown fence around it."
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return "Replace the curly quotes with straight ones."
    if re.search(r"=\s*\d+,\d", line):
        return "Write numbers without a comma, as in 1000 or 0.5."
    if re.search(r"\b(True|False|TRUE|FALSE)\b", line):
        return "Write true and false in lower case."
    return 'Each line is `key = value`, a key appears once, and text goes in quotes, as in time = "8h".'
