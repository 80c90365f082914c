"""Build a tree in a worktree, and measure it."""

import dataclasses
import functools
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.config.evaluator import HOST_METRICS, Stage
from autoresearch.config.secrets import Redactor
from autoresearch.datasets import cases
from autoresearch.evaluation import confinement, python, results, sources, temp
from autoresearch.evaluation.artifacts import Artifacts, Manifest
from autoresearch.evaluation.caches import Caches
from autoresearch.evaluation.confinement import Confinement
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration
from autoresearch.evaluation.results import Result
from autoresearch.git.worktree import Worktree
from autoresearch.process.job import Disk, Job, Outcome
from autoresearch.process.supervisor import Supervisor
from autoresearch.util import files
from autoresearch.util.text import listing
from autoresearch.util.values import Failure


@dataclass(frozen=True)
class Evaluation:
    """With the evaluator's digest, all that any machine needs to know in order to measure a tree."""

    tree: str
    seed: int
    split: str = "dev"
    ancestors: tuple[str, ...] = ()  # nearest first; the first with a cache lends it
    keep_artifacts: bool = False
    cold: bool = False  # even `cache` forgets what the command wrote there last time
    trusted: bool = False  # the tree is the user's own, so others may build on what its setup downloads
    artifacts: Manifest = field(default_factory=dict)  # to have at hand
    stage: int | None = None  # one of the evaluator's `stages`, in place of its command
    part: str = ""  # of the split's file; by default all of it


class _TryLater(Exception):
    pass


@dataclass
class Workspace:
    """Holds one tree at a time, in a worktree that no proposer sees."""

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
    slot: Mapping[str, str] = field(default_factory=dict)  # its variables
    on_command: Callable[[list[str]], None] | None = None  # told as each begins

    def __post_init__(self) -> None:
        self.evaluator = self.registration.evaluator
        self._registered = self.registration.folder
        self._data = functools.cache(self.registration.data)
        self._after_setup: set[Path] = set()
        self.built: str | None = None
        self.build_seconds = 0.0  # what the latest `setup` and `checks` took
        self.latest: tuple[Outcome, dict[str, Any] | None] | None = None  # what was last read for a score
        self._report = self.worktree.folder / "out/result.json"
        self._temp = temp.path(self.worktree)
        self._layers = self.worktree.folder / "layers"
        self._part = self.worktree.folder / "part"

    def evaluate(self, evaluation: Evaluation, live_log: Path | None = None) -> Result:
        """A failed candidate is a Result. Only what must halt the run is raised."""
        self.links.check()
        result = Result()
        start = time.monotonic()
        try:
            self._measure(evaluation, result, live_log)
        except Failure as failure:
            result.score, result.reason, result.detail = None, failure.reason, failure.detail
            self.built = None
            if failure.reason == "disk":
                self.worktree.discard()
        except _TryLater:
            pass
        finally:
            temp.forget_link(self.worktree.folder)
            if evaluation.part:
                files.remove(self._part)
        result.seconds = round(time.monotonic() - start, 3)
        self.pins.check()
        self.links.check()
        return results.scrubbed(result, Redactor(self.secrets).hide_text, self.evaluator.constraints)

    def _measure(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        evaluator, worktree = self.evaluator, self.worktree
        if self.built != evaluation.tree:
            self._build(evaluation, result, live_log)
        else:
            # A repeat must not find what the last one left, or it would only measure a memo of it.
            spared = () if evaluation.cold else [worktree.path / path for path in evaluator.cache]
            for path in self._leftovers():
                related = any(path.is_relative_to(each) or each.is_relative_to(path) for each in spared)
                if path not in self._after_setup and not related:
                    files.remove(path)
        self._clear_result()
        self.artifacts.lay_out(evaluation.artifacts, worktree)
        if evaluation.part:
            self._write_part(evaluation)
        stage = self._stage(evaluation)
        command = (stage and stage.command) or evaluator.command
        outcome, report = self._run(command, "crash", evaluation, result, live_log)
        try:
            if isinstance(report, Failure):
                raise report
            self.latest = outcome, report
            wanted = evaluator.model_copy(update={"constraints": {}}) if stage else evaluator
            results.read_score(wanted, outcome, report, worktree.path, result)
        except Failure as failure:
            raise Failure(failure.reason, outcome.with_last_lines(failure.detail)) from None
        result.remade = self.artifacts.remade(evaluation.artifacts, worktree)
        if evaluation.keep_artifacts:
            result.artifacts = self.artifacts.collect(worktree, Redactor(self.secrets))

    def _build(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        worktree, self.built = self.worktree, None
        worktree.restore(evaluation.tree)
        self.caches.seed(worktree, evaluation.ancestors)
        self.artifacts.clear(worktree)
        temp.renew(worktree)
        temp.renew_folder(self._layers)
        # Setup has the network, so neither it nor the checks ever see held-out data.
        on_dev = dataclasses.replace(evaluation, split="dev", stage=None, part="")
        start = time.monotonic()
        for number, command in enumerate(self.evaluator.setup):
            self._run(command, "setup", on_dev, result, live_log)
            with suppress(FileNotFoundError):
                confinement.top_layer(worktree).rename(self._layers / f"{number:04}")
        if evaluation.trusted and not self.downloads.exists():
            with suppress(OSError):  # another slot may have been quicker
                self._layers.rename(self.downloads)
        for command in self.evaluator.checks:
            self._run(command, "check", on_dev, result, live_log)
        self.build_seconds = time.monotonic() - start if self.evaluator.setup or self.evaluator.checks else 0
        self.built, self._after_setup = evaluation.tree, set(self._leftovers())

    def _run(
        self, command: list[str], step: str, evaluation: Evaluation, result: Result, live_log: Path | None
    ) -> tuple[Outcome, dict[str, Any] | Failure | None]:
        """`step` is the reason if the command fails. Also returns what $AUTORESEARCH_RESULT held."""
        temp.renew_folder(self._report.parent)
        job = self._job(command, evaluation, live_log, network=step == "setup" or self.evaluator.network)
        if step == "crash":
            wanted = {self.evaluator.metric, *(() if self._stage(evaluation) else self.evaluator.constraints)}
            job = dataclasses.replace(job, measured=not wanted.isdisjoint(HOST_METRICS))
        if self.on_command:
            self.on_command(command)
        heading = os.fsencode(f"$ {shlex.join(command)}\n")
        if live_log:
            with suppress(FileNotFoundError), live_log.open("ab") as file:
                file.write(heading)
        self.pins.check()
        outcome = self.supervisor.run(job)
        self.worktree.reclaim()
        result.log += heading + outcome.log + b"\n" * (outcome.log[-1:] not in (b"", b"\n"))
        result.paused = outcome.paused
        try:
            report: dict[str, Any] | Failure | None = results.read_report(
                self._report, self.evaluator, result
            )
        except Failure as failure:
            report = failure
        subject = "The evaluator" if step == "crash" else f"The {step} `{shlex.join(command)}`"
        if outcome.ending != "disk" and (altered := self.worktree.altered()):
            raise Failure(
                "altered_tree",
                f"{subject} changed the tracked {listing(altered)}, so the score would not be this "
                "tree's. Have it write elsewhere, or stop tracking what it generates.",
            )
        if outcome.try_later:
            raise _TryLater
        if not outcome.succeeded:
            reason = step if outcome.ending in ("exited", "not_started") else outcome.ending
            raise Failure(reason, outcome.with_last_lines(f"{subject} {outcome.explain(job)}."))
        return outcome, report

    def _write_part(self, evaluation: Evaluation) -> None:
        whole = self._data(evaluation.split)
        assert whole
        temp.renew_folder(self._part)
        rows = cases.part(
            whole.read_bytes(), whole.name, self.evaluator.splits.id, evaluation.split, evaluation.part
        )
        (self._part / whole.name).write_bytes(rows)

    def _stage(self, evaluation: Evaluation) -> Stage | None:
        return None if evaluation.stage is None else self.evaluator.stages[evaluation.stage]

    def _leftovers(self) -> Iterator[Path]:
        worktree = self.worktree
        yield from (worktree.path / path for path, _ in worktree.untracked())
        yield from (self._temp / path for path, _ in files.walk(self._temp))

    def _clear_result(self) -> None:
        if self.evaluator.result:
            path = self.worktree.path / self.evaluator.result
            blocked = self.worktree.blocked(self.evaluator.result)
            if blocked or not path.parent.resolve().is_relative_to(self.worktree.path):
                raise Failure("bad_result", f"A file or link is in the way of {self.evaluator.result}.")
            files.remove(path)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise Failure("bad_result", f"A file is in the way of {self.evaluator.result}.") from None

    def _job(self, command: list[str], evaluation: Evaluation, live_log: Path | None, network: bool) -> Job:
        env, stage = self._environment(evaluation), self._stage(evaluation)
        job = Job(
            argv=[self._expand(word, env) for word in command],
            cwd=env["PWD"],
            env=env,
            timeout=(stage and stage.timeout) or self.evaluator.timeout,
            memory=self.evaluator.memory,
            disk=Disk(
                self.evaluator.disk, str(self.worktree.folder), self.evaluator.writable, "the evaluator"
            ),
            live_log=str(live_log) if live_log else None,
            secrets=self.secrets,
        )
        data = self._part if evaluation.part else self._registered / f"splits/{evaluation.split}"
        return self.confinement.confine(
            job,
            self.worktree,
            write=[self._report.parent],
            read=[self._registered / "dir", self._registered / "splits/dev", data],
            below=[*_top_first(self._layers), *_top_first(self.downloads)],
            network=network,
            secret=evaluation.split != "dev",
        )

    def _expand(self, word: str, env: Mapping[str, str]) -> str:
        """A shell's own ${seed} is left alone, and so is {data} where there is none."""
        values = {"{seed}": env["AUTORESEARCH_SEED"], "{data}": env.get("AUTORESEARCH_DATA", "{data}")}
        word = re.sub(r"(?<!\$)\{(seed|data)\}", lambda found: values[found[0]], word)
        return word.replace("{dir}", f"{self._registered}/dir").replace("{python}", sys.executable)

    def _environment(self, evaluation: Evaluation) -> dict[str, str]:
        env = self.registration.environment | self.evaluator.env
        env |= {name: os.environ[name] for name in self.evaluator.pass_env if name in os.environ}
        env |= self.slot
        if stage := self._stage(evaluation):
            env |= stage.env | {"AUTORESEARCH_STAGE": stage.name}
        env |= {
            "PWD": str(self.worktree.path / (self.evaluator.workdir or "")),
            "TMPDIR": str(temp.short(self.worktree)),
            "AUTORESEARCH_SEED": str(evaluation.seed),
            "AUTORESEARCH_SPLIT": evaluation.split,
            "AUTORESEARCH_RESULT": str(self._report),
        }
        if data := self._data(evaluation.split):
            env["AUTORESEARCH_DATA"] = str(self._part / data.name if evaluation.part else data)
        if evaluation.split != "dev" and (data := self._data("dev")):
            env["AUTORESEARCH_DEV_DATA"] = str(data)
        if sources.HELPER in self.registration.pins and (original := self.registration.dev_original()):
            # The helper hides the labels from the candidate, and so must know where else they lie.
            twin = self.worktree.path / os.path.relpath(original, self.checkout)
            copies = [original, *[twin] * original.is_relative_to(self.checkout)]
            env["AUTORESEARCH_DEV_COPIES"] = "\n".join(map(str, copies))
        return python.shield(env, self.worktree, self.checkout, self.redirect_imports)


def _top_first(layers: Path) -> list[Path]:
    try:
        return [layers / name for name in sorted(os.listdir(layers), reverse=True)]
    except FileNotFoundError:
        return []
