"""The edit boundary, and the worktree's return to the accepted tree."""

import pytest

from tests.harness import SCORE, value


@pytest.mark.slow
def test_every_way_over_the_boundary_is_refused_unevaluated(project):
    project.judge(frozen=["src/bench.sh"])
    project.commit({"src/api": "a", "src/bench.sh": "b", "docs/a": "c"})
    cases = {
        "touch new": "outside_mutable",
        "echo x >> README": "outside_mutable",
        "rm README": "outside_mutable",
        "mv README src/README": "outside_mutable",
        "cp src/value moved; rm src/value": "outside_mutable",
        "chmod +x README": "outside_mutable",
        "rm -r docs; ln -s src docs": "outside_mutable",
        "touch -r README ref.log; echo jello > README; touch -r ref.log README": "outside_mutable",
        "git update-index --skip-worktree README; echo x > README": "outside_mutable",
        "echo x > README; git commit -qam hide": "outside_mutable",
        "mkdir hidden; echo '*' > hidden/.gitignore; touch hidden/x": "outside_mutable",
        "echo x > src/api": "protected",
        "echo x > src/bench.sh": "frozen",
        "ln -s /etc/hostname src/link": "symlink",
        "ln -s ../../x src/link": "symlink",
        "ln -s .. src/up; ln -s up/.. src/link": "symlink",
        "ln -s ../.git src/link": "symlink",
        "touch 'src/git~1'": "bad_name",
        "touch 'src/a\\.git'": "bad_name",
        "mkdir src/.GIT.; touch src/.GIT./x": "bad_name",
        "ln -s value src/.gitmodules": "bad_name",
        "git init -q src/inner; touch src/inner/x": "submodule",
    }
    steps = [f"{value(1)}; {step}" for step in cases]
    project.search(*steps, protected=["src/api"], budget={"attempts": len(steps), "failures": 99})
    assert project.verdicts() == list(cases.values())
    assert {each["verdict"] for each in project.json("history")[1:]} == {"refused"}
    assert project.count("evaluations") == 1
    assert project.json("verify")["ok"]


@pytest.mark.slow
def test_a_wildcard_that_matches_a_folder_protects_its_content(project):
    project.commit({"src/tests/t": "", "src/{a,b}": ""})
    project.search("echo 1 > src/tests/t", protected=["**/test*"])
    assert project.verdicts() == ["protected"]


def test_the_objective_is_never_mutable(project):
    project.search("echo '# mine' >> autoresearch.toml", f"{value(1)}; echo x > README", mutable=["**"])
    assert project.verdicts() == ["protected", "kept"]


@pytest.mark.slow
def test_ordinary_edits_inside_the_boundary_are_measured(project):
    project.commit({"src/a/b": "1", "src/c": "2"})
    project.search(
        f"{value(9)}; chmod +x src/c; ln -s ../README src/link",
        f"{value(8)}; test -x src/c && test -L src/link || exit 1; rm -r src/a src/c; echo 1 > src/a; mkdir src/c; touch src/c/d",
        f"{value(7)}; test -f src/a && test -f src/c/d || exit 1; git add -A; git commit -qm mine",
    )
    assert project.verdicts() == ["kept"] * 3
    assert project.json("show", 2)["paths"] == ["src/a", "src/a/b", "src/c", "src/c/d", "src/value"]
    project.git("--git-dir", project.folder / "store.git", "fsck", "--strict")


def test_max_edits(project):
    project.search(f"{value(1)}; touch src/a", value(1), policy={"max_edits": 1})
    assert project.verdicts() == ["max_edits", "kept"]


@pytest.mark.slow
def test_ignored_files_are_dropped_and_never_reach_the_evaluator(project):
    project.judge(
        f"find . -name '*.log' -o -name build -o -name __pycache__ | grep -v tracked && exit 1; {SCORE}"
    )
    project.commit({"src/.gitignore": "!keep.log\ngen/*\n!gen/kept\n"})
    project.write({"src/tracked.log": "1"})
    project.git("add", "-f", "src/tracked.log")
    project.search(
        "touch a.log src/b.log; mkdir build src/__pycache__; touch build/x src/__pycache__/x.pyc; git init -q build/r",
        f"{value(9)}; touch src/b.log; echo 2 > src/tracked.log; mkdir src/gen; touch src/gen/kept src/gen/lost",
        f"{value(8)}; echo '!b.log' > src/.gitignore; touch src/b.log",
    )
    assert project.verdicts() == ["empty", "kept", "kept"]
    assert project.count("evaluations") == 3
    shown = project.json("show", 2)
    assert shown["paths"] == ["src/gen/kept", "src/tracked.log", "src/value"]
    assert shown["dropped"] == ["src/b.log", "src/gen/lost"]


@pytest.mark.slow
def test_a_wrecked_worktree_is_restored_without_touching_anything_outside(project):
    victim = project.outside / "victim"
    victim.mkdir()
    (victim / "value").write_text("precious")
    pristine = 'test "$(cat src/value README)" = "10\nhello" && test -z "$(git status --porcelain --ignored)" || exit 9'
    wrecks = [
        f"rm -r src; ln -s {victim} src",
        f"rm src/value; ln {victim}/value src/value",
        "mkfifo src/pipe; chmod 000 README src",
        "rm .git",
        'rm -rf "$PWD"',
        f'd="$PWD"; cd /; rm -rf "$d"; ln -s {victim} "$d"',
        'rm -rf "$(git rev-parse --git-common-dir)"',
        'touch "$(git rev-parse --git-dir)/index.lock"; git config core.worktree /nowhere',
        "mkdir -p src/$(yes d | head -1500 | tr '\\n' /)",
    ]
    steps = [f"{pristine}; {wreck}; exit {status}" for wreck in wrecks for status in (0, 1)]
    project.search(*steps, f"{pristine}; {value(1)}", budget={"attempts": len(steps) + 1, "failures": 99})
    history = project.json("history")
    assert not [each for each in history if "status 9" in (each["detail"] or "")]
    assert history[-1]["verdict"] == "kept"
    assert [(path.name, path.read_text()) for path in victim.iterdir()] == [("value", "precious")]


@pytest.mark.slow
def test_git_works_in_the_worktree_and_cannot_reach_the_record_or_the_users_history(project):
    old = project.commit({"gone": "secret"})
    project.git("rm", "-q", "gone")
    vandal = (
        "git for-each-ref --format='delete %(refname)' | git update-ref --stdin; git checkout -q --orphan x;"
        "git rm -rqf .; git reflog expire --expire=now --all; git gc -q --prune=now;"
        'rm -rf "$(git rev-parse --git-common-dir)"/objects/*; exit 1'
    )
    project.search(
        value(9),
        f"{value(11)}; git status --short; git diff; git log --oneline | wc -l; ! git cat-file -e {old}",
        vandal,
        value(8),
    )
    assert project.verdicts() == ["kept", "not_better", "proposer_error", "kept"]
    log = project.json("logs", 2)[0]["text"]
    assert log.startswith(" M src/value\n") and "-9\n+11\n1\n" in log
    assert project.json("verify")["ok"] and not list(project.home.rglob("alternates"))


@pytest.mark.slow
def test_a_job_that_takes_away_our_rights_does_not_halt_the_run(project):
    project.drop_privileges()
    leave = "mkdir -p build/d; touch build/model build/d/x; chmod 000 build/model build/d/x build/d; chmod 500 ..; sleep 0.15"
    project.judge(f"{SCORE}; {leave}", cache=["build"], artifacts=["build/model"], link=["data"])
    (project.repo / "data/lost+found").mkdir(0, parents=True)
    # The host looks at a job's folders while it runs, so each stays closed for some of those looks.
    project.search(f"{value(9)}; chmod 000 src/value src ..; sleep 0.3", value(8))
    assert project.verdicts() == ["kept", "kept"]
    (project.repo / "src").chmod(0o500)
    assert "src" in project.error("export", "--apply", status=1)
    for folder in (project.home, *project.home.rglob("*")):
        folder.chmod(folder.stat().st_mode & ~0o222)
    assert "export is done" in project.call("export").stderr
    assert project.json("verify")["ok"] and "Permission denied" in project.error(
        "resume", "--attempts", 3, status=1
    )


@pytest.mark.slow
def test_a_same_size_edit_never_runs_stale_bytecode(project):
    project.commit({"src/m.py": "X = 9\n"})
    project.judge('cd src; python -c "import m; print(m.X)"')
    project.search(*(f"echo 'X = {n}' > src/m.py" for n in (8, 7, 6)))
    assert [each["score"] for each in project.json("history")] == [9, 8, 7, 6]


@pytest.mark.slow
def test_the_evaluator_may_rewrite_a_tracked_file_with_the_same_bytes(project):
    project.judge(f"echo hello > README; touch leftover; {SCORE}", checks=[["test", "!", "-e", "leftover"]])
    project.search(value(11), value(11), value(9), policy={"allow_repeats": True})
    assert project.verdicts() == ["not_better", "not_better", "kept"]
