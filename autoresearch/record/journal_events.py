"""Every kind of event in a repository's journal. As with a run's: add, but never rename.

Fields hold JSON's own types. Free text is no field: it is a note beside the chain.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from autoresearch.record.events import Event, Kinds

KINDS: Kinds = {}


class JournalEvent(Event):
    kinds: ClassVar[Kinds] = KINDS


@dataclass(frozen=True)
class EvidenceRecorded(JournalEvent, kind="evidence_recorded"):
    """One piece of agent work, or feedback on one."""

    id: str
    digest: str  # of `record`
    record: dict[str, Any]  # less the fields that are at their defaults


@dataclass(frozen=True)
class LogbookUpdated(JournalEvent, kind="logbook_updated"):
    """How many of each kind of entry were new. Notes: `entries`."""

    owner: str
    sightings: int
    attempts: int
    marks: int
    withheld: int


@dataclass(frozen=True)
class LogbookPruned(JournalEvent, kind="logbook_pruned"):
    """These patterns are left out until they are seen again."""

    owner: str
    patterns: list[str]


@dataclass(frozen=True)
class Audited(JournalEvent, kind="audited"):
    """What `audit` decided. Notes: the detail under each gate's name, `name`, `footing`, and an override's `why`."""

    verdict: str  # passed, refused or overridden
    commit: str
    uncommitted: bool  # the working tree's changes lay on top of it
    tree: str
    base: str
    objective: str  # digests, these three
    evaluator: str
    edit: str | None
    edits: int
    gates: list[dict[str, Any]]  # each with `gate`, `result` and `reasons`
    adjusted: dict[str, Any]  # on the command line
    owner: str | None


@dataclass(frozen=True)
class EditsRolledBack(JournalEvent, kind="edits_rolled_back"):
    """What `rollback` undid, for later runs. Notes: `why`, and the hypotheses as `ideas`."""

    run: str
    attempt: int
    commit: str  # that reverts it
    edits: list[dict[str, Any]]  # as in rules/edits.py


@dataclass(frozen=True)
class NoteRemoved(JournalEvent, kind="note_removed"):
    """No brief shows this proposer's note any more."""

    owner: str
    note: str  # its id
