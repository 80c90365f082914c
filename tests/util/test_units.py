import pytest

from autoresearch.util.units import show_score, show_seconds


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [
        (0, "0s"), (4e-10, "0.4 ns"), (4e-7, "400 ns"), (9.999e-7, "1 µs"), (1.234e-5, "12.3 µs"), (0.001, "1 ms"),
        (0.35, "350 ms"), (0.9999, "1s"), (12.34, "12.3s"), (90, "1m30s"), (5400, "1h30m"),
    ],
)  # fmt: skip
def test_a_duration_has_a_fitting_unit(seconds, shown):
    assert show_seconds(seconds) == shown


@pytest.mark.parametrize(
    ("score", "shown"),
    [
        (None, "-"), (0.0, "0"), (4e-7, "0.0000004"), (-1.2345678e-5, "-0.0000123457"), (9.9999999e-5, "0.0001"),
        (0.25, "0.25"), (1234567.8, "1234568"), (3e-30, "3e-30"), (float("inf"), "inf"),
    ],
)  # fmt: skip
def test_a_score_has_an_exponent_only_if_it_is_extreme(score, shown):
    assert show_score(score) == shown
