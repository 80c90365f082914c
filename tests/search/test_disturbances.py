"""What the machine, the user and other commands may do during a run."""

import json
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from tests.harness import SCORE, alive, until, value
from tests.search.test_control import held_at_five

pytestmark = pytest.mark.slow


def finish(project, command="wait"):
    project.open()
    assert project.json(command)["state"] == "finished"
    assert [each["score"] for each in project.json("history")] == [10, 8, 5, 3]
    assert project.json("verify")["ok"]


def test_stale_locks_and_half_made_worktrees(project):
    held_at_five(project)
    project.kill_controller()
    locks = [
        "store.git/refs/attempts/3.lock",
        "store.git/packed-refs.lock",
        "store.git/config.lock",
        "store.git/index.lock",
    ]
    project.write(dict.fromkeys([*locks, "work/proposal/git/worktrees/tree/index.lock"], ""), project.folder)
    shutil.rmtree(project.folder / "work/bench/git/objects")
    (project.folder / "store.git/refs/attempts/1").write_text("")
    finish(project, "resume")
    assert project.git("--git-dir", project.folder / "store.git", "show", "attempts/1:src/value") == "8"


def test_worktrees_deleted_under_a_live_run_cost_no_attempt(project):
    held_at_five(project)
    shutil.rmtree(project.folder / "work")
    finish(project)


def test_a_reused_pid_is_neither_taken_for_the_controller_nor_signalled(project):
    evaluator = held_at_five(project)
    project.kill_controller()
    until(lambda: not alive(evaluator) and not list(project.folder.glob("supervisors/*.json")))
    with subprocess.Popen(["sleep", "600"]) as bystander:
        (project.folder / "controller.lock").write_text(json.dumps({"pid": bystander.pid}))
        (project.folder / "supervisors/old.json").write_text(json.dumps({bystander.pid: "an earlier birth"}))
        assert project.json("status")["state"] == "interrupted"
        project.call("stop")
        finish(project, "resume")
        assert bystander.poll() is None
        bystander.kill()


@pytest.mark.parametrize("jump", [-(10**8), 10**8])
def test_a_changed_clock(project, jump):
    clock = f"import os, time; real = time.time; time.time = lambda: real() + {jump} * os.path.exists('{project.outside}/jumped')"
    project.write({"sitecustomize.py": clock}, project.outside)
    project.env["PYTHONPATH"] = str(project.outside)
    held_at_five(project, budget={"attempts": 3, "time": "1h"})
    project.open("jumped")
    finish(project)
    assert project.json("status")["reason"] == "attempts"
    assert project.json("run")["run"] == project.json("status")["run"]


def test_sleep_is_not_charged_to_the_deadline_and_no_score_spans_it(project):
    project.judge(f'if [ "$(cat src/value)" = 5 ]; then {project.gate()}; fi; {SCORE}', timeout=4)
    project.plan(value(8), value(5), value(3))
    controller = psutil.Process(project.json("run", "--background")["pid"])
    project.at_gate()
    everything = [controller, *controller.children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for process in everything:
            if process.is_running():
                os.kill(process.pid, number)
        time.sleep(6 if number == signal.SIGSTOP else 0)
    finish(project)
    assert [event["data"]["cause"] for event in project.events() if event["kind"] == "deferred"] == ["sleep"]


def test_of_two_resumes_at_once_one_is_declined(project):
    held_at_five(project)
    project.kill_controller()
    both = [project.start("resume", "--background") for _ in range(2)]
    assert sorted(process.wait() for process in both) == [0, 1]
    finish(project)
    assert [event["kind"] for event in project.events()].count("run_resumed") == 1


def test_two_runs_in_one_repository_with_readers_and_gc_throughout(project):
    # Or the second would refuse what the first has rejected already, whenever that gets ahead.
    project.plan(*(value(9 - n % 7 - n / 10) for n in range(40)), policy={"allow_repeats": True})
    runs = [project.json("run", "--background")["run"] for _ in range(2)]
    while any(run["state"] == "running" for run in project.json("runs")):
        for command in ("verify", "history", "status", "logs"):
            project.json(command, "--run", runs[1])
        project.json("gc", "--all", "--prune")
    first, second = (project.json("history", "--run", run) for run in runs)
    assert first == second and len(first) == 41
    assert len({project.json("export", "--run", run)["branch"] for run in runs}) == 2


def test_the_user_commits_rebases_and_collects_garbage(project):
    held_at_five(project)
    project.commit({"README": "new"})
    project.git("rebase", "-q", "--root", "--force-rebase", "--reset-author-date", "--signoff")
    project.git("gc", "-q")
    finish(project)
    assert "was not measured" in project.call("export", "--apply").stderr
    assert (project.repo / "src/value").read_text() == "3\n" and (
        project.repo / "README"
    ).read_text() == "new"


def test_the_start_commit_is_pruned_from_the_users_repository(project):
    held_at_five(project)
    project.git("commit", "-q", "--amend", "-m", "Rewritten")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    finish(project)
    assert "--patch" in project.error("export", status=1)
    project.call("export", "--patch", project.outside / "patch")
    project.git("apply", project.outside / "patch")
    assert (project.repo / "src/value").read_text() == "3\n"


def test_the_repository_is_moved(project):
    held_at_five(project)
    project.repo = project.repo.rename(project.root / "moved")
    finish(project)
    project.call("export", "--apply")
    assert (project.repo / "src/value").read_text() == "3\n"


def test_a_moved_repository_with_links_halts_and_resumes_from_its_new_place(project):
    project.write({"build/data": ""})
    project.judge(
        f'if [ "$(cat src/value)" = 5 ]; then {project.gate()}; fi; test -e build/data && {SCORE}',
        link=["build"],
    )
    project.plan(value(8), value(5), value(3))
    project.call("run", "--background")
    project.at_gate()
    project.repo = project.repo.rename(project.root / "moved")
    project.open()
    assert "from its new place" in project.error("wait", status=1)
    finish(project, "resume")


def test_a_stale_lock_in_the_users_repository_is_declined_and_left(project):
    project.search(value(1))
    project.write({".git/index.lock": ""})
    assert "index.lock" in project.error("export", "--apply", status=1)
    assert (project.repo / ".git/index.lock").exists() and (project.repo / "src/value").read_text() == "10\n"


def test_the_portable_path_runs_crashes_and_resumes(project):
    project.env["AUTORESEARCH_PORTABLE"] = "1"
    evaluator = held_at_five(project)
    project.kill_controller()
    until(lambda: not alive(evaluator))
    finish(project, "resume")
