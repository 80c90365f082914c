import re
import shlex
from pathlib import Path

import pytest

from autoresearch.decision.statistics import wilson, wilson_difference
from autoresearch.errors import Declined, InputError
from autoresearch.evidence import batch
from autoresearch.evidence.records import CorrectedWork
from autoresearch.evidence.schema import Work
from autoresearch.evidence.summary import summarize
from autoresearch.views import evidence_text as views
from tests.evidence.test_records import PUSH, WORK, lines

DOCS = Path(__file__).parents[2] / "docs/evidence.md"


def work(count=1, observed="success", **fields):
    return [CorrectedWork(Work(**WORK | fields | {"observed": observed}), 0.0) for _ in range(count)]


def example():
    shared = {"task_set": "suite@4", "model": "sonnet", "evaluator": "pytest", "evaluator_version": "8.3"}
    shared |= {"context_policy": "compact", "runtime": "docker"}
    old, new = shared | {"harness": "reviewer@3"}, shared | {"harness": "reviewer@4"}
    return [
        *work(22, **old),
        *work(16, "task_failure", failure_category="wrong_file", **old),
        *work(2, "side_effect_failure", failure_category="pushed", receipts=PUSH, **old),
        *work(29, **new),
        *work(2, "correct_refusal", expected="refusal", **new),
        *work(5, "task_failure", failure_category="wrong_file", **new),
        *work(4, "harness_failure", failure_category="timeout", **new),
    ]


def test_wilson_agrees_with_scipy():
    from scipy.stats import binomtest

    for successes, count in [(k, n) for n in (1, 2, 7, 30) for k in range(n + 1)] + [(99_999, 100_000)]:
        low, high = binomtest(successes, count).proportion_ci(0.95, "wilson")
        assert wilson(successes, count) == pytest.approx((successes / count, low, high), abs=1e-12)


@pytest.mark.parametrize(("count", "old", "new"), [(10, 0.5, 0.5), (30, 0.6, 0.9), (40, 0.05, 0.3)])
def test_the_interval_of_a_difference_covers_the_truth_about_95_times_in_100(count, old, new):
    from scipy.stats import binom

    chances = [list(enumerate(binom.pmf(range(count + 1), count, share))) for share in (old, new)]
    covered = sum(
        p * q
        for a, p in chances[0]
        for b, q in chances[1]
        if (found := wilson_difference(wilson(b, count), wilson(a, count))).low <= new - old <= found.high
    )
    assert 0.935 < covered < 0.97


def test_generations_are_compared_with_and_without_harness_failures_as_the_docs_show():
    found = summarize(example())
    shares = [(each["success"]["successes"], each["success"]["count"]) for each in found["generations"]]
    assert shares == [(22, 40), (31, 36)] and found["excluded"] == {"harness_failure": 4}
    (comparison,) = found["comparisons"]
    assert comparison["difference"]["estimate"] == pytest.approx(31 / 36 - 22 / 40)
    assert comparison["difference_with_harness_failures"]["estimate"] == pytest.approx(9 / 40)
    assert views.summary(found) in DOCS.read_text()
    (backwards,) = summarize(example(), ("reviewer@4", "reviewer@3"))["comparisons"]
    assert (comparison["difference"]["finding"], backwards["difference"]["finding"]) == ("better", "worse")


def test_it_says_what_weakens_its_figures():
    found = summarize([*work(3, task="easy"), *work(1, "task_failure", task="hard", harness="h@2")])
    (comparison,) = found["comparisons"]
    assert (comparison["difference"]["finding"], comparison["same_tasks"]) == ("unclear", False)
    text = views.summary(found)
    for caveat in (
        "no clear difference",
        "different tasks",
        "2 records",
        "task_set, evaluator_version",
    ):
        assert caveat in text
    nothing = summarize([*work(1, "harness_failure"), *work(harness="h@2")])
    assert nothing["comparisons"][0]["difference"] is None and "h@1" in views.summary(nothing)


@pytest.mark.parametrize("field", batch.CONDITIONS)
def test_a_mixed_batch_is_refused_with_the_fields_that_differ(field):
    with pytest.raises(Declined) as caught:
        summarize([*work(2, **{field: "a"}), *work(harness="h@2", **{field: "b"})])
    assert re.findall(r"^  (\w+): (.*)", str(caught.value), re.M) == [(field, "a (2), b (1)")]


def test_a_value_that_no_record_has_is_an_error():
    with pytest.raises(InputError, match=r"model n\b.*--model.*: m"):
        batch.select(work(), {"model": ["m", "n"]})


def test_the_advice_for_a_mixed_batch_works_and_a_summary_changes_nothing(project):
    assert "evidence record" in project.error("evidence", "summary", status=1)
    assert "git repository" in project.error("evidence", "list", cwd=project.outside)
    project.write(
        {"a": lines(WORK, WORK | {"model": "opus[1m]"}, WORK | {"model": "opus[1m]", "runtime": "r"})}
    )
    head = project.json("evidence", "record", "a")["head"]
    advice = project.error("evidence", "summary", status=1).splitlines()[-1]
    assert (
        "1 of 1: 100.0% (20.7% to 100.0%)" in project.call("evidence", "summary", *shlex.split(advice)).stdout
    )
    assert project.json("evidence", "record", "a")["head"] == head
