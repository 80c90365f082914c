"""`resume`: continue a run."""

from typing import Any

import click

from autoresearch.commands import control
from autoresearch.commands.common import OnProgress, ignore, log
from autoresearch.commands.status import print_outcome
from autoresearch.errors import InputError, Warn
from autoresearch.proposers.protocol import Propose
from autoresearch.record.run import Record
from autoresearch.search import preflight
from autoresearch.search.preflight import accounts
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.terminal.progress import Progress
from autoresearch.views.results import Status


def resume(
    run: str | None = None,
    *,
    proposer: Propose | None = None,
    limits: dict[str, float] | None = None,
    finish: bool = False,
    scheduler: str | None = None,
    background: bool = False,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Status:
    """`limits` raises the totals of `attempts`, `time` (in seconds), `tokens`, `cost` or `plateau`.

    `finish` asks for no more proposals, and measures the gain.
    """
    if finish and (limits or background):
        raise InputError("--finish ends the search at once. Leave out the other options.")
    folder = control.find_to_measure(run, scheduler)
    with Record(folder) as record:
        config = record.state.config
    if proposer and all(each.kind != "function" for each in config.programs.values()):
        raise InputError(
            "The run did not start with a function, and keeps its proposer. Leave out `proposer`."
        )
    if not finish:
        for warning in preflight.warnings(accounts.findings(config)):
            warn(warning)
    return control.drive(
        folder,
        resuming=True,
        limits=limits,
        finish=finish,
        proposer=proposer,
        background=background,
        warn=warn,
        on_progress=on_progress,
    )


@command("resume", example="--attempts 200")
@options.run
@click.option("--attempts", type=click.IntRange(1), metavar="N", help="Raise the total of attempts to N.")
@click.option("--time", callback=options.duration, metavar="TIME", help="Raise the total time, as in 12h.")
@click.option("--tokens", type=click.IntRange(1), metavar="N", help="Raise the total of tokens to N.")
@click.option("--cost", type=click.FloatRange(0, 1e12), metavar="DOLLARS", help="Raise the total cost.")
@click.option("--plateau", type=click.IntRange(1), metavar="N", help="Raise the plateau limit to N.")
@click.option("--finish", is_flag=True, help="Propose nothing more: measure the gain, and finish.")
@options.scheduler
@options.background
@options.as_json
def cli(as_json: bool, **arguments: Any) -> int:
    """Continue a run that was stopped, interrupted or halted, or raise its budget."""
    given = {name: arguments.pop(name) for name in ("attempts", "time", "tokens", "cost", "plateau")}
    raised = {name: limit for name, limit in given.items() if limit is not None}
    with Progress(as_json) as progress:
        status = resume(**arguments, limits=raised, warn=output.warn, on_progress=progress.update)
    return print_outcome(status, as_json)
