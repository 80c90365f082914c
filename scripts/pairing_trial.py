"""How often `evidence summary` says better or worse, on simulated generations.

scripts/pairing_trial.py [--repeats 1000] [--seed 1]
"""

import argparse
import random
from collections import Counter
from typing import NamedTuple

from autoresearch.evidence import pairing
from autoresearch.evidence.schema import Work


class Case(NamedTuple):
    tasks: int = 40
    trials: tuple[int, int] = (1, 1)  # of each task, in the old generation and in the new
    shared: float = 1.0  # the share of the tasks that both have
    easy_extras: bool = False  # the new generation always solves the tasks that only it has
    chances: tuple[float, float] = (0.5, 0.5)  # the beta distribution of a task's chance
    redrawn: float = 0.0  # the share of the tasks that get another chance, from the same distribution
    gain: float = 0.0  # the share of the tasks that the new generation always solves


CASES = {
    "40 tasks": Case(),
    "200 tasks": Case(200),
    "5 trials each": Case(trials=(5, 5)),
    "1 trial against 5, easy tasks": Case(100, (1, 5), chances=(8, 1)),
    "5 trials, tasks change both ways": Case(trials=(5, 5), redrawn=0.5),
    "half shared, the new tasks easy": Case(shared=0.5, easy_extras=True),
    "none shared, 5 trials": Case(trials=(5, 5), shared=0),
    "a gain on 40% of 40 tasks": Case(gain=0.4),
    "the same, 5 trials": Case(trials=(5, 5), gain=0.4),
}


def simulate(case: Case, rng: random.Random) -> dict[str, object]:
    def tried(task: str, chance: float, count: int) -> list[Work]:
        outcomes = rng.choices(("success", "task_failure"), (chance, 1 - chance), k=count)
        return [
            _WORK.model_copy(update={"id": str(rng.random()), "task": task, "observed": each})
            for each in outcomes
        ]

    old, new = [], []
    for number in range(case.tasks):
        shared, chance = number < case.shared * case.tasks, rng.betavariate(*case.chances)
        old += tried(f"a{number}", chance, case.trials[0])
        if not shared or rng.random() < case.redrawn:
            chance = rng.betavariate(*case.chances)
        if rng.random() < case.gain or (case.easy_extras and not shared):
            chance = 1.0
        new += tried(f"{'a' if shared else 'b'}{number}", chance, case.trials[1])
    found = pairing.change(old, new)
    assert found
    truth = case.gain * case.chances[1] / sum(case.chances)
    return {"finding": found["finding"], "covers": found["low"] <= truth <= found["high"]}


_WORK = Work(
    task_class="t", model="m", harness="h", evaluator="e", observed="success", receipts=[], digests={}
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name, case in CASES.items():
        rng = random.Random(f"{options.seed} {name}")
        found = [simulate(case, rng) for _ in range(options.repeats)]
        counts = Counter(each["finding"] for each in found)
        counts["covered"] = sum(bool(each["covers"]) for each in found)
        shares = (f"{key} {counts[key] / options.repeats:6.1%}" for key in ("better", "worse", "covered"))
        print(f"{name:36}", *shares, sep="  ", flush=True)


if __name__ == "__main__":
    main()
