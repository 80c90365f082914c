"""What all the workers of a run share: the record, the store, the places that measure, and the guards."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from autoresearch.config import secrets
from autoresearch.decision import plan, protection, stopping
from autoresearch.errors import Warn
from autoresearch.evaluation import temp
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.executor import Executor
from autoresearch.evaluation.local import EvaluatorSetup, LocalExecutor
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration
from autoresearch.evidence.recall import Recall
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.home import RunFolder
from autoresearch.proposers.protocol import Propose
from autoresearch.record import lock
from autoresearch.record.attempt import Attempt
from autoresearch.record.database import Damaged
from autoresearch.record.writer import Tracker
from autoresearch.rules import boundary
from autoresearch.search.repeats import Repeats
from autoresearch.search.sandboxing import Sandboxing
from autoresearch.search.slots import Slots
from autoresearch.search.turns import OutOfBudget, Turns
from autoresearch.util import files

if TYPE_CHECKING:
    from autoresearch.cluster.executor import Cluster


def clear_work(folder: RunFolder) -> None:
    for path in folder.work.glob("*"):
        temp.forget_link(path)
    files.remove(folder.work)


class _AtHand(threading.local):
    """What the calling worker is at."""

    attempt: Attempt | None = None


class Workshop:
    """The thread that enters it has the first turn."""

    def __init__(
        self,
        tracker: Tracker,
        checkout: Path,
        poll: Callable[[], object] = lambda: None,
        *,
        searching: bool = True,
        warn: Warn = lambda message: None,
        function: Propose | None = None,
    ) -> None:
        """Making one changes nothing and starts no job. The budget binds only one that is `searching`."""
        self.tracker, self.state, self.checkout, self.poll = tracker, tracker.state, checkout, poll
        self.searching, self.warn, self.function = searching, warn, function
        self._waiting: str | None = None
        self.turns, self.at_hand = Turns(), _AtHand()
        self.store = Store(tracker.folder.store)
        self.boundary = boundary.Boundary.of(self.state)
        self.repeats = Repeats(tracker)
        self.recall = Recall(tracker, warn)
        self.artifacts = Artifacts(tracker.folder.artifacts)
        self.registration = Registration(**self.state.start.evaluator)
        self.evaluator = self.registration.evaluator
        self.secrets = secrets.of_run(self.state.config)
        self.redactor = secrets.Redactor(self.secrets)
        self.pins = self.registration.pinned()
        self._linked = {link: checkout / link for link in self.state.start.links}
        link_pins = tracker.text(self.state.first, "links")
        if link_pins is None:
            raise Damaged("the note `links` of event 1 is missing or altered")
        self.links = Pinned(
            self._linked,
            json.loads(link_pins),
            f"Something under a `link` in {checkout}",
            "Put it back and `autoresearch resume`, or start a new run. If the repository has moved, resume "
            "from its new place. If the evaluator itself writes there, list that path under `cache` instead.",
        )
        self.closing = ExitStack()

    def __enter__(self) -> Self:
        self.closing.enter_context(self.turns.turn())
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.close()

    @cached_property
    def sandboxing(self) -> Sandboxing:
        return Sandboxing.of(self.state, self.tracker.folder, self.checkout)

    def record_sandbox(self, place: str | None = None) -> None:
        """With a `place` of a cluster, that worker's."""
        history = self.state.confinements
        worker = self.cluster.arrival(place) if self.cluster and place else None
        enforced = self.sandboxing.enforced(worker.sandbox if worker else None)
        if protection.is_news(history, enforced) if self.cluster else enforced not in history[-1:]:
            self.tracker.append(enforced)
            if worker and not worker.sandbox and self.state.start.sandbox.get("evaluator", "off") != "off":
                self.warn(
                    f"No sandbox works on {worker.host}, so candidates run there with all the worker's rights."
                )

    @cached_property
    def _site(self) -> EvaluatorSetup:
        return EvaluatorSetup(
            self.tracker.folder,
            self.store,
            self.registration,
            self.pins,
            self.checkout,
            self._linked,
            self.links,
            self.state.start.redirect_imports,
            self.secrets,
            self.sandboxing.confinement("evaluator"),
        )

    @cached_property
    def stations(self) -> LocalExecutor:
        return self.closing.enter_context(
            closing(LocalExecutor(self._site, plan.slots(self.state), self.poll_in_job))
        )

    @cached_property
    def cluster(self) -> "Cluster | None":
        if not self.state.scheduler:
            return None
        from autoresearch.cluster.connect import connect

        cluster = connect(self.state, self._site, self.sandboxing, self.poll_in_job, self.warn)
        self.closing.enter_context(closing(cluster)).settle(self.poll)
        return cluster

    @cached_property
    def executor(self) -> Executor:
        if self.state.start.battery:
            from autoresearch.meta.executor import InnerRuns

            return InnerRuns(self)
        return self.cluster or self.stations

    def _tell_of_waiting(self) -> None:
        if self.cluster and (waiting := self.cluster.waiting) != self._waiting:
            self._waiting = waiting
            lock.amend_card(self.tracker.folder, waiting=waiting and waiting[:600])
            if waiting:
                self.warn(f"Waiting {waiting}.")

    @cached_property
    def slots(self) -> Slots:
        return Slots(self.executor, self.turns, self.poll_in_job)

    def worktree(self, name: str) -> Worktree:
        return Worktree(self.store, self.tracker.folder.work / name, self._linked, self.tracker.folder.work)

    def watch_the_budget(self, *, time_only: bool = False) -> None:
        bound = self.searching and not (self.at_hand.attempt and self.at_hand.attempt.submitted)
        limit = stopping.spent(self.state, self.tracker.elapsed) if bound else None
        if limit == "time" or (limit and not time_only):
            raise OutOfBudget(limit)

    def poll_in_job(self) -> None:
        with self.turns.turn():
            self.poll()
            self._tell_of_waiting()
            # The baseline and the final measurement are never cut short: without them a run has nothing to show.
            if self.state.best and self.state.in_flight:
                self.watch_the_budget(time_only=True)  # ending a job gives no money back

    @contextmanager
    def live_log(self, attempt: int, stage: str) -> Iterator[Path]:
        """It goes before its job is recorded, or a follower would print the log twice."""
        path = self.tracker.folder.live_log(attempt, stage)
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True)
        try:
            yield path
        finally:
            files.remove(path)
