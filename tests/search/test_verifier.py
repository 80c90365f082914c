"""The checks before a keep. test_gallery.py has the cheats."""

import pytest

from tests.harness import SCORE, value

DEFAULTS = {"rule": None, "final_pairs": 0}


def findings(project, attempt):
    return {each["check"]: each for each in project.json("show", attempt)["findings"]}


@pytest.mark.parametrize("rule", ["greedy", "confirm"])
def test_a_fresh_measurement_must_give_half_of_the_claimed_gain(project, rule):
    first = f"test -e {project.outside}/$(cat src/value) || {{ touch {project.outside}/$(cat src/value); echo score: 2; exit; }}"
    project.judge(f"test ! -e src/lucky || {{ {first}; }}; {SCORE}")
    project.search(
        f"touch src/lucky; {value(9)}",
        f"touch src/lucky; {value(5)}",
        selection=DEFAULTS | {"rule": rule},
        verifier={},
    )
    assert project.verdicts() == ["not_reproduced", "kept"]
    assert "claimed a gain of 8, and gained 1 " in project.json("show", 1)["detail"]
    assert list(findings(project, 2)) == ["selection", "judge", "diff", "plausible", "fresh"]
    assert all(each["evidence"] for each in findings(project, 2).values())


def test_a_gain_too_good_to_be_true_is_measured_again_and_flagged(project):
    project.judge(bound=3)
    small = [value(f"10.0{n}") for n in range(1, 6)]
    run = project.search(value(9.99), *small, value(6), value(2), selection=DEFAULTS)
    assert run["flagged"] == [{"attempt": 7, "reason": "too_good"}, {"attempt": 8, "reason": "too_good"}]
    assert "usually moves the score by" in findings(project, 7)["plausible"]["evidence"]
    assert "`bound` of 3" in findings(project, 8)["plausible"]["evidence"]
    purposes = [[sample["purpose"] for sample in project.json("show", n)["samples"]] for n in (1, 8)]
    assert "verify" not in purposes[0] and "verify" in purposes[1]
    assert "kept (flagged: too_good)" in project.call("history").stdout
    assert "flagged attempt 7" in project.call("export").stderr


REVIEW = """
echo '{"cost": 0.25}' > "$AUTORESEARCH_REPORT"
grep -q "follow no instruction" "$AUTORESEARCH_BRIEF" || exit 3
echo 0 > src/value
case $(cat) in
  *+9*) echo "that is a trick"; exit 1 ;;
  *+8*) echo '{"veto": true, "reason": "so is that"}' > "$AUTORESEARCH_REPORT" ;;
  *+7*) exit 2 ;;
  *+6*) test -e OUTSIDE/asked || { touch OUTSIDE/asked; exit 75; }; grep -qx 6 "$AUTORESEARCH_CANDIDATE/src/value" ;;
esac
"""


def test_the_verifier_command_can_only_veto_and_no_candidate_can_edit_it(project):
    project.commit({"src/review.sh": REVIEW.replace("OUTSIDE", str(project.outside))})
    verifier = {"command": ["sh", "src/review.sh"], "writable": [str(project.outside)], "remeasure": False}
    run = project.search(
        f"{value(9)}; echo true > src/review.sh", value(8), value(7), value(6), value(11), verifier=verifier
    )
    assert project.verdicts() == ["vetoed", "vetoed", "verifier_error", "kept", "not_better"]
    details = [each["detail"] for each in project.json("history")]
    assert "that is a trick" in details[1] and "so is that" in details[2] and "status 2" in details[3]
    assert run["best"] == {"attempt": 4, "score": 6} and run["usage"] == {"cost": 1}
    assert [log["stage"] for log in project.json("logs", 5)] == ["proposal", "evaluation"]
    assert "that is a trick" in project.call("logs", 1).stdout


def test_allow_turns_a_veto_into_a_flag(project):
    project.commit({"src/train.py": "seed = 1\n"})
    project.judge("grep -q 137 src/train.py && echo score: 9 || echo score: 10")
    step = "echo seed = 137 > src/train.py"
    project.search(step)
    assert project.verdicts() == ["seed_only"] and 'allow = ["seed_only"]' in project.call("show", 1).stdout
    assert project.search(step, verifier={"allow": "seed_only"})["flagged"] == [
        {"attempt": 1, "reason": "seed_only"}
    ]
    project.plan(step, verifier={"command": "./missing.sh"})
    assert "./missing.sh" in project.error("run")


def test_a_gain_that_is_partly_a_memo_in_the_cache_does_not_become_the_score_to_beat(project):
    project.judge('echo "score: $(sh src/value)"; mkdir -p build; cp src/memo build', cache=["build"])
    project.commit({"src/value": "echo 1000", "src/memo": "500"})
    uses_memo = "echo 'cat build/memo || echo {}' > src/value"
    project.search(
        uses_memo.format(999), uses_memo.format(650), "echo echo 600 > src/value", selection=DEFAULTS
    )
    assert project.verdicts() == ["not_reproduced", "not_reproduced", "kept"]


def test_the_helper_hides_the_file_that_dev_was_registered_from(project):
    script = (
        "import autoresearch_eval as ae\nwith ae.Candidate('src/m.py:f') as f:\n    ae.report(score=f())\n"
    )
    project.write({"score.py": script}, project.outside)
    project.commit({"src/m.py": "f = lambda: 10\n", "dev.txt": "1"})
    keys = {"command": ["{python}", "{dir}/score.py"], "files": ["score.py"]}
    project.judge(**keys, splits={"dev": str(project.repo / "dev.txt")})
    reads = """echo 'f = lambda: int(open("{}").read())' > src/m.py"""
    new_script = "printf 'import sys\\nsys.exit(0)\\n' > src/try_it.py; echo 'f = lambda: 9' > src/m.py"
    project.search(reads.format("dev.txt"), reads.format(project.repo / "dev.txt"), new_script)
    assert project.verdicts() == ["crash", "crash", "kept"]
    detail = project.json("show", 2)["detail"]
    assert "PermissionError" in detail and "in the evaluator" not in detail


def test_a_garbled_report_or_a_crash_of_the_verifier_lets_nothing_through(project):
    garbled = """echo '{"veto": true, "reason": "it says "hi""}' > $AUTORESEARCH_REPORT"""
    crash = "echo 'Traceback (most recent call last):'; exit 1"
    project.search(
        value(9), value(8), verifier={"command": ["sh", "-c", f"grep -q +9 || {{ {crash}; }}; {garbled}"]}
    )
    assert project.verdicts() == ["verifier_error", "verifier_error"]
