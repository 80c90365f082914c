"""Without namespaces, a filter cuts the network. Every server here is the test's own, on loopback."""

import dataclasses
import os
import select
import socket
import struct
import sys

import pytest

from autoresearch.process.access import Access
from autoresearch.process.job import Job
from autoresearch.process.sandbox import seccomp
from autoresearch.process.supervisor import Supervisor
from tests.process.test_sandbox import abilities

PROBE = """
import asyncio, ctypes, multiprocessing, sys
from socket import *

def ring():
    assert ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) >= 0

def pool():
    with multiprocessing.get_context("forkserver").Pool(1) as workers:
        assert workers.map(abs, [-1]) == [1]

if __name__ == "__main__":
    tcp, udp = (("127.0.0.1", int(port)) for port in sys.argv[1:])
    for name, attempt in {
        "tcp": lambda: create_connection(tcp),
        "udp": lambda: socket(AF_INET, SOCK_DGRAM).sendto(b"x", udp),
        "ipv6": lambda: socket(AF_INET6),
        "mptcp": lambda: socket(AF_INET, SOCK_STREAM, 262),
        "raw": lambda: socket(AF_INET, SOCK_RAW, IPPROTO_ICMP),
        "vsock": lambda: socket(40),
        "io_uring": ring,
        "socketpair": socketpair,
        "asyncio": lambda: asyncio.run(asyncio.sleep(0)),
        "multiprocessing": pool,
        "interfaces": if_nameindex,
    }.items():
        try:
            attempt()
            print(name)
        except (OSError, AssertionError):
            pass
"""


@pytest.mark.parametrize("abi", [1, 3, None])
def test_only_local_sockets_can_be_made(tmp_path, abi):
    if not (sandbox := abilities("landlock-alone")).seccomp:
        pytest.skip("needs Landlock and seccomp")
    sandbox = dataclasses.replace(sandbox, abi=abi or sandbox.abi)
    (tmp_path / "probe.py").write_text(PROBE)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        Supervisor(tmp_path / "supervisors") as supervisor,
    ):
        udp.bind(("127.0.0.1", 0))
        argv = [sys.executable, "probe.py", *(str(each.getsockname()[1]) for each in (tcp, udp))]

        def able(network):
            access = Access(write=["/tmp", str(tmp_path)], network=network)
            job = Job(argv, str(tmp_path), {"PATH": os.defpath}, 60, sandbox=sandbox, access=access)
            return set(supervisor.run(job).stdout.decode().split())

        assert able(False) == {"socketpair", "asyncio", "multiprocessing", "interfaces"}
        assert select.select([tcp, udp], [], [], 0)[0] == []
        assert {"tcp", "udp"} <= able(True) and udp.recv(1) == b"x"


def verdict(architecture, number, argument):
    """What the kernel would make of the filter, on an architecture that we do not have."""
    data, held = struct.pack("=IIQQ", number, architecture, 0, argument), 0
    steps = iter(seccomp.program())
    while True:
        operation, if_true, if_false, operand = struct.unpack("=HBBI", next(steps))
        if operation == 0x06:
            return {0x7FFF0000: "allow", 0x50000 + 101: "unreachable", 0x50000 + 38: "absent"}[operand]
        if operation == 0x15:
            for _ in range(if_true if held == operand else if_false):
                next(steps)
        else:
            held = struct.unpack_from("=I", data, operand)[0] if operation == 0x20 else held & operand


@pytest.mark.skipif(sys.platform != "linux", reason="the numbers are Linux's")
def test_the_filter_covers_each_way_of_calling_the_kernel():
    x86, i386, arm64, arm, x32 = 0xC000003E, 0x40000003, 0xC00000B7, 0x40000028, 0x40000000
    for architecture, number in ((x86, 41), (x86, x32 + 41), (i386, 359), (arm64, 198), (arm, 281)):
        assert verdict(architecture, number, socket.AF_INET) == "unreachable"
        assert verdict(architecture, number, socket.AF_UNIX) == "allow"
        assert verdict(architecture, 425, 1) == "absent" and verdict(architecture, 3, 2) == "allow"
    assert (verdict(i386, 102, 1), verdict(i386, 102, 3)) == ("unreachable", "allow")
    assert verdict(arm64, 41, socket.AF_INET) == "allow" and verdict(0x1234, 3, 0) == "absent"
