"""Signs that an edited file is broken or only partly there, found without running it."""

import ast
import json
import re
import tomllib
import warnings

from autoresearch.proposers.llm.problems import Unusable
from autoresearch.util.text import one_line

_REMARK = re.compile(r"\s*(?:(?:#+|//|/\*|\{/\*|<!--|--|;|%)|(?=[(\[<]?\s*(?:\.\.\.|…))|(?=[(\[]\w))(.*)")
_DOTS = re.compile(r"^[\s(\[<]*(?:\.\.\.|…)|(?:\.\.\.|…)[\s)\]>*/}-]*$")
_HINT = re.compile(
    r"\b(rest|remain\w*|existing|unchanged|same|omitted|previous|original|other|as before)\b", re.I
)
_PHRASE = re.compile(
    r"\b(rest|remainder) of (the |your )?(code|file|function|class|method|module|script|implementation)"
    r"|\b(remains?|stays?|is|are|rest|code|functions|methods) (unchanged|the same)[\W\s]*$"
    r"|^\W*(unchanged|same as (before|above)|existing code)\W*$|omitted for brevity",
    re.I,
)
_DEFINITION = re.compile(r"^(?:async def|def|class) (\w+)", re.M)


def check_elisions(path: str, old: str, new: str) -> None:
    had = set(map(str.strip, old.split("\n")))
    shrunk = _length(new) <= _length(old)
    for line in new.split("\n"):
        if line.strip() not in had and (remark := _REMARK.match(line[:300])):
            words = remark[1].strip()
            # Without the dots and a hint together it may be an honest comment, unless lines went missing.
            lone = words in ("...", "…") and _length(new) < _length(old)
            if (_DOTS.search(words) and _HINT.search(words)) or lone or (shrunk and _PHRASE.search(words)):
                raise Unusable(
                    f"In {path}, `{one_line(line, 100)}` stands in for lines that are left out. "
                    "Write them out, or edit only the lines that change with a SEARCH/REPLACE block."
                )


def looks_partial(old: str, new: str, named: bool) -> bool:
    """Models often show only the function that they changed, and call it the file."""
    halved = 2 * _length(new) < _length(old)
    lost = bool(set(_DEFINITION.findall(old)) - set(_DEFINITION.findall(new)))
    return halved and (lost or _length(old) >= 10) if named else halved or lost


def check_syntax(path: str, old: str | None, new: str) -> None:
    """A file that did not parse before is in a dialect that we do not know."""
    if (error := _syntax_error(path, new)) and (old is None or not _syntax_error(path, old)):
        raise Unusable(f"After your edits, {path} does not parse: {error}")


def _syntax_error(path: str, content: str) -> str | None:
    try:
        if path.endswith((".py", ".pyi")):
            with warnings.catch_warnings(action="ignore"):
                compile(ast.parse(content), path, "exec", dont_inherit=True)
        elif path.endswith(".json"):
            json.loads(content)
        elif path.endswith(".toml"):
            tomllib.loads(content)
    except SyntaxError as error:
        return f"{error.msg}, at line {error.lineno}: {one_line(error.text or '')}".removesuffix(": ")
    except (ValueError, RecursionError, MemoryError) as error:
        return one_line(str(error)) or "it is nested too deeply"
    return None


def _length(content: str) -> int:
    return sum(bool(line.strip()) for line in content.split("\n"))
