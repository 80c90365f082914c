"""The smallest gain that a run could tell from the noise, and what would lower it."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from autoresearch.decision import budget, duet, sequential
from autoresearch.decision.budget import BudgetPlan
from autoresearch.record import events
from autoresearch.record.attempt import SEARCH
from autoresearch.record.state import State
from autoresearch.search.preflight import Finding
from autoresearch.setup_check.noise import BaselineScores
from autoresearch.setup_check.trial import Trial
from autoresearch.util.text import counted
from autoresearch.util.units import show_score, show_seconds

_MODELS_PROPOSAL = 120.0  # seconds; `check` does not run the proposer
_COARSE = 0.05  # of a timing; most real speed-ups are smaller


@dataclass(frozen=True)
class Resolution(Finding):
    smallest_kept: float  # in the metric's units
    max_pairs: int


def findings(trial: Trial, repeats: BaselineScores) -> Iterator[Finding]:
    config = trial.state.config
    if not repeats.noise or config.selection.rule == "greedy":
        return
    proposal = _MODELS_PROPOSAL if any(can.always_spends for can in config.proposers_can) else 0
    plan = _plan(trial, repeats, proposal)
    noise, score = repeats.noise * math.sqrt(2), statistics.median(repeats.same_seed)
    if tried := _duet(trial, repeats, plan):
        yield Finding("duet", "note" if tried.obstacle else "ok", duet.describe(trial.state, tried))
        if not tried.obstacle and tried.noise_in_duet and tried.score:
            noise, score = tried.noise_in_duet, tried.score
    smallest = sequential.smallest_gain(plan.max_pairs, noise)
    share = smallest / abs(score) if score else 0
    size = show_score(smallest, 2) + (f" ({share:.1%} of the score)" if share else "")
    assumed = f", if a proposal takes {show_seconds(proposal)}" if proposal and plan.patient else ""
    slow = _plan(trial, repeats, _MODELS_PROPOSAL)
    if slow.max_pairs > plan.max_pairs and config.proposes:
        finer = show_score(sequential.smallest_gain(slow.max_pairs, noise), 2)
        assumed = f", if proposals are quick; or {finer} if each takes {show_seconds(_MODELS_PROPOSAL)}"
    repeats.smallest_kept = None if plan.thrifty else smallest
    message = (
        f"The smallest gain that will mostly be kept is about {size}, with up to "
        f"{counted(plan.max_pairs, 'pair')} for a candidate{assumed}. "
        f"To find smaller ones, {'; or '.join(_remedies(trial, repeats, plan, tried))}."
    )
    level: Literal["ok", "warning"] = "warning" if trial.is_timing and share > _COARSE else "ok"
    yield Resolution("smallest_gain", level, message, smallest, plan.max_pairs)
    if trial.is_timing and "PYTHONHASHSEED" in config.evaluator.env:
        luck = "With PYTHONHASHSEED in `env`, one tree can be lucky in every pair."
        yield Finding("seed", "note", f"{luck} Remove it, and each pair gets its own.")


def _plan(trial: Trial, repeats: BaselineScores, proposal: float) -> BudgetPlan:
    """The plan of a run that has seen these prices."""
    state, tree = State(trial.state.first), trial.state.start.tree
    unit = "s" if trial.is_timing else ""
    sample = events.Measured(0, tree, state.config.evaluator_digest, "dev", 0, SEARCH, 0, 0, 1.0, unit=unit)
    for event in (
        events.AttemptStarted(0, None),
        replace(sample, usage=repeats.usage, seconds=repeats.command_seconds),
        events.Decided(0, "baseline", None, None),
        events.AttemptStarted(1, 0),
        events.Proposed(1, tree, seconds=proposal),
    ):
        state.apply(events.Entry(state.last.seq + 1, event))
    return budget.make_plan(state)


def _duet(trial: Trial, repeats: BaselineScores, plan: BudgetPlan) -> events.DuetTried | None:
    if not (trial.is_timing and trial.is_local and trial.evaluator.duet) or plan.thrifty:
        return None
    if obstacle := duet.known_obstacle(trial.state, duet.commonest(repeats.obstacles)):
        return events.DuetTried(0, obstacle)
    return trial.try_duet() if 3 * duet.TRIAL_PAIRS * repeats.command_seconds <= trial.seconds else None


def _remedies(
    trial: Trial, repeats: BaselineScores, plan: BudgetPlan, tried: events.DuetTried | None
) -> Iterator[str]:
    obstacle = tried.obstacle if tried else None
    if obstacle == "clock":
        yield 'measure a fixed amount of work with metric = "@cpu"'
    elif obstacle == "brief":
        yield "give the benchmark more work"
    elif obstacle in ("file", "port"):
        yield f"have the benchmark use no shared {obstacle}"
    elif trial.is_timing and (obstacle or not tried):
        yield "measure on a quieter machine"
    elif not trial.is_timing:
        yield "average more cases or seeds in one evaluation"
    if plan.thrifty:
        yield "raise the budget, which buys too few evaluations for repeats"
    else:
        pairs = max(4 * plan.max_pairs, 60)
        longest = show_seconds(round(2 * pairs * repeats.command_seconds) or 1)
        yield f"set max_pairs = {pairs} under [selection] to halve it, at up to {longest} for a candidate"
