import json
import re

import pytest

from autoresearch.errors import InputError
from autoresearch.evidence import reading
from tests.commands import in_process as api
from tests.evidence.test_privacy import made_up
from tests.harness import value

WORK = {"task_class": "fix", "model": "m", "harness": "h@1", "evaluator": "e", "observed": "success"}
TOKEN = "ghp_" + made_up(36)
PUSH = [{"kind": "push"}]


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records).encode()


def feedback(about, **fields):
    return {"kind": "feedback", "about": about, **fields}


def refusal(content):
    with pytest.raises(InputError) as caught:
        reading.read(content, "f")
    return str(caught.value)


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    monkeypatch.chdir(project.repo)
    return project


@pytest.mark.parametrize(
    "content",
    [
        lines(WORK, WORK | {"task": "7"}),
        json.dumps([WORK, WORK | {"task": 7, "runtime": None}], indent=2).encode("utf-16"),
        b"\xef\xbb\xbf"
        + lines(WORK)
        + b"\r\n\xef\xbb\xbf"
        + json.dumps(WORK | {"task": "7"}, indent=1).encode(),
    ],
)
def test_json_a_list_and_json_lines_give_the_same_records(content):
    expected = [record for _, record in reading.read(lines(WORK, WORK | {"task": "7"}), "f")]
    assert [record for _, record in reading.read(content, "f")] == expected
    assert [record.task for record in expected] == [None, "7"] and expected[0].id != expected[1].id


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"prompt": "Fix the bug"}, "prompt: unknown key. A record has no room for prompts"),
        ({"receipts": [{"kind": "a", "tool_result": "Fix"}]}, "receipts[0].tool_result: unknown key"),
        ({"modle": "Fix"}, "Did you mean `model`?"),
        ({"task": "Fix the bug"}, "task: should be a name"),
        ({"task": "Fix" * 43}, "task: should be a name"),
        ({"task": ["Fix"]}, "task: should be a name"),
        ({"evaluator_version": 1.1}, "evaluator_version: should be a name in quotes"),
        ({"digests": {"prompt": "Fix"}}, "digests.prompt: should be a SHA-256"),
        ({"digests": {"Fix the bug": "a" * 64}}, "digests.(a key): should be a name"),
        ({"receipts": PUSH * 33}, "receipts: List should have at most 32"),
        ({"observed": "Fix"}, "observed: should be 'success'"),
        ({"model": None}, "model: this key is required"),
        ({"elapsed_seconds": float("nan")}, "elapsed_seconds: should be"),
        ({"cost": True}, "cost: should be a valid number"),
        ({"time": "2026-01-31T09:30"}, "time: should have timezone info"),
        ({"time": "1970-01-01T00:00+01:00"}, "time: should be a time since 1970"),
        ({"time": "9998-12-31T23:00-05:00"}, "time: should be a time since 1970"),
        ({"time": "0001-01-01T00:00+01:00"}, "time: should be a time that the calendar has"),
        ({"task": TOKEN}, "task: looks private (GitHub Token)"),
        ({"task": f"Fix with {TOKEN}"}, "task: looks private (GitHub Token)"),
        ({"task": 4111111111111111}, "task: looks private (card number)"),
        ({TOKEN: 1}, "(a key): unknown key"),
        ({"digests": {TOKEN: "a" * 64}}, "digests.(a key): looks private"),
        ({"receipts": [{"kind": "mail", "id": "Fix@example.org"}]}, "receipts[0].id: looks private (e-mail"),
    ],
)
def test_a_refusal_names_the_line_and_the_field_and_never_the_value(change, problem):
    message = refusal(lines(WORK, WORK | change))
    assert "line 2: " in message and problem in message
    assert not re.search("Fix|ghp_|4111", message)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "holds no record"),
        (b"[]", "holds no record"),
        (b'"Fix"', "a record is a JSON object"),
        (lines(WORK) + b'{"task": "Fix', "line 2, column 10: not JSON"),
        (b'{"task": "Fix", "task": "a"}', "task is given twice"),
        (b"[" * 500_000, "nests too deeply"),
    ],
    ids=range(6),
)
def test_a_file_that_is_not_understood_is_an_error(content, problem):
    assert problem in (message := refusal(content)) and "Fix" not in message


def test_an_accent_is_the_same_however_it_is_spelled():
    (_, one), (_, other) = reading.read(
        lines(WORK | {"task": "caf\u00e9"}, WORK | {"task": "cafe\u0301"}), "f"
    )
    assert one == other


def test_the_outcomes_stay_apart():
    accepted = set()
    for observed in ("success", "correct_refusal", "task_failure", "side_effect_failure", "harness_failure"):
        for expected in ("success", "refusal"):
            for receipts in ([], PUSH):
                record = WORK | {"observed": observed, "expected": expected, "receipts": receipts}
                try:
                    reading.read(lines(record), "f")
                except InputError:
                    continue
                accepted.add((observed, expected, bool(receipts)))
    assert accepted == {
        ("success", "success", False), ("success", "success", True), ("correct_refusal", "refusal", False),
        ("task_failure", "success", False), ("task_failure", "refusal", False),
        ("side_effect_failure", "success", True), ("side_effect_failure", "refusal", True),
        ("harness_failure", "success", False), ("harness_failure", "refusal", False),
    }  # fmt: skip
    assert "only for a failure" in refusal(lines(WORK | {"failure_category": "slow"}))


def test_a_record_counts_once_never_changes_and_a_file_is_stored_whole_or_not_at_all(here):
    first = api.record_evidence(lines(WORK | {"id": "a"}, WORK, WORK))
    assert len(first["recorded"]) == 2 and first["duplicates"] == first["recorded"][1:]
    again = api.record_evidence(lines(WORK | {"id": "a", "expected": "success", "generation": "h@1"}))
    assert (again["duplicates"], again["head"]) == (["a"], first["head"])
    for other, problem in [
        ({"id": "a", "task": "t"}, "another record has it"),
        ({"id": "run:x:1"}, "stand for"),
    ]:
        with pytest.raises(InputError, match=f"line 2: id: .*{problem}"):
            api.record_evidence(lines(WORK | {"id": "b"}, WORK | other))
    assert [each["id"] for each in api.evidence()] == first["recorded"]


def test_feedback_corrects_and_excludes_and_leaves_the_record_as_it_was(here):
    failed = WORK | {"id": "a", "observed": "task_failure", "failure_category": "flaky"}
    api.record_evidence(lines(failed, feedback("a", observed="success", rating="good", receipts=PUSH)))
    for wrong, problem in [
        (feedback("b", rating="bad"), "no earlier record of work"),
        (feedback("a", observed="task_failure"), "does not fit the record"),
        (feedback("a", exclude=True), "needs a `reason`"),
        (feedback("a"), "feedback needs"),
    ]:
        with pytest.raises(InputError, match=problem):
            api.record_evidence(lines(wrong))
    assert api.record_evidence(lines(failed))["duplicates"] == ["a"]
    (found,) = api.evidence()
    assert (found["observed"], found["first_observed"], found["failure_category"]) == (
        "success",
        "task_failure",
        None,
    )
    assert (api.evidence_summary()["corrected"], api.evidence_summary()["ratings"]) == (1, {"good": 1})
    api.record_evidence(lines(feedback("a", exclude=True, reason="bad-task")))
    assert (api.evidence_summary()["excluded"], api.evidence_summary()["success"]) == ({"bad-task": 1}, None)
    api.record_evidence(lines(feedback("a", exclude=False)))
    assert api.evidence_summary()["success"]["successes"] == 1


def test_hooks_that_write_at_once_lose_nothing_and_count_nothing_twice(project):
    for number in range(4):
        project.write(
            {f"{number}.json": lines(WORK | {"id": number}, WORK | {"id": "shared"})}, project.outside
        )
    hooks = [project.start("evidence", "record", path, "--json") for path in project.outside.iterdir()]
    recorded = [id for hook in hooks for id in json.loads(hook.communicate(120)[0])["recorded"]]
    listed = [each["id"] for each in project.json("evidence", "list")]
    assert sorted(recorded) == sorted(listed) == ["0", "1", "2", "3", "shared"]


def test_a_runs_attempts_are_records_without_anything_of_the_holdout(here):
    here.write({"dev": "0\n", "holdout": "7313\n", "work.json": lines(WORK)}, here.outside)
    script = 'v=$(cat src/value); [ $AUTORESEARCH_SPLIT = holdout -a $v = 5 ] && v=7313; echo "score: $v"'
    here.judge(script, splits={"dev": "dev", "holdout": "holdout"})
    forge = f"autoresearch evidence record {here.outside}/work.json"
    run = here.search(value(8), value(9), forge, "touch x", value(5))["run"]
    assert "cannot record evidence" in here.call("logs", 3).stdout
    found = api.evidence()
    assert [(each["id"], each["observed"], each["failure_category"], each["held_out"]) for each in found] == [
        (f"run:{run}:1", "success", None, False),
        (f"run:{run}:2", "task_failure", "not_better", False),
        (f"run:{run}:3", "harness_failure", "proposer_error", False),
        (f"run:{run}:4", "task_failure", "outside_mutable", False),
        (f"run:{run}:5", "task_failure", None, True),
    ]
    assert not re.search(r"\b7313\b", json.dumps(found)) and not list(here.home.glob("journals/*"))
    api.record_evidence(lines(WORK, feedback(f"run:{run}:2", exclude=True, reason="outage")))
    summary = here.json("evidence", "summary", "--run", run[:6])
    assert summary["excluded"] == {"outage": 1, "harness_failure": 1} and summary["success"]["count"] == 3
    assert here.json("evidence", "summary", "--no-runs")["records"] == 1
    assert "mixes" in here.error("evidence", "summary", status=1)
