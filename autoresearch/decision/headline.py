"""Which of a run's gains is its result: the one on the data that the search had least to do with."""

import dataclasses
from typing import Literal

from autoresearch.decision import battery, proof, scope
from autoresearch.decision.held_out import Notes
from autoresearch.decision.scope import Claim
from autoresearch.record.database import Damaged
from autoresearch.record.events import GainMeasured
from autoresearch.record.state import State


def of(state: State, notes: Notes) -> Claim | None:
    if state.start.battery and (left_out := battery.left_out(state)):
        return battery.claim(left_out)
    gain = _sealed(state, notes) or state.held_out_gains.get("holdout") or state.gain
    if gain is None:
        return None
    # A best that crashed on the way is not excused by data on which it did not.
    earlier = (state.gain, state.held_out_gains.get("holdout"))
    failures = gain.failures + sum(each.failures for each in earlier if each and each is not gain)
    return scope.claim(state, dataclasses.replace(gain, failures=failures), state.gain)


def _sealed(state: State, notes: Notes) -> GainMeasured | None:
    """Once both scores have been seen they count, even if `unseal` recorded no gain from them."""
    best = state.best
    if not (best and best.number and state.unsealed is best):
        return None
    if recorded := state.held_out_gains.get("sealed"):
        return recorded
    try:
        if not proof.first_sealed_pair(state, best, notes):
            return None
        return proof.figures(state, best, "sealed", notes)
    except Damaged:  # a bundle has no held-out results
        return GainMeasured(best.number, 0.0, None, None, 0, split="sealed")


def comparison(state: State, notes: Notes) -> Literal["better", "not_better", "worse", "failed"]:
    """Of a run with one attempt. It is better only if the rule kept it and its gain is proven."""
    new, claim = state.attempts[1], of(state, notes)
    if new.verdict == "failed":
        return "failed"
    # To be worse on the cases at hand is worse, whether or not they are a sample.
    ceilings = [state.gain and state.gain.high, claim and claim.bounds and claim.bounds[1]]
    if any(each and each < 0 for each in ceilings) or new.reason in ("constraint", "case_loss", "must_pass"):
        return "worse"
    return "better" if new.verdict == "kept" and claim and claim.proven else "not_better"
