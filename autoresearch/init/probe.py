"""Run a command once as an evaluator would be run, without registering anything."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from autoresearch.check.trial import Trial
from autoresearch.config.evaluator import Evaluator
from autoresearch.errors import Warn
from autoresearch.evaluation import registry, sources
from autoresearch.evaluation.results import Result
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.init import metrics
from autoresearch.record.writer import Tracker
from autoresearch.search import freeze
from autoresearch.search.backend import Backend
from autoresearch.search.measure import open_measurer
from autoresearch.search.monitor import Monitor

_RESULT = "benchmark-result.json"
_EXPORTS = {  # a sign of the tool in a command, and its option for a file that can be read
    r"pytest\b(?!.*--benchmark-(disable|skip)( |$)).*--benchmark": "--benchmark-json",
    r"^\S*hyperfine ": "--export-json",
    r"--benchmark_out=": "--benchmark_out",
}
_FILES_READ = 10


class Sighting(NamedTuple):
    result: Result
    offers: list[metrics.Offer]
    unread: list[str]  # metrics on standard error


def exporting(command: list[str], guessed: str) -> tuple[list[str], str | None]:
    """The command, made to write its results if it is a tool whose table cannot be read; and that file."""
    line = shlex.join(command)
    line += " --benchmark" * ("--benchmark-only" in guessed)  # plain pytest runs such a project's benchmarks
    for sign, option in _EXPORTS.items():
        if re.search(sign, line):
            if given := re.search(rf"{option}[= ]([^\s']+)", line):
                return command, given[1]
            if command[0] != "sh":
                return [*command, f"{option}={_RESULT}"], _RESULT
    return command, None


def run(
    evaluator: Evaluator,
    repository: Repository,
    wanted: str | None,
    tell: Warn,
    index: int = 0,
) -> Sighting:
    """`index` picks the seed."""
    with _trial(evaluator, repository, tell) as trial:
        result, bench = trial.evaluate(index=index), trial.bench
        if result.score is None or not bench.latest:
            return Sighting(result, [], [])
        outcome, report = bench.latest
        made = _results([path for path, _ in bench.worktree.untracked()], evaluator)
        offers = metrics.offers(outcome, report, bench.worktree.path, made, wanted)
        return Sighting(result, offers, metrics.only_on_stderr(outcome))


def _results(untracked: Sequence[str], evaluator: Evaluator) -> list[str]:
    if evaluator.result:
        return [evaluator.result]
    others = tuple(f"{path}/" for path in evaluator.untracked)
    found = [path for path in untracked if path.endswith(".json") and not f"{path}/".startswith(others)]
    return [path for path in found if "/." not in f"/{path}"][:_FILES_READ]


@contextmanager
def _trial(evaluator: Evaluator, repository: Repository, warn: Warn) -> Iterator[Trial]:
    digest, environment = sources.identity(evaluator, {}), registry.host_environment()
    unlisted = registry.Registration(evaluator.model_dump(), {}, digest, 0, environment, None, 0)
    with scratch_folder() as path:
        folder = RunFolder(path)
        with Checkout(repository, repository.require_head(), folder.intake) as checkout:
            freeze.freeze(unlisted, {}, None, checkout, folder, "init", Backend())
        with (
            Tracker(folder) as tracker,
            open_measurer(tracker, repository.root, Backend(), Monitor(tracker, warn)) as measurer,
        ):
            yield Trial(tracker.state, measurer, repository, 0)
