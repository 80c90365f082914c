"""What a supervisor is asked to run, and what it answers."""

import errno
import signal
from dataclasses import dataclass, field
from typing import Literal, Protocol

from autoresearch.process.access import Access, Sandbox
from autoresearch.util import limits, text, units

TRY_LATER = 75  # EX_TEMPFAIL

Ending = Literal[
    "exited",
    "timeout",
    "memory",
    "disk",
    "unfinished",
    "output_limit",
    "behind",
    "cancelled",
    "not_started",
    "not_confined",
    "disk_fault",
    "supervisor_lost",
]
Shared = Literal["device", "file", "port"]


@dataclass(frozen=True)
class Disk:
    """How much a job may add to the disk, and where to look for that."""

    limit: int
    own: str  # a folder that only this job writes to
    shared: list[str]  # as in `writable`
    settings: str  # where the user can raise the limit, such as "the evaluator"


class Watcher(Protocol):
    """Reads a job's output in the supervisor. Once it has an `objection`, the job ends as `behind`."""

    objection: str

    def feed(self, chunk: bytes, is_stdout: bool) -> None: ...


@dataclass(frozen=True)
class Job:
    argv: list[str]
    cwd: str
    env: dict[str, str]
    timeout: float
    memory: int | None = None
    stdin: str | None = None
    live_log: str | None = None
    secrets: dict[str, str] = field(default_factory=dict)
    sandbox: Sandbox = field(default_factory=Sandbox)
    access: Access = field(default_factory=Access)  # enforced only by a sandbox
    disk: Disk | None = None
    measured: bool = False  # its time or memory is a result, so what it leaves running counts too
    core: int | None = None  # the only one that it may run on
    grace: float = 2.0  # seconds between TERM and KILL
    exit_codes: list[int] = field(default_factory=lambda: [0])  # with which it still has a result
    watcher: Watcher | None = None


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    status: int = 0  # as in subprocess: minus the signal that killed it
    wall: float = 0.0
    cpu: float = 0.0
    rss: int = 0  # 0 for a job that was too small and too brief to measure
    stdout: bytes = b""  # not redacted: it is read for a metric, and never stored
    log: bytes = b""
    paused: float = 0.0  # seconds for which the machine slept, or by which its clock was set
    denied: str = ""  # what the sandbox seems to have denied it, and the setting that allows that
    cause: str = ""  # of the endings `disk`, `unfinished`, `behind`, `disk_fault` and `not_confined`
    errno: int | None = None  # of the ending `not_started`
    queued: float | None = None  # seconds for which its threads waited for a core, where the system says
    shared: Shared | None = None  # what it was seen to use that another job could be using too
    stdout_digest: str = ""  # of all of it, where `stdout` may lack the middle
    watcher: Watcher | None = None  # the job's, with what it has read

    @property
    def succeeded(self) -> bool:
        return self.ending == "exited" and self.status == 0

    @property
    def try_later(self) -> bool:
        return self.ending == "exited" and self.status == TRY_LATER

    def explain(self, job: Job) -> str:
        """Complete a sentence whose subject is the job's command."""
        match self.ending:
            case "timeout":
                return f"ran past its `timeout` of {units.show_seconds(job.timeout)}"
            case "memory":
                return f"used more than its `memory` of {units.show_bytes(job.memory or 0)}"
            case "disk" | "unfinished":
                return self.cause
            case "output_limit":
                return f"printed more than {units.show_bytes(limits.OUTPUT_BYTES)}"
            case "supervisor_lost":
                return f"lost its supervisor, which ended with status {self.status}"
            case "not_started":
                cause = self.log.decode(errors="replace").strip()
                cause = cause.partition("] ")[2] if cause.startswith("[Errno") else cause
                joined = self.errno == errno.ENOENT and " " in job.argv[0]
                hint = "; in a list, each word is an item of its own" if joined else ""
                return f"could not be started ({cause}{hint})"
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"

    def with_last_lines(self, sentence: str) -> str:
        tail = text.last_lines(self.log) if self.ending != "not_started" else ""
        sentence = f"{sentence} {self.denied}".rstrip()
        return f"{sentence} Its last lines:\n{tail}" if tail else sentence
