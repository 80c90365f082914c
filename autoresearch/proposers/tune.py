"""Tune constants in the project's own files with Optuna's samplers.

The study is rebuilt from the run's record for each attempt, so a resumed run draws what an
uninterrupted one would have drawn.
"""

import heapq
import random
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from autoresearch.config import objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.config.reasons import CUT_SHORT
from autoresearch.errors import InputError
from autoresearch.proposers import constants
from autoresearch.proposers.base import BaseProposer, Exhausted
from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.proposers.run_view import Past, RunView
from autoresearch.proposers.space import Dimension, Space, identity, untried

if TYPE_CHECKING:
    import optuna

_REDRAWS = 30
_STARTUP, _CANDIDATES = 10, 24  # Optuna's own defaults
# Code that has changed during the run may get only a few attempts, and its own numbers are a fair guess. So the
# model takes over early, and at first every other draw stays near the best point.
_QUICK_STARTUP, _NEAR = 3, 12
# The model is fitted on at most _FITTED points: the _BEST best (TPE counts at most 25 as good), and the latest.
_FITTED, _BEST = 400, 50

_Ranges = dict[str, objective.Parameter]  # by address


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
        try:
            proposal = self._propose(assignment)
        except Exhausted as spent:
            if not assignment.run.handed:
                raise
            proposal = Proposal("blocked", detail=str(spent))
        if assignment.run.handed and proposal.outcome == "blocked":  # that ends this tuning, and not the run
            return Proposal("failed", "withdrawn", proposal.detail)
        return proposal

    def _propose(self, assignment: Assignment) -> Proposal:
        run = assignment.run
        ranges = run.handed or self.settings.parameters
        current = _values(ranges, run.read)
        if not current:
            detail = (
                f"Attempt {run.parent} has none of the constants to tune any more. "
                "Start a run that names them where they are now."
            )
            return Proposal("blocked", detail=detail)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            drawn = self._draw(assignment, ranges, current)
        if drawn is None:
            raise Exhausted("Every point has been tried.")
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

    def _draw(
        self, assignment: Assignment, ranges: _Ranges, current: dict[str, Any]
    ) -> dict[str, Any] | None:
        """A point that no attempt has had in this code, or None if there is none."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        run = assignment.run
        origin, *draws = _same_code(run, ranges)
        start = current | _values(ranges, partial(run.read_at, origin.number))
        space = {
            address: Dimension(each, not isinstance(start[address], float) and _has_integer_range(each))
            for address, each in ranges.items()
            if address in current
        }
        tried = _tried([replace(origin, parameters=start), *draws], space)
        known = [current, *(point.values for point in tried.values()), *run.pending]
        taken = {identity(space, values) for values in known if values.keys() >= space.keys()}
        spare = untried(space, taken, current, self.settings.changes)
        if spare is None and run.handed:
            return untried(space, taken, current, None)
        if spare is None:
            # With `changes`, an archive's parent may be used up while the best is not.
            best = None if run.best is None else tried.get(run.best)
            return untried(space, taken, best.values, self.settings.changes) if best else None

        study = optuna.create_study(direction=run.direction)
        if self.settings.sampler != "random":
            _add_trials(study, space, _to_fit(list(tried.values()), run.direction))
        stays_near = (
            origin.number and len(tried) < _NEAR and len(tried) % 2 and self.settings.sampler != "random"
        )
        near = _best(list(tried.values()), run.direction) if stays_near else None
        for redraw in range(_REDRAWS):
            seed = assignment.seed + redraw
            # A model that keeps returning to a known point is not asked again.
            if self.settings.sampler == "random" or redraw > 2:
                study.sampler = optuna.samplers.RandomSampler(seed)
            else:
                study.sampler = optuna.samplers.TPESampler(
                    seed=seed,
                    n_startup_trials=self.settings.startup or (_QUICK_STARTUP if origin.number else _STARTUP),
                    n_ei_candidates=self.settings.candidates or _CANDIDATES,
                    multivariate=True,
                    constant_liar=False,
                )
            drawn = {a: space[a].to_file(v) for a, v in study.ask(_distributions(space)).params.items()}
            if near and not redraw:
                share = random.Random(seed).uniform(0.1, 0.5)
                drawn = {a: space[a].toward(near[a], value, share) for a, value in drawn.items()}
            drawn = _limit_changes(current, drawn, self.settings.changes, seed)
            if identity(space, drawn) not in taken:
                return drawn
        return spare


def _values(ranges: _Ranges, read: Callable[[str], bytes]) -> dict[str, Any]:
    """The constants' values, without those that a kept change has moved or removed."""
    found = {}
    for address in sorted(ranges):
        path, key = _split(address)
        with suppress(KeyError, constants.ConstantError):
            found[address] = constants.read(path, read(path), key)
    return found


def _same_code(run: RunView, ranges: _Ranges) -> list[Past]:
    """The attempts that differ from the parent only in these constants. The first one wrote that code."""

    def is_draw(past: Past) -> bool:
        return past.drawn and past.parameters.keys() <= ranges.keys()

    origin = run.find(run.parent)
    while is_draw(origin):
        origin = run.find(origin.parent or 0)
    found = {origin.number: origin}
    for past in run.past:
        if past.parent in found and is_draw(past):
            found[past.number] = past
    return list(found.values())


def _tried(attempts: list[Past], space: Space) -> dict[int, _Point]:
    """By attempt. One that was cut short has not had its chance."""
    points = {}
    for past in attempts:
        named = past.parameters
        if named.keys() >= space.keys() and past.reason not in CUT_SHORT:
            score = None if "constraint" in (past.reason, past.repeated_reason) else past.score
            points[past.number] = _Point({address: named[address] for address in space}, score)
    return points


def _best(points: list[_Point], direction: str) -> dict[str, Any] | None:
    choose = min if direction == "minimize" else max
    best = choose(
        (each for each in points if each.score is not None), key=lambda each: each.score or 0, default=None
    )
    return best.values if best else None


def _add_trials(study: "optuna.Study", space: Space, points: list[_Point]) -> None:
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


def _distributions(space: Space) -> "dict[str, optuna.distributions.BaseDistribution]":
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
