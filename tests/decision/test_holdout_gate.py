import pytest

from autoresearch.datasets import parts
from autoresearch.decision import budget, holdout_gate
from autoresearch.decision.case_results import Scored
from tests.decision.states import HOLDOUT, Run, by_attempt, passing


def gate(dev, holdout, room=True, start=HOLDOUT, **selection):
    """`dev` and `holdout` each have the baseline's result, and then the candidate's."""
    run = Run(start=start, selection=selection).baseline(dev[0])
    state, attempt = run.state, run.candidate(dev[1])
    found = run.answer(
        lambda: holdout_gate.check(state, attempt, state.best, budget.make_plan(state), room, run),
        by_attempt(*holdout),
    )
    return found, run


@pytest.mark.parametrize(
    ("setting", "holdout", "result", "reason"),
    [
        ("not-worse", (10, 12), "passed", None),
        ("not-worse", (10, 10), "flagged", "dev_only"),
        ("not-worse", (10, 9), "vetoed", "holdout_worse"),
        ("better", (10, 12), "passed", None),
        ("better", (10, 10), "vetoed", "holdout_not_better"),
        ("not-worse", (10, None), "vetoed", "holdout_failed"),
        ("not-worse", (None, 12), "vetoed", "holdout_unusable"),
        ("not-worse", (Scored(10, {}, "ms"), Scored(12, {}, "s")), "vetoed", "holdout_failed"),
    ],
)
def test_on_plain_scores(setting, holdout, result, reason):
    found, _ = gate((10, 12), holdout, holdout_gate=setting)
    assert (found.result, found.reason) == (result, reason)


@pytest.mark.parametrize(
    ("share", "reason"), [(0.9, None), (0.6, "dev_only"), (0.5, "holdout_not_better"), (0.3, "holdout_worse")]
)
def test_on_cases(share, reason):
    holdout = [passing(each, "holdout", 600) for each in (0.5, share)]
    assert gate((passing(0.5), passing(0.9)), holdout)[0].reason == reason


def test_the_reserved_cases_play_no_part():
    old, new = passing(0.5, "holdout"), passing(0.9, "holdout")
    spoiled = {id: value if parts.is_for_gate(id) else 0.0 for id, value in new.cases.items()}
    found, _ = gate(
        (passing(0.5), passing(0.9)), (old, Scored(sum(spoiled.values()) / len(spoiled), spoiled))
    )
    assert found.result == "passed"


def test_a_candidate_cannot_leave_out_the_cases_that_it_fails():
    old = passing(0.5, "holdout")
    passed = {id: value for id, value in old.cases.items() if value}
    assert gate((passing(0.5), passing(0.9)), (old, Scored(1, passed)))[0].reason == "holdout_failed"


def test_without_reported_cases_it_asks_only_for_its_part_of_the_file():
    _, run = gate((10, 12), (10, 12), start=HOLDOUT | {"rows": {"holdout": 200}})
    assert {each.part for each in run.requests if each.split == "holdout"} == {parts.GATE}


def test_without_room_it_vetoes_and_measures_nothing():
    found, run = gate((10, 12), (10, 12), room=False)
    assert (found.reason, run.count("holdout")) == ("unconfirmed", 0)


def test_what_a_proposer_may_read_does_not_depend_on_the_holdouts_scores():
    one, other = (gate((10, 12), (777, score))[0] for score in (555, 333))
    assert (one.detail, one.evidence) == (other.detail, other.evidence) and "555" in one.held_out
