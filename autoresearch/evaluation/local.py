"""Evaluate a tree on this machine."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoresearch import files
from autoresearch.evaluation import python, results
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.caches import Caches
from autoresearch.evaluation.pins import Guard
from autoresearch.evaluation.registry import Registration
from autoresearch.evaluation.results import Result
from autoresearch.git.worktree import Worktree
from autoresearch.process.job import Access, Job, Outcome
from autoresearch.process.supervisor import Supervisor
from autoresearch.spec import limits
from autoresearch.spec.secrets import Redactor
from autoresearch.spec.text import listing
from autoresearch.spec.values import Failure

# A socket's path has about 104 bytes, of which Python's multiprocessing takes 32 below TMPDIR.
_LONGEST_TMPDIR = 70


@dataclass(frozen=True)
class Evaluation:
    """With the evaluator's digest, all that any machine needs to know in order to measure a tree."""

    tree: str
    seed: int
    split: str = "dev"
    ancestors: tuple[str, ...] = ()  # nearest first; the first with a cache lends it
    keep_artifacts: bool = False
    cold: bool = False  # even `cache` forgets what the command wrote there last time


class _TryLater(Exception):
    pass


@dataclass
class Bench:
    """Holds one tree at a time, in a worktree that no proposer sees."""

    registration: Registration
    worktree: Worktree
    caches: Caches
    artifacts: Artifacts
    supervisor: Supervisor
    checkout: Path
    redirect_imports: bool
    pins: Guard
    links: Guard
    secrets: dict[str, str]

    def __post_init__(self) -> None:
        self.evaluator = self.registration.evaluator
        self._after_setup: set[Path] = set()
        self.built: str | None = None
        self._report = self.worktree.folder / "result.json"
        self._temp = self.worktree.folder / "tmp"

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
        except _TryLater:
            pass
        finally:
            forget_temp_link(self.worktree.folder)
        result.seconds = round(time.monotonic() - start, 3)
        self.pins.check()
        self.links.check()
        return _scrubbed(result, Redactor(self.secrets).hide_text, self.evaluator.constraints)

    def _measure(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        evaluator, worktree = self.evaluator, self.worktree
        fresh = self.built != evaluation.tree
        if fresh:
            self.built = None
            worktree.restore(evaluation.tree)
            self.caches.seed(worktree, evaluation.ancestors)
            self.artifacts.clear(worktree)
            files.remove(self._temp)
            self._temp.mkdir(mode=0o700)
        env = self._environment(evaluation)

        def run(command: list[str], subject: str, failure: str | None = None) -> Outcome:
            files.remove(self._report)
            job = self._job(command, env, live_log)
            heading = os.fsencode(f"$ {shlex.join(command)}\n")
            if live_log:
                with suppress(FileNotFoundError), live_log.open("ab") as file:
                    file.write(heading)
            self.pins.check()
            outcome = self.supervisor.run(job)
            worktree.reclaim()
            result.log += heading + outcome.log + b"\n" * (outcome.log[-1:] not in (b"", b"\n"))
            result.paused = outcome.paused
            with suppress(Failure):
                results.read_report(self._report, evaluator, result)
            if altered := worktree.altered():
                raise Failure(
                    "altered_tree",
                    f"{subject} changed the tracked {listing(altered)}, so the score would not be this "
                    "tree's. Have it write elsewhere, or stop tracking what it generates.",
                )
            if not outcome.succeeded:
                if outcome.try_later:
                    raise _TryLater
                reason = (
                    (failure or "crash") if outcome.ending in ("exited", "not_started") else outcome.ending
                )
                raise Failure(reason, outcome.with_last_lines(f"{subject} {outcome.explain(job)}."))
            return outcome

        if fresh:
            for command in evaluator.setup:
                run(command, f"The setup `{shlex.join(command)}`", "setup")
            for command in evaluator.checks:
                run(command, f"The check `{shlex.join(command)}`", "check")
            self.built, self._after_setup = evaluation.tree, set(self._leftovers())
        else:
            # A repeat must not find what the last one left, or it would only measure a memo of it.
            spared = () if evaluation.cold else [worktree.path / path for path in evaluator.cache]
            for path in self._leftovers():
                related = any(path.is_relative_to(each) or each.is_relative_to(path) for each in spared)
                if path not in self._after_setup and not related:
                    files.remove(path)
        self._clear_result()
        outcome = run(evaluator.command, "The evaluator")
        try:
            report = results.read_report(self._report, evaluator, result)
            results.read_score(evaluator, outcome, report, worktree.path, result)
        except Failure as failure:
            raise Failure(failure.reason, outcome.with_last_lines(failure.detail)) from None
        if evaluation.keep_artifacts:
            result.artifacts = self.artifacts.collect(worktree, Redactor(self.secrets))

    def _leftovers(self) -> Iterator[Path]:
        worktree = self.worktree
        yield from (
            worktree.path / path
            for path, status in worktree.differing()
            if status and path not in worktree.nodes
        )
        yield from (self._temp / path for path, _ in files.walk(self._temp))

    def _clear_result(self) -> None:
        if self.evaluator.result:
            path = self.worktree.path / self.evaluator.result
            if self.worktree.blocked(self.evaluator.result) or not path.parent.resolve().is_relative_to(
                self.worktree.path
            ):
                raise Failure("bad_result", f"A file or link is in the way of {self.evaluator.result}.")
            files.remove(path)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise Failure("bad_result", f"A file is in the way of {self.evaluator.result}.") from None

    def _job(self, command: list[str], env: dict[str, str], live_log: Path | None) -> Job:
        folder = self.registration.folder
        return Job(
            argv=[self._expand(word) for word in command],
            cwd=env["PWD"],
            env=env,
            timeout=self.evaluator.timeout,
            memory=self.evaluator.memory,
            live_log=str(live_log) if live_log else None,
            secrets=self.secrets,
            access=Access(
                read=[str(folder), *map(str, self.worktree.links.values())],
                write=[str(self.worktree.path), str(self._temp), str(self._report)],
            ),
        )

    def _expand(self, word: str) -> str:
        return word.replace("{dir}", str(self.registration.folder / "dir")).replace(
            "{python}", sys.executable
        )

    def _environment(self, evaluation: Evaluation) -> dict[str, str]:
        env = self.registration.environment | self.evaluator.env
        env |= {name: os.environ[name] for name in self.evaluator.pass_env if name in os.environ}
        env |= {
            "PWD": str(self.worktree.path / (self.evaluator.workdir or "")),
            "TMPDIR": str(self._short_temp()),
            "AUTORESEARCH_SEED": str(evaluation.seed),
            "AUTORESEARCH_SPLIT": evaluation.split,
            "AUTORESEARCH_RESULT": str(self._report),
        }
        if data := self.registration.data(evaluation.split):
            env["AUTORESEARCH_DATA"] = str(data)
        return python.shield(env, self.worktree, self.checkout, self.redirect_imports)

    def _short_temp(self) -> Path:
        if len(os.fsencode(self._temp)) > _LONGEST_TMPDIR:
            with suppress(OSError):
                link = _temp_link(self.worktree.folder)
                link.unlink(missing_ok=True)
                link.symlink_to(self._temp)
                return link
        return self._temp


def _temp_link(folder: Path) -> Path:
    return Path(tempfile.gettempdir()) / f"autoresearch-{files.digest(str(folder))[-12:]}"


def forget_temp_link(folder: Path) -> None:
    with suppress(OSError):
        _temp_link(folder).unlink()


def _scrubbed(result: Result, hide: Callable[[str], str], declared: Container[str]) -> Result:
    def keys(numbers: Mapping[str, float]) -> dict[str, float]:
        return {name if name in declared else hide(name): value for name, value in numbers.items()}

    result.detail, result.unit = hide(result.detail), hide(result.unit)
    result.feedback = hide(result.feedback)[: limits.PROSE_CHARACTERS]
    result.metrics, result.cases = keys(result.metrics), keys(result.cases)
    return result
