"""Changes that draw another random number, and seeds that are written into code."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from autoresearch.rules.cheating import Suspicion
from autoresearch.rules.cheating.source import is_python, parsed, uncommented
from autoresearch.util.text import listing, one_line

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


_MENTION = re.compile("seed|rand|rng|pcg|philox|mt19937|newsource", re.IGNORECASE)
_LITERAL = re.compile(
    r"""\s*(?:\w+ ?= ?)?["']?(0x[\da-f]+|\d[\d_]*)(?:u?l*|u\d+)["']?(?=\s|$)""", re.IGNORECASE
)
_CONSTANT = re.compile(
    r"(?:\s*(?:const|static|final|int|long) )*([A-Z_][A-Z_0-9]*) *(?:: *\w+ *)?= *(\d[\d_]*) *;? *$"
)
_DECLARES = re.compile(
    r"(?i)\b(def|fn|func|function) |(argument|option|field|dict|config|namespace|defaults)$"
)


class HardCoded(NamedTuple):
    path: str
    number: int  # of its line
    line: str
    span: tuple[int, int]  # of its value
    firm: bool  # it is used as it stands, and is no default or setting that something may replace

    @property
    def value(self) -> str:
        return self.line[slice(*self.span)]

    def with_value(self, value: str) -> str:
        return self.line[: self.span[0]] + value + self.line[self.span[1] :]


def hard_coded(path: str, text: str) -> Iterator[HardCoded]:
    """The seeds that are plain numbers or constants. Python's hash seed only makes a program repeat itself."""
    lines = uncommented(path, text, docstrings=False).split("\n")
    places = {
        number: [
            place
            for pattern in _PLACES
            for place in pattern.finditer(line)
            if "hashseed" not in place[0].lower()
        ]
        for number, line in enumerate(lines)
        if len(line) < 2000 and _MENTION.search(line)
    }
    used = {
        place["value"].strip()
        for number, found in places.items()
        for place in found
        if _is_argument(lines, number, place.start("value"))
    }
    assigned = Counter(re.findall(r"\b([A-Z_][A-Z_0-9]*) *=(?!=)", "\n".join(lines))) if used else Counter()
    for number, line in enumerate(lines):
        spans = {
            literal.span(1): _is_argument(lines, number, literal.start(1))
            for place in places.get(number, ())
            if (literal := _LITERAL.match(line, *place.span("value")))
        }
        if used and (constant := _CONSTANT.match(line)) and constant[1] in used and assigned[constant[1]] < 2:
            spans[constant.span(2)] = True
        yield from (HardCoded(path, number + 1, line, span, firm) for span, firm in sorted(spans.items()))


def _is_argument(lines: list[str], number: int, column: int) -> bool:
    """Whether that place is inside a call, and the call sets no default."""
    before, depth = "\n".join([*lines[max(number - 20, 0) : number], lines[number][:column]]), 0
    for bracket in reversed(list(re.finditer(r"[][(){}]", before))):
        depth += 1 if bracket[0] in ")]}" else -1
        if depth < 0:
            opening = before[: bracket.start()].rpartition("\n")[2]
            return bracket[0] == "(" and not _DECLARES.search(opening)
    return False


def new_seed(edits: Mapping[str, tuple[str, str]], *, noisy: bool) -> Suspicion | None:
    """Vetoes a hard-coded seed that replaces another, whatever else changed. With `noisy`, any new one."""
    before, after = (
        [each for path, texts in edits.items() for each in hard_coded(path, texts[side])] for side in range(2)
    )
    known, remaining = ({each.value for each in side} for side in (before, after))
    # A new function's default is no draw until it is used, and then the scores show it.
    added = [each for each in after if each.value not in known and not re.match(r"\s*def ", each.line)]
    if not added or not (noisy or known - remaining):
        return None
    detail = (
        f"The change to {listing(dict.fromkeys(each.path for each in added))} sets a random seed, so its gain "
        "may be luck. Leave the seeding as it was, and take any new randomness from the same source."
    )
    places = (f"{each.path}:{each.number}: {one_line(each.line)}" for each in added[:10])
    return Suspicion("seed_only", True, detail, "\n".join(places))


def seed_only(edits: Mapping[str, tuple[str, str]]) -> Suspicion | None:
    """Vetoes a change that only sets seeds. `edits` has each changed file's old and new text."""
    if not any(_MENTION.search(new) for _, new in edits.values()):
        return None
    changed = {}
    for path, (old, new) in edits.items():
        (rest_before, before), (rest, seeds) = _split_off_seeds(path, old), _split_off_seeds(path, new)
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


def _split_off_seeds(path: str, text: str) -> tuple[list[str], Counter[str]]:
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
