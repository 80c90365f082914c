"""Start a job's first process inside its sandbox. Only a supervisor calls this, because it has no threads."""

import errno
import os
import pickle
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from autoresearch.process.job import Job
from autoresearch.process.sandbox import bubblewrap, kernel, landlock, namespaces, seccomp

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS)


class NotConfined(Exception):
    """The sandbox could not be set up, so the process was not started."""

    def __init__(self, cause: str, on_disk: bool = False) -> None:
        super().__init__(cause)
        self.on_disk = on_disk


class Spawned(NamedTuple):
    pid: int  # the caller must reap it
    stdout: int
    stderr: int
    start: float  # on the monotonic clock, after the sandbox was set up
    setup_cpu: float  # seconds of the process's CPU time that setting it up took


def spawn(job: Job, cleanup: ExitStack) -> Spawned:
    """Close `cleanup` after the job. Raises NotConfined, or OSError or ValueError if the command cannot run."""
    if job.sandbox.kind == "landlock":
        return _spawn_with_landlock(job, cleanup)
    with _sandbox_errors():
        prefix = bubblewrap.prefix(job) if job.sandbox else []
    start = time.monotonic()
    return Spawned(*_popen([*prefix, *job.argv], job, cleanup), start, 0.0)


def _spawn_with_landlock(job: Job, cleanup: ExitStack) -> Spawned:
    """The child confines itself between fork and exec, and sends one report: its clocks, or an error."""
    parent, child = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def before_exec() -> None:
        try:
            with _sandbox_errors():
                handles = _confine(job)
            os.chdir(job.cwd)  # again, since a mount may now cover it
        except (NotConfined, OSError) as error:
            child.send(pickle.dumps(error))
            raise
        socket.send_fds(child, [pickle.dumps((time.monotonic(), time.process_time()))], handles)

    with parent:
        with child, suppress(subprocess.SubprocessError):  # raised if `before_exec` fails
            started = _popen(job.argv, job, cleanup, before_exec)
        data, handles, _, _ = socket.recv_fds(parent, 65536, 1)
    # While these are open, the job's mounts outlive it. Otherwise removing them would count as the job's time.
    for handle in handles:
        cleanup.callback(os.close, handle)
    report = pickle.loads(data) if data else NotConfined("an unexpected error")
    if isinstance(report, Exception):
        raise report
    return Spawned(*started, *report)


def _confine(job: Job) -> list[int]:
    """Put this process into the job's sandbox. Returns a descriptor of its mount namespace, if it has one."""
    sandbox, access = job.sandbox, job.access
    rules = access.rules()
    capabilities = kernel.harmless_capabilities()  # now, because a new user namespace grants them all
    handles = [namespaces.enter(access, rules)] if sandbox.namespaces else []
    kernel.give_up_privileges(capabilities)
    landlock.restrict(sandbox, access, rules)
    if sandbox.seccomp and not access.network:
        seccomp.cut_network()
    return handles


def _popen(
    argv: list[str], job: Job, cleanup: ExitStack, before_exec: Callable[[], None] | None = None
) -> tuple[int, int, int]:
    """Returns the process id, and descriptors of its standard output and standard error."""
    with open(job.stdin or os.devnull, "rb") as stdin:
        process = subprocess.Popen(
            argv,
            cwd=job.cwd,
            env=job.env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=before_exec,
        )
    process.returncode = 0  # otherwise subprocess would reap it, and its resource usage would be lost
    assert process.stdout and process.stderr
    stdout, stderr = cleanup.enter_context(process.stdout), cleanup.enter_context(process.stderr)
    return process.pid, stdout.fileno(), stderr.fileno()


@contextmanager
def _sandbox_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NotConfined(str(error)[:900], bool(error.filename and error.errno in _DISK_FAULTS)) from None
