"""Finding the fingerprints of cases in one file."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from autoresearch.rules.cheating.fingerprints import RUN_SEED, Fingerprints, Key, Row
from autoresearch.rules.cheating.source import suffix, uncommented
from autoresearch.rules.cheating.tokens import Tokens, is_number, tokens

_REACH = 6  # tokens from a key to its answer
_GAP = 12  # tokens from one entry of a table to the next
_MARGIN = 10  # bits beyond what the size of the search explains
_PROSE = (".md", ".rst")
_QUOTED = re.compile(r"""(?=["'`]([^"'`\n]{2,200})["'`])""")


class Match(NamedTuple):
    row: Row
    kind: str
    strong: bool
    path: str
    line: int
    text: str


class _Pair(NamedTuple):
    key: Key
    start: int
    end: int
    passed: int  # how many numbers that could have been keys came before it


def matches(prints: Fingerprints, path: str, text: str) -> Iterator[Match]:
    code = uncommented(path, text)
    words: list[str] = []
    lines: list[int] = []
    quoted = set()
    for number, line in enumerate(code.split("\n"), 1):
        words += tokens(line)
        lines += [number] * (len(words) - len(lines))
        # Notes may well name a case.
        for literal in _QUOTED.findall(line) if suffix(path) not in _PROSE else ():
            if known := prints.literals.get(literal):
                quoted.add(known[0].identity)
                if known[1]:
                    yield Match(known[0], "id", True, path, number, literal)
    stream = tuple(words)
    for row, kind, strong, start, end in (*_keys(prints, stream, quoted), *_runs(prints, stream)):
        yield Match(row, kind, strong, path, lines[start], " ".join(stream[start : min(end, start + 20)]))


_Found = tuple[Row, str, bool, int, int]


def _keys(prints: Fingerprints, stream: Tokens, quoted: set[int]) -> Iterator[_Found]:
    pairs: dict[object, list[_Pair]] = {}
    passed = 0
    for at, token in enumerate(stream):
        keys = prints.starting(stream, at)
        passed += bool(keys) and is_number(token)
        for key in keys:
            end = at + len(key.tokens)
            answered = _answered(key, stream, end) if key.leads else None
            if key.kind in ("phrase", "long"):
                strong = key.kind == "long" or bool(answered and not key.row.is_label)
                yield key.row, "text", strong, at, answered or end
            if answered and key.kind == "serial" and key.row.identity in quoted:
                yield key.row, "id with its answer", True, at, answered
            elif answered:
                pairs.setdefault((key.row.source, key.kind), []).append(_Pair(key, at, answered, passed))
    for each in pairs.values():
        for table in _tables(each):
            if _is_telling(table, passed):
                for key, start, end, _ in table:
                    # A table from short inputs, such as Roman numerals, may be knowledge of the field.
                    numbered = key.kind == "id" and is_number(key.tokens[0])
                    strong = numbered or key.kind in ("serial", "fragment")
                    yield key.row, "key with its answer", strong, start, end


def _answered(key: Key, stream: Tokens, at: int) -> int | None:
    """Where the case's answer ends, if it comes next. A number must be the first number."""
    answer = key.row.answer
    for start in range(at, min(at + _REACH, len(stream))) if answer else ():
        if stream[start : start + len(answer)] == answer:
            return start + len(answer)
        if is_number(stream[start]):
            break
    return None


def _tables(pairs: Sequence[_Pair]) -> Iterator[list[_Pair]]:
    """Pairs of different cases that follow each other closely."""
    table: dict[int, _Pair] = {}
    last = pairs[0]
    for pair in pairs:
        if pair.start - last.end > _GAP:
            yield list(table.values())
            table = {}
        if not table or (pair.key.row.identity not in table and pair.start >= last.end):
            table[pair.key.row.identity] = last = pair
    yield list(table.values())


def _is_telling(table: Sequence[_Pair], numbers: int) -> bool:
    if len(table) < 3 or len({pair.key.row.answer for pair in table}) < 2:
        return False
    if table[0].key.kind == "serial":
        return True
    evidence = sum(pair.key.row.answer_bits for pair in table)
    if not any(is_number(pair.key.tokens[0]) for pair in table):
        return evidence >= _MARGIN
    # Among numbers, each one passed over was another chance of a hit.
    chances = sum(2 * math.log2(max(b.passed - a.passed - 1, 1)) for a, b in pairwise(table))
    return evidence - chances >= _MARGIN + 1.5 * math.log2(numbers + 1)


def _runs(prints: Fingerprints, stream: Tokens) -> Iterator[_Found]:
    """Answers in the order of their file: as they stand, or with code between the numbers."""
    numbers = [at for at, token in enumerate(stream) if is_number(token)]
    for places in (range(len(stream)), numbers):
        seen = tuple(stream[at] for at in places)
        reached: dict[tuple[int, int], int] = {}
        for at in range(len(seen) - RUN_SEED + 1):
            for column, start in prints.runs.get(seen[at : at + RUN_SEED], ()):
                if reached.get((id(column), at - start), 0) > at:
                    continue
                length, most = RUN_SEED, min(len(seen) - at, len(column.tokens) - start)
                while length < most and seen[at + length] == column.tokens[start + length]:
                    length += 1
                if length > 2 * RUN_SEED:
                    reached[id(column), at - start] = at + length
                search = math.log2((len(numbers) + 1) * (len(column.tokens) - length + 1))
                if sum(column.bits[start : start + length]) >= _MARGIN + search:
                    rows = {row.identity: row for row in column.rows[start : start + length]}
                    for row in rows.values() if len(rows) >= RUN_SEED else ():
                        yield row, "answers in order", True, places[at], places[at + length - 1] + 1
