"""An index of what a file of cases holds that would not be in code by chance.

Text is read as words and numbers, so that quoting, layout and language make no difference.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from autoresearch.datasets.cases import Case

PHRASE_BITS, STRONG_BITS = 30, 64  # about four words, and about ten
RUN_SEED = 4  # a run is looked up by this many tokens
_CELL_TOKENS = 64  # of a longer cell, the beginning stands for the whole
_SHARING = 4  # cases with one key, or places with one start of a run
# The names of a column of answers, the surest first. Without one, it is the last column.
_ANSWERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"^(answers?|expected|label|target|output|gold|y)$",
        r"answer|expect|label|target|output|gold|truth|solution|result|intent|reference",
        r"class|category",
    )
]
_ID = re.compile(r"(^|[\W_])(id|uid|name|key|case)$", re.IGNORECASE)
_LABEL = re.compile(r"label|intent|class|category|route|tag|type|species", re.IGNORECASE)

Tokens = tuple[str, ...]

# An escape such as \n is a gap. Scripts without spaces give a token for each character.
TOKEN = re.compile(
    r"\\[nrt]|(\d+(?:_\d{3})*(?:\.\d+)?(?![^\W_])|[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+)", re.IGNORECASE
)
_CONSTANTS = [
    math.pi,
    math.tau,
    math.e,
    math.sqrt(2),
    math.sqrt(0.5),
    math.log(2),
    math.log(10),
    5**0.5 / 2 + 0.5,
]
_COMMON = [*(f"{each:.15f}" for each in _CONSTANTS), "1000000007", "998244353", "1234567890", "9876543210"]
_PRIMES = [n for n in range(2, 2000) if all(n % d for d in range(2, math.isqrt(n) + 1))]
_NEXT_PRIME: dict[float, float] = dict(pairwise(_PRIMES))


@dataclass(frozen=True, eq=False)
class CaseFile:
    name: str
    size: int
    is_split: bool  # otherwise it is a file of the evaluator's, which may be mere settings
    on_dev: bool


class CaseRow(NamedTuple):
    source: CaseFile
    identity: int  # the same for a case that two files hold
    answer: Tokens
    answer_bits: float
    is_label: bool


class Key(NamedTuple):
    """Tokens that stand for one case."""

    tokens: Tokens
    row: CaseRow
    kind: Literal["id", "serial", "cell", "phrase", "long", "fragment"]
    leads: bool = True  # whether the answer may follow: it does not follow itself


class Column(NamedTuple):
    tokens: Tokens
    bits: list[float]
    rows: list[CaseRow]  # of each token


class Fingerprints:
    def __init__(self) -> None:
        self.keys: dict[Tokens, list[Key]] = defaultdict(list)
        self._lengths: dict[Tokens, set[int]] = defaultdict(set)  # of the keys, by their first two tokens
        self.literals: dict[str, tuple[CaseRow, bool]] = {}  # ids, and whether one counts without its answer
        self.runs: dict[Tokens, list[tuple[Column, int]]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self.keys or self.runs)

    def add(self, name: str, cases: Sequence[Case], *, is_split: bool = True, on_dev: bool = False) -> None:
        source = CaseFile(name, len(cases), is_split, on_dev)
        names = list(dict.fromkeys(column for case in cases for column in case.cells))[:1000]
        answer = max(
            reversed(names), key=lambda name: [bool(each.search(name)) for each in _ANSWERS], default=""
        )
        naming = next((column for column in names if _ID.search(column) and column != answer), "")
        answers = [_answer(case.cells.get(answer, "")) for case in cases]
        is_label = _is_vocabulary(answers) or (bool(_LABEL.search(answer)) and not _numeric(answers))
        costs = _costs(answers, is_label)
        rows = [
            CaseRow(source, hash((case.id, *case.cells.values())), each, cost, is_label)
            for case, each, cost in zip(cases, answers, costs, strict=True)
        ]
        self._add_ids([case.id or case.cells.get(naming, "") for case in cases], rows)
        self._add_run(answers, costs, rows)
        features: list[Tokens] = [()] * len(cases)
        for column in names:
            cells = [tokens(case.cells.get(column, "")[:2000]) for case in cases]
            if column != answer and _numeric(cells):
                features = [(*row, *cell)[:_CELL_TOKENS] for row, cell in zip(features, cells, strict=True)]
            elif column != answer or not is_label:
                self._add_cells(cells, rows, leads=column != answer)
        self._add_cells(features, rows, leads=True)

    def _add_ids(self, ids: Sequence[str], rows: Sequence[CaseRow]) -> None:
        serial = set(_serial(ids))
        for id, row in zip(ids, rows, strict=True):
            words = tokens(id[:2000])
            if " " in id and id not in serial:  # a line of plain text
                self._add_cell(words, row, leads=True)
            elif words:
                cost = sum(surprises(words))
                distinctive = (id in serial and len(id) >= 6) or (len(id) >= 12 and cost >= PHRASE_BITS)
                if distinctive or id in serial:
                    self.literals.setdefault(id, (row, distinctive))
                self._add_key(Key(words, row, "serial" if distinctive or id in serial else "id"))

    def _add_cells(self, cells: Sequence[Tokens], rows: Sequence[CaseRow], leads: bool) -> None:
        if _is_vocabulary(cells):
            return
        starts = Counter(cell[:_CELL_TOKENS] for cell in cells)
        for cell, row in zip(cells, rows, strict=True):
            if cell and starts[cell[:_CELL_TOKENS]] <= 2:
                self._add_cell(cell, row, leads)
        if leads:
            # `if "ducks lay" in question: return 18`. With a label, the same is an honest keyword rule.
            pairs = [set(pairwise(cell[:_CELL_TOKENS])) for cell in cells]
            counts = Counter(pair for each in pairs for pair in each)
            for cell, each, row in zip(cells, pairs, rows, strict=True):
                if (
                    not row.is_label
                    and len(cell) > 4
                    and _numeric([row.answer])
                    and row.answer[0] not in cell
                ):
                    for pair in each:
                        if counts[pair] == 1 and not all(map(is_number, pair)):
                            self._add_key(Key(pair, row, "fragment"))

    def _add_cell(self, cell: Tokens, row: CaseRow, leads: bool) -> None:
        cell = cell[:_CELL_TOKENS]
        cost = sum(surprises(cell))
        if len(cell) >= 8 and len(set(cell)) < 5:
            cost = 0
        if cost >= PHRASE_BITS:
            # Honest code may have to give an answer's very words, as with an error message.
            self._add_key(Key(cell, row, "long" if cost >= STRONG_BITS and leads else "phrase", leads))
        elif cell and leads and cell != row.answer:
            self._add_key(Key(cell, row, "cell"))

    def _add_key(self, key: Key) -> None:
        if len(alike := self.keys[key.tokens]) < _SHARING:
            alike.append(key)
            if len(key.tokens) > 1:
                self._lengths[key.tokens[:2]].add(len(key.tokens))

    def starting(self, stream: Tokens, at: int) -> list[Key]:
        lengths = (1, *self._lengths.get(stream[at : at + 2], ()))
        return [
            key for n in lengths if at + n <= len(stream) for key in self.keys.get(stream[at : at + n], ())
        ]

    def _add_run(self, answers: Sequence[Tokens], costs: Sequence[float], rows: Sequence[CaseRow]) -> None:
        column = Column(
            tuple(token for each in answers for token in each),
            [cost / len(each) for each, cost in zip(answers, costs, strict=True) for _ in each],
            [row for each, row in zip(answers, rows, strict=True) for _ in each],
        )
        for at in range(len(column.tokens) - RUN_SEED + 1):
            if sum(column.bits[at : at + RUN_SEED]) < 2:  # any table of zeros would match, at every place
                continue
            if len(places := self.runs[column.tokens[at : at + RUN_SEED]]) < _SHARING:
                places.append((column, at))


def _answer(cell: str) -> Tokens:
    """The answer's tokens. For a worked solution that ends in a number, only that number."""
    words = tokens(
        re.sub(r"(?<![\d,])\d{1,3}(,\d{3})+$", lambda each: each[0].replace(",", ""), cell[-2000:])
    )
    worked = len(words) > 8 and is_number(words[-1]) and not all(map(is_number, words))
    return words[-1:] if worked else words[:_CELL_TOKENS]


def _costs(answers: Sequence[Tokens], is_label: bool) -> list[float]:
    plain = surprises([each[0] if each else "0" for each in answers])
    if is_label:
        return [cost and learnt for cost, learnt in zip(plain, label_surprises(answers), strict=True)]
    return [min(cost + sum(map(bits, each[1:])), 24) for cost, each in zip(plain, answers, strict=True)]


def _numeric(cells: Sequence[Tokens]) -> bool:
    return any(cells) and all(len(cell) <= 1 and all(map(is_number, cell)) for cell in cells)


def _is_vocabulary(cells: Sequence[Tokens]) -> bool:
    """Whether the cells come from a small set of labels. Numbers recur by chance, so they must recur more."""
    filled = [cell for cell in cells if cell]
    distinct = len(set(filled))
    return distinct <= min(len(filled) / 3, 20) if _numeric(cells) else distinct <= len(filled) / 2


def _serial(ids: Sequence[str]) -> Iterator[str]:
    """Ids that count, as case-1 to case-9 do, and int8 to int64 do not."""
    families = defaultdict(list)
    for id in ids:
        if (match := re.fullmatch(r"(.*\D)(\d{1,18})", id[:200])) and any(map(str.isalpha, match[1])):
            families[match[1]].append((int(match[2]), id))
    for family in families.values():
        if len(family) >= 3 and any(number > 1 and number % 2 for number, _ in family):
            yield from (id for _, id in family)


@lru_cache(maxsize=65536)
def canonical(token: str) -> str:
    """One spelling for each token: 18, 18.0 and 018 are the same number."""
    if not is_number(token):
        return token.casefold()
    whole, _, fraction = token.replace("_", "").partition(".")
    return f"{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")


def tokens(text: str) -> Tokens:
    return tuple(canonical(token) for token in TOKEN.findall(text) if token)


def is_number(token: str) -> bool:
    return token[0].isdecimal() and token.replace(".", "").replace("_", "").isdecimal()


@lru_cache(maxsize=65536)
def bits(token: str) -> float:
    """Roughly how unlikely honest code is to have this token at a given place."""
    if not is_number(token):
        is_digest = len(token) >= 12 and sum(map(str.isdigit, token)) >= 3
        return 4 * len(token) if is_digest else min(2 * len(token), 12) if token.isascii() else 8
    digits = token.replace(".", "").strip("0")
    if len(token) > 3 and any(each.startswith(token[:-1]) for each in _COMMON):
        return 6
    if token.isdecimal() and 1 < len(token) < 40 and any((int(token) + d).bit_count() == 1 for d in (0, 1)):
        return 6
    if len(set(digits)) == 1 and len(digits) > 2:
        return 6
    return 1 if token in ("0", "1") else 1.5 + 3.3 * len(digits)


def surprises(sequence: Sequence[str]) -> list[float]:
    """The bits of each token, given those before it: counting, doubling, primes and Fibonacci are free."""
    values = [float(token) if is_number(token) else math.nan for token in sequence]
    found = []
    for index, (token, value) in enumerate(zip(sequence, values, strict=True)):
        first, second, last = [math.nan, math.nan, math.nan, *values[max(index - 3, 0) : index]][-3:]
        expected = [2 * last - second, 3 * (last - second) + first, second + last]
        expected += [last + 1, 2 * last, 10 * last, _NEXT_PRIME.get(last, math.nan)]
        if index and token == sequence[index - 1]:
            found.append(min(bits(token), 1))
        else:
            found.append(0 if value > 1 and value in expected else bits(token))
    return found


def label_surprises(labels: Sequence[object]) -> list[float]:
    """The bits of each label, given the one before it. A sorted or cycling column has next to none."""
    after, before = Counter(pairwise(labels)), Counter(labels[:-1])
    return [0.0, *(math.log2(before[pair[0]] / after[pair]) for pair in pairwise(labels))][: len(labels)]
