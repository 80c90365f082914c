"""Short versions of the sweeps in scripts/, a crash at every event, and a disk that is really full."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from autoresearch.tracker.events import KINDS
from tests import forked
from tests.harness import SCORE, value

SCRIPTS = Path(__file__).parents[2] / "scripts"


def sweep(script, *arguments):
    done = subprocess.run([sys.executable, SCRIPTS / script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.long
def test_kills_at_random_moments():
    assert int(sweep("kill_sweep.py", "--kills", "20").split()[0]) >= 20


def test_kills_at_random_moments_with_workers():
    assert int(sweep("kill_sweep.py", "--workers", "--kills", "5").split()[0]) >= 5


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    "fault", ["full", *(pytest.param(each, marks=pytest.mark.long) for each in ("io", "read-only"))]
)
def test_failed_writes(fault):
    assert " halted" in sweep("write_sweep.py", fault, "--stride", "131", "--jobs", "2").replace(
        "interrupted", "halted"
    )


STEERING = ("steered", "submitted", "tried", "stop_requested", "withdrawn")
# These take workers, stages, an ablation or a cluster. The tests of those crash at the first three.
ELSEWHERE = ("merged", "staged", "compared", "unpaired", "ablated", "relocated")

# Kills the process around the first event of one kind. It fires once, and leaves a mark that it did.
CRASH = """
import os
from autoresearch.tracker import writer
write, anchor = writer._write, writer._anchor
def die(moment):
    if moment == {moment!r} and not os.path.exists({mark!r}):
        open({mark!r}, "w").close()
        os.kill(os.getpid(), 9)
def crashing(folder, database, entry, *rest):
    if entry.event.kind != {kind!r}:
        return write(folder, database, entry, *rest)
    die("before")
    writer._anchor = lambda *arguments: (die("unanchored"), anchor(*arguments))
    head = write(folder, database, entry, *rest)
    die("after")
    return head
writer._write = crashing
"""


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in STEERING + ELSEWHERE])
def test_a_crash_before_within_and_after_each_kind_of_event(project, kind):
    later = f"echo >> {project.outside}/asked; test $(wc -l < {project.outside}/asked) -gt 2 || exit 75"
    held_out = kind in ("measured_held_out", "unsealed")
    if held_out:
        project.write({"holdout": "h", "sealed": "s"}, project.outside)
        project.judge(splits={"holdout": "holdout", "sealed": "sealed"})
    project.plan(
        f"{later if kind == 'deferred' else 'true'}; {value(8)}",
        value(9),
        budget={"attempts": 1},
        selection={"final_pairs": 2},
    )
    for moment in ("before", "unanchored", "after"):
        for name in ("runs", "held-out"):
            shutil.rmtree(project.home / name, ignore_errors=True)
        (project.outside / "asked").unlink(missing_ok=True)
        mark, evaluations = project.outside / moment, project.count("evaluations")
        crash = CRASH.format(kind=kind, moment=moment, mark=str(mark))
        steps = [["run"], ["resume", "--attempts", 2]]
        steps += {
            "exported": [["export", "--dir", project.outside / f"{moment}.out"]],
            "unsealed": [["unseal"]],
            "pruned": [["gc", "--prune"]],
        }.get(kind, [])
        for step in steps:
            if (
                status := forked.call(list(map(str, step)), project.repo, project.env, prelude=crash)[0]
            ) == -9:
                started = list(project.home.glob("runs/[!.]*"))
                project.call(
                    *(
                        ["resume"]
                        if step == ["run"] and started
                        else ["export", "--branch", moment]
                        if step[0] == "export"
                        else step
                    )
                )
            else:
                assert status == 0
        assert mark.exists()
        history = [(each["verdict"], each["score"]) for each in project.json("history")]
        assert history == [("baseline", 10), ("kept", 8), ("rejected", 9)]
        assert project.count("evaluations") - evaluations == 3 + 4 + (
            (kind, moment) == ("measured", "before")
        )
        assert kind in [event["kind"] for event in project.events()]
        assert project.json("verify")["ok"]
        if held_out:
            run = project.json("status")
            assert (run["held_out"]["holdout"]["queries"], run["evaluations"]) == (
                1,
                9 + (kind == "unsealed"),
            )


@pytest.mark.parametrize("kind", STEERING)
@pytest.mark.parametrize("moment", ["before", "unanchored", "after"])
def test_a_crash_around_each_event_of_steering_loses_and_doubles_nothing(project, kind, moment):
    ask = "from autoresearch.tracker import events, writer; from autoresearch.search import runs; writer.leave_request(runs.find(None), events.StopRequested())"
    once = f"test -e {project.outside}/asked || {{ touch {project.outside}/asked; cd {project.repo}; python -c '{ask}'; exit 75; }}"
    stops = kind in ("stop_requested", "withdrawn")
    project.plan(
        f"{once if stops else 'true'}; {value(8)}; $AUTORESEARCH_TRY; true",
        proposer={"sandbox": "off", "tries": int(kind == "tried")},
    )
    project.write({"src/value": "5\n"})
    mark = project.outside / "mark"
    crash = CRASH.format(kind=kind, moment=moment, mark=str(mark))
    for step in (["run"], ["resume"], ["steer", "Less."], ["submit"]):
        status = forked.call(step, project.repo, project.env, prelude=crash)[0]
        if status == -9:
            project.call("resume")
        assert status in (0, -9)
    run = project.json("resume")
    assert mark.exists() and (run["state"], run["steering"], run["submissions"]) == ("finished", ["Less."], 0)
    assert [each["score"] for each in project.json("history")] == [10, 8, 5] and project.json("verify")["ok"]


def test_a_disk_that_is_really_full(project):
    if subprocess.run(
        ["unshare", "-rm", "mount", "-t", "tmpfs", "none", project.outside], capture_output=True
    ).returncode:
        pytest.skip("needs a mount namespace")
    fill = f"test -e {project.outside}/filled || {{ touch {project.outside}/filled; cat /dev/zero > {project.home}/filler; exit 1; }}"
    project.judge(f'if [ "$(cat src/value)" = 5 ]; then {fill}; fi; {SCORE}', sandbox="off")
    project.plan(value(8), "cat /dev/zero > src/greedy", value(5))
    script = f"""
        a() {{ {sys.executable} -m autoresearch "$@"; }}
        mount -t tmpfs -o size=150m none {project.home}
        a evaluator add {project.outside}/judge.toml
        a run --background; a wait; a status; rm {project.home}/filler; a resume; a history; a verify
    """
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script],
        cwd=project.repo,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("halted (storage)") == 2 and "is full" in done.stdout
    rows = done.stdout.split("WHAT\n")[1].splitlines()[:4]
    assert [row.split()[2] for row in rows] == ["baseline", "kept", "failed", "kept"]
