"""Dev evaluations that a proposer asks for while it works. No decision ever reads them.

The proposer's command leaves a file in its scratch folder, and waits for the answer in a folder that it can
only read. Files pass through every sandbox, an agent's own too.
"""

import os
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoresearch.config.run import Member
from autoresearch.decision import budget, case_changes, causes
from autoresearch.evaluation.results import Result
from autoresearch.git.snapshot import Snapshot
from autoresearch.git.store import Store
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.rules import boundary
from autoresearch.search.measure import Measurer
from autoresearch.search.program import ProgramRunner
from autoresearch.search.slots import NoSlot
from autoresearch.search.threads import LoopLock
from autoresearch.util import files
from autoresearch.util.text import counted, listing, one_line, printable
from autoresearch.util.units import show_score
from autoresearch.util.values import Failure

_SCRIPT = """\
#!/bin/sh
request=$(mktemp {scratch}/try.XXXXXXXX) || exit 2
answer={answers}/${{request##*/}}
while [ ! -e "$answer" ]; do sleep 0.1; done
sed 1d "$answer"
exit "$(sed 1q "$answer")"
"""
_QUEUEING = 0.25  # the share of its `timeout` that a proposer may lose in waiting for a slot
_CAUSES = 6  # shown, as in the brief
_REQUESTS = 100  # answered in one proposal, refusals too
# A proposer at work may close the folders around it, and without a sandbox delete or replace them.
_FOLDER_ERRORS = (PermissionError, FileNotFoundError, NotADirectoryError)


class Tries:
    def __init__(
        self,
        tracker: Tracker,
        store: Store,
        measurer: Measurer,
        lock: LoopLock,
        runner: ProgramRunner,
        snapshot: Callable[[], Snapshot],
    ) -> None:
        self._tracker, self._state, self._store = tracker, tracker.state, store
        self._measurer, self._lock, self._snapshot = measurer, lock, snapshot
        self._scratch, self._secrets = runner.scratch, runner.secrets
        self.command = runner.scratch.parent / "host/try"
        self._allowed, self._patience = 0, 0.0
        self._answered: set[str] = set()
        self._written: object = None

    def open(self, proposer: Member) -> dict[str, str]:
        """Write the command for one proposal. Returns the variable that names it."""
        self._allowed, self._answered = budget.tries(self._state, proposer), set()
        self._patience = proposer.settings.timeout * _QUEUEING
        answers = self.command.parent
        if not (self._allowed and self._written and self._written == _fingerprints(self.command)):
            files.remove(answers)
            if not self._allowed:
                return {}
            answers.mkdir()
            script = _SCRIPT.format(
                scratch=shlex.quote(str(self._scratch)), answers=shlex.quote(str(answers))
            )
            self.command.write_bytes(os.fsencode(script))
            self.command.chmod(0o755)
            self._written = _fingerprints(self.command)
        return {"AUTORESEARCH_TRY": str(self.command)}

    def serve(self, attempt: Attempt) -> None:
        for request in self._requests():
            if request.name not in self._answered and len(self._answered) < _REQUESTS + self._allowed:
                self._answered.add(request.name)
                with self._lock.held():
                    status, answer = self._answer(attempt)
                text = self._secrets.redactor.hide_text(f"{status}\n{printable(answer)}\n")
                with suppress(*_FOLDER_ERRORS):
                    files.write_bytes(self.command.with_name(request.name), text.encode())

    def _requests(self) -> list[Path]:
        with suppress(*_FOLDER_ERRORS):
            return list(self._scratch.glob("try.????????")) if self._allowed else []
        return []

    def _answer(self, attempt: Attempt) -> tuple[int, str]:
        state, tracker, store = self._state, self._tracker, self._store
        if len(attempt.tries) >= self._allowed:
            return 2, "No try is left. Leave your best version in the worktree, and exit."
        if budget.exhausted(state, budget.make_plan(state), tracker.elapsed, 2):
            return 2, "The budget has no room for a try. Leave your best version in the worktree, and exit."
        parent = state.attempts[attempt.parent or 0]
        assert parent.tree
        try:
            tree = self._snapshot().tree
        except Failure as failure:
            return 1, f"{failure.detail} No try was used."
        except OSError as error:
            return (
                1,
                f"The worktree could not be read ({error.strerror}). Leave it alone during a try; none was used.",
            )
        if refusal := boundary.refusal(boundary.Boundary.of(state), store, parent.tree, tree):
            return 1, f"{refusal.detail} No try was used."
        asked = time.monotonic()
        try:
            result = self._measurer.try_out(attempt, tree, asked + self._patience)
        except NoSlot:
            self._patience = 0
            return (
                2,
                "The evaluator is busy with other attempts. Leave your best version in the worktree, and exit.",
            )
        self._patience -= time.monotonic() - asked - result.seconds
        if result.try_later:
            result.reason, result.detail = "try_later", "The evaluator is not available just now."
        answer = self._describe(result, parent)
        tried = events.Tried(attempt.number, result.score, result.reason, result.usage, result.seconds)
        tracker.append(tried, log=result.log, answer=answer)
        return int(result.score is None), f"{answer}\nTries left: {self._allowed - len(attempt.tries)}."

    def _describe(self, result: Result, parent: Attempt) -> str:
        evaluator = self._state.config.evaluator
        if result.score is None:
            lines = [f"It failed ({result.reason}). {result.detail}"]
        else:
            lines = [
                f"{evaluator.metric}: {show_score(result.score)}",
                f"Attempt {parent.number}, which you started from, scored {show_score(parent.score)}, "
                f"and the aim is to {evaluator.direction}. This is one measurement, with its noise, "
                "and plays no part in the verdict.",
                listing((f"{name} = {show_score(value)}" for name, value in result.metrics.items()), 20),
            ]
        worst = sorted(
            result.cases.items(), key=lambda case: case[1], reverse=evaluator.direction == "minimize"
        )
        if worst:
            shown = ", ".join(f"{id[:100]} = {show_score(value)}" for id, value in worst[:10])
            lines.append(f"The worst of {counted(len(worst), 'case')}: {shown}")
        sample = parent.sample and replace(parent.sample, score=result.score)
        failing = case_changes.failing_in(
            self._state, sample, lambda _: result.cases, lambda _: result.case_feedback
        )
        for each in causes.commonest(failing)[:_CAUSES]:
            lines.append(f"The cause in {counted(len(each.cases), 'case')}: {one_line(each.example, 300)}")
        return "\n".join(filter(None, [*lines, result.feedback and f"Feedback: {result.feedback}"]))


def _fingerprints(command: Path) -> object:
    """Changes if the command does, or if an answer is left beside it."""
    with suppress(OSError):
        return files.fingerprint(command.lstat()), os.listdir(command.parent)
    return None
