"""Pins files by content, and halts the run when one changes."""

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
    """Each file's name, path and stat. Python's compiled files are left out, since mere use changes them."""
    pending = list(roots.items())
    scanned: list[Path] = []
    while pending:
        name, root = pending.pop(0)
        try:
            status = root.stat()
        except OSError:
            continue
        if not stat.S_ISDIR(status.st_mode):
            yield name, str(root), status
        elif name in roots or _is_new_folder(root, scanned, roots):
            links = []
            for path, status in files.walk(root):
                if not stat.S_ISDIR(status.st_mode) and "__pycache__/" not in path:
                    yield f"{name}/{path}", f"{root}/{path}", status
                    if stat.S_ISLNK(status.st_mode):
                        links.append((f"{name}/{path}/.", root / path))  # and what it links to
            pending += sorted(links)


def _is_new_folder(link: Path, scanned: list[Path], roots: Roots) -> bool:
    """Whether the folder behind `link` overlaps none that was `scanned`. If so, it is added to them."""
    if not scanned:
        scanned += [root.resolve() for root in roots.values() if root.is_dir()]
    folder = link.resolve()
    if any(folder.is_relative_to(each) or each.is_relative_to(folder) for each in scanned):
        return False
    scanned.append(folder)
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
    """The first check hashes every file. Later ones hash only those whose stat has changed."""

    def __init__(
        self, roots: Roots, pins: Pins, subject: str, remedy: str, optional: Container[str] = ()
    ) -> None:
        """A name in `optional` is ignored unless it is pinned."""
        self._optional = optional
        self._roots, self._pins, self._subject, self._remedy = roots, pins, subject, remedy
        self._verified: dict[str, tuple[int, ...]] = {}

    def moved(self) -> list[str]:
        """A phrase for each file that was added, changed or removed."""
        moved, present = [], set()
        for name, path, status in _scan(self._roots):
            present.add(name)
            if self._verified.get(name) == files.fingerprint(status):
                continue
            if name not in self._pins:
                if name not in self._optional:
                    moved.append(f"{path} was added")
            elif _pin(path, status, self._pins[name].startswith("sha256:")) != self._pins[name]:
                moved.append(f"{path} was changed")
            else:
                self._verified[name] = files.fingerprint(status)
        return sorted(moved) + [f"{name} was removed" for name in sorted(self._pins.keys() - present)]

    def check(self) -> None:
        if moved := self.moved():
            raise Halt(
                "provenance",
                f"{self._subject} has changed, so new scores could not be compared with earlier ones: "
                f"{listing(moved)}. {self._remedy}",
            )
