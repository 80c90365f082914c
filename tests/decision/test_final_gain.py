import random

import pytest

from autoresearch.decision import final_gain
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.record import events
from autoresearch.record.events import GainMeasured
from tests.decision.states import GREEDY, HOLDOUT, Run, by_attempt, passing


def kept(old, new, **settings):
    run = Run(**settings).baseline(old)
    run.keep(new)
    return run


def on_dev(run, evaluate, elapsed=0):
    return run.answer(lambda: final_gain.on_dev(run.state, run.state.best, elapsed, run.cases), evaluate)


def on_holdout(run, evaluate):
    dev_gain = GainMeasured(run.state.best.number, 1, 1, 1, 2)
    return run.answer(lambda: final_gain.on_holdout(run.state, run.state.best, 0, run, dev_gain), evaluate)


def shares(*shares):
    return lambda wanted: passing(shares[wanted.attempt], wanted.split)


@pytest.mark.parametrize(("selection", "pairs"), [({}, 2), (GREEDY, 4)])
def test_a_steady_score_needs_few_pairs(selection, pairs):
    gain = on_dev(kept(10, 13, selection=selection), by_attempt(10, 13))
    assert (gain.low, gain.estimate, gain.high, gain.pairs, gain.best, gain.baseline) == (
        3,
        3,
        3,
        pairs,
        13,
        10,
    )


def test_the_lucky_score_that_got_it_kept_plays_no_part():
    chance = random.Random(0)
    gain = on_dev(kept(10, 100), lambda wanted: chance.gauss(10 + 3 * wanted.attempt, 1))
    assert 0 < gain.low < 3 < gain.high < 6 and gain.pairs == 10 and not gain.seed_matters


def test_a_score_that_repeats_on_its_seed_shows_that_the_seed_matters():
    assert on_dev(
        kept(10, 13), lambda wanted: random.Random(wanted.seed + wanted.attempt).random()
    ).seed_matters


def test_a_spent_budget_still_gets_two_pairs():
    chance = random.Random(0)
    assert on_dev(kept(10, 13, budget={"time": 1000}), lambda _: chance.random(), elapsed=1000).pairs == 2


def test_crashes_of_the_best_are_counted_and_too_many_leave_no_gain():
    gain = on_dev(kept(10, 13), lambda wanted: (10, 13 if wanted.index else None)[wanted.attempt])
    assert (gain.failures, gain.pairs) == (1, 2)
    assert on_dev(kept(10, 13), by_attempt(10, None)) is None


def test_the_gain_on_the_holdout_rests_on_its_reserved_cases():
    gain = on_holdout(kept(passing(0.3), passing(0.9), start=HOLDOUT), shares(0.3, 0.6))
    assert (gain.split, gain.basis) == ("holdout", "cases") and 0 < gain.low < 0.3 < gain.high
    assert 100 < gain.size == sum(gain.cases.values()) < 140


def test_each_later_look_at_the_holdout_has_a_wider_interval():
    run = kept(passing(0.3), passing(0.8), start=HOLDOUT)
    first = run.add(on_holdout(run, shares(0.3, 0.6)))
    run.keep(passing(0.9))
    second = on_holdout(run, shares(0.3, 0.6, 0.6))
    assert second.low < first.low < first.high < second.high


def test_a_holdout_with_devs_own_cases_gives_no_interval_and_shows_no_scores():
    dev = passing(0.3), passing(0.9)
    gain = on_holdout(kept(*dev, start=HOLDOUT), by_attempt(*dev))
    assert (gain.basis, gain.low, gain.best, gain.baseline) == ("dev", None, None, None)


def test_without_cases_the_holdouts_file_is_measured_in_parts():
    run, chance = kept(10, 13, start=HOLDOUT | {"rows": {"holdout": 400}}), random.Random(0)
    gain = on_holdout(run, lambda wanted: chance.gauss(10 + 3 * wanted.attempt, 1))
    assert (gain.basis, gain.size) == ("parts", 10) and 0 < gain.low < 3 < gain.high
    assert {each.part for each in run.requests[2:]} == {f"{n}/10" for n in range(1, 11)}


def test_an_exact_score_needs_no_gain_on_a_holdout_that_cannot_be_divided():
    assert on_holdout(kept(10, 13, evaluator={"exact": True}, start=HOLDOUT), by_attempt(10, 13)) is None


def test_the_headline_is_the_gain_that_the_search_had_least_to_do_with():
    run = kept(passing(0.3), passing(0.9), start=HOLDOUT | {"held_out": {"holdout": "a", "sealed": "b"}})

    def headline():
        claim = final_gain.headline(run.state, run)
        return claim and (claim.measured.split, claim.proven)

    assert headline() is None
    run.add(on_dev(run, shares(0.3, 0.9)))
    assert headline() == ("dev", False)
    run.add(on_holdout(run, shares(0.3, 0.6)))
    assert headline() == ("holdout", True)
    run.add(events.Unsealed(1))
    for attempt, share in enumerate((0.3, 0.2)):
        assert headline() == ("holdout", True)
        run.measure(MeasurementRequest(attempt, "sealed", 1, 0, 0, "sealed"), passing(share, "sealed"))
    assert headline() == ("sealed", False)  # though no gain was recorded there
    assert final_gain.on_sealed(run.state, run.state.best, run).high < 0


def test_a_crash_on_dev_is_not_excused_by_the_holdout():
    run = kept(passing(0.3), passing(0.9), start=HOLDOUT)
    run.add(on_holdout(run, shares(0.3, 0.6)))
    run.add(GainMeasured(1, 0.6, 0.6, 0.6, 2, failures=1))
    claim = final_gain.headline(run.state, run)
    assert claim.bounds[0] > 0 and not claim.proven


@pytest.mark.parametrize(
    ("exact", "verdict", "reason", "gain", "expected"),
    [
        (True, "kept", None, 1, "better"),
        (False, "kept", None, 1, "not_better"),
        (True, "rejected", "below_min_gain", 1, "not_better"),
        (False, "rejected", "not_better", -1, "worse"),
        (True, "rejected", "constraint", 1, "worse"),
    ],
)
def test_a_comparison_is_better_only_if_it_is_kept_and_proven(exact, verdict, reason, gain, expected):
    run = Run(evaluator={"exact": exact}).baseline(10)
    run.decide(run.candidate(10 + gain), verdict, reason)
    run.add(GainMeasured(1, gain, gain, gain, 2))
    assert final_gain.comparison(run.state, run) == expected
