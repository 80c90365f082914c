import pytest

from autoresearch.decision import mix, schedule, selection, tuning
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.record import events
from autoresearch.views import proposers
from tests.decision.states import GREEDY, Run

ONE = {"m.py#A": {"low": 0.0, "high": 1.0}}
COMMAND = {"kind": "command", "command": "none"}
LISTED = {"proposer": None, "proposers": [COMMAND | {"name": "model"}, {"name": "numbers", "kind": "tune"}]}


def finish(run, attempt, score, reason):
    run.measure(MeasurementRequest(attempt.number, "search", attempt.number, 0, 0), score)
    run.decide(attempt, "failed" if score is None else "rejected" if reason else "kept", reason)


def handed(tune=ONE, reason="not_better", attempts=1000, **keys):
    """The baseline scores 10, and the candidate 5."""
    run = Run(selection=GREEDY, **{"budget": {"attempts": attempts}} | keys).baseline(10)
    finish(run, run.propose(tune=tune), None if reason == "crash" else 5, reason)
    return run


def draws(run, scores=(), reason="not_better"):
    """The tuner's attempts until it lets go. After `scores` each scores 0."""
    scores, made = iter(scores), []
    while getattr(step := schedule.onward(run.state, 0), "tunes", None):
        made.append(run.add(step))
        run.add(events.Proposed(step.attempt, tree=f"tree {step.attempt}"))
        score = next(scores, 0)
        why = "crash" if score is None else None if score > run.state.best.score else reason
        finish(run, run.state.attempts[-1], score, why)
    return made


@pytest.mark.parametrize(
    ("keys", "scores", "count"),
    [
        ({}, [], 8),
        ({}, [0, 0, 6], 11),  # it earns, though it is still behind the best
        ({}, range(6, 99), 40),
        ({}, [None] * 9, 3),
        ({"tune": ONE | {"m.py#B": {"choices": [1, 2]}}}, [], 12),
        ({"tune": {"m.py#B": {"low": 2, "high": 8, "step": 2}}}, [], 3),
        ({"attempts": 20}, [], 4),
        ({"attempts": 20}, range(6, 99), 10),
        ({"attempts": 14}, [], 0),
        ({"attempts": 14} | LISTED, [], 3),
        ({"attempts": 14, "search": {"tuning": 5}}, range(6, 99), 13),
        ({"search": {"tuning": 0}}, [], 0),
        ({"budget": {"attempts": 99, "plateau": 2, "failures": 2}}, [None, None], 8),
        ({"reason": "unconfirmed"}, [], 8),
        *(({"reason": reason}, [], 0) for reason in ("crash", "constraint", "holdout_worse", "vetoed")),
    ],
)
def test_how_many_attempts_a_candidate_gets(keys, scores, count):
    assert len(draws(handed(**keys), scores)) == count


def test_draws_start_from_the_candidate_until_one_is_kept_and_a_veto_ends_them():
    made = draws(run := handed(**LISTED), [7, 11, 9])
    assert run.state.attempts[1].kept_with == 3
    assert [each.parent for each in made[:4]] == [1, 1, 3, 3]
    assert {(each.proposer, each.tunes) for each in made} == {("numbers", 1)}
    assert len(draws(handed(), reason="vetoed")) == 1


def test_the_gain_of_a_tuned_idea_is_counted_once():
    draws(run := handed(), [11])
    run.state.best.confirmed = True
    assert [mix.earned(run.state, each) for each in run.state.attempts[1:3]] == [0, 1]


def test_a_tuner_without_parameters_gets_no_other_attempt():
    run = handed(tune={}, **LISTED)
    for _ in range(10):
        assert schedule.onward(run.state, 0).proposer == "model"
        run.reject(1)


def test_draws_in_flight_count_and_a_submission_comes_first():
    run = handed(search={"workers": 9, "tuning": 2})
    assert [run.add(schedule.onward(run.state, 0)).tunes for _ in range(3)] == [1, 1, None]
    submitted = run.add(events.Submitted(tree="theirs", base=None, source="here"))
    run.add(events.Proposed(3, submitted.tree, submission=run.state.last.seq))
    assert run.state.attempts[3].tunes is None and tuning.due(run.state).tunes == 1


def test_draws_build_on_what_was_kept_on_top_of_the_candidate():
    run = Run(selection=GREEDY, budget={"attempts": 99}).baseline(10)
    finish(run, run.propose(tune=ONE), 11, None)
    finish(run, run.propose(), 12, None)
    assert {(each.tunes, each.parent) for each in draws(run)} == {(1, 2)}


def test_an_account_shows_what_tuning_its_ideas_gained():
    run = handed(**LISTED)
    step = run.add(schedule.onward(run.state, 0))
    run.add(events.Proposed(step.attempt, tree="tuned"))
    run.measure(MeasurementRequest(step.attempt, "search", step.attempt, 0, 0), 13)
    run.add(events.Decided(step.attempt, "kept", None, 0, confirmed=True, gain=3))
    assert [(each["gain"], each["tuned_gain"]) for each in proposers.accounts(run.state)] == [(0, 3), (3, 0)]


@pytest.mark.parametrize("tune", [ONE, {}])
def test_a_candidate_with_constants_to_tune_is_not_stopped_early(tune):
    run = Run({"stop_early": True}, selection=GREEDY, budget={"attempts": 99}).baseline(10)
    assert selection.select(run.state, run.propose(tune=tune), 0, run.cases).may_stop == (not tune)
