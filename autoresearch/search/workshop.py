"""What proposing and measuring share: the store, the supervisor, and the guards on what is pinned."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from autoresearch import files
from autoresearch.evaluation.confinement import forget_temp_link
from autoresearch.evaluation.pins import Guard
from autoresearch.evaluation.registry import Registration
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.home import RunFolder
from autoresearch.process.supervisor import Supervisor
from autoresearch.search.sandboxing import Sandboxing
from autoresearch.spec import secrets
from autoresearch.tracker.database import Damaged
from autoresearch.tracker.writer import Tracker


def clear_work(folder: RunFolder) -> None:
    for name in ("bench", "proposer", "verifier"):
        forget_temp_link(folder.work / name)
    files.remove(folder.work)


class Workshop:
    def __init__(self, tracker: Tracker, checkout: Path, poll: Callable[[], object]) -> None:
        self.tracker, self.checkout, self.poll = tracker, checkout, poll
        self.store = Store(tracker.folder.store)
        self.supervisor = Supervisor(tracker.folder.supervisors, poll)
        self.registration = Registration(**tracker.state.start.evaluator)
        self.evaluator = self.registration.evaluator
        self.secrets = secrets.of_run(tracker.state.objective, tracker.state.evaluator)
        self.redactor = secrets.Redactor(self.secrets)
        self.pins = self.registration.guard()
        self._linked = {link: checkout / link for link in tracker.state.start.links}
        link_pins = tracker.text(tracker.state.first, "links")
        if link_pins is None:
            raise Damaged("the note `links` of event 1 is missing or altered")
        self.links = Guard(
            self._linked,
            json.loads(link_pins),
            f"Something under a `link` in {checkout}",
            "Put it back and `autoresearch resume`, or start a new run. If the repository has moved, resume "
            "from its new place. If the evaluator itself writes there, list that path under `cache` instead.",
        )

    @cached_property
    def sandboxing(self) -> Sandboxing:
        return Sandboxing(self.tracker.state, self.tracker.folder, self.checkout)

    def record_sandbox(self) -> None:
        if (enforced := self.sandboxing.enforced) not in self.tracker.state.confinements[-1:]:
            self.tracker.append(enforced)

    def worktree(self, name: str) -> Worktree:
        return Worktree(self.store, self.tracker.folder.work / name, self._linked)

    def live_log(self, attempt: int, stage: str) -> Path:
        path = self.tracker.folder.live_log(attempt, stage)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.end_live_log()
        return path

    def end_live_log(self) -> None:
        """Before a job is recorded, or a follower would print its log twice."""
        for path in self.tracker.folder.live_log(0, "").parent.glob("*"):
            path.unlink()
