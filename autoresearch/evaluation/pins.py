"""Pin files by content, and notice when one moves."""

import os
import stat
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from autoresearch.errors import Halt
from autoresearch.util import files
from autoresearch.util.text import listing

Roots = Mapping[str, Path]  # the name under which each file or folder is pinned
Pins = dict[str, str]


def _scan(roots: Roots) -> Iterator[tuple[str, str, os.stat_result]]:
    """Each file's name, path and stat. Python's compiled files come and go with mere use."""
    pending = list(roots.items())
    entered: list[Path] = []
    while pending:
        name, root = pending.pop(0)
        try:
            status = root.stat()
        except OSError:
            continue
        if not stat.S_ISDIR(status.st_mode):
            yield name, str(root), status
        elif name in roots or _enter(root, entered, roots):
            leads = []
            for path, status in files.walk(root):
                if not stat.S_ISDIR(status.st_mode) and "__pycache__/" not in path:
                    yield f"{name}/{path}", f"{root}/{path}", status
                    if stat.S_ISLNK(status.st_mode):
                        leads.append((f"{name}/{path}/.", root / path))  # and what it leads to
            pending += sorted(leads)


def _enter(lead: Path, entered: list[Path], roots: Roots) -> bool:
    """Whether the folder behind a link is apart from all that was scanned. If so, it joins them."""
    if not entered:
        entered += [root.resolve() for root in roots.values() if root.is_dir()]
    folder = lead.resolve()
    if any(folder.is_relative_to(each) or each.is_relative_to(folder) for each in entered):
        return False
    entered.append(folder)
    return True


def _pin(path: str, status: os.stat_result, by_content: bool) -> str:
    if stat.S_ISLNK(status.st_mode):
        return f"link:{os.readlink(path)}"
    if by_content and stat.S_ISREG(status.st_mode):
        with suppress(PermissionError, FileNotFoundError):
            return files.digest_file(path)
    return f"stat:{status.st_size}:{status.st_mtime_ns}"


def take(roots: Roots, budget: float = float("inf")) -> Pins:
    """Hash files, the smallest first, up to `budget` bytes. The rest are pinned by size and mtime."""
    pins = {}
    for name, path, status in sorted(_scan(roots), key=lambda found: (found[2].st_size, found[0])):
        budget -= status.st_size
        pins[name] = _pin(path, status, budget >= 0)
    return pins


class Pinned:
    """The first check hashes every file. Later ones hash only those whose stat has moved."""

    def __init__(
        self, roots: Roots, pins: Pins, subject: str, remedy: str, optional: Container[str] = ()
    ) -> None:
        """A name in `optional` is passed over unless it is pinned."""
        self._optional = optional
        self._roots, self._pins, self._subject, self._remedy = roots, pins, subject, remedy
        self._verified: dict[str, tuple[int, ...]] = {}

    def moved(self) -> list[str]:
        moved, present = [], set()
        for name, path, status in _scan(self._roots):
            present.add(name)
            if self._verified.get(name) == files.fingerprint(status):
                continue
            if name not in self._pins:
                moved += [] if name in self._optional else [f"{path} was added"]
            elif _pin(path, status, self._pins[name].startswith("sha256:")) != self._pins[name]:
                moved.append(f"{path} was changed")
            else:
                self._verified[name] = files.fingerprint(status)
        return sorted(moved) + [f"{name} was removed" for name in sorted(self._pins.keys() - present)]

    def check(self) -> None:
        if moved := self.moved():
            raise Halt(
                "provenance",
                f"{self._subject} moved, so new scores could not be compared with earlier ones: "
                f"{listing(moved)}. {self._remedy}",
            )
