import json

import pytest

from autoresearch.meta.settings import Battery
from tests.harness import alive, until, value

pytestmark = pytest.mark.slow


def told(project):
    path = project.outside / "told"
    return path.read_text().splitlines() if path.exists() else []


def telling(project):
    return ["sh", "-c", f'echo "$AUTORESEARCH_STATE" >> {project.outside}/told']


def test_it_is_told_the_result_by_the_start_commits_script_and_can_read_the_run(project):
    out = project.outside
    script = f"""#!/bin/sh
        cat > {out}/stdin; autoresearch status --json > {out}/status
        printf '%s\\n' "$AUTORESEARCH_RUN" "$AUTORESEARCH_SUMMARY" "$(cat src/value)" > {out}/told"""
    project.write({"src/notify": script})
    (project.repo / "src/notify").chmod(0o755)
    project.commit()
    project.plan(f"{value(8)}; echo 'touch {out}/candidate' >> src/notify", on_finish="./src/notify")
    project.write({"src/notify": f"#!/bin/sh\ntouch {out}/candidate"})  # as after `export --apply`
    run = project.json("run")
    assert project.verdicts() == ["kept"] and not (out / "candidate").exists()
    assert told(project) == [
        run["run"],
        f"Run {run['run']} finished after 1 attempt (it used all its attempts): no proven gain: none was measured",
        "10",
    ]
    assert json.loads((out / "stdin").read_text()) == json.loads((out / "status").read_text()) == run
    assert not list(project.home.glob("scratch/*"))


def test_it_runs_once_for_each_end_that_nobody_asked_for(project):
    steps = f"{project.gate()}; exit 1", value(8)
    project.plan(*steps, budget={"attempts": 2, "failures": 1}, on_finish=telling(project))
    running = project.start("run")
    project.at_gate()
    project.call("stop")
    running.wait()
    assert told(project) == []
    project.open()
    project.call("resume", status=1)
    assert told(project) == ["halted"]
    project.call("resume", "--background")
    until(lambda: len(told(project)) == 2)
    assert "--attempts" in project.call("resume").stderr
    project.write({"src/value": "5\n"})
    assert project.json("submit", "--as-is")["verdict"] == "kept"
    assert told(project) == ["halted", "finished"]


def test_a_failure_is_reported_and_changes_nothing(project):
    script = f"test -e {project.outside}/gate || {{ echo no network; exit 7; }}"
    project.plan(value(8), value(7), budget={"attempts": 1}, on_finish=["sh", "-c", script])
    assert "no network" in project.call("run").stderr
    assert project.json("status")["state"] == "finished" and "no network" in project.call("status").stdout
    project.call("verify")
    project.open()
    assert project.json("resume", "--attempts", 2)["on_finish_failure"] is None


def test_a_battery_hands_it_to_the_outer_run():
    table = {
        "tasks": [{"demo": "bin-packing"}],
        "proposer": {"command": "true"},
        "on_finish": "./notify.sh now",
    }
    table["inner"] = {"proposer": {"kind": "tune"}}
    assert Battery.model_validate(table).outer()["on_finish"] == {
        "command": ["./notify.sh", "now"],
        "timeout": 60,
    }


def test_the_timeout_ends_it(project):
    run = project.search(on_finish={"command": ["sh", "-c", project.gate()], "timeout": 1})
    assert "`timeout` of 1s" in run["on_finish_failure"]
    assert not any(alive(int(path.read_text())) for path in project.outside.glob("gate.pid"))


def test_a_missing_program_is_noticed_and_a_check_tells_nobody(project):
    for command, problem in {
        "no-such-notifier": "Install it",
        "./notify.sh": "not in the start commit",
        "./README": "chmod +x",
    }.items():
        project.plan(on_finish=command)
        said = project.call("run").stderr
        assert problem in said and "could not be started" in said
    assert "chmod +x" in project.call("check", "--time", "0.01", status=1).stdout
    project.plan(on_finish=telling(project))
    assert "`on_finish` is there" in project.call("check", "--time", "0.01").stdout
    assert told(project) == []
