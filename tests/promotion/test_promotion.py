"""Approval, overrides, measuring what was applied, and rolling it back."""

import os
import sys

import pytest

from tests.crashes import KILLED, crash
from tests.harness import SCORE, fingerprint, value
from tests.search.test_held_out import general, held  # noqa: F401

LINES = "".join(f"{number}\n" for number in range(20))
REQUIRED = {"require_approval": True}


def steps(project, attempt):
    return [(each["step"], each["owner"]) for each in project.json("show", attempt)["promotion"]]


def declined(project, *arguments):
    """What it said. It must leave the repository as it was, down to git's objects."""
    before = fingerprint(project.repo)
    said = project.error(*arguments, status=1)
    assert fingerprint(project.repo) == before
    return said


def test_an_approval_is_for_one_tree_on_the_evidence_of_its_time(project):
    project.plan(value(9), value(11), value(8), budget={"attempts": 2}, policy=REQUIRED)
    read = project.json("run")
    assert read["approval"] == {"required": True, "status": "none", "owner": None}
    assert " approve " in project.call("status").stdout
    for form in ([], ["--apply"], ["--patch", "p"], ["--dir", "d"], ["--override", "I insist"]):
        assert "has no approval" in declined(project, "export", *form)
    approved = project.json("approve", "--head", read["head"][:12], "--comment", "Read the diff.")
    assert (approved["tree"], approved["head"]) == (project.json("show", 1)["tree"], read["head"])
    assert "approve --attempt 2" in declined(project, "export", "--attempt", 2)
    project.call("export")

    project.call("resume", "--attempts", 3)
    assert "Test approved attempt 1, but attempt 3 was kept since" in declined(
        project, "export", "--attempt", 1
    )
    assert "has no approval" in declined(project, "export")
    assert "the evidence has changed" in declined(project, "approve", "--head", read["head"])
    project.call("approve")
    project.call("export", "--apply")
    judge = "judge@" + read["evaluator"]["digest"]
    assert steps(project, 3) == [
        ("proposed", "command"),
        ("evaluated", judge),
        ("approved", "Test"),
        ("applied", "Test"),
    ]
    assert "since void" in project.call("show", 1).stdout and project.json("verify")["ok"]


def test_a_denial_holds_for_what_builds_on_it_even_where_no_approval_is_required(project):
    project.search(value(9), value(8))
    project.call("approve", "--deny", "--attempt", 1)
    assert "Test denied attempt 1." in declined(project, "export", "--attempt", 1)
    assert "which attempt 2 builds on" in declined(project, "export")
    project.call("approve")
    project.call("export")
    project.call("approve", "--deny", "--attempt", 1)  # the later word counts
    assert "which attempt 2 builds on" in declined(project, "export", "--apply")
    assert project.json("status")["approval"]["status"] == "denied"
    project.call("approve", "--attempt", 1)
    assert project.json("status")["approval"]["status"] == "approved"
    project.call("approve", "--deny")
    assert "denied attempt 2" in declined(project, "export", "--apply")


def test_a_live_run_takes_an_approval_and_its_final_measurement_voids_it(project):
    project.plan(value(9), project.gate(), policy=REQUIRED, selection={"final_pairs": 2})
    running = project.start("run")
    project.at_gate()
    project.call("approve")
    assert project.json("status")["approval"]["status"] == "approved"
    project.open()
    assert running.wait() == 0
    assert "the gain was measured since" in declined(project, "export")


def test_a_proposer_cannot_approve_or_export_even_without_a_sandbox(project):
    ours = f"{sys.executable} -m autoresearch"
    log = project.outside / "said"
    plainly = f"cd {project.repo}; {ours} export --apply --override mine 2>> {log}"
    # With none of its variables, and from an orphan in a session of its own.
    clean = f"env -i PATH=$PATH AUTORESEARCH_HOME={project.home}"
    slyly = f"(setsid {clean} sh -c '{ours} approve 2>> {log}; touch {log}.done' &); until [ -e {log}.done ]; do sleep 0.05; done"
    project.plan(value(9), f"{plainly}; {slyly}", proposer={"sandbox": "off"}, policy=REQUIRED)
    running = project.spawn("run")  # whose supervisor is the real one
    assert running.wait() == 0
    assert log.read_text().count("Only a person can") == 2
    assert project.json("status")["promotion"] == []


def test_only_an_override_exports_what_a_gate_stopped(held):  # noqa: F811
    held.search(f"{value(9)}; {general(11)}", f"{value(8)}; echo changed > README", value(20))
    assert "failed the holdout (holdout_worse)" in declined(held, "export", "--attempt", 1)
    assert "broke a rule (outside_mutable)" in declined(held, "export", "--attempt", 2)
    assert "--override" in held.error("export", "--attempt", 2, "--override", " ")
    for attempt in (1, 2):
        held.call("export", "--attempt", attempt, "--override", f"Reason {attempt}")
        overridden, exported = held.json("show", attempt)["promotion"][2:]
        assert (overridden["owner"], overridden["comment"]) == ("Test", f"Reason {attempt}")
        assert exported["step"] == "exported"
    assert held.git("show", f"{exported['target']}:README") == "changed"
    assert "changes nothing" in held.call("export", "--attempt", 3, "--override", "Why not").stderr
    assert [each["data"]["gates"] for each in held.events() if each["kind"] == "overridden"] == [
        ["holdout_worse"], ["outside_mutable"]
    ]  # fmt: skip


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
        assert "does not hold the export" in declined(project, "measure")
        project.git(*(["merge", "--no-edit", "won"] if way == "merge" else ["cherry-pick", "main..won"]))
        project.git("branch", "-D", "won")
        project.git("reflog", "expire", "--expire=now", "--all")
        project.git("gc", "-q", "--prune=now")


@pytest.mark.parametrize("way", ["apply", "patch", "cherry-pick", "merge"])
def test_a_rollback_undoes_the_export_and_nothing_else(searched, way):
    assert "has no export" in declined(searched, "rollback")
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
    assert "has not been rolled back" in declined(searched, "rollback")


def test_a_rollback_never_loses_later_work(searched):
    searched.call("export", "--apply")
    searched.write({"src/value": "7\n"})
    assert "uncommitted changes to src/value" in declined(searched, "rollback")
    searched.commit()
    assert "Later work in src/value" in declined(searched, "rollback")
    searched.commit({"src/value": "8\n", "src/new": "new, and improved\n"})
    assert "Later work in src/new" in declined(searched, "rollback")


def test_exports_are_rolled_back_one_at_a_time_and_can_be_applied_again(searched):
    searched.call("export", "--apply", "--attempt", 1)
    searched.call("export")  # which shares its first commit with what was applied, and is never merged
    assert searched.json("rollback")["attempt"] == 1
    searched.call("export", "--apply", "--attempt", 1)
    searched.call("export", "--apply")
    searched.call("export", "--apply")  # which adds nothing
    for attempt, score in ((2, "9\n"), (1, "10\n")):
        assert searched.json("rollback")["attempt"] == attempt
        assert (searched.repo / "src/value").read_text() == score
    assert not searched.git("diff", searched.start_commit)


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


def test_a_rollback_off_the_branch_says_how_to_bring_it_there(searched):
    searched.call("export", "--apply")
    searched.git("checkout", "--detach")
    assert "no branch has the rollback" in searched.call("rollback").stderr
    commit = searched.git("rev-parse", "HEAD")
    searched.git("checkout", "main")
    assert f"git cherry-pick {commit[:12]}" in declined(searched, "rollback")


@pytest.mark.parametrize("request_survives", [True, False])
def test_a_rollback_that_is_killed_is_made_and_recorded_once(searched, request_survives):
    searched.call("export", "--apply")
    assert crash(searched, ["rollback"], ["rolled_back"], "before") == KILLED
    reverted = searched.git("rev-parse", "HEAD")
    for request in () if request_survives else (searched.folder / "requests").iterdir():
        os.unlink(request)
    assert searched.json("rollback")["commit"] == reverted == searched.git("rev-parse", "HEAD")
    assert [step for step, _ in steps(searched, 2)].count("rolled_back") == 1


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
    assert "does not hold the export" in declined(project, "measure", f"{applied}^")
    taken = project.json("status")["promotion"]
    assert [each.get("verdict") for each in taken] == [None, "better", "worse", "failed"]
    assert project.json("verify")["ok"]
