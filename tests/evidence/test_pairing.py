"""Comparing two generations task by task."""

import itertools
import random

import pytest

import pairing_trial
from autoresearch.evidence import pairing
from autoresearch.evidence.summary import summarize
from autoresearch.views import evidence_text
from tests.evidence.test_summary import work


def generation(name, solved, tasks, trials=1):
    return [
        each
        for task in tasks
        for each in work(trials, "success" if task in solved else "task_failure", task=task, harness=name)
    ]


def difference(*records):
    return summarize([each for group in records for each in group])["comparisons"][0]["difference"]


def test_nine_fixed_and_none_broken_is_better():
    old, new = generation("old", range(20), range(60)), generation("new", range(29), range(60))
    found = difference(old, new)
    assert (found["finding"], difference(new, old)["finding"]) == ("better", "worse")
    assert found["paired"] == pytest.approx(
        {"tasks": 60, "fixed": 9, "broken": 0, "left_out": 0, "p_value": 2**-8}
    )
    assert 0 < found["low"] < found["estimate"] == pytest.approx(9 / 60)


@pytest.mark.parametrize("new_tasks", [range(8), range(100, 108)])
def test_a_task_counts_once_however_often_it_was_tried(new_tasks):
    found = difference(generation("old", [], range(8), 30), generation("new", new_tasks[:2], new_tasks, 30))
    assert found["finding"] == "unclear" and found["low"] <= 0


def test_easy_tasks_that_only_one_generation_had_are_left_out():
    found = summarize(generation("old", [], range(10)) + generation("new", range(10, 50), range(50)))
    change = found["comparisons"][0]["difference"]
    assert (change["finding"], change["estimate"], change["paired"]["left_out"]) == ("unclear", 0, 40)
    assert "40 tasks" in evidence_text.summary(found)


def test_the_p_value_is_exact():
    from scipy.stats import binomtest

    for fixed, broken in [(1, 0), (5, 0), (6, 0), (3, 3), (4, 14), (130, 100)]:
        changes = [1] * fixed + [-1] * broken + [0] * 7
        assert pairing.p_value(changes) == pytest.approx(binomtest(fixed, fixed + broken).pvalue)
    fifths = [1, 1, 2, -1, 5, 3, -2, 3, 4]
    sums = [abs(sum(each)) for each in itertools.product(*((each, -each) for each in fifths))]
    share = sum(each >= sum(fifths) for each in sums) / len(sums)
    assert pairing.p_value([each / 5 for each in fifths]) == pytest.approx(share)


def test_more_trials_on_one_side_do_not_look_like_a_change():
    rng, case = random.Random(0), pairing_trial.CASES["1 trial against 5, easy tasks"]
    assert sum(pairing_trial.simulate(case, rng)["finding"] != "unclear" for _ in range(40)) <= 4
