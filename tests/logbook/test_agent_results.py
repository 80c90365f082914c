"""The results of agents' benchmarks and transcripts: their causes, their privacy, and their summaries."""

import json
import sys
from pathlib import Path

import pytest

from autoresearch.errors import Declined, InputError
from autoresearch.logbook.formats import discreet, verifier_logs
from tests.commands import in_process as api
from tests.logbook.test_formats import elsewhere, lines  # noqa: F401

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

PRIVATE = "the Zanzibar merger"  # stands for every prompt, output and file
CAUSES = [
    "ModuleNotFoundError: No module named 'pandas'",
    "AssertionError: File /app/out{}.csv does not exist",
    "PermissionError: [Errno 13] Permission denied: '/etc/app{}'",
]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


def trace(error):
    return f"    def test():\n>       check()\nE       {error}\nE         {PRIVATE}\n\ntest.py:3: Error\n"


def printed(**errors):
    sections = (
        f"____ {name} ____\n{trace(error)}--- Captured stdout call ---\nE {PRIVATE}\n"
        for name, error in errors.items()
    )
    return f"Setting up libgpg-error0\n==== FAILURES ====\n{''.join(sections)}==== 1 failed in 0.1s ====\n"


def harbor_job(name, solved, tasks=18, **fields):
    for task in range(tasks):
        trial, error = f"task-{chr(97 + task)}", CAUSES[task % 3].format(task)
        result = {"id": f"{name}{task}", "task_name": trial, "trial_name": trial, "agent_info": {"name": "a"}}
        write(
            f"{name}/{trial}/result.json",
            result | {"verifier_result": {"rewards": {"reward": int(task in solved)}}} | fields,
        )
        write(f"{name}/{trial}/trial.log", "")
        test = {"status": "failed", "message": "The test failed in the call phase", "trace": trace(error)}
        if task % 2:
            write(f"{name}/{trial}/verifier/ctrf.json", {"results": {"tests": [{"status": "passed"}, test]}})
        else:
            write(f"{name}/{trial}/verifier/ctrf.json", '{"results": {"te')
            write(f"{name}/{trial}/verifier/test-stdout.txt", printed(**{f"test_{task}": error}))


def mined(*paths):
    """Each failure's message, by its case."""
    from autoresearch.commands.evidence import read_failures

    failures = read_failures(paths, False).failures.values()
    assert "zanzibar" not in repr(failures).lower()
    return sorted((each.case, each.message) for each in failures)


def test_eighteen_harbor_trials_with_three_causes_are_three_patterns():
    harbor_job("job", [])
    clusters = api.mine(["job"])["clusters"]
    assert [each["count"] for each in clusters] == [6, 6, 6]
    assert sorted(each["example"][:14] for each in clusters) == sorted(each[:14] for each in CAUSES)
    assert mined("job")[0] == ("task-a", CAUSES[0])


def test_a_harbor_trial_needs_neither_its_log_nor_its_agents_folder():
    harbor_job("job", [], 1)
    Path("job/task-a/trial.log").unlink()
    assert mined("job") == [("task-a", CAUSES[0])]


def test_harbors_failed_step_is_read_but_no_link_and_no_command():
    steps = [
        {"step_name": name, "verifier_result": {"rewards": {"reward": n}}} for n, name in ((1, "a"), (0, "b"))
    ]
    harbor_job("job", [], 1, step_results=steps)
    write("secret", f"KeyError: {PRIVATE}")
    Path("job/task-a/verifier/test-stdout.txt").unlink()
    Path("job/task-a/verifier/test-stdout.txt").symlink_to(Path("secret").resolve())
    for name in "ab":
        write(f"job/task-a/steps/{name}/verifier/test-stdout.txt", f"OSError: in {name}")
    Path("latest").symlink_to("job")
    assert mined("latest") == [("task-a", "OSError: in b")]
    error = {
        "exception_type": "NonZeroAgentExitCodeError",
        "exception_message": f"Command failed (exit 1): agent {PRIVATE}",
    }
    harbor_job("crashed", [], 1, exception_info=error)
    assert mined("crashed") == [("task-a", "NonZeroAgentExitCodeError: Command failed (exit 1)")]


def test_terminal_bench_gives_the_cause_in_a_trials_pane():
    trial = {
        "task_id": "a",
        "trial_name": "a.1",
        "is_resolved": False,
        "parser_results": {"test_x": "failed"},
    }
    write("run/results.json", {"results": [trial]})
    write("run/a/a.1/results.json", trial)
    write("run/a/a.1/panes/post-test.txt", printed(test_x=CAUSES[0]))
    Path("run/a/a.1/sessions").mkdir()
    assert mined("run") == mined("run/results.json") == [("a", CAUSES[0])]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (">   assert total == 42\nE   assert 41 == 42\n", "assert 41 == 42 in assert total == 42"),
        ("E   KeyError: 'k'\n\nDuring handling\n\nE   OSError: full\n", "OSError: full"),
        (
            'E     File "a.py", line 1\nE       def f(:\nE   SyntaxError: invalid syntax\n',
            "SyntaxError: invalid syntax",
        ),
        ("E   AssertionError: \r\nE   Arrays differ\r\n", "AssertionError: Arrays differ"),
        ("\x1b[31mE   assert 'one\\ntwo' == 'b'\x1b[0m", "assert '...' == 'b'"),
        ("E\n", ""),
        ("FAILED a.py::test_a - KeyError: 'k'\n1 failed", "KeyError: 'k'"),
        ("ERROR: test_a (a.A)\n---\nTraceback (most recent call last):\n  File x\na.Odd: no\n", "a.Odd: no"),
        ("--- FAIL: TestA (0s)\n    a_test.go:9: got 1, want 2\nFAIL", "a_test.go:9: got 1, want 2"),
        (
            "Get:1 libgpg-error0\ntest.sh: line 3: uvx: command not found",
            "test.sh: line 3: uvx: command not found",
        ),
        ("Running\nSome tests failed\n", ""),
    ],
)
def test_the_cause_in_a_log(log, cause):
    assert verifier_logs.cause(log) == cause


def test_swe_bench_counts_each_instance_once_and_blames_the_tests_that_count():
    logs = "out/logs/run_evaluation/r1"
    write(f"{logs}/run.json", {"dataset": "d"})
    for id in ("good", "bad"):
        status = {"FAIL_TO_PASS": {"failure": ["t.py::A::test_b[x.y]"] * (id == "bad")}}
        report = {"patch_successfully_applied": True, "resolved": id == "good", "tests_status": status}
        write(f"{logs}/m/{id}/report.json", {id: report})
        write(f"{logs}/m/{id}/run_instance.log", PRIVATE)
    output = printed(test_a="OSError: it always fails", **{"A.test_b[x.y]": CAUSES[0]})
    write(f"{logs}/m/bad/test_output.txt", f"+ git diff\n{PRIVATE}\n>>>>> Start Test Output\n{output}")
    write(f"{logs}/m/unapplied/run_instance.log", f">>>>> Patch Apply Failed:\n{PRIVATE}")
    ids = {
        "resolved_ids": ["good"],
        "unresolved_ids": ["bad"],
        "error_ids": ["unapplied"],
        "empty_patch_ids": ["none"],
    }
    write("out/m.r1.json", ids)
    failures = [("bad", CAUSES[0]), ("none", "the patch is empty"), ("unapplied", "the patch did not apply")]
    assert mined("out") == mined("out/m.r1.json") == failures
    assert mined(logs) == failures[::2]
    assert api.evidence_summary("out")["success"]["count"] == 4
    write("alone.json", ids)
    assert mined("alone.json")[0] == ("bad", "tests failed")


def test_promptfoo_keeps_the_kind_of_assertion_and_compares_prompts():
    def row(test, prompt, **fields):
        case = {"description": "asks", "vars": {"q": f"{PRIVATE} {test}"}}
        return {
            "id": f"{test}.{prompt}",
            "promptIdx": prompt,
            "success": bool(prompt),
            "testCase": case,
        } | fields

    part = {"pass": False, "reason": PRIVATE, "assertion": {"type": "equals", "value": PRIVATE}}
    graded = {
        "error": PRIVATE,
        "gradingResult": {"pass": False, "reason": PRIVATE, "componentResults": [part]},
    }
    rows = [row(test, 0, **graded) for test in range(6)] + [row(test, 1) for test in range(7)]
    rows.append(row(6, 0, failureReason=2, error=f"Error: cannot send {PRIVATE}"))
    write("a.json", {"results": {"version": 3, "results": rows, "stats": {}}})
    write("a.jsonl", lines(*rows))
    assert sorted(message for _, message in mined("a.json", "a.jsonl")) == [
        "cannot send",
        *["equals failed"] * 6,
    ]
    found = api.evidence_summary("a.jsonl")
    assert (found["excluded"], found["comparisons"][0]["difference"]["finding"]) == (
        {"harness_failure": 1},
        "better",
    )


def test_inspect_logs_in_both_forms():
    def sample(id, value=None, **fields):
        scores = {"match": {"value": value, "answer": PRIVATE, "explanation": PRIVATE}} if value else {}
        return {"id": id, "epoch": 1, "input": PRIVATE, "scores": scores} | fields

    header = {
        "status": "success",
        "plan": {},
        "eval": {"task": "t", "created": "2026-01-01T00:00:00Z", "model": "m"},
    }
    broken = sample(5, error={"message": "ValueError('cannot parse Zanzibar')"})
    samples = [
        sample(1, "C"),
        sample(2, "P"),
        sample(3, {"a": True, "b": 0}),
        sample(4, PRIVATE),
        sample(6, "I", limit="token"),
    ]
    write("a.json", header | {"samples": [*samples, broken]})
    with zipfile.ZipFile("a.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", json.dumps(header))
        archive.writestr(
            "summaries.json", json.dumps([*samples, broken | {"error": "ValueError", "input": ""}])
        )
        archive.writestr("samples/5_epoch_1.json", json.dumps(broken))
    assert (
        mined("a.json")
        == mined("a.eval")
        == mined(".")
        == [
            ("t[2]", "the scorer match gave 0.5"),
            ("t[3]", "the scorer match.b gave 0"),
            ("t[5]", "ValueError: cannot parse"),
            ("t[6]", "it reached the token limit"),
        ]
    )
    assert api.evidence_summary("a.eval")["excluded"] == {"skipped": 1, "harness_failure": 1}
    Path("cut.eval").write_bytes(Path("a.eval").read_bytes()[:-30])
    write("early.json", header | {"status": "started"})
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("a", "")
    for name, why in {
        "cut.eval": "cut short",
        "early.json": "not ended",
        "other.zip": "Inspect task",
    }.items():
        with pytest.raises(InputError, match=why):
            mined(name)


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        ("KeyError('no column price')", "KeyError: no column price"),
        ("ValueError('Zanzibar')", "ValueError"),
        ("ValueError('merger')", "ValueError"),
        ("Error: bad answer: what was never said", "bad answer"),
        (
            "RuntimeError('sandbox timed out after 1.5 seconds')",
            "RuntimeError: sandbox timed out after 1.5 seconds",
        ),
        (f"API error: 429 Too Many Requests\n{PRIVATE}", "API error: 429"),
        ("", ""),
    ],
)
def test_an_error_ends_where_it_starts_to_quote(error, kept):
    assert discreet.opening(error, [{"content": PRIVATE}]) == kept


def test_a_claude_code_transcript_gives_failed_calls_and_api_errors():
    def turn(role, *content, **fields):
        return {"type": role, "sessionId": "s", "message": {"content": list(content)}} | fields

    rows = [{"type": "new-kind"}, turn("user") | {"message": {"content": PRIVATE}}]
    outputs = [
        ("Bash", f"Exit code 1\n{PRIVATE}\nKeyError: {PRIVATE}"),
        ("Bash", f"Exit code 3\n{PRIVATE}"),
        ("Edit", f"<tool_use_error>String to replace not found in file.\nString: {PRIVATE}</tool_use_error>"),
        ("mcp__mail", [{"type": "text", "text": PRIVATE}]),
        ("Read", PRIVATE),
    ]
    for id, (tool, output) in zip("abcde", outputs, strict=True):
        rows.append(turn("assistant", {"type": "tool_use", "id": id, "name": tool, "input": {"a": PRIVATE}}))
        rows.append(
            turn(
                "user",
                {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": tool != "Read"},
            )
        )
    rows.append(
        turn("assistant", {"type": "text", "text": f"API Error: 529 {PRIVATE}"}, error="server_error")
    )
    write("project/s.jsonl", lines(*rows))
    write("project/s/tool-results/big.json", [PRIVATE])
    assert mined("project") == [
        ("API", "API Error: 529 server_error"),
        ("Bash", "Exit code 3"),
        ("Bash", "KeyError"),
        ("Edit", "String to replace not found in file"),
        ("mcp__mail", "it failed"),
    ]
    with pytest.raises(InputError, match="evidence mine"):
        api.evidence_summary("project")


def test_an_evaluators_result():
    result = {"accuracy": 0.3, "cases": {"a": True, "b": {"score": 0, "feedback": CAUSES[0]}, "c": 0}}
    write("result.json", result)
    write("unsealed.json", result | {"dev_score": 1})
    assert mined("result.json") == [("b", CAUSES[0]), ("c", "no feedback")]
    assert (api.mine(["result.json"])["held_out"], api.mine(["unsealed.json"])["held_out"]) == (0, 2)
    for content, why in [
        ({"cases": {"a": 1.7}}, "feedback"),
        ({"feedback": "x"}, "cases"),
        ({"cases": {"a": {}}}, "score"),
    ]:
        write("bad.json", content)
        with pytest.raises(InputError, match=why):
            mined("bad.json")


def test_the_attempts_that_history_prints():
    crash = {"attempt": 1, "verdict": "failed", "reason": "crash", "detail": f"It exited.\n{CAUSES[0]}\nbye"}
    write("history.json", [{"attempt": 0, "verdict": "baseline", "reason": None}, crash])
    write("show.json", crash | {"cases": {}, "feedback": None})
    assert mined("history.json", "show.json") == [("attempt 1", f"It exited. {CAUSES[0]}")]
    with pytest.raises(InputError, match="--run"):
        api.evidence_summary("history.json")
    write("status.json", {"run": "elsewhere", "verdicts": {}})
    with pytest.raises(InputError, match="history --json"):
        mined("status.json")


def test_harbor_jobs_are_generations_in_the_order_given():
    harbor_job("z", range(4))
    harbor_job("a", range(13))
    found = api.evidence_summary("z", "a/")
    assert [(each["generation"], each["success"]["successes"]) for each in found["generations"]] == [
        ("z", 4),
        ("a", 13),
    ]
    assert found["comparisons"][0]["difference"]["finding"] == "better"
    harbor_job("other", [], 1, agent_info={"name": "a", "model_info": {"name": "big"}})
    with pytest.raises(Declined, match="--model big"):
        api.evidence_summary("a", "other")
    assert api.evidence_summary("a", "other", model="big")["records"] == 1
    with pytest.raises(InputError, match="absent"):
        api.evidence_summary("a", "absent")
