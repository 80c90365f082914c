"""The files that the model is shown. It sees plain text, and each file keeps its encoding and line ends."""

import difflib
import os
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from autoresearch.errors import InputError
from autoresearch.util import text

CHARACTERS = 400_000  # about 100,000 tokens
FILES = 200
_GROWTH = 2  # kept attempts may add this much, and still be shown whole


@dataclass(frozen=True)
class TextFile:
    saved: str = ""  # with its own line ends
    mark: bytes = b""
    encoding: str = "utf-8"

    @classmethod
    def of(cls, data: bytes) -> "TextFile | None":
        """None if it is not text."""
        mark, encoding = text.sniff(data)
        try:
            saved = data[len(mark) :].decode(encoding)
        except UnicodeDecodeError:
            return None
        return None if "\0" in saved else cls(saved, mark, encoding)

    @property
    def text(self) -> str:
        return self.saved.replace("\r\n", "\n")

    def encode(self, new: str) -> bytes:
        """Lines that did not change keep their ends, and the others get the most common one."""
        windows, ends = self.saved.count("\r\n"), self.saved.count("\n")
        *lines, last = new.split("\n")
        if 2 * windows > ends:
            lines = [line + "\r" for line in lines]
        if 0 < windows < ends:
            saved = self.saved.split("\n")[:-1]
            matcher = difflib.SequenceMatcher(None, self.text.split("\n")[:-1], new.split("\n")[:-1])
            for was, now, size in matcher.get_matching_blocks():
                lines[now : now + size] = saved[was : was + size]
        return self.mark + "\n".join([*lines, last]).encode(self.encoding)


def check(editable: Sequence[str], read: Callable[[str], bytes]) -> None:
    """Raise InputError if the editable files are too many or too large to send."""
    sizes: dict[str, int] = {}
    for path in editable:
        if source := TextFile.of(read(path)):
            sizes[path] = len(source.text)
        if len(sizes) > FILES or sum(sizes.values()) > CHARACTERS:
            largest = max(sizes, key=sizes.__getitem__)
            found = (
                f"more than {FILES} text files"
                if len(sizes) > FILES
                else f"more than {CHARACTERS:,} characters ({largest} has {sizes[largest]:,})"
            )
            raise InputError(
                f"A model is sent every mutable file in every request, and `mutable` covers {found}. "
                'Narrow it, or use kind = "agent", which reads files as it needs them.'
            )


def gather(worktree: Path, editable: Sequence[str]) -> dict[str, TextFile]:
    """The editable files that are text, and fit in the prompt."""
    shown: dict[str, TextFile] = {}
    room = CHARACTERS * _GROWTH
    for path in editable:
        if len(shown) >= FILES * _GROWTH or through_symlink(worktree, path) or not path.isprintable():
            continue
        status = os.lstat(worktree / path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= 4 * room:
            source = TextFile.of((worktree / path).read_bytes())
            if source and len(source.text) <= room:
                shown[path], room = source, room - len(source.text)
    return shown


def through_symlink(worktree: Path, path: str) -> bool:
    """Whether any part of the path is a symlink, as the evaluator's `link` folders are."""
    parts = path.split("/")
    return any(os.path.islink(worktree.joinpath(*parts[:end])) for end in range(1, len(parts) + 1))
