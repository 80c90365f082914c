"""A supervisor for a forked command is a fork too: of a small process that has loaded only what it would.

Loading two of them is a third of a short run. A command in a new Python still starts its own.
"""

import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
from pathlib import Path

from autoresearch.process import supervisor_process


def serve():
    """Start that process, which ends with the last holder of the socket that this returns."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-m", __name__]
        subprocess.Popen(command, cwd=Path(__file__).parents[1], stdin=theirs, start_new_session=True)
    return ours


class Forked:
    """In the place of the Popen that Supervisor makes."""

    def __init__(self, server, command, pass_fds, **_):
        (its_in, jobs), (outcomes, its_out), (self._status, its_status) = os.pipe(), os.pipe(), os.pipe()
        request = pickle.dumps((command[-1], dict(os.environ)))
        socket.send_fds(server, [request], [its_status, its_in, its_out, 2, *pass_fds])
        _close(its_status, its_in, its_out)
        self.stdin, self.stdout = os.fdopen(jobs, "wb"), os.fdopen(outcomes, "rb")

    def wait(self):
        with open(self._status) as status:
            self.returncode = int(status.read())


def _close(*descriptors):
    for descriptor in descriptors:
        os.close(descriptor)


def _supervise(pid_file, env, streams):
    os.setsid()
    os.chdir("/")
    os.environ.clear()
    os.environ.update(env)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    _close(*streams)
    sys.argv[1:] = [pid_file]
    sys.stdin, sys.stdout = os.fdopen(0), os.fdopen(1, "w")
    supervisor_process.main()


def _be_its_parent(request, status, *descriptors):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if not (pid := os.fork()):
        os.close(status)
        _supervise(*pickle.loads(request), descriptors[:3])  # the others it holds until it ends
    _close(*descriptors)
    ended = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # its controller may be dead
    os.write(status, b"%d" % ended)
    os._exit(0)


if __name__ == "__main__":
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while (received := socket.recv_fds(requests, 1 << 20, 8))[0]:
        if not os.fork():
            _be_its_parent(received[0], *received[1])
        _close(*received[1])
