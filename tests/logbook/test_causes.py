"""Feedback on each case, and failures grouped by their cause."""

import json
import random
from collections import Counter

import pytest

import autoresearch_eval
from autoresearch.decision import case_changes, causes
from autoresearch.evaluation import results
from autoresearch.evaluation.results import case_feedback
from autoresearch.util import limits
from autoresearch.util.values import Failure
from tests.evaluation.test_pass_rate import case, score, suite

WORDINGS = [
    ["ModuleNotFoundError: No module named 'pandas'", "Error: Cannot find module 'pandas'"],
    ["ModuleNotFoundError: No module named 'yaml'"],
    [
        "Command timed out after 30s",
        "TimeoutError: the agent hit its time limit",
        "context deadline exceeded",
    ],
    ["ZeroDivisionError: float division by zero", "expr: division by zero"],
    ["Could not load the settings of the service: permission denied"],
    ["Could not load the settings of the service: unknown section"],
    ["the answer lacks the column price"],
    ["the answer lacks the column date"],
    ["KeyError: 'price'"],
    ["KeyError: 'name'"],
    ["IndexError: 'name'"],
    ["missing header"],
    ["duplicate header"],
    [f"could not convert string to float: '{each}'" for each in ("ab", "cd", "ef")],
    [f"expected '{each}', got '{each[::-1]}'" for each in ("Paris", "Rome", "Oslo")],
    ["assert 1 == 2", "assert 3 == 4"],
    ["assert 1 < 2"],
    ["HTTP Error 500: Internal Server Error", "Request failed: 500 Internal Server Error"],
    *([f"The requested URL returned error: {status}"] for status in (403, 404, 503)),
    *([f"Command failed (exit {status})"] for status in (1, 127, 137)),
    [f"the error {size} is over the tolerance" for size in (12, 500.5, 7000)],
    ["contains failed"],
    ["not-contains failed"],
]


def test_wordings_of_one_cause_are_grouped_in_any_order_and_similar_causes_are_not():
    feedback = [(f"{cause}.{n}", said) for cause, each in enumerate(WORDINGS) for n, said in enumerate(each)]
    found = causes.commonest(dict(feedback))
    assert sorted(sorted({int(float(id)) for id in each.cases}) for each in found) == [
        [cause] for cause in range(len(WORDINGS))
    ]
    assert [len(each.cases) for each in found] == sorted(map(len, WORDINGS), reverse=True)
    for seed in range(5):
        assert causes.commonest(dict(random.Random(seed).sample(feedback, len(feedback)))) == found


def test_a_name_that_recurs_is_a_cause_and_a_long_preamble_hides_none():
    assert (
        len(set(causes.group({f"No module named '{each}'": 6 for each in ("ab", "cd", "ef")}).values())) == 3
    )
    preamble = " ".join(f"step{chr(97 + n % 26) * 3}" for n in range(90))
    assert len(set(causes.group(Counter([f"{preamble}: bad sign", f"{preamble}: empty list"])).values())) == 2


def report(**messages):
    return suite(*(case(name, f'<failure message="{said}"/>') for name, said in messages.items()))


@pytest.mark.slow
def test_an_id_and_its_mark_outlast_further_wordings(project):
    later = dict.fromkeys(("b", "c", "d"), "timed out") | {"e": "the total is negative"}
    project.write({"1.xml": report(a="The call hit its time limit"), "2.xml": report(**later)})
    (first,) = project.json("logbook", "update", "1.xml")["patterns"]
    project.call("logbook", "mark", first["id"], "ignored")
    mined = project.json("evidence", "mine", "2.xml")["clusters"]
    stored = project.json("logbook", "update", "2.xml")["patterns"]
    assert [each["id"] for each in mined] == [each["id"] for each in stored]
    assert [(each["id"] == first["id"], each["count"], each["status"]) for each in stored] == [
        (True, 4, "ignored"),
        (False, 1, "open"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.xml", suite(case("a", attributes=""), case("b", '<failure message="no, no"/>', ""))),
        ("r.csv", 'id,passed,feedback\na,1E+00,\nb,0.0,"no, no"\n'),
        ("r.csv", "Results\r\n\r\nCase;Correct;Error\r\na;TRUE;\r\n;;\r\nb;FALSE;no, no\r\n"),
        ("r.jsonl", '{"id": "a", "score": 1}\n{"id": "b", "score": false, "message": "no, no"}'),
    ],
)
def test_reports_and_tables_give_feedback(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    found = score(tmp_path, result=name)
    assert (found.score, found.cases, found.case_feedback["b"]) == (0.5, {"a": 1, "b": 0}, "no, no")


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("a,1,\nb,0,\nTotal,1,", "bad_result"),
        ("a,1,\nb,0.5,", "bad_result"),
        ("a,1,\na,0,", "bad_result"),
        ("a,1,\nc,1,", "cases_changed"),
    ],
)
def test_a_table_cannot_gain_by_dropping_or_repeating_cases(tmp_path, rows, reason):
    (tmp_path / "r.csv").write_text(f"id,passed,error\n{rows}")
    assert score(tmp_path, baseline=results.Result(cases={"a": 1, "b": 0}), result="r.csv").reason == reason


def test_a_table_in_which_all_pass_needs_no_feedback(tmp_path):
    (tmp_path / "r.jsonl").write_text('{"id": 1, "passed": true}\n{"id": 2, "passed": true}')
    assert score(tmp_path, result="r.jsonl", metric="passed").score == 2


def test_the_helper_writes_what_is_read(capsys, monkeypatch):
    monkeypatch.delenv("AUTORESEARCH_RESULT", raising=False)
    autoresearch_eval.report(s=1, cases={1: True, 2: {"score": 0, "feedback": KeyError("x")}})
    cases = json.loads(capsys.readouterr().out)["cases"]
    assert case_feedback.of_report(cases) == ({"1": 1, "2": 0}, {"2": "'x'"})
    with pytest.raises(ValueError, match="'b'"):
        autoresearch_eval.report(s=1, cases={"b": {"feedback": "x"}})
    with pytest.raises(Failure):
        case_feedback.of_report({"b": {"feedback": "x"}})


def test_feedback_is_hidden_and_then_bounded():
    said = "a" * 46 + "SECRET" + "b" * 2000 + "end"
    result = results.Result(case_feedback={f"SECRET{n}": said for n in range(12_000)})
    kept = results.without_secrets(result, lambda text: text.replace("SECRET", "*"), ()).case_feedback
    assert sum(map(len, kept.values())) <= limits.ALL_CASE_FEEDBACK_CHARACTERS
    assert kept["*0"].endswith("end") and "S" not in str(kept)


@pytest.mark.parametrize(
    ("scores", "higher", "failing"),
    [((1, 0, 0), True, "bc"), ((1, 0, 0), False, "a"), ((1, 0.5, 0.2), True, "b"), ((1, 7, 3), True, "ab")],
)
def test_which_cases_fail(scores, higher, failing):
    found = case_changes.failing(dict(zip("abc", scores, strict=True)), {"a": "x", "b": "y"}, higher)
    assert "".join(found) == failing


@pytest.mark.parametrize("samples", [1, 2, 3, 4, 5, 8])
@pytest.mark.parametrize("flaky", [1, 5, 30])
def test_noise_is_seldom_called_a_fix(samples, flaky):
    draw = random.Random(samples * flaky)

    def side():
        return [{str(id): float(draw.random() < 0.5) for id in range(flaky)} for _ in range(samples)]

    found = [case_changes.between(side(), side(), steady=False) for _ in range(200)]
    assert sum(each.beyond_noise and bool(each.now_pass or each.now_fail) for each in found) <= 10


def test_a_fix_shows_through_noise():
    new, old = ([{"a": passed, "coin": n % 2} for n in range(5)] for passed in (1.0, 0.0))
    assert case_changes.between(new, old, steady=False) == case_changes.Changes(["a"], [], True)
    assert not case_changes.between(new[:1], old, steady=True).beyond_noise


JUDGE = """
import json, os
failing, split = open("src/value").read().split(), os.environ["AUTORESEARCH_SPLIT"]
said = {"a": "timed out", "b": "The time limit passed", "c": "deadline exceeded", "d": "` # KeyError: 'k'"}
said = said if split == "dev" else dict.fromkeys(said, "UNSEEN")
failing = said.keys() - {"d"} if failing == ["10"] else failing
cases = {id: {"score": id not in failing, "feedback": said[id] * (id in failing)} for id in said}
json.dump({"score": len(failing), "cases": cases}, open(os.environ["AUTORESEARCH_RESULT"], "w"))
"""


@pytest.mark.slow
def test_a_run_shows_causes_and_changes_and_nothing_held_out(project):
    project.write({"judge.py": JUDGE, "dev.txt": "a\n", "holdout.txt": "z\n"}, project.outside)
    command, splits = ["{python}", "{dir}/judge.py"], {"dev": "dev.txt", "holdout": "holdout.txt"}
    project.judge(command=command, files=["judge.py"], splits=splits)
    keep_brief = f'cp "$AUTORESEARCH_BRIEF" {project.outside}/brief'
    tried = f'echo a b d > src/value; "$AUTORESEARCH_TRY" > {project.outside}/try'
    project.search(tried, keep_brief, selection={"rule": None, "final_pairs": 0})

    brief, shown = (project.outside / "brief").read_text(), project.json("show", "1")
    assert "3 cases: `timed out`" in brief and "Fixed: `c`" in brief and "Broke: `d`" in brief
    assert [each["cases"] for each in shown["causes"]] == [["a", "b"], ["d"]]
    assert shown["case_changes"] == {"now_pass": ["c"], "now_fail": ["d"], "beyond_noise": True}
    assert "2 cases: timed out" in (project.outside / "try").read_text()
    project.write({"show.json": json.dumps(shown)})
    assert [each["count"] for each in project.json("evidence", "mine", "show.json")["clusters"]] == [2, 1]
    mined = project.json("evidence", "mine")
    assert [sorted(each["cases"]) for each in mined["clusters"] if "case: " in each["signature"]] == [
        list("abc")
    ]
    assert "UNSEEN" not in f"{brief}{shown}{mined}"
