"""What proposing and measuring share: the store, the supervisor, and the guards on what is pinned."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from autoresearch import files
from autoresearch.evaluation.local import forget_temp_link
from autoresearch.evaluation.pins import Guard
from autoresearch.evaluation.registry import Registration
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.home import RunFolder
from autoresearch.process.supervisor import Supervisor
from autoresearch.spec import secrets
from autoresearch.tracker.database import Damaged
from autoresearch.tracker.writer import Tracker


def clear_work(folder: RunFolder) -> None:
    forget_temp_link(folder.work / "bench")
    files.remove(folder.work)


class Workshop:
    def __init__(self, tracker: Tracker, checkout: Path, poll: Callable[[], object]) -> None:
        self.tracker, self.checkout = tracker, checkout
        self.store = Store(tracker.folder.store)
        self.supervisor = Supervisor(tracker.folder.supervisors, poll)
        self.registration = Registration(**tracker.state.start.evaluator)
        self.evaluator = self.registration.evaluator
        self.secrets = secrets.from_environment(self.evaluator.pass_env)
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

    def worktree(self, name: str) -> Worktree:
        return Worktree(self.store, self.tracker.folder.work / name, self._linked)

    def live_log(self, attempt: int, stage: Literal["proposal", "evaluation"]) -> Path:
        path = self.tracker.folder.live_log(attempt, stage)
        path.parent.mkdir(parents=True, exist_ok=True)
        for earlier in path.parent.iterdir():
            earlier.unlink()
        return path
