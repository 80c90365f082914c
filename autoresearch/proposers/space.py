"""The points that the tuner may try."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product
from typing import TYPE_CHECKING, Any, cast

from autoresearch.config import objective
from autoresearch.proposers import constants

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class Dimension:
    """One constant, and how its values map to the sampler's."""

    settings: objective.Parameter
    integer: bool

    def distribution(self) -> "optuna.distributions.BaseDistribution":
        from optuna import distributions

        each = self.settings
        if each.choices:
            # By position, because Optuna would take true and 1 for the same choice.
            return distributions.CategoricalDistribution(range(len(each.choices)))
        assert each.low is not None and each.high is not None
        if self.integer:
            return distributions.IntDistribution(int(each.low), int(each.high), each.log, int(each.step or 1))
        return distributions.FloatDistribution(each.low, each.high, each.log, each.step)

    def to_file(self, drawn: Any) -> constants.Value:
        each = self.settings
        if each.choices:
            return each.choices[int(drawn)]
        if self.integer:
            return int(drawn)
        assert each.low is not None and each.high is not None
        if each.step:  # as written, since three steps of 0.1 from -0.3 would miss 0
            steps = round((drawn - each.low) / each.step)
            return float(_exact(each.low) + steps * _exact(each.step))
        # Short enough to read in a diff, and still a millionth of the range.
        spread = math.ceil(math.log10(max(abs(each.low), abs(each.high)) / (each.high - each.low)))
        return float(min(max(float(f"{drawn:.{6 + max(spread, 0)}g}"), each.low), each.high))

    def to_sampler(self, value: object) -> object:
        if self.settings.choices:
            return [_distinct(each) for each in self.settings.choices].index(_distinct(value))
        return value

    def toward(self, start: Any, drawn: Any, share: float) -> constants.Value:
        """The value that share of the way from `start` to `drawn`. Choices have none between them."""
        each = self.settings
        if each.choices or each.low is None or each.high is None or not isinstance(start, int | float):
            return cast(constants.Value, drawn)
        start = min(max(start, each.low), each.high)
        between = start * (drawn / start) ** share if each.log else start + share * (drawn - start)
        if self.integer:
            step = each.step or 1
            between = each.low + round((between - each.low) / step) * step
        value = self.to_file(between)
        return value if each.low <= cast(float, value) <= each.high else cast(constants.Value, drawn)

    def value(self, place: int, among: int) -> constants.Value:
        """The value at that place, where a continuous range is taken to have `among` of them."""
        each = self.settings
        if each.choices:
            return self.to_file(place)
        assert each.low is not None and each.high is not None
        step = each.step or (1 if self.integer else (each.high - each.low) / among)
        return self.to_file(each.low + place * step)

    def size(self) -> float:
        each = self.settings
        if each.choices:
            return len(each.choices)
        assert each.low is not None and each.high is not None
        if not (each.step or self.integer):
            return math.inf
        return (_exact(each.high) - _exact(each.low)) // _exact(each.step or 1) + 1


Space = dict[str, Dimension]  # by address
Identity = tuple[tuple[bool, object], ...]


def identity(space: Space, point: dict[str, Any]) -> Identity:
    return tuple(_distinct(point[address]) for address in space)


def untried(
    space: Space, taken: Collection[Identity], around: dict[str, Any], changes: int | None
) -> dict[str, Any] | None:
    """A point that is not taken, and differs from `around` in at most `changes` constants. None if there is none.

    The work grows with the points that are taken, and not with the space.
    """
    enough = len(taken) + 1
    places = {
        address: range(int(each.size() if each.settings.choices else min(each.size(), enough)))
        for address, each in space.items()
    }
    for moved in combinations(space, min(changes or len(space), len(space))):
        for chosen in product(*(places[address] for address in moved)):
            values = {a: space[a].value(place, enough) for a, place in zip(moved, chosen, strict=True)}
            if identity(space, around | values) not in taken:
                return around | values
    return None


def _distinct(value: object) -> tuple[bool, object]:
    """Python takes true for 1."""
    return isinstance(value, bool), value


def _exact(number: float) -> Fraction:
    return Fraction(str(number))
