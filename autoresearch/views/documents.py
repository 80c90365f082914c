"""The JSON documents that `--json` prints. Their keys are public: add, but never rename."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from autoresearch.decision import budget, case_results, confirm, duet, final_gain, protection, samples
from autoresearch.decision.held_out import read as read_held_out
from autoresearch.errors import InputError
from autoresearch.home import RunFolder
from autoresearch.proposers.run_view import own_words
from autoresearch.record import events, ledger, lock
from autoresearch.record.attempt import Attempt
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.views import gain, proposers
from autoresearch.views import steps as promotion_steps

Document = dict[str, Any]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def find_attempt(state: State, number: int) -> Attempt:
    if not 0 <= number < len(state.attempts):
        have = f"attempts 0 to {len(state.attempts) - 1}" if state.attempts else "no attempt yet"
        raise InputError(f"There is no attempt {number}: the run has {have}. See `autoresearch history`.")
    return state.attempts[number]


def stage(attempt: Attempt) -> str:
    return "evaluation" if attempt.tree else "proposal"


def status(folder: RunFolder) -> Document:
    # Read first: a controller records its end before it releases the lock.
    pid = lock.controller_pid(folder)
    with Record(folder) as record:
        return standing(record, pid)


def standing(record: Record, pid: int | None) -> Document:
    """The status document. `record` must have been read after `pid`."""
    folder, state, start = record.folder, record.state, record.state.start
    condition, reason, detail = _state_and_reason(record, pid)
    baseline, best = state.attempts[0] if state.best else None, state.best
    return {
        "run": folder.id,
        "state": condition,
        "reason": reason,
        "detail": detail,
        "attempts": state.used,
        "evaluations": state.evaluations,
        "pid": pid,
        "host": lock.other_host(folder) if pid else None,
        "scheduler": state.scheduler,
        "waiting": lock.read_controller_status(folder).get("waiting") if pid else None,
        "tracker": str(folder.tracker),
        "sandbox": protection.overall(state.confinements),
        "sandboxes": {
            "roles": protection.by_role(state.confinements),
            "gaps": protection.gaps(state.confinements),
            "summary": protection.describe(state.confinements),
        },
        "held_out": held_out(state),
        "flagged": flagged(state, best),
        "baseline": {"score": baseline.score if baseline else None},
        "caveat": _caveat(record),
        "best": {"attempt": best.number if best else None, "score": best.score if best else None},
        "gain": gain.of_run(record),
        "unconfirmed": unconfirmed(state, best),
        "duet": _duet(record),
        "flaky": list(state.flaky),
        "approval": promotion_steps.approval(record),
        "promotion": dated(promotion_steps.by_people(record)),
        "adjusted": start.adjusted,
        "plan": expectation(state),
        "outer": bool(start.battery),
        "goal": state.config.goal,
        "metric": state.config.evaluator.metric,
        "direction": state.config.evaluator.direction,
        "strategy": state.config.search.strategy,
        "workers": budget.workers(state),
        "rule": state.config.selection.rule,
        "verdicts": {name: state.verdicts.get(name, 0) for name in ("kept", "rejected", "failed", "refused")},
        "in_flight": [
            {"attempt": each.number, "stage": stage(each), "deferrals": each.deferrals}
            | _deferral(record, each)
            for each in state.in_flight.values()
        ],
        "budget": state.budget.model_dump(),
        "elapsed": state.last.elapsed,
        "usage": state.usage,
        **spending(state),
        "proposers": proposers.accounts(state),
        "steering": [record.text(entry, "text") for entry in state.steering],
        "submissions": len(state.submissions),
        "stopping": state.stopping and bool(pid),
        "on_finish_failure": None if pid else _on_finish_failure(folder),
        "started": timestamp(state.first.time),
        "checkout": state.checkout,
        "commit": start.commit,
        "objective": {"path": start.objective_path, "digest": start.objective_digest},
        "evaluator": {key: start.evaluator[key] for key in ("version", "digest")}
        | {"name": state.config.evaluator.name},
        "version": start.version,
        "head": record.head,
    }


def _caveat(record: Record) -> str | None:
    """What is wrong with the baseline, for as long as that affects the result."""
    state = record.state
    if fixed := next((each for each in state.accepted if each.won_on == "constraints"), None):
        return (
            f"{record.text(state.attempts[0], 'detail') or 'The baseline breaks a constraint.'} Attempt "
            f"{fixed.number} was kept for meeting the constraints, whatever its score, so the gain may be negative."
        )
    return record.text(state.best, "detail") if state.best and not state.best.number else None


def _duet(record: Record) -> Document | None:
    """How the pairs of a timing are measured. None until that is chosen."""
    if (tried := record.state.duet) is None:
        return None
    return {"used": tried.obstacle is None, "detail": duet.describe(record.state, tried)} | {
        key: getattr(tried, key) for key in ("obstacle", "noise_in_turn", "noise_in_duet")
    }


def _on_finish_failure(folder: RunFolder) -> str | None:
    with suppress(OSError):
        return folder.on_finish_failure.read_text("utf-8", "replace")
    return None


def dated(steps: list[Document]) -> list[Document]:
    return [each | {"time": timestamp(each["time"])} for each in steps]


def _deferral(record: Record, attempt: Attempt) -> Document:
    last = attempt.entries[-1]
    if not attempt.deferrals or not isinstance(last.event, events.Deferred):
        return {"why": None, "until": None, "max_wait": None}
    return {
        "why": record.text(last, "why"),
        "until": attempt.wait and timestamp(last.time + attempt.wait),
        "max_wait": budget.longest_wait(record.state, attempt) if last.event.cause == "try_later" else None,
    }


def spending(state: State) -> Document:
    """`cost` and `tokens` are None unless all of it is known. `usage` has the part that is."""
    known = {"cost": "cost" in state.usage, "tokens": bool(state.usage.keys() - {"cost"})}
    totals = budget.amounts(state.usage, 0)
    whole = {name: totals[name] if known[name] and not state.unknown[name] else None for name in known}
    return whole | {"unknown": state.unknown}


def exposure(state: State) -> str | None:
    return protection.exposure(state.confinements) if state.start.held_out and state.confinements else None


def held_out(state: State) -> Document | None:
    """How the held-out data was used. It has no scores, since it is printed wherever a run's output goes."""
    if not state.start.held_out:
        return None
    document: Document = {"protected": not exposure(state), "exposure": exposure(state)}
    for split, digest in state.start.held_out.items():
        queries = ledger.querying_runs(digest)
        document[split] = {
            "digest": digest,
            "queries": len(queries),
            "in_this_run": queries.count(state.start.run),
        }
    if "holdout" in document:
        document["holdout"]["gate"] = state.config.selection.holdout_gate if state.gated else None
    if "sealed" in document:
        document["sealed"]["attempt"] = state.unsealed.number if state.unsealed else None
    return document


def flagged(state: State, attempt: Attempt | None) -> list[Document]:
    """The flags on the way from the baseline to `attempt`."""
    line = [each for each in state.lineage(attempt) if each.number in state.flagged] if attempt else []
    return [{"attempt": each.number, "reason": reason} for each in line for reason in each.flags]


def unconfirmed(state: State, attempt: Attempt | None) -> list[int]:
    """The keeps on the way from the baseline to `attempt` that may have been luck."""
    return [
        each.number
        for each in (state.lineage(attempt) if attempt else ())
        if confirm.was_confirmed(state, each) is False
    ]


def held_out_samples(record: Record, attempt: Attempt) -> list[Document]:
    taken = (entry.event for entry in attempt.entries if isinstance(entry.event, events.MeasuredHeldOut))
    return [vars(each) | {"purpose": each.purpose or each.split} | _counted(record, each) for each in taken]


def _counted(record: Record, sample: events.MeasuredHeldOut) -> Document:
    """Its result, with the score that the decisions go by."""
    result = record.held_out(sample)
    if scored := read_held_out(record.state, record, sample):
        return result | {"score": scored.score}
    return result | {"score": None, "reason": result["reason"] or "cases_changed"}


def expectation(state: State) -> Document:
    """How many attempts and evaluations the budget is expected to allow."""
    made = budget.make_plan(state)
    basis = "attempts" if not made.reserve else "evaluations" if state.used == 0 else "both"
    tuned = all(can.draws_points for can in state.config.proposers_can)
    settled = bool(state.used or state.config.selection.max_pairs or tuned)
    return {"basis": basis, "settled": settled} | {
        key: getattr(made, key) for key in ("attempts", "evaluations", "max_pairs", "final_pairs", "thrifty")
    }


def comparison(record: Record) -> Document:
    """The result of the scratch run that `compare` or `measure` makes."""
    state, found = record.state, gain.of_comparison(record)
    new = state.attempts[1]
    return {
        "verdict": final_gain.comparison(state, record),
        "reason": new.reason,
        "detail": record.text(new, "detail"),
        "metric": state.config.evaluator.metric,
        "gain": found,
        "evaluations": state.evaluations,
        "duet": _duet(record),
        "flaky": list(state.flaky),
    }


def _state_and_reason(record: Record, pid: int | None) -> tuple[str, str | None, str | None]:
    ending = record.state.ending
    if pid:
        return "running", None, None
    if record.damage:
        return "halted", "tracker_damaged", str(Damaged(record.damage[1]))
    if ending:
        return ending.state, ending.reason, record.text(record.state.ending_entry, "detail")
    if "reason" in (card := lock.read_controller_status(record.folder)):
        return "halted", card["reason"], card["detail"]
    return "interrupted", None, None


def summary(record: Record, attempt: Attempt) -> Document:
    return {
        "attempt": attempt.number,
        "parent": attempt.parent,
        "verdict": attempt.verdict,
        "reason": attempt.reason,
        "score": attempt.score,
        "paths": attempt.proposal.paths if attempt.proposal else [],
        "hypothesis": record.text(attempt, "hypothesis"),
        "detail": record.text(attempt, "detail"),
        "tree": attempt.tree,
        "flags": attempt.flags,
        "confirmed": confirm.was_confirmed(record.state, attempt),
        "won_on": attempt.won_on or None,
        "together": attempt.reopened.together if attempt.reopened else [],
        "kept_with": attempt.kept_with,
        "submitted": attempt.submitted,
        "tunes": attempt.tunes,
        "proposer": proposers.maker(record.state, attempt),
        "repeats": attempt.repeats or None,
        "merges": [
            {"onto": each.onto, "merged": bool(each.tree), "conflicts": each.conflicts}
            for each in attempt.merges
        ],
    }


def attempt(record: Record, attempt: Attempt, with_held_out: bool = False) -> Document:
    proposal = attempt.proposal
    taken = [(entry, entry.event) for entry in attempt.entries if isinstance(entry.event, events.Measured)]
    seen = next((entry for entry, sample in taken if sample is attempt.sample), None)
    rival = record.state.rival(attempt)
    pairs = samples.matched(record.state, attempt, rival) if rival and attempt.score is not None else []
    by_case = case_results.gains(record.state, pairs, record.cases)
    notes = ["held_out", "evidence", "detail"] if with_held_out else ["evidence", "detail"]
    return summary(record, attempt) | {
        "incumbent": attempt.incumbent,
        "prediction": record.text(attempt, "prediction"),
        "notes": own_words(record, attempt, "notes") or None,
        "parameters": proposal.parameters if proposal else {},
        "tune": proposal.tune if proposal else {},
        "untuned": (record.text(attempt, "untuned") or "").splitlines(),
        "addresses": proposal.addresses if proposal else [],
        "usage": proposal.usage if proposal else {},
        "dropped": (record.text(attempt, "dropped") or "").splitlines(),
        "metrics": attempt.sample.metrics if attempt.sample else {},
        "cases": json.loads(record.text(seen, "cases") or "{}"),
        "case_gains": {id: sum(gains) / len(gains) for id, gains in by_case.items()},
        "case_tally": case_results.tally(by_case) if by_case else {},
        "feedback": record.text(seen, "feedback"),
        "artifacts": attempt.with_artifacts.artifacts if attempt.with_artifacts else {},
        "samples": [vars(sample) for _, sample in taken],
        "started": timestamp(attempt.entries[0].time),
        "findings": [
            {key: getattr(entry.event, key) for key in ("check", "result", "reason")}
            | {"evidence": next(filter(None, (record.text(entry, name) for name in notes)), None)}
            for entry in attempt.entries
            if isinstance(entry.event, events.Checked)
        ],
        "profile": attempt.profile
        and {name: record.text(attempt.profile, name) for name in ("output", "detail")},
        "tries": [{"score": each.score, "reason": each.reason} for each in attempt.tries],
        "stages": [
            {key: getattr(each, key) for key in ("stage", "score", "reason", "seconds")}
            for each in attempt.stages.values()
        ],
        "incumbent_score": None
        if attempt.incumbent is None
        else record.state.attempts[attempt.incumbent].score,
        "promotion": dated(promotion_steps.steps(record, attempt)),
        "held_out": held_out_samples(record, attempt) if with_held_out else None,
    }
