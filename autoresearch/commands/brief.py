"""`brief`: what the proposer is told."""

from autoresearch.commands.common import open_record
from autoresearch.config import secrets
from autoresearch.decision import mix, parents
from autoresearch.errors import Declined
from autoresearch.git.store import Store
from autoresearch.logbook.recall import Recall
from autoresearch.proposers.brief import build
from autoresearch.proposers.run_view import project
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.views import documents


@command("brief", example="7")
@options.attempt
@options.run
@options.as_json
def cli(attempt: int | None, run: str | None, as_json: bool) -> None:
    """Show the brief for the next proposal, or the one that attempt N was given."""
    with open_record(run, output.warn) as record:
        state = record.state
        if state.best is None:
            raise Declined("There is no brief until the baseline is measured. See `autoresearch status`.")
        waiting = [each.number for each in state.unproposed]
        if attempt is None:
            attempt = next(iter(waiting), len(state.attempts))
        if attempt in (waiting or [len(state.attempts)]):
            started = state.in_flight.get(attempt)
            proposer = state.proposer_of(started) if started else mix.choose(state, state.last.elapsed)
            parent = (
                state.attempts[started.parent or 0]
                if started
                else parents.choose(state, record.cases, proposer.can) or state.best
            )
            store, recall = Store(record.folder.store), Recall(record, output.warn)
            text = build(project(record, store, attempt, parent.number, recall, proposer))
            text = secrets.redactor(state.config).hide_text(text)
        elif not (text := record.text(documents.find_attempt(state, attempt), "brief") or ""):
            raise Declined(
                f"Attempt {attempt} had no brief, or `gc --prune` dropped it. Leave out the number."
            )
    output.show({"attempt": attempt, "brief": text}, as_json, text)
