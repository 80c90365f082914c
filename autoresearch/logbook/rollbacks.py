"""A repository's rollbacks. They are kept in its journal, so they outlast the runs that they undid."""

from itertools import pairwise

from autoresearch.decision import promotion
from autoresearch.git.store import Store
from autoresearch.proposers.memory import Rollback
from autoresearch.proposers.run_view import own_words
from autoresearch.record.events import Exported
from autoresearch.record.journal import Journal
from autoresearch.record.journal_events import EditsRolledBack
from autoresearch.record.run import Record
from autoresearch.search.rollbacks import Rollbacks
from autoresearch.util.text import one_line


def read(journal: Journal) -> list[Rollback]:
    """Newest first."""
    return [
        Rollback(
            each.run,
            each.attempt,
            journal.text(entry, "why") or "",
            journal.text(entry, "ideas") or "",
            list(each.edits),
            entry.time,
        )
        for entry, each in journal.of_kind(EditsRolledBack)
    ][::-1]


def store(journal: Journal, record: Record, export: Exported, commit: str, why: str) -> None:
    """Store the export's change as a whole, and each step that led to it. `commit` reverts it."""
    if any(each.commit == commit for _, each in journal.of_kind(EditsRolledBack)):
        return
    state, edit = record.state, Rollbacks(Store(record.folder.store)).edit
    line = [each for each in state.lineage(state.attempts[export.attempt]) if state.is_stored(each)]
    applied = (
        each for seq, each in promotion.open_exports(state).items() if promotion.is_applied(state, seq)
    )
    stays = {0, *(each.attempt for each in applied)} - {export.attempt}  # an earlier export is not undone
    line = line[max((n for n, each in enumerate(line) if each.number in stays), default=0) :]
    trees = [str(each.tree) for each in line]
    whole = export.tree if export.tree and export.tree not in state.pruned_trees else trees[-1]
    edits = [edit(old, new) for old, new in dict.fromkeys([(trees[0], whole), *pairwise(trees)])]
    ideas = "; ".join(filter(None, (one_line(own_words(record, each, "hypothesis")) for each in line[1:])))
    event = EditsRolledBack(state.start.run, export.attempt, commit, [dict(each) for each in edits if each])
    journal.append(event, why=why, ideas=ideas)
