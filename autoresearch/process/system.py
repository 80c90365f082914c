"""The one seam between Linux and other systems.

AUTORESEARCH_PORTABLE=1 takes the portable path on Linux too, which is how it is tested.
"""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

LINUX = sys.platform == "linux" and not os.environ.get("AUTORESEARCH_PORTABLE")
RUSAGE_BYTES = 1 if sys.platform == "darwin" else 1024  # the unit of ru_maxrss
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> bool:
    """Become the parent of any descendant whose own parent ends, so that none can slip away."""
    return LINUX and ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def birth(pid: int) -> str | None:
    """What tells this process from a later one with the same id. None if it has ended."""
    if LINUX:
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
        except OSError:
            return None
        # A zombie with threads left is only a main thread that has exited.
        if not fields or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1):
            return None
        # Ticks since boot: unlike a creation date, they do not move when the clock is set.
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{int(fields[19])}"
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return str(process.create_time())
    return None


def peak_memory(pid: int) -> int:
    """The highest resident size of the program that `pid` runs now, or 0 where that is not kept."""
    with suppress(OSError, IndexError):
        if LINUX:
            return int(Path(f"/proc/{pid}/status").read_bytes().split(b"VmHWM:")[1].split()[0]) * 1024
    return 0


def fair_memory(process: psutil.Process) -> int:
    """Resident memory without counting a page once for each process that shares it. Slow."""
    try:
        usage = process.memory_full_info()
    except psutil.AccessDenied:
        return process.memory_info().rss
    return int(getattr(usage, "pss" if LINUX else "uss"))
