"""What is still running after a command that the host measures has exited: its work, or an idle server.

A process that sleeps may only be waiting to do its work, so using no CPU does not make it idle. It must also be
waiting for clients. All that is left is ended afterwards, so a server that passes here does nothing more.
"""

from collections.abc import Iterator

from autoresearch.process import system
from autoresearch.util.text import listing, one_line

QUIET = 0.25  # seconds for which a server must do nothing
_STIRRING = 0.002  # seconds of CPU between two looks: more than a server's timers take


class Leftovers:
    def __init__(self) -> None:
        self._cpu: dict[int, float] = {}
        self._runnable: set[int] = set()
        self._names: list[str] = []

    def working(self, parents: dict[int, int]) -> bool:
        """Whether any of these processes, each given with its parent, has been at work since the last look."""
        cpu = {pid: system.cpu(pid) for pid in parents}
        runnable = set(filter(system.runnable, parents))
        busy = {pid for pid in parents if cpu[pid] - self._cpu.get(pid, cpu[pid]) > _STIRRING}
        busy |= runnable & self._runnable  # on a loaded machine it may have got no CPU
        self._cpu, self._runnable = cpu, runnable

        servers = set(filter(system.listens, parents))
        launchers = {above for pid in servers for above in _line(pid, parents)}
        busy |= {pid for pid in parents.keys() - launchers if servers.isdisjoint(_line(pid, parents))}
        if busy:
            # A shell that waits for its child says less than the child does.
            innermost = sorted(busy - {parents[pid] for pid in busy})
            self._names = [f"`{one_line(system.command(pid), 100)}`" for pid in innermost[:10]]
        return bool(busy)

    @property
    def names(self) -> str:
        """Of those that were last seen at work."""
        return listing(self._names) if self._names else "a series of short processes"


def _line(pid: int, parents: dict[int, int]) -> Iterator[int]:
    """It and its ancestors among the leftovers."""
    for _ in parents:
        if pid not in parents:
            return
        yield pid
        pid = parents[pid]
