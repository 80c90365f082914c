"""A process that enters a sandbox ahead of time, and waits there to become a job."""

import errno
import fcntl
import marshal
import os
import signal
import socket
import time
from contextlib import suppress

from autoresearch.process.job import Job
from autoresearch.process.sandbox import kernel, landlock, namespaces, seccomp
from autoresearch.process.sandbox.forks import Fork
from autoresearch.process.sandbox.view import View

_CHUNK = 65536


class Standby:
    """It ends by itself if its parent does."""

    def __init__(self, view: View | None) -> None:
        self.view = view
        self._fork = Fork(self._stand_by)
        self.pid = self._fork.pid

    def become(self, job: Job, streams: list[int], ruleset: int) -> tuple[float, float]:
        """Returns the time at which the job started, and the CPU time used before. Ends it on any error."""
        try:
            order = marshal.dumps(_order(job))
            channel = self._fork.channel
            os.kill(self.pid, signal.SIGCONT)
            with suppress(ConnectionError):  # it has ended, and its report says why
                socket.send_fds(channel, [len(order).to_bytes(8) + order[:_CHUNK]], [*streams, ruleset])
                if len(order) > _CHUNK:
                    channel.sendall(order[_CHUNK:])
                channel.recv(1)
            start, cpu, error, in_chdir = self._fork.reported()
            if error:
                raise OSError(error, os.strerror(error), job.cwd if in_chdir else job.argv[0])
        except BaseException:
            self.end()
            raise
        self._fork.release()
        return start, cpu

    def end(self) -> None:
        self._fork.end()

    def _stand_by(self, fork: Fork) -> None:
        os.setsid()
        kept = kernel.harmless_capabilities()
        if self.view:
            namespaces.enter(self.view.handles, self.view.network)
        kernel.give_up_privileges(kept)
        channel = _keep_only(fork.channel)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python
            signal.signal(ignored, signal.SIG_DFL)

        head, descriptors, _, _ = socket.recv_fds(channel, 8, 4)
        if not head:
            return
        order = channel.recv(int.from_bytes(head), socket.MSG_WAITALL)
        programs, argv, env, cwd, filtered = marshal.loads(order)
        landlock.restrict(descriptors[3])
        if filtered:
            seccomp.cut_network()
        for number in range(3):
            os.dup2(descriptors[number], number)
        for descriptor in descriptors:
            os.close(descriptor)
        try:
            os.chdir(cwd)
        except OSError as error:
            fork.report((0, 0, error.errno, True))
            return
        fork.report((0, 0, _execute(fork, programs, argv, env), False))


def _keep_only(channel: socket.socket) -> socket.socket:
    """Its parent's descriptors lead out of the sandbox, and hold a lifeline and a lock."""
    spare = fcntl.fcntl(channel, fcntl.F_DUPFD, 3)
    for number in range(4):
        os.dup2(spare, number)
    os.set_inheritable(3, False)
    kernel.call("close_range", 4, 2**31 - 1, 0)
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, 3)


def _order(job: Job) -> tuple[list[str], list[str], dict[str, str], str, bool]:
    """Raises ValueError for what no program can be given."""
    argv, cwd = list(map(os.fsdecode, job.argv)), os.fsdecode(job.cwd)  # a plugin may give paths
    env = dict(zip(job.env, map(os.fsdecode, job.env.values()), strict=True))
    if b"\0" in os.fsencode("".join([*argv, *env, *env.values(), cwd])):
        raise ValueError("embedded null byte")
    if not argv[0] or "" in env or "=" in "".join(env):
        raise ValueError("a program or a variable has an illegal name")
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    programs = argv[:1] if "/" in argv[0] else [f"{folder or '.'}/{argv[0]}" for folder in folders]
    return programs, argv, env, cwd, job.sandbox.seccomp and not job.access.network


def _execute(fork: Fork, programs: list[str], argv: list[str], env: dict[str, str]) -> int:
    """Become the first of `programs` that can be run. Otherwise return the most telling error number."""
    failure = 0
    for program in programs:
        if len(programs) == 1 or os.access(program, os.F_OK):
            fork.report((time.monotonic(), time.process_time(), 0, False))
            try:
                os.execve(program, argv, env)
            except OSError as error:
                failure = failure or error.errno or 0
    return failure or errno.ENOENT
