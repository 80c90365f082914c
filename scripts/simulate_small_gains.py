"""Print the tables on small gains in docs/measurements.md, where a proposal costs far more than an evaluation."""

import argparse
import math
import random
import statistics
from collections.abc import Iterator
from typing import Any

from simulate_selection import NIGHTS, Effect, covers, header, row
from simulation import Simulation, noises

ATTEMPTS = 50
FIRST_SEED = 2_000_000  # the constants were chosen on lower seeds
KEEP_IF_BETTER = {"selection": {"rule": "greedy", "final_pairs": 0}, "verifier": {"remeasure": False}}


def _normal(scale: float) -> Effect:
    return lambda chance: chance.gauss(-scale * 0.7, scale)


# Scaled so that keep-if-better's median keep is about that of three public logs: 0.65, 0.9 and 2.9 sd.
LIKE_THE_LOGS = {f"normal, mean {-0.7 * scale:.2g}, sd {scale}": _normal(scale) for scale in (0.9, 1.5, 5.5)}
EFFECTS = {name: effect for name, effect in NIGHTS.items() if "%" in name} | LIKE_THE_LOGS


def simulate(
    seeds: range, effect: Effect, settings: dict[str, Any], noise: str = "Gaussian", **prices: Any
) -> Iterator[Simulation]:
    for seed in seeds:
        effects = random.Random(f"effects {seed}")
        model = noises(random.Random(f"noise {seed}"))[noise]
        simulation = Simulation(model, lambda _, effects=effects: effect(effects), seed, settings, **prices)  # type: ignore[misc]
        simulation.run()
        yield simulation


def kept(runs: list[Simulation], effect: float) -> list[bool]:
    """For each candidate with that true effect, whether its change was kept, alone or with another."""
    return [
        run.is_kept(attempt)
        for run in runs
        for attempt in run.state.attempts[1:]
        if math.isclose(run.effects[attempt.number], effect, abs_tol=1e-9)
    ]


def mixed(chance: random.Random) -> float:
    return chance.choices((1, 0.5, 0), (15, 15, 70))[0]


def rates(seeds: range, proposal: float, names: list[str]) -> None:
    header("noise", "rule", "useless kept", "0.5 sd kept", "1 sd kept", "evaluations a candidate", "coverage")
    budget = {"budget": {"attempts": ATTEMPTS}}
    for noise in names:
        for rule, settings, spare in (
            ("keep if better", KEEP_IF_BETTER, False),
            ("`confirm`", {}, False),
            ("`confirm`, with spare time", {}, True),
        ):
            runs = list(simulate(seeds, mixed, settings | budget, noise, proposal=proposal, spare=spare))
            shares = (
                f"{100 * statistics.fmean(found):.1f}% of {len(found)}"
                for found in (kept(runs, size) for size in (0, 0.5, 1))
            )
            held = [each for run in runs for each in covers(run)]
            evaluations = statistics.fmean(run.state.evaluations for run in runs) / ATTEMPTS
            row(noise, rule, *shares, f"{evaluations:.0f}", f"{statistics.fmean(held):.0%}" if held else "")


def nights(seeds: range, proposal: float, by_time: bool, last: int, strategy: str) -> None:
    header("true effects, in sd", "its median keep", "keep-if-better's gain", "`confirm`", "with spare time")
    budget = {"budget": {"time": ATTEMPTS * proposal} if by_time else {"attempts": ATTEMPTS}}
    for name, effect in list(EFFECTS.items())[-last:]:
        theirs = list(simulate(seeds, effect, KEEP_IF_BETTER | budget, proposal=proposal))
        steps = [
            (new.score or 0) - (old.score or 0)
            for run in theirs
            for old, new in zip(run.state.accepted, run.state.accepted[1:], strict=False)
        ]
        base = statistics.fmean(run.true_gain for run in theirs)
        ratios = []
        for spare in (False, True):
            ours = simulate(seeds, effect, budget, proposal=proposal, spare=spare, strategy=strategy)
            leads = [
                (one.true_gain - other.true_gain) / base for one, other in zip(ours, theirs, strict=True)
            ]
            ratios.append(
                f"{1 + statistics.fmean(leads):.2f} ± {statistics.stdev(leads) / len(leads) ** 0.5:.2f}"
            )
        row(name, f"{statistics.median(steps):.2f}", f"{base:.2f}", *ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["rates", "nights"])
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--proposal", type=float, default=100, help="its price, in evaluations")
    parser.add_argument("--noise", action="append", help="Gaussian by default; may be repeated")
    parser.add_argument(
        "--by-attempts", action="store_true", help="limit a night by attempts, and not by time"
    )
    parser.add_argument(
        "--last", type=int, default=len(EFFECTS), help="only so many of the last kinds of effect"
    )
    parser.add_argument("--strategy", default="adaptive", help="of `confirm`, in the nights")
    arguments = parser.parse_args()
    chosen = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    if "rates" in arguments.tables:
        rates(chosen, arguments.proposal, arguments.noise or ["Gaussian"])
    if "nights" in arguments.tables:
        nights(chosen, arguments.proposal, not arguments.by_attempts, arguments.last, arguments.strategy)
