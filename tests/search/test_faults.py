"""Short versions of the sweeps in scripts/, a crash at every event, and a disk that is really full."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from autoresearch.record.events import KINDS
from tests.crashes import KILLED, MOMENTS, crash
from tests.harness import SCORE, value

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parents[2] / "scripts"


def sweep(script, *arguments):
    done = subprocess.run([sys.executable, SCRIPTS / script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_kills_at_random_moments():
    assert int(sweep("kill_sweep.py", "--kills", "20").split()[0]) >= 20


def test_kills_at_random_moments_with_workers():
    assert int(sweep("kill_sweep.py", "--workers", "--kills", "5").split()[0]) >= 5


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("fault", ["full", "io", "read-only"])
def test_failed_writes(fault):
    assert " halted" in sweep("write_sweep.py", fault, "--stride", "131", "--jobs", "1").replace(
        "interrupted", "halted"
    )


STEERING = ("steered", "submitted", "tried", "stop_requested", "withdrawn")
# These take workers, stages, an ablation, a battery or a cluster. The tests of those crash at the first five.
ELSEWHERE = ("merged", "staged", "compared", "inner_ended", "budget_set", "unpaired", "ablated", "relocated")
ELSEWHERE += ("checks_run", "duet_tried", "remeasured", "reopened")  # the tests of these crash at them too
ELSEWHERE += ("profiled",)  # as in test_profiles.py
PROMOTING = ("approval", "overridden", "applied", "applied_measured", "rolled_back")  # see test_promotion.py

OF_A_RUN = tuple(kind for kind in KINDS if kind not in STEERING + ELSEWHERE + PROMOTING)


def together_and_each_alone(*groups):
    """One run can take a crash at many kinds of event, and each kind alone takes many runs."""
    alone = [[kind] for group in groups if len(group) > 1 for kind in group]
    return pytest.mark.parametrize(
        "kinds", [*groups, *alone], ids=lambda kinds: f"{kinds[0]}+{len(kinds) - 1}"
    )


@together_and_each_alone(OF_A_RUN)
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_crash_before_within_and_after_each_kind_of_event(project, kinds, moment):
    later = f"echo >> {project.outside}/asked; test $(wc -l < {project.outside}/asked) -gt 2 || exit 75"
    project.write({"holdout": "h", "sealed": "s"}, project.outside)
    project.judge(splits={"holdout": "holdout", "sealed": "sealed"})
    project.plan(
        f"{later if 'deferred' in kinds else 'true'}; {value(8)}",
        value(9),
        budget={"attempts": 1},
        selection={"final_pairs": 2},
    )
    steps = ["run"], ["resume", "--attempts", 2], ["export", "--dir", project.outside / "out"], ["unseal"]
    for step in (*steps, ["gc", "--prune"]):
        # A run that had ended, and is given more, meets each crash anew.
        marks = project.root / ("marks again" if step[0] == "resume" else "marks")
        while crash(project, step, kinds, moment, marks) == KILLED:
            if step == ["run"] and list(project.home.glob("runs/[!.]*")):
                step = ["resume"]
            elif step[0] == "export":
                step = ["export", "--branch", "best"]
    crashes = [mark.name for mark in project.root.glob("marks*/*")]
    assert set(crashes) == set(kinds) <= {event["kind"] for event in project.events()}
    history = [(each["verdict"], each["score"]) for each in project.json("history")]
    assert history == [("baseline", 10), ("kept", 8), ("rejected", 9)]
    assert project.count("evaluations") == 3 + 4 + crashes.count("measured") * (moment == "before")
    assert project.json("verify")["ok"]
    run = project.json("status")
    assert (run["held_out"]["holdout"]["queries"], run["evaluations"]) == (1, 13)


@together_and_each_alone(
    STEERING[:3], ["stop_requested"], ["withdrawn"]
)  # a crash at a stop leaves none to withdraw
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_crash_around_each_event_of_steering_loses_and_doubles_nothing(project, kinds, moment):
    ask = "from autoresearch.record import events, inbox; from autoresearch.search import runs; inbox.add_request(runs.find(None), events.StopRequested())"
    once = f"test -e {project.outside}/asked || {{ touch {project.outside}/asked; cd {project.repo}; python -c '{ask}'; exit 75; }}"
    stops = kinds[0] in ("stop_requested", "withdrawn")
    project.plan(
        f"{once if stops else 'true'}; {value(8)}; $AUTORESEARCH_TRY; true",
        proposer={"sandbox": "off", "tries": int("tried" in kinds)},
    )
    project.write({"src/value": "5\n"})
    for step in (["run"], ["resume"], ["steer", "Less."], ["submit"]):
        while crash(project, step, kinds, moment) == KILLED:
            step = ["resume"]
    run = project.json("resume")
    assert {mark.name for mark in project.root.glob("marks/*")} == set(kinds)
    assert (run["state"], run["steering"], run["submissions"]) == ("finished", ["Less."], 0)
    assert [each["score"] for each in project.json("history")] == [10, 8, 5] and project.json("verify")["ok"]


def test_a_disk_that_is_really_full(project):
    if subprocess.run(
        ["unshare", "-rm", "mount", "-t", "tmpfs", "none", project.outside], capture_output=True
    ).returncode:
        pytest.skip("needs a mount namespace")
    fill = f"test -e {project.outside}/filled || {{ {project.gate('filled')}; exit 1; }}"
    project.judge(f'if [ "$(cat src/value)" = 5 ]; then {fill}; fi; {SCORE}', sandbox="off")
    project.plan(value(8), "cat /dev/zero > src/greedy", value(5))
    script = f"""
        a() {{ {sys.executable} -m autoresearch "$@"; }}
        mount -t tmpfs -o size=150m none {project.home}
        a evaluator add {project.outside}/judge.toml
        a run --background --trust
        while [ ! -e {project.outside}/filled.pid ]; do sleep 0.02; done
        cat /dev/zero > {project.home}/filler; touch {project.outside}/filled
        a wait; a status; rm {project.home}/filler; a resume; a history; a verify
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
