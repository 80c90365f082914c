"""How much of its best member's gain does a mix of proposers get, on the same budget?

`simulated` drives the real decisions with scripted proposers. `real` makes real runs with a script and the tuner.
"""

import os
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import tomlkit

import autoresearch
from autoresearch.config.run import Member
from autoresearch.decision import mix
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from simulation import Simulation


class Script(NamedTuple):
    hits: float  # the share of its attempts that gain
    size: float = 1  # of a usual gain
    cost: float = 0
    seconds: float = 0
    fading: float = 1  # what is left of `hits` after each of its gains
    first: float = 0  # the gain of its first attempt


class Situation(NamedTuple):
    budget: dict[str, float]
    members: dict[str, Script]
    noise: float = 0
    workers: int = 1
    rule: str = "confirm"


SITUATIONS = {
    "hit rate": Situation({"attempts": 100}, {"a": Script(0.3), "b": Script(0.05)}),
    "hit rate, of four": Situation(
        {"attempts": 100}, {"a": Script(0.3), "b": Script(0.1), "c": Script(0.05), "d": Script(0)}
    ),
    "hit rate, 30 attempts": Situation({"attempts": 30}, {"a": Script(0.3), "b": Script(0.05)}),
    "hit rate, noise, 4 workers": Situation({"attempts": 100}, {"a": Script(0.3), "b": Script(0.05)}, 0.2, 4),
    "size of gain": Situation({"attempts": 100}, {"a": Script(0.2, 5), "b": Script(0.4, 0.3)}),
    "cheap is best": Situation({"cost": 10}, {"a": Script(0.15, cost=0.05), "b": Script(0.4, cost=0.5)}),
    "expensive is best": Situation({"cost": 30}, {"a": Script(0.4, 2, 0.5), "b": Script(0.02, cost=0.1)}),
    "expensive is best, no cost limit": Situation(
        {"attempts": 100}, {"a": Script(0.3, cost=1), "b": Script(0.08, cost=0.05)}
    ),
    "quick is best": Situation({"time": 1500}, {"a": Script(0.15, seconds=8), "b": Script(0.3, seconds=80)}),
    "one dries up": Situation({"attempts": 100}, {"a": Script(0.2), "b": Script(0.7, fading=0.7)}),
    "a huge first gain": Situation({"attempts": 100}, {"a": Script(0.3), "b": Script(0.02, first=15)}),
    "equal, but for price": Situation(
        {"attempts": 100}, {"a": Script(0.2, cost=0.05), "b": Script(0.2, cost=1)}
    ),
    "greedy, noise": Situation({"attempts": 100}, {"a": Script(0.3), "b": Script(0.05)}, 0.2, rule="greedy"),
    "100 evaluations, noise": Situation({"time": 100}, {"a": Script(0.3), "b": Script(0.05)}, 0.5),
}


class Mixed(Simulation):
    def __init__(self, situation: Situation, names: Sequence[str], seed: int) -> None:
        self._scripts, self._made, self._hits = situation.members, Counter[str](), Counter[str]()
        noise = random.Random(f"noise {seed}")
        settings = {
            "proposers": [{"name": name, "command": "none"} for name in names],
            "budget": situation.budget,
            "search": {"workers": situation.workers, "strategy": "best"},
            "selection": {"final_pairs": 0, "rule": situation.rule},
        }
        super().__init__(
            lambda *_: noise.gauss(0, situation.noise), self._effect, seed, settings, strategy="adaptive"
        )

    def _effect(self, number: int) -> float:
        """A proposer's nth idea is the same alone and in a mix."""
        name = self.state.attempts[number].proposer
        self._made[name] += 1
        script, chance = self._scripts[name], random.Random(f"{self.seed} {name} {self._made[name]}")
        if script.first and self._made[name] == 1:
            return script.first
        if chance.random() >= script.hits * script.fading ** self._hits[name]:
            return -chance.expovariate(1)
        self._hits[name] += 1
        return script.size * chance.expovariate(1)

    def _propose(self, attempt: Attempt) -> None:
        self.proposal = self._scripts[attempt.proposer].seconds
        super()._propose(attempt)

    def _apply(self, event: events.Event) -> None:
        if isinstance(event, events.Proposed):
            cost = self._scripts[self.state.attempts[event.attempt].proposer].cost
            event = replace(event, usage={"cost": cost} if cost else {})
        super()._apply(event)


def _in_turn(state: State, members: list[Member], number: int, elapsed: float) -> Member:
    return members[number % len(members)]


Outcome = tuple[float, float]  # the true gain, and the share of attempts that went to the first member


def compare(title: str, names: list[str], seeds: range, run: Callable[[list[str], int], Outcome]) -> None:
    """The order in which the members are listed turns with the seed."""

    def together(way: AbstractContextManager[Any]) -> list[Outcome]:
        with way:
            return [run(names[seed % len(names) :] + names[: seed % len(names)], seed) for seed in seeds]

    alone = {name: [run([name], seed)[0] for seed in seeds] for name in names}
    best = max(alone.values(), key=fmean)
    mixed, turns = together(nullcontext()), together(patch.object(mix, "_draw", _in_turn))
    share = fmean(gain for gain, _ in mixed) / fmean(best)
    error = stdev(one[0] - share * other for one, other in zip(mixed, best, strict=True)) / len(seeds) ** 0.5
    gains = ", ".join(f"{name} {fmean(each):.3g}" for name, each in alone.items())
    click.echo(
        f"| {title} | {gains} | {share:.0%} ± {error / fmean(best):.0%} | "
        f"{fmean(gain for gain, _ in turns) / fmean(best):.0%} | {fmean(part for _, part in mixed):.0%} |"
    )


@click.group()
def cli() -> None:
    click.echo(
        "| situation | gain alone | mix | taking turns | attempts to the first |\n|---|---|---|---|---|"
    )


@cli.command()
@click.option("--first", default=1000, help="The first seed. The constants were chosen on other draws.")
@click.option("--seeds", default=30)
def simulated(first: int, seeds: int) -> None:
    for title, situation in SITUATIONS.items():

        def run(names: list[str], seed: int, situation: Situation = situation) -> Outcome:
            made = (simulation := Mixed(situation, names, seed)).run().attempts[1:]
            return simulation.true_gain, fmean(each.proposer == "a" for each in made)

        compare(title, list(situation.members), range(first, first + seeds), run)


# The constants are worth 2 in all. The script gains `size` in one attempt out of `odds`.
_JUDGE = """awk -F'[=,]' '/^X/ {s += ($2 - 0.8)^2 * 2} /^Y/ {s += ($2 - 0.6)^2 * 2} /^[-0-9]/ {s -= $1}
END {print "score: " s}' model.py extra"""
_SCRIPT = """n=$(echo "{seed} $AUTORESEARCH_ATTEMPT" | cksum | cut -d' ' -f1)
if [ $((n % {odds})) = 0 ]; then echo {size},$n; else echo -{size},$n; fi >> extra"""


def _real_run(root: Path, names: list[str], seed: int, odds: int, size: float, attempts: int) -> Outcome:
    ranges = {f"model.py#{name}": {"low": -1.0, "high": 1.0} for name in "XY"}
    members: dict[str, dict[str, Any]] = {
        "tuner": {"parameters": ranges},
        "script": {"command": ["sh", "-c", _SCRIPT.format(seed=seed, odds=odds, size=size)], "tries": 0},
    }
    table = {"goal": "Less.", "evaluator": "judge", "mutable": ["model.py", "extra"], "seed": seed}
    table |= {"budget": {"attempts": attempts}, "selection": {"final_pairs": 0}}
    table |= {"proposers": [members[name] | {"name": name} for name in names]}
    folder = Path(tempfile.mkdtemp(dir=root))
    files = {"model.py": "X = 0.0\nY = 0.0\n", "extra": "0\n", ".gitignore": "*.toml\n"}
    for name, text in (files | {"autoresearch.toml": tomlkit.dumps(table)}).items():
        (folder / name).write_text(text)
    git = "git init -q && git add -A && git -c user.name=trial -c user.email=trial@example.invalid commit -qm Start"
    subprocess.run(git, shell=True, cwd=folder, check=True)
    status = autoresearch.run(folder / "autoresearch.toml", warn=lambda message: None)
    assert status.baseline.score is not None and status.best.score is not None
    tuned = sum(each["attempts"] for each in status["proposers"] if each["name"] == "tuner")
    return status.baseline.score - status.best.score, tuned / status.attempts


@cli.command()
@click.option("--first", default=1000)
@click.option("--seeds", default=5)
@click.option("--attempts", default=40)
def real(first: int, seeds: int, attempts: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        os.environ["AUTORESEARCH_HOME"] = str(root / "home")
        judge = {"name": "judge", "command": ["sh", "-c", _JUDGE], "metric": "score", "direction": "minimize"}
        (root / "judge.toml").write_text(tomlkit.dumps(judge))
        subprocess.run(
            ["autoresearch", "evaluator", "add", root / "judge.toml"], check=True, capture_output=True
        )
        for title, odds, size in (("the tuner is best", 10, 0.1), ("the tuner dries up", 3, 0.3)):

            def run(names: list[str], seed: int, odds: int = odds, size: float = size) -> Outcome:
                return _real_run(root, names, seed, odds, size, attempts)

            compare(title, ["tuner", "script"], range(first, first + seeds), run)


if __name__ == "__main__":
    cli()
