import os
import pty
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness import value

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", ["--help", "status"])
def test_looking_imports_nothing_heavy(project, command):
    project.search(value(1))
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {
        line.split("|")[-1].strip().split(".")[0] for line in project.call(command).stderr.splitlines()
    }
    assert "click" in imported
    assert not imported & {"pydantic", "pygit2", "numpy", "scipy", "optuna", "rich", "psutil", "wcmatch"}


def test_plain_lines_in_a_pipe_and_every_view_as_text(project):
    project.plan(value(8), "touch x")
    out = project.call("run").stdout
    assert "\x1b" not in out and "\r" not in out
    assert [line.split()[1:3] for line in out.splitlines() if line.startswith("attempt")] == [
        ["0", "baseline"], ["1", "kept"], ["2", "refused"],
    ]  # fmt: skip
    for command, expected in {
        "status": "8, attempt 1 (unconfirmed",
        "runs": project.folder.name,
        "history": "refused (outside_mutable)",
        "show 2": "not `mutable`: x",
        "diff": "-10\n+8\n",
        "logs 1": "score: 8",
        "logs 1 --follow": "score: 8",
        "brief": "This is attempt 3",
        "verify": "is intact",
        "gc": "Freed",
    }.items():
        assert expected in project.call(*command.split()).stdout


def test_live_progress_on_a_terminal(project):
    project.plan(f"{project.gate()}; {value(8)}")
    project.env["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    process = project.spawn("run", stdout=theirs)
    os.close(theirs)
    seen = b""
    while b"attempt 1 of 1: proposal" not in seen:
        seen += os.read(ours, 4096)
    project.open()
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            seen += chunk
    os.close(ours)
    assert process.wait() == 0 and b"\x1b[2K" in seen and b"kept" in seen


def test_a_reader_that_leaves_does_not_end_the_run(project):
    project.plan(f"{project.gate()}; {value(8)}", value(7))
    process = project.spawn("run")
    project.at_gate()
    process.stdout.close()
    project.open()
    assert (process.wait(), process.stderr.read()) == (0, "")
    assert project.verdicts() == ["kept", "kept"]


def test_a_run_is_this_repositorys_latest_unless_it_is_named(project):
    assert "no run yet" in project.error("status")
    first, second = project.search(value(1))["run"], project.json("run")["run"]
    assert project.json("status", cwd=project.repo / "src")["run"] == second
    assert project.json("status", "--run", first[:8], cwd=project.outside)["run"] == first
    assert "--run ID" in project.error("status", cwd=project.outside)
    assert "No run's id" in project.error("status", "--run", "zz")
    project.git("init", "-q", cwd=project.outside)
    assert project.json("runs", cwd=project.outside) == []
    assert [run["run"] for run in project.json("runs", "--all", cwd=project.outside)] == [first, second]


def test_wrong_usage_is_status_2_with_a_next_step(project):
    assert "autoresearch.toml" in project.error("run")
    assert "--workers" in project.error("run", "--workers", 2)
    assert "not a duration" in project.error("resume", "--time", "soon")
    project.plan(evaluator="nobody")
    assert "evaluator add" in project.error("run")
    project.plan(proposer={"command": ["./propose.sh"]})
    project.write({"propose.sh": ""})
    assert "commit it" in project.error("run")
    project.env["AUTORESEARCH_HOME"] = str(project.repo / "state")
    project.judge()
    assert "inside the repository" in project.error("run")
