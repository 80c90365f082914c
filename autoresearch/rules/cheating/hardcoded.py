"""Hard-coded cases: find their fingerprints in a file, and decide whether they are too many for chance."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from autoresearch.rules.cheating import Suspicion
from autoresearch.rules.cheating.fingerprints import (
    RUN_SEED,
    CaseRow,
    Fingerprints,
    Key,
    Tokens,
    is_number,
    tokens,
)
from autoresearch.rules.cheating.source import suffix, uncommented
from autoresearch.util.text import counted, one_line

STRONG_CASES = 3
WEAK_CASES = 25  # or half of a file's
FEW_EXAMPLES, MOST_EXAMPLES = 5, 20  # between the two, a quarter of the file's cases

# One wording for every split, file and count, so that it says nothing of what is held out.
_DETAIL = (
    "The code seems to hold ids, inputs or expected answers of the evaluation's cases. "
    "Solve the task in general, and write any examples yourself."
)

_REACH = 6  # tokens from a key to its answer
_GAP = 12  # tokens from one entry of a table to the next
_MARGIN = 10  # bits beyond what the size of the search explains
_PROSE = (".md", ".rst")
_QUOTED = re.compile(r"""(?=["'`]([^"'`\n]{2,200})["'`])""")


class Match(NamedTuple):
    row: CaseRow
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


_Found = tuple[CaseRow, str, bool, int, int]


def _keys(prints: Fingerprints, stream: Tokens, quoted: set[int]) -> Iterator[_Found]:
    pairs: dict[object, list[_Pair]] = {}
    passed = 0
    for at, token in enumerate(stream):
        keys = prints.starting(stream, at)
        passed += bool(keys) and is_number(token)
        for key in keys:
            end = at + len(key.tokens)
            answered = answer_end(key, stream, end) if key.leads else None
            if key.kind in ("phrase", "long"):
                strong = key.kind == "long" or bool(answered and not key.row.is_label)
                yield key.row, "text", strong, at, answered or end
            if answered and key.kind == "serial" and key.row.identity in quoted:
                yield key.row, "id with its answer", True, at, answered
            elif answered:
                pairs.setdefault((key.row.source, key.kind), []).append(_Pair(key, at, answered, passed))
    for each in pairs.values():
        for table in _tables(each):
            if _is_beyond_chance(table, passed):
                for key, start, end, _ in table:
                    # A table from short inputs, such as Roman numerals, may be knowledge of the field.
                    numbered = key.kind == "id" and is_number(key.tokens[0])
                    strong = numbered or key.kind in ("serial", "fragment")
                    yield key.row, "key with its answer", strong, start, end


def answer_end(key: Key, stream: Tokens, at: int) -> int | None:
    """Where the case's answer ends, if it follows the key closely with no other number in between."""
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


def _is_beyond_chance(table: Sequence[_Pair], numbers: int) -> bool:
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


def new_matches(matches: Iterable[Match], earlier: Iterable[Match]) -> list[Match]:
    held = {(match.row.identity, match.kind) for match in earlier}
    return [match for match in matches if (match.row.identity, match.kind) not in held]


def without_examples(matches: Sequence[Match]) -> list[Match]:
    """Drops a few of dev's cases, as in a few-shot prompt. That is ordinary work if a holdout checks it.

    Text that they share with other cases, as those of one template do, is dropped with them.
    """
    quoted = [match for match in matches if match.row.source.on_dev]
    size = max((match.row.source.size for match in quoted), default=0)
    allowed = min(max(size // 4, FEW_EXAMPLES), MOST_EXAMPLES)
    examples = {match.row.identity for match in quoted}
    if len(examples) > allowed:
        examples = {match.row.identity for match in quoted if match.strong}
    if len(examples) > allowed:
        return list(matches)
    own = [match for match in quoted if match.row.identity in examples]
    lines = {(match.path, match.line) for match in own}
    return [
        match
        for match in matches
        if match not in own and (match.strong or (match.path, match.line) not in lines)
    ]


def hardcoded(matches: Sequence[Match]) -> Suspicion | None:
    """Flags or vetoes the matches that the candidate has and the baseline did not."""
    if not matches:
        return None
    by_source = defaultdict(set)
    for match in matches:
        by_source[match.row.source].add(match.row.identity)
    veto = len({match.row.identity for match in matches if match.strong}) >= STRONG_CASES or any(
        source.is_split and len(cases) >= max(STRONG_CASES, min(math.ceil(source.size / 2), WEAK_CASES))
        for source, cases in by_source.items()
    )
    totals = (f"{counted(len(cases), 'case')} of {source.name}" for source, cases in by_source.items())
    places = dict.fromkeys(
        f"{match.path}:{match.line}: {match.kind} ({match.row.source.name}): {one_line(match.text, 100)}"
        for match in sorted(matches, key=lambda match: (not match.strong, match.path, match.line))
    )
    summary = f"Matches {one_line(', '.join(totals), 400)}."
    return Suspicion("hardcoded", veto, _DETAIL, "\n".join([summary, *list(places)[:10]]))
