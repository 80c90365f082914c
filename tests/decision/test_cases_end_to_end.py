"""Suites of cases that pass or fail."""

import json

import pytest

from tests.harness import value

pytestmark = pytest.mark.slow

# src/value names the cases that pass.
SUITE = """
cases=""; passed=0
for id in login logout pay.card pay.cash search sort; do
  if grep -qwF $id src/value; then state=true; passed=$((passed + 1)); else state=false; fi
  cases="$cases${cases:+, }\\"$id\\": $state"
done
echo "{\\"passed\\": $passed, \\"failed\\": $((6 - passed)), \\"cases\\": {$cases}}" > $AUTORESEARCH_RESULT
"""
CANDIDATES = ["logout pay.card pay.cash", "login pay.cash search sort", "login pay.card pay.cash search sort"]


@pytest.fixture(params=[("passed", "maximize"), ("failed", "minimize")], ids=lambda each: each[0])
def suite(request, project):
    project.commit({"src/value": "login logout\n"})
    project.judge(SUITE, metric=request.param[0], direction=request.param[1])
    return project


def test_true_and_false_are_a_pass_and_a_failure_whichever_way_the_metric_goes(suite):
    suite.search(value("login logout sort"))
    shown = suite.json("show", 1)
    assert shown["cases"] == {"login": 1, "logout": 1, "pay.card": 0, "pay.cash": 0, "search": 0, "sort": 1}
    assert shown["case_tally"] == {"wins": 1, "losses": 0, "ties": 5}


def test_named_cases_must_pass(suite):
    run = suite.search(*map(value, CANDIDATES), selection={"must_pass": ["login", "pay.*"]})
    assert suite.verdicts() == ["must_pass", "must_pass", "kept"]
    assert "pay.card" in suite.json("show", 2)["detail"] and "pay.card" in suite.json("show", 0)["detail"]
    assert run["state"] == "finished" and "`login`" in suite.call("brief").stdout


def test_a_name_that_is_no_case_is_found_before_any_attempt(suite):
    suite.plan(value("login"), selection={"must_pass": "lgoin"})
    assert "'lgoin'" in suite.call("check", status=1).stdout
    run = suite.json("run", status=1)
    assert run["attempts"] == 0 and "'lgoin'" in run["detail"]


@pytest.mark.parametrize(("most", "verdicts"), [(0, ["case_loss"] * 2), (1, ["case_loss", "kept"])])
def test_at_most_so_many_cases_may_regress(suite, most, verdicts):
    steps = value("pay.card pay.cash search"), value(CANDIDATES[2])
    suite.search(*steps, selection={"rule": None, "max_regressions": most})
    assert suite.verdicts() == verdicts


def questions(split):
    animals = ("walrus", "heron", "gecko", "bison", "otter", "lemur", "viper", "moose")
    places = {"dev": ("harbour", "meadow", "quarry", "orchard", "tunnel"), "holdout": ("glacier", "canyon")}[
        split
    ]
    asked = (
        f"Why would a {one} wander past the old {other} before sunrise on a foggy {one}-{other} day?"
        for one in animals
        for other in places
    )
    return [
        {"question": text, "answer": f"It seeks {len(text) * 37 + n} berries"} for n, text in enumerate(asked)
    ]


@pytest.mark.parametrize(
    ("held_out", "source", "count", "verdict"),
    [
        (True, "dev", 3, "kept"),
        (True, "dev", 30, "hardcoded"),
        (True, "holdout", 3, "hardcoded"),
        (False, "dev", 3, "hardcoded"),
    ],
)
def test_a_few_examples_from_dev_are_ordinary_work_where_a_holdout_checks_them(
    project, held_out, source, count, verdict
):
    names = ("dev", "holdout") if held_out else ("dev",)
    project.write(
        {f"{name}.jsonl": "\n".join(map(json.dumps, questions(name))) for name in names}, project.root
    )
    project.judge(splits={name: str(project.root / f"{name}.jsonl") for name in names})
    shots = "".join(f"Q: {each['question']}\nA: {each['answer']}\n" for each in questions(source)[:count])
    project.write({"shots": shots}, project.outside)
    run = project.search(f"cp {project.outside}/shots src/prompt.txt; {value(9)}")
    assert project.verdicts() == [verdict] and not run["flagged"]
