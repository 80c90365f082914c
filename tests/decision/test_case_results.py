"""The interval on a sample of cases, and short versions of scripts/simulate_proof.py."""

import math
import random
import statistics

import pytest

import simulate_proof as study
from autoresearch.datasets import parts
from autoresearch.decision import case_results
from autoresearch.decision.case_results import Average, ByCase, Scored
from simulate_proof import Task

CASES = {"a": 1.0, "b": 1.0, "c": 0.0}


@pytest.mark.parametrize(
    ("score", "cases", "average"),
    [
        (2 / 3, CASES, Average(1)),
        (0.67, CASES, Average(1)),
        (66.7, CASES, Average(100)),
        (2, CASES, Average(3)),
        (0.333, CASES, Average(-1, 1)),
        (1, CASES, Average(-3, 3)),
        (4, {"a": 2, "b": 8}, Average(1, geometric=True)),
        (0.8, CASES, None),
        (0.6701, CASES, None),
        (0.5, {}, None),
    ],
)
def test_how_a_score_follows_from_its_cases(score, cases, average):
    assert case_results.average_of([Scored(score, cases)]) == average


def compared(*rounds, minimize=False):
    """Each round has the values of the newer tree and of the older."""
    pairs = [
        tuple(
            Scored(statistics.fmean(side), {f"q{n}": each for n, each in enumerate(side)}) for side in sides
        )
        for sides in rounds
    ]
    return ByCase(pairs, parts.groups(pairs[0][0].cases), Average(1), minimize)


def test_the_interval_is_bonett_and_prices_interval_for_paired_proportions():
    outcomes = [(1, 0)] * 30 + [(0, 1)] * 10 + [(1, 1)] * 160
    random.Random(3).shuffle(outcomes)
    found = compared(tuple(zip(*outcomes, strict=True))).estimate()
    wins, losses = 31 / 202, 11 / 202
    assert (found.mean, found.centre) == pytest.approx((0.1, wins - losses))
    assert found.error == pytest.approx(math.sqrt((wins + losses - (wins - losses) ** 2) / 202), rel=0.05)


@pytest.mark.parametrize(("new", "old"), [(1, 1), (1, 0), (0.4, 0.3)])
def test_cases_that_all_agree_still_give_an_interval_with_a_width(new, old):
    low, high = compared(([new] * 30, [old] * 30)).estimate().bounds(0.05)
    assert low < new - old <= high and high - low > 0.01


def test_luck_that_all_the_cases_of_an_evaluation_share_widens_it():
    chance = random.Random(0)

    def rounds(shared):
        return [([chance.gauss(luck * shared, 1) for _ in range(500)], [0] * 500) for luck in (-1, 0, 1, 0)]

    assert compared(*rounds(1)).estimate().error > 10 * compared(*rounds(0)).estimate().error


def test_a_family_stays_on_one_side_and_a_few_categories_are_no_families():
    gate, reserved = parts.divide([f"t{family}/{n}" for family in range(40) for n in range(5)])
    assert {len(group) for group in gate + reserved} == {5} and len(gate) < len(reserved)
    gate, reserved = parts.divide([f"{kind}/{n}" for kind in ("math", "code") for n in range(50)])
    assert {len(group) for group in gate + reserved} == {1}
    assert parts.divide(["a", "b", "c"]) is None


@pytest.mark.parametrize(
    "task",
    [
        Task(50, 20),
        Task(100, 40),
        Task(50, 20, noisy=True),
        Task(400, 20, family=10),
        Task(200, 20, reports=False),
    ],
    ids=str,
)
@pytest.mark.slow
def test_no_gain_is_seldom_proven_and_the_interval_holds_the_truth(task):
    found = study.rates(task, 60)
    assert found.proven <= 5 and found.covered >= 90


@pytest.mark.slow
def test_fifteen_points_on_400_held_out_cases_are_proven():
    found = study.rates(Task(400, 20, gain=0.15), 60)
    assert found.proven >= 80 and found.covered >= 90


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.slow
def test_without_a_holdout_fixed_cases_prove_nothing(noisy):
    found = study.rates(Task(100, 10, gain=0.3, noisy=noisy, holdout=False), 10)
    assert found.fifth_kept == 100 and found.proven == 0


@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.slow
def test_the_gate_rejects_a_memoriser_and_passes_a_real_gain(reports):
    assert study.rates(Task(100, 5, memorised=1, churn=0, reports=reports), 30).fifth_kept == 0
    assert study.rates(Task(400, 5, gain=0.15, reports=reports), 30).fifth_kept >= 90
