"""A person in the loop: `steer`, `stop --after`, `submit` and manual runs."""

import json

import pytest

from tests.harness import fingerprint, until, value

pytestmark = pytest.mark.slow

LINES = "".join(f"line {n}\n" for n in range(9))


def test_guidance_reaches_every_later_brief_and_stop_after_lets_the_attempt_finish(project):
    keep = f"cp $AUTORESEARCH_BRIEF {project.outside}/brief$AUTORESEARCH_ATTEMPT"
    project.env["MY_TOKEN"] = "hunter2-hunter2"
    project.plan(f"{keep}; {project.gate()}; {value(9)}", f"{keep}; {value(8)}", f"{keep}; {value(7)}")
    project.start("run")
    project.at_gate()
    project.call("steer", "Use a trie, with hunter2-hunter2.")
    stopping = project.start("stop", "--after", "--json")
    until(lambda: project.json("status")["stopping"])
    project.open()
    run = json.loads(stopping.communicate()[0])
    assert (run["state"], run["attempts"], run["in_flight"], project.count("proposals")) == (
        "stopped",
        1,
        [],
        1,
    )
    assert "once the run goes on" in project.call("steer", "And a cache.").stdout
    assert project.json("resume")["steering"] == ["Use a trie, with [hidden MY_TOKEN].", "And a cache."]
    briefs = [(project.outside / f"brief{n}").read_text() for n in (1, 2, 3)]
    assert [("Use a trie" in each, "And a cache" in each) for each in briefs] == [
        (False, False),
        *[(True, True)] * 2,
    ]
    assert "characters" in project.error("steer", " ") and project.json("verify")["ok"]


def test_a_submission_to_a_live_run_is_merged_onto_the_best(project):
    project.commit({"src/notes": LINES})
    project.plan(
        f"{project.gate()}; {value(9)}; sed -i 's/line 0/theirs/' src/notes",
        value(20),
        budget={"attempts": 3},
    )
    project.write({"step3.sh": value(30)}, project.outside)
    project.start("run")
    project.at_gate()
    project.write(
        {"src/value": "5\n", "src/notes": LINES.replace("line 8", "mine"), "src/new": "x", "todo.txt": "x"}
    )
    before = fingerprint(project.repo)
    submitting = project.start("submit", "-m", "Five is less", "--prediction", "It halves", "--json")
    until(lambda: project.json("status")["submissions"])
    project.open()
    out, err = submitting.communicate()
    attempt = json.loads(out)
    assert (attempt["attempt"], attempt["parent"], attempt["verdict"], attempt["submitted"]) == (
        2,
        1,
        "kept",
        True,
    )
    assert "todo.txt" in err and "src/value" in err
    assert "export --apply" in err
    assert project.json("wait")["attempts"] == 3 and project.count("proposals") == 2
    assert fingerprint(project.repo) == before
    project.call("export", "--dir", project.outside / "won")
    assert (project.outside / "won/src/notes").read_text() == LINES.replace("line 0", "theirs").replace(
        "line 8", "mine"
    )
    assert "Prediction  It halves\nOutcome     from 9 to 5 (-44.4%)" in project.call("show", 2).stdout


def test_a_finished_run_takes_commits_and_patches_past_its_budget_and_measures_its_gain_again(project):
    run = project.search(value(9), selection={"final_pairs": 2}, budget={"attempts": 1})
    assert run["gain"]["estimate"] == 1
    project.git("checkout", "-qb", "idea")
    project.commit({"src/value": "6\n"})
    project.git("checkout", "-q", "main")
    assert project.json("submit", "idea")["verdict"] == "kept"
    run = project.json("status")
    assert (run["state"], run["reason"], run["gain"]["estimate"], project.count("proposals")) == (
        "finished",
        "attempts",
        4,
        1,
    )
    patch = "--- a/src/value\n+++ b/src/value\n@@ -1 +1 @@\n-{}\n+{}\n"
    project.write(
        {
            "on-best": patch.format(6, 7),
            "windows": patch.format(10, 4).replace("\n", "\r\n").encode("utf-16"),
            "unfit": patch.format(77, 1),
            "outside": "--- /dev/null\n+++ b/cheat\n@@ -0,0 +1 @@\n+1\n",
            "escape": "--- /dev/null\n+++ b/../../../cheat\n@@ -0,0 +1 @@\n+1\n",
        },
        project.outside,
    )
    assert project.json("submit", project.outside / "on-best")["reason"] == "not_better"
    assert project.json("submit", project.outside / "on-best", status=1)["repeats"]["attempt"] == 3
    assert project.json("submit", project.outside / "windows")["score"] == 4
    assert project.json("submit", project.outside / "outside", status=1)["reason"] == "outside_mutable"
    for name in ("unfit", "escape"):
        assert "fits neither" in project.error("submit", project.outside / name)
    assert "'nonsense'" in project.error("submit", "nonsense")
    assert "nothing to submit" in project.error("submit", status=1)
    project.env["MY_TOKEN"] = "hunter2-hunter2"
    project.write({"src/key": "hunter2-hunter2"})
    assert "Nothing was submitted" in project.error("submit", status=1)
    assert project.json("status")["attempts"] == 6 and project.json("verify")["ok"]


def test_after_an_export_only_the_new_change_is_submitted_and_as_is_undoes_a_keep(project):
    project.search(f"{value(9)}; touch src/one", f"{value(8)}; rm src/one")
    project.call("export", "--attempt", 1, "--apply")
    project.write({"src/value": "7\n"})
    assert project.json("submit")["paths"] == ["src/value"]
    project.write({"src/value": "6\n"})
    assert project.json("submit", "--as-is")["paths"] == ["src/one", "src/value"]


def test_a_stopped_run_judges_a_submission_without_its_proposer(project):
    project.plan(f"{project.gate()}; {value(9)}", value(3))
    project.start("run")
    project.at_gate()
    project.call("stop")
    project.write({"src/value": "5\n"})
    assert project.json("submit")["attempt"] == 1
    run = project.json("status")
    assert (run["state"], run["reason"], project.count("proposals")) == ("stopped", "submit", 1)
    assert project.json("resume")["best"] == {"attempt": 2, "score": 3}


def test_a_submission_outlives_its_command_and_its_controller(project):
    project.judge(f'test "$(cat src/value)" != 5 || {{ {project.gate()}; }}; echo "score: $(cat src/value)"')
    project.search(value(9))
    project.write({"src/value": "5\n"})
    submitting = project.start("submit")
    project.at_gate()
    submitting.kill()
    submitting.wait()
    project.open()
    run = project.json("resume")
    assert (run["state"], run["best"]) == ("finished", {"attempt": 2, "score": 5})


@pytest.mark.parametrize("ending", ["attempts", "request"])
def test_a_manual_run(project, ending):
    project.write({"holdout": "h"}, project.root)
    project.judge(splits={"holdout": str(project.root / "holdout")}, exact=True)
    project.plan(proposer={"kind": "manual"}, budget={"attempts": 3}, selection={"rule": None})
    started = project.call("run")
    assert "waits for `submit`" in started.stdout and "a manual proposer works outside" in started.stdout
    assert "submit" in project.call("brief").stdout
    for number in (8, 9, 7)[: 2 + (ending == "attempts")]:
        project.write({"src/value": f"{number}\n"})
        assert "not protected" in project.call("submit").stderr
    run = project.json("resume", "--finish") if ending == "request" else project.json("status")
    assert (run["state"], run["reason"], run["gain"]["proven"]) == ("finished", ending, True)
    assert project.verdicts()[:2] == ["kept", "not_better"]
    project.write({"src/value": "1\n"})
    if ending == "attempts":
        assert "resume --attempts" in project.error("submit", status=1)
        assert project.json("resume", "--attempts", 4)["reason"] == "manual"
    assert project.json("submit")["verdict"] == "kept"


def test_two_submissions_at_once_share_a_budget_and_a_merged_one_can_be_pruned(project):
    project.plan(proposer={"kind": "manual"}, budget={"attempts": 2})
    project.call("run")
    project.write({"src/value": "8\n", "src/latin": b"caf\xe9\n"})
    project.call("submit")
    assert "this is no patch" in project.call("diff", 1).stderr
    (project.repo / "src/latin").unlink()
    project.write({"src/value": "7\n"})
    statuses = sorted(process.wait() for process in [project.start("submit") for _ in range(2)])
    assert statuses == [0, 1] and project.verdicts() == ["kept", "kept"]
    project.call("gc", "--prune")
    assert project.json("verify")["ok"]
