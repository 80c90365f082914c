"""Judging a candidate without a search."""

from collections.abc import Sequence
from pathlib import Path

from autoresearch.api.common import Warn, log
from autoresearch.audit import summary as view
from autoresearch.git.repository import Repository
from autoresearch.search import runs as finder
from autoresearch.search.adjusting import Adjustments
from autoresearch.search.consent import Trust
from autoresearch.views.documents import Document


def audit(
    revision: str | None = None,
    *,
    base: str | None = None,
    objective: Path = Path("autoresearch.toml"),
    mutable: Sequence[str] = (),
    protected: Sequence[str] = (),
    max_edits: int | None = None,
    require_holdout: bool = False,
    record: bool = False,
    override: str | None = None,
    trust: Trust = False,
    warn: Warn = log,
) -> Document:
    """A commit, or the working tree. `override` is a person's reason to pass it anyway, and is always recorded."""
    from autoresearch.audit import Request, audit

    adjustments = Adjustments(mutable, protected, max_edits)
    request = Request(revision, base, objective, adjustments, require_holdout, record, override, trust)
    event, notes, seq = audit(request, warn)
    return view.document(event, notes.get, seq)


def audits(*, warn: Warn = log) -> list[Document]:
    """Those that are recorded for the repository around the current folder, oldest first."""
    from autoresearch.evidence.journals import open_journal

    with open_journal(Repository.around(finder.current_folder())) as journal:
        if journal.damage:
            warn(f"The journal is damaged: {journal.damage[1]}. Only what came before is shown.")
        return view.recorded(journal)
