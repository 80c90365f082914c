"""Online bin packing. The score is the percentage of bins over the L1 lower bound, as the mean of the cases.

A split names its cases. Each has a distribution of `sizes` (a method of random.Random, then its
arguments), the bins' `capacity`, a number of `items`, and one of `seeds` for each instance.
"""

import json
import random
from collections.abc import Callable, Iterator
from itertools import zip_longest

import autoresearch_eval as ae


class Instance:
    def __init__(self, case: str, capacity: int, items: list[int]) -> None:
        self.case, self.capacity, self.items = case, capacity, items
        self.fewest = -(-sum(items) // capacity)
        self.room: list[int] = []  # in each bin that is in use

    def place(self, item: int, chosen: object) -> None:
        room = self.room
        if type(chosen) is not int or not 0 <= chosen <= len(room):
            raise SystemExit("The candidate chose a bin that does not exist.")
        if chosen == len(room):
            room.append(self.capacity)
        if room[chosen] < item:
            raise SystemExit("The candidate chose a bin in which the item does not fit.")
        room[chosen] -= item


def generate(split: str) -> Iterator[Instance]:
    """Without numpy, whose import would add a third to an evaluation."""
    for name, case in json.loads(split).items():
        (distribution, *arguments), capacity = case["sizes"], case["capacity"]
        for seed in case["seeds"]:
            draw = getattr(random.Random(seed), distribution)
            items = [min(max(round(draw(*arguments)), 1), capacity) for _ in range(case["items"])]
            yield Instance(name, capacity, items)


def pack(instances: list[Instance], choose: Callable[..., object]) -> None:
    """Each item is placed for good before the next is sent."""
    # The instances are independent, so they can share a round trip without showing a later item.
    for items in zip_longest(*(each.items for each in instances)):
        choices = choose(*items)
        if not isinstance(choices, list) or len(choices) != len(items):
            raise SystemExit("The candidate did not choose one bin for each item.")
        for instance, item, chosen in zip(instances, items, choices, strict=True):
            if item:
                instance.place(item, chosen)


def excess(instances: list[Instance]) -> float:
    return 100 * (sum(len(each.room) for each in instances) / sum(each.fewest for each in instances) - 1)


def feedback(instances: list[Instance]) -> str:
    gaps = [100 * room / each.capacity for each in instances for room in each.room]
    lines = [f"Used {len(gaps)} bins; no packing could use fewer than {sum(e.fewest for e in instances)}."]
    for low, high in ((0, 5), (5, 15), (15, 40), (40, 100)):
        band = [gap for gap in gaps if low < gap <= high]
        lines.append(f"{len(band)} bins ended {low} to {high}% empty, wasting {sum(band) / 100:.1f} bins.")
    return "\n".join(lines)


def main() -> None:
    instances = list(generate(ae.data().read_text()))
    with ae.Candidate("heuristic.py:priority", adapter="bins.py:Packer") as packer:
        packer.call("start", [(each.capacity, len(each.items)) for each in instances])
        pack(instances, packer)
    cases = {each.case: excess([e for e in instances if e.case == each.case]) for each in instances}
    ae.report(excess_percent=sum(cases.values()) / len(cases), cases=cases, feedback=feedback(instances))


if __name__ == "__main__":
    main()
