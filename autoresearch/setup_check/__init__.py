"""Try an objective in a scratch run, to find its problems before a real run does."""

import os
from collections.abc import Iterator
from pathlib import Path

from autoresearch import launch
from autoresearch.config import timing
from autoresearch.config.objective import Objective
from autoresearch.decision import selection
from autoresearch.decision.budget import amounts
from autoresearch.decision.samples import gain
from autoresearch.decision.selection import broken_constraint
from autoresearch.errors import Halt, Warn
from autoresearch.evaluation import registry
from autoresearch.evaluation.curves import FEWEST_POINTS
from autoresearch.evaluation.executor import SlotLost
from autoresearch.evaluation.results import Result
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.proposers import kinds
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.rules import rewrites
from autoresearch.search import consent, freeze, profiles, runs
from autoresearch.search.consent import Trust, permissions
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.search.objective_file import load_objective
from autoresearch.search.preflight import Finding
from autoresearch.search.preflight.advice import left_out
from autoresearch.setup_check import candidate, first_candidate, missing, noise, proof, smallest_gain
from autoresearch.setup_check.trial import Trial
from autoresearch.util.globs import Globs
from autoresearch.util.text import counted, listing
from autoresearch.util.units import show_score, show_seconds

# A baseline that fails for one of these reasons is not missing a file or a variable.
_SELF_EXPLANATORY = (
    None,
    "timeout",
    "memory",
    "disk",
    "unfinished",
    "output_limit",
    "altered_tree",
    "secret",
    "output_changed",
)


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
    needed = permissions.of_objective(objective, objective_path, repository, commit)
    consent.require(repository, needed, trust)
    evaluator = registry.find(objective.evaluator)
    backend = launch.choose_backend(scheduler, objective.search.scheduler, evaluator, repository)
    with scratch_folder() as path:
        folder = RunFolder(path)
        with Checkout(repository, commit, folder.intake) as checkout:
            findings = freeze.freeze_objective(objective, objective_path, checkout, folder, "check", backend)
        yield from findings
        yield from _servers(objective)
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


def _servers(objective: Objective) -> Iterator[Finding]:
    """Whether a server listens at each `base_url`. It is sent no key and no prompt, so this costs nothing."""
    for settings in (*objective.all_proposers, objective.verifier):
        if settings.kind in kinds.BUILT_IN and (answer := kinds.create(settings).probe(os.environ)):
            yield Finding(settings.role, "problem" if answer[1] else "ok", answer[0])


def _measure_on_cluster(
    state: State, measurer: Measurer, repository: Repository, time: float, held_out: bool
) -> Iterator[Finding]:
    from autoresearch.setup_check.cluster import ClusterTrial

    trial = ClusterTrial(state, measurer, repository, time)
    yield from trial.describe_workers()
    if trial.places:
        try:
            yield from _measure(trial, held_out)
            yield from trial.try_other_workers()
        except SlotLost as lost:
            yield Finding("cluster", "problem", f"The check was cut short, since {lost}. Check again.")


def _measure(trial: Trial, show_held_out: bool) -> Iterator[Finding]:
    baseline = trial.evaluate(keep_artifacts=True)
    if baseline.score is None:
        why = baseline.detail or 'The evaluator said "try later".'
        message = f"The baseline does not score in a fresh worktree.{left_out(trial.state)}"
        yield Finding("baseline", "problem", f"{message} {why}")
        if trial.is_local and baseline.reason not in _SELF_EXPLANATORY:
            yield from missing.findings(trial, baseline)
        return
    scored = f"{show_score(baseline.score)} in a fresh worktree, in {show_seconds(baseline.seconds)}"
    yield Finding("baseline", "ok", f"The baseline scores {scored}.")
    if broken := broken_constraint(trial.state, baseline.metrics):
        yield Finding("baseline", "warning", f"The baseline breaks a constraint: {broken}")
    if problem := selection.must_pass_problem(trial.state.config.selection.must_pass, baseline.cases):
        yield Finding("baseline", "problem", problem)
    for pattern in trial.evaluator.artifacts:
        if not Globs([pattern]).among(baseline.artifacts):
            message = f"{pattern} in `artifacts` matches nothing that the evaluator makes."
            yield Finding("globs", "warning", message)
    yield from _outputs(trial, baseline)
    trial.save_cache()
    trial.is_timing |= timing.is_likely(trial.evaluator.metric, baseline.unit)
    yield from _stages(trial, baseline)
    if trial.evaluator.stop_early:
        yield _curve(trial.evaluator.metric, baseline)
    scores = noise.repeat(trial, baseline)
    if not scores.failures:
        yield from first_candidate.findings(trial)
    if trial.is_local:
        yield from candidate.findings(trial, scores)
    yield from noise.findings(trial, scores)
    yield from _spending(trial.state, baseline)
    yield from smallest_gain.findings(trial, scores)
    yield from proof.findings(trial, baseline, scores, show_held_out)
    if trial.evaluator.profile and trial.state.config.has_briefs:
        yield _profile(trial.evaluate(profile=True))


def _profile(result: Result) -> Finding:
    if why := profiles.failure(result):
        return Finding("profile", "warning", f"The brief would have no profile. {why}")
    lines = counted(len(result.profile.splitlines()), "line")
    return Finding("profile", "ok", f"The profile has {lines}, and takes {show_seconds(result.seconds)}.")


def _outputs(trial: Trial, baseline: Result) -> Iterator[Finding]:
    evaluator = trial.evaluator
    if committed := Globs(evaluator.result_globs).among(trial.nodes):
        message = (
            f"`result` covers the committed {listing(committed)}, which the command will not find there."
        )
        yield Finding("outputs", "note", f"{message} Only what it writes is scored.")
    written = rewrites.harmless(trial.state, baseline.rewritten)
    if unlisted := [path for path in written if path in trial.nodes and path not in evaluator.outputs]:
        yield Finding(
            "outputs",
            "note",
            f"The evaluator writes to the tracked {listing(unlisted)}, and may do so for candidates too. "
            "List that under `rewrites` if a proposer will run the same tools.",
        )


def _spending(state: State, baseline: Result) -> Iterator[Finding]:
    """A run halts after its first attempt if nothing reports against a limit on cost or tokens."""
    config, limits = state.config, state.budget.limits
    unseen = [name for name in ("cost", "tokens") if name in limits and not amounts(baseline.usage, 0)[name]]
    settings = [each for each in config.programs.values() if each.kind]
    # One that has `meters` has been held to the budget already.
    if not unseen or any(kinds.create(each).meters is not None for each in settings):
        return
    opening = f"The budget limits `{unseen[0]}`, which the evaluator does not report."
    if all(can.draws_points for can in config.proposers_can) and not config.verifier.kind:
        yield Finding(
            "budget", "problem", f"{opening} Nor does the tuner, so limit `attempts` or `time` instead."
        )
        return
    message = f"{opening} Unless the proposer does, which is not tried here, the run halts after one attempt."
    yield Finding("budget", "warning", f"{message} If it does not, limit `attempts` or `time` instead.")


def _curve(metric: str, baseline: Result) -> Finding:
    if not (curve := baseline.curve):
        return Finding(
            "curve",
            "warning",
            f"The baseline printed no curve, so `stop_early` would stop nothing. Have it print a line such as "
            f"`step 100 {metric} 3.21` at {FEWEST_POINTS} or more rising steps or epochs.",
        )
    (first, _), *_, (last, _) = curve["points"]
    seen = f"{metric} from {curve['counter']} {first:.12g} to {last:.12g}"
    return Finding("curve", "ok", f"`stop_early` follows the baseline's {seen}.")


def _stages(trial: Trial, full: Result) -> Iterator[Finding]:
    for number, stage in enumerate(trial.evaluator.stages):
        result, subject = trial.evaluate(stage=number), f"In the stage {stage.name} the baseline"
        if result.score is None:
            yield Finding("stages", "problem", f"{subject} does not score. {result.detail}")
            continue
        scored = f"{subject} scores {show_score(result.score)}, in {show_seconds(result.seconds)}."
        if stage.threshold is not None and gain(trial.state, result.score, stage.threshold) < 0:
            yield Finding(
                "stages", "warning", f"{scored} That misses its `threshold`, as a small gain would."
            )
        elif result.seconds > full.seconds / 2 > 0.5:
            yield Finding("stages", "warning", f"{scored} That saves little on the full evaluation.")
        else:
            yield Finding("stages", "ok", scored)
