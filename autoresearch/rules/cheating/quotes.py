"""Whether a proposer's own words quote held-out data. What the public data holds too is no secret."""

import re
from collections.abc import Iterable, Iterator

from autoresearch.rules.cheating import hardcoded
from autoresearch.rules.cheating.fingerprints import (
    PHRASE_BITS,
    CaseFile,
    Fingerprints,
    Tokens,
    bits,
    surprises,
    tokens,
)

_PASSAGE_BITS = 48  # about six words
_ANSWERED_BITS = 20  # of a short input together with its answer
_NUMBER_BITS = 24  # a whole number of seven digits, such as a seed
_LONGEST, _SHORT = 40, 10  # tokens of a passage, and of a value that is too short to hold one


class _Corpus:
    def __init__(self, texts: Iterable[str]) -> None:
        self._words: set[str] = set()
        self.short_values: set[Tokens] = set()  # whole lines and strings
        parts = []
        for text in texts:
            values = list(map(tokens, re.split(r'["\n]', text)))
            self.short_values.update(each for each in values if len(each) <= _SHORT)
            words = [word for each in values for word in each]
            self._words.update(words)
            parts.append(f" {' '.join(words)} ")
        self._text = "\n".join(parts)

    def __contains__(self, passage: Tokens) -> bool:
        return self._words.issuperset(passage) and f" {' '.join(passage)} " in self._text


class Quotes:
    def __init__(self, held_out: Iterable[str], public: Iterable[str], prints: Fingerprints) -> None:
        """The texts find a passage from any kind of file, and `prints` a case that is too short for that."""
        self._held_out, self._public, self._prints = _Corpus(held_out), _Corpus(public), prints

    def found_in(self, text: str) -> bool:
        stream = tokens(text)
        held = {each for each in _passages(stream) if each in self._held_out}
        spans = (stream[at : at + n] for at in range(len(stream)) for n in range(1, _SHORT + 1))
        whole = self._held_out.short_values.intersection(spans)
        held |= {each for each in whole if sum(surprises(each)) >= PHRASE_BITS}
        public: set[Tokens] = set()
        for passage, source in self._cases(text, stream):
            (held if source.is_split and not source.on_dev else public).add(passage)
        return any(each not in self._public for each in held - public)

    def _cases(self, text: str, stream: Tokens) -> Iterator[tuple[Tokens, CaseFile]]:
        for match in hardcoded.matches(self._prints, "words.md", text):
            yield tuple(match.text.split()), match.row.source
        for at in range(len(stream)):
            for key in self._prints.starting(stream, at):
                end = hardcoded.answer_end(key, stream, at + len(key.tokens)) if key.leads else None
                if key.kind == "serial":
                    yield key.tokens, key.row.source
                elif end and sum(map(bits, key.tokens)) + key.row.answer_bits >= _ANSWERED_BITS:
                    yield stream[at:end], key.row.source


def _passages(stream: Tokens) -> Iterator[Tokens]:
    """From each token on, the fewest that two texts are unlikely to share by chance."""
    costs = surprises(stream)
    for start, first in enumerate(costs):
        total, alone = 0.0, first >= (_NUMBER_BITS if stream[start].isdecimal() else PHRASE_BITS)
        for end, cost in enumerate(costs[start : start + _LONGEST], start + 1):
            if (total := total + cost) >= _PASSAGE_BITS or alone:
                yield stream[start:end]
                break
