"""Random events against the state machine."""

import copy
import dataclasses
import random
from collections import Counter

import pytest

from autoresearch.record import chain, events
from autoresearch.record.events import Entry
from autoresearch.record.state import State
from autoresearch.record.transitions.rules import IllegalTransition

START = events.RunStarted(
    "run", "0", {"budget": {"attempts": 4, "time": None}}, "", "", {"digest": "digest", "spec": {"direction": "maximize"}, "environment": {}}, "", "", "", None, "t0", [], False,
    held_out={"holdout": "h", "sealed": "s"}, battery={"tasks": []},
)  # fmt: skip
# Random events seldom get this far by themselves.
OPENING = [
    events.AttemptStarted(0, None),
    events.Measured(0, "t0", "digest", "dev", 0, "search", 0, 0, 1.0),
    events.Decided(0, "baseline", None, None),
    events.AttemptStarted(1, 0),
    events.Proposed(1, "t1", usage={"cost": 1}),
    events.Measured(1, "t1", "digest", "dev", 0, "search", 0, 1, 1.0),
    events.AttemptStarted(2, 0),
    events.Proposed(2, "t2", usage={"cost": 1}),
    events.Decided(1, "kept", None, 0),
    events.Measured(1, "t1", "digest", "dev", 0, "final", 0, 1, 1.0),
    events.Measured(2, "t2", "digest", "dev", 0, "search", 0, 2, 1.0),
    events.Measured(2, "t2", "digest", "dev", 0, "confirm", 0, 2, 1.0),
    events.Decided(2, "rejected", "unconfirmed", 0),
    events.Remeasured(2, [], 1, "t2", [1.0, 1.0]),
]


def random_event(state, pick):
    """Near enough to the state to be legal about a third of the time."""
    count = len(state.attempts)
    number = pick(
        [*state.in_flight, *state.in_flight, *state.in_flight, count - 1, pick(range(-1, count + 1))]
    )
    known = state.attempts[number].tree if 0 <= number < count else None
    tree, best = pick([f"t{n}" for n in range(8)]), state.best.number if state.best else None
    verdict = pick(["baseline", "kept", "rejected", "failed", "refused"])
    score, reason = pick([(1.0, None)] * 5 + [(None, "crash"), (None, None), (1.0, "crash")])
    earlier = pick([1, *(each.seq for each in state.promotions[-3:])])
    close = pick([*state.close_calls, *state.close_calls, number])
    return pick(
        [
            *[events.AttemptStarted(pick([count, count, number]), pick([best, best, number, None]))] * 2,
            *[events.Proposed(number, tree if score else None, reason=reason, usage={"cost": 1},
                              submission=pick([None, 1, *(each.seq for each in state.submissions[:2] * 3)]))] * 3,
            *[events.Measured(number, pick([known or tree] * 4 + [tree]), pick(["digest"] * 5 + ["other"]), "dev", 0,
                              pick(["search"] * 3 + ["final"]), pick([0, 0, 1]), pick([number] * 5 + [count - 1]), score, reason)] * 4,
            *[events.Decided(number, verdict, pick([None, "why"]), pick([best, best, number]))] * 6,
            events.GainMeasured(number, 1, 0, 2, 2),
            *[events.Checked(number, pick(["diff", "fresh"]), *pick([("passed", None), ("vetoed", "why"), ("passed", "why")]))] * 4,
            events.MeasuredHeldOut(number, known or tree, "digest", pick(["holdout", "sealed", "dev"]), 0, pick([0, 0, 1]), number),
            events.Confined({"evaluator": pick(["none", "landlock"])}),
            events.Unsealed(pick([number, best or 0])),
            events.Tried(number, 1.0),
            events.Profiled(pick([number, best or 0])),
            *[events.Withdrawn(pick([number, count - 1]))] * 2,
            events.Compared(pick([number, best or 0]), "q", [tree, tree], 0, [1.0, 1.0], [None, None]),
            events.Ablated(pick([number, best or 0]), tree, [], 0.0),
            *[events.Merged(number, best or 0, pick([None, tree]), pick([[], [], ["a"]]))] * 2,
            events.Staged(number, pick("ab"), known or tree, 0, score, reason),
            events.Unpaired(number, pick(["final", "holdout", "search"]), number),
            events.Unpaired(best or 0, "final", best or 0),
            events.ChecksRun(number, pick([number, number, count - 1]), known or tree, reason, ["a"] if reason else []),
            events.DuetTried(pick([number, best or 0]), pick([None, "waits"]), pick([0, 18])),
            *[events.Remeasured(close, [], best or 0, *pick([("t2", [1.0, 1.0]), (None, []), (None, [1.0])]))] * 2,
            *[events.Reopened(close, [], best or 0, pick(["t2", "t2", tree]))] * (40 if any(state.second_looks.values()) else 1),
            events.Steered(),
            events.Relocated(pick([None, "tcp://127.0.0.1:1"])),
            events.StopRequested(),
            events.Submitted(tree, pick([None, number]), ""),
            events.Deferred(number, "proposal"),
            events.RunEnded(*pick([("finished", "attempts"), ("stopped", "stop"), ("halted", "baseline")])),
            *[events.RunResumed("0", "")] * (4 if state.ending else 1),
            events.BudgetRaised({pick(["attempts", "time"]): state.budget.attempts + pick([-1, 0, 1])}),
            events.BudgetSet({pick(["time", "unknown"]): pick([None, 1])}),
            events.InnerEnded(pick("abc"), tree, "task", 0, 1, "head"),
            *[events.Exported(number, "branch", "b")] * 2,
            *[events.Approval(number, pick([known or tree, tree]), pick([True, False]), "o", pick([1, state.last.seq]), "h")] * 2,
            events.Overridden(number, ["protected"], "o"),
            events.Applied(number, earlier, "c", "o"),
            events.AppliedMeasured(number, earlier, "c", "o", "better", None, [], []),
            events.RolledBack(number, earlier, "c", "o"),
            events.Pruned([tree]),
            START,
        ]
    )  # fmt: skip


def picture(state):
    values = {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
    return repr({name: sorted(each) if isinstance(each, set) else each for name, each in values.items()})


def check_invariants(state, before, entries):
    attempts = state.attempts
    assert [each.number for each in attempts] == list(range(len(attempts)))
    assert set(state.in_flight) == {each.number for each in attempts if each.verdict is None}
    assert state.verdicts == Counter(each.verdict for each in attempts if each.verdict)
    assert state.budget.attempts >= before.budget.attempts
    if len(attempts) > len(before.attempts):
        assert len(attempts) - 1 <= state.budget.attempts or state.submissions
    accepted = [e.event.attempt for e in entries if getattr(e.event, "verdict", None) in ("baseline", "kept")]
    assert (state.best.number if state.best else None) == (accepted[-1] if accepted else None)
    assert state.evaluations == sum(
        isinstance(each.event, events.Measured | events.MeasuredHeldOut | events.Tried | events.Staged)
        for each in entries
    ) + sum(
        len(getattr(each.event, "scores", ())) + getattr(each.event, "evaluations", 0) for each in entries
    )
    assert state.usage.get("cost", 0) == sum(isinstance(each.event, events.Proposed) for each in entries)
    assert not (state.ending and state.ending.state == "finished" and state.in_flight)
    assert not (before.ending and state.ending and len(attempts) != len(before.attempts))
    assert state.gain is None or (before.best and before.best.number) == (state.best and state.best.number)
    assert all(sum(bool(each.notes) for each in ended) <= 1 for ended in state.inner_runs.values())
    for each in attempts:
        assert state.lineage(each)[0].number == 0 and each.depth == len(state.lineage(each)) - 1
        assert (each.reason is None) == (each.verdict in (None, "baseline", "kept"))
        assert len({(s.purpose, s.about, s.index) for s in each.samples}) == len(each.samples)
        assert each.verdict != "kept" or all(found.result != "vetoed" for found in each.findings.values())
        assert all(attempts[about] in state.accepted for split, about in each.held_out if split == "sealed")
        if each.verdict in ("baseline", "kept", "rejected"):
            assert each.score is not None or (each.verdict == "rejected" and each.stages)
        if each.verdict in (None, "baseline", "kept"):
            assert not {ancestor.tree for ancestor in state.lineage(each)} & state.pruned_trees
    for old, new in zip(before.attempts, attempts, strict=False):
        if old.reason == "unconfirmed" and new.reopened and not old.reopened:
            assert not old.children and new.verdict is None
        elif old.verdict and (old.number, old.verdict) != (0, "failed"):  # which a resume measures again
            assert (old.verdict, old.score, old.tree) == (new.verdict, new.score, new.tree)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_random_events_keep_the_folds_invariants(seed):
    pick = random.Random(seed).choice
    taken, refused = Counter(), Counter()
    for episode in range(16):
        entries = [Entry(seq, event) for seq, event in enumerate([START, *OPENING[: episode % 8 * 2]], 1)]
        state = State(entries[0])
        for entry in entries[1:]:
            state.apply(entry)
        before, seen = copy.deepcopy(state), picture(state)
        for _ in range(225):
            entry = Entry(
                len(entries) + pick([1] * 30 + [0, 2]),
                random_event(state, pick),
                notes=pick([{}, {"outcome": "o", "text": "t"}]),
                request=pick([None] * 30 + ["r"]),
            )
            try:
                state.apply(entry)
            except IllegalTransition:
                refused[entry.event.kind] += 1
                assert picture(state) == seen
                continue
            taken[entry.event.kind] += 1
            entries.append(entry)
            check_invariants(state, before, entries)
            before, seen = copy.deepcopy(state), picture(state)
        replayed = State(entries[0])
        for entry in entries[1:]:
            replayed.apply(chain.decode(chain.encode(entry).encode()))
        assert picture(replayed) == seen
    assert set(taken) == set(events.KINDS) - {"run_started"} and set(refused) == set(events.KINDS)
