"""The attempts of a report. Their text is bounded however long the run is, so the most interesting come first."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from autoresearch.evidence.run_secrets import HeldOutFiles
from autoresearch.git.command import GitError
from autoresearch.git.objects import StoreDamaged
from autoresearch.git.store import Store
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.reports.censor import Censor
from autoresearch.util import files
from autoresearch.util.limits import MIB
from autoresearch.util.text import listing
from autoresearch.util.units import show_score
from autoresearch.util.values import SUBMODULE
from autoresearch.views import documents, logs, phrases
from autoresearch.views.documents import Document

LISTED, DETAILED, IN_MARKDOWN = 20_000, 500, 64  # attempts
BRIEF_TEXT, FULL_TEXT = 1_500_000, 2_000_000  # characters, over all that are listed and all that are detailed
DIFF, LOG, PROSE = 20_000, 4_000, 2_000  # characters of one
_LOGS = 6  # of one attempt; a kept one is measured many times
_CASES = 20  # of one attempt
_FOLLOWED = 12  # attempts in flight whose logs are shown
_DIFFED_BYTES = 2 * MIB


def by_interest(state: State) -> list[Attempt]:
    """The latest kept attempts, the flagged, a few for each reason, the other kept ones, and then the latest."""
    keeps, latest, seen = state.accepted[::-1], state.attempts[::-1], Counter[str | None]()

    def examples() -> Iterator[Attempt]:
        for each in latest:
            seen[each.reason] += 1
            if each.reason and seen[each.reason] <= 3:
                yield each

    flagged = [each for each in latest if each.number in state.flagged]
    order = (*keeps[:30], *state.attempts[:1], *flagged[:30], *examples(), *keeps, *latest)
    return list({each.number: each for each in order}.values())


def share_of_text(listed: int) -> int:
    return min(BRIEF_TEXT // max(listed, 1), PROSE)


class AttemptRows:
    """If the run's scores are held out, everything that its evaluator wrote is left out."""

    def __init__(self, record: Record) -> None:
        self._record, self._state, self.censor = record, record.state, Censor(record.state)
        self._hide_evaluator = record.state.config.scores_are_held_out
        self._held_out = HeldOutFiles(record.state)

    def for_markdown(self) -> list[Document]:
        return [self.row(each, PROSE) for each in by_interest(self._state)[:IN_MARKDOWN]]

    def listed(self) -> list[Document]:
        """The most interesting first."""
        chosen = by_interest(self._state)[:LISTED]
        share, room, rows = share_of_text(len(chosen)), FULL_TEXT, []
        for rank, attempt in enumerate(chosen):
            if rank < DETAILED and room > 0:
                rows.append(row := self.detailed(attempt))
                room -= len(str(row))
            else:
                rows.append(self.row(attempt, share))
        return rows

    def row(self, attempt: Attempt, room: int) -> Document:
        """Its three texts share `room` characters, and each leaves at least a third of the rest to the next."""
        found = documents.summary(self._record, attempt)
        copied = ("attempt", "parent", "verdict", "reason", "score", "flags", "confirmed")
        row = {key: found[key] for key in copied}
        texts = {
            "hypothesis": found["hypothesis"],
            "detail": None if self._hide_evaluator else found["detail"],
            "paths": listing(found["paths"], 20),
        }
        for name, content in texts.items():
            row[name] = self.censor.text(content, min(max(room * 2 // 3, 24), PROSE))
            room -= len(row[name])
        return row | {
            "submitted": attempt.submitted,
            "proposer": "" if attempt.submitted else attempt.proposer,
        }

    def detailed(self, attempt: Attempt, times: int = 1) -> Document:
        """A row with its diff, logs and cases. Those get `times` the room that they have in a file."""
        text, found = self.censor.text, documents.attempt(self._record, attempt)
        printed = list(self._logs(attempt))[::-1]
        most = _LOGS * times
        shown = printed if len(printed) <= most else [*printed[: most - 1], printed[-1]]
        from_evaluator = {
            "feedback": text(found["feedback"], PROSE * times),
            "metrics": {text(name, 80): value for name, value in [*found["metrics"].items()][:20]},
            "findings": self.censor.throughout(found["findings"], PROSE),
            "cases": self._cases(attempt, found, _CASES * times**2),
        }
        parent = None if attempt.parent is None else self._state.attempts[attempt.parent]
        return self.row(attempt, 3 * PROSE) | {
            **({} if self._hide_evaluator else from_evaluator),
            "prediction": text(found["prediction"], PROSE),
            "tree": attempt.tree,
            "change": parent and self.change(parent, attempt, DIFF * times),
            "logs": [{"stage": stage, "text": text(log, LOG * times)} for stage, log in shown],
            "more_logs": len(printed) - len(shown),
        }

    def _cases(self, attempt: Attempt, found: Document, most: int) -> Document | None:
        """Those of the searched inputs. The ones that changed most come first, and of those the losses."""
        scores, gains = found["cases"], found["case_gains"]
        if not (scores and attempt.sample):
            return None
        said = self._record.case_feedback(attempt.sample)
        order = sorted(scores, key=lambda id: (-abs(gains.get(id, 0)), gains.get(id, 0), id not in said))
        rows = [
            (
                self.censor.text(id, 120),
                show_score(scores[id]),
                gains.get(id),
                self.censor.text(said.get(id), 200),
            )
            for id in order[:most]
        ]
        tally = phrases.tally(found["case_tally"])
        return {"rows": rows, "count": len(scores), "against": attempt.incumbent, "tally": tally}

    def _logs(self, attempt: Attempt) -> Iterator[tuple[str, str]]:
        """The stage and the text of each, the latest first. They are not censored yet."""

        def every() -> Iterator[tuple[str, str]]:
            if attempt.verdict is None:
                stage = documents.stage(attempt)
                with suppress(OSError):  # a job on held-out data writes none
                    yield (
                        stage,
                        self.censor.settled(self._record.folder.live_log(attempt.number, stage).read_bytes()),
                    )
            for entry in reversed(attempt.entries):
                if source := logs.log_source(entry.event):
                    yield source[1], logs.recorded_log(self._record, entry)

        return (
            (stage, log)
            for stage, log in every()
            if log.strip() and (stage == "proposal" or not self._hide_evaluator)
        )

    def in_flight(self) -> list[Document]:
        found = []
        for attempt in list(self._state.in_flight.values())[:_FOLLOWED]:
            stage, log = next(self._logs(attempt), ("", ""))
            started = documents.timestamp(attempt.entries[0].time)
            found.append(
                self.row(attempt, 600)
                | {"stage": documents.stage(attempt), "started": started, "postponed": attempt.deferrals}
                | {"log_of": stage, "log": self.censor.text(log, 3 * LOG)}
            )
        return found

    @cached_property
    def _store(self) -> Store:
        return Store(self._record.folder.store)

    def store_with(self, other: "AttemptRows") -> Store:
        """Has the trees of both runs."""
        store = Store(self._record.folder.store)
        store.borrow(other._record.folder.store)
        return store

    def change(
        self, old: Attempt, new: Attempt, limit: int = DIFF, old_run: "AttemptRows | None" = None
    ) -> Document:
        """A `diff`, or `why` there is none. If `old` is of another run, what either run hides is hidden."""
        runs = [self, old_run] if old_run else [self]
        if not (old.tree and new.tree):
            return {"why": "the attempt produced no code"}
        if old.tree in runs[-1]._state.pruned_trees or new.tree in self._state.pruned_trees:
            return {"why": "its code was deleted by gc --prune"}
        try:
            store = self.store_with(old_run) if old_run else self._store
            if why := _why_withheld(store, old.tree, new.tree, runs):
                return {"why": why}
            patch = store.diff(old.tree, new.tree, binary=False).decode(errors="backslashreplace")
        except (StoreDamaged, GitError):
            return {"why": "the run's store is damaged"}
        diff = self.censor.text(old_run.censor.known(patch) if old_run else patch, limit, True)
        return {"diff": diff} if diff else {"why": "nothing changed"}

    def holds_out(self, path: str, content: bytes) -> bool:
        withheld = any(f"{path}/".startswith(f"{each}/") for each in self._state.start.withheld)
        return withheld or self._held_out.has(path, files.digest_bytes(content), len(content))


def _why_withheld(store: Store, old: str, new: str, runs: list[AttemptRows]) -> str | None:
    blobs = [
        (path, node.id)
        for path, *nodes in store.changes(old, new)
        for node in nodes
        if node and node.mode != SUBMODULE
    ]
    if sum(store.size(id) for _, id in blobs) > _DIFFED_BYTES:
        return "the changed files are too large"
    if any(run.holds_out(path, store.read(id)) for path, id in blobs for run in runs):
        return "a changed file is a copy of held-out data"
    return None
