"""Changes that only draw another random number."""

import ast
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from autoresearch.judge.inspection.source import is_python, parsed, uncommented
from autoresearch.judge.inspection.suspicion import Suspicion
from autoresearch.spec.text import listing, one_line

_NAME = r"(?:\w{0,40}(?:seed|random_?state)(?:_?val(?:ue)?)?|seeds)"
_CALL = (
    r"(?:\w{0,40}seed(?:_all|_everything|_from_u64|Sequence)?!?|default_rng|Random(?:State)?|PRNGKey|random\.key"
    r"|srand(?:om|48)?|NewSource|PCG64|Philox|mt19937(?:_64)?(?: \w+)?|seedrandom)"
)
_GROUP = r"[(\[](?:[^()\[\]]|[(\[](?:[^()\[\]]|[(\[][^()\[\]]*+[)\]])*+[)\]])*+[)\]]"
_VALUE = rf"(?P<value>(?:\$\{{[^}}\n]*\}}|[^,;()\[\]{{}}\n]|{_GROUP})++)"
_TYPE = r"(?::[ \t]*[a-z][\w |\[\]]{0,40}(?==))?"
_PLACES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"""(?P<kept>)--[\w-]{0,40}seed(?:["'], *["']|[= ])(?P<value>\d+|"?\$\{?\w+\}?"?)""",
        rf"""(?P<kept>--[\w-]{{0,40}}seed["'][^()]{{0,80}}default *=){_VALUE}""",
        rf"(?P<kept>\b{_CALL} ?\()(?P<value>(?:[^()\[\]]|{_GROUP})*+)(?=\))",
        rf"""(?P<kept>)["']?\b{_NAME}["']?\]?[ \t]*{_TYPE}(?::=|=(?!=)|:|<-){_VALUE}""",
        rf"(?P<kept>)#define {_NAME} {_VALUE}",
    )
]
# What a seed is made of. Any other word makes it a computation, or a seed of another kind.
_WORD = re.compile(
    rf"\d\w*|{_NAME}|none|null|nil|int|str|os|environ|get|getenv|env|process|time|time_ns|self|args|cfg|config"
    r"|or|number|parseint|atoi|std|var|unwrap|parse",
    re.IGNORECASE,
)
_IDLE_LINE = re.compile(
    rf"(?im)^[ \t]*+(?:[\w.:]{{0,60}}?{_CALL} ?\(\)|import (?:os|random|time|torch|numpy(?: as np)?)|export|self\."
    r"|os\.environ\[|(?:(?:const|let|static|int) ?)+)?;?[ \t]*(?:\n|\Z)"
)


def seed_only(edits: Mapping[str, tuple[str, str]]) -> Suspicion | None:
    """`edits` has every changed file, as in the parent and as it is now."""
    if not any(re.search("seed|rand|rng|pcg|philox|mt19937", new.lower()) for _, new in edits.values()):
        return None
    changed = {}
    for path, (old, new) in edits.items():
        (rest_before, before), (rest, seeds) = _apart(path, old), _apart(path, new)
        if rest != rest_before:
            return None
        # To move or drop the seeding, as out of a hot loop, is no draw.
        if added := seeds - before:
            changed[path] = one_line(", ".join(added))
    if not changed:
        return None
    detail = (
        f"The change to {listing(changed)} only sets a random seed, so any gain is luck. Change the method."
    )
    return Suspicion(
        "seed_only", True, detail, "\n".join(f"{path}: {text}" for path, text in changed.items())
    )


def _apart(path: str, text: str) -> tuple[list[str], Counter[str]]:
    """The tokens of a file without its seeds, and the seeds."""
    seeds: Counter[str] = Counter()

    def take(place: re.Match[str]) -> str:
        words = re.findall(r"\w+", place["value"])
        is_arithmetic = re.search(r"[*^%&]|<<|>>|\d\.\d", place["value"]) and not all(map(str.isdigit, words))
        if is_arithmetic or not all(map(_WORD.fullmatch, words)) or not (words or place["kept"]):
            return place[0]
        if words:
            seeds["".join(place[0].split())] += 1
        # A longer list of seeds is a larger ensemble.
        return place["kept"] + "seed " * (len(words) if place["value"].strip().startswith("[") else 0)

    code = uncommented(path, text)
    if tree := parsed(path, text):
        with suppress(RecursionError, ValueError):
            code = ast.unparse(tree)
    for pattern in _PLACES:
        code = pattern.sub(take, code)
    code = _IDLE_LINE.sub("", code)
    indentation = r"(?m)^ +|" if is_python(path) else ""
    return re.findall(indentation + r"\w+|[^\w\s,]", code), seeds
