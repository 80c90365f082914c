"""`demo`: run one of the bundled tasks."""

import shlex
from pathlib import Path

import click

from autoresearch import shipped
from autoresearch.commands.run import run
from autoresearch.commands.status import print_outcome
from autoresearch.demo import set_up
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.terminal.progress import Progress


@command("demo", example="bin-packing", epilog="\b\nNAME is one of:\n  " + "\n  ".join(shipped.tasks()))
@click.argument("name", default="bin-packing", shell_complete=options.complete_demo)
@click.option(
    "--dir",
    "folder",
    type=options.PATH,
    metavar="DIR",
    help="Where to make it. Default: ./autoresearch-demo-NAME",
)
@click.option("--seed", type=int, help="The seed of the search.")
@click.option("--attempts", type=click.IntRange(0), metavar="N", help="The budget.")
@click.option("--long", is_flag=True, help="For bin-packing: search for four minutes, and add terms too.")
@options.as_json
def cli(
    name: str, folder: Path | None, seed: int | None, attempts: int | None, long: bool, as_json: bool
) -> int:
    """Make a small repository and improve it, with no key or network. By default, bin-packing."""
    objective = set_up(name, folder, seed, attempts, long)
    with Progress(as_json, from_start=True) as progress:
        status = run(objective, trust=True, warn=output.warn, on_progress=progress.update)
    exit_status = print_outcome(status, as_json, first_steps=[f"cd {shlex.quote(status.checkout)}"])
    if not as_json:
        output.print_out(f"\n`{output.own_command()} demo --help` lists the other tasks.")
    return exit_status
