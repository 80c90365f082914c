"""Keeps the values of credentials out of everything that is recorded."""

import glob
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from autoresearch.config import credentials
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Program
from autoresearch.config.run import RunConfig
from autoresearch.util import limits
from autoresearch.util.redaction import Redactor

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
    return of_programs(config.evaluator, list(config.programs.values()))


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


def redactor(config: RunConfig) -> Redactor:
    return Redactor(of_run(config))


class Secrets:
    """The values to keep out of the record. All workers share it, since a job can renew a login."""

    def __init__(self, values: dict[str, str]) -> None:
        self.values, self.redactor = values, Redactor(values)

    def add_logins(self, tokens: Iterable[str]) -> None:
        if found := list(tokens):
            self.values = with_logins(self.values, found)
            self.redactor = Redactor(self.values)
