import pytest

from autoresearch.meta import battery
from tests.decision.states import Run


@pytest.mark.parametrize(
    "direction, bound, baseline, winner, scale, share",
    [
        ("minimize", 0, 4, 1, None, 0.75),
        ("minimize", None, 4e9, 1e9, None, 0.75),
        ("minimize", 0, 1, 4, None, -0.75),
        ("maximize", 1, 0.6, 0.7, None, 0.25),
        ("maximize", 100, 60, 70, None, 0.25),
        ("maximize", 1, 1, 1, None, 0),
        ("maximize", None, 10, 1000, None, 0.99),
        ("maximize", None, -2, -1, None, 0.5),
        ("maximize", None, -1, 1, None, 1),
        ("maximize", None, 0, 0, None, 0),
        ("minimize", None, 1000.5, 1000.4, 0.5, 0.2),
        ("minimize", None, 1, 9, 0.5, -1),
    ],
)
def test_a_gain_becomes_a_share_that_no_unit_changes(direction, bound, baseline, winner, scale, share):
    state = Run(evaluator={"direction": direction, "bound": bound}).state
    assert battery.share(state, winner, baseline, scale) == pytest.approx(share)


def test_one_lucky_seed_moves_nothing_and_each_task_counts_alike():
    shares = [("a", 0.1), ("a", 1.0), ("a", 0.1), ("b", 0.0), ("b", 0.5), ("b", 0.6)]
    assert battery.by_task(shares) == {"a": 0.1, "b": 0.5}
    assert battery.aggregate(shares) == pytest.approx(0.3)
