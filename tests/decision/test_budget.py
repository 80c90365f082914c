import pytest

from autoresearch.config.run import Member
from autoresearch.decision import budget
from autoresearch.record import events
from autoresearch.util import limits
from tests.decision.states import HOLDOUT, Run


def plan(**settings):
    return budget.make_plan(Run(**settings).baseline(1).state)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"budget": {"attempts": 5}}, (10, 10, False)),
        ({"budget": {"time": 9}}, (2, 0, True)),
        ({"budget": {"time": 299}}, (7, 7, True)),
        ({"budget": {"time": 300}}, (7, 7, False)),
        ({"budget": {"time": 90, "attempts": 5}}, (10, 10, False)),
        ({"budget": {"time": 90}, "search": {"workers": 4}}, (9, 9, False)),
        ({"budget": {"time": 90}, "selection": {"rule": "strict"}}, (20, 2, False)),
        ({"budget": {"time": 90}, "selection": {"max_pairs": 6, "final_pairs": 3}}, (6, 3, False)),
    ],
)
def test_the_pairs_follow_what_the_budget_buys(settings, expected):
    made = plan(**settings)
    assert (made.max_pairs, made.final_pairs, made.thrifty) == expected


def test_the_reserve_covers_the_holdout_too_and_is_at_most_half_of_the_budget():
    assert plan(budget={"time": 90}).reserve == {"time": 4}
    gated = plan(budget={"time": 90}, start=HOLDOUT)
    assert (gated.reserve, gated.proof) == ({"time": 8}, {"time": 4})
    assert plan(budget={"time": 20}, selection={"final_pairs": 50}).reserve == {"time": 10}


def test_the_number_of_attempts_is_unknown_until_the_baseline_has_a_price():
    assert budget.make_plan(Run(budget={"time": 90}).state).attempts is None
    assert plan(budget={"time": 90}).attempts == 65


def test_a_budget_that_evaluations_do_not_draw_on_always_has_room_for_them():
    run = Run(budget={"cost": 5}).baseline(1)
    attempt = run.propose(usage={"cost": 6})
    made = budget.make_plan(run.state)
    assert budget.has_room(run.state, made, 0, attempt) and budget.unaffordable(run.state, made, 0) == "cost"


def test_a_submission_has_room_when_the_budget_has_none():
    run = Run(budget={"time": 90}).baseline(1)
    proposed, made = run.propose(), budget.make_plan(run.state)
    run.add(events.Submitted("mine", 0, "worktree"))
    submitted = run.propose(submission=run.state.last.seq)
    assert [budget.has_room(run.state, made, elapsed, proposed) for elapsed in (84, 85)] == [True, False]
    assert budget.has_room(run.state, made, 1000, submitted)


def test_under_a_cost_budget_the_first_proposal_runs_alone():
    run = Run(budget={"cost": 50}, search={"workers": 4}).baseline(1)
    assert budget.concurrent_proposals(run.state) == 1
    run.propose(usage={"cost": 1})
    assert budget.concurrent_proposals(run.state) == 4


@pytest.mark.parametrize(("metric", "slots"), [("score", 4), ("@wall", 1)])
def test_a_timing_runs_alone(metric, slots):
    assert len(budget.slots(Run(evaluator={"metric": metric}, search={"workers": 4}).state)) == slots


def test_a_proposer_gets_tries_only_where_evaluations_are_cheap():
    assert budget.tries(Run().baseline(1).state, Member()) == 3
    assert budget.tries(Run().baseline(1, usage={"cost": 1}).state, Member()) == 0
    assert budget.tries(Run(budget={"time": 90}).baseline(1).state, Member()) == 0


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({}, limits.WAIT_SECONDS),
        ({"budget": {"time": 90}}, None),
        ({"budget": {"time": 90}, "policy": {"max_wait": 5}}, 5),
    ],
)
def test_how_long_a_job_that_says_try_later_is_waited_for(settings, seconds):
    run = Run(**settings).baseline(1)
    assert budget.longest_wait(run.state, run.begin()) == seconds


def test_the_waits_that_a_job_announces_add_up_until_another_cause_defers_it():
    run = Run().baseline(1)
    attempt = run.begin()
    for wait in (10, None, 20):
        run.add(events.Deferred(1, "proposal", wait=wait))
    assert (len(budget.try_later_streak(attempt)), budget.announced_wait(attempt)) == (3, 30)
    run.add(events.Deferred(1, "proposal", cause="sleep"))
    assert budget.try_later_streak(attempt) == []
