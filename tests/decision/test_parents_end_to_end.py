import re

import pytest

from autoresearch.views import lineage
from tests.harness import SCORE, value

ARCHIVE = {"strategy": "archive"}
# One step makes it a little worse, and a second step from there makes it much better.
VALLEY = "case $(cat src/value) in 10) echo 11;; *) echo 2;; esac > next; mv next src/value; echo $AUTORESEARCH_ATTEMPT > src/n"


@pytest.mark.slow
def test_a_stepping_stone_leads_where_best_cannot_go(project):
    assert project.search(*[VALLEY] * 3)["best"]["attempt"] == 0
    run = project.search(*[VALLEY] * 40, search=ARCHIVE, target=2, budget={"attempts": 40})
    assert (run["reason"], run["best"]["score"], run["strategy"]) == ("target", 2, "archive")
    history, best = project.json("history"), run["best"]["attempt"]
    stone = history[history[best]["parent"]]
    assert (stone["verdict"], stone["score"], project.json("show", best)["incumbent"]) == ("rejected", 11, 0)
    brief = project.json("brief", best)["brief"]
    assert re.search(r"\b10\b.*attempt 0", brief) and re.search(
        rf"attempt {stone['attempt']}\b.*\b11\b", brief
    )
    assert re.search(
        rf"\n○ {stone['attempt']} .*\n(.*\n)*● {best} +kept", project.call("history", "--tree").stdout
    )
    project.call("gc", "--prune")
    project.call("export", "--apply")
    assert (project.repo / "src/value").read_text() == "2\n" and project.json("verify")["ok"]


def test_by_default_a_stuck_run_changes_course(project):
    project.judge(
        """v=$(cat src/value); echo '{"score": '$v', "cases": {"easy": '$v', "hard": '$((v != 11))'}}'"""
    )
    stuck = VALLEY.rpartition(";")[0]  # the same edit again and again
    run = project.search(*[stuck] * 20, target=2, budget={"attempts": 20})
    history = project.json("history")
    best = history[run["best"]["attempt"]]
    assert [each["attempt"] for each in history if each["kept_with"] == best["attempt"]] == [1]  # no dead end
    assert (run["reason"], run["strategy"], best["parent"]) == ("target", "adaptive", 1)
    assert set(project.verdicts()[1:-1]) == {"repeat"} and best["attempt"] > 5
    brief = project.json("brief", best["attempt"])["brief"]
    assert "different kind of idea" in brief and re.search("beats the best.*: `hard`\\.", brief)


@pytest.mark.slow
def test_an_edit_that_failed_on_the_best_is_no_repeat_on_a_stepping_stone(project):
    project.judge("case $(echo src/?) in 'src/a src/b') echo 1;; 'src/?') echo 10;; *) echo 11;; esac")
    either = "if [ -e src/a ]; then touch src/b; else touch src/a; fi"
    budget = {"attempts": 40, "failures": 40}
    run = project.search(
        "touch src/a", "touch src/b", *[either] * 38, search=ARCHIVE, target=1, budget=budget
    )
    assert run["reason"] == "target" and set(project.verdicts()[2:-1]) <= {"repeat"}


@pytest.mark.slow
def test_a_failure_is_repaired_a_bounded_number_of_times_and_a_broken_rule_never(project):
    project.judge(f"test ! -e src/bug || {{ echo the bug bit >&2; exit 1; }}; {SCORE}")
    report = """echo '{"hypothesis": "go lower"}' > $AUTORESEARCH_REPORT"""
    project.search(
        f"touch src/bug; {value(5)}; {report}", "rm src/bug",
        "touch src/bug", value(4), value(3),
        "touch README.new", "touch src/bug", "rm src/bug", value(9),
        search={"repairs": 2},
    )  # fmt: skip
    assert project.verdicts() == [
        "crash",
        "kept",
        *["crash"] * 3,
        "outside_mutable",
        "crash",
        "empty",
        "not_better",
    ]
    assert [each["parent"] for each in project.json("history")] == [None, 0, 1, 2, 3, 4, 2, 2, 7, 2]
    task = project.json("brief", 2)["brief"].split("## Your task")[1]
    assert "attempt 1" in task and "go lower" in task and "the bug bit" in task
    project.call("export", "--apply")
    assert "Repairs attempt 1, and scores 5." in project.git("log", "-1")


@pytest.mark.slow
def test_the_verifier_reads_all_that_came_after_the_last_keep(project):
    project.judge(f"test ! -e src/bug || exit 1; {SCORE}")
    review = {"command": ["sh", "-c", "! grep -q smuggled"], "remeasure": False}
    project.search(
        "touch src/bug; echo smuggled > src/x", f"rm src/bug; {value(5)}", search=ARCHIVE, verifier=review
    )
    assert project.verdicts() == ["crash", "vetoed"] and project.json("show", 2)["parent"] == 1


def drawn(parents, kept=(), first=0):
    blank = {"reason": None, "flags": [], "score": 1, "hypothesis": "", "paths": [], "submitted": False}
    attempts = [
        blank | {"attempt": n, "parent": parent, "verdict": "kept" if n in kept else "rejected"}
        for n, parent in enumerate(parents)
    ]
    return [
        line.split("  kept")[0].split("  rej")[0].rstrip()
        for line in lineage.draw(attempts[first:]).split("\n")[1:]
    ]


def test_the_tree_keeps_the_line_to_the_best_straight():
    parents = [None, 0, 0, 1, 3, 1, 7, 2, 6]
    assert drawn(parents, kept=(0, 6, 7)) == [
        "● 0", "├─○ 1", "│ ├─○ 5", "│ ○ 3", "│ └─○ 4", "○ 2", "● 7", "● 6", "└─○ 8",
    ]  # fmt: skip
    assert drawn(parents, first=6) == ["○ 7", "○ 6", "└─○ 8"]
    assert drawn([None, *range(5000)])[-2] == "○ 4999"


@pytest.mark.slow
def test_a_submission_goes_onto_the_best_and_not_onto_what_was_being_repaired(project):
    project.judge(f"test ! -e src/bug || exit 1; {SCORE}")
    project.plan("touch src/bug", project.gate(), search=ARCHIVE)
    project.start("run")
    project.at_gate()
    project.call("stop")
    project.write({"src/value": "5"})
    judged = project.json("submit")
    assert (judged["attempt"], judged["parent"], judged["verdict"]) == (2, 0, "kept")


@pytest.mark.slow
def test_a_tree_that_comes_back_after_a_prune_is_no_parent_while_its_own_are_gone(project):
    project.judge(f"test ! -e src/bug || exit 1; {SCORE}")
    steps = ["touch src/bug", value(7), f"touch src/bug; {value(7)}", "rm -f src/bug", value(3)]
    project.plan(*steps, search={"repairs": 2}, budget={"attempts": 2})
    project.call("run")
    project.call("gc", "--prune")
    project.call("resume", "--attempts", 5)
    assert [each["parent"] for each in project.json("history")] == [None, 0, 1, 0, 3, 4]
    assert "gc --prune" in project.error("export", "--attempt", 2, status=1)
    project.call("export")
