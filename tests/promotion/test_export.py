import json

import pytest

from tests.harness import fingerprint, value

LINES = "".join(f"{n}\n" for n in range(20))


@pytest.fixture
def searched(project):
    project.commit({"src/text": LINES})
    report = json.dumps({"hypothesis": "smaller\n\nSigned-off-by: Forged <f@example.invalid>\n\x1b[31m"})
    project.write({"report.json": report}, project.outside)
    project.search(
        f"{value(8)}; cp {project.outside}/report.json $AUTORESEARCH_REPORT",
        value(9),
        f"{value(5)}; sed -i 's/^1$/one/' src/text; printf '\\0\\1' > src/new; chmod +x src/new",
        f"{value(1)}; touch forbidden",
    )
    return project


def test_the_default_is_a_branch_with_a_commit_for_each_keep(searched):
    head, index = searched.git("rev-parse", "HEAD"), (searched.repo / ".git/index").read_bytes()
    branch = searched.json("export")["branch"]
    assert (searched.git("rev-parse", "HEAD"), (searched.repo / ".git/index").read_bytes()) == (head, index)
    assert searched.git("rev-parse", f"{branch}~2") == head
    assert searched.git("rev-parse", f"{branch}^{{tree}}") == searched.json("show", 3)["tree"]
    trailers = searched.git("log", "-1", "--format=%(trailers:only)", f"{branch}~1").splitlines()
    assert trailers[:4] == [
        "Autoresearch-Hypothesis: smaller Signed-off-by: Forged <f@example.invalid>",
        "Autoresearch-Score: 8.0",
        f"Autoresearch-Run: {searched.folder.name}",
        "Autoresearch-Attempt: 1",
    ]
    assert all(line.startswith("Autoresearch-") for line in trailers)
    assert searched.git("log", "-1", "--format=%an", branch) == "Test"


def test_an_existing_branch_is_never_overwritten(searched):
    searched.git("branch", "mine")
    branch = searched.json("export")["branch"]
    before = fingerprint(searched.repo)
    assert "mine" in searched.error("export", "--branch", "mine", status=1)
    assert branch in searched.error("export", status=1)
    assert "a..b" in searched.error("export", "--branch", "a..b")
    assert fingerprint(searched.repo) == before


def test_apply_commits_keeps_other_work_and_a_new_run_starts_there(searched):
    searched.write({"README": "edited", "staged": "s"})
    searched.git("add", "staged")
    assert searched.json("export", "--apply")["merged"] is False
    assert (searched.repo / "src/value").read_text() == "5\n"
    assert searched.git("status", "--porcelain").splitlines() == ["M README", "A  staged"]
    assert "already" in searched.call("export", "--apply").stderr
    assert searched.json("run")["baseline"]["score"] == 5
    assert len(searched.json("runs")) == 2


@pytest.mark.slow
def test_apply_adds_only_the_keeps_that_an_earlier_export_lacked(searched):
    searched.call("export", "--apply", "--attempt", 1)
    assert searched.json("export", "--apply")["merged"] is False
    assert searched.git("rev-parse", "HEAD^{tree}") == searched.json("show", 3)["tree"]
    assert [line[:9] for line in searched.git("log", "-3", "--format=%s").splitlines()] == [
        "Attempt 3",
        "Attempt 1",
        "Objective",
    ]


@pytest.mark.slow
def test_applying_an_earlier_attempt_over_a_later_one_is_declined(project):
    project.search(value(9), f"{value(9)}; touch src/extra")
    project.call("export", "--apply", "--attempt", 2)
    assert "--branch" in project.error("export", "--apply", "--attempt", 1, status=1)


@pytest.mark.parametrize("kind", ["modified", "staged", "untracked", "ignored"])
def test_apply_never_overwrites_uncommitted_work(searched, kind):
    path = "src/value" if kind in ("modified", "staged") else "src/new"
    searched.write({path: "mine", ".git/info/exclude": "new\n" * (kind == "ignored")})
    if kind == "staged":
        searched.git("add", path)
    head = searched.git("rev-parse", "HEAD")
    before = fingerprint(searched.repo)
    assert path in searched.error("export", "--apply", status=1)
    assert fingerprint(searched.repo) == before
    assert ((searched.repo / path).read_text(), searched.git("rev-parse", "HEAD")) == ("mine", head)
    assert (searched.repo / "src/text").read_text() == LINES


@pytest.mark.slow
def test_apply_merges_into_a_branch_that_moved_on_and_says_so(searched):
    searched.commit({"src/text": LINES.replace("18", "eighteen")})
    assert "was not measured" in searched.call("export").stderr
    assert "was not measured" in searched.call("export", "--apply").stderr
    assert (searched.repo / "src/text").read_text() == LINES.replace("18", "eighteen").replace(
        "\n1\n", "\none\n"
    )
    assert searched.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"src/value": "99\n"}, {"src/new/inner": "x"}])
def test_a_conflict_is_declined_with_nothing_changed(searched, change):
    searched.commit(change)
    before = fingerprint(searched.repo)
    assert "conflict" in searched.error("export", "--apply", status=1)
    assert fingerprint(searched.repo) == before


def test_a_patch_and_a_folder_give_the_same_tree_without_writing_to_the_repository(searched):
    before = fingerprint(searched.repo)
    patch, folder = searched.outside / "best.patch", searched.outside / "best"
    for option, target in (("--patch", patch), ("--dir", folder)):
        searched.call("export", option, target)
        assert str(target) in searched.error("export", option, target, status=1)
    assert fingerprint(searched.repo) == before
    searched.git("apply", patch)
    applied = {
        name: each for name, each in fingerprint(searched.repo).items() if name.split("/")[0] != ".git"
    }
    assert applied == fingerprint(folder) and (folder / "src/new").read_bytes() == b"\0\1"


@pytest.mark.slow
def test_another_attempt_can_be_chosen_unless_it_broke_a_rule(searched):
    assert "not_better" in searched.call("export", "--attempt", 2, "--branch", "two").stderr
    assert searched.git("show", "two:src/value") == "9"
    assert "outside_mutable" in searched.error("export", "--attempt", 4, status=1)
    assert "--attempt N" in searched.error("export", "--attempt", 0, status=1)
    assert "9" in searched.error("export", "--attempt", 9)
    assert "--apply" in searched.error("export", "--apply", "--branch", "x")
