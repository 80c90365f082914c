"""The one seam between Linux and other systems.

AUTORESEARCH_PORTABLE=1 takes the portable path on Linux too, which is how it is tested. Linux does without
psutil, because a supervisor forks for every job, and all that it has loaded makes that slower.
"""

import ctypes
import os
import stat
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

LINUX = sys.platform == "linux" and not os.environ.get("AUTORESEARCH_PORTABLE")
RUSAGE_BYTES = 1 if sys.platform == "darwin" else 1024  # the unit of ru_maxrss
_PR_SET_CHILD_SUBREAPER = 36
_AT_CWD, _NO_FOLLOW, _STATX_BTIME, _BTIME_OFFSET = -100, 0x100, 0x800, 80

if not LINUX:
    from autoresearch.process import portable


def adopt_orphans() -> bool:
    """Become the parent of any descendant whose own parent ends, so that none can slip away."""
    return LINUX and ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def parents() -> dict[int, int]:
    """Of every process."""
    if not LINUX:
        return portable.parents()
    pids = map(int, filter(str.isdigit, os.listdir("/proc")))
    return {pid: int(fields[1]) for pid in pids if (fields := _stat(pid))}


def commands_above() -> list[str]:
    """The command lines of this process's ancestors."""
    if not LINUX:
        return portable.commands_above()
    commands, pid = [], os.getppid()
    while pid and (fields := _stat(pid)):
        commands.append(command(pid))
        pid = int(fields[1])
    return commands


def birth(pid: int) -> str | None:
    """What tells this process from a later one with the same id. None if it has ended."""
    if not LINUX:
        return portable.birth(pid)
    fields = _stat(pid)
    # A zombie with threads left is only a main thread that has exited.
    if not fields or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1):
        return None
    # Ticks since boot: unlike a creation date, they do not move when the clock is set.
    return f"{_boot()}/{int(fields[19])}"


def memory(pid: int) -> tuple[int, int]:
    """The resident size of the program that `pid` runs, and the highest so far, or 0 where that is not kept."""
    if not LINUX:
        return portable.memory(pid)
    status = _read(f"{pid}/status")
    return _size(status, b"\nVmRSS:"), _size(status, b"\nVmHWM:")


def fair_memory(pid: int) -> int:
    """Resident memory without counting a page once for each process that shares it. Slow."""
    if not LINUX:
        return portable.fair_memory(pid)
    return _size(_read(f"{pid}/smaps_rollup"), b"\nPss:") or memory(pid)[0]


def command(pid: int) -> str:
    if not LINUX:
        return portable.command(pid)
    return os.fsdecode(_read(f"{pid}/cmdline") or _read(f"{pid}/comm")).replace("\0", " ").strip()


def cpu(pid: int) -> float:
    """The seconds that its own threads have used so far, without its children."""
    if not LINUX:
        return portable.cpu(pid)
    with suppress(OSError):
        return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid names
    return 0.0


def runnable(pid: int) -> bool:
    """Whether one of its threads runs, waits for a core, or waits for a disk."""
    if not LINUX:
        return portable.runnable(pid)
    states = (_stat(f"{pid}/task/{thread}")[:1] for thread in _list(f"{pid}/task"))
    return any(state in ([b"R"], [b"D"]) for state in states)


def listens(pid: int) -> bool:
    """Whether it holds a TCP or Unix socket that accepts connections."""
    if not LINUX:
        return portable.listens(pid)
    sockets = {target[8:-1].encode() for _, target in _descriptors(pid) if target.startswith("socket:[")}
    # Each table, with the value of its fourth column that means listening, and the column of the inode.
    tables = (("tcp", b"0A", 9), ("tcp6", b"0A", 9), ("unix", b"00010000", 6))
    return bool(sockets) and any(
        len(row) > column and row[3] == listening and row[column] in sockets
        for name, listening, column in tables
        for row in map(bytes.split, _read(f"{pid}/net/{name}").splitlines())
    )


def written(pid: int) -> int | None:
    """Bytes that it and the children that it has reaped wrote, to files or not. None where that is not kept."""
    table = _read(f"{pid}/io").split() if LINUX else []
    # The first misses what is written through a mapping, and the second what goes to a disk in memory.
    counts = [int(table[table.index(name) + 1]) for name in (b"wchar:", b"write_bytes:") if name in table]
    return max(counts, default=None)


def open_files(pid: int) -> Iterator[tuple[str, os.stat_result]]:
    """The files that it has open for writing, and the deleted ones that it keeps on the disk."""
    if not LINUX:
        yield from portable.open_files(pid)
        return
    for link, target in _descriptors(pid):
        with suppress(OSError):
            if target.startswith("/") and not target.startswith(("/memfd:", "/dev/", "/proc/")):
                status = os.stat(link)
                if stat.S_ISREG(status.st_mode) and (
                    not status.st_nlink or os.lstat(link).st_mode & stat.S_IWUSR
                ):
                    yield target, status


def created(path: str) -> float | None:
    """When a file was made, if its file system keeps that."""
    if sys.platform != "linux":
        return getattr(os.lstat(path), "st_birthtime", None)
    statx, found = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(256)
    if not statx or statx(_AT_CWD, os.fsencode(path), _NO_FOLLOW, _STATX_BTIME, found):
        return None
    seconds, nanoseconds = struct.unpack_from("=qI", found, _BTIME_OFFSET)
    return seconds + nanoseconds / 1e9 if struct.unpack_from("=I", found)[0] & _STATX_BTIME else None


def _descriptors(pid: int) -> Iterator[tuple[str, str]]:
    """The link in /proc of each, and where that leads."""
    for number in _list(f"{pid}/fd"):
        with suppress(OSError):
            link = f"/proc/{pid}/fd/{number}"
            yield link, os.readlink(link)


def _list(name: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(f"/proc/{name}")
    return []


def _read(name: str) -> bytes:
    """Nothing if the process has gone, or is not ours to look at."""
    with suppress(OSError), open(f"/proc/{name}", "rb", buffering=0) as file:
        return file.readall()
    return b""


def _stat(pid: int | str) -> list[bytes]:
    """The fields after the program's name, which may hold anything."""
    return _read(f"{pid}/stat").rpartition(b") ")[2].split()


def _size(table: bytes, label: bytes) -> int:
    _, found, rest = table.partition(label)
    return int(rest.split(maxsplit=1)[0]) * 1024 if found else 0


@cache
def _boot() -> str:
    return _read("sys/kernel/random/boot_id").decode().strip()
