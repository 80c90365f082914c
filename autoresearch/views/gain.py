"""A gain as a document: its figures, what they rest on, and what keeps it from being proven."""

from typing import Any

from autoresearch.decision import final_gain, scope
from autoresearch.decision.scope import Claim
from autoresearch.meta import battery
from autoresearch.record.events import Ablated, GainMeasured
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.util.text import counted

Document = dict[str, Any]

_PLACES = {"holdout": "the holdout", "sealed": "the sealed split"}


def _headline(record: Record) -> Claim | None:
    return battery.left_out_claim(record.state) or final_gain.headline(record.state, record)


def of_run(record: Record) -> Document | None:
    state, claim = record.state, _headline(record)
    if claim is None:
        return None
    on_dev = state.gain if claim.measured.split != "dev" else None
    return document(state, claim) | {
        "seed_matters": bool(state.gain and state.gain.seed_matters),
        "dev": on_dev and document(state, scope.claim(state, on_dev)),
    }


def of_comparison(record: Record) -> Document | None:
    """The gain of a scratch run of `compare` or `measure`. The usual remedies, such as `unseal`, do not apply."""
    state, found, claim = record.state, of_run(record), _headline(record)
    if found and found["remedy"] and claim and claim.scope.obstacle:
        unused = "holdout" in state.start.held_out and "holdout" not in state.held_out_gains
        remedy = scope.explain(state, claim.scope.obstacle)[1]
        found["remedy"] = "add --held-out, which measures it on the holdout" if unused else remedy
    return found


def of_ablation(state: State, ablation: Ablated) -> Document | None:
    """The gain of the smallest tree. It was measured on dev, so it has the best's scope on dev."""
    if not (found := ablation.gain):
        return None
    estimate, low, high, pairs = (found[key] for key in ("estimate", "low", "high", "pairs"))
    gain = GainMeasured(ablation.attempt, estimate, low, high, pairs, *found["scores"])
    made = document(state, Claim(gain, scope.of_best(state)))
    if made["remedy"] and "holdout" in state.start.held_out:
        made["remedy"] = "export it with --ablated, and run `autoresearch measure`, which uses the holdout"
    return made


def document(state: State, claim: Claim) -> Document:
    gain = claim.measured
    low, high = (claim.bounds or (None, None)) if gain.attempt else (0.0, 0.0)
    why, remedy = _obstacle(state, claim)
    shown = ("attempt", "estimate", "pairs", "best", "baseline", "seed_matters", "failures", "cases", "split")
    return {key: getattr(gain, key) for key in shown} | {
        "low": low,
        "high": high,
        "proven": claim.proven,
        "scope": claim.scope.name,
        "rests_on": _rests_on(claim) if gain.pairs else None,
        "why_unproven": why,
        "remedy": remedy,
        "dev": None,
    }


def _rests_on(claim: Claim) -> str:
    gain, pairs = claim.measured, counted(claim.measured.pairs, "fresh pair")
    if gain.split == "left_out":
        return f"{pairs} on tasks that took no part in selection"
    if place := _PLACES.get(gain.split):
        unit = {"cases": "case", "parts": "part"}.get(gain.basis)
        if unit:
            return f"{counted(gain.size, unit)} of {place} that no decision of the run looked at"
        seen = ", which the gate looked at too" if gain.split == "holdout" else ""
        return f"{pairs} on {place}{seen}"
    return {
        "repeats": f"{pairs} that took no part in selection, each on a new seed",
        "exact": f"{pairs} on inputs that are the job itself, as `exact` says",
    }.get(claim.scope.name, f"{pairs} on the inputs that were searched")


def _obstacle(state: State, claim: Claim) -> tuple[str | None, str | None]:
    gain, obstacle = claim.measured, claim.scope.obstacle
    if not (obstacle and gain.pairs):
        return None, None
    why, remedy = scope.explain(state, obstacle)
    if gain.split == "left_out":
        return (
            "every pair gave the same gain, so no honest interval exists",
            "leave out a task that has noise",
        )
    if gain.failures and obstacle == "no_interval":
        return (
            f"the best failed {counted(gain.failures, 'evaluation')}",
            "fix what makes it fail; `logs --held-out` shows it",
        )
    if obstacle == "small_parts":
        return why, remedy
    unopened = "sealed" in state.start.held_out and not state.unsealed
    if unopened and obstacle != "same_data" and state.attempts[gain.attempt] is state.best:
        remedy = "run `autoresearch unseal`, which measures it on the sealed split"
    elif gain.split == "holdout" and obstacle == "undivided" and not state.start.reserved:
        remedy = "start a new run that measures its gain, and so keeps a part of the holdout from the gate"
    elif gain.split == "dev" and "holdout" in state.start.held_out:
        remedy = (
            "start a new run, which keeps a part of the holdout from the gate and measures the gain there"
        )
    return why, remedy
