"""Runs one of the evaluator's commands in a worktree: in its environment, its sandbox and its limits."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from autoresearch.config.evaluator import HOST_METRICS, Bounds, Evaluator
from autoresearch.config.fields import SIGNALLED
from autoresearch.evaluation import (
    failing_tests,
    profiling,
    python,
    results,
    sources,
    temp,
    timing,
    tracing,
)
from autoresearch.evaluation.artifacts import Artifacts, Manifest
from autoresearch.evaluation.caches import Caches
from autoresearch.evaluation.confinement import Confinement
from autoresearch.evaluation.curves import Rival, Watcher
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration
from autoresearch.evaluation.results import Report, Result
from autoresearch.git.worktree import Worktree
from autoresearch.process.job import Disk, Job, Outcome
from autoresearch.process.supervisor import Supervisor
from autoresearch.util.text import listing, one_line
from autoresearch.util.values import Failure, Output

_OWN_FAULT = {"measure": "crash", "profile": "crash", "output": "output_changed"}


@dataclass(frozen=True)
class Evaluation:
    """Together with the evaluator's digest, all that any machine needs in order to measure a tree."""

    tree: str
    seed: int
    split: str = "dev"
    ancestors: tuple[str, ...] = ()  # nearest first; the build starts from the first that has a cache
    keep_artifacts: bool = False
    cold: bool = False  # a repeat also loses what the last command wrote under `cache`
    trusted: bool = False  # the tree is the user's own, so other trees may use what its setup downloads
    artifacts: Manifest = field(default_factory=dict)  # to put into the worktree before the command runs
    stage: int | None = None  # one of the evaluator's `stages`, in place of its command
    part: str = ""  # of the split's file; by default all of it
    checks: bool = True  # run `checks` and `same_output`, unless this build has passed them
    measure: bool = True  # without it, the checks run in any case
    expected: tuple[Output, ...] = ()  # the baseline's, for `same_output`
    also: tuple[str, ...] = ()  # metrics that it must report, beside the evaluator's own
    timing: bool = False  # the score is a time or a speed
    core: int | None = None  # the command shares this core with another tree's
    trace: tuple[str, ...] = ()  # record the calls into these files
    rewrites: tuple[str, ...] = ()  # tracked files and paths in /tmp that the baseline wrote to
    rival: Rival | None = None  # the command is stopped once it is clearly behind that
    profile: float = 0.0  # run `profile` in place of the command, for at most so many seconds


class Step(NamedTuple):
    """One command of an evaluation."""

    kind: Literal["setup", "check", "output", "measure", "profile"]
    command: list[str]
    evaluation: Evaluation


class WrongStatus(Failure):
    """The evaluator's command exited with a status that `exit_codes` could list, and does not."""


class TryLater(Exception):
    """A command exited with status 75."""


@dataclass
class CommandRunner:
    """The part of a `Workspace` that knows nothing of builds. See also `EvaluatorSetup`."""

    registration: Registration
    worktree: Worktree
    caches: Caches
    artifacts: Artifacts
    supervisor: Supervisor
    checkout: Path
    redirect_imports: bool
    pins: Pinned
    links: Pinned
    secrets: dict[str, str]
    confinement: Confinement
    downloads: Path  # the layers that a trusted tree's setup added to the tool caches
    slot_env: Mapping[str, str]
    on_command: Callable[[list[str]], None] | None = None

    def __post_init__(self) -> None:
        self.evaluator = self.registration.evaluator
        self._report = self.worktree.folder / "out/result.json"
        self._layers = self.worktree.folder / "layers"
        self._part = self.worktree.folder / "part"
        # Of the last command that was to give a score.
        self.latest: tuple[Outcome, Report | None] | None = None
        self.rewritten: set[str] = set()  # the tracked files that this build's commands wrote to
        self.written_in_temp: set[str] = set()  # likewise, if the tree is trusted
        self._to_put_back: set[str] = set()

    def _run(self, step: Step, result: Result, live_log: Path | None) -> Outcome:
        """Add the command's log, feedback and usage to `result`. Raises unless the command succeeded."""
        temp.renew_folder(self._report.parent)
        job, line = self._job(step, live_log), shlex.join(step.command)
        if self.on_command:
            self.on_command(step.command)
        heading = os.fsencode(f"$ {line}\n")
        if live_log:
            with suppress(FileNotFoundError), live_log.open("ab") as file:
                file.write(heading)
        self.pins.check()
        outcome = self.supervisor.run(job)
        self.worktree.reclaim()

        result.log += heading + outcome.log
        if not result.log.endswith(b"\n"):
            result.log += b"\n"
        result.paused = outcome.paused
        report = None
        with suppress(Failure):  # feedback and usage count even if the command failed
            report = results.read_report(self._report, self.evaluator, result)
        if measuring := step.kind == "measure":
            self.latest = outcome, report
        if isinstance(outcome.watcher, Watcher) and (curve := outcome.watcher.curve):
            result.curve = asdict(curve)
        if outcome.ending == "behind":
            raise Failure("behind", outcome.cause)

        subject = {"measure": "The evaluator", "output": f"`{line}` in `same_output`"}.get(
            step.kind, f"The {step.kind} `{line}`"
        )
        if outcome.ending != "disk" and (altered := self._altered(step.evaluation)):
            raise Failure(
                "altered_tree",
                f"{subject} changed the tracked {listing(altered)}, so the score would not be this "
                "tree's. If it only generates that, as a metrics or lock file, list it under `rewrites`.",
            )
        if outcome.ending != "disk" and (altered := self._altered_in_temp(step.evaluation)):
            raise Failure(
                "altered_tree",
                f"{subject} changed its own copy of {listing(altered)}, which the baseline leaves alone, so the "
                "score might rest on other data. Have it write to $TMPDIR.",
            )
        if outcome.try_later:
            raise TryLater
        exited = outcome.ending == "exited"
        if not (exited and outcome.status in job.exit_codes):
            own_fault = _OWN_FAULT.get(step.kind, step.kind)
            reason = own_fault if outcome.ending in ("exited", "not_started") else outcome.ending
            if reason == "check":
                result.failed_tests = failing_tests.named_in(outcome.log) or [one_line(line)]
            could_score = measuring and exited and outcome.status > 0 and outcome.status not in SIGNALLED
            detail = outcome.with_last_lines(f"{subject} {outcome.explain(job)}.")
            raise (WrongStatus if could_score else Failure)(reason, detail)
        return outcome

    def _altered(self, evaluation: Evaluation) -> list[str]:
        """The tracked files that have changed, and may not."""
        worktree, outputs, learned = self.worktree, self.evaluator.outputs, set(evaluation.rewrites)
        touched = worktree.touched()
        self.rewritten.update(path for path, status in touched.items() if worktree.was_written(path, status))
        allowed = {path for path in touched if path in learned or path in outputs}
        self._to_put_back |= allowed
        return sorted(path for path in touched.keys() - allowed if not worktree.holds(path, touched[path]))

    def _altered_in_temp(self, evaluation: Evaluation) -> list[str]:
        """What the machine has in /tmp may be the evaluator's data, unless the baseline writes there too."""
        written = temp.written(self.worktree)
        if evaluation.trusted:
            self.written_in_temp |= written
            return []
        return sorted(filter(os.path.lexists, written.difference(evaluation.rewrites)))

    def _job(self, step: Step, live_log: Path | None) -> Job:
        evaluation, registered = step.evaluation, self.registration.folder
        evaluator, env = self._evaluator_for(evaluation), self._environment(evaluation)
        host_measures = any(name in HOST_METRICS for name in (evaluator.metric, *evaluator.constraints))
        measuring = step.kind == "measure"
        core = evaluation.core if measuring else None
        if step.kind == "output" or (measuring and evaluation.timing):
            env = timing.surroundings(evaluation.seed) | env
        if measuring and evaluation.trace:
            worktree = self.worktree
            env = tracing.install(env, worktree.folder, worktree.path, evaluation.trace, self._report.parent)
        command, timeout = step.command, evaluator.timeout * (1 if core is None else 2)
        exit_codes = evaluator.exit_codes if measuring else [0]
        if step.kind == "profile":
            command, timeout = profiling.expand(command, evaluator, self.worktree), evaluation.profile
            exit_codes = [0, *evaluator.exit_codes]
        watched = measuring and evaluator.stop_early and evaluation.stage is None
        if watched:  # Python holds back what it prints into a pipe
            env = {"PYTHONUNBUFFERED": "1"} | env
        job = Job(
            argv=[self._expand(word, env) for word in command],
            cwd=env["PWD"],
            env=env,
            timeout=timeout,
            memory=evaluator.memory,
            disk=Disk(evaluator.disk, str(self.worktree.folder), evaluator.writable, "the evaluator"),
            live_log=str(live_log) if live_log else None,
            secrets=self.secrets,
            measured=measuring and host_measures,
            core=core,
            grace=evaluator.grace,
            exit_codes=exit_codes,
            watcher=Watcher(evaluator, evaluation.rival) if watched else None,
        )
        data = self._part if evaluation.part else registered / f"splits/{evaluation.split}"
        return self.confinement.confine(
            job,
            self.worktree,
            write=[self._report.parent],
            read=[registered / "dir", registered / "splits/dev", data],
            below=[*_top_first(self._layers), *_top_first(self.downloads)],
            network=step.kind == "setup" or evaluator.network,
            held_out=evaluation.split != "dev",
        )

    def _expand(self, word: str, env: Mapping[str, str]) -> str:
        """A shell's own ${seed} is left alone, and so is {data} where there is none."""
        values = {"{seed}": env["AUTORESEARCH_SEED"], "{data}": env.get("AUTORESEARCH_DATA", "{data}")}
        word = re.sub(r"(?<!\$)\{(seed|data)\}", lambda found: values[found[0]], word)
        return word.replace("{dir}", f"{self.registration.folder}/dir").replace("{python}", sys.executable)

    def _environment(self, evaluation: Evaluation) -> dict[str, str]:
        env = self.registration.environment | self.evaluator.env
        env |= {name: os.environ[name] for name in self.evaluator.pass_env if name in os.environ}
        env |= self.slot_env
        if evaluation.stage is not None:
            stage = self.evaluator.stages[evaluation.stage]
            env |= stage.env | {"AUTORESEARCH_STAGE": stage.name}
        env |= {
            "PWD": str(self.worktree.path / (self.evaluator.workdir or "")),
            "TMPDIR": str(temp.short(self.worktree)),
            "AUTORESEARCH_SEED": str(evaluation.seed),
            "AUTORESEARCH_SPLIT": evaluation.split,
            "AUTORESEARCH_RESULT": str(self._report),
        }
        if data := self.registration.data(evaluation.split):
            env["AUTORESEARCH_DATA"] = str(self._part / data.name if evaluation.part else data)
        if evaluation.split != "dev" and (data := self.registration.data("dev")):
            env["AUTORESEARCH_DEV_DATA"] = str(data)
        if sources.HELPER in self.registration.pins and (original := self.registration.dev_original()):
            # autoresearch_eval hides the labels from the candidate, so it must know their other copies.
            copies = [original]
            if original.is_relative_to(self.checkout):
                copies.append(self.worktree.path / original.relative_to(self.checkout))
            env["AUTORESEARCH_DEV_COPIES"] = "\n".join(map(str, copies))
        return python.shield(env, self.worktree, self.checkout, self.redirect_imports)

    def _evaluator_for(self, evaluation: Evaluation) -> Evaluator:
        """A stage may have its own command and timeout, and is not held to the constraints."""
        if evaluation.stage is None:
            # A constraint without bounds makes a metric one that must be reported.
            required = dict.fromkeys(evaluation.also, Bounds.model_construct()) | self.evaluator.constraints
            return self.evaluator.model_copy(update={"constraints": required})
        stage = self.evaluator.stages[evaluation.stage]
        own = stage.model_dump(include={"command", "timeout"}, exclude_none=True)
        return self.evaluator.model_copy(update=own | {"constraints": {}})


def _top_first(layers: Path) -> list[Path]:
    return sorted(layers.glob("*"), reverse=True)
