import itertools
import runpy
import tomllib
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tasks import by_hand

pytestmark = pytest.mark.slow

JUDGE = by_hand.ROOT / "evaluators/speed-up"
START = by_hand.ROOT / "objectives/speed-up"
STOPWATCH, DEV = JUDGE / "stopwatch.py", JUDGE / "dev.json"
SLOW, REWRITTEN = (START / "series.py").read_text(), (JUDGE / "answers.py").read_text()


def tuned():
    """Any values that the tuner may choose."""
    ranges = tomllib.loads((START / "autoresearch.toml").read_text())["proposer"]["parameters"]

    def values(each):
        if "choices" in each:
            return st.sampled_from(each["choices"])
        return (st.floats if isinstance(each["low"], float) else st.integers)(each["low"], each["high"])

    return st.fixed_dictionaries({key.partition("#")[2]: values(each) for key, each in ranges.items()})


series = st.integers(0, 40).flatmap(
    lambda n: st.lists(st.integers(0, 20) | st.integers(0, 10**6), min_size=n, max_size=n)
)


@given(series, st.integers(1, 9), tuned())
def test_the_judge_and_the_start_meet_the_definitions_whatever_the_constants(values, tolerance, constants):
    n, pairs = len(values), list(itertools.combinations(range(len(values) + 1), 2))
    near = {(i, j) for i, j in pairs if j < n and abs(values[i] - values[j]) <= tolerance}
    for path in (START / "series.py", JUDGE / "answers.py"):
        module = runpy.run_path(path)["peaks"].__globals__
        module |= constants
        assert module["inversions"](values) == sum(a > b for a, b in itertools.combinations(values, 2))
        lags = [sum(values[i] * values[i + lag] for i in range(n - lag)) for lag in range(n)]
        assert module["autocorrelation"](values) == lags
        assert module["peaks"](values, pairs) == [max(values[i:j]) for i, j in pairs]
        assert module["recurrences"](values, tolerance) == sum((i + 1, j + 1) in near for i, j in near)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("left[i] <= right[j]", "left[i] < right[j]", "inversions() gave"),  # only ties show it
        ("[len(values) - 1 :]", "[len(values) :]", "for 1 values, autocorrelation() gave 0 numbers, not 1"),
        ("maxima[first:last]", "maxima[first : last + 1]", "at index"),
        ("return count", "return float(count)", "recurrences() gave a value of type float, not int"),
    ],
)
def test_a_wrong_answer_has_no_score(tmp_path, old, new, message):
    (tmp_path / "series.py").write_text(SLOW.replace(old, new))
    assert message in by_hand.refusal(STOPWATCH, tmp_path, DEV)


def test_inputs_follow_the_seed_so_that_a_memo_cannot_win(tmp_path):
    (tmp_path / "series.py").write_text(
        "def inversions(values):\n  assert len(values) < 2, values\n  return 0"
    )
    first, again, other = (by_hand.refusal(STOPWATCH, tmp_path, DEV, seed=seed) for seed in (1, 1, 2))
    assert "AssertionError: [" in first and first == again != other


def test_work_in_a_subprocess_is_counted(tmp_path):
    burn = """
import os, time
if not os.fork():
    while time.process_time() < 0.5:
        pass
    os._exit(0)
os.wait()
"""
    (tmp_path / "series.py").write_text(REWRITTEN + burn)
    result = by_hand.result(STOPWATCH, tmp_path, DEV)
    assert result["cpu_seconds"] >= 0.5 and result["relative_time"] > 2 * sum(result["cases"].values())


def test_a_real_rewrite_wins(tmp_path):
    def score(source):
        (tmp_path / "series.py").write_text(source)
        return by_hand.result(STOPWATCH, tmp_path, DEV)["relative_time"]

    # The gap is about threefold, far beyond the noise; medians allow for a freak reading.
    slow, rewritten = zip(*((score(SLOW), score(REWRITTEN)) for _ in range(3)), strict=True)
    assert median(rewritten) < median(slow) / 1.5
