"""Which points the tuner draws, with a run's view made by hand."""

import statistics
from types import SimpleNamespace

import pytest

from autoresearch.config import objective
from autoresearch.proposers.run_view import Past
from autoresearch.proposers.space import Dimension
from autoresearch.proposers.tune import Tune

THREE = {"low": 1, "high": 3}


def source(point):
    return "".join(f"{name} = {value!r}\n" for name, value in point.items()).encode()


def search(ranges, start, most, score=lambda point: 0, seed=0, in_flight=0, **strategy):
    """The points in the order of their draws. The latest `in_flight` of them have no verdict yet."""
    parameters = {f"m.py#{name}": each for name, each in ranges.items()}
    tuner = Tune(objective.Proposer(parameters=parameters, **strategy))
    points, past = [start], [Past(0, "baseline", None, score(start), [], {})]
    while len(points) <= most:
        decided = past[: max(len(past) - in_flight, 1)]
        best = min(decided, key=lambda each: each.score).number
        run = SimpleNamespace(
            past=decided,
            pending=[each.parameters for each in past[len(decided) :]],
            parent=best,
            best=None,
            direction="minimize",
            find=past.__getitem__,
            handed={},
            read_at=lambda number, path: source(start),
        )
        current = {f"m.py#{name}": value for name, value in points[best].items()}
        assignment = SimpleNamespace(run=run, seed=1000 * seed + 40 * len(points))
        drawn = tuner._draw(assignment, tuner.settings.parameters, current)
        if drawn is None:
            break
        points.append({name: drawn[f"m.py#{name}"] for name in ranges})
        past.append(Past(len(past), "rejected", "not_better", score(points[-1]), [], drawn, best, drawn=True))
    return points[1:]


@pytest.mark.parametrize(
    ("values", "start", "expected"),
    [
        (THREE, 2, [1, 3]),
        (THREE, 7, [1, 2, 3]),
        ({"low": 1, "high": 8, "step": 3}, 2, [1, 4, 7]),
        ({"low": 1, "high": 3, "step": 1}, 2.0, [1.0, 3.0]),
        ({"low": -0.3, "high": 0.3, "step": 0.1}, 0.0, [-0.3, -0.2, -0.1, 0.1, 0.2, 0.3]),
        ({"low": 0, "high": 1, "step": 0.4}, 0.4, [0.0, 0.8]),
        ({"low": 1, "high": 40, "log": True}, 1, range(2, 41)),
        ({"choices": [True, 1, 0, False]}, 1, [True, 0, False]),
        ({"choices": ["a", "a", "a", "b"]}, "a", ["b"]),
        ({"choices": [5, 5]}, 5, []),
    ],
)
@pytest.mark.filterwarnings("ignore:The distribution is specified")  # as the tuner does
def test_each_value_is_drawn_once(values, start, expected):
    drawn = search({"A": values}, {"A": start}, 99, sampler="random")
    assert sorted(repr(each["A"]) for each in drawn) == sorted(map(repr, expected))


@pytest.mark.parametrize("in_flight", [0, 3])
def test_the_model_draws_each_point_of_a_grid_once(in_flight):
    ranges = {"A": THREE, "B": THREE, "C": {"choices": ["x", "y"]}}
    drawn = search(ranges, {"A": 2, "B": 2, "C": "x"}, 99, lambda p: p["A"] + p["B"], in_flight=in_flight)
    assert len(drawn) == len({source(each) for each in drawn}) == 17


def test_with_one_change_at_a_time_it_ends_at_a_point_that_none_improves():
    drawn = search({"A": THREE, "B": THREE}, {"A": 1, "B": 1}, 99, lambda p: p["A"] + p["B"], changes=1)
    assert sorted((each["A"], each["B"]) for each in drawn) == [(1, 2), (1, 3), (2, 1), (3, 1)]


@pytest.mark.parametrize("last", [{"low": 0, "high": 10**12}, {"low": 0.0, "high": 1e12}])
def test_it_learns_in_a_vast_space(last):
    def score(point):
        return abs(point["A"] - 20) / 100 + (point["B"] != "y") + point["C"] / 1e12

    ranges = {"A": {"low": 0, "high": 100}, "B": {"choices": list("xyz")}, "C": last}
    scores = [score(each) for each in search(ranges, {"A": 90, "B": "x", "C": 10**12}, 40, score)]
    assert len(scores) == 40 and statistics.mean(scores[-15:]) < 0.75  # random draws average 1.5


@pytest.mark.parametrize(
    ("settings", "start", "drawn", "expected"),
    [
        ({"low": 0.0, "high": 10.0}, 2.0, 10.0, 4.0),
        ({"low": 0.0, "high": 10.0}, -99.0, 8.0, 2.0),
        ({"low": 1.0, "high": 1e4, "log": True}, 1.0, 1e4, 10.0),
        ({"low": 1, "high": 20, "step": 3}, 1, 19, 7),
        ({"low": 0.0, "high": 1.1, "step": 0.4}, 1.1, 0.8, 0.8),
        ({"choices": [1, 9]}, 1, 9, 9),
    ],
)
def test_a_value_near_another_stays_in_the_range_and_on_its_steps(settings, start, drawn, expected):
    dimension = Dimension(objective.Parameter(**settings), isinstance(start, int))
    assert repr(dimension.toward(start, drawn, 0.25)) == repr(expected)
