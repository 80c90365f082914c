import json
from pathlib import Path

import pytest

from tests.harness import value

ROOT = Path(__file__).parents[2]


VERY_SLOW = {"scipy", "optuna", "openai", "sklearn", "distributed", "detect_secrets"}


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("--help", VERY_SLOW), ("status", {*VERY_SLOW, "autoresearch.commands.control"})],
)
def test_a_quick_command_imports_nothing_slow(project, command, unwanted):
    project.search(value(1))
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.split("|")[-1].strip() for line in project.call(command).stderr.splitlines()}
    assert "click" in imported and not imported & unwanted


def test_submit_prints_the_log_of_a_merge_as_a_warning(project):
    project.search(value(8), budget={"attempts": 1})
    project.write({"src/other": "new\n"})
    done = project.call("submit", "--json")
    assert json.loads(done.stdout)["paths"] == ["src/other"]
    (log,) = (each["text"] for each in project.json("logs", 2) if each["stage"] == "proposal")
    assert "attempt 1" in log and f"Warning: {log}" in done.stderr
    project.write({"src/value": "7\n"})
    assert "Warning" not in project.call("submit", "--as-is").stderr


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
        "show 2": "outside_mutable",
        "diff": "-10\n+8\n",
        "logs 1": "score: 8",
        "logs 1 --follow": "score: 8",
        "brief": "attempt 3",
        "verify": "is intact",
        "gc": "Freed",
    }.items():
        assert expected in project.call(*command.split()).stdout


def test_a_reader_that_leaves_does_not_end_the_run(project):
    project.plan(f"{project.gate()}; {value(8)}", value(7))
    process = project.spawn("run")
    project.at_gate()
    process.stdout.close()
    project.open()
    assert (process.wait(), process.stderr.read()) == (0, "")
    assert project.verdicts() == ["kept", "kept"]


def test_a_run_is_this_repositorys_latest_unless_it_is_named(project):
    assert "autoresearch run" in project.error("status")
    first, second = project.search(value(1))["run"], project.json("run")["run"]
    assert project.json("status", cwd=project.repo / "src")["run"] == second
    assert project.json("status", "--run", first[:8], cwd=project.outside)["run"] == first
    assert "--run ID" in project.error("status", cwd=project.outside)
    assert "zz" in project.error("status", "--run", "zz")
    project.git("init", "-q", cwd=project.outside)
    assert project.json("runs", cwd=project.outside) == []
    assert [run["run"] for run in project.json("runs", "--all", cwd=project.outside)] == [first, second]


def test_wrong_usage_is_status_2_with_a_next_step(project):
    assert "autoresearch.toml" in project.error("run")
    assert "common" in project.error("common")  # a module in commands/, but no command
    assert "--workers" in project.error("run", "--workers", 2)
    assert "--time" in project.error("resume", "--time", "soon")
    project.plan(evaluator="nobody")
    assert "evaluator add" in project.error("run")
    project.plan(proposer={"command": ["./propose.sh"]})
    project.write({"propose.sh": ""})
    assert "propose.sh" in project.error("run")
    project.env["AUTORESEARCH_HOME"] = str(project.repo / "state")
    project.judge()
    assert "AUTORESEARCH_HOME" in project.error("run")
