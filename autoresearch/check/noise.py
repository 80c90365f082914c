"""The evaluator's time and noise, and what the budget buys."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from autoresearch.check.trial import Trial
from autoresearch.evaluation.results import Result
from autoresearch.search.preflight import Finding
from autoresearch.util.text import counted
from autoresearch.util.units import Margin, show_seconds

_SEED_INDEXES = (0, 1, 0, 2, 0, 3, 0)  # 0 is the search's own seed


@dataclass
class Repeats:
    same_seed: list[float]
    seconds: list[float]  # of those that were built and tested too
    measuring: float  # the seconds of the command alone
    other_seeds: list[float] = field(default_factory=list)
    other_cases: list[dict[str, float]] = field(default_factory=list)  # of those
    failures: list[Result] = field(default_factory=list)

    @property
    def noise(self) -> float | None:
        return statistics.stdev(self.same_seed) if len(self.same_seed) > 1 else None

    @property
    def spread(self) -> float:
        """Between seeds."""
        return (
            statistics.stdev([statistics.median(self.same_seed), *self.other_seeds])
            if self.other_seeds
            else 0
        )

    @property
    def follows_seed(self) -> bool:
        return self.noise is not None and self.spread > 3 * self.noise

    def rules_out(self, score: float) -> bool:
        """Whether `score` is plainly not one more measurement of the baseline."""
        centre = statistics.median(self.same_seed)
        if self.noise == 0:
            return score != centre
        # So few repeats can put the noise far too low.
        return abs(score - centre) > max(6 * (self.noise or 0), abs(centre) / 3)


def repeat(trial: Trial, baseline: Result) -> Repeats:
    assert baseline.score is not None
    building = trial.bench.build_seconds
    measuring = baseline.seconds - building
    repeats = Repeats([baseline.score], [baseline.seconds], measuring)
    trial.extend(building)
    for left, index in zip(range(len(_SEED_INDEXES), 0, -1), _SEED_INDEXES, strict=True):
        # Building again finds flaky tests, but a slow build must not crowd out the measurements.
        rebuild = not building or not trial.bench.built or trial.affords(building + left * measuring)
        if not trial.affords(repeats.seconds[-1] if rebuild else measuring):
            break
        result = trial.evaluate(index=index, rebuild=rebuild)
        if rebuild:
            repeats.seconds.append(result.seconds)
            building = trial.bench.build_seconds
        if result.score is None:
            repeats.failures.append(result)
        elif index:
            repeats.other_seeds.append(result.score)
            repeats.other_cases.append(result.cases)
        else:
            repeats.same_seed.append(result.score)
    return repeats


def findings(trial: Trial, repeats: Repeats) -> Iterator[Finding]:
    if repeats.failures:
        total = len(repeats.failures) + len(repeats.same_seed) + len(repeats.other_seeds)
        yield Finding(
            "noise",
            "problem",
            f"The baseline failed in {len(repeats.failures)} of {total} evaluations, so good "
            f"candidates would be lost too. {repeats.failures[0].detail}",
        )
    # The first evaluation also made the worktree, and built from nothing.
    each = statistics.median(repeats.seconds[1:] or repeats.seconds)
    if repeats.noise is None or not repeats.other_seeds:
        advice = f"`autoresearch check --time {show_seconds(max(60, 10 * repeats.measuring))}`"
        yield Finding(
            "noise", "note", f"There was no time to measure the noise and the seed's effect. Try {advice}."
        )
    else:
        yield _noise(trial, repeats, repeats.noise)
        yield _seed(repeats, repeats.noise)
    yield _budget(trial, each)


def _noise(trial: Trial, repeats: Repeats, noise: float) -> Finding:
    times = counted(len(repeats.same_seed), "evaluation")
    if not noise:
        return Finding("noise", "ok", f"With one seed, {times} gave the same score.")
    centre = statistics.median(repeats.same_seed)
    share = f" ({noise / abs(centre):.1%} of the score)" if centre else ""
    measured = f"With one seed, {times} had a standard deviation of {noise:.2g}{share}."
    if trial.state.config.selection.rule != "greedy":
        return Finding(
            "noise", "ok", f"{measured} Gains of about {2 * noise:.2g} and more will mostly be kept."
        )
    if Margin.parse(trial.state.config.selection.min_gain).of(centre) >= 3 * noise:
        return Finding("noise", "ok", f"{measured} `min_gain` is well above that.")
    advice = (
        f"Greedy selection will keep luck of that size: use `confirm`, or set `min_gain` to {3 * noise:.2g}."
    )
    return Finding("noise", "warning", f"{measured} {advice}")


def _seed(repeats: Repeats, noise: float) -> Finding:
    spread = repeats.spread
    if not spread and not noise:
        return Finding(
            "seed",
            "note",
            "The seed makes no difference. That is right if nothing in the evaluation is random. Otherwise a "
            "fixed seed or a reply cache is hiding the noise: use $AUTORESEARCH_SEED, and turn caches off.",
        )
    if not repeats.follows_seed:
        return Finding("seed", "note", "The seed makes no difference that shows above the noise.")
    message = f"The seed makes a difference: the standard deviation over seeds is {spread:.2g}."
    return Finding("seed", "ok", message)


def _budget(trial: Trial, each: float) -> Finding:
    budget = trial.state.budget
    attempts, time = budget.attempts, budget.time
    bought = None if time is None else max(int(time / max(each, 0.001)) - 1, 0)
    if time is not None and bought is not None and (attempts is None or attempts > bought):
        buys = f"The budget's {show_seconds(time)} buys at most {counted(bought, 'attempt')}"
    elif attempts is not None:
        buys = f"The budget's {counted(attempts, 'attempt')} will take about {show_seconds(each * (attempts + 1))}"
    else:
        buys = "The budget limits only what the run spends, so its time is not known"
    message = f"An evaluation takes {show_seconds(each)}. {buys}, before repeats and the proposer's own time."
    return Finding("budget", "problem" if bought == 0 else "ok", message)
