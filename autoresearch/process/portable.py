"""What psutil says about processes, on any system. `system` describes each function."""

import os
from contextlib import suppress

import psutil


def parents() -> dict[int, int]:
    found = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            found[pid] = psutil.Process(pid).ppid()
    return found


def commands_above() -> list[str]:
    commands = []
    for parent in psutil.Process().parents():
        with suppress(psutil.Error, OSError):
            commands.append(" ".join(parent.cmdline()))
    return commands


def birth(pid: int) -> str | None:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return str(process.create_time())
    return None


def memory(pid: int) -> tuple[int, int]:
    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss, 0
    return 0, 0


def fair_memory(pid: int) -> int:
    with suppress(psutil.Error):
        return int(psutil.Process(pid).memory_full_info().uss)
    return memory(pid)[0]


def command(pid: int) -> str:
    with suppress(psutil.Error, OSError):
        return " ".join(psutil.Process(pid).cmdline())
    return f"process {pid}"


def cpu(pid: int) -> float:
    with suppress(psutil.Error, OSError):
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    return 0.0


def runnable(pid: int) -> bool:
    with suppress(psutil.Error, OSError):
        # macOS calls every process that is not stopped "running".
        states = () if psutil.MACOS else (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return psutil.Process(pid).status() in states
    return False


def listens(pid: int) -> bool:
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        # A Unix socket has no state here, and only a server's has a name.
        return any(each.status == psutil.CONN_LISTEN for each in process.net_connections("tcp")) or any(
            each.laddr for each in process.net_connections("unix")
        )
    return False


def open_files(pid: int) -> list[tuple[str, os.stat_result]]:
    """psutil lists no deleted files, and only some systems tell it which are open for writing."""
    with suppress(psutil.Error, OSError):
        opened = psutil.Process(pid).open_files()
        return [(each.path, os.stat(each.path)) for each in opened if getattr(each, "mode", "r") != "r"]
    return []


def variable(pid: int, name: str, since: float) -> str | None:
    """From the environment of a process, if it is this user's and started after `since`."""
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        if process.create_time() >= since and process.uids().real == os.getuid():
            return process.environ().get(name)
    return None
