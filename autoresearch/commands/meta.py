"""`meta`: the outer loop, which improves the researcher itself."""

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from autoresearch.commands import control
from autoresearch.commands.status import print_outcome
from autoresearch.meta.compare import compare as compare_step
from autoresearch.meta.init import BATTERY
from autoresearch.meta.init import init as make_researcher
from autoresearch.meta.outer_runs import find_outer, prepare
from autoresearch.record.run import Record
from autoresearch.search.consent import Trust
from autoresearch.terminal import options, output
from autoresearch.terminal.help import group
from autoresearch.terminal.progress import Progress
from autoresearch.views import documents, gain
from autoresearch.views import meta as meta_report

_battery = click.argument("battery", type=options.PATH, default="battery.toml")
_seeds = click.option(
    "--seeds", type=click.IntRange(1, 100), metavar="K", help="Runs of each task in one measurement."
)
_task = partial(click.option, multiple=True, metavar="TASK", shell_complete=options.complete_demo)
_new = click.option("--new", is_flag=True, help="Start a new run, even if the last one could continue.")


@group("meta")
def cli() -> None:
    """Improve the researcher itself, on a battery of tasks."""


@cli.command("init", example="--agent claude")
@click.argument("folder", metavar="[DIR]", type=options.PATH, default="researcher")
@_task("--task", "tasks", help="A demo, or an objective file. Default: the demos.")
@_task("--leave-out", "left_out", help="A task that only tests the result.")
@click.option("--agent", metavar="NAME", help="A coding agent for both loops. Default: the tuner.")
@click.option("--model", metavar="NAME", help="Its model, or without --agent one to call directly.")
@options.as_json
def init(
    folder: Path,
    tasks: Sequence[str],
    left_out: Sequence[str],
    agent: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Make a researcher's repository, with a battery file. DIR is ./researcher by default."""
    battery, folder = make_researcher(folder, tasks, left_out, agent, model), folder.resolve()
    listed = [{"name": task.label, "left_out": task.left_out} for task in battery.tasks]
    names = ", ".join(f"{task.label} (left out)" if task.left_out else task.label for task in battery.tasks)
    text = (
        f"Made {folder}. Its tasks: {names}.\n\nNext:\n  cd {shlex.quote(str(folder))}\n"
        f"  {output.own_command()} meta step   # or `meta run`; battery.toml says what each will spend"
    )
    output.show({"repository": str(folder), "battery": str(folder / BATTERY), "tasks": listed}, as_json, text)


@cli.command("step", example="--seeds 3")
@_battery
@_seeds
@_new
@options.trust
@options.as_json
def step(**arguments: Any) -> int:
    """Propose one change to the researcher, and evaluate it."""
    return _search({"attempts": 1, "plateau": None}, background=False, **arguments)


@cli.command("run", example="--time 8h")
@_battery
@click.option("--max-steps", "attempts", type=click.IntRange(0), metavar="N", help="Make N steps at most.")
@click.option("--tokens", type=click.IntRange(1), metavar="N", help="For both loops together.")
@click.option(
    "--cost", type=click.FloatRange(0, 1e12, min_open=True), metavar="DOLLARS", help="For both loops."
)
@click.option("--time", callback=options.duration, metavar="TIME", help="As in 8h.")
@click.option(
    "--plateau", type=click.IntRange(1), metavar="N", help="End after N steps in a row with none kept."
)
@_seeds
@_new
@options.trust
@options.background
@options.as_json
def run(**arguments: Any) -> int:
    """Make steps until a limit is reached.

    It continues this repository's outer run, unless the battery or the commit has changed. The limits
    count from now. BATTERY is battery.toml by default.
    """
    given = {name: arguments.pop(name) for name in ("attempts", "tokens", "cost", "time", "plateau")}
    return _search({name: limit for name, limit in given.items() if limit is not None}, **arguments)


def _search(
    bounds: dict[str, float | None],
    battery: Path,
    seeds: int | None,
    new: bool,
    trust: Trust,
    background: bool,
    as_json: bool,
) -> int:
    folder, resuming = prepare(battery, bounds, seeds, new, output.warn, trust)
    with Progress(as_json) as progress:
        control.drive(
            folder, resuming=resuming, background=background, warn=output.warn, on_progress=progress.update
        )
    return print_outcome(meta_report.document(folder), as_json, render=meta_report.summary)


@cli.command("report", example="--runs")
@options.run
@click.option("--runs", "with_runs", is_flag=True, help="List the inner runs too.")
@options.as_json
def report(run: str | None, with_runs: bool, as_json: bool) -> None:
    """Show the generations, every step, and the last researcher against the first."""
    found = meta_report.document(find_outer(run))
    output.show(found, as_json, lambda _: meta_report.report(found, with_runs))


@cli.command("compare", example="4")
@click.argument("step", type=int, shell_complete=options.complete_attempt)
@options.run
@click.option("--pairs", type=click.IntRange(2), default=5, metavar="N", help="Default: 5")
@options.as_json
def compare(step: int, run: str | None, pairs: int, as_json: bool) -> None:
    """Measure a step's researcher, kept or not, against the first.

    It uses new seeds and every task, including those that are left out. No budget limits it.
    """
    folder = find_outer(run)
    with Record(folder) as record, Progress(as_json) as progress:
        documents.find_attempt(record.state, step)
        claims = compare_step(folder, step, pairs, output.warn, progress.update)
        whole, left_out = (each and gain.document(record.state, each) for each in claims)
    found = {"run": folder.id, "attempt": step, "gain": whole, "left_out_gain": left_out}
    output.show(found, as_json, meta_report.comparison)
