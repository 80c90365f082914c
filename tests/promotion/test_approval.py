"""Approvals, denials and overrides."""

import re
import sys

import pytest

from tests.harness import fingerprint, value
from tests.search.test_held_out import general, held  # noqa: F401

REQUIRED = {"require_approval": True}


def steps(project, attempt):
    return [(each["step"], each["owner"]) for each in project.json("show", attempt)["promotion"]]


def declined(project, *arguments):
    """What it said. It must leave the repository as it was, down to git's objects."""
    before = fingerprint(project.repo)
    message = project.error(*arguments, status=1)
    assert fingerprint(project.repo) == before
    return message


def test_an_approval_is_for_one_tree_on_the_evidence_of_its_time(project):
    project.plan(value(9), value(11), value(8), budget={"attempts": 2}, policy=REQUIRED)
    read = project.json("run")
    assert read["approval"] == {"required": True, "status": "none", "owner": None}
    assert " approve " in project.call("status").stdout
    for form in ([], ["--apply"], ["--patch", "p"], ["--dir", "d"], ["--override", "I insist"]):
        assert "`require_approval`" in declined(project, "export", *form)
    approved = project.json("approve", "--head", read["head"][:12], "--comment", "Read the diff.")
    assert (approved["tree"], approved["head"]) == (project.json("show", 1)["tree"], read["head"])
    assert "approve --attempt 2" in declined(project, "export", "--attempt", 2)
    project.call("export")

    project.call("resume", "--attempts", 3)
    assert re.search("Test .*attempt 1.*attempt 3", declined(project, "export", "--attempt", 1))
    assert "`require_approval`" in declined(project, "export")
    assert read["head"] in declined(project, "approve", "--head", read["head"])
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


@pytest.mark.slow
def test_a_denial_holds_for_what_builds_on_it_even_where_no_approval_is_required(project):
    project.search(value(9), value(8))
    project.call("approve", "--deny", "--attempt", 1)
    assert "Test denied attempt 1." in declined(project, "export", "--attempt", 1)
    assert re.search("attempt 1.*attempt 2", declined(project, "export"))
    project.call("approve")
    project.call("export")
    project.call("approve", "--deny", "--attempt", 1)  # the later decision counts
    assert re.search("attempt 1.*attempt 2", declined(project, "export", "--apply"))
    assert project.json("status")["approval"]["status"] == "denied"
    project.call("approve", "--attempt", 1)
    assert project.json("status")["approval"]["status"] == "approved"
    project.call("approve", "--deny")
    assert "denied attempt 2" in declined(project, "export", "--apply")


@pytest.mark.slow
def test_a_live_run_takes_an_approval_and_its_final_measurement_voids_it(project):
    project.plan(value(9), project.gate(), policy=REQUIRED, selection={"final_pairs": 2})
    running = project.start("run")
    project.at_gate()
    project.call("approve")
    assert project.json("status")["approval"]["status"] == "approved"
    project.open()
    assert running.wait() == 0
    assert "the gain was measured since" in declined(project, "export")


@pytest.mark.slow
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


@pytest.mark.slow
def test_only_an_override_exports_what_a_gate_stopped(held):  # noqa: F811
    held.search(f"{value(9)}; {general(11)}", f"{value(8)}; echo changed > README", value(20))
    assert "holdout_worse" in declined(held, "export", "--attempt", 1)
    assert "outside_mutable" in declined(held, "export", "--attempt", 2)
    assert "--override" in held.error("export", "--attempt", 2, "--override", " ")
    for attempt in (1, 2):
        held.call("export", "--attempt", attempt, "--override", f"Reason {attempt}")
        overridden, exported = held.json("show", attempt)["promotion"][2:]
        assert (overridden["owner"], overridden["comment"]) == ("Test", f"Reason {attempt}")
        assert exported["step"] == "exported"
    assert held.git("show", f"{exported['target']}:README") == "changed"
    assert "--override" in held.call("export", "--attempt", 3, "--override", "Why not").stderr
    assert [each["data"]["gates"] for each in held.events() if each["kind"] == "overridden"] == [
        ["holdout_worse"], ["outside_mutable"]
    ]  # fmt: skip
