"""The temporary folders of the jobs that run in a worktree."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from autoresearch.git.worktree import Worktree
from autoresearch.util import files

# A socket's path has about 104 bytes, of which Python's multiprocessing takes 32 below TMPDIR.
_LONGEST_TMPDIR = 70


def path(worktree: Worktree) -> Path:
    return worktree.folder / "tmp"


def tool_caches(worktree: Worktree) -> Path:
    """Replaces the tool caches that cannot be overlaid. It lasts as long as the temporary folder."""
    return worktree.folder / "tools"


def renew(worktree: Worktree) -> None:
    renew_folder(tool_caches(worktree))
    renew_folder(path(worktree))


def renew_folder(folder: Path) -> None:
    """Replace whatever is at `folder` by a new, empty and private one."""
    files.remove(folder)
    folder.mkdir(mode=0o700)


def short(worktree: Worktree) -> Path:
    """The value for TMPDIR: the temporary folder, or a symlink to it if its path is too long for sockets."""
    if len(os.fsencode(path(worktree))) > _LONGEST_TMPDIR:
        with suppress(OSError):
            link = _link(worktree.folder)
            link.unlink(missing_ok=True)
            link.symlink_to(path(worktree))
            return link
    return path(worktree)


def _link(folder: Path) -> Path:
    return Path(tempfile.gettempdir()) / f"autoresearch-{files.digest(str(folder))[-12:]}"


def remove_short_link(folder: Path) -> None:
    with suppress(OSError):
        _link(folder).unlink()
