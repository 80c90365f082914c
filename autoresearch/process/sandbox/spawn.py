"""Start a job's first process inside its sandbox. Only a supervisor calls this, because it has no threads."""

import os
import pickle
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from autoresearch.process.job import Job
from autoresearch.process.sandbox import bubblewrap, kernel, landlock, namespaces, seccomp
from autoresearch.process.sandbox.mounts import MountCache, NotConfined, sandbox_errors


class Spawned(NamedTuple):
    pid: int  # the caller must reap it
    stdout: int
    stderr: int
    start: float  # on the monotonic clock, after the sandbox was set up
    setup_cpu: float  # seconds of the process's CPU time that setting it up took


def spawn(job: Job, cache: MountCache, cleanup: ExitStack) -> Spawned:
    """Close `cleanup` after the job. Raises NotConfined, or OSError or ValueError if the command cannot run."""
    if job.sandbox.kind == "landlock":
        return _spawn_with_landlock(job, cache, cleanup)
    with sandbox_errors():
        prefix = bubblewrap.prefix(job) if job.sandbox else []
    start = time.monotonic()
    return Spawned(*_popen([*prefix, *job.argv], job, cleanup), start, 0.0)


def _spawn_with_landlock(job: Job, cache: MountCache, cleanup: ExitStack) -> Spawned:
    """The child confines itself between fork and exec, and sends one report: its clocks, or an error."""
    sandbox, access = job.sandbox, job.access
    with sandbox_errors():
        mounts = cleanup.enter_context(cache.use(sandbox, access)) if sandbox.namespaces else None
    parent, child = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def before_exec() -> None:
        try:
            with sandbox_errors():
                capabilities = kernel.harmless_capabilities()  # now, because a user namespace grants them all
                if mounts:
                    namespaces.enter(mounts.handles, access.network)
                kernel.give_up_privileges(capabilities)
                landlock.restrict(
                    mounts.ruleset if mounts else landlock.make_ruleset(sandbox, access, access.rules())
                )
                if sandbox.seccomp and not access.network:
                    seccomp.cut_network()
            os.chdir(job.cwd)  # again, since a mount may now cover it
        except (NotConfined, OSError) as error:
            child.send(pickle.dumps(error))
            raise
        child.send(pickle.dumps((time.monotonic(), time.process_time())))

    with parent:
        with child, suppress(subprocess.SubprocessError):  # raised if `before_exec` fails
            started = _popen(job.argv, job, cleanup, before_exec)
        data = parent.recv(65536)
    report = pickle.loads(data) if data else NotConfined("an unexpected error")
    if isinstance(report, Exception):
        raise report
    return Spawned(*started, *report)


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
