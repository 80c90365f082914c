"""Look through all that goes into a bundle. Nothing can be cut out of a chain or a tree, so a find declines it."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from autoresearch.config import secrets
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Proposer
from autoresearch.errors import Declined
from autoresearch.evidence import privacy
from autoresearch.record.config import stored
from autoresearch.record.events import Entry
from autoresearch.record.state import State
from autoresearch.util.limits import KIB, MIB
from autoresearch.util.text import one_line

_OVERLAP = 64 * KIB  # so that a secret across two reads is still seen
_DISTINCTIVE = 64  # bytes; a smaller file is a copy only if it has the name too
_VARIABLE = re.compile(r"/(?:env|slots/\d+)/([^/]+)$")
_SHOWN = 20
_credential = lru_cache(64)(privacy.credential)  # most of a chain's strings come again and again


def _runs(state: State) -> list[dict[str, Any]]:
    return [vars(state.start), *state.start.battery.get("tasks", ())]


def secret_values(state: State) -> dict[str, str]:
    """Those that the run, or any of its inner runs, would hide now."""
    values, inner = secrets.of_run(state.config), state.start.battery.get("inner", {})
    for task in state.start.battery.get("tasks", ()):
        evaluator = stored(Evaluator, task["evaluator"]["spec"])
        tables = [each.get(role) for each in (task["objective"], inner) for role in ("proposer", "verifier")]
        values |= secrets.of_programs(evaluator, [stored(Proposer, table) for table in tables if table])
    return values


def credential_settings(state: State) -> dict[str, str]:
    """The variables that `env` or `slots` set, and that are named like a credential."""
    named = ((_VARIABLE.search(place), text) for place, text in _strings("", vars(state.start)))
    return {name[1]: text for name, text in named if name and secrets.looks_secret(name[1], text)}


class HeldOutFiles:
    def __init__(self, state: State) -> None:
        self._names: dict[str, set[str]] = {}  # by digest
        for run in _runs(state):
            self._names |= _held_out(run["evaluator"])

    def has(self, path: str, digest: str, size: int) -> bool:
        """Whether this file is a copy of held-out data."""
        names = self._names.get(digest, ())
        return bool(names and size and (size >= _DISTINCTIVE or os.path.basename(path) in names))


class Screen:
    def __init__(self, state: State, allowed: Collection[str]) -> None:
        """`allowed` has globs of the places where what only looks like a credential is none."""
        self._held_out = HeldOutFiles(state)
        self._redactor, self._allowed = secrets.Redactor(secret_values(state)), allowed
        self._certain: dict[str, str] = {}  # what was found, by place
        self._suspected: dict[str, str] = {}

    def event(self, entry: Entry, prefix: str) -> None:
        for place, text in _strings(f"{prefix}events/{entry.seq}", vars(entry.event)):
            self._look(place, text.encode(errors="backslashreplace"))
            self._guess(place, text, assigned=True)

    def note(self, place: str, content: bytes) -> None:
        self._look(place, content)
        self._guess(place, content.decode(errors="replace"))

    def file(self, path: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        hashed, before, size = hashlib.sha256(), b"", 0
        for chunk in chunks:
            self._look(path, before + chunk)
            if not size and b"\0" not in chunk[:MIB]:
                self._guess(path, chunk[:MIB].decode(errors="replace"))
            hashed.update(chunk)
            before, size = chunk[-_OVERLAP:], size + len(chunk)
            yield chunk
        if self._held_out.has(path, f"sha256:{hashed.hexdigest()}", size):
            self._certain[path] = "is a copy of held-out data"

    def _look(self, place: str, data: bytes) -> None:
        if names := self._redactor.find(data):
            self._certain[place] = f"holds the value of ${min(names)}"

    def _guess(self, place: str, text: str, assigned: bool = False) -> None:
        if any(place == each or fnmatchcase(place, each) for each in self._allowed):
            return
        if (variable := _VARIABLE.search(place)) and assigned and secrets.looks_secret(variable[1], text):
            self._suspected[place] = "is named like a credential"
        elif kind := _credential(text, assigned=assigned):
            self._suspected[place] = f"looks like a credential ({kind})"

    def conclude(self) -> None:
        """Raises Declined if anything was found. It names the places, and never a value."""
        if not (found := self._suspected | self._certain):
            return
        lines = [f"  {one_line(self._redactor.hide_text(place))} {what}" for place, what in found.items()]
        more = [f"  and {len(lines) - _SHOWN:,} more"] * (len(lines) > _SHOWN)
        advice = [
            "A record cannot be edited. Take it out of the repository, the objective or the evaluator, where a "
            "credential belongs in `pass_env`, and bundle a new run. `gc --prune` drops the trees that were not kept."
        ]
        if found.keys() - self._certain.keys():
            advice.append("Where one only looks like a credential, add `--allow PLACE`.")
        if any("$" in what for what in self._certain.values()):
            advice.append("Where a variable's value is no secret, unset it for this command.")
        heading = "No bundle was written, since it could give something away:"
        raise Declined("\n".join([heading, *lines[:_SHOWN], *more, " ".join(advice)]))


def _held_out(evaluator: dict[str, Any]) -> dict[str, set[str]]:
    pins = evaluator["pins"]
    public = {pin for name, pin in pins.items() if name.startswith(("dir/", "splits/dev/"))}
    divided = {
        path: about["digest"] for path, about in evaluator.get("originals", {}).items() if "digest" in about
    }
    found: dict[str, set[str]] = {}
    for name, pin in (pins | divided).items():
        if pin not in public:
            found.setdefault(pin, set()).add(os.path.basename(name))
    return found


def _strings(place: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict):
        for key, each in value.items():
            yield place, key
            yield from _strings(f"{place}/{key}", each)
    elif isinstance(value, list):
        if all(isinstance(each, str) for each in value):  # a command's option and its value stay side by side
            yield place, " ".join(value)
        else:
            for number, each in enumerate(value):
                yield from _strings(f"{place}/{number}", each)
