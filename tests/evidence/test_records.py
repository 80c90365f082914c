import json
import re

import pytest

from autoresearch.errors import InputError
from autoresearch.evidence import parser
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
        parser.read(content, "f")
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
    expected = [record for _, record in parser.read(lines(WORK, WORK | {"task": "7"}), "f")]
    assert [record for _, record in parser.read(content, "f")] == expected
    assert [record.task for record in expected] == [None, "7"] and expected[0].id != expected[1].id


@pytest.mark.parametrize(
    ("change", "field", "hint"),
    [
        ({"prompt": "Canary the bug"}, "prompt", "`digests`"),
        ({"receipts": [{"kind": "a", "tool_result": "Canary"}]}, "receipts[0].tool_result", ""),
        ({"modle": "Canary"}, "modle", "`model`"),
        ({"task": "Canary the bug"}, "task", ""),
        ({"task": "Canary" * 43}, "task", ""),
        ({"task": ["Canary"]}, "task", ""),
        ({"evaluator_version": 1.1}, "evaluator_version", ""),
        ({"digests": {"prompt": "Canary"}}, "digests.prompt", "SHA-256"),
        ({"digests": {"Canary the bug": "a" * 64}}, "digests.(a key)", ""),
        ({"receipts": PUSH * 33}, "receipts", "32"),
        ({"observed": "Canary"}, "observed", "'success'"),
        ({"model": None}, "model", ""),
        ({"elapsed_seconds": float("nan")}, "elapsed_seconds", ""),
        ({"cost": True}, "cost", ""),
        ({"time": "2026-01-31T09:30"}, "time", "timezone"),
        ({"time": "1970-01-01T00:00+01:00"}, "time", "1970"),
        ({"time": "9998-12-31T23:00-05:00"}, "time", "1970"),
        ({"time": "0001-01-01T00:00+01:00"}, "time", "UTC"),
        ({"task": TOKEN}, "task", "GitHub Token"),
        ({"task": f"Canary with {TOKEN}"}, "task", "GitHub Token"),
        ({"task": 4111111111111111}, "task", "card number"),
        ({TOKEN: 1}, "(a key)", ""),
        ({"digests": {TOKEN: "a" * 64}}, "digests.(a key)", "private"),
        ({"receipts": [{"kind": "mail", "id": "Canary@example.org"}]}, "receipts[0].id", "e-mail"),
    ],
)
def test_a_refusal_names_the_line_and_the_field_and_never_the_value(change, field, hint):
    message = refusal(lines(WORK, WORK | change))
    assert hint in message.split(f"line 2: {field}: ")[1]
    assert not re.search("Canary|ghp_|4111", message)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "holds no record"),
        (b"[]", "holds no record"),
        (b'"Canary"', "line 1: "),
        (lines(WORK) + b'{"task": "Canary', "line 2, column 10: "),
        (b'{"task": "Canary", "task": "a"}', "line 1: task "),
        (b"[" * 500_000, "nests too deeply"),
    ],
    ids=range(6),
)
def test_a_file_that_is_not_understood_is_an_error(content, problem):
    assert problem in (message := refusal(content)) and "Canary" not in message


def test_an_accent_is_the_same_however_it_is_spelled():
    (_, one), (_, other) = parser.read(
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
                    parser.read(lines(record), "f")
                except InputError:
                    continue
                accepted.add((observed, expected, bool(receipts)))
    assert accepted == {
        ("success", "success", False), ("success", "success", True), ("correct_refusal", "refusal", False),
        ("task_failure", "success", False), ("task_failure", "refusal", False),
        ("side_effect_failure", "success", True), ("side_effect_failure", "refusal", True),
        ("harness_failure", "success", False), ("harness_failure", "refusal", False),
    }  # fmt: skip
    assert "`failure_category`" in refusal(lines(WORK | {"failure_category": "slow"}))


def test_a_record_counts_once_never_changes_and_a_file_is_stored_whole_or_not_at_all(here):
    first = api.record_evidence(lines(WORK | {"id": "a"}, WORK, WORK))
    assert len(first["recorded"]) == 2 and first["duplicates"] == first["recorded"][1:]
    again = api.record_evidence(lines(WORK | {"id": "a", "expected": "success", "generation": "h@1"}))
    assert (again["duplicates"], again["head"]) == (["a"], first["head"])
    for other in ({"id": "a", "task": "t"}, {"id": "run:x:1"}):
        with pytest.raises(InputError, match="line 2: id: "):
            api.record_evidence(lines(WORK | {"id": "b"}, WORK | other))
    assert [each["id"] for each in api.evidence()] == first["recorded"]


def test_feedback_corrects_and_excludes_and_leaves_the_record_as_it_was(here):
    failed = WORK | {"id": "a", "observed": "task_failure", "failure_category": "flaky"}
    api.record_evidence(lines(failed, feedback("a", observed="success", rating="good", receipts=PUSH)))
    for wrong, problem in [
        (feedback("b", rating="bad"), "about: "),
        (feedback("a", observed="task_failure"), "`receipts`"),
        (feedback("a", exclude=True), "`reason`"),
        (feedback("a"), "`rating`"),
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


@pytest.mark.slow
def test_hooks_that_write_at_once_lose_nothing_and_count_nothing_twice(project):
    for number in range(4):
        project.write(
            {f"{number}.json": lines(WORK | {"id": number}, WORK | {"id": "shared"})}, project.outside
        )
    hooks = [project.start("evidence", "record", path, "--json") for path in project.outside.iterdir()]
    recorded = [id for hook in hooks for id in json.loads(hook.communicate(120)[0])["recorded"]]
    listed = [each["id"] for each in project.json("evidence", "list")]
    assert sorted(recorded) == sorted(listed) == ["0", "1", "2", "3", "shared"]


@pytest.mark.slow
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
    assert "--task-set" in here.error("evidence", "summary", status=1)
