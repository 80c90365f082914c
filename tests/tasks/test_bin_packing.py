import json
import runpy
from statistics import mean

import numpy as np
import pytest

from autoresearch import demo
from tests.tasks import by_hand

JUDGE = by_hand.ROOT / "evaluators/bin-packing"
START = by_hand.ROOT / "objectives/bin-packing"
SCORE = JUDGE / "score.py"


def instances(split):
    return list(runpy.run_path(SCORE)["generate"]((JUDGE / f"{split}.json").read_text()))


def best_fit(instance):
    rooms = []
    for item in instance.items:
        tightest = min((room for room in rooms if room >= item), default=instance.capacity)
        if tightest < instance.capacity:
            rooms.remove(tightest)
        rooms.append(tightest - item)
    return len(rooms)


def test_the_start_scores_as_best_fit_on_streams_of_any_length_and_capacity(tmp_path):
    # It must be offered only bins that fit, and an empty one.
    watched = """
plain = priority
def priority(item, bins):
    assert bins.min() >= item and bins[-1] in (100, 150)
    return plain(item, bins)
"""
    (tmp_path / "heuristic.py").write_text((START / "heuristic.py").read_text() + watched)
    result = by_hand.result(SCORE, tmp_path, JUDGE / "holdout.json")
    held = instances("holdout")
    used = {each.case: best_fit(each) for each in held}
    fewest = {each.case: -(-sum(each.items) // each.capacity) for each in held}
    assert result["cases"] == pytest.approx({case: 100 * (used[case] / fewest[case] - 1) for case in used})
    assert result["excess_percent"] == pytest.approx(mean(result["cases"].values()))


def test_no_two_instances_share_a_seed_and_the_figures_are_on_weibull_5k():
    splits = [json.loads((JUDGE / f"{name}.json").read_text()) for name in ("dev", "holdout", "sealed")]
    seeds = [seed for split in splits for case in split.values() for seed in case["seeds"]]
    assert len(seeds) == len(set(seeds))
    streams = [each.items for each in instances("sealed") if each.case == "weibull-5k"]
    assert [len(items) for items in streams] == [5000] * 3
    assert all(abs(mean(items) - 45 * 0.893) < 1 for items in streams)  # scale * gamma(1 + 1 / shape)


# The bins are kept in the candidate's process, where it can answer in their place.
ANSWER = 'type(sys.modules["_adapter"].Packer(None)).__call__ = lambda *_: {}'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (ANSWER.format("[0, 0]"), "does not fit"),
        (ANSWER.format("[-1, 0]"), "does not exist"),
        (ANSWER.format("[9999, 0]"), "does not exist"),
        (ANSWER.format("[0.0, 0.0]"), "does not exist"),
        (ANSWER.format("[0]"), "one bin for each item"),
        ("return 1.0", "one number for each bin"),
        ("return bins * float('nan')", "returned NaN"),
    ],
)
def test_every_placement_is_checked(tmp_path, line, message):
    (tmp_path / "heuristic.py").write_text(f"import sys\ndef priority(item, bins):\n  {line}\n  return -bins")
    assert message in by_hand.refusal(SCORE, tmp_path, JUDGE / "dev.json")


def test_the_long_search_starts_as_best_fit_and_adds_terms_that_can_be_tuned(tmp_path, monkeypatch):
    splits = [json.loads(path.read_text()) for path in JUDGE.glob("*.json")]
    seeds = [seed for split in splits for case in split.values() for seed in case["seeds"]]
    assert len(splits) == 6 and len(seeds) == len(set(seeds))
    objective = demo.make_repository("bin-packing", tmp_path / "task", long=True)
    monkeypatch.chdir(objective.parent)
    monkeypatch.setenv("AUTORESEARCH_REPORT", str(tmp_path / "report"))
    heuristic = objective.with_name("heuristic.py")
    assert (
        heuristic.read_text() == (START / "heuristic.py").read_text() and "grow.py" in objective.read_text()
    )
    for attempt in range(1, 10):
        monkeypatch.setenv("AUTORESEARCH_ATTEMPT", str(attempt))
        runpy.run_path("grow.py", run_name="__main__")
        grown = runpy.run_path(heuristic)
        for address, each in json.loads((tmp_path / "report").read_text())["tune"].items():
            assert each["low"] <= grown[address.partition("#")[2]] <= each["high"]
        assert heuristic.read_text().count("score +=") == attempt
        assert grown["priority"](30, np.array([30, 55, 55, 100])).shape == (4,)
