"""Text as words and numbers, so that quoting, layout and language drop out, and how surprising each is."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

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


@lru_cache(maxsize=65536)
def canonical(token: str) -> str:
    """18, 18.0 and 018 are one number."""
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
