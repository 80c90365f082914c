"""A run's record for other people: reporting it, packing it, and checking it."""

import dataclasses
import os
import re
from collections.abc import Collection
from pathlib import Path

from autoresearch.api.common import Warn, log, open_record
from autoresearch.errors import InputError
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.search import runs as finder
from autoresearch.views.documents import Document


def report(
    run: str | None = None,
    *,
    output: Path | None = None,
    bundle: Path | None = None,
    allow: Collection[str] = (),
    warn: Warn = log,
) -> Document:
    """Write a run as HTML or Markdown to `output`, or pack it as a `bundle`, or both.

    With neither, the HTML goes into the run's own folder, where it dirties no repository.
    """
    from autoresearch.report import document, saving

    if allow and not bundle:
        raise InputError(
            "--allow is for a bundle: a report hides what looks like a credential. Leave it out."
        )
    with open_record(run, warn) as record:
        found: Document = {"run": record.folder.id}
        if output or not bundle:
            output = Path(output or record.folder.path / f"autoresearch-{record.folder.id}.html")
            form = saving.form_of(output)
            saving.require_free(output)
            made = document.document(record, short=form == "markdown")
        if bundle:
            found |= _bundle(record, Path(bundle), allow, warn)
        if output:
            saving.save(made, output)
            found |= {
                "output": os.path.abspath(output),
                "format": form,
                "output_bytes": output.stat().st_size,
            }
            found |= {"result": made["facts"]["Result"], "gain": made["run"]["gain"]}
        if record.state.start.battery:
            warn("An outer run's scores sum up its tasks' holdouts. Keep what was written from proposers.")
        return found | {"events": len(record.entries), "head": record.head}


def _bundle(record: Record, path: Path, allow: Collection[str], warn: Warn) -> Document:
    from autoresearch.bundle.writing import write

    found = write(record, path, allow)
    if record.state.ending is None:
        warn(f"The run has not ended. The bundle has its first {found.events:,} events, and no later one.")
    return {"bundle": os.path.abspath(path), "bytes": path.stat().st_size, "trees": found.trees}


def verify(run: str | None = None, *, head: str | None = None, warn: Warn = log) -> Document:
    """`head` is a hash that the chain must end in."""
    from autoresearch.bundle.verify import Folder, verify

    head, folder = _hash(head), finder.find(run, to_read=True)
    found = verify(Folder(folder), head)
    if found.problem is None:
        open_record(folder.id, warn).close()
    return {"run": folder.id, "ok": found.problem is None} | dataclasses.asdict(found) | {"published": head}


def verify_bundle(path: Path, *, head: str | None = None) -> Document:
    """It needs no home and no repository, and writes nothing. Only a sound bundle has a `run` and `shows`."""
    from autoresearch.bundle import reading, summary
    from autoresearch.bundle.verify import Verification, verify

    head, run, shows = _hash(head), None, None
    try:
        with reading.opened(path) as bundled:
            found = verify(bundled, head)
            if found.problem is None:
                run, shows = bundled.record.state.start.run, summary.document(bundled.record)
    except Damaged as damaged:
        found = Verification(problem=damaged.problem)
    outcome = {"run": run, "ok": found.problem is None} | dataclasses.asdict(found)
    return outcome | {"bundle": str(path), "published": head, "shows": shows}


def verify_journal(*, head: str | None = None) -> Document:
    """`head` is a hash that the chain must hold, since a journal never ends."""
    from autoresearch.evidence.journals import verify

    found = verify(finder.repository_here(), _hash(head))
    return {"ok": found.problem is None} | dataclasses.asdict(found)


def _hash(given: str | None) -> str | None:
    if given is None:
        return None
    if not (match := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", given.strip().lower())):
        raise InputError("--head takes all 64 hex digits of a head, as `autoresearch verify` prints it.")
    return match[1]
