import pytest

from autoresearch.decision import selection
from autoresearch.decision.case_results import Scored
from autoresearch.record import events
from tests.decision.states import GREEDY, Run, by_attempt


def select(run, attempt, evaluate=None):
    decision = run.answer(lambda: selection.select(run.state, attempt, 0, run.cases), evaluate)
    return decision.reason or decision.verdict


@pytest.mark.parametrize(
    ("direction", "score", "min_gain", "expected"),
    [
        ("maximize", 11, 0, "kept"),
        ("maximize", 10, 0, "not_better"),
        ("minimize", 11, 0, "not_better"),
        ("minimize", 9, 0, "kept"),
        ("maximize", 11, "20%", "below_min_gain"),
        ("maximize", 10.1, 0.1, "kept"),  # though 10.1 - 10 is just under 0.1
        ("maximize", None, 0, "crash"),
    ],
)
def test_greedy_takes_one_score_at_face_value(direction, score, min_gain, expected):
    run = Run(evaluator={"direction": direction}, selection=GREEDY | {"min_gain": min_gain}).baseline(10)
    assert select(run, run.candidate(score)) == expected


def test_a_constraint_rejects_a_candidate_but_not_the_baseline():
    run = Run(evaluator={"constraints": {"size": {"min": 1, "max": 2}}}, selection=GREEDY)
    baseline = run.candidate(1, metrics={"size": 3})
    run.decide(baseline, select(run, baseline))
    found = [select(run, run.candidate(2, metrics={"size": size})) for size in (0, 2, 3)]
    assert found == ["constraint", "kept", "constraint"]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ({"pay.card": 1, "pay.cash": 1}, "kept"),
        ({"pay.card": 1, "pay.cash": 0}, "must_pass"),
        ({}, "must_pass"),
    ],
)
def test_the_cases_in_must_pass_have_to_be_reported_and_pass(cases, expected):
    run = Run(selection=GREEDY | {"must_pass": ["pay.*"]}).baseline(Scored(1, {"pay.card": 0, "pay.cash": 1}))
    assert select(run, run.candidate(Scored(2, cases))) == expected


@pytest.mark.parametrize("name", ["missing", "graded"])
def test_must_pass_can_name_only_cases_that_pass_or_fail(name):
    run = Run(selection={"must_pass": [name]})
    decision = selection.select(run.state, run.candidate(Scored(1, {"graded": 0.5})), 0, run.cases)
    assert (decision.verdict, decision.reason) == ("failed", "must_pass") and name in decision.detail


@pytest.mark.parametrize(
    ("limits", "cases", "expected"),
    [
        ({"max_case_loss": "2%"}, {"a": 98, "b": 100}, "kept"),
        ({"max_case_loss": "2%"}, {"a": 97, "b": 100}, "case_loss"),
        ({"max_case_loss": "2%"}, {"a": 100}, "case_loss"),
        ({"max_regressions": 1}, {"a": 50, "b": 100}, "kept"),
        ({"max_regressions": 1}, {"a": 99, "b": 99}, "case_loss"),
    ],
)
def test_losses_in_single_cases(limits, cases, expected):
    old, new = Scored(1, {"a": 100, "b": 100}), Scored(2, cases)
    run = Run(selection=GREEDY | limits).baseline(old)
    assert select(run, run.candidate(new), by_attempt(old, new)) == expected


def test_a_loss_that_fresh_pairs_do_not_show_is_forgiven():
    usual = Scored(1, {"a": 100})
    run = Run(selection=GREEDY | {"max_regressions": 0}).baseline(usual)
    attempt = run.candidate(Scored(2, {"a": 50}))
    assert (
        select(run, attempt, by_attempt(usual, Scored(2, {"a": 100}))) == "kept" and run.count("cases") == 2
    )


@pytest.mark.parametrize(
    ("stage", "score", "reason"),
    [
        ({"threshold": 20}, 20, None),
        ({"threshold": 20}, 19, "stage"),
        ({"within": "10%"}, 9, None),
        ({"within": "10%"}, 8.9, "stage"),
        ({}, None, "crash"),
    ],
)
def test_a_stage_stops_a_candidate_but_the_baseline_only_has_to_score(stage, score, reason):
    def staged(attempt, score):
        wanted = selection.next_stage(run.state, attempt)
        run.add(
            events.Staged(
                attempt.number, wanted.name, attempt.tree, wanted.seed, score, None if score else "crash"
            )
        )
        return selection.next_stage(run.state, attempt)

    run = Run(evaluator={"stages": [{"name": "quick"} | stage]})
    baseline = run.propose()
    assert staged(baseline, 10) is None
    run.decide(baseline, select(run, baseline, lambda _: 1))
    attempt = run.propose()
    decision = staged(attempt, score)
    assert (decision and decision.reason) == reason
    assert attempt.stages["quick"].seed == baseline.stages["quick"].seed
