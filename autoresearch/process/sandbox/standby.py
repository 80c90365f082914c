"""A process that enters a sandbox ahead of time, and waits there to become a job."""

import errno
import fcntl
import marshal
import os
import signal
import socket
import time
from contextlib import suppress

from autoresearch.process.sandbox import kernel, landlock, namespaces
from autoresearch.process.sandbox.forks import Fork
from autoresearch.process.sandbox.view import View

_CHUNK = 65536


class Standby:
    """It ends by itself if its parent does."""

    def __init__(self, view: View | None, network: bool) -> None:
        self.view, self.network = view, network
        self._fork = Fork(self._stand_by)
        self.pid = self._fork.pid

    def become(
        self, argv: list[str], cwd: str, env: dict[str, str], streams: list[int], ruleset: int
    ) -> tuple[float, float]:
        """Returns the time at which the job started, and the CPU time used before. Ends it on any error."""
        try:
            order = marshal.dumps((_programs(argv[0], env), *_encoded(argv, env), os.fsencode(cwd)))
            channel = self._fork.channel
            os.kill(self.pid, signal.SIGCONT)
            with suppress(ConnectionError):  # it has ended, and its report says why
                socket.send_fds(channel, [len(order).to_bytes(8) + order[:_CHUNK]], [*streams, ruleset])
                if len(order) > _CHUNK:
                    channel.sendall(order[_CHUNK:])
                channel.recv(1)
            start, cpu, error, in_chdir = self._fork.reported()
            if error:
                raise OSError(error, os.strerror(error), cwd if in_chdir else argv[0])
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
            namespaces.enter(self.view.handles, self.network)
        kernel.give_up_privileges(kept)
        channel = _keep_only(fork.channel)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python
            signal.signal(ignored, signal.SIG_DFL)

        head, descriptors, _, _ = socket.recv_fds(channel, 8, 4)
        if not head:
            return
        programs, argv, env, cwd = marshal.loads(channel.recv(int.from_bytes(head), socket.MSG_WAITALL))
        landlock.restrict(descriptors[3])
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


def _programs(name: str, env: dict[str, str]) -> list[str]:
    return [name] if "/" in name else [os.path.join(folder, name) for folder in os.get_exec_path(env)]


def _encoded(argv: list[str], env: dict[str, str]) -> tuple[list[bytes], dict[bytes, bytes]]:
    """Raises ValueError for what no program can be given."""
    words = list(map(os.fsencode, argv))
    variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    if b"\0" in b"".join([*words, *variables, *variables.values()]):
        raise ValueError("embedded null byte")
    if not words[0] or b"" in variables or b"=" in b"".join(variables):
        raise ValueError("a program or a variable has an illegal name")
    return words, variables


def _execute(fork: Fork, programs: list[str], argv: list[bytes], env: dict[bytes, bytes]) -> int:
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
