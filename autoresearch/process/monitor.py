"""Watch a running job: collect its output, enforce its limits, measure it, and end all of its processes."""

import math
import os
import resource
import select
import time

from autoresearch.process import system
from autoresearch.process.capture import Capture
from autoresearch.process.contention import Contention
from autoresearch.process.descendants import GRACE, Descendants
from autoresearch.process.disk import DiskWatch, Excess
from autoresearch.process.job import Ending, Job, Outcome
from autoresearch.process.leftovers import Leftovers
from autoresearch.process.sandbox import denials
from autoresearch.process.sandbox.spawn import Spawned
from autoresearch.util import limits

_CONTROLLER = 0  # standard input, which becomes readable during a job only if the controller closes it
_FROZEN = 1.0  # seconds; the loop never waits that long, so a longer gap means that this process was paused
_IDLE = 0.25  # seconds for which a server that the job leaves running must do nothing


class JobMonitor:
    def __init__(
        self, job: Job, child: Spawned, processes: Descendants, disk: DiskWatch | None, wakeups: int
    ) -> None:
        self.job, self.child, self.processes, self.disk, self.wakeups = job, child, processes, disk, wakeups
        self.capture, self.contention = Capture(job), Contention(job)
        self.streams = {child.stdout: True, child.stderr: False}  # those still open; True for standard output
        self.status: int | None = None
        self.excess: Excess | None = None
        self.cause = ""
        self.cancelled = False
        self.all_ended = False  # known only where orphans are adopted
        # Times are on the monotonic clock, which stands still while the machine sleeps.
        self.start = self.last_reaped = child.start
        self.clock_offset = time.time() - time.monotonic()
        self.wall = self.frozen = self.cpu_reaped = self.cpu_sampled = 0.0
        self.rss = 0
        # Whether we are told when an orphan ends. Under bubblewrap its own init process is told.
        self.reaps_all = processes.adopter is not None and job.sandbox.kind != "bubblewrap"

    def run(self) -> Outcome:
        try:
            ending = self.wait_for_command()
            if ending == "exited" and self.job.measured and self.status in self.job.exit_codes:
                # Its time has been taken by then, so a long grace would be time to work unmeasured.
                self.processes.grace = min(self.job.grace, GRACE)
                ending = self.wait_for_background_work()
            elif ending == "exited":  # what it has left running could still write a result
                time_left = self.job.timeout + self.frozen - self.wall
                self.processes.grace = min(self.job.grace, max(time_left, GRACE))
        finally:
            self.end_processes()
        deadline = time.monotonic() + 1  # a pipe that was passed to an unrelated process may never close
        while self.streams and time.monotonic() < deadline:
            self.handle_events(0.05)
        if ending == "exited" and self.job.memory and self.rss > self.job.memory:
            ending = "memory"
        if self.disk and not self.excess and not self.cancelled:
            self.excess = self.disk.check([], last=True)
        if self.disk and self.excess:
            remains = self.disk.free_elsewhere() if self.excess.blamed else ""
            ending = "disk" if self.excess.blamed else "disk_fault"
            self.cause = f"{self.excess.message}. {remains}".rstrip(". ")
        log = self.capture.log.value()
        cpu = max(max(self.cpu_reaped, self.cpu_sampled) - self.child.setup_cpu, 0.0)
        return Outcome(
            ending,
            status=self.status or 0,
            wall=self.wall,
            cpu=cpu,
            queued=self.contention.queued(cpu),
            shared=self.contention.shared,
            rss=self.rss,
            stdout_digest=self.capture.stdout_hash.hexdigest(),
            stdout=self.capture.stdout.value(),
            log=log,
            paused=self.frozen + abs(time.time() - time.monotonic() - self.clock_offset),
            denied=denials.explain(log, self.job),
            cause=self.cause,
            watcher=self.job.watcher,
        )

    def wait_for_command(self) -> Ending:
        # A scan of all processes takes milliseconds, and a program that is still loading uses little memory.
        next_scan, last_turn = self.start + 0.02, self.start
        next_disk_check = self.start + self.disk.interval if self.disk else math.inf
        while True:
            now = time.monotonic()
            if now - last_turn > _FROZEN:  # a paused VM or a stopped process; that is not the job's time
                self.frozen += now - last_turn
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
            if self.job.watcher and self.job.watcher.objection:
                self.cause = self.job.watcher.objection
                return "behind"
            if now >= next_scan:
                self.contention.sample(self.processes.refresh())
                if self.exceeds_memory():
                    return "memory"
                cost = time.monotonic() - now
                next_scan = now + max(min((now - self.start) / 2, 0.1), cost * 20)
                next_disk_check = now
            if now >= next_disk_check:
                if self.exceeds_disk():
                    return "disk"
                next_disk_check = time.monotonic() + self.disk.interval if self.disk else math.inf
            wake_at = min(next_scan, next_disk_check, deadline, now + _FROZEN / 4)
            self.handle_events(wake_at - time.monotonic())

    def wait_for_background_work(self) -> Ending:
        """The command has exited. Its wall time runs on for as long as something that it started is working."""
        leftovers, exited, alive = Leftovers(), self.start + self.wall, self.survivors()
        worked = self.last_reaped if self.reaps_all else exited
        while alive:
            if self.cancelled:
                return "cancelled"
            if self.exceeds_memory():
                return "memory"
            if self.exceeds_disk():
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
            if now - worked > _IDLE:
                break
            pause_until = time.monotonic() + 0.01
            while time.monotonic() < pause_until and not (self.cancelled or self.all_ended):
                self.handle_events(pause_until - time.monotonic())
            before, alive = alive, self.survivors()
            if self.reaps_all:
                worked = max(worked, self.last_reaped)
            elif before.keys() - alive.keys():
                worked = time.monotonic()
        self.wall = worked - self.start
        return "exited"

    def survivors(self) -> dict[int, int]:
        """Each with its parent. bubblewrap's init is left out: removing the sandbox is not the job's work."""
        # A scan misses a process that forks and exits during it, and a daemon does that twice.
        for _ in range(3):
            if self.all_ended:
                break
            self.processes.refresh()
            found = self.processes.parents.items()
            if alive := {pid: parent for pid, parent in found if self.reaps_all or parent != os.getpid()}:
                return alive
            self.handle_events(0)
        return {}

    def exceeds_memory(self) -> bool:
        """Also samples the CPU time."""
        if self.job.measured:
            self.cpu_sampled = self.processes.cpu()
        self.rss = self.processes.peak_memory(self.rss)
        return self.job.memory is not None and self.rss > self.job.memory

    def exceeds_disk(self) -> bool:
        if self.disk:
            self.excess = self.disk.check(list(self.processes.parents))
        return self.excess is not None

    def end_processes(self) -> None:
        if self.excess:  # it could fill the disk meanwhile
            self.processes.grace = 0
        # A process that forks and exits can dodge one scan, but the kernel knows whether a child is left.
        while not self.all_ended:
            ended = self.processes.end(self.watch_clean_up)
            self.reap()
            if not (self.processes.adopter and ended):
                break

    def watch_clean_up(self, seconds: float) -> None:
        """The limits hold during the grace too. A job that is over its memory gets a moment to give that back."""
        processes, memory = self.processes, self.job.memory
        self.handle_events(min(seconds, self.disk.interval) if self.disk else seconds)
        if processes.grace and (
            self.exceeds_disk() or (memory and processes.waited > GRACE and processes.peak_memory(0) > memory)
        ):
            processes.grace = 0

    def handle_events(self, timeout: float) -> None:
        """Wait up to `timeout` for output, for a child to end, or for the controller to cancel."""
        watched = [*self.streams, self.wakeups, *([] if self.cancelled else [_CONTROLLER])]
        for descriptor in select.select(watched, [], [], max(timeout, 0))[0]:
            if descriptor == _CONTROLLER:
                self.cancelled = True
            elif descriptor == self.wakeups:
                os.read(descriptor, 4096)
                self.reap()
            else:
                chunk = os.read(descriptor, 65536)
                self.capture.add(chunk, self.streams[descriptor])
                if self.job.watcher:
                    self.job.watcher.feed(chunk, self.streams[descriptor])
                if not chunk:
                    del self.streams[descriptor]

    def reap(self) -> None:
        if self.status is None:
            self.contention.count_waits(self.child.pid)
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                self.last_reaped = time.monotonic()
                if pid == self.child.pid:
                    self.wall = self.last_reaped - self.start
                    self.status = os.waitstatus_to_exitcode(status)
                self.cpu_reaped += usage.ru_utime + usage.ru_stime
                # A child's figure starts at this process's own peak, so only a higher one is the child's.
                peak = usage.ru_maxrss * system.RUSAGE_BYTES
                if peak > _own_peak():
                    self.rss = max(self.rss, peak)
        except ChildProcessError:
            self.all_ended = self.processes.adopter is not None


def _own_peak() -> int:
    now, highest = system.memory(os.getpid())
    # rusage may give the controller's peak. Ours is never far above our size, since what we hold is bounded.
    counted = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * system.RUSAGE_BYTES
    return highest or min(counted, now + 8 * limits.STDOUT_BYTES)
