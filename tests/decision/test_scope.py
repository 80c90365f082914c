from typing import get_args

import pytest

from autoresearch.config import timing
from autoresearch.decision import scope
from autoresearch.decision.scope import Claim, Evidence, Scope
from autoresearch.record.events import GainMeasured
from tests.decision.states import HOLDOUT, Run

VARIES = Evidence(varies=True, is_time=False, has_cases=False, cases_drawn_again=False)


@pytest.mark.parametrize(
    ("settings", "seen", "expected"),
    [
        ({}, {}, Scope("repeats")),
        ({}, {"varies": False}, Scope("searched", "constant")),
        ({"evaluator": {"exact": True}}, {"varies": False}, Scope("exact")),
        ({}, {"has_cases": True}, Scope("searched", "fixed_cases")),
        ({}, {"has_cases": True, "is_time": True}, Scope("repeats")),
        ({}, {"has_cases": True, "cases_drawn_again": True}, Scope("repeats")),
        ({"start": HOLDOUT}, {}, Scope("searched", "fixed_cases")),
        ({"start": {"fixed_seed": "a.py:1"}}, {}, Scope("searched", "fixed_seed")),
        ({"start": {"battery": {"tasks": []}}}, {}, Scope("searched", "fixed_tasks")),
    ],
)
def test_what_a_gain_on_dev_rests_on(settings, seen, expected):
    assert scope.expected(Run(**settings).state, VARIES._replace(**seen)) == expected


@pytest.mark.parametrize(("scores", "obstacle"), [((12, 12), "lucky_draw"), ((13, 11), None)])
def test_a_best_that_ignores_the_seed_may_be_one_lucky_draw(scores, obstacle):
    run = Run().baseline(10, 11, 9, 10.5, 9.5)
    attempt = run.candidate(12)
    run.repeat(attempt, *scores)
    run.decide(attempt, "kept")
    assert scope.of_best(run.state).obstacle == obstacle


@pytest.mark.parametrize(
    ("split", "basis", "low", "expected"),
    [
        ("holdout", "cases", 0.5, Scope("held_out")),
        ("sealed", "parts", 0.5, Scope("held_out")),
        ("holdout", "whole", 0.5, Scope("searched", "undivided")),
        ("sealed", "whole", 0.5, Scope("held_out", "no_interval")),
        ("holdout", "dev", None, Scope("searched", "same_data")),
        ("holdout", "size", None, Scope("searched", "small_parts")),
    ],
)
def test_what_a_held_out_gain_rests_on(split, basis, low, expected):
    run = Run(start=HOLDOUT).baseline(10)
    run.keep(11)
    dev, held_out = GainMeasured(1, 1, 1, 1, 2), GainMeasured(1, 2, low, 3, 2, split=split, basis=basis)
    assert scope.claim(run.state, held_out, dev) == Claim(dev if basis == "size" else held_out, expected)


@pytest.mark.parametrize(
    ("rests_on", "low", "failures", "bounds", "proven"),
    [
        (Scope("repeats"), 1, 0, (1, 3), True),
        (Scope("repeats"), 0, 0, (0, 3), False),
        (Scope("repeats"), 1, 1, (1, 3), False),
        (Scope("searched", "fixed_cases"), 1, 0, None, False),
        (Scope("exact"), None, 0, (2, 2), True),
    ],
)
def test_a_gain_is_proven_by_an_interval_above_zero(rests_on, low, failures, bounds, proven):
    claim = Claim(GainMeasured(1, 2, low, 3, 2, failures=failures), rests_on)
    assert (claim.bounds, claim.proven) == (bounds, proven)


def test_every_obstacle_is_explained():
    state = Run(start={"fixed_seed": "a.py:1"}).state
    assert all(all(scope.explain(state, each)) for each in get_args(scope.Obstacle))
    assert "a.py:1" in scope.explain(state, "fixed_seed")[0]


@pytest.mark.parametrize(
    ("metric", "unit", "is_time"),
    [
        *((name, "", True) for name in ("seconds", "runtime", "p99_ms", "wallTime", "tokens_per_second")),
        ("parse", "ms", True),
        *((name, "", False) for name in ("sentiment", "val_bpb", "time_series_mse", "items", "score")),
    ],
)
def test_what_is_a_timing(metric, unit, is_time):
    assert timing.is_likely(metric, unit) == is_time
