"""Tune constants in the project's own files with Optuna's samplers.

The study is rebuilt from the run's record for each attempt, so a resumed run draws what an
uninterrupted one would have drawn.
"""

import heapq
import math
import random
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from autoresearch.config import objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import InputError
from autoresearch.proposers import constants
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.proposers.run_view import RunView

if TYPE_CHECKING:
    import optuna

_REDRAWS = 30
_STARTUP, _CANDIDATES = 10, 24  # Optuna's own defaults
# The model is fitted on at most _FITTED points: the _BEST best (TPE counts at most 25 as good), and the latest.
_FITTED, _BEST = 400, 50


@dataclass(frozen=True)
class _Dimension:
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
        # Short enough to read in a diff, and still a millionth of the range.
        spread = math.ceil(math.log10(max(abs(each.low), abs(each.high)) / (each.high - each.low)))
        digits = 12 if each.step else 6 + max(spread, 0)
        return float(min(max(float(f"{drawn:.{digits}g}"), each.low), each.high))

    def to_sampler(self, value: object) -> object:
        if self.settings.choices:
            choices = [(isinstance(each, bool), each) for each in self.settings.choices]
            return choices.index((isinstance(value, bool), value))  # type: ignore[arg-type]
        return value


_Space = dict[str, _Dimension]  # by address


class _Point(NamedTuple):
    values: dict[str, Any]
    score: float | None


class Tune(BaseProposer):
    capabilities = Capabilities(starts_programs=False, reads_brief=False, draws_points=True)
    settings: objective.Proposer

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        for address, parameter in self.settings.parameters.items():
            path, key = _split(address)
            if path not in editable:
                why = "is not `mutable`, or is protected or frozen" if path in paths else "is not committed"
                raise InputError(
                    f"The parameter {address} is in a file that {why}. "
                    "Name a committed, mutable file by its path from the repository's root."
                )
            try:
                value = constants.read(path, read(path), key)
                for example in parameter.choices or [parameter.low or 0]:
                    constants.write(path, read(path), key, example)
            except constants.ConstantError as error:
                raise InputError(str(error)) from None
            if not parameter.choices and isinstance(value, bool | str):
                raise InputError(f"{address} is {value!r}, not a number. Give it `choices`, not a range.")

    def propose(self, assignment: Assignment) -> Proposal:
        run = assignment.run
        current = self._values(run.read)
        if not current:
            detail = (
                f"Attempt {run.parent} has none of the constants under [proposer.parameters] any more. "
                "Start a run that names them where they are now."
            )
            return Proposal("blocked", detail=detail)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            drawn = self._draw(assignment, current)
        for address in (moved := _moved(current, drawn)):
            path, key = _split(address)
            file = assignment.worktree / path
            try:
                file.write_bytes(constants.write(path, file.read_bytes(), key, drawn[address]))
            except constants.ConstantError as error:
                return Proposal("blocked", detail=str(error))
        shown = moved if self.settings.changes else drawn
        hypothesis = ", ".join(f"{_split(address)[1]} = {drawn[address]!r}" for address in shown)
        return Proposal(hypothesis=hypothesis, parameters=drawn)

    def _values(self, read: Callable[[str], bytes]) -> dict[str, Any]:
        """The constants' values, without those that a person's kept change has moved or removed."""
        found = {}
        for address in sorted(self.settings.parameters):
            path, key = _split(address)
            with suppress(KeyError, constants.ConstantError):
                found[address] = constants.read(path, read(path), key)
        return found

    def _draw(self, assignment: Assignment, current: dict[str, Any]) -> dict[str, Any]:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        run = assignment.run
        start = self._values(run.read_baseline)
        space = {
            address: _Dimension(each, not isinstance(start[address], float) and _has_integer_range(each))
            for address, each in self.settings.parameters.items()
            if address in current
        }
        tried = _tried(run, space, start, current)
        study = optuna.create_study(direction=run.direction)
        if self.settings.sampler != "random":
            _add_trials(study, space, _to_fit(tried, run.direction))

        draws = []
        for redraw in range(_REDRAWS):
            seed = assignment.seed + redraw
            # A model that keeps returning to a known point is not asked again.
            if self.settings.sampler == "random" or redraw > 2:
                study.sampler = optuna.samplers.RandomSampler(seed)
            else:
                study.sampler = optuna.samplers.TPESampler(
                    seed=seed,
                    n_startup_trials=self.settings.startup or _STARTUP,
                    n_ei_candidates=self.settings.candidates or _CANDIDATES,
                    multivariate=True,
                    constant_liar=False,
                )
            drawn = {a: space[a].to_file(v) for a, v in study.ask(_distributions(space)).params.items()}
            draws.append(_limit_changes(current, drawn, self.settings.changes, seed))
            if draws[-1] not in run.pending and all(draws[-1] != point.values for point in tried):
                return draws[-1]
        return next((draw for draw in draws if draw != current), draws[0])


def _tried(run: RunView, space: _Space, start: dict[str, Any], current: dict[str, Any]) -> list[_Point]:
    # The baseline and a submitted parent record no parameters, so theirs are read from their files.
    in_files = {0: start, run.parent: current}
    points = []
    for past in run.past:
        named = past.parameters or in_files.get(past.number, {})
        if named.keys() >= space.keys():
            score = None if "constraint" in (past.reason, past.repeated_reason) else past.score
            points.append(_Point({address: named[address] for address in space}, score))
    return points


def _add_trials(study: "optuna.Study", space: _Space, points: list[_Point]) -> None:
    from optuna.trial import TrialState, create_trial

    distributions = _distributions(space)
    for values, score in points:
        try:
            trial = create_trial(
                # A pruned trial ranks below every finished one, without a made-up score.
                state=TrialState.PRUNED if score is None else TrialState.COMPLETE,
                value=score,
                params={address: space[address].to_sampler(value) for address, value in values.items()},
                distributions=distributions,
            )
        except (ValueError, TypeError):
            continue  # the baseline may lie outside the space
        study.add_trial(trial)


def _distributions(space: _Space) -> "dict[str, optuna.distributions.BaseDistribution]":
    return {address: each.distribution() for address, each in space.items()}


def _moved(current: dict[str, Any], drawn: dict[str, Any]) -> list[str]:
    return [
        address
        for address, value in drawn.items()
        if value != current[address] or isinstance(value, bool) != isinstance(current[address], bool)
    ]


def _limit_changes(
    current: dict[str, Any], drawn: dict[str, Any], changes: int | None, seed: int
) -> dict[str, Any]:
    """`drawn`, with at most `changes` of its constants differing from `current`."""
    moved = _moved(current, drawn)
    if changes is None or len(moved) <= changes:
        return drawn
    return drawn | {each: current[each] for each in random.Random(seed).sample(moved, len(moved) - changes)}


def _to_fit(tried: list[_Point], direction: str) -> list[_Point]:
    """The points to fit the model on. They stay in order, since TPE gives later points more weight."""
    if len(tried) <= _FITTED:
        return tried
    split = len(tried) - _FITTED + _BEST
    scores = {place: point.score for place, point in enumerate(tried[:split]) if point.score is not None}
    best = (heapq.nsmallest if direction == "minimize" else heapq.nlargest)(
        _BEST, scores, key=scores.__getitem__
    )
    return [*(tried[place] for place in sorted(best)), *tried[split:]]


def _has_integer_range(parameter: objective.Parameter) -> bool:
    return not any(isinstance(bound, float) for bound in (parameter.low, parameter.high, parameter.step))


def _split(address: str) -> tuple[str, str]:
    path, _, key = address.rpartition("#")
    return path, key
