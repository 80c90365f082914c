"""Builds a tree in a worktree, runs the evaluator's command there, and reads the score."""

import dataclasses
import shlex
import stat
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from autoresearch.config.evaluator import HOST_METRICS, Evaluator
from autoresearch.datasets import cases
from autoresearch.evaluation import (
    confinement,
    results,
    same_output,
    temp,
    timing,
    tracing,
)
from autoresearch.evaluation.commands import CommandRunner, Evaluation, Step, TryLater, WrongStatus
from autoresearch.evaluation.results import Result, result_file
from autoresearch.process.job import Outcome
from autoresearch.util import files, limits
from autoresearch.util.globs import Globs
from autoresearch.util.redaction import Redactor
from autoresearch.util.text import decode, listing, plain
from autoresearch.util.values import Failure, Output


@dataclass
class Workspace(CommandRunner):
    """Holds one built tree at a time, in a worktree that no proposer sees."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.built: str | None = None  # the tree that has passed `setup` here
        self.build_seconds = 0.0  # what its `setup` and `checks` took
        self.preparation_seconds = 0.0  # what the worktree and its `setup` took
        self._checked = False
        self._runs = Counter[int | None]()  # in this build, by stage
        self._shares_files = False
        self._build_output: set[Path] = set()

    def evaluate(self, evaluation: Evaluation, live_log: Path | None = None) -> Result:
        """A candidate that fails gives a Result with a reason. Only what must halt the run is raised."""
        with self._evaluating() as result:
            self._prepare(evaluation, result, live_log)
            if evaluation.checks and not (self._checked and evaluation.measure):
                self._check(evaluation, result, live_log)
            if evaluation.profile:
                self._profile(evaluation, result, live_log)
            elif evaluation.measure:
                (self._time if evaluation.timing else self._measure)(evaluation, result, live_log)
            if evaluation.trusted and evaluation.split == "dev":
                result.rewritten = sorted(self.rewritten | self.written_in_temp)
        return result

    def build(self, evaluation: Evaluation, live_log: Path | None) -> Result:
        """Only build the tree, so that the next `evaluate` starts its command at once."""
        with self._evaluating() as result:
            self._prepare(evaluation, result, live_log)
        return result

    @contextmanager
    def _evaluating(self) -> Iterator[Result]:
        self.links.check()
        result, start = Result(), time.monotonic()
        try:
            yield result
        except Failure as failure:
            result.score, result.reason, result.detail = None, failure.reason, failure.detail
            if failure.reason != "check":  # which is tried again
                self.built = None
            if failure.reason == "disk":
                self.worktree.discard()
        except TryLater:
            result.score, result.try_later = None, True
        finally:
            temp.remove_short_link(self.worktree.folder)
            files.remove(self._part)
        result.seconds = round(time.monotonic() - start, 3)
        self.pins.check()
        self.links.check()
        results.without_secrets(result, Redactor(self.secrets).hide_text, self.evaluator.constraints)

    def _prepare(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        if self.built == evaluation.tree:
            self._remove_leftovers(evaluation.cold)
        else:
            start = time.monotonic()
            self._build(evaluation, result, live_log)
            self.preparation_seconds = time.monotonic() - start

    def _build(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        worktree, self.built = self.worktree, None
        worktree.restore(evaluation.tree)
        self.rewritten, self.written_in_temp, self._to_put_back = set(), set(), set()
        self.caches.restore(worktree, evaluation.ancestors)
        self.artifacts.clear(worktree)
        temp.renew(worktree)
        temp.renew_folder(self._layers)
        start = time.monotonic()
        for number, command in enumerate(self.evaluator.setup):
            self._run(Step("setup", command, _on_dev(evaluation)), result, live_log)
            with suppress(FileNotFoundError):
                confinement.top_layer(worktree).rename(self._layers / f"{number:04}")
        if evaluation.trusted and not self.downloads.exists():
            with suppress(OSError):  # another slot may have been quicker
                self._layers.rename(self.downloads)
        self.build_seconds = time.monotonic() - start if self.evaluator.setup else 0
        if self._to_put_back:
            worktree.set_aside(self._to_put_back)
        self.built, self._build_output = evaluation.tree, set(self._untracked())
        self._checked, self._runs = False, Counter()

    def _check(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        """What the checks write is removed, so that a tree is timed alike whether or not they ran in this build."""
        if not (self.evaluator.checks or self.evaluator.same_output):
            return
        start, on_dev = time.monotonic(), _on_dev(evaluation)
        for command in self.evaluator.checks:
            self._run(Step("check", command, on_dev), result, live_log)
        self._remove_leftovers(cold=False)
        for number, command in enumerate(self.evaluator.same_output):
            step = Step("output", command, dataclasses.replace(on_dev, seed=same_output.SEED))
            expected = evaluation.expected[number] if evaluation.expected else None
            result.outputs.append(self._same_output(step, expected, result, live_log))
        self._remove_leftovers(evaluation.cold)
        self.build_seconds += time.monotonic() - start
        self._checked = True

    def _same_output(
        self, step: Step, expected: Output | None, result: Result, live_log: Path | None
    ) -> Output:
        """With nothing `expected`, this is the baseline, and its output must equal its own."""

        def run() -> Output:
            outcome = self._run(step, result, live_log)
            self._remove_leftovers(cold=False)
            return same_output.of(outcome, self.worktree.folder)

        first, subject = expected or run(), f"`{shlex.join(step.command)}` in `same_output`"
        if not (expected or first.start.strip()):
            detail = f"{subject} prints nothing, so it would pass every change. Have it print its result."
            raise Failure("output_changed", detail)
        if (output := run()).digest == first.digest:
            return output
        hide = Redactor(self.secrets).hide_text
        where = same_output.difference(*(each._replace(start=hide(each.start)) for each in (output, first)))
        if expected:
            raise Failure("output_changed", f"{subject} prints something else than for the baseline. {where}")
        raise Failure(
            "output_changed",
            f"{subject} prints something else each time. {where} Leave times and random values out of it.",
        )

    def _profile(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        assert self.evaluator.profile
        self._clear_result_file()  # it probably runs the benchmark
        outcome = self._run(Step("profile", self.evaluator.profile, _on_dev(evaluation)), result, live_log)
        printed = plain(decode(outcome.stdout)).replace(f"{self.worktree.path}/", "")
        result.profile = printed.strip("\n").rstrip()
        if not result.profile:
            detail = "The `profile` command printed nothing on standard output."
            raise Failure("bad_result", outcome.with_last_lines(detail))

    def _time(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        """Measure, and note whether the command has left something for the next, such as a JIT's cache."""
        since, first = self.worktree.wait_for_clock_tick(), not self._runs[evaluation.stage]
        self._measure(evaluation, result, live_log)
        if self._runs[evaluation.stage] < 2:  # a large folder takes long to search
            self._shares_files = timing.written_since(self.confinement.writable, since)
        self._runs[evaluation.stage] += 1
        if first:
            cached = [] if evaluation.cold else [self.worktree.path / path for path in self.evaluator.cache]
            unseen = not self.confinement.sandbox and result.wall < limits.QUICK_SECONDS and not result.usage
            lasting = [*cached, temp.tool_caches(self.worktree)]
            result.warmed_up = unseen or self._shares_files or timing.written_since(lasting, since)
        if self._shares_files:
            result.obstacle = "file"

    def _remove_leftovers(self, cold: bool) -> None:
        """A repeat must not find what the last command left, or it might only measure a stored answer."""
        cached = [] if cold else [self.worktree.path / path for path in self.evaluator.cache]
        for path in self._untracked():
            in_cache = any(path.is_relative_to(each) or each.is_relative_to(path) for each in cached)
            if path not in self._build_output and not in_cache:
                files.remove(path)
        self.worktree.put_back(self._to_put_back)
        self._to_put_back = set()

    def _untracked(self) -> Iterator[Path]:
        yield from (self.worktree.path / path for path, _ in self.worktree.untracked())
        for folder in temp.folders(self.worktree):
            yield from (folder / path for path, _ in files.walk(folder))

    def _measure(self, evaluation: Evaluation, result: Result, live_log: Path | None) -> None:
        evaluator, worktree = self._evaluator_for(evaluation), self.worktree
        scored = Globs(evaluator.result_globs) if evaluation.artifacts else ()
        artifacts = {path: each for path, each in evaluation.artifacts.items() if path not in scored}
        self.artifacts.restore(artifacts, worktree)
        if evaluation.part:
            self._write_part(evaluation)
        outcome = self._run_command(evaluator, evaluation, result, live_log)
        result.obstacle, result.cpu, result.wall = timing.obstacle(outcome), outcome.cpu, outcome.wall
        if evaluation.trace:
            result.trace = tracing.collect(self._report.parent)
        if evaluation.core is not None:
            outcome = timing.as_if_alone(outcome)
        try:
            report = results.read_report(self._report, evaluator, result)
            results.read_score(evaluator, outcome, report, worktree.path, result)
            if evaluation.stage is None:  # a stage need not write what the whole command does
                self._refuse_committed_score(evaluator, evaluation, result)
        except Failure as failure:
            detail = failure.detail
            if failure.reason == "no_metric" and evaluation.also:
                detail += (
                    f' `tie_break` needs {listing(evaluation.also)} too; for lines of code, name "@lines".'
                )
            raise Failure(failure.reason, outcome.with_last_lines(detail)) from None
        result.remade = self.artifacts.changed(artifacts, worktree)
        if evaluation.keep_artifacts:
            result.artifacts = self.artifacts.collect(worktree, Redactor(self.secrets))

    def _refuse_committed_score(self, evaluator: Evaluator, evaluation: Evaluation, result: Result) -> None:
        """`train; cat metrics.json` prints a score even if the training fails. A `result` is deleted first."""
        if evaluator.result or evaluator.metric in HOST_METRICS or not evaluation.rewrites:
            return
        store, nodes = self.worktree.store, self.worktree.nodes
        for path in sorted(nodes.keys() & set(evaluation.rewrites) - self.worktree.touched().keys()):
            if stat.S_ISREG(nodes[path].mode) and store.size(nodes[path].id) <= limits.MIB:
                committed = results.in_text(evaluator, decode(store.read(nodes[path].id)))
                if committed.score == result.score:
                    raise Failure(
                        "no_metric",
                        f"The score is the one committed in {path}, which the baseline wrote to and this "
                        "evaluation did not, so it may only have been printed. Name that file as the `result`.",
                    )

    def _run_command(
        self, evaluator: Evaluator, evaluation: Evaluation, result: Result, live_log: Path | None
    ) -> Outcome:
        deleted = self._clear_result_file()
        try:
            return self._run(Step("measure", evaluator.command, evaluation), result, live_log)
        except WrongStatus as failure:
            said, lines, rest = failure.detail.partition(" Its last lines:")
            if codes := self._codes_for_a_score(evaluator):
                said += (
                    f" It gave a score all the same. If that status is no fault, set exit_codes = {codes}."
                )
            elif deleted:
                said += f" `result` matches {listing(deleted)}, which was therefore deleted first."
            raise Failure(failure.reason, said + lines + rest) from None

    def _codes_for_a_score(self, evaluator: Evaluator) -> list[int] | None:
        """The `exit_codes` under which the last command would have had one. Any crash has a time."""
        assert self.latest
        if evaluator.metric not in HOST_METRICS:
            with suppress(Failure):
                results.read_score(evaluator, *self.latest, self.worktree.path, Result())
                return sorted([*evaluator.exit_codes, self.latest[0].status])
        return None

    def _clear_result_file(self) -> list[str]:
        """Returns what a glob has matched."""
        if not (name := self.evaluator.result):
            return []
        if self.worktree.blocked(name):
            raise Failure("bad_result", f"A file or link is in the way of {name}, which `result` names.")
        return result_file.clear(self.worktree.path, name)

    def _write_part(self, evaluation: Evaluation) -> None:
        whole = self.registration.data(evaluation.split)
        assert whole
        temp.renew_folder(self._part)
        rows = cases.part(
            whole.read_bytes(), whole.name, self.evaluator.splits.id, evaluation.split, evaluation.part
        )
        (self._part / whole.name).write_bytes(rows)


def _on_dev(evaluation: Evaluation) -> Evaluation:
    """Setup has the network, so neither it nor the checks ever see held-out data."""
    return dataclasses.replace(evaluation, split="dev", stage=None, part="")
