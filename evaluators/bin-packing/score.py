"""Online bin packing on Weibull items. The score is the percentage of bins over the L1 lower bound."""

import random
from collections.abc import Callable

import autoresearch_eval as ae

CAPACITY = 100
ITEMS = 5000
INSTANCES = 2  # for each seed; a promising candidate meets several seeds


def instance(generator: random.Random) -> list[int]:
    """Without numpy, whose import would be a fifth of an evaluation."""
    return [min(max(round(generator.weibullvariate(45, 3)), 1), CAPACITY) for _ in range(ITEMS)]


def pack(instances: list[list[int]], choose: Callable[..., object]) -> list[int]:
    """Each item is placed for good before the next is sent. Returns the bins that each instance used."""
    # The instances are independent, so they can share a round trip without showing a later item.
    replies = [choose(*items) for items in zip(*instances, strict=True)]
    steps = [reply for reply in replies if isinstance(reply, list) and len(reply) == len(instances)]
    if len(steps) != len(replies):
        raise SystemExit("The candidate did not choose one bin for each item.")
    return [count_bins(items, [step[n] for step in steps]) for n, items in enumerate(instances)]


def count_bins(items: list[int], choices: list[object]) -> int:
    room: list[int] = []
    for item, chosen in zip(items, choices, strict=True):
        if type(chosen) is not int or not 0 <= chosen <= len(room):
            raise SystemExit("The candidate chose a bin that does not exist.")
        if chosen == len(room):
            room.append(CAPACITY)
        if room[chosen] < item:
            raise SystemExit("The candidate chose a bin in which the item does not fit.")
        room[chosen] -= item
    return len(room)


def main() -> None:
    generator = random.Random(ae.seed())
    instances = [instance(generator) for _ in range(INSTANCES)]
    bounds = [-(-sum(items) // CAPACITY) for items in instances]
    with ae.Candidate("heuristic.py:priority", adapter="bins.py:Packer") as packer:
        packer.call("start", INSTANCES, CAPACITY, ITEMS)
        bins = pack(instances, packer)
    ae.report(
        excess_percent=100 * (sum(bins) / sum(bounds) - 1),
        cases={f"instance-{n}": 100 * (bins[n] / bounds[n] - 1) for n in range(INSTANCES)},
        feedback=f"Used {sum(bins)} bins, where no packing could use fewer than {sum(bounds)}.",
    )


if __name__ == "__main__":
    main()
