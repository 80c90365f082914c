"""Guesses, from names and texts, at which files are code, which are the evaluator's, and where they lead."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from autoresearch.config.evaluator import Evaluator
from autoresearch.evaluation import registry, sources
from autoresearch.util import limits

FILES_SEARCHED = 2000
_CODE = re.compile(r"\.(py|pyx|sh|rs|c|cc|cpp|h|hpp|cu|go|js|mjs|ts|java|kt|rb|jl|R|r|zig)")
_EVALUATOR_NAMES = re.compile(
    r"""(^|/)( (tests?|__tests__|bench|benches|benchmarks?|evals?)/
        | (conftest\.py|pytest\.ini|tox\.ini|sitecustomize\.py)$
        | (test|bench|benchmark|eval|evaluate|evaluator|score|scorer|judge)([_-][^/]*)?\.\w+$ )
    | [_.-](test|spec|bench|benchmark)\.\w+$""",
    re.VERBOSE | re.IGNORECASE,
)


def evaluator_texts(registration: registry.Registration) -> dict[str, str]:
    """The evaluator's settings and its own files, by a name to show."""
    evaluator = registration.evaluator
    variables = (value for name, value in evaluator.env.items() if name != "PYTHONPATH")  # that is redirected
    texts = {"the evaluator's commands": " ".join(evaluator.words), "`env`": " ".join(variables)}
    for name in registration.pins:
        if name.startswith("dir/") and not name.startswith((sources.HELPER, sources.ADAPTER)):
            with open(registration.folder / name, "rb") as file:
                texts[name.removeprefix("dir/")] = os.fsdecode(file.read(limits.MIB))
    return texts


def mentions(checkout: Path, texts: Mapping[str, str], evaluator: Evaluator) -> list[str]:
    """The texts that lead into the checkout, other than to what is linked or to its environment."""
    harmless = "".join(rf"(?!/{re.escape(link)}\b)" for link in (*evaluator.link, ".venv"))
    mention = re.compile(rf"{re.escape(str(checkout))}(?![\w.-]){harmless}")
    return [name for name, content in texts.items() if mention.search(content)]


def names(text: str, name: str) -> bool:
    """Whether `text` has the name of this file or variable, and not as part of a longer one."""
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text))


def looks_like_evaluator(path: str) -> bool:
    return bool(_EVALUATOR_NAMES.search(path))


def is_code(path: str) -> bool:
    return bool(_CODE.fullmatch(posixpath.splitext(path)[1]))


def named_in_commands(evaluator: Evaluator, paths: Sequence[str], command: Sequence[str] = ()) -> list[str]:
    """The files that the evaluator's command, or this one, names, as a script or as a module."""
    arguments = command or evaluator.command
    if f"{sources.ADAPTER}standin.py" in sources.adapters(arguments):
        return []  # the program is given to an evaluator, and is not run
    words = {word for argument in arguments for word in re.split(r"[\s;&|<>'\"=]+", argument)}
    words |= {word.replace(".", "/") + suffix for word in words for suffix in (".py", "/__main__.py")}
    named = {posixpath.normpath(posixpath.join(evaluator.workdir or "", word)) for word in words}
    return [path for path in paths if path in named]
