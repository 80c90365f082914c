"""Print the tables on proven gains in docs/verdict.md, from seeded simulations over the real decision code.

A task is pass/fail cases. A tree passes a case if its skill there is above the case's difficulty. Each
candidate draws new luck for some cases, which changes which of them pass and not how many would in general.
So a tree's true score, on endless new cases, follows from its true gains alone.
"""

import argparse
import itertools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from multiprocessing import Pool
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from autoresearch.datasets import parts
from autoresearch.decision.case_results import Scored
from autoresearch.decision.samples import MeasurementRequest
from simulate_selection import header, row
from simulation import Simulation

FIRST_SEED = 1_000_000  # the rules' constants were chosen on seeds from 0
START = 0.5  # the baseline's true share of passes
MISGRADED = 0.1  # by a noisy grader


@dataclass(frozen=True)
class Task:
    cases: int  # on dev, and as many in the holdout
    candidates: int = 20
    gain: float = 0.0  # the true one of the fifth candidate, as the grader sees it
    noisy: bool = False
    family: int = 1  # so many cases share most of their luck
    named: bool = True  # whether their ids tell the family
    churn: float = 0.3  # the share of cases whose luck a candidate draws again
    reports: bool = True  # the cases; otherwise only the score
    holdout: bool = True
    memorised: float = 0.0  # of dev's failures, by the fifth candidate
    gate: str = "not-worse"


class Grader:
    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._chance = task, np.random.default_rng(seed)
        self._luck: dict[tuple[int, str], NDArray[np.float64]] = {}
        self._families = np.arange(task.cases) // task.family
        self._ids = {
            split: [
                f"{split}{seed}-{n // task.family}/{n}"
                if task.family > 1 and task.named
                else f"{split}{seed}x{n}"
                for n in range(task.cases)
            ]
            for split in ("dev", "holdout")
        }

    def _draw(self) -> NDArray[np.float64]:
        own, shared = self._chance.normal(size=(2, self._task.cases))
        alike = 0.9 if self._task.family > 1 else 0.0
        return np.asarray(alike**0.5 * shared[self._families] + (1 - alike) ** 0.5 * own)

    def _luck_of(self, line: list[int], split: str) -> NDArray[np.float64]:
        if (line[-1], split) not in self._luck:
            drawn = self._draw()
            if len(line) > 1:
                again = (self._chance.random(self._task.cases) < self._task.churn)[self._families]
                drawn = np.where(again, drawn, self._luck_of(line[:-1], split))
            self._luck[line[-1], split] = drawn
        return self._luck[line[-1], split]

    def grade(self, line: list[int], gained: float, wanted: MeasurementRequest) -> Scored:
        task, ids = self._task, self._ids[wanted.split]
        luck = self._luck_of(line, wanted.split)
        passed = luck < ndtri(START + gained / (1 - 2 * MISGRADED * task.noisy))
        if wanted.split == "dev" and 5 in line:
            passed |= ndtr(luck) > 1 - task.memorised * (1 - START)
        if task.noisy:
            passed ^= self._chance.random(task.cases) < MISGRADED
        cases = dict(zip(ids, passed.astype(float).tolist(), strict=True))
        if wanted.part:
            cases = {id: cases[id] for id in parts.members(set(ids), wanted.split, wanted.part)}
        return Scored(statistics.fmean(cases.values()), cases if task.reports else {})


class _Run(Simulation):
    grader: Grader

    def score(self, wanted: MeasurementRequest) -> Scored:
        line = [each.number for each in self.state.lineage(self.state.attempts[wanted.attempt])]
        return self.grader.grade(line, self.truth[wanted.attempt], wanted)


class Outcome(NamedTuple):
    proven: bool
    covered: bool | None  # None without a keep or an interval
    fifth_kept: bool
    flags: list[bool]  # for each flag `dev_only`, whether the true gain was under half of that on dev


def run(task: Task, seed: int) -> Outcome:
    def effect(attempt: int) -> float:
        return task.gain if attempt == 5 else 0.0

    settings: dict[str, Any] = {
        "budget": {"attempts": task.candidates},
        "selection": {"holdout_gate": task.gate},
    }
    made = _Run(lambda *_: 0, effect, seed, settings, holdout_effect=effect if task.holdout else None)
    made.grader, made.rows = Grader(task, seed), {"holdout": task.cases}
    state, claim = made.run(), made.claim
    assert claim
    bounds = claim.bounds if claim.measured.attempt else None
    flagged = [
        (each, state.attempts[each.parent or 0]) for each in state.accepted if each.flags == ["dev_only"]
    ]
    return Outcome(
        claim.proven,
        bounds and bounds[0] <= made.true_gain <= bounds[1],
        state.attempts[5].accepted,
        [effect(new.number) < ((new.score or 0) - (old.score or 0)) / 2 for new, old in flagged],
    )


class Rates(NamedTuple):
    """Percentages of runs."""

    proven: float
    covered: float | None
    fifth_kept: float
    flags: list[bool]


def rates(task: Task, runs: int, *, processes: int = 1) -> Rates:
    jobs = [(task, seed) for seed in range(FIRST_SEED, FIRST_SEED + runs)]
    if processes == 1:
        found = list(itertools.starmap(run, jobs))
    else:
        with Pool(processes) as pool:
            found = pool.starmap(run, jobs)
    covered = [each.covered for each in found if each.covered is not None]
    return Rates(
        100 * statistics.fmean(each.proven for each in found),
        100 * statistics.fmean(covered) if covered else None,
        100 * statistics.fmean(each.fifth_kept for each in found),
        [flag for each in found for flag in each.flags],
    )


def tasks() -> Iterator[tuple[str, Task]]:
    for cases, candidates in ((50, 20), (50, 500), (100, 40), (400, 20), (400, 500), (2000, 20), (2000, 100)):
        yield "deterministic", Task(cases, candidates)
    for cases, candidates in ((50, 20), (50, 500), (400, 20), (400, 100), (2000, 20)):
        yield "noisy", Task(cases, candidates, noisy=True)
    yield "deterministic, small edits", Task(100, 500, churn=0.03)
    yield "deterministic, all luck new", Task(400, 20, churn=1)
    yield "families of 10, named in the ids", Task(400, 100, family=10)
    yield "the same, noisy", Task(400, 40, family=10, noisy=True)
    yield "the same, gate `better`", Task(400, 100, family=10, gate="better")
    yield "families of 50, named", Task(2000, 20, family=50)
    yield "families of 5, only adjacent", Task(400, 100, family=5, named=False)
    yield "families of 10, only adjacent", Task(400, 100, family=10, named=False)
    yield "families of 20, only adjacent", Task(400, 100, family=20, named=False)
    yield "families of 50, only adjacent", Task(2000, 20, family=50, named=False)
    yield "no cases reported", Task(400, 100, reports=False)
    yield "no cases reported, noisy", Task(400, 20, reports=False, noisy=True)
    yield "no cases reported, families of 10", Task(400, 40, family=10, reports=False)
    yield "no cases reported, families of 40", Task(1200, 20, family=40, reports=False)
    yield "no holdout", Task(100, 40, holdout=False)
    yield "no holdout, noisy", Task(100, 100, holdout=False, noisy=True)


def _percent(share: float | None) -> str:
    return "no interval" if share is None else f"{share:.1f}%"


def proofs(runs: int, processes: int) -> None:
    header(
        "grader and cases",
        "cases",
        "candidates",
        "no gain: proven",
        "coverage",
        "15 points: proven",
        "coverage",
    )
    for name, task in tasks():
        found = [rates(replace(task, gain=gain), runs, processes=processes) for gain in (0, 0.15)]
        shares = (share for each in found for share in (each.proven, each.covered))
        row(name, f"{task.cases:,}", task.candidates, *map(_percent, shares))


def gates(runs: int, processes: int) -> None:
    header("the candidate", "100 cases", "400 cases", "2,000 cases")
    flags: list[bool] = []
    for name, task in (
        ("memorises dev, and changes nothing else", Task(0, 5, memorised=1, churn=0)),
        ("memorises dev, and changes 30% of the cases", Task(0, 5, memorised=1)),
        ("truly gains 5 points, and memorises dev", Task(0, 5, gain=0.05, memorised=1)),
        ("truly gains 5 points", Task(0, 5, gain=0.05)),
        ("truly gains 15 points", Task(0, 5, gain=0.15)),
    ):
        found = [rates(replace(task, cases=cases), runs, processes=processes) for cases in (100, 400, 2000)]
        flags += [flag for each in found for flag in each.flags]
        row(name, *(_percent(each.fifth_kept) for each in found))
    print(f"\n`dev_only` was right {sum(flags)} times in {len(flags)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["proof", "gate"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    FIRST_SEED = arguments.first_seed
    if "proof" in arguments.tables:
        proofs(arguments.runs, arguments.processes)
    if "gate" in arguments.tables:
        gates(arguments.runs, arguments.processes)
