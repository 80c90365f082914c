"""Work that outlives a command which the host measures."""

import sys

import pytest

from tests.harness import value
from tests.process.test_sandbox import MECHANISMS, use

pytestmark = pytest.mark.slow

PLATFORMS = (*MECHANISMS, "none", "portable")
BURN = f"{sys.executable} -S -c 'import time\nwhile time.process_time() < 0.3: pass'"
SERVER = """
import pathlib, socket, sys
server = socket.socket(socket.AF_UNIX) if sys.argv[1] == "unix" else socket.socket()
server.bind("socket.log" if sys.argv[1] == "unix" else ("127.0.0.1", 0))
server.listen()
pathlib.Path("ready.log").touch()
while sys.argv[1] == "busy":
    pass
server.accept()
"""


def serve(kind):
    return f"({sys.executable} -S server.py {kind}; true) & while [ ! -e ready.log ]; do sleep 0.01; done"


def search(project, platform, *scripts, **keys):
    """The attempts in which each of these scripts is the program that is measured."""
    if platform in MECHANISMS:
        use(project, platform)
    elif platform == "portable":
        project.env["AUTORESEARCH_PORTABLE"] = "1"
    project.commit({f"{10 + number}.sh": script for number, script in enumerate(["sleep 0.1", *scripts])})
    project.commit({"server.py": SERVER})
    keys = {"metric": "@wall", "sandbox": "auto" if platform in MECHANISMS else "off"} | keys
    project.judge(". ./$(cat src/value).sh; echo score: 1", **keys)
    project.search(*(value(11 + number) for number in range(len(scripts))))
    return project.json("history")[1:]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_work_in_the_background_is_counted_or_gives_no_score(project, platform):
    ways = ["sleep 0.4 &", "setsid sleep 0.4 &", "(setsid sh -c 'sleep 0.4 &' > /dev/null 2>&1 &)"]
    *brief, endless = search(project, platform, *ways, "(setsid sleep 600 &)")
    assert [each["score"] >= 0.4 for each in brief] == [True] * 3
    assert (endless["reason"], endless["score"]) == ("unfinished", None)
    assert "`sleep 600`" in endless["detail"]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_background_cpu_time_is_counted(project, platform):
    (attempt,) = search(project, platform, f"({BURN} &)", metric="@cpu")
    # Where it can only be sampled, the last moments are missed.
    assert attempt["reason"] == "unfinished" or attempt["score"] >= (0.15 if platform == "portable" else 0.3)


def test_the_cpu_time_of_a_child_that_nobody_waits_for_is_counted(project):
    child = "os.fork() or (any(time.process_time() > 0.6 for _ in iter(int, 1)), os._exit(0))"
    code = (
        f"import os, signal, time; signal.signal(signal.SIGCHLD, signal.SIG_IGN); r, w = os.pipe(); {child}"
    )
    (attempt,) = search(
        project, "none", f"{sys.executable} -S -c '{code}; os.close(w); os.read(r, 1)'", metric="@cpu"
    )
    assert attempt["score"] >= 0.2


@pytest.mark.parametrize("platform", ["landlock", "bubblewrap"])
def test_background_memory_is_counted_also_for_a_constraint(project, platform):
    hog = f"""(sleep 0.1; {sys.executable} -S -c 'b"x" * 100_000_000') &"""
    (attempt,) = search(project, platform, hog, metric="score", constraints={"@rss": {"max": 80e6}})
    assert attempt["reason"] in ("constraint", "unfinished")


@pytest.mark.parametrize("platform", PLATFORMS)
def test_an_idle_helper_may_stay(project, platform):
    tracker = f"{sys.executable} -c 'from multiprocessing import resource_tracker as t; t.ensure_running()'"
    attempts = search(
        project, platform, serve("tcp"), serve("unix"), tracker, network=platform == "landlock-alone"
    )
    assert [each["score"] is not None for each in attempts] == [True] * 3


@pytest.mark.parametrize("platform", ["landlock", "bubblewrap"])
def test_a_server_covers_neither_its_own_work_nor_that_of_others(project, platform):
    busy, beside = search(project, platform, serve("busy"), f"{serve('tcp')}; sleep 600 &")
    assert busy["reason"] == beside["reason"] == "unfinished"
    assert "server.py busy" in busy["detail"] and "server.py" not in beside["detail"]


def test_a_metric_that_the_evaluator_reports_does_not_wait(project):
    (attempt,) = search(project, "none", "sleep 600 &", metric="score")
    assert attempt["score"] == 1
