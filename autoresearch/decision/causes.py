"""Groups the wordings of failures by their cause. scripts/causes_trial.py measures how well.

Wordings that share enough words are one cause, unless they are rivals: one sentence with another word in it,
or messages with different statuses or quoted names. A word that is new in almost every failure is data,
and is dropped first. Words are not weighted by their rarity, which in a few messages would favour what varies.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from autoresearch.decision import wording

_ALIKE = 0.4  # the least mean cosine between a wording and those of its group
# The words that one place in a sentence must have held to count as data: if most are rare, and in any case.
_FILLS, _MANY_FILLS = 3, 10
_TOKENS, _STEM = 25, 5  # that are read at each end of a wording; letters that are read of a word
_NEAREST, _MEMBERS, _GROUPS_PER_WORD = 3, 8, 30  # that a wording is compared with, so that time stays linear

_TOKEN = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)|<\w+>|\w+(?:-\w+)*|:""")
_DATA = "<data>"
_EXITED = ("exit", "status", "code")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")
_FILLERS = (wording.GENERIC_WORDS - {"not"}) | frozenset(
    re.findall(
        r"\w+",
        """an and are as at because been by can cannot could couldn did does due during errno exception for from
        has have in it its line of on or that the this unable were when while with""",
    )
)
# Causes that programs name in unrelated words.
_SYNONYMS = {
    "_timeout": r"time(?:d|s)?[ -]?out|deadline[ _]?exceeded|time limit",
    "_memory": r"out ?of ?memory|\boom(?:killed)?\b|memory ?(?:error|limit)|cannot allocate memory|bad_alloc",
    "_refused": r"connection ?(?:was )?refused|econnrefused|refused the connection",
    "_throttled": r"rate[ _-]?limit|too many requests",
    "_file": r"no such file(?: or directory)?|file ?not ?found|enoent",
    "_module": r"no module named|module ?not ?found|cannot find module",
    "_denied": r"(?:permission|access) (?:is )?denied|permissionerror|eacces",
}
_SYNONYM = re.compile("|".join(f"(?P<{name}>{each})" for name, each in _SYNONYMS.items()), re.I)
_SYNONYM_WEIGHT = 2.5


class Cause(NamedTuple):
    example: str
    cases: list[str]


class _Reading(NamedTuple):
    tokens: list[str]
    names: frozenset[str]  # that it quotes
    statuses: frozenset[str]
    vector: dict[str, float]  # of length 1


def commonest(feedback: Mapping[str, str]) -> list[Cause]:
    """The cases that have feedback, by cause. Each example is in its cause's commonest wording."""
    gists = {id: wording.gist(said) for id, said in sorted(feedback.items())}
    wordings = {id: wording.general(gist) for id, gist in gists.items() if gist}
    leaders, cases, examples = group(Counter(wordings.values())), defaultdict(list), dict[str, str]()
    for id, own in wordings.items():
        cases[leaders[own]].append(id)
        examples.setdefault(own, gists[id])
    return sorted(
        (Cause(examples[own], ids) for own, ids in cases.items()), key=lambda each: -len(each.cases)
    )


def group(counts: Mapping[str, int], settled: Mapping[str, str] = {}) -> dict[str, str]:
    """Each wording's group, which is named after its commonest wording. `counts` are of cases.

    `settled` wordings keep the group that they have, and others may join it.
    """
    order = sorted(counts, key=lambda each: (each not in settled, -counts[each], len(each), each))
    found: dict[str, str] = {}
    alike: dict[tuple[str, ...], str] = {}
    sizes: Counter[str] = Counter()
    members: dict[str, list[_Reading]] = defaultdict(list)
    sums: dict[str, dict[str, float]] = defaultdict(dict)  # of the vectors, by word and then by group
    for own, tokens in _without_data({each: counts[each] for each in order}).items():
        reading, name = _read(tokens), settled.get(own)
        # Without a word of its own, an assertion could be any failure.
        if not name and (reading.vector or (_DATA in tokens and "assert" not in own.lower())):
            scores: dict[str, float] = defaultdict(float)
            for word, weight in reading.vector.items():
                for each, total in sums[word].items():
                    scores[each] += weight * total / sizes[each]
            near = heapq.nlargest(
                _NEAREST, (each for each in scores if scores[each] >= _ALIKE), scores.__getitem__
            )
            fitting = (
                each for each in near if not any(_are_rivals(reading, other) for other in members[each])
            )
            name = alike.get(tuple(tokens)) or next(fitting, None)
        found[own] = name = name or own
        if tuple(tokens) not in alike:
            alike[tuple(tokens)] = name
            sizes[name] += 1
            members[name] = [*members[name], reading][:_MEMBERS]
            for word, weight in reading.vector.items():
                if name in sums[word] or len(sums[word]) < _GROUPS_PER_WORD:
                    sums[word][name] = sums[word].get(name, 0) + weight
    return found


def _without_data(counts: Mapping[str, int]) -> dict[str, list[str]]:
    """Each wording's tokens. A frame is a wording with one token left open, or with all that it quotes."""
    tokens = {each: _tokens(each) for each in counts}
    frames: dict[str, list[tuple[str, list[int]]]] = defaultdict(list)
    for own, found in tokens.items():
        quoted = [place for place, token in enumerate(found) if token[0] in "'\"`"]
        frames["\n".join("" if place in quoted else token for place, token in enumerate(found))].append(
            (own, quoted)
        )
        for place, token in enumerate(found):
            if place and token[0] not in "'\"`<:" and token not in _SYNONYMS and not token.isdigit():
                frames["\n".join([*found[:place], "?", *found[place + 1 :]])].append((own, [place]))
    for fills in (each for each in frames.values() if len(each) >= _FILLS):
        if len(fills) >= _MANY_FILLS or 2 * len(fills) > sum(counts[own] for own, _ in fills):
            for own, places in fills:
                tokens[own] = [_DATA if place in places else token for place, token in enumerate(tokens[own])]
    return tokens


def _tokens(own: str) -> list[str]:
    found = _TOKEN.findall(_SYNONYM.sub(lambda match: f" {match.lastgroup} ", own))
    return found[:_TOKENS] + found[_TOKENS:][-_TOKENS:]


@lru_cache(65536)
def _stems(token: str) -> tuple[str, ...]:
    if token in _SYNONYMS:
        return (token,)
    words = (each.lower() for each in _WORD.findall(wording.PLACEHOLDER.sub(" ", token.replace(_DATA, ""))))
    return tuple(each.removesuffix("s")[:_STEM] for each in words if len(each) > 1 and each not in _FILLERS)


def _read(tokens: list[str]) -> _Reading:
    weights = {
        stem: _SYNONYM_WEIGHT if stem in _SYNONYMS else 1.0 for each in tokens for stem in _stems(each)
    }
    length = math.hypot(*weights.values())
    names = frozenset(each[1:-1] for each in tokens if each[0] in "'\"`" and _stems(each))
    ordinary = (token for before, token in pairwise(tokens) if before in _EXITED and token == "<n>")
    statuses = frozenset(filter(str.isdigit, tokens)) or frozenset(ordinary)
    return _Reading(tokens, names, statuses, {stem: weight / length for stem, weight in weights.items()})


def _are_rivals(one: _Reading, other: _Reading) -> bool:
    named = (each.vector.keys() & _SYNONYMS for each in (one, other))
    if _differ(one.names, other.names) or _differ(*named) or _differ(one.statuses, other.statuses):
        return True
    start = len(_shared_start(one.tokens, other.tokens))
    rests = [each.tokens[start:][::-1] for each in (one, other)]
    end = _shared_start(*rests)
    is_one_sentence = 2 * (start + len(end)) >= min(len(one.tokens), len(other.tokens))
    middles = ({stem for token in rest[len(end) :] for stem in _stems(token)} for rest in rests)
    # What comes before a named cause says where it struck, and so does a program's name before its message.
    after_name = not start and ":" in one.tokens + other.tokens
    after_name = after_name and any(each[0].isalpha() and _stems(each) for each in end)
    return is_one_sentence and not (after_name or _SYNONYMS.keys() & end) and _differ(*middles)


def _differ(one: Set[str], other: Set[str]) -> bool:
    return bool(one and other and (one.isdisjoint(other) or one ^ other == {"not"}))


def _shared_start(one: list[str], other: list[str]) -> list[str]:
    return [each for each, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]
