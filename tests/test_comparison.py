"""The pure parts of scripts/comparison.py. The runs here are invented, to check the arithmetic."""

import math
from collections import Counter
from itertools import islice
from xml.etree import ElementTree

import pytest

import comparison_page
from comparison import schedule
from comparison_page import END, START, Run
from comparison_tasks import ANCHOR, PROGRAM, TASKS, Circles, Classifier, Effect, Timing, reply
from comparison_tools import apply


def edited(task, kind):
    """The initial program with each of the first 30 edits that is of this kind."""
    source = task.files()[PROGRAM]
    for effect, line in islice(zip(task.effects(), task.lines(), strict=False), 30):
        source = apply(reply(line), source) if effect.kind == kind else source
    return source


def evaluate(task, source, folder):
    for name, text in (task.files() | {PROGRAM: source}).items():
        (folder / name).write_text(text)
    evaluator = {"__file__": str(folder / "evaluator.py")}
    exec(task.files()["evaluator.py"], evaluator)
    return evaluator["evaluate"](str(folder / PROGRAM))


@pytest.mark.parametrize("kind", TASKS.values())
def test_edits_do_what_their_kind_says(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(Classifier, "FRESH", 20_000)
    task = kind(100)
    gain, nothing, harm = (task.true_gain(edited(task, each)) for each in ("gain", "no-op", "harm"))
    assert min(gain, -harm) > 3 * abs(nothing)
    assert edited(task, "gain").count(ANCHOR) == 1
    broken = edited(task, "crash")
    crashed = evaluate(task, broken, tmp_path)
    assert crashed["combined_score"] == 0 and "broken" in crashed["error"]
    fixed = apply(reply(f"CHANGES[31] = {task.change(Effect('no-op', 0))}"), broken)
    assert evaluate(task, fixed, tmp_path)["combined_score"] > 0


def test_a_seed_decides_the_stream():
    first, again, other = (list(islice(Timing(seed).lines(), 20)) for seed in (100, 100, 101))
    assert first == again != other


def test_the_classifiers_truth_agrees_with_its_formula_and_its_evaluator(tmp_path):
    task, program = Classifier(100), {}
    source = edited(task, "gain")
    exec(source, program)
    weights, shifts = program["WEIGHTS"], task.shifts()
    margin = sum(weight * shifts[n] for n, weight in weights.items()) / math.hypot(*weights.values())
    truth = task.truth(program)
    assert truth == pytest.approx(0.5 + math.erf(margin / math.sqrt(2)) / 2, abs=0.003)
    assert evaluate(task, source, tmp_path)["combined_score"] == pytest.approx(truth, abs=0.07)


@pytest.mark.parametrize("last, total", [((0.75, 0.75, 0.25), 1.8125), ((0.75, 0.75, 0.25 + 1e-12), 0)])
def test_the_true_packing_has_no_tolerance(last, total):
    circles = [((n % 8 + 0.5) / 8, (n // 8 + 0.5) / 8, 1 / 16) for n in range(25)]
    assert Circles(0).truth({"pack": lambda: [*circles, last]}) == total
    assert Circles(0).truth({"pack": lambda: [*circles, (0.1875 - 1e-12, 0.4375, 1 / 16)]}) == 0


def test_each_tool_goes_first_equally_often():
    turns = schedule(["timing"], range(6))
    assert len(set(turns)) == 18
    assert set(Counter(each.tool for each in turns[::3]).values()) == {2}


def test_the_page_shows_a_loss_a_false_proof_and_a_missed_interval(tmp_path):
    def run(seed, tool, true, claimed, low=None, high=None, proven=None):
        return Run("classifier", seed, tool, 45, 1, "abc", 44, 30, 3, true, claimed, low, high, proven, 1)

    runs = [
        run(1, "OpenEvolve", 0.04, 0.08),
        run(2, "OpenEvolve", 0.02, 0.04),
        run(2, "autoresearch", -0.01, 0.02, 0.01, 0.03, True),
        run(1, "autoresearch", 0.03, 0.03, -0.01, 0.07, False),
        run(3, "autoresearch", 0.01, None, proven=False),
    ]
    (tmp_path / "comparison.md").write_text(f"Before\n{START}\nstale\n{END}\nAfter\n")
    comparison_page.write(runs, tmp_path)
    page = (tmp_path / "comparison.md").read_text()
    assert page.startswith("Before\n") and page.endswith("\nAfter\n") and "stale" not in page
    assert "| OpenEvolve | 6.0 ± 2.8 | 3.0 ± 1.4 | 3.0 ± 1.4 |" in page
    assert "| autoresearch | 2.5 ± 0.7 (2 of 3 runs) | 1.0 ± 2.0 | 1.5 ± 2.1 |" in page
    assert "| autoresearch | OpenEvolve | -2.0 (-14.7 to +10.7) | 0 | 2 |" in page
    assert "| autoresearch | 3 of 9 | 1 of 3 | 1 | 1 of 2 | 5.0 ± 4.2 |" in page
    shapes = list(ElementTree.parse(tmp_path / "comparison.svg").getroot())
    claimed, true = (float(each.get("width")) for each in [s for s in shapes if s.get("height") == "13"][:2])
    assert claimed == pytest.approx(2 * true, rel=0.01)
