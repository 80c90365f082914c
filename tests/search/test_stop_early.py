"""`stop_early`, through the real command."""

import pytest

from tests.harness import SCORE, alive, value

# The value 99 hangs at step 4, or only pauses once `finish` exists, and claims a fine score when it is stopped.
# The value 98 is good in its first evaluation alone.
TRAIN = """v=$(cat src/value)
trap 'echo "score: 0"; exit 0' TERM
[ $v = 98 ] && mkdir OUT/once && v=1
[ $v = 99 ] && [ ! -e OUT/finish ] && { sleep 600 & echo $! > OUT/child; }
for step in 1 2 3 4 5 6 7 8 9 10; do
  [ $step = 4 ] && [ $v -gt 90 ] && { sleep 0.2 & wait; }
  echo "step $step score $((v + 10 - step + AUTORESEARCH_SEED % 2)) | MISSING_KEY"
done"""


def judge(project, **keys):
    project.judge(TRAIN.replace("OUT", str(project.outside)), stop_early=True, timeout=30, grace=0.5, **keys)


@pytest.mark.slow
def test_a_hopeless_first_evaluation_is_stopped_and_no_pair_or_comparison_is(project):
    judge(project, pass_env=["MISSING_KEY"])
    project.search(
        value(5),
        value(99),
        value(3),
        value(98),
        selection={"rule": "confirm", "final_pairs": 2},
        budget={"attempts": 4, "failures": 1},
        search={"repairs": 1},
    )
    assert project.verdicts()[:3] == ["kept", "behind", "kept"]
    first, *later = [each["score"] for each in project.json("show", "4")["samples"] if each["attempt"] == 4]
    assert first <= 2 and later and set(later) <= {98, 99}
    stopped = project.json("show", "2")
    assert (stopped["verdict"], stopped["score"]) == ("rejected", None)
    assert project.json("show", "3")["parent"] == 1
    assert not alive(int((project.outside / "child").read_text()))
    for command in (["history"], ["show", "2"], ["brief"]):
        shown = " ".join(project.call(*command).stdout.split())
        assert "step 3" in shown and "behind attempt 1" in shown

    project.open("finish")
    project.write({"src/value": "99\n"})
    project.commit()
    assert project.json("compare", "HEAD~", "HEAD", status=1)["reason"] == "not_better"


@pytest.mark.slow
def test_the_curve_outlasts_a_crash_and_a_submission_runs_to_the_end(project):
    judge(project)
    project.plan(f"{project.gate()}; {value(99)}", search={"workers": 2})
    project.start("run")
    project.at_gate()
    project.kill_controller()
    project.open()
    project.call("resume")
    project.open("finish")
    project.write({"src/value": "99\n"})
    project.call("submit")
    assert project.verdicts() == ["behind", "not_better"]


def test_check_says_whether_it_sees_a_curve(project):
    for script, level in ((SCORE, "warning"), ('seq -f "step %g score $(cat src/value)" 5', "ok")):
        project.judge(script, stop_early=True)
        project.plan(value(1))
        found = project.json("check", "--time", "0.01")["findings"]
        assert [each["level"] for each in found if each["topic"] == "curve"] == [level]


@pytest.mark.slow
def test_pythons_output_is_not_held_back(project):
    script = "import time\nv = int(open('src/value').read())\nfor n in range(9): print('epoch', n, 'score', v); n == 4 and v > 10 and time.sleep(600)"
    project.judge(f'python -c "{script}"', stop_early=True, timeout=20)
    project.search(value(99))
    assert project.verdicts() == ["behind"]
