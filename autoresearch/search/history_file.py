"""The run's public history as a file of JSON lines, which a proposer's program can search."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.proposers.run_view import Past, RunView, row
from autoresearch.util import files


class HistoryFile:
    """Only the new lines are written, unless an old one has changed. All workers share it."""

    def __init__(self, path: Path, hide_secrets: Callable[[str], str]) -> None:
        self._path, self._hide = path, hide_secrets
        self._written: dict[int, Past] = {}
        self._as_left: object = None

    def update(self, run: RunView) -> None:
        written, removed = self._written, run.remembered().removed_notes
        new = [each for each in run.past if (old := written.get(each.number)) is not each and old != each]
        rows = []
        if self._as_left != (self._fingerprint(), removed) or any(each.number in written for each in new):
            if self._path.parent.is_symlink() or not self._path.parent.is_dir():
                files.remove(self._path.parent)
                self._path.parent.mkdir(parents=True)
            files.remove(self._path)
            written.clear()
            new, rows = list(run.past), run.earlier_notes()
        rows += (row(each, run.text) for each in new)
        with self._path.open("a", encoding="utf-8") as file:
            file.write(self._hide("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in rows)))
        written.update((each.number, each) for each in new)
        self._as_left = self._fingerprint(), removed

    def _fingerprint(self) -> object:
        with suppress(OSError):  # without a sandbox, a proposer can change it or delete it
            return files.fingerprint(self._path.lstat())
        return None
