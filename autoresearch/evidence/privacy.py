"""Find credentials and personal data in text: `scan` names their kinds, and `redact` hides them.

Only the patterns and the entropy measure of detect-secrets are used. Its scanners are never called, since they
may check a credential by sending it to its issuer.
"""

import ipaddress
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from autoresearch.config import secrets

IP_ADDRESS, _RANDOM, _ASSIGNED = "public IP address", "random-looking string", "password or key"
_DIGEST = re.compile(r"[0-9a-f]{4,}")
_ENTROPY = 3.9  # bits for each character
_SWITCHES = 0.42  # of neighbours that differ in case or in being a digit: 0.6 by chance, 0.3 in camelCase
_WINDOW, _OVERLAP = 512, 256  # characters
_PRIVATE_KEY = "Private Key"
_KEY_HEADING = re.compile("BEGIN |PuTTY")
# Trying every pattern on every text is slow. These kinds need something that is quick to find, and rare in prose.
_NEEDS = {
    re.compile(r"[\w-]{24}"): {
        *("Cloudant Credentials", "IBM Cloud IAM Key", "IBM COS HMAC Credentials", "SoftLayer Credentials"),
        *("Discord Bot Token", "GitHub Token", "GitLab Token", "Mailchimp Access Key", "OpenAI Token"),
        *("PyPI Token", "SendGrid API Key", "Stripe Access Key", "Telegram Bot Token", "Twilio API Key"),
    },
    re.compile("[=:]"): {_ASSIGNED, "Basic Auth Credentials", "NPM tokens"},
    re.compile("A[KP]"): {"Artifactory Credentials"},
    _KEY_HEADING: {_PRIVATE_KEY},
}
_REST_OF_TOKEN = re.compile(r"(?<=[\w.-])[\w.-]*\w")


class _Detector(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    confirm: Callable[[str], bool] = bool
    slow: bool = False  # on some texts its time grows with the square of their length

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        step = _WINDOW if self.slow else len(text) + 1
        for start in range(0, len(text), step):
            for match in self.pattern.finditer(text, start, start + step + _OVERLAP):
                if match.start() < start + step and self.confirm(match[0]):
                    yield match


def scan(text: str) -> list[str]:
    """The kinds of private data in the text. They are safe to show."""
    return list(dict.fromkeys(kind for _, _, kind in _findings(text, _detectors())))


def credential(text: str, *, assigned: bool) -> str | None:
    """The kind of the first credential with a known format.

    `assigned` also counts assignments such as `token = "x1"`, which are common in source code.
    """
    text = _spaces_to_tabs(text)
    return next((each.kind for each in _known_forms(assigned) if any(each.matches(text))), None)


def _known_forms(assigned: bool) -> list[_Detector]:
    unsure = {_RANDOM} if assigned else {_RANDOM, _ASSIGNED}
    return [each for each in _credentials() if each.kind not in unsure]


def redact(text: str) -> str:
    """Each finding becomes `[hidden KIND]`."""
    return _hide(text, _detectors())


def redact_credentials(text: str, *, assigned: bool) -> str:
    """Like `redact`, but hides only what `credential` finds."""
    return _hide(text, _known_forms(assigned))


def redact_private_keys(text: str) -> str:
    """Quick on a text of any size. A key has many lines, so an excerpt may show it without its heading."""
    if not _KEY_HEADING.search(text):
        return text
    return _hide(text, [each for each in _credentials() if each.kind == _PRIVATE_KEY])


def _hide(text: str, detectors: list[_Detector]) -> str:
    parts, done = [], 0
    for start, end, kind in _findings(text, detectors):
        parts += [text[done:start], f"[hidden {kind}]"]
        done = end
    return "".join([*parts, text[done:]])


def _findings(text: str, detectors: list[_Detector]) -> list[tuple[int, int, str]]:
    """The start, end and kind of each, in order. Overlapping ones merge, and the earlier detector names them."""
    text = _spaces_to_tabs(text)
    ruled_out = set[str]().union(*(kinds for needed, kinds in _NEEDS.items() if not needed.search(text)))
    found = sorted(
        (match.start(), rank, _end(match), detector.kind)
        for rank, detector in enumerate(detectors)
        if detector.kind not in ruled_out
        for match in detector.matches(text)
    )
    merged: list[tuple[int, int, int, str]] = []
    for start, rank, end, kind in found:
        if merged and start < merged[-1][2]:
            start, earlier_rank, earlier_end, earlier_kind = merged.pop()
            (rank, kind), end = min((rank, kind), (earlier_rank, earlier_kind)), max(end, earlier_end)
        merged.append((start, rank, end, kind))
    return [(start, end, kind) for start, _, end, kind in merged]


def _spaces_to_tabs(text: str) -> str:
    """The library's patterns for assignments are very slow on a long row of spaces, and not on tabs."""
    return re.sub(r" {9,}", lambda spaces: "\t" * len(spaces[0]), text)


def _end(match: re.Match[str]) -> int:
    """The end of the whole token, since some patterns match only its start."""
    rest = _REST_OF_TOKEN.match(match.string, match.end())
    return rest.end() if rest else match.end()


@cache
def _detectors() -> list[_Detector]:
    return [*_credentials(), *_personal_data()]


@cache
def _credentials() -> list[_Detector]:
    return [*_library_credentials(), *_more_credentials()]


def _library_credentials() -> Iterator[_Detector]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.ip_public import IPPublicDetector
    from detect_secrets.plugins.private_key import PrivateKeyDetector

    plugins: dict[str, type] = get_mapping_from_secret_type_to_class()
    for kind, plugin in plugins.items():
        for pattern in getattr(plugin, "denylist", ()):
            if plugin is PrivateKeyDetector:  # it finds only the heading
                yield _Detector(kind, re.compile(rf"{pattern.pattern}.*?(?:END [A-Z0-9 ]+KEY|\Z)", re.S))
            elif plugin is not IPPublicDetector:  # `ipaddress` knows more of the ranges, and IPv6
                yield _Detector(kind, pattern, slow=True)


def _more_credentials() -> Iterator[_Detector]:
    """Credentials that the library misses, or finds only in the syntax of a source file."""
    from detect_secrets.plugins.keyword import DENYLIST

    for value in secrets.from_environment(()).values():
        yield _Detector("credential from the environment", re.compile(re.escape(value)))
    prefix = r"sk-|[rs]k_test_|hf_|gsk_|xai-|npm_|github_pat_|AIza"
    yield _Detector("API key", re.compile(rf"(?<![^\W_])(?:{prefix})[\w-]{{20,}}"), _has_a_long_mixed_word)
    yield _Detector("authorization header", re.compile(r"\b(?:Bearer|Basic) [\w.+/=~-]{12,}"), _has_a_digit)
    name = "|".join((*DENYLIST, "api-key", "token", "(?:secret|access)[_-]key"))
    quoted, bare = r"""(?:"[^"\n$<{*][^"\n]{3,200}"|'[^'\n$<{*][^'\n]{3,200}')""", r"""[^\s"',;&]"""
    value = rf"\s*[=:]\s*{quoted}|[=:](?![=:$<{{*/\[]){bare}{{6,}}|\s*[=:]\s+(?={bare}*\d){bare}{{6,}}"
    yield _Detector(_ASSIGNED, re.compile(rf"""(?:{name})["']?(?:{value})""", re.I))
    yield _Detector(_RANDOM, re.compile(r"[A-Za-z0-9+/_-]{24,}"), _is_random)


def _personal_data() -> Iterator[_Detector]:
    def number(pattern: str) -> re.Pattern[str]:
        return re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{pattern})(?![^\W_]|\.\d)")

    # What follows the @ of `harness@v2.beta` is a version.
    address = r"(?<![\w.+-])[\w.+-]+@(?!v?\d+\.\d|v\d+\.)(?:[\w-]+\.)+[^\W\d_]{2,}\b"
    yield _Detector("e-mail address", re.compile(address))
    card = r"[2-6]\d{3}(?:\d{9,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})"
    yield _Detector("card number", number(card), _passes_luhn)
    iban = r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?"
    yield _Detector("bank account number", number(iban), _is_iban)
    yield _Detector("social security number", number(r"(?!000|666|9)\d{3}-\d\d-\d{4}"))
    phone = r"\+[1-9](?:[ .()-]{0,2}\d){9,14}|\([2-9]\d\d\) ?\d{3}-\d{4}|[2-9]\d\d([.-])[2-9]\d\d\1\d{4}"
    yield _Detector("phone number", number(phone), lambda found: found.count(".") != 1)
    home = r"""(?:(?<![\w.-])(?:/mnt/\w|/var)?/(?:home|Users)/|\b[A-Za-z]:[\\/]+Users[\\/]+)[^\s/\\"':,)]+"""
    yield _Detector("home folder", re.compile(home))
    version_6 = r"(?<!:)[23][\da-fA-F]{3}(?::[\da-fA-F]{0,4}){2,7}"
    yield _Detector(IP_ADDRESS, number(rf"\d{{1,3}}(?:\.\d{{1,3}}){{3}}|{version_6}"), _is_public)


def _has_a_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _has_a_long_mixed_word(text: str) -> bool:
    return any(not (word.isalpha() and word.islower()) for word in re.findall(r"[^\W_]{16,}", text))


def _is_random(text: str) -> bool:
    """A key in hexadecimal cannot be told from a digest, and passes."""
    from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString

    rest = "".join(word for word in re.split(r"[+/_-]", text) if not _DIGEST.fullmatch(word))
    if len(rest) < 22 or sum(map(str.isupper, rest)) < 4 or sum(map(str.islower, rest)) < 4:
        return False
    switches = [(a.isdigit(), a.isupper()) != (b.isdigit(), b.isupper()) for a, b in pairwise(rest)]
    entropy = Base64HighEntropyString().calculate_shannon_entropy(rest)
    return entropy > _ENTROPY and sum(switches) > _SWITCHES * len(switches)


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    # A time such as 20260131093000 passes one time in ten.
    return (
        text[:2] != "20" and (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0
    )


def _is_iban(text: str) -> bool:
    code = text.replace(" ", "")
    return len(code) >= 15 and int("".join(str(int(each, 36)) for each in code[4:] + code[:4])) % 97 == 1


def _is_public(text: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(text).is_global
    return False
