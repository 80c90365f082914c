"""The supervisor's own process. It runs the jobs that arrive on standard input, one at a time.

Standard input is also its lifeline: when the controller dies, however it dies, the pipe closes and
the job's whole family is ended. Closing it is also how the controller cancels a job.
"""

import math
import os
import pickle
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from autoresearch.process import system
from autoresearch.process.capture import Capture
from autoresearch.process.disk import DiskWatch, Excess
from autoresearch.process.family import GRACE, Family
from autoresearch.process.job import Ending, Job, Outcome
from autoresearch.process.leftovers import QUIET, Leftovers
from autoresearch.process.sandbox import denials
from autoresearch.process.sandbox.forks import NotConfined
from autoresearch.process.sandbox.spawn import Spawned, Spawner
from autoresearch.util import limits

_LIFELINE = 0
_FROZEN = 1.0  # seconds between two turns of the loop, which never waits that long


class _Watch:
    """One job, from its start until nothing of it is left."""

    def __init__(
        self, job: Job, child: Spawned, family: Family, disk: DiskWatch | None, adopts: bool, wakeups: int
    ) -> None:
        self.job, self.family, self.adopts, self.wakeups = job, family, adopts, wakeups
        self.disk = disk
        self.excess: Excess | None = None
        self.cause = ""
        self.capture = Capture(job)
        self.status: int | None = None
        self.rss = 0
        self.frozen = 0.0
        self.clock_offset = time.time() - time.monotonic()
        self.cancelled = self.childless = False
        self.child, self.start = child, child.start  # whose clock stands still while the machine sleeps
        self.wall, self.cpu = 0.0, -child.cpu
        self.cpu_seen = 0.0
        self.last_reaped = self.start
        self.streams = {child.stdout: True, child.stderr: False}
        family.found(self.child.pid, job.env)

    def run(self) -> Outcome:
        try:
            ending = self.until_ending()
            if ending == "exited" and self.job.measured and self.status == 0:
                ending = self.until_at_rest()
        finally:
            self.end_family()
        deadline = time.monotonic() + 1  # a pipe that was handed to a stranger may never close
        while self.streams and time.monotonic() < deadline:
            self.pump(0.05)
        os.close(self.child.stdout)
        os.close(self.child.stderr)
        if ending == "exited" and self.job.memory and self.rss > self.job.memory:
            ending = "memory"
        if self.disk and not self.excess and not self.cancelled:
            self.excess = self.disk.check([], last=True)
        if self.disk and self.excess:
            left = self.disk.free_elsewhere() if self.excess.blamed else ""
            ending = "disk" if self.excess.blamed else "disk_fault"
            self.cause = f"{self.excess.message}. {left}".rstrip(". ")
        log = self.cause.encode(errors="replace") if ending == "disk_fault" else self.capture.log.value()
        return Outcome(
            ending,
            self.status or 0,
            self.wall,
            max(self.cpu, self.cpu_seen, 0.0),
            self.rss,
            self.capture.stdout.value(),
            log,
            self.frozen + abs(time.time() - time.monotonic() - self.clock_offset),
            denials.explain(log, self.job),
            self.cause,
        )

    def until_ending(self) -> Ending:
        # A look at every process takes milliseconds, and a program that is still loading weighs nothing.
        next_look, last_turn = self.start + 0.02, self.start
        next_check = self.start + self.disk.patience if self.disk else math.inf
        while True:
            now = time.monotonic()
            # A paused VM or a stopped process sees the clock jump. That is not the job's time either.
            self.frozen += now - last_turn if now - last_turn > _FROZEN else 0
            last_turn = now
            deadline = self.start + self.frozen + self.job.timeout
            if self.status is not None:
                return "exited"
            if self.cancelled:
                return "cancelled"
            if now >= deadline:
                return "timeout"
            if self.capture.total > limits.OUTPUT_BYTES:
                return "output_limit"
            if now >= next_look:
                self.family.refresh()
                if self.weigh():
                    return "memory"
                cost = time.monotonic() - now
                next_look = now + max(min((now - self.start) / 2, 0.1), cost * 20)
                next_check = now
            if now >= next_check:
                if self.overflows():
                    return "disk"
                next_check = time.monotonic() + self.disk.patience if self.disk else math.inf
            self.pump(min(next_look, next_check, deadline, now + _FROZEN / 4) - time.monotonic())

    def until_at_rest(self) -> Ending:
        """The command has exited. The clock runs on for as long as something that it started is at work."""
        leftovers, exited, alive = Leftovers(), self.start + self.wall, self.survivors()
        worked = self.last_reaped if self.reaps_all else exited
        while alive:
            if self.cancelled:
                return "cancelled"
            if self.weigh():
                return "memory"
            if self.overflows():
                return "disk"
            now = time.monotonic()
            if leftovers.working(alive):
                worked = now
            if worked - exited > limits.LEFTOVER_SECONDS:
                self.cause = (
                    f"exited while {leftovers.names} was still running, so its work cannot be measured. "
                    "Have the command wait for what it starts, or stop it before it exits"
                )
                return "unfinished"
            if now - worked > QUIET:
                break
            self.pump_for(0.01)
            before, alive = alive, self.survivors()
            if self.reaps_all:
                worked = max(worked, self.last_reaped)
            elif before.keys() - alive.keys():
                worked = time.monotonic()
        self.wall = worked - self.start
        return "exited"

    @property
    def reaps_all(self) -> bool:
        """Whether we are told when an orphan ends. Under bubblewrap its own init process is told."""
        return self.adopts and self.job.sandbox.kind != "bubblewrap"

    def survivors(self) -> dict[int, int]:
        """Each with its parent. bubblewrap's init is left out: taking the sandbox down is not the job's work."""
        # A process that forks and exits during one search is missed by it, and a daemon does that twice.
        for _ in range(3):
            if self.adopts and self.childless:
                break
            self.family.refresh()
            found = self.family.parents.items()
            if alive := {pid: parent for pid, parent in found if self.reaps_all or parent != os.getpid()}:
                return alive
            self.pump(0)
        return {}

    def overflows(self) -> bool:
        if self.disk:
            self.excess = self.disk.check(list(self.family.parents))
        return self.excess is not None

    def pump_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and not (
            self.cancelled or (self.adopts and self.childless)
        ):
            self.pump(left)

    def end_family(self) -> None:
        # With no one left to read its result, a job gets little time to tidy up.
        grace = GRACE / 4 if self.cancelled else GRACE
        if self.excess:  # it could fill the disk meanwhile
            grace = 0
        # A process that forks and exits can dodge one search, but the kernel knows if a child is left.
        while not (self.adopts and self.childless):
            ended = self.family.end(self.pump, grace)
            self.reap()
            if not (self.adopts and ended):
                break

    def weigh(self) -> bool:
        if self.job.measured:
            self.cpu_seen = self.family.cpu() - self.child.cpu
        total, highest = self.family.memory()
        if total > max(self.rss, highest):
            total = self.family.fair_memory()
        self.rss = max(self.rss, total, highest)
        return self.job.memory is not None and self.rss > self.job.memory

    def pump(self, timeout: float) -> None:
        watched = [*self.streams, self.wakeups, *([] if self.cancelled else [_LIFELINE])]
        for descriptor in select.select(watched, [], [], max(timeout, 0))[0]:
            if descriptor == _LIFELINE:
                self.cancelled = True
            elif descriptor == self.wakeups:
                os.read(descriptor, 4096)
                self.reap()
            else:
                chunk = os.read(descriptor, 65536)
                self.capture.add(chunk, self.streams[descriptor])
                if not chunk:
                    del self.streams[descriptor]

    def reap(self) -> None:
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                self.last_reaped = time.monotonic()
                if pid == self.child.pid:
                    self.wall = self.last_reaped - self.start
                    self.status = os.waitstatus_to_exitcode(status)
                self.cpu += usage.ru_utime + usage.ru_stime
                # A child's figure starts at this process's own peak, so only a higher one is the child's.
                peak = usage.ru_maxrss * system.RUSAGE_BYTES
                if peak > _first_peak() and peak > _own_peak():
                    self.rss = max(self.rss, peak)
        except ChildProcessError:
            self.childless = True


def _own_peak() -> int:
    now, highest = system.memory(os.getpid())
    # rusage may give the controller's peak. Ours is never far above our size, since what we hold is bounded.
    counted = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * system.RUSAGE_BYTES
    return highest or min(counted, now + 8 * limits.STDOUT_BYTES)


_first_peak = cache(_own_peak)  # never above a later one, so it spares most looks


def _forget(roster: Path) -> None:
    with suppress(OSError):
        roster.unlink()


def main() -> None:
    roster = Path(sys.argv[1])
    adopts = system.adopt_orphans()
    wakeups, wakeup_writer = os.pipe()
    os.set_blocking(wakeup_writer, False)
    signal.set_wakeup_fd(wakeup_writer, warn_on_full_buffer=False)
    # Only the controller ends a job. These are handlers because children would inherit SIG_IGN.
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    adopter = os.getpid() if adopts else None
    spawner, family = Spawner(), Family(roster, adopter)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            disk = DiskWatch(job) if job.disk else None
            try:
                child = spawner.spawn(job)
            except (OSError, ValueError, NotConfined) as error:
                ending: Ending = "not_started"
                if isinstance(error, NotConfined):
                    ending = "disk_fault" if error.on_disk else "not_confined"
                outcome = Outcome(ending, log=f"{error}\n".encode(errors="backslashreplace"))
            else:
                outcome = _Watch(job, child, family, disk, adopts, wakeups).run()
            pickle.dump(outcome, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            # Now, while the controller is at work and nothing is being timed.
            _forget(roster)
            family = Family(roster, adopter)
            if standby := spawner.prepare():
                family.expect(standby)
    _forget(roster)
    spawner.close()
    os._exit(0)  # flushing to a dead controller would only print an error
