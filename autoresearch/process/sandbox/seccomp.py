"""Cut the network where there is no namespace to do it: a job can make no socket that leaves the machine.

Landlock's own network rules would not do. They need ABI 4, cover only some protocols, and know ports but no addresses.
"""

import ctypes
import errno
import os
import socket
import struct
from typing import NamedTuple

from autoresearch.process.sandbox.kernel import call


class _Calls(NamedTuple):
    socket: int
    socketpair: int
    socketcall: int | None = None


# By the kernel's AUDIT_ARCH code. Each 64-bit machine also takes the calls of its 32-bit predecessor.
_ARCHITECTURES = {
    0xC000003E: _Calls(41, 53),  # x86-64
    0x40000003: _Calls(359, 360, 102),  # i386
    0xC00000B7: _Calls(198, 199),  # arm64
    0x40000028: _Calls(281, 288),  # arm
}
_MACHINES = ("x86_64", "aarch64")
_X32_BIT = 0x40000000  # x32 has x86-64's code, and its numbers with this added
_IO_URING_SETUP = 425  # a ring makes sockets with no system call for the filter to see
_SOCKETCALL_MAKES = (1, 8)  # socket and socketpair, whose family is then behind a pointer
_LOCAL_FAMILIES = (socket.AF_UNIX, 16)  # and netlink, through which libc lists the interfaces

_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16  # offsets in seccomp_data
_ALLOW, _FAIL = 0x7FFF0000, 0x50000
_PR_SET_SECCOMP, _FILTER = 22, 2


def supported() -> bool:
    return os.uname().machine in _MACHINES


def cut_network() -> None:
    """For this process and all that it starts. It must have set no_new_privs."""
    steps = program()
    code = ctypes.create_string_buffer(b"".join(steps))
    call("prctl", _PR_SET_SECCOMP, _FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def program() -> list[bytes]:
    # "Network is unreachable" says what is wrong, and `denials` knows it. On ENOSYS, users of io_uring fall back.
    allow, unreachable, absent = (
        _step(_RETURN, verdict) for verdict in (_ALLOW, _FAIL | errno.ENETUNREACH, _FAIL | errno.ENOSYS)
    )
    argument = _step(_LOAD, _FIRST_ARGUMENT)
    by_family = [argument, *_when(_LOCAL_FAMILIES, [allow]), unreachable]
    by_operation = [argument, *_when(_SOCKETCALL_MAKES, [unreachable]), allow]
    steps = [_step(_LOAD, _ARCHITECTURE)]
    for architecture, calls in _ARCHITECTURES.items():
        body = [_step(_LOAD, _NUMBER), _step(_AND, 0xFFFFFFFF ^ _X32_BIT)]
        body += _when((calls.socket, calls.socketpair), by_family)
        body += _when((calls.socketcall,), by_operation) if calls.socketcall else []
        body += _when((_IO_URING_SETUP,), [absent])
        steps += _when((architecture,), [*body, allow])
    return [*steps, absent]


def _when(values: tuple[int, ...], body: list[bytes]) -> list[bytes]:
    """Run `body`, which must return, if the value last loaded is one of `values`."""
    tests = [
        _step(_IF_EQUAL, value, later, 0 if later else len(body))
        for later, value in reversed(list(enumerate(values)))
    ]
    return [*tests, *body]


def _step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip_if_true, skip_if_false, operand)
