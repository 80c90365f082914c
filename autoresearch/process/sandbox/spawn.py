"""Start a process inside a sandbox."""

import errno
import mmap
import os
import pickle
import subprocess
import time
from typing import IO, NamedTuple

from autoresearch.process.sandbox import bubblewrap, kernel, landlock, namespaces
from autoresearch.process.sandbox.access import Access, Sandbox

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS)


class NotConfined(Exception):
    """The sandbox could not be set up, so the process was not started."""

    def __init__(self, cause: str, on_disk: bool = False) -> None:
        super().__init__(cause)
        self.on_disk = on_disk


class Spawned(NamedTuple):
    process: subprocess.Popen[bytes]
    start: float  # on the monotonic clock, once the sandbox stood
    cpu: float  # that setting it up took


def spawn(
    argv: list[str], cwd: str, env: dict[str, str], stdin: IO[bytes] | int, sandbox: Sandbox, access: Access
) -> Spawned:
    if sandbox.kind == "bubblewrap":
        try:
            argv = [*bubblewrap.prefix(sandbox, access, cwd), *argv]
        except OSError as error:
            raise NotConfined(str(error), error.errno in _DISK_FAULTS) from None
    with mmap.mmap(-1, mmap.PAGESIZE) as shared:  # how the child reports before it execs

        def before_exec() -> None:
            try:
                _confine(sandbox, access, cwd)
            except OSError as error:
                on_disk = error.filename and error.errno in _DISK_FAULTS
                shared.write(pickle.dumps((str(error)[:900], bool(on_disk))))
                raise
            shared.write(pickle.dumps((time.monotonic(), time.process_time())))

        start, cpu = time.monotonic(), 0.0
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=before_exec if sandbox.kind == "landlock" else None,
            )
        except subprocess.SubprocessError:
            raise NotConfined(*(pickle.loads(shared) if shared[0] else ["an unexpected error"])) from None
        if shared[0]:
            start, cpu = pickle.loads(shared)
    return Spawned(process, start, cpu)


def _confine(sandbox: Sandbox, access: Access, cwd: str) -> None:
    kept, rules = kernel.harmless_capabilities(), access.rules()
    if sandbox.namespaces:
        namespaces.enter(access, rules)
        os.chdir(cwd)  # the folder that it is in belongs to the old mounts
    kernel.give_up_privileges(kept)
    landlock.restrict(sandbox, access, rules)
