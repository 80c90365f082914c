"""Try an objective out in a scratch run, to find in a minute what would otherwise show in the morning."""

from collections.abc import Iterator
from pathlib import Path

from autoresearch import launch
from autoresearch.check import lacking, liveness, noise, outlook, servers
from autoresearch.check.trial import Trial
from autoresearch.decision import cases
from autoresearch.decision.samples import gain
from autoresearch.decision.selection import broken_constraint
from autoresearch.errors import Halt, Warn
from autoresearch.evaluation import registry
from autoresearch.evaluation.executor import SlotLost
from autoresearch.evaluation.results import Result
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.search import consent, freeze, runs
from autoresearch.search.adjusting import load_objective
from autoresearch.search.consent import Trust, permissions
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.search.preflight import Finding
from autoresearch.search.preflight.advice import left_out
from autoresearch.util.globs import Globs
from autoresearch.util.units import show_score, show_seconds

# These need no explaining.
_PLAIN = (None, "timeout", "memory", "disk", "unfinished", "output_limit", "altered_tree", "secret")


def check(
    objective_path: Path,
    time: float,
    held_out: bool = False,
    scheduler: str | None = None,
    trust: Trust = False,
    warn: Warn = lambda message: None,
) -> Iterator[Finding]:
    objective = load_objective(objective_path)
    repository, commit = runs.start_for(objective_path)
    consent.require(
        repository, permissions.of_objective(objective, objective_path, repository, commit), trust
    )
    backend = launch.choose_backend(
        scheduler, objective.search.scheduler, registry.find(objective.evaluator), repository
    )
    with scratch_folder() as path:
        folder = RunFolder(path)
        with Checkout(repository, commit, folder.intake) as checkout:
            findings = freeze.freeze_objective(objective, objective_path, checkout, folder, "check", backend)
        yield from findings
        yield from servers.findings(objective)
        with Tracker(folder) as tracker:
            try:
                with open_measurer(tracker, repository.root, backend, Monitor(tracker, warn)) as measurer:
                    if backend.scheduler:
                        yield from _measure_on_cluster(tracker.state, measurer, repository, time, held_out)
                    else:
                        yield from _measure(Trial(tracker.state, measurer, repository, time), held_out)
            except Halt as halt:
                if halt.reason not in ("provenance", "cluster"):
                    raise
                yield Finding(halt.reason, "problem", f"A run would halt. {halt}")


def _measure_on_cluster(
    state: State, measurer: Measurer, repository: Repository, time: float, held_out: bool
) -> Iterator[Finding]:
    from autoresearch.check.cluster import ClusterTrial

    trial = ClusterTrial(state, measurer, repository, time)
    yield from trial.workers()
    if trial.places:
        try:
            yield from _measure(trial, held_out)
            yield from trial.others()
        except SlotLost as lost:
            yield Finding("cluster", "problem", f"The check was cut short, since {lost}. Check again.")


def _measure(trial: Trial, show_held_out: bool) -> Iterator[Finding]:
    baseline = trial.evaluate(artifacts=True)
    if baseline.score is None:
        why = baseline.detail or 'The evaluator said "try later".'
        yield Finding(
            "baseline",
            "problem",
            f"The baseline does not score in a fresh worktree.{left_out(trial.state)} {why}",
        )
        if trial.variable and baseline.reason not in _PLAIN:
            yield from lacking.explain(trial, baseline)
        return
    scored = f"{show_score(baseline.score)} in a fresh worktree, in {show_seconds(baseline.seconds)}"
    yield Finding("baseline", "ok", f"The baseline scores {scored}.")
    if broken := broken_constraint(trial.state, baseline.metrics):
        yield Finding("baseline", "warning", f"The baseline breaks a constraint: {broken}")
    if problem := cases.unusable(trial.state.config.selection.must_pass, baseline.cases):
        yield Finding("baseline", "problem", problem)
    for pattern in trial.evaluator.artifacts:
        if not Globs([pattern]).among(baseline.artifacts):
            yield Finding(
                "globs", "warning", f"{pattern} in `artifacts` matches nothing that the evaluator makes."
            )
    trial.save_cache()
    yield from _stages(trial, baseline)
    repeats = noise.repeat(trial, baseline)
    if trial.variable:
        yield from liveness.probe(trial, repeats)
    yield from noise.findings(trial, repeats)
    yield from outlook.findings(trial, baseline, repeats, show_held_out)


def _stages(trial: Trial, full: Result) -> Iterator[Finding]:
    for number, stage in enumerate(trial.evaluator.stages):
        result, subject = trial.evaluate(stage=number), f"In the stage {stage.name} the baseline"
        if result.score is None:
            yield Finding("stages", "problem", f"{subject} does not score. {result.detail}")
            continue
        scored = f"{subject} scores {show_score(result.score)}, in {show_seconds(result.seconds)}."
        if stage.threshold is not None and gain(trial.state, result.score, stage.threshold) < 0:
            yield Finding(
                "stages", "warning", f"{scored} That misses its `threshold`, as a small gain would too."
            )
        elif result.seconds > full.seconds / 2 > 0.5:
            yield Finding("stages", "warning", f"{scored} That saves little on the full evaluation.")
        else:
            yield Finding("stages", "ok", scored)
