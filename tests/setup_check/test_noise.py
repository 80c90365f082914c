"""What `check` concludes from the baseline's scores and the budget."""

import pytest

from autoresearch.config.objective import Budget
from autoresearch.setup_check.noise import BaselineScores, budget_finding


@pytest.mark.parametrize(
    ("limits", "level", "named"),
    [
        ({"cost": 5}, "ok", "not known"),
        ({"tokens": 1000}, "ok", "not known"),
        ({"attempts": 4}, "ok", "4 attempts will take about 50s"),
        ({"attempts": 4, "time": 3600}, "ok", "4 attempts will take about 50s"),
        ({"attempts": 40, "time": 60}, "ok", "at most 5 attempts"),
        ({"cost": 5, "time": 60}, "ok", "at most 5 attempts"),
        ({"time": 15}, "problem", "at most 0 attempts"),
    ],
)
def test_any_kind_of_budget_gets_a_finding(limits, level, named):
    finding = budget_finding(Budget(**limits), 10)
    assert (finding.topic, finding.level) == ("budget", level) and named in finding.message


@pytest.mark.parametrize(
    ("same_seed", "score", "ruled_out"),
    [([9, 9], 9, False), ([9, 9], 9.001, True), ([9], 11, False), ([9], 13, True), ([8, 10], 16, False)],
)
def test_a_score_is_ruled_out_only_well_beyond_the_noise(same_seed, score, ruled_out):
    assert BaselineScores(same_seed, [1], 1).rules_out(score) == ruled_out


def test_the_seed_matters_only_if_its_effect_shows_above_the_noise():
    assert BaselineScores([10, 10.1], [1], 1, other_seeds=[12, 8]).follows_seed
    assert not BaselineScores([10, 11], [1], 1, other_seeds=[12, 9]).follows_seed
    assert not BaselineScores([10], [1], 1, other_seeds=[12, 8]).follows_seed
