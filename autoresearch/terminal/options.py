"""The options and arguments that several commands share, and shell completion for their values."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from autoresearch import shipped
from autoresearch.errors import Error, InputError
from autoresearch.home import evaluator_names
from autoresearch.record.run import Record
from autoresearch.search import runs
from autoresearch.search.consent import Trust
from autoresearch.terminal import output
from autoresearch.util import units
from autoresearch.views.documents import timestamp

# A shell completes file names for both types. Each command checks the path itself.
PATH = click.Path(readable=False, path_type=Path)
PATH_TEXT = click.Path(readable=False)


def completer(
    source: Callable[[click.Context, str], dict[str, str]],
) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    """Make a `shell_complete` function from one that returns values, each with a description.

    A description must never be a proposer's text, since the shell prints it unescaped.
    """

    def complete(context: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
        try:
            found = source(context, start).items()
        except (Error, OSError):  # a message would garble the prompt
            return []
        return [
            CompletionItem(value, help=about or None) for value, about in found if value.startswith(start)
        ]

    return complete


@completer
def complete_run(_: click.Context, start: str) -> dict[str, str]:
    """This repository's runs, the latest first. If none of them matches, every run on this host."""
    folders = []
    with suppress(InputError):
        folders = [folder for folder in runs.here() if folder.id.startswith(start)]
    return {
        folder.id: f"started {timestamp(runs.origin(folder).get('time', 0))[:16]} UTC"
        for folder in reversed(folders or runs.everywhere())
    }


@completer
def complete_attempt(context: click.Context, _: str) -> dict[str, str]:
    with Record(runs.find(context.params.get("run"), to_read=True)) as record:
        return {str(each.number): each.verdict or "in flight" for each in record.state.attempts}


complete_evaluator = completer(lambda *_: dict.fromkeys(evaluator_names(), ""))
complete_demo = completer(lambda *_: dict.fromkeys(shipped.tasks(), ""))


def duration(_: click.Context, __: click.Parameter, value: str | None) -> float | None:
    try:
        return None if value is None else units.seconds(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def agree_or_ask(context: click.Context, _: click.Parameter, agreed: bool) -> Trust:
    """Without the flag, ask if a person is at the terminal. With --json a program is reading, so never ask."""
    can_ask = not context.params.get("as_json") and sys.stdin.isatty() and sys.stderr.isatty()
    return _ask if can_ask and not agreed else agreed


def _ask(question: str) -> bool:
    output.print_err(f"{question} [y/N] ", end="")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def boundary(function: Callable[..., Any]) -> Callable[..., Any]:
    globs = partial(click.option, multiple=True, metavar="GLOB[#KEY]")
    for option in (
        click.option("--max-edits", type=click.IntRange(1), metavar="N", help="Replaces the objective's."),
        globs("--protected", help="Adds to the objective's. May be repeated."),
        globs("--mutable", help="Replaces the objective's. May be repeated."),
    ):
        function = option(function)
    return function


def attempt_option(help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option("--attempt", type=int, metavar="N", shell_complete=complete_attempt, help=help)


# Eager, so that `agree_or_ask` can read it.
as_json = click.option("--json", "as_json", is_flag=True, is_eager=True, help="Print one JSON document.")
run = click.option(
    "--run",
    metavar="ID",
    shell_complete=complete_run,
    help="A run's id, or a prefix of it. Default: this repository's latest.",
)
attempt = click.argument("attempt", metavar="[N]", type=int, required=False, shell_complete=complete_attempt)
objective = click.argument("objective", type=PATH, default="autoresearch.toml")
trust = click.option(
    "--trust",
    is_flag=True,
    callback=agree_or_ask,
    help="Agree to the settings that reach outside the sandbox.",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Measure on this Dask cluster, or with `none` on this machine."
)
background = click.option("--background", is_flag=True, help="Return once the run is safely started.")
held_out = click.option(
    "--held-out", is_flag=True, help="Include results on held-out data. Keep them from the proposer."
)
