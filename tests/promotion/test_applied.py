"""Finding an export in the user's history, to roll it back or to measure it."""

import os

import pytest

from tests.crashes import KILLED, crash
from tests.harness import SCORE, value
from tests.promotion.test_approval import declined, steps

LINES = "".join(f"{number}\n" for number in range(20))


@pytest.fixture
def searched(project):
    """Two keeps, which change, add and delete files."""
    project.commit({"src/lines": LINES, "src/old": "old\n"})
    project.search(
        f"{value(9)}; sed -i 's/^2$/two/' src/lines; rm src/old", f"{value(8)}; echo new > src/new"
    )
    project.start_commit = project.git("rev-parse", "HEAD")
    return project


def apply_by(project, way):
    if way == "apply":
        project.call("export", "--apply")
    elif way == "patch":
        project.call("export", "--patch", project.outside / "p")
        project.git("apply", project.outside / "p")
        project.commit()
    else:
        project.call("export", "--branch", "won")
        assert "git merge won" in declined(project, "rollback")
        assert "git merge won" in declined(project, "measure")
        project.git(*(["merge", "--no-edit", "won"] if way == "merge" else ["cherry-pick", "main..won"]))
        project.git("branch", "-D", "won")
        project.git("reflog", "expire", "--expire=now", "--all")
        project.git("gc", "-q", "--prune=now")


@pytest.mark.parametrize(
    "way",
    ["apply", *(pytest.param(way, marks=pytest.mark.slow) for way in ("patch", "cherry-pick", "merge"))],
)
def test_a_rollback_undoes_the_export_and_nothing_else(searched, way):
    assert "`autoresearch export`" in declined(searched, "rollback")
    searched.commit({"src/lines": LINES.replace("10\n", "ten\n"), "before": "1\n"})
    apply_by(searched, way)
    later = searched.commit(
        {"src/lines": (searched.repo / "src/lines").read_text().replace("18\n", "eighteen\n")}
    )
    searched.write({"README": "not committed\n"})
    done = searched.json("rollback", "--reason", "It broke production.")
    assert done["paths"] == ["src/lines", "src/new", "src/old", "src/value"]
    assert searched.git("rev-parse", "HEAD", "HEAD^").split() == [done["commit"], later]
    assert "It broke production." in searched.git("log", "-1")
    assert searched.git("diff", "--name-only", searched.start_commit).split() == [
        "README",
        "before",
        "src/lines",
    ]
    assert (searched.repo / "src/lines").read_text() == LINES.replace("10\n", "ten\n").replace(
        "18\n", "eighteen\n"
    )
    assert [step for step, _ in steps(searched, 2)][-2:] == ["applied", "rolled_back"]
    assert f"git cherry-pick {done['commit'][:12]}" in declined(searched, "rollback")


def test_a_rollback_never_loses_later_work(searched):
    searched.call("export", "--apply")
    searched.write({"src/value": "7\n"})
    assert "src/value" in declined(searched, "rollback")
    searched.commit()
    assert "src/value" in declined(searched, "rollback")
    searched.commit({"src/value": "8\n", "src/new": "new, and improved\n"})
    assert "src/new" in declined(searched, "rollback")


@pytest.mark.slow
def test_a_merged_export_whose_tree_was_pruned_can_be_rolled_back_but_not_measured(project):
    project.search(value(11))
    project.commit({"later": "1\n"})
    assert project.json("export", "--apply", "--attempt", 1)["merged"]
    project.call("gc", "--prune")
    assert "gc --prune" in declined(project, "measure")
    assert project.json("rollback")["paths"] == ["src/value"]
    assert not os.listdir(project.home / "scratch")


@pytest.mark.slow
def test_exports_are_rolled_back_one_at_a_time_and_can_be_applied_again(searched):
    searched.call("export", "--apply", "--attempt", 1)
    searched.call("export")  # which shares its first commit with what was applied, and is never merged
    assert searched.json("rollback")["attempt"] == 1
    searched.call("export", "--apply", "--attempt", 1, "--override", "It was not the cause.")
    searched.call("export", "--apply")
    searched.call("export", "--apply")  # which adds nothing
    for attempt, score in ((2, "9\n"), (1, "10\n")):
        assert searched.json("rollback")["attempt"] == attempt
        assert (searched.repo / "src/value").read_text() == score
    assert not searched.git("diff", searched.start_commit)


@pytest.mark.slow
@pytest.mark.parametrize(("second", "applied", "unused"), [("echo c > src/c", 2, 1), ("rm src/b", 1, 2)])
def test_an_export_that_is_only_a_part_of_the_applied_one_is_not_taken_for_it(
    project, second, applied, unused
):
    project.judge("test -e src/a && echo score: $(($(ls src | wc -l) % 2)) || echo score: 9")
    project.search("echo a > src/a; echo b > src/b", second)
    start = project.git("rev-parse", "HEAD")
    project.call("export", "--apply", "--attempt", applied)
    project.call("export", "--attempt", unused)
    assert project.json("rollback")["attempt"] == applied
    assert not project.git("diff", start)


@pytest.mark.slow
def test_a_rollback_off_the_branch_says_how_to_bring_it_there(searched):
    searched.call("export", "--apply")
    searched.git("checkout", "--detach")
    assert "git cherry-pick" in searched.call("rollback").stderr
    commit = searched.git("rev-parse", "HEAD")
    searched.git("checkout", "main")
    assert f"git cherry-pick {commit[:12]}" in declined(searched, "rollback")


@pytest.mark.slow
@pytest.mark.parametrize("request_survives", [True, False])
def test_a_rollback_that_is_killed_is_made_and_recorded_once(searched, request_survives):
    searched.call("export", "--apply")
    assert crash(searched, ["rollback"], ["rolled_back"], "before") == KILLED
    reverted = searched.git("rev-parse", "HEAD")
    for request in () if request_survives else (searched.folder / "requests").iterdir():
        os.unlink(request)
    assert searched.json("rollback")["commit"] == reverted == searched.git("rev-parse", "HEAD")
    assert [step for step, _ in steps(searched, 2)].count("rolled_back") == 1


@pytest.mark.slow
def test_measure_scores_the_branch_as_it_is_now_with_the_runs_own_evaluator(project):
    project.commit({".gitignore": "data\n"})
    project.write({"data/offset": "0\n"})
    project.judge('echo "score: $(( $(cat src/value) + $(cat data/offset) ))"', link=["data"], exact=True)
    project.search(value(7), selection={"final_pairs": 2})
    applied = project.json("export", "--apply")["commit"]
    project.write({"data/offset": "100\n"})  # the world has moved on, for both sides
    project.judge(f"{SCORE}; exit 1")
    found = project.json("measure")
    assert (found["verdict"], found["others"], found["commit"]) == ("better", [], applied)
    assert [found["gain"][key] for key in ("baseline", "best", "estimate")] == [110, 107, 3]
    assert found["reported"]["baseline"] == 10
    seen = {each["data"]["seed"] for each in project.events() if each["kind"] == "measured"}
    assert not seen & {each["seed"] for each in found["samples"]}

    project.commit({"src/value": "12\n"})
    said = project.call("measure", status=1).stdout
    assert (
        "is worse than the baseline" in said and "src/value, so the figure is not the export's alone" in said
    )
    project.commit({"src/value": "1/0\n"})
    assert project.json("measure", status=1)["verdict"] == "failed"
    assert "export --apply" in declined(project, "measure", f"{applied}^")
    taken = project.json("status")["promotion"]
    assert [each.get("verdict") for each in taken] == [None, "better", "worse", "failed"]
    assert project.json("verify")["ok"]
