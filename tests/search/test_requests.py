"""Whoever asks a run to record something learns what became of it."""

import json
import os
import signal

import pytest

from tests import forked
from tests.harness import until, value

pytestmark = pytest.mark.slow

# As a later release might send it: with a field that the run's controller does not know.
FROM_A_LATER_RELEASE = """
from autoresearch.util import files
write = files.write_json
def later(path, value):
    request = path.parent.name == "requests" and "data" in value
    write(path, value | {"data": value["data"] | {"novel": 1}} if request else value)
files.write_json = later
"""


def later(project, *arguments):
    return forked.call(arguments, project.repo, project.env, patience=60, prelude=FROM_A_LATER_RELEASE)


def left(project):
    return sorted(each.suffix for each in project.folder.glob("requests/[!.]*"))


@pytest.fixture
def live(project):
    """It has one keep, and its second proposal waits."""
    project.plan(value(9), f"{project.gate()}; {value(8)}")
    project.pid = project.json("run", "--background")["pid"]
    project.at_gate()
    return project


def test_every_sender_is_told_of_a_refusal(live):
    live.call("export", "--apply")
    live.write({"src/other": "x"})
    before = len(live.events())
    status, _, err = later(live, "export", "--dir", live.outside / "best")
    assert status == 0 and "the run's record does not show it" in err
    for command in (["steer", "Less."], ["approve"], ["submit"], ["stop"], ["stop", "--after"], ["rollback"]):
        status, out, err = later(live, *command)
        assert status == 1 and "did not record that" in err and "novel" in err and "Recorded" not in out
    assert "The rollback is done" in err
    assert (len(live.events()), left(live), live.json("status")["state"]) == (before, [], "running")
    assert "has reverted it already" in live.call("rollback").stderr


def test_a_run_that_does_not_answer_is_not_said_to_have_recorded(live):
    os.kill(live.pid, signal.SIGSTOP)
    commands = (["steer", "Less."], ["export"], ["approve"])
    steering, exporting, approving = started = [live.start(*each) for each in commands]
    assert [each.wait() for each in started] == [0, 0, 1]
    assert steering.stdout.read().startswith("Queued") and "is queued" in exporting.stderr.read()
    assert "nothing was recorded" in approving.stderr.read()
    os.kill(live.pid, signal.SIGCONT)
    until(lambda: not left(live))
    run = live.json("steer", "More.")
    assert (run["steering"], run["queued"]) == (["Less.", "More."], False)
    assert [each["step"] for each in run["promotion"]] == ["exported"]


def test_a_request_that_is_removed_unanswered_is_not_taken_for_recorded(live):
    os.kill(live.pid, signal.SIGSTOP)
    steering = live.start("steer", "Less.")
    (request,) = until(lambda: list(live.folder.glob("requests/*.json")))
    request.unlink()
    assert steering.wait() == 1 and "removed without an answer" in steering.stderr.read()


@pytest.mark.parametrize("content", ['{"kind": "steered", "data": {}}', '{"kind": "ste', "[]"])
def test_a_refusal_whose_sender_has_gone_is_kept_and_told(project, content):
    project.plan(value(9), value(8), budget={"attempts": 1})
    project.call("run")
    project.write({"requests/1-a.json": content}, project.folder)
    assert "was not recorded" in project.call("resume", "--attempts", 2).stderr
    kept = project.folder / "requests/1-a.refused"
    assert json.loads(kept.read_text())["request"] == content
    assert str(kept) in project.call("history").stderr
    kept.unlink()
    assert project.call("history").stderr == "" and project.verdicts() == ["kept", "kept"]
