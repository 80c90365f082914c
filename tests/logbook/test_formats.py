"""Reading each format of results."""

import json
import shutil
from pathlib import Path

import pytest

from autoresearch.errors import InputError
from tests.commands import in_process as api

SAMPLES = Path(__file__).with_name("samples")
RECORD = {"task_class": "fix", "model": "m", "harness": "h", "evaluator": "e"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def mine(content, name="results"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return api.mine([name])


def lines(*documents):
    return "".join(json.dumps(each) + "\n" for each in documents)


@pytest.mark.parametrize(
    ("sample", "cases", "skipped", "counts", "commonest"),
    [
        (
            "pytest.xml",
            8,
            1,
            [2, 1, 1, 1, 1],
            "FileNotFoundError: [Errno <n>] No such file or directory: '<path>'",
        ),
        ("jest.xml", 5, 1, [2, 1], "TypeError: cart <n> is not iterable"),
        ("gotestsum.xml", 5, 1, [2, 1], "dial tcp <address>: connection refused"),
        ("surefire.xml", 6, 1, [2, 1], "java.lang.IllegalStateException: closed: shop.Cart@<id>"),
        ("superqode.json", 4, 0, [2, 1], "failed: missing expected text"),
        ("harbor", 5, 0, [2, 1], "AgentTimeoutError: Agent execution timed out after <n>"),
        ("harbor-job.json", 5, 0, [2, 1], "AgentTimeoutError"),
        ("harbor-trials.jsonl", 5, 0, [2, 1], "AgentTimeoutError"),
        ("terminal-bench", 4, 0, [2, 1], "agent_timeout"),
        ("terminal-bench/results.json", 4, 0, [2, 1], "agent_timeout"),
    ],
)
def test_each_format(sample, cases, skipped, counts, commonest):
    found = api.mine([SAMPLES / sample])
    assert (found["cases"], found["skipped"], found["failures"]) == (cases, skipped, sum(counts))
    assert [each["count"] for each in found["clusters"]] == counts
    assert commonest in found["clusters"][0]["signature"]
    assert found["held_out"] == (sample == "superqode.json")


def test_results_without_failures_say_how_many_were_read():
    assert mine('<testsuite><testcase name="a"/></testsuite>')["cases"] == 1
    dry = api.mine([SAMPLES / "superqode-dry.json"])
    assert (dry["cases"], dry["skipped"], dry["failures"]) == (4, 4, 0)


def test_harbors_rewards():
    found = mine(lines({"reward": 1}, {"reward": 0}, None, {"reward": 0.5, "style": 1}))
    assert [(each["signature"], each["count"]) for each in found["clusters"]] == [
        ("unresolved: reward <n>", 2),
        ("no reward", 1),
    ]


@pytest.mark.parametrize(
    ("valid", "error", "failures", "skipped"),
    [(True, "AgentTimeoutError", 0, 0), (False, "ApiError", 1, 0), (False, None, 0, 1)],
)
def test_a_full_reward_passes_only_if_harbor_calls_it_valid(valid, error, failures, skipped):
    trial = {"task_name": "a", "verifier_result": {"rewards": {"reward": 1}}, "reward_valid": valid}
    found = mine(lines(trial | {"exception_info": error and {"exception_type": error}}))
    assert (found["cases"], found["failures"], found["skipped"]) == (1, failures, skipped)


def test_records_are_mined_with_their_feedback_applied():
    found = mine(
        lines(
            RECORD | {"id": "a", "observed": "task_failure", "failure_category": "wrong_tool"},
            RECORD | {"id": "b", "observed": "harness_failure", "failure_category": "wrong_tool"},
            RECORD | {"id": "c", "observed": "correct_refusal", "expected": "refusal"},
            RECORD | {"id": "d", "observed": "task_failure", "held_out": True},
            RECORD | {"id": "e", "observed": "task_failure"},
            {"kind": "feedback", "about": "e", "observed": "success"},
        )
    )
    assert (found["cases"], found["failures"], found["held_out"], len(found["clusters"])) == (5, 3, 1, 3)


BOMB = '<!DOCTYPE x [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><testsuite><testcase name="&b;"/></testsuite>'


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (" \n", "is empty"),
        ("3 tests failed", "neither XML"),
        (b"\x89PNG\0\xff", "neither XML"),
        (BOMB, "entities"),
        ("<coverage/>", "not JUnit's"),
        ("<testsuites/>", "holds no test case"),
        ('<testsuite failures="1"><testcase name="a"/></testsuite>', "counts failures"),
        ("<testsuite>" * 5000 + "</testsuite>" * 5000, "nests too deeply"),
        (
            "<testsuite><testcase/><cases><testcase><failure/></testcase></cases></testsuite>",
            "inside <cases>",
        ),
        ('<testsuite><testcase status="failed"/></testsuite>', "not with a <failure>"),
        ("<testsuite><testcase><step><error/></step></testcase></testsuite>", "not with a <failure>"),
        ('{"task_name": "a", "verifier_result": {"reward": 0}}', "no `rewards`"),
        ('{"n_unresolved": 1, "results": [{"task_id": "a", "is_resolved": true}]}', "more unresolved"),
        ('{"variants": [{"failed": 1, "tasks": [{"id": "a", "status": "passed"}]}]}', "more failed"),
        ("[" * 100_000, "nests too deeply"),
        ("{}", "no known shape"),
        ("[]", "no known shape"),
        ('{"results": [{"name": "a", "status": "failed"}]}', "no known shape"),
        ('{"variants": ["small", "large"]}', "looks like superqode"),
        ('{"variants": [{"tasks": [{"id": "a", "status": "broken"}]}]}', "variants.0.tasks.0.status"),
        ('{"variants": []}', "holds no test case"),
        ('{"task_name": "a", "verifier_result": {"rewards": {"reward": NaN}}}', "rewards.reward"),
        ('{"task_id": "a", "is_resolved": false}\n{"level": "info"}', "entry 2"),
        ((SAMPLES / "harbor/result.json").read_text(), "only totals"),
    ],
    ids=lambda each: ascii(each)[:30],
)
def test_what_is_not_understood_is_an_error(content, why):
    with pytest.raises(InputError, match=why):
        mine(content)


@pytest.mark.parametrize("sample", ["pytest.xml", "superqode.json", "harbor-trials.jsonl"])
def test_a_file_that_was_cut_short_is_an_error(sample):
    with pytest.raises(InputError, match="cut short"):
        mine((SAMPLES / sample).read_bytes()[:-20])


def test_a_folder_skips_nothing_that_looks_like_results():
    job = Path(shutil.copytree(SAMPLES / "harbor", "job"))
    for trial in (next(job.glob("fix-git*")), job / "unfinished"):
        (trial / "agent").mkdir(parents=True)
        for name in ("trial.log", "config.json", "agent/trajectory.json"):
            (trial / name).write_text("{}")
    (job / "job.log").touch()
    (job / "loop").symlink_to(".")
    warnings = []
    found = api.mine(["job"], warn=warnings.append)
    assert (found["failures"], found["passed_over"]) == (3, ["job/job.log"])
    assert "job/unfinished" in warnings[0]
    (job / "more.json").write_text('{"failed": 3}')
    with pytest.raises(InputError, match=r"^job/more\.json "):
        api.mine(["job"])


def test_the_same_results_in_other_files_count_once():
    Path("windows.xml").write_bytes((SAMPLES / "jest.xml").read_text().replace("\n", "\r\n").encode("utf-16"))
    names = ["jest.xml", "harbor", "harbor-job.json", "harbor-trials.jsonl"]
    assert api.mine(["windows.xml", *(SAMPLES / name for name in names)])["failures"] == 6


def test_secrets_are_hidden_and_split_no_cluster():
    case = '<testcase name="t{0}"><failure message="denied: password=hunter{0}x for ann{0}@example.com"/></testcase>'
    found = mine(f"<testsuite>{case.format(1)}{case.format(2)}</testsuite>")
    assert [each["count"] for each in found["clusters"]] == [2]
    assert "hunter" not in json.dumps(found) and "example.com" not in json.dumps(found)
