"""Render our templates, or a user's, in Jinja2's sandbox."""

import math
import sys
import traceback
from collections.abc import Callable, Container, Iterator, Sized
from contextlib import contextmanager
from functools import cache
from importlib import resources
from types import FrameType
from typing import Any

import jinja2.sandbox
from jinja2 import nodes

from autoresearch.util import limits, text
from autoresearch.util.units import show_score

BUILTIN = "builtin"
CHARACTERS = 128_000
_LINES = 3_000_000  # the most lines and calls that a user's template may execute
_CUT = "\n[The brief was cut here.]\n"


class BrokenTemplate(Exception):
    """A user's template failed. The message gives the file, the line and the cause."""


def render(name: str, values: dict[str, Any]) -> str:
    return _page(_built_in().get_template(name), values)


def render_custom(
    path: str, read: Callable[[str], bytes], values: dict[str, Any], strict: bool = False
) -> str:
    """Render a user's template, whose files `read` returns. With `strict`, an unknown block is an error too."""
    sources: dict[str, str] = {}

    def load(name: str) -> str | None:
        if name == BUILTIN:
            return _source(name)
        try:
            content = read(name)
        except KeyError:
            return None
        if len(content) > limits.SPEC_BYTES:
            raise ValueError(f"{name} is larger than 1 MiB")
        return sources.setdefault(name, text.decode_file(content, name))

    environment = _environment(load)
    try:
        template = environment.get_template(path)
        with _bounded(sources):
            page = _page(template, values)
        if strict and path in sources:
            _check_blocks(environment, path, sources[path])
        if not page.strip():
            raise ValueError("it gives an empty brief")
    except Exception as error:  # an expression in a template can raise anything
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in sources]
        place, cause = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path, str(error)
        if isinstance(error, jinja2.TemplateSyntaxError):
            place, cause = f"{error.name or path}, line {error.lineno}", error.message or ""
        elif isinstance(error, jinja2.TemplateNotFound):
            cause = f"the start commit has no file {error.name}"
        raise BrokenTemplate(text.one_line(f"{place}: {cause or type(error).__name__}", 500)) from None
    return page


@contextmanager
def _bounded(names: Container[str]) -> Iterator[None]:
    """Stops an endless loop that prints nothing. A proposer may have written it, and it runs in the controller."""
    left = _LINES

    def count(frame: FrameType, *_: object) -> Any:
        nonlocal left
        left -= 1
        if left < 0:
            raise ValueError("it does not come to an end")
        return count if frame.f_code.co_filename in names else None

    before = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(before)


def _multiply(left: Any, right: Any) -> Any:
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Sized) and len(one) * other > CHARACTERS:
            raise ValueError("`*` would give more than a brief can hold")
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    math.pow(base, exponent)  # raises at once if the result would be huge
    return base**exponent


def _check_blocks(environment: jinja2.Environment, path: str, source: str) -> None:
    """Raise for a block whose name is misspelt, which Jinja2 would ignore."""
    body, known = environment.parse(source).body, list(_built_in().get_template(BUILTIN).blocks)
    if any(isinstance(each, nodes.Extends) and each.template == nodes.Const(BUILTIN) for each in body):
        for each in body:
            if isinstance(each, nodes.Block) and each.name not in known:
                cause = f"there is no block {each.name!r}; the blocks are {', '.join(known)}"
                raise jinja2.TemplateSyntaxError(cause, each.lineno, path)


def _page(template: jinja2.Template, values: dict[str, Any]) -> str:
    parts, size = [], 0
    for part in template.generate(values):
        parts.append(part[: CHARACTERS + 1])
        size += len(part)
        if size > CHARACTERS:
            break
    page = text.printable("".join(parts)).rstrip() + "\n"
    return page if max(size, len(page)) <= CHARACTERS else page[: CHARACTERS - len(_CUT)] + _CUT


def _source(name: str) -> str:
    return (resources.files(__package__) / f"{name}.md.jinja").read_text(encoding="utf-8")


@cache
def _built_in() -> jinja2.Environment:
    return _environment(_source)


def _environment(load: Callable[[str], str | None]) -> jinja2.Environment:
    def named(name: str) -> tuple[str, str, None] | None:
        """With a file name, a traceback shows the template's own lines."""
        source = load(name)
        return None if source is None else (source, name, None)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        loader=jinja2.FunctionLoader(named),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.intercepted_binops = frozenset(
        {"*", "**"}
    )  # `_bounded` counts each as one line, however slow
    environment.binop_table |= {"*": _multiply, "**": _power}
    environment.filters |= {"score": show_score, "counted": text.counted}
    return environment
