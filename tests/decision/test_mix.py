from collections import Counter

import pytest

from autoresearch.config.load import validate
from autoresearch.config.objective import Objective, with_function
from autoresearch.decision import budget, mix, schedule, stopping
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.errors import InputError
from autoresearch.record import events
from tests.decision.states import Run

A, B = ({"name": name, "command": "none"} for name in "ab")


def mixed(budget=None, **keys):
    return Run(proposer=None, proposers=[A, B], budget=budget or {"attempts": 500}, **keys).baseline(0, 0, 0)


def begin(run, name):
    run.add(events.AttemptStarted(len(run.state.attempts), run.state.best.number, name))
    return run.state.attempts[-1]


def attempt(run, name, gain=0, confirmed=True, **fields):
    """With a gain of None it crashes."""
    number, best = begin(run, name).number, run.state.best.number
    run.add(events.Proposed(number, f"tree {number}", **fields))
    run.measure(MeasurementRequest(number, "search", number, 0, 0), gain)
    verdict = ("failed", "crash") if gain is None else ("kept", None) if gain else ("rejected", "not_better")
    run.add(events.Decided(number, *verdict, best, confirmed=confirmed if gain else None, gain=gain or 0))


def share_of_a(run, elapsed=0):
    members = list(run.state.config.proposers.values())
    return Counter(mix._draw(run.state, members, draw, elapsed).name for draw in range(200))["a"] / 200


def in_turns(run, rounds, a, b):
    for _ in range(rounds):
        attempt(run, "a", **a)
        attempt(run, "b", **b)
    return run


def test_each_is_tried_and_then_the_one_that_gains_gets_most_but_not_all():
    run = mixed()
    for name in "ab":
        assert schedule.onward(run.state, 0).proposer == name
        attempt(run, name)
    assert 0.85 < share_of_a(in_turns(run, 10, {"gain": 1}, {})) < 1


def test_unconfirmed_gain_counts_but_less_than_confirmed_gain():
    assert share_of_a(in_turns(mixed(), 10, {"gain": 9, "confirmed": False}, {})) > 0.85
    assert share_of_a(in_turns(mixed(), 10, {"gain": 9, "confirmed": False}, {"gain": 1})) < 0.15


def test_a_huge_first_gain_and_one_that_has_dried_up_are_forgotten():
    run = mixed()
    attempt(run, "a", 1e6)
    assert share_of_a(in_turns(run, 15, {}, {"gain": 1})) < 0.2
    assert share_of_a(in_turns(run, 30, {"gain": 1}, {})) > 0.8


def test_attempts_in_flight_count():
    run = in_turns(mixed(), 2, {"gain": 1}, {"gain": 1})
    for _ in range(6):
        begin(run, "a")
    assert share_of_a(run) < 0.2


@pytest.mark.parametrize(
    ("limits", "expensive", "least"),
    [
        ({"cost": 100}, {"usage": {"cost": 1}}, 0.8),
        ({"tokens": 10**6}, {"usage": {"input_tokens": 1000}}, 0.8),
        ({"time": 10**4}, {"seconds": 20}, 0.8),
        ({"attempts": 500}, {"usage": {"cost": 1}}, 0.65),
    ],
)
def test_at_equal_gain_the_cheap_one_is_preferred(limits, expensive, least):
    run = in_turns(mixed(limits), 10, {"gain": 1}, {"gain": 1, **expensive})
    assert share_of_a(run, 240) > least


def test_seconds_count_only_under_a_time_budget():
    slow, quick = (in_turns(mixed(), 5, {"gain": 1, "seconds": each}, {"gain": 1}) for each in (900, 0))
    assert share_of_a(slow, 4500) == share_of_a(quick)


def test_the_cheap_one_spends_what_the_dear_one_cannot_and_a_free_one_does_not_prolong_the_run():
    run = in_turns(mixed({"cost": 10}), 1, {"gain": 9, "usage": {"cost": 6}}, {"usage": {"cost": 1}})
    assert schedule.onward(run.state, 0).proposer == "b"
    run = in_turns(mixed({"cost": 10}), 1, {"usage": {"cost": 6}}, {})
    assert budget.unaffordable(run.state, budget.make_plan(run.state), 0) == "cost"


def test_a_free_one_that_goes_first_does_not_halt_the_run_as_unmetered():
    run = mixed({"cost": 10})
    attempt(run, "a")
    assert stopping.ending(run.state, 0) is None
    attempt(run, "b")
    assert stopping.ending(run.state, 0).reason == "unmetered"


def test_failures_halt_the_run_only_once_every_proposer_has_failed():
    run = mixed({"attempts": 50, "failures": 2})
    attempt(run, "b")
    for _ in range(2):
        attempt(run, "a", None)
    assert schedule.onward(run.state, 0).proposer == "b"
    attempt(run, "b", None)
    assert schedule.onward(run.state, 0) == events.RunEnded("halted", "failures")


def test_failures_halt_the_run_if_the_only_other_cannot_have_its_attempts():
    run = in_turns(mixed({"cost": 10, "failures": 2}), 1, {"usage": {"cost": 1}}, {})
    for _ in range(2):
        attempt(run, "a", None)
    assert schedule.onward(run.state, 0) == events.RunEnded("halted", "failures")


def hand_over(run, held, cause, wait=None):
    if successor := mix.successor(run.state, held, cause, wait, 0):
        run.add(events.Deferred(held.number, "proposal", cause=cause, wait=wait, successor=successor))
    return successor


def test_when_both_are_rate_limited_the_attempt_waits_for_the_sooner():
    held = begin(run := mixed(), "a")
    assert hand_over(run, held, "try_later", 60) == "b" and not held.deferrals
    assert hand_over(run, held, "try_later", 3600) == "a" and held.backoff == 60
    assert not hand_over(run, held, "try_later", 60)


def test_a_run_does_not_end_as_exhausted_while_one_needs_a_person():
    held = begin(run := mixed(), "a")
    assert [hand_over(run, held, cause) for cause in ("blocked", "exhausted", "blocked")] == ["b", "a", ""]


def test_a_free_one_does_not_go_on_alone_under_a_budget_that_it_cannot_reach():
    run = in_turns(mixed({"cost": 10}), 1, {"usage": {"cost": 1}}, {})
    assert not hand_over(run, begin(run, "a"), "blocked")


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"proposer": {"command": "x"}, "proposers": [A]}, "not both"),
        ({}, "[proposer]"),
        ({"proposers": [A, {"command": "x"}]}, "`name`"),
        ({"proposers": [A, A | {"name": "A"}]}, "'a'"),
        ({"proposers": [A | {"name": "../x"}]}, "'../x'"),
        ({"proposers": A}, "[[proposers]]"),
        ({"proposers": [A, {"name": "me", "kind": "manual"}]}, "manual"),
    ],
)
def test_a_wrong_list_is_refused(keys, named):
    with pytest.raises(InputError) as error:
        validate(Objective, {"goal": "g", "evaluator": "e", "mutable": "**"} | keys, "file")
    assert named in str(error.value)


def test_a_function_takes_the_place_that_is_marked_for_it():
    listed = with_function("f", {"proposers": [A, {"name": "mine", "kind": "function"}]})["proposers"]
    assert listed[0] == A and (listed[1]["name"], listed[1]["options"]) == ("mine", {"name": "f"})
    with pytest.raises(InputError, match="function"):
        with_function("f", {"proposers": [A, B]})
