"""Which checkout a command acts on, and that it completes there or changes nothing."""

import pytest

from tests.harness import SCORE, fingerprint, until, value

pytestmark = pytest.mark.slow

ACTING = (
    ["export", "--apply"],
    ["export", "--branch", "b"],
    ["export"],
    ["measure"],
    ["rollback"],
    ["submit"],
)


@pytest.fixture
def searched(project):
    """Its keep changes, adds and deletes files, and swaps a file and a folder."""
    project.commit({"src/a": "a\n", "src/gone/file": "g\n", "src/swap": "s\n"})
    project.judge(f"{SCORE}; echo made > made.log", exact=True, artifacts=["made.log"])
    edit = "echo b > src/a; rm -r src/gone src/swap; mkdir src/swap; echo n > src/swap/new; ln -s a src/link"
    project.search(f"{value(5)}; {edit}", selection={"final_pairs": 2})
    return project


def snapshot(project):
    """All but git's objects and logs."""
    files = {name: each for name, each in fingerprint(project.repo).items() if name.split("/")[0] != ".git"}
    asked = (["for-each-ref"], ["rev-parse", "HEAD"], ["ls-files", "--stage", "-v"])
    return files, [project.git(*each) for each in asked], project.json("status")["promotion"]


def test_in_a_clone_every_command_acts_on_the_clone(searched):
    clone, run = searched.root / "clone", ("--run", searched.folder.name)
    searched.git("clone", "-q", searched.repo, clone)
    searched.write({"src/value": "77\n"})
    before = fingerprint(searched.repo)
    searched.call("export", "--branch", "won", *run, cwd=clone)
    assert searched.git("show", "won:src/value", cwd=clone) == "5"
    applied = searched.json("export", "--apply", *run, cwd=clone / "src")
    assert (applied["target"], (clone / "src/value").read_text()) == (str(clone), "5\n")
    measured = searched.json("measure", *run, cwd=clone)
    assert (measured["verdict"], measured["commit"]) == ("better", applied["commit"])
    searched.call("rollback", *run, cwd=clone)
    assert (clone / "src/value").read_text() == "10\n"
    searched.write({"src/value": "3\n"}, clone)
    assert searched.json("submit", *run, cwd=clone)["score"] == 3
    assert fingerprint(searched.repo) == before


def test_a_rollback_in_one_clone_leaves_the_other_to_roll_back(searched):
    clones, run = [searched.root / name for name in "ab"], ("--run", searched.folder.name)
    for clone in clones:
        searched.git("clone", "-q", searched.repo, clone)
        searched.call("export", "--apply", *run, cwd=clone)
    for clone in clones:
        assert searched.git("show", "HEAD:src/value", cwd=clone) == "5"
        searched.call("rollback", "--reason", f"Not in {clone.name}.", *run, cwd=clone)
        assert searched.git("show", "HEAD:src/value", cwd=clone) == "10"
    assert searched.json("verify")["ok"]


def test_elsewhere_nothing_is_changed(searched):
    other, run = searched.repo / "build/other", ("--run", searched.folder.name)
    searched.git("init", "-q", other)
    searched.git("commit", "-qm", "Unrelated", "--allow-empty", cwd=other)
    searched.call("export", "--apply")
    before = fingerprint(searched.repo), searched.events()
    for command in ACTING:
        assert str(searched.repo) in searched.error(*command, *run, cwd=searched.outside)
        assert str(other) in searched.error(*command, *run, cwd=other, status=1)
    assert (fingerprint(searched.repo), searched.events()) == before
    searched.call("export", "--patch", "p", *run, cwd=searched.outside)
    assert "+5" in (searched.outside / "p").read_text()


@pytest.mark.parametrize(
    ("branch", "key", "setting"),
    [
        ("main", "branch.main.mergeoptions", "-s ours"),
        ("main", "branch.main.mergeoptions", "--squash --no-commit"),
        ("a=b", "branch.a=b.mergeoptions", "--no-such-option"),
        ("main", "pull.twohead", "ours"),
    ],
)
def test_settings_for_merges_have_no_say(searched, branch, key, setting):
    searched.git("branch", "-M", branch)
    searched.git("config", key, setting)
    for command, score in ((["export", "--apply"], "5\n"), (["rollback"], "10\n")):
        assert searched.json(*command)["commit"] == searched.git("rev-parse", branch)
        assert ((searched.repo / "src/value").read_text(), searched.git("status", "-s")) == (score, "")


def test_a_bisect_is_left_alone(searched):
    start = searched.git("rev-parse", "HEAD")
    searched.call("export", "--apply")
    for number in range(3):
        searched.commit({"README": str(number)})
    for command, good in ((["export", "--apply"], f"{start}~"), (["rollback"], start)):
        searched.git("bisect", "start", "main", good)
        before = fingerprint(searched.repo)
        assert "git bisect reset" in searched.error(*command, status=1)
        assert fingerprint(searched.repo) == before
        searched.git("bisect", "reset")


def test_a_detached_head_gets_the_export_and_no_branch_moves(searched):
    start = searched.git("rev-parse", "HEAD")
    searched.git("checkout", "-q", "--detach")
    assert "git switch -c" in searched.call("export", "--apply").stderr
    assert (searched.git("show", "HEAD:src/value"), searched.git("rev-parse", "main")) == ("5", start)


@pytest.mark.parametrize(
    "fault", ["required filter", "optional filter", "refs/heads/main.lock", "index.lock"]
)
def test_when_git_fails_half_way_nothing_has_changed(searched, fault):
    broken = searched.repo / ".git" / fault
    if fault.endswith("filter"):  # on the last file that git writes
        searched.write({".git/info/attributes": "src/value filter=f\n"})
        searched.git("config", "filter.f.clean", "cat")
        searched.git("config", "filter.f.smudge", f"test ! -e '{broken}' && cat")
        searched.git("config", "filter.f.required", str(fault.startswith("required")))
    searched.write({"README": "edited", "staged": "s"})
    searched.git("add", "staged")
    for command in (["export", "--apply", "--artifacts", "made"], ["rollback"]):
        broken.touch()
        before = snapshot(searched)
        assert "Nothing was changed" in searched.error(*command, status=1)
        assert snapshot(searched) == before
        broken.unlink()
        assert searched.json(*command)["commit"] == searched.git("rev-parse", "HEAD")
        assert searched.git("status", "-s", "-uno").splitlines() == ["M README", "A  staged"]


def test_of_two_at_once_the_second_does_not_undo_the_first(searched):
    searched.write({".git/info/attributes": "src/value filter=f\n"})
    searched.git("config", "filter.f.smudge", f"{searched.gate()}; cat")
    first = searched.start("export", "--apply")
    searched.at_gate()
    second = searched.start("export", "--apply")
    with pytest.raises(AssertionError):
        until(lambda: second.poll() is not None, patience=1)
    searched.open()
    assert (first.wait(), second.wait()) == (0, 0)
    assert (searched.git("show", "HEAD:src/value"), searched.git("status", "-s")) == ("5", "")


def test_artifacts_that_cannot_be_written_leave_the_checkout_alone(searched):
    before = snapshot(searched)
    assert "README/made" in searched.error("export", "--apply", "--artifacts", "README/made")
    assert snapshot(searched) == before
