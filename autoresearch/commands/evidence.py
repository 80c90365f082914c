"""`evidence`: record agents' work in this repository's journal, sum it up, and cluster its failures."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import click

from autoresearch.commands.common import ignore, open_record
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.evaluation.held_out import RegisteredHeldOut
from autoresearch.evidence import batch, parser, records
from autoresearch.evidence.attempts import of_run
from autoresearch.evidence.journals import open_journal
from autoresearch.evidence.records import CorrectedWork
from autoresearch.evidence.summary import summarize
from autoresearch.git.repository import Repository
from autoresearch.logbook import generations
from autoresearch.logbook.formats.records import of_journal
from autoresearch.logbook.miner import Miner
from autoresearch.logbook.patterns import Logbook, cluster, require_intact
from autoresearch.process.supervisor import in_a_job
from autoresearch.search import runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import group
from autoresearch.util import limits
from autoresearch.views import evidence_text, logbook_text
from autoresearch.views.documents import timestamp

paths_argument = click.argument("paths", type=options.PATH_TEXT, metavar="[PATH]...", nargs=-1)
held_out_option = click.option(
    "--held-out", is_flag=True, help="These results are of held-out data: keep them from every brief."
)


def _filter_options(function: Callable[..., None]) -> Callable[..., None]:
    for field in reversed(batch.FILTERS):
        help = f"Only records with this {field.replace('_', ' ')}."
        function = click.option(batch.flag(field), multiple=True, metavar="NAME", help=help)(function)
    function = click.option("--no-runs", is_flag=True, help="Leave out the attempts of runs.")(function)
    help = "Only the attempts of this run."
    return click.option("--run", metavar="ID", shell_complete=options.complete_run, help=help)(function)


@group("evidence")
def cli() -> None:
    """Record what agents did, sum it up, and cluster their failures."""


@cli.command("record", example="records.jsonl")
@click.argument("file", type=click.File("rb"))
@options.as_json
def record(file: IO[bytes], as_json: bool) -> None:
    """Store records of agents' work, or feedback on them.

    FILE is JSON or JSON Lines, and - is standard input. All of it is stored, or none.
    The page `evidence` of the docs lists the fields.
    """
    if in_a_job():
        raise Declined("A proposer or an evaluator cannot record evidence. A run's attempts count already.")
    label = "standard input" if file.name == "<stdin>" else file.name
    repository, given = runs.repository_here(), parser.read(file.read(limits.RESULT_BYTES + 1), label)
    with open_journal(repository, write=True) as journal:
        added = records.add(journal, given, label, lambda: _attempts(None, ignore))
        ids = [(each.id, is_new) for (_, each), is_new in zip(given, added, strict=True)]
        done = {
            "recorded": [id for id, is_new in ids if is_new],
            "duplicates": [id for id, is_new in ids if not is_new],
            "head": journal.head,
        }
    output.show(done, as_json, evidence_text.recorded)


@cli.command("mine", example="junit.xml")
@paths_argument
@held_out_option
@options.as_json
def mine(paths: tuple[str, ...], held_out: bool, as_json: bool) -> None:
    """Cluster the failures in results. Nothing is stored.

    A PATH is a run's id, or a file or folder of an evaluator's results, JUnit XML, evidence records, Claude Code
    transcripts, or the results of Harbor, Inspect, promptfoo, SuperQode, SWE-bench or Terminal-Bench.
    Default: this repository's runs and records.
    """
    miner = read_failures(paths, held_out)
    miner.group(_stored_logbook(miner))
    clusters = [
        logbook_text.cluster(each) | {"held_out": sum(map(miner.hides, each.failures))}
        for each in cluster(miner.failures.values())
    ]
    arguments = ("--held-out", *paths) if held_out else paths
    to_store = f"{output.own_command()} {shlex.join(['logbook', 'update', *arguments])}"
    found = logbook_text.miner(miner) | {"clusters": clusters}
    output.show(found, as_json, lambda _: logbook_text.mined(found, to_store))


@cli.command("list", example="--last 20")
@_filter_options
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N records.")
@options.as_json
def list_(last: int | None, as_json: bool, **filters: Any) -> None:
    """List the records and the runs' attempts, oldest first."""
    found = [
        each.work.model_dump(mode="json")
        | {
            "time": timestamp(each.time),
            "run": each.run,
            "first_observed": each.original.observed,
            "excluded": each.excluded,
            "rating": each.rating,
            "feedback": [feedback.stored() for feedback in each.feedback],
        }
        for each in _select(**filters)[-(last or 0) :]
    ]
    output.show(found, as_json, evidence_text.records)


@cli.command("summary", example="jobs/old jobs/new")
@paths_argument
@_filter_options
@click.option(
    "--compare", nargs=2, metavar="OLD NEW", help="Two generations. Default: each against the one before."
)
@options.as_json
def summary(paths: tuple[str, ...], compare: tuple[str, str] | None, as_json: bool, **filters: Any) -> None:
    """Show the share of successes in a batch, by generation.

    Each PATH is a file or folder of results, and one generation. Default: this repository's runs and records.
    A batch that mixes task sets, models, evaluators, context policies or runtimes is refused.
    """
    if compare and compare[0] == compare[1]:
        raise InputError("--compare needs two generations. `autoresearch evidence list` shows them.")
    if paths and filters["run"] is not None:
        raise InputError("--run sums up a run's attempts, and a PATH results. Choose one.")
    if paths:
        found = generations.of_paths(paths, output.warn)
        chosen = batch.select(found, {field: filters[field] for field in batch.FILTERS})
    else:
        chosen = _select(**filters)
    if not chosen:
        raise Declined("There is no record to sum up. Add some with `autoresearch evidence record FILE`.")
    output.show(summarize(chosen, compare), as_json, evidence_text.summary)


def _select(run: str | None, no_runs: bool, **filters: tuple[str, ...]) -> list[CorrectedWork]:
    if run is not None and no_runs:
        raise InputError("--run takes only a run's attempts, and --no-runs none. Choose one.")
    with open_journal(runs.repository_here()) as journal:
        if journal.damage:
            output.warn(f"The journal is damaged: {journal.damage[1]}. Only what came before is used.")
        found = records.corrected_work(journal, () if no_runs else _attempts(run, output.warn)).values()
    return batch.select((each for each in found if run is None or each.run), filters)


def _attempts(run: str | None, warn: Warn) -> Iterator[CorrectedWork]:
    """The attempts of one run, or of all this repository's runs."""
    for id in [folder.id for folder in runs.here()] if run is None else [run]:
        try:
            with open_record(id, warn) as record:
                yield from of_run(record.state)
        except Declined as error:
            warn(f"The attempts of run {id} are left out. {error}")


def logbook_repository() -> Repository:
    if repository := Repository.find(runs.current_folder()):
        return repository
    raise InputError(
        "A logbook belongs to a git repository, and this folder is in none. Go to the repository."
    )


def _stored_logbook(miner: Miner) -> Logbook | None:
    """So that `mine` gives the ids that `logbook update` would."""
    if not (repository := Repository.find(runs.current_folder())):
        return None
    with open_journal(repository) as journal:
        return None if journal.damage else Logbook(journal, miner.registered.digests)


def read_failures(paths: Sequence[str], held_out: bool) -> Miner:
    """Read the files, folders and runs that `paths` names, or else this repository's runs and records."""
    miner = Miner(RegisteredHeldOut(), output.warn, held_out)
    for path in paths:
        if os.path.lexists(path):
            miner.add_path(Path(path))
        elif runs.exists(path):
            miner.add_run(runs.find(path, to_read=True))
        else:
            raise InputError(
                f"{path!r} is not a file, folder or run. `autoresearch runs --all` lists the runs."
            )
    if not paths:
        with open_journal(logbook_repository()) as journal:
            require_intact(journal)
            if (recorded := of_journal(journal)).results:
                miner.take(recorded)
        for folder in runs.here():
            miner.add_run(folder)
        if not miner.sources:
            raise InputError(
                "This repository has no run or record to mine. Name a file or folder of results."
            )
    return miner
