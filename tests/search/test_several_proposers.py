import csv
import io
import re
import shutil

import pytest
import tomlkit

pytestmark = pytest.mark.slow

LOWER = "echo $(($(cat src/value) - 1)) > src/value"
HIGHER = "echo $((100 + AUTORESEARCH_ATTEMPT)) > src/value"


def script(name, line, **keys):
    return {"name": name, "command": ["sh", "-c", line]} | keys


def plan(project, *proposers, **budget):
    project.judge()
    table = {"goal": "Lower.", "evaluator": "judge", "mutable": ["src/**"], "budget": budget}
    table |= {"selection": {"final_pairs": 0}, "proposers": list(proposers)}
    project.write({"autoresearch.toml": tomlkit.dumps(table), ".git/info/exclude": "autoresearch.toml\n"})


def makers(project):
    return [each["proposer"] for each in project.json("history")[1:]]


def test_each_has_its_own_key_and_account_and_every_view_names_it(project):
    project.env |= {"FIRST": "made-up-one", "SECOND": "made-up-two"}
    report = """echo '{"cost": 0.25}' > "$AUTORESEARCH_REPORT" """
    good = script("good", f'[ "$FIRST" -a -z "$SECOND" ] && {LOWER}; {report}', pass_env=["FIRST"])
    poor = script("poor", f'[ "$SECOND" -a -z "$FIRST" ] && {HIGHER}', pass_env=["SECOND"])
    plan(project, poor, good, attempts=5)
    project.trusting = False
    refusal = project.error("run")
    assert "FIRST" in refusal and "SECOND" in refusal
    project.trusting = True
    accounts = {each["name"]: each for each in project.json("run")["proposers"]}
    made = makers(project)
    assert project.verdicts() == [{"good": "kept", "poor": "not_better"}[name] for name in made]
    wins = made.count("good")
    assert [accounts["good"][key] for key in ("attempts", "gain", "cost")] == [wins, wins, wins / 4]
    assert [accounts["poor"][key] for key in ("attempts", "gain", "cost")] == [5 - wins, 0, None]
    rows = csv.DictReader(io.StringIO(project.call("history", "--format", "csv").stdout))
    assert [row["proposer"] for row in rows] == ["", *made]
    for command in (["history"], ["show", 1], ["status"], ["brief", 3]):
        assert "poor" in project.call(*command).stdout
    for name in ("report.md", "report.html"):
        project.call("report", "--output", project.outside / name)
        assert re.search(rf"good.*gain {wins}.*\${wins / 4:g}", (project.outside / name).read_text(), re.S)
    project.call("report", "--bundle", project.outside / "run.zip")
    project.call("verify", project.outside / "run.zip")


def test_those_that_cannot_work_leave_the_run_to_one_that_can(project):
    project.commit({"src/model.toml": "on = true\n"})
    tuner = {"name": "tuner", "parameters": {"src/model.toml#on": {"choices": [True, False]}}}
    plan(project, script("limited", "exit 75"), tuner, script("last", HIGHER), attempts=8)
    done = project.call("run")
    assert "proposer limited" in done.stderr and "proposer tuner" in done.stderr
    assert sorted(makers(project)) == [*["last"] * 7, "tuner"]
    assert [each["resting"] for each in project.json("status")["proposers"]][1:] == ["exhausted", None]


def test_a_killed_run_chooses_as_an_undisturbed_one(project):
    pause = f"[ $AUTORESEARCH_ATTEMPT != 5 ] || {{ {project.gate()}; }}"
    line = f"{pause}; if [ $((AUTORESEARCH_ATTEMPT % 3)) = 0 ]; then {LOWER}; else {HIGHER}; fi"
    plan(project, *(script(name, line, writable=[str(project.outside)]) for name in "abc"), attempts=10)
    project.start("run")
    project.at_gate()
    project.kill_controller()
    project.open()
    project.call("resume")
    resumed = makers(project)
    shutil.rmtree(project.folder)
    project.call("run")
    assert makers(project) == resumed and len(set(resumed[5:])) > 1
