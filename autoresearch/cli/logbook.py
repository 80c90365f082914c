"""The commands that mine failures and remember them."""

import shlex
from pathlib import Path

import click

from autoresearch import api
from autoresearch.cli.evidence import evidence
from autoresearch.cli.output import json_option, own_command, show, warn
from autoresearch.evidence import logbook_text as view

_paths = click.argument("paths", metavar="[PATH]...", nargs=-1)
_held_out = click.option(
    "--held-out", is_flag=True, help="These results are of held-out data: keep them from every brief."
)


@evidence.command()
@_paths
@_held_out
@json_option
def mine(paths: tuple[str, ...], held_out: bool, as_json: bool) -> None:
    """Cluster the failures in results. Nothing is stored.

    A PATH is a run's id, or a file or folder of JUnit XML, evidence records, or the results of SuperQode,
    Harbor or Terminal-Bench. Default: this repository's runs and records.
    """
    storing = f"{own_command()} {shlex.join(['logbook', 'update', *['--held-out'] * held_out, *paths])}"
    show(api.mine(paths, held_out=held_out, warn=warn), as_json, lambda found: view.mined(found, storing))


@click.group()
def logbook() -> None:
    """Keep patterns of failure across runs, for briefs to read."""


@logbook.command()
@_paths
@_held_out
@json_option
def update(paths: tuple[str, ...], held_out: bool, as_json: bool) -> None:
    """Store the failures that `evidence mine` finds.

    A PATH may also be an exported logbook. What is stored already is not counted again.
    """
    show(api.update_logbook(paths, held_out=held_out, warn=warn), as_json, view.updated)


@logbook.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the patterns, the commonest first."""
    show(api.logbook(), as_json, view.patterns)


@logbook.command("show")
@click.argument("pattern")
@json_option
def show_(pattern: str, as_json: bool) -> None:
    """Show a pattern, and the attempts that addressed it."""
    show(api.logbook_pattern(pattern), as_json, view.one_pattern)


@logbook.command()
@click.argument("pattern")
@click.argument("status", type=click.Choice(["open", "resolved", "ignored"]))
@click.option("-m", "--note", default="", help="Why.")
@json_option
def mark(pattern: str, status: str, note: str, as_json: bool) -> None:
    """Set a pattern's status. Briefs show only open ones."""
    show(api.mark_pattern(pattern, status, note), as_json, view.one_pattern)


@logbook.command()
@click.option(
    "--min-count", type=click.IntRange(1), metavar="N", help="Drop patterns that were seen less often."
)
@click.option("--max-patterns", type=click.IntRange(0), metavar="N", help="Keep this many of the commonest.")
@json_option
def prune(min_count: int | None, max_patterns: int | None, as_json: bool) -> None:
    """Drop rare patterns. Rejected attempts always stay."""
    if min_count is None and max_patterns is None:
        raise click.UsageError("Give --min-count, --max-patterns or both.")
    show(api.prune_logbook(min_count or 1, max_patterns), as_json, view.pruned)


@logbook.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@json_option
def export(file: Path | None, as_json: bool) -> None:
    """Write the logbook as YAML, to FILE or standard output."""
    show(api.export_logbook(file), as_json, view.exported)
