"""Start processes inside a sandbox, one after another."""

import os
import subprocess
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from autoresearch.process.job import Job
from autoresearch.process.sandbox import bubblewrap, landlock
from autoresearch.process.sandbox.access import Access, Sandbox
from autoresearch.process.sandbox.forks import NotConfined
from autoresearch.process.sandbox.standby import Standby
from autoresearch.process.sandbox.view import View, identity

_VIEWS = 6  # a proposer's and a verifier's, and the benches of a comparison on two splits


class Spawned(NamedTuple):
    pid: int  # for the caller to reap
    stdout: int
    stderr: int
    start: float  # on the monotonic clock, once the sandbox stood
    cpu: float  # that setting it up took


class Spawner:
    """Call `prepare` whenever the last process and all its descendants have ended."""

    def __init__(self) -> None:
        self._views: dict[object, View] = {}  # one for each area, the longest unused first
        self._recent: deque[View | None] = deque(maxlen=2)
        self._used: View | None = None
        self._standby: Standby | None = None

    def spawn(self, job: Job) -> Spawned:
        """Until `prepare`, the new process is the caller's only child."""
        with open(job.stdin or os.devnull, "rb", buffering=0) as stdin:
            (stdout, out), (stderr, err) = os.pipe(), os.pipe()
            try:
                launch = self._with_landlock if job.sandbox.kind == "landlock" else self._directly
                pid, start, cpu = launch(job, [stdin.fileno(), out, err])
            except BaseException:
                os.close(stdout)
                os.close(stderr)
                raise
            finally:
                os.close(out)
                os.close(err)
        return Spawned(pid, stdout, stderr, start, cpu)

    def prepare(self) -> int | None:
        """Get ready for a job like the one before last, which is right also when two kinds take turns.

        Returns the id that its process is likely to have.
        """
        self._inspect()
        if self._recent and not self._standby and self._recent[0] in (None, *self._views.values()):
            with suppress(OSError):
                self._standby = Standby(self._recent[0])
        return self._standby.pid if self._standby else None

    def close(self) -> None:
        self._dismiss()
        while self._views:
            self._views.popitem()[1].close()

    def _directly(self, job: Job, streams: list[int]) -> tuple[int, float, float]:
        self._dismiss()
        self._recent.clear()
        try:
            prefix = bubblewrap.prefix(job.sandbox, job.access, job.cwd) if job.sandbox else []
        except OSError as error:
            raise NotConfined.because(error) from None
        if job.measured:  # it would end what the command leaves running, before the supervisor could see that
            prefix = [word for word in prefix if word != "--die-with-parent"]
        start = time.monotonic()
        process = subprocess.Popen(
            [*prefix, *job.argv],
            cwd=job.cwd,
            env=job.env,
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
        )
        process.returncode = 0  # or subprocess would reap it
        return process.pid, start, 0.0

    def _with_landlock(self, job: Job, streams: list[int]) -> tuple[int, float, float]:
        sandbox, access = job.sandbox, job.access
        try:
            view = self._used = self._view(sandbox, access) if sandbox.namespaces else None
            ruleset = view.ruleset if view else landlock.ruleset(sandbox, access, access.rules())
        except OSError as error:
            raise NotConfined.because(error) from None
        try:
            self._recent.append(view)
            if self._standby and self._standby.view is view:
                standby, self._standby = self._standby, None
                with suppress(NotConfined):  # it may have been killed while it waited
                    return standby.pid, *standby.become(job, streams, ruleset)
            self._dismiss()
            standby = Standby(view)
            return standby.pid, *standby.become(job, streams, ruleset)
        finally:
            if not view:
                os.close(ruleset)

    def _view(self, sandbox: Sandbox, access: Access) -> View:
        self._inspect()
        area = identity(access.area or "/")  # not its name, since benches take turns at one
        if area in self._views and not self._views[area].fits(sandbox, access):
            self._drop(area)
        self._views[area] = self._views.pop(area) if area in self._views else View(sandbox, access)
        if len(self._views) > _VIEWS:
            self._drop(next(iter(self._views)))
        return self._views[area]

    def _inspect(self) -> None:
        used, self._used = self._used, None
        if used and not used.untouched():
            self._drop(next(area for area, view in self._views.items() if view is used))

    def _drop(self, area: object) -> None:
        view = self._views.pop(area)
        if self._standby and self._standby.view is view:
            self._dismiss()
        view.close()

    def _dismiss(self) -> None:
        if self._standby:
            self._standby.end()
            self._standby = None
