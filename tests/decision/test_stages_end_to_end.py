import pytest

from tests.crashes import KILLED, crash
from tests.harness import SCORE, value

pytestmark = pytest.mark.slow


def with_stages(project, *stages):
    """A stage scores twice the value, and the stage `quick` crashes on 3."""
    log = f'echo "$(cat src/value) ${{AUTORESEARCH_STAGE:-full}} $STEPS" >> {project.outside}/log'
    quick = 'test "$(cat src/value)" != 3 || exit 1; echo "score: $((2 * $(cat src/value)))"'
    project.judge(
        f'{log}; if [ "$AUTORESEARCH_STAGE" ]; then {quick}; else {SCORE}; fi',
        env={"STEPS": 1000},
        setup=[["sh", "-c", f"echo >> {project.outside}/setups"]],
        stages=list(stages),
    )


def test_only_a_candidate_that_passes_every_stage_gets_the_full_evaluation(project):
    with_stages(project, {"name": "quick", "env": {"STEPS": 10}, "threshold": 30}, {"within": "10%"})
    run = project.search(*map(value, (16, 12, 11, 3, 8, 9, 12)), policy={"allow_repeats": False})
    assert project.verdicts() == ["stage", "stage", "not_better", "crash", "kept", "stage", "repeat"]
    lines = (project.outside / "log").read_text().splitlines()
    assert [line for line in lines if "full" in line] == ["10 full 1000", "11 full 1000", "8 full 1000"]
    assert [line for line in lines if line.startswith(("16", "12"))] == [
        "16 quick 10",
        "12 quick 10",
        "12 2 1000",
    ]
    assert (run["evaluations"], project.count("setups"), run["best"]["score"]) == (len(lines), 7, 8)
    details = [each["detail"] for each in project.json("history")]
    assert "`threshold` of 30" in details[1] and "quick" in details[4]
    assert "not `within` 1.6 of attempt 5's 16" in details[6] and details[6] in project.json("brief")["brief"]
    assert project.json("show", 2)["score"] is None and "quick: 24, 2: 24" in project.call("show", 2).stdout


def test_a_stage_has_its_own_command_and_timeout_and_the_baseline_need_not_reach_its_threshold(project):
    command = ["sh", "-c", f'test "$(cat src/value)" != 2 || sleep 60; {SCORE}']
    with_stages(project, {"command": command, "timeout": 2, "threshold": 5})
    project.search(*map(value, (2, 7, 4)))
    assert project.verdicts() == ["timeout", "stage", "kept"] and project.count("evaluations") == 2
    assert "`threshold`" in project.call("check", "--time", 1).stdout


def test_a_stage_that_the_baseline_fails_halts_the_run_and_fails_check(project):
    with_stages(project, {"command": ["false"]})
    assert "stage 1" in project.search(value(1), status=1)["detail"]
    assert "stage 1" in project.call("check", "--time", 1, status=1).stdout


def test_a_recorded_stage_is_not_run_again_after_a_crash(project):
    with_stages(project, {"within": 0})
    project.plan(value(8))
    assert crash(project, ["run"], ["staged"], "after") == KILLED
    assert project.json("resume")["evaluations"] == project.count("evaluations") == 4


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([{"name": "a"}, {"name": "a"}], "same `name`"),
        (["quick.sh"], "as a table"),
        ([{"name": " "}], "1 to 40"),
        ([{"treshold": 1}], "`threshold`"),
    ],
)
def test_bad_stages_are_explained(project, stages, message):
    with pytest.raises(AssertionError, match=message):
        with_stages(project, *stages)
