"""The outer loop's commands."""

import shlex
from pathlib import Path
from typing import Any

import click

from autoresearch import api
from autoresearch.cli import running
from autoresearch.cli.output import json_option, own_command, run_option, show, warn
from autoresearch.cli.trusting import trust_option
from autoresearch.search.consent import Trust
from autoresearch.views.documents import Document

_battery = click.argument("battery", type=Path, default="battery.toml")
_seeds = click.option(
    "--seeds", type=click.IntRange(1, 100), metavar="K", help="Runs of each task in one measurement."
)
_new = click.option("--new", is_flag=True, help="Start a new run, although the last one could go on.")


@click.group()
def meta() -> None:
    """Improve the researcher itself, on a battery of tasks."""


@meta.command()
@click.argument("folder", metavar="[DIR]", type=Path, default="researcher")
@click.option(
    "--task", "tasks", multiple=True, metavar="TASK", help="A demo, or an objective file. Default: the demos."
)
@click.option(
    "--leave-out", "left_out", multiple=True, metavar="TASK", help="One that only tests the result."
)
@click.option("--agent", metavar="NAME", help="A coding agent for both loops. Default: the tuner.")
@click.option("--model", metavar="NAME", help="Its model, or without --agent one to call directly.")
@json_option
def init(folder: Path, as_json: bool, **options: Any) -> None:
    """Make a researcher's repository, with a battery file. DIR is ./researcher by default."""

    def render(made: Document) -> str:
        tasks = ", ".join(task["name"] + " (left out)" * task["left_out"] for task in made["tasks"])
        return (
            f"Made {made['repository']}. Its tasks: {tasks}.\n\nNext:\n  cd {shlex.quote(made['repository'])}\n"
            f"  {own_command()} meta step   # or `meta run`; battery.toml says what each will spend"
        )

    show(api.meta_init(folder, **options), as_json, render)


@meta.command()
@_battery
@_seeds
@_new
@trust_option
@json_option
def step(battery: Path, as_json: bool, **options: Any) -> int:
    """Propose one change to the researcher, and judge it."""
    return _go(battery, {"attempts": 1, "plateau": None}, as_json, **options)


@meta.command()
@_battery
@click.option("--max-steps", "attempts", type=click.IntRange(0), metavar="N", help="Make N steps at most.")
@click.option("--tokens", type=click.IntRange(1), metavar="N", help="For both loops together.")
@click.option("--cost", type=click.FloatRange(0, 1e12, min_open=True), metavar="DOLLARS", help="Likewise.")
@click.option("--time", callback=running.duration, metavar="TIME", help="As in 8h.")
@click.option(
    "--plateau", type=click.IntRange(1), metavar="N", help="End after N steps in a row without a keep."
)
@_seeds
@_new
@trust_option
@running.background_option
@json_option
def run(
    battery: Path, seeds: int | None, new: bool, trust: Trust, background: bool, as_json: bool, **bounds: Any
) -> int:
    """Make steps until a bound is reached.

    It goes on with this repository's outer run, unless the battery or the commit has changed. The bounds
    count from now. BATTERY is battery.toml by default.
    """
    given = {name: bound for name, bound in bounds.items() if bound is not None}
    return _go(battery, given, as_json, seeds=seeds, new=new, trust=trust, background=background)


@meta.command()
@run_option
@click.option("--runs", "with_runs", is_flag=True, help="List the inner runs too.")
@json_option
def report(run: str | None, with_runs: bool, as_json: bool) -> None:
    """Show the generations, every step, and the last researcher against the first."""
    from autoresearch.meta.report import report

    show(api.meta_report(run), as_json, lambda found: report(found, with_runs))


@meta.command()
@click.argument("step", type=int)
@run_option
@click.option("--pairs", type=click.IntRange(2), default=5, metavar="N", help="Default: 5")
@json_option
def compare(step: int, run: str | None, pairs: int, as_json: bool) -> None:
    """Measure a step's researcher, kept or not, against the first.

    It takes fresh seeds and every task, also those that are left out. No budget binds it.
    """
    from autoresearch.meta.report import comparison

    with running.following(as_json, from_start=False) as progress:
        document = api.meta_compare(step, run, pairs=pairs, warn=warn, on_progress=progress.update)
    show(document, as_json, comparison)


def _go(battery: Path, bounds: dict[str, float | None], as_json: bool, **options: Any) -> int:
    from autoresearch.meta.report import summary

    with running.following(as_json, from_start=False) as progress:
        document = api.meta_run(battery, bounds=bounds, warn=warn, on_progress=progress.update, **options)
    return running.conclude(document, as_json, render=summary)
