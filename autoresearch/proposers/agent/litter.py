"""Undo what an agent does to a project of its own accord, which would get a candidate refused."""

from collections.abc import Sequence
from contextlib import suppress

from autoresearch.proposers.protocol import Assignment
from autoresearch.util import files


def clear(patterns: Sequence[str], assignment: Assignment) -> None:
    run, root = assignment.run, assignment.worktree.resolve()
    for pattern in patterns:
        with suppress(OSError):
            for path in list(root.glob(pattern)):
                name = str(path.relative_to(root))
                if path.resolve() != path or name in run.editable:  # never through a symlink
                    continue
                if not any(files.within(each, name) for each in run.paths):
                    files.remove(path)
                elif name in run.paths and path.is_file() and path.read_bytes() != run.read(name):
                    mode = path.stat().st_mode
                    path.unlink()  # it may be a hard link
                    path.write_bytes(run.read(name))
                    path.chmod(mode & 0o777)
