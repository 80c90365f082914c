"""The hook in docs/evidence.md, as it is written there."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import agent_trial
from mock_setups import REFUSALS
from tests.harness import until

PAGE = (Path(__file__).parents[2] / "docs/evidence.md").read_text()
SCRIPT, SETTINGS, CALLER = re.findall(
    r"```\w+\n(.*?)```", PAGE.partition("## Recording from a hook")[2], re.S
)
FILES = {".claude/record.py": SCRIPT, ".claude/settings.json": SETTINGS, "check.sh": "grep -q 7 src/value"}
# As Claude Code 2.1.358 sent it, less the keys that the recipe does not read.
STOP = {
    "transcript_path": "gone.jsonl",
    "prompt_id": "5fc965fe-ab67-4053-9141-251f7862cfb6",
    "model": "claude-sonnet-5-6",
    "hook_event_name": "Stop",
    "stop_hook_active": False,
}


@pytest.mark.slow
def test_the_first_example_and_its_feedback(project):
    first, feedback = re.findall(r"```(?:sh|json)\n(.*?)```", PAGE, re.S)[:2]
    subprocess.run(["sh", "-ec", first], cwd=project.repo, env=project.env, check=True, capture_output=True)
    project.write({"feedback.json": feedback})
    project.call("evidence", "record", "feedback.json")
    assert re.search(
        "t-41 .* side_effect_failure .* was task_failure", project.call("evidence", "list").stdout
    )


@pytest.mark.slow
def test_a_failed_check_is_recorded_and_the_hook_never_blocks_the_agent(project):
    project.commit(FILES)
    command = json.loads(SETTINGS)["hooks"]["Stop"][0]["hooks"][0]["command"]

    def stop(env=(), **changes):
        env = project.env | {"CLAUDE_PROJECT_DIR": str(project.repo), **dict(env)}
        given = json.dumps(STOP | changes)
        done = subprocess.run(command, shell=True, input=given, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout

    assert stop() == stop(stop_hook_active=True) == stop({"AUTORESEARCH_ATTEMPT": "1"}) == (0, "")
    assert stop(model="not a name") == (1, "")
    (record,) = project.json("evidence", "list")
    assert (record["id"], record["observed"]) == (STOP["prompt_id"], "task_failure")


@pytest.fixture
def claude():
    if not (agent_trial.programs("claude", agent_trial.TOOLS) / "claude").exists():
        pytest.skip("claude is not installed")
    with agent_trial.started("claude") as trial:
        trial.write(trial.repo, FILES)
        trial.env |= {"PATH": f"{Path(sys.executable).parent}:{trial.env['PATH']}", "MODEL": STOP["model"]}
        del trial.env["CLAUDECODE"]
        yield trial


def listed(trial):
    return json.loads(trial.call("evidence", "list", "--json").stdout)


def ask(trial, command):
    env = trial.env | {"TASK": "Lower the score."}
    subprocess.run(command, shell=True, cwd=trial.repo, env=env, stdin=subprocess.DEVNULL, timeout=240)
    return listed(trial)


@pytest.mark.slow
def test_the_real_agents_success_is_recorded_without_the_conversation(claude):
    claude.model.turns = claude.setup.edit("Seven is less.")
    (record,) = ask(claude, CALLER.replace(" -p ", " --permission-mode=acceptEdits -p "))
    assert (record["observed"], record["model"]) == ("success", STOP["model"])
    assert record["elapsed_seconds"] > 0 and not re.search("Seven|Lower", json.dumps(record))


@pytest.mark.slow
def test_the_caller_records_the_real_agents_failure(claude):
    claude.model.turns = [REFUSALS["400"]]
    assert [record["observed"] for record in ask(claude, CALLER)] == ["harness_failure"]


@pytest.mark.slow
def test_the_hook_records_a_failure_in_a_session_that_goes_on(claude):
    claude.model.turns = [REFUSALS["400"]]
    command = [claude.program, "-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=claude.repo, env=claude.env, **pipes) as session:
        asking = {"type": "user", "message": {"role": "user", "content": "Lower the score."}}
        print(json.dumps(asking), file=session.stdin, flush=True)
        (record,) = until(lambda: listed(claude), "the record")
    assert record["observed"] == "harness_failure" and record["failure_category"]
