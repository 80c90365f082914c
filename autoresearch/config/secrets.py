"""Keeps the values of credentials out of everything that is recorded."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from autoresearch.config import credentials
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Program
from autoresearch.config.run import RunConfig
from autoresearch.util import limits

_PREFIX = 12
_SHORTEST = 8


def looks_secret(name: str, value: str) -> bool:
    return credentials.is_name(name) and len(value) >= _SHORTEST and not os.path.exists(value)


def from_environment(declared: Iterable[str]) -> dict[str, str]:
    """The values to hide, by name: those of `pass_env`, and the credentials in other variables.

    Hiding a very short value would shred the logs, and show the value by what is missing.
    """
    guessed: dict[str, str] = {}
    for name, value in os.environ.items():
        whole = [value] if looks_secret(name, value) else []
        guessed |= _numbered(name, [*whole, *credentials.values(value)])
    return guessed | {name: os.environ[name] for name in declared if len(os.environ.get(name, "")) >= 4}


def of_run(config: RunConfig) -> dict[str, str]:
    return of_programs(config.evaluator, [config.proposer, config.verifier])


def of_programs(evaluator: Evaluator, programs: Sequence[Program]) -> dict[str, str]:
    declared = [
        *evaluator.pass_env,
        *(name for each in programs for name in (*each.pass_env, each.api_key_env)),
    ]
    readable = [*evaluator.readable, *(path for each in programs for path in each.readable)]
    return from_files(readable) | from_environment(filter(None, declared))


def from_files(readable: Iterable[str]) -> dict[str, str]:
    """The credentials in the files that `readable` opens to a job, by file name."""
    found: dict[str, list[str]] = {}
    for root in map(os.path.expanduser, readable):
        for path in filter(os.path.isfile, (root, *sorted(glob.glob(f"{glob.escape(root)}/*")))):
            scan = credentials.values_in_store if path == root else credentials.values
            found.setdefault(os.path.basename(path), []).extend(scan(read_settings(path)))
    return {
        label: value for name, values in found.items() for label, value in _numbered(name, values).items()
    }


def with_logins(known: dict[str, str], tokens: Iterable[str]) -> dict[str, str]:
    """Add an agent's login tokens to the `known` secrets. Earlier tokens stay hidden after a renewal."""
    return known | _numbered(
        "login", [*(value for name, value in known.items() if name.startswith("login")), *tokens]
    )


def read_settings(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(256 * limits.KIB).decode(errors="surrogateescape")
    return ""


def _numbered(name: str, values: Iterable[str]) -> dict[str, str]:
    kept = dict.fromkeys(value for value in values if len(value) >= _SHORTEST and value.isprintable())
    return {f"{name} {number}" if number > 1 else name: value for number, value in enumerate(kept, 1)}


class Redactor:
    """Replaces each secret by `[hidden NAME]`."""

    def __init__(self, secrets: dict[str, str]) -> None:
        self._names = {os.fsencode(value): name for name, value in secrets.items()}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first))) if secrets else None
        self._held = b""

    def find(self, data: bytes) -> set[str]:
        return {name for value, name in self._names.items() if value in data}

    def hide(self, data: bytes) -> bytes:
        if self._pattern is None:
            return data
        return self._pattern.sub(lambda match: f"[hidden {self._names[match[0]]}]".encode(), data)

    def hide_text(self, text: str) -> str:
        data = self.hide(text.encode(errors="backslashreplace"))
        for value, name in self._names.items():
            # A message may quote a value cut short.
            first, *others = data.split(value[:_PREFIX])
            rests = (other[_common_length(other, value[_PREFIX:]) :] for other in others)
            data = f"[hidden {name}]".encode().join([first, *rests]) if len(value) > _PREFIX else data
        return data.decode(errors="replace")

    def prose(self, text: str) -> str:
        """Hide secrets, and cut the text to the length that is recorded."""
        return self.hide_text(text)[: limits.PROSE_CHARACTERS]

    def feed(self, chunk: bytes) -> bytes:
        """Hide values in a stream, holding back an end that may start one. An empty chunk ends it."""
        data = self._held + chunk
        cut = len(data)
        if chunk and self._pattern:
            for value in self._names:
                start = data.find(value[:1], max(0, len(data) - len(value) + 1))
                while start >= 0 and not value.startswith(data[start:]):
                    start = data.find(value[:1], start + 1)
                cut = min(cut, start) if start >= 0 else cut
            if cut < len(data):
                spans = (match.span() for match in self._pattern.finditer(data))
                cut = next((start for start, end in spans if start < cut < end), cut)
        self._held = data[cut:]
        return self.hide(data[:cut])


def redactor(config: RunConfig) -> Redactor:
    return Redactor(of_run(config))


def _common_length(one: bytes, other: bytes) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
