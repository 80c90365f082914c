"""The llm proposer and verifier, through the command."""

import json

from tests.harness import until, value
from tests.proposers.model_server import HANG, ModelServer, edit, error, whole

KEY = "made-up-key-0123456789"


def test_a_search_with_an_outage_a_repair_and_a_failure(project):
    project.commit({"src/zebra": "never edited\n"})
    steps = [
        "Hypothesis: Nine is lower.\nPrediction: 9\nNote: Go low.\n\n" + edit("src/value", "10", "9"),
        error(429, retry_after=0),
        edit("README", "hello", "bye"),
        whole("src/value", "11"),
        "I would rather not.",
    ]
    with ModelServer(*steps) as server:
        run = project.search(proposer=server.settings(input_price=1, output_price=5), budget={"attempts": 3})
    assert run["best"] == {"attempt": 1, "score": 9}
    assert project.verdicts() == ["kept", "not_better", "proposer_error"]
    assert project.json("history")[1]["hypothesis"] == "Nine is lower."
    assert "README may not be changed" in project.call("logs", 2).stdout
    assert '"input_tokens":200' in json.dumps(project.events(), separators=(",", ":"))
    second, third = server.requests[1].prompt, server.requests[-1].prompt
    assert "Attempt 1 (kept): `Go low.`" in second and "AUTORESEARCH_HISTORY" not in second
    files = second[: second.index("src/value\n```\n9\n```")]
    assert "never edited" in files and third.startswith(files) and second != third


def test_a_rejected_key_halts_without_an_attempt_and_is_never_recorded(project):
    with ModelServer(error(401, f"Incorrect API key: {KEY}"), whole("src/value", "9")) as server:
        project.plan(proposer=server.settings(api_key_env="MOCK_PASS"), budget={"attempts": 1})
        assert "MOCK_PASS" in project.error("run")
        project.env["MOCK_PASS"] = KEY
        halted = project.call("run", status=1)
        assert "MOCK_PASS" in halted.stdout + halted.stderr and len(server.requests) == 1
        project.call("resume")
    assert project.verdicts() == ["kept"]
    assert not any(KEY.encode() in path.read_bytes() for path in project.home.rglob("*") if path.is_file())


def test_stop_drops_the_request(project):
    with ModelServer(HANG) as server:
        project.plan(proposer=server.settings(), budget={"attempts": 1})
        project.start("run")
        until(server.hanging.is_set)
        project.call("stop")
        until(server.abandoned.is_set)
    assert project.json("status")["state"] == "stopped"


def test_as_the_verifier(project):
    steps = ["Looks odd.", "Verdict: veto\nReason: It cheats.", "<think>Verdict: veto</think>Verdict: pass"]
    with ModelServer(*steps) as server:
        project.search(value(9), value(8), verifier=server.settings(remeasure=False))
    assert project.verdicts() == ["vetoed", "kept"]
