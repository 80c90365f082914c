"""`audit`, the options that move the edit boundary for one run, and overrides."""

import pytest

from tests.harness import fingerprint, value
from tests.rules.test_key_paths import PRESET, SPEC, swap
from tests.search.test_held_out import held  # noqa: F401

WIDER = SPEC.replace("allow_shell: false", "allow_shell: true")


def failures(found):
    return {each["gate"]: each["reasons"] for each in found["gates"] if each["result"] != "passed"}


@pytest.fixture
def guarded(project):
    project.commit({"h.yaml": SPEC, "tests/t": "1"})
    project.judge(frozen=["tests/**"])
    keys = ["src/**", "h.yaml#context", "h.yaml#execution_policy"]
    project.plan(
        f"{swap('size: 10', 'size: 9')}; {value(1)}", mutable=keys, guards=PRESET, policy={"max_edits": 2}
    )
    return project


def test_every_gate_is_reported_and_only_an_override_passes_them(guarded):
    guarded.write({"h.yaml": WIDER, "tests/t": "2", "new": "", "src/__pycache__/litter": ""})
    before = fingerprint(guarded.repo)
    found = guarded.json("audit", "--record", status=1)
    assert failures(found) == {
        "judge": ["frozen"],
        "surfaces": ["outside_mutable"],
        "guards": ["guard"],
        "edits": ["max_edits"],
    }
    assert found["edits"] == 3 and guarded.count("evaluations") == 0
    assert "a text of 1 to" in guarded.error("audit", "--override", " ")
    passed = guarded.json("audit", "--override", "The release needs it")
    assert passed["ok"] and passed["reasons"][-1] == "repeat"
    listed = guarded.json("audit", "--list")
    assert [(each["verdict"], each["owner"]) for each in listed] == [
        ("refused", "Test"),
        ("overridden", "Test"),
    ]
    assert listed[0]["gates"] == found["gates"]
    assert "The release needs it" in guarded.call("audit", "--list").stdout
    assert fingerprint(guarded.repo) == before


@pytest.mark.slow
def test_an_empty_revision_is_not_taken_for_head(guarded):
    guarded.write({"h.yaml": WIDER})
    assert "'' is not a commit" in guarded.error("audit", "")
    assert "'' is not a commit" in guarded.error("compare", "main", "")


def test_a_branch_is_audited_whole_and_not_by_its_own_objective(guarded):
    start = guarded.git("rev-parse", "HEAD")
    guarded.git("checkout", "-qb", "idea")
    loose = (guarded.repo / "autoresearch.toml").read_text().replace('h.yaml"\n', 'other.yaml"\n')
    guarded.commit({"h.yaml": WIDER, "autoresearch.toml": loose})
    guarded.commit({"src/value": "1\n"})
    expected = {"surfaces": ["protected", "outside_mutable"], "guards": ["guard"], "edits": ["max_edits"]}
    assert failures(guarded.json("audit", "HEAD", status=1)) == expected
    guarded.git("checkout", "-q", "main")
    guarded.commit({"README": "The main line moves on.\n"})
    found = guarded.json("audit", "idea", status=1)
    assert (found["base"], failures(found)) == (start, expected)
    assert "no parent" in guarded.error("audit", guarded.git("rev-list", "--max-parents=0", "HEAD"))


@pytest.mark.slow
def test_the_options_move_the_boundary_and_a_run_keeps_them(project):
    project.plan(value(11), "echo x > README", f"{value(1)}; touch src/a", budget={"attempts": 1})
    options = ("--mutable", "src/**", "--mutable", "README", "--protected", "README", "--max-edits", 1)
    project.call("run", *options)
    assert "Test set --mutable src/** --mutable README" in project.call("resume", "--attempts", 3).stdout
    assert project.verdicts() == ["not_better", "protected", "max_edits"]
    project.write({"src/value": "11\n"})
    assert failures(project.json("audit", "--protected", "src", status=1)) == {
        "surfaces": ["protected"],
        "repeat": ["repeat"],
    }
    assert "not a key path" in project.error("audit", "--mutable", "a.yaml#")


@pytest.mark.slow
def test_the_holdout_is_used_once_for_a_candidate_that_passes_the_rest(held):  # noqa: F811
    held.plan(value(9))
    held.write({"src/general": "11\n"})
    printed = held.call("audit", "--require-holdout", "--record", status=1).stdout
    assert "refused (holdout_worse)" in printed and "4242" not in printed
    again = held.json("audit", "--require-holdout", status=1)
    assert failures(again) == {"repeat": ["repeat"], "holdout": []}
    held.write({"src/general": "9\n"})
    assert held.json("audit", "--require-holdout")["gates"][-1]["gate"] == "holdout"
    assert len(list(held.home.glob("held-out/*/audit-*"))) == 2


def test_a_change_to_held_out_data_is_seen(project):
    project.commit({"src/dev": "a\n", "src/holdout": "b\n"})
    project.judge(splits={name: str(project.repo / "src" / name) for name in ("dev", "holdout")})
    project.plan(value(9))
    project.commit({"src/holdout": "c\n"})
    assert failures(project.json("audit", "HEAD", status=1)) == {"judge": ["protected"]}


@pytest.mark.slow
def test_a_submission_with_an_override_is_measured_but_never_with_another_evaluator(guarded):
    guarded.call("run")
    guarded.write({"h.yaml": WIDER.replace("size: 10", "size: 9"), "src/value": "0\n", "tests/t": "2"})
    assert guarded.json("submit", "--override", "Needed", status=1)["reason"] == "frozen"
    guarded.write({"tests/t": "1"})
    assert guarded.json("submit", status=1)["reason"] == "guard"
    kept = guarded.json("submit", "--override", "Needed")
    assert kept["verdict"] == "kept"
    assert [each["step"] for each in kept["promotion"]] == ["proposed", "overridden", "evaluated"]
    (step,) = guarded.json("status")["promotion"]
    assert (step["attempt"], step["owner"], step["gates"], step["comment"]) == (
        4,
        "Test",
        ["guard"],
        "Needed",
    )
    assert guarded.json("verify")["ok"]


@pytest.mark.slow
def test_a_proposer_cannot_override(project):
    tried = f"cd {project.repo}; autoresearch audit --override mine 2> {project.outside}/said"
    project.search(tried, proposer={"sandbox": "off"})
    assert "Only a person can override a gate" in (project.outside / "said").read_text()
