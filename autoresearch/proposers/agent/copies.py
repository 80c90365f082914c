"""A job's copy of one login file. Only a renewal leads back from it.

A link would not do: agents save by renaming a new file into the real folder.
"""

import json
import os
import re
import secrets
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.proposers.agent import grants
from autoresearch.proposers.agent.grants import Json, Place
from autoresearch.util import limits

# Gemini's, whatever the name says. Nothing can be told of it but its form.
_ENCRYPTED = re.compile(rb"[0-9a-f]{24,32}:[0-9a-f]{32}:[0-9a-f]+")


def read(path: str | Path, folder: int | None = None) -> bytes | None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError), open(path, "rb", opener=lambda *_: os.open(path, flags, dir_fd=folder)) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return file.read(limits.REPORT_BYTES)
    return None


class Copy:
    def __init__(self, real: Path, path: Path) -> None:
        # Reached through its open folder, so that no symlink made later can lead the host elsewhere.
        self._folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
        self._real, self._name = real, path.name
        self._given: bytes | None = None
        self._seen: bytes | None = None
        self._known: dict[Place, Json] = {}  # the agent's last whole grants
        self._renewed: dict[Place, Json] = {}
        self._spent: dict[Place, set[str]] = {}  # the tokens that those have replaced
        self._dates: Json = {}

    def has_beside(self, name: str) -> bool:
        return os.access(name, os.F_OK, dir_fd=self._folder)

    def bring_back(self) -> None:
        """Raises OSError if a renewal cannot be saved. The next call tries again."""
        content = read(self._name, self._folder)
        if content != self._seen:
            self._note(content)
        self._seen, users = content, read(self._real)
        if users == self._given != content and all(
            _ENCRYPTED.fullmatch(each or b"") for each in (users, content)
        ):
            self._save(content or b"")
        if self._renewed and (document := grants.parse(users)):
            before = json.dumps(document)
            for place, grant in grants.find(document):
                if place not in self._renewed or grant == self._renewed[place]:
                    continue
                # An empty token is what a session of the user's leaves if it came second.
                if grants.token(grant) in {"", *self._spent[place]}:
                    grant.update(self._renewed[place])
                    document.update({key: date for key, date in self._dates.items() if key in document})
                elif grants.token(grant) != grants.token(
                    self._renewed[place]
                ):  # renewed since, or a new login
                    del self._renewed[place]
            if json.dumps(document) != before:
                self._save(json.dumps(document).encode())
            for place, grant in self._renewed.items():
                self._spent[place].discard(grants.token(grant))  # one that works many times

    def _note(self, content: bytes | None) -> None:
        document = grants.parse(content) or {}
        for place, grant in grants.find(document):
            old = self._known.get(place, {})
            if grants.token(old) and grants.renews(grant, old):
                self._spent.setdefault(place, set()).add(grants.token(old))
                self._known[place] = self._renewed[place] = grant
                self._dates = grants.dates(document)

    def _save(self, content: bytes) -> None:
        """In place, since a sandbox hides the file, and would show a new one under its name."""
        with open(self._real, "r+b", buffering=0) as file:
            # Padded, so that it is whole even if the next line never runs.
            file.write(content.ljust(os.fstat(file.fileno()).st_size))
            file.truncate(len(content))
            with suppress(PermissionError):
                os.fchmod(file.fileno(), 0o600)
            os.fsync(file.fileno())

    def hand_over(self, content: bytes, may_renew: Callable[[Place], bool]) -> None:
        """Give the agent the user's `content`, without the refresh tokens that are not for it to use."""
        document = grants.parse(content)
        if document is None and self._given is not None and not _ENCRYPTED.fullmatch(content):
            return  # half written
        found = dict(grants.find(document))
        if any(place in self._known and not grants.token(grant) for place, grant in found.items()):
            return  # the agent may be about to save the only token that works
        for place, grant in found.items():
            if not may_renew(place):
                grants.withhold(grant)
                content = json.dumps(document).encode()
        if content == self._given or (self._seen == b"" and self._given is not None):  # it is being written
            return
        new, folder = f".{secrets.token_hex(8)}", self._folder
        with open(new, "xb", opener=lambda name, flags: os.open(name, flags, 0o600, dir_fd=folder)) as file:
            file.write(content)
        if read(self._name, folder) != self._seen:  # it may be a renewal, which must go back first
            os.unlink(new, dir_fd=folder)
            return
        os.replace(new, self._name, src_dir_fd=folder, dst_dir_fd=folder)
        self._given = self._seen = content
        self._known |= {place: grant for place, grant in found.items() if grants.token(grant)}

    def renewed(self, place: Place) -> bool:
        return place in self._renewed

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self._name, dir_fd=self._folder)
