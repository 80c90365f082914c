"""Scan everything that goes into a bundle. Nothing can be cut out of it, so any finding declines the bundle."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from autoresearch.errors import Declined
from autoresearch.evidence import privacy, run_secrets
from autoresearch.record.events import Entry
from autoresearch.record.state import State
from autoresearch.util.limits import KIB, MIB
from autoresearch.util.redaction import Redactor
from autoresearch.util.text import one_line

_OVERLAP = 64 * KIB  # so that a secret across two reads is still seen
_MAX_LISTED = 20
_credential = lru_cache(64)(privacy.credential)  # the scan is slow, and events repeat most of their strings


class LeakScan:
    def __init__(self, state: State, allowed: Collection[str]) -> None:
        """`allowed` has globs of the places where a suspected credential is known to be harmless."""
        self._held_out = run_secrets.HeldOutFiles(state)
        self._redactor, self._allowed = Redactor(run_secrets.secret_values(state)), allowed
        self._certain: dict[str, str] = {}  # what was found, by place
        self._suspected: dict[str, str] = {}
        self._found_variable = False

    def event(self, entry: Entry, prefix: str) -> None:
        for place, text in run_secrets.strings_in(f"{prefix}events/{entry.seq}", vars(entry.event)):
            self._find_known_values(place, text.encode(errors="backslashreplace"))
            self._find_suspects(place, text, assigned=True)

    def note(self, place: str, content: bytes) -> None:
        self._find_known_values(place, content)
        self._find_suspects(place, content.decode(errors="replace"))

    def file(self, path: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yields the chunks as it scans them."""
        hashed, before, size = hashlib.sha256(), b"", 0
        for chunk in chunks:
            self._find_known_values(path, before + chunk)
            if not size and b"\0" not in chunk[:MIB]:
                self._find_suspects(path, chunk[:MIB].decode(errors="replace"))
            hashed.update(chunk)
            before, size = chunk[-_OVERLAP:], size + len(chunk)
            yield chunk
        if self._held_out.has(path, f"sha256:{hashed.hexdigest()}", size):
            self._certain[path] = "is a copy of held-out data"

    def _find_known_values(self, place: str, data: bytes) -> None:
        if names := self._redactor.find(data):
            self._certain[place] = f"holds the value of ${min(names)}"
            self._found_variable = True

    def _find_suspects(self, place: str, text: str, assigned: bool = False) -> None:
        if any(place == each or fnmatchcase(place, each) for each in self._allowed):
            return
        if assigned and run_secrets.credential_name(place, text):
            self._suspected[place] = "is named like a credential"
        elif kind := _credential(text, assigned=assigned):
            self._suspected[place] = f"looks like a credential ({kind})"

    def decline_if_found(self) -> None:
        """The message names the places, and never a value."""
        if not (found := self._suspected | self._certain):
            return
        lines = [f"  {one_line(self._redactor.hide_text(place))} {what}" for place, what in found.items()]
        if len(lines) > _MAX_LISTED:
            lines[_MAX_LISTED:] = [f"  and {len(lines) - _MAX_LISTED:,} more"]
        advice = (
            "A run's record cannot be edited. Remove this from the repository, the objective or the evaluator "
            "(pass a credential with `pass_env`), and bundle a new run. `gc --prune` drops the code of attempts "
            "that were not kept."
        )
        if found.keys() - self._certain.keys():
            advice += " If something only looks like a credential, add `--allow PLACE`."
        if self._found_variable:
            advice += " If a variable's value is not a secret, unset it for this command."
        raise Declined(
            "\n".join(["No bundle was written, since it could reveal private data:", *lines, advice])
        )
