"""Kill the command as it writes an event."""

import os
import signal
from pathlib import Path

from autoresearch.record import writer
from tests import forked

MOMENTS = ("before", "unanchored", "after")
KILLED = -signal.SIGKILL


def crash(project, arguments, kinds, moment, marks=None):
    """The command's exit status. It dies at an event of one of `kinds`, once for each: see `marks` for which."""
    marks = marks or project.root / "marks"
    marks.mkdir(exist_ok=True)
    prelude = f"from {__name__} import arm; arm({list(kinds)}, {moment!r}, {str(marks)!r})"
    status, out, err = forked.call(arguments, project.repo, project.env, prelude=prelude)
    assert status in (0, KILLED) and "Traceback" not in err, (status, out, err)
    return status


def arm(kinds, moment, marks):
    write, anchor = writer._write, writer.move_anchor

    def crashing(folder, database, entry, *rest):
        mark = Path(marks, entry.event.kind)

        def die(now):
            if now == moment and mark.name in kinds and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)

        die("before")
        writer.move_anchor = lambda *arguments: (die("unanchored"), anchor(*arguments))
        head = write(folder, database, entry, *rest)
        die("after")
        return head

    writer._write = crashing
