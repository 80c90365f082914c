"""Nothing that ends a worker goes unseen."""

import pytest

from tests import forked
from tests.harness import value

AFTER_A_CANCELLING = """
from autoresearch.search import loop, threads
def work(self, worker):
    if self._monitor.lock.failure is None and not self._claimed:
        self._claimed.add(0)
        try:
            while True:
                self._monitor.lock.wait()
        finally:
            raise RuntimeError("its clean-up failed")
    raise threads.Cancelled
loop.Loop.work = work
"""
OUT_OF_PLACE = """
from autoresearch.search import loop, threads
def work(self, worker):
    raise threads.OutOfBudget("time")
loop.Loop.work = work
"""
NO_THREAD = """
import threading
start = threading.Thread.start
def once(thread, started=[]):
    if getattr(thread._target, "__name__", "") == "work":
        if started:
            raise RuntimeError("can't start new thread")
        started.append(thread)
    start(thread)
threading.Thread.start = once
"""


@pytest.mark.parametrize(
    ("prelude", "told"),
    [
        (AFTER_A_CANCELLING, "its clean-up failed"),
        (OUT_OF_PLACE, "budget ran out"),
        (NO_THREAD, "can't start new thread"),
    ],
    ids=["after a cancelling", "out of place", "no thread"],
)
def test_a_failure_ends_every_worker_and_is_told_and_the_run_resumes(project, prelude, told):
    project.plan(value(9), search={"workers": 3})
    status, _, err = forked.call(["run"], project.repo, project.env, patience=60, prelude=prelude)
    assert status == 3 and told in err
    assert project.json("resume")["best"]["score"] == 9
