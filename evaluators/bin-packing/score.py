"""Online bin packing on Weibull items. The score is the percentage of bins over the L1 lower bound."""

import json
import os
import runpy
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CAPACITY = 100
ITEMS = 5000
INSTANCES = 2  # for each seed; a promising candidate meets several seeds

Priority = Callable[[int, NDArray[np.int64]], NDArray[np.float64]]


def instance(generator: np.random.Generator) -> list[int]:
    sizes = np.rint(45 * generator.weibull(3, ITEMS))
    return [int(size) for size in np.clip(sizes, 1, CAPACITY)]


def pack(items: list[int], priority: Priority) -> int:
    """Place each item for good before seeing the next. Returns the number of bins used."""
    room = np.full(len(items) + 1, CAPACITY)
    used = 0
    for item in items:
        fitting = (room[: used + 1] >= item).nonzero()[0]  # the last is an empty bin
        priorities = np.asarray(priority(item, room[fitting]), dtype=float)
        if priorities.shape != fitting.shape:
            raise SystemExit("priority() must return one number for each bin")
        chosen = int(fitting[priorities.argmax()])
        room[chosen] -= item
        used = max(used, chosen + 1)
    return used


def main() -> None:
    priority = runpy.run_path("heuristic.py")["priority"]
    generator = np.random.default_rng(int(os.environ["AUTORESEARCH_SEED"]))
    instances = [instance(generator) for _ in range(INSTANCES)]
    bounds = [-(-sum(items) // CAPACITY) for items in instances]
    bins = [pack(items, priority) for items in instances]
    result = {
        "excess_percent": 100 * (sum(bins) / sum(bounds) - 1),
        "cases": {f"instance-{n}": 100 * (bins[n] / bounds[n] - 1) for n in range(INSTANCES)},
        "feedback": f"Used {sum(bins)} bins, where no packing could use fewer than {sum(bounds)}.",
    }
    Path(os.environ["AUTORESEARCH_RESULT"]).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
