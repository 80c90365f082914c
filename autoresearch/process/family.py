"""The processes that descend from one job: finding them, weighing them, ending them."""

import json
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.process import system

GRACE = 2.0  # seconds between TERM and KILL
_PATIENCE = 30.0  # with a process that KILL does not end, such as one stuck on a dead disk
# Each job has a path in one of these that no other job has. A proposer may have inherited the second.
MARKS = ("AUTORESEARCH_BRIEF", "AUTORESEARCH_RESULT")


class Family:
    """Members are known by id and birth, so a reused id is never signalled.

    They are also written to `roster`, from which another process can finish the job of a dead supervisor.
    """

    def __init__(self, roster: Path, adopter: int | None = None) -> None:
        self._roster = roster
        self._adopter = adopter
        self._members: dict[int, str] = {}
        self._session: int | None = None
        self._mark: tuple[str, str] | None = None
        self._since = 0.0
        self._cpu: dict[tuple[int, str], float] = {}  # of each member there has been, when it was last seen
        self.parents: dict[int, int] = {}  # of the members, at the last refresh

    @classmethod
    def from_roster(cls, roster: Path) -> "Family":
        family = cls(roster)
        with suppress(FileNotFoundError, ValueError):
            family._members = {int(pid): birth for pid, birth in json.loads(roster.read_bytes()).items()}
        return family

    def expect(self, pid: int) -> None:
        """Enrol a job's first process ahead of time."""
        self._note({pid})

    def found(self, pid: int, env: dict[str, str]) -> None:
        """Start from a job's first process, which leads its own session."""
        self._session = pid
        self._since = time.time() - 2  # creation times are only good to a second
        name = next((name for name in MARKS if name in env), None)
        self._mark = (name, env[name]) if name else None
        if pid not in self._members:
            self._note({pid})

    def refresh(self) -> list[int]:
        children = defaultdict(list)
        roots = {pid for pid, birth in self._members.items() if system.birth(pid) == birth}
        parents = system.parents()
        for pid, parent in parents.items():
            children[parent].append(pid)
            with suppress(OSError):
                if self._is_stray(pid, roots):
                    roots.add(pid)
        pending = [*roots, *(children[self._adopter] if self._adopter else [])]
        alive = set()
        while pending:
            pid = pending.pop()
            if pid not in alive:
                alive.add(pid)
                pending += children[pid]
        self._note(alive)
        self.parents = {pid: parents.get(pid, 0) for pid in self._members}
        return list(self._members)

    def _is_stray(self, pid: int, roots: set[int]) -> bool:
        """Without adoption an orphan has no line to us, only its session or its environment."""
        if self._adopter or pid in roots:
            return False
        session = os.getsid(pid)
        if session == self._session or session in roots:
            return True
        if self._mark is None:
            return False
        from autoresearch.process import portable

        return portable.variable(pid, self._mark[0], self._since) == self._mark[1]

    def _note(self, pids: set[int]) -> None:
        members = {pid: birth for pid in pids if (birth := system.birth(pid))}
        if members.keys() - self._members.keys():
            with suppress(OSError):  # a full disk must not stop the watch
                draft = self._roster.with_suffix(".draft")
                draft.write_text(json.dumps(members))
                draft.replace(self._roster)
        self._members = members

    def memory(self) -> tuple[int, int]:
        """The members' resident memory now, and the highest that any one of them has reached."""
        sizes = list(map(system.memory, self._members))
        return sum(now for now, _ in sizes), max((highest for _, highest in sizes), default=0)

    def fair_memory(self) -> int:
        return sum(map(system.fair_memory, self._members))

    def cpu(self) -> float:
        """The seconds that all were seen to use. The kernel forgets those of a child that nobody waits for."""
        for member in self._members.items():
            self._cpu[member] = max(self._cpu.get(member, 0.0), system.cpu(member[0]))
        return sum(self._cpu.values())

    def end(self, pause: Callable[[float], object] = time.sleep, grace: float = GRACE) -> bool:
        """TERM, then KILL. False if something would not end."""
        start = time.monotonic()
        warned: set[int] = set()
        while (alive := self.refresh()) and (waited := time.monotonic() - start) < grace + _PATIENCE:
            for pid in alive:
                with suppress(ProcessLookupError, PermissionError):
                    if waited >= grace:
                        os.kill(pid, signal.SIGKILL)
                    elif pid not in warned:
                        os.kill(pid, signal.SIGTERM)
                        os.kill(pid, signal.SIGCONT)
            warned.update(alive)
            pause(0.01)
        return not alive
