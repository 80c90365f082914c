"""`diff`: what an attempt changed."""

import click

from autoresearch.commands.common import log, open_record, result_heading
from autoresearch.errors import Declined, Warn
from autoresearch.git.store import Store
from autoresearch.record.run import Record
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.views import documents
from autoresearch.views.documents import Document


def diff(
    attempt: int | None = None, run: str | None = None, *, from_baseline: bool = False, warn: Warn = log
) -> Document:
    """An attempt against its parent, or the best against the baseline."""
    with open_record(run, warn) as record:
        return _document(record, attempt, from_baseline)


def _document(record: Record, attempt: int | None, from_baseline: bool) -> Document:
    state = record.state
    best = state.best.number if state.best else 0
    new = documents.find_attempt(state, best if attempt is None else attempt)
    old = state.attempts[0 if attempt is None or from_baseline else new.parent or 0]
    if not old.tree or not new.tree or {old.tree, new.tree} & state.pruned_trees:
        why = "was dropped by `gc --prune`" if new.tree else "has not been made"
        raise Declined(f"The tree of attempt {new.number} {why}. See `autoresearch show {new.number}`.")
    store = Store(record.folder.store)
    patch = store.diff(old.tree, new.tree)
    text = patch.decode(errors="backslashreplace")
    return {
        "attempt": new.number,
        "against": old.number,
        "paths": [change.path for change in store.changes(old.tree, new.tree)],
        "diff": text,
        "exact": output.escaped(text).encode() == patch,
    }


@command("diff", example="7 --baseline")
@options.attempt
@options.run
@click.option(
    "--baseline", "from_baseline", is_flag=True, help="Compare N with the baseline, not its parent."
)
@options.as_json
def cli(attempt: int | None, run: str | None, from_baseline: bool, as_json: bool) -> None:
    """Show what attempt N changed, or the best against the baseline."""
    with open_record(run, output.warn) as record:
        found, heading = _document(record, attempt, from_baseline), result_heading(record)
    if not as_json:
        if attempt is None:
            output.print_err(heading if found["paths"] else "No attempt has beaten the baseline.")
        elif not found["paths"]:
            output.print_err(f"Attempt {attempt} changed nothing.")
        if not found["exact"]:
            output.warn(
                "Some bytes are escaped, so this is no patch. For one, use `export --attempt N --patch FILE`."
            )
    output.show(found, as_json, found["diff"])
