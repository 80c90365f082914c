"""Commands that start, follow and end a run."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from autoresearch import api, shipped
from autoresearch.cli.output import (
    boundary_options,
    complain,
    json_option,
    own_command,
    run_option,
    say,
    scheduler_option,
    show,
    warn,
)
from autoresearch.cli.trusting import trust_option
from autoresearch.search.consent import Trust
from autoresearch.util import units
from autoresearch.views import terminal
from autoresearch.views.documents import Document
from autoresearch.views.progress import Progress

background_option = click.option("--background", is_flag=True, help="Return once the run is safely started.")


def duration(_: click.Context, __: click.Parameter, value: str | None) -> float | None:
    try:
        return None if value is None else units.seconds(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def following(as_json: bool, *, from_start: bool) -> Progress:
    return Progress(complain if as_json else say, to_stderr=as_json, from_start=from_start)


def conclude(
    run: Document,
    as_json: bool,
    *,
    own: bool = True,
    first_step: str = "",
    render: Callable[[Document], str] = terminal.status,
) -> int:
    """Print how the run stands, and return the exit status. `own` says that this process ran it."""

    def with_steps(run: Document) -> str:
        steps = first_step + terminal.next_steps(run, own_command())
        return f"\n{render(run)}" + (f"\n\nNext:\n{steps}".rstrip() if steps else "")

    show(run, as_json, with_steps)
    if run["state"] == "halted":
        complain(f"\nThe run halted. {run['detail']}")
    if own and run["reason"] == "signal":
        return 130
    return int(run["state"] in ("halted", "interrupted"))


@click.command(epilog="\b\nNAME is one of:\n  " + "\n  ".join(shipped.tasks()))
@click.argument("name", default="bin-packing")
@click.option(
    "--dir", "folder", type=Path, metavar="DIR", help="Where to make it. Default: ./autoresearch-demo-NAME"
)
@click.option("--seed", type=int, help="Another seed for the search.")
@click.option("--attempts", type=click.IntRange(0), metavar="N", help="Another budget.")
@json_option
def demo(name: str, folder: Path | None, seed: int | None, attempts: int | None, as_json: bool) -> int:
    """Make a small repository and improve it, with no key or network. By default, bin-packing."""
    with following(as_json, from_start=True) as progress:
        run = api.demo(
            name, folder=folder, seed=seed, attempts=attempts, warn=warn, on_progress=progress.update
        )
    status = conclude(run, as_json, first_step=f"  cd {shlex.quote(run['checkout'])}\n")
    if not as_json:
        say(f"\n`{own_command()} demo --help` lists the other tasks.")
    return status


@click.command()
@click.argument("objective", type=Path, default="autoresearch.toml")
@click.option("--time", callback=duration, default="1m", metavar="TIME", help="For repeats. Default: 1m")
@click.option("--held-out", is_flag=True, help="Show the output of a failure on the holdout.")
@scheduler_option
@trust_option
@json_option
def check(
    objective: Path, time: float, held_out: bool, scheduler: str | None, trust: Trust, as_json: bool
) -> int:
    """Find out whether a run would work, without starting one.

    Measures the baseline in a scratch worktree, breaks the mutable files to see that the evaluator
    notices, and repeats the measurement to learn its time and noise.
    """

    def tell(finding: Document) -> None:
        if not as_json:
            show(finding, False, terminal.finding)

    checked = api.check(
        objective, time=time, held_out=held_out, scheduler=scheduler, trust=trust, on_finding=tell
    )
    conclusion = terminal.readiness(checked, f"Start with `{own_command()} run`.")
    show(checked, as_json, lambda _: f"\n{conclusion}")
    return int(not checked["ok"])


@click.command()
@click.argument("objective", type=Path, default="autoresearch.toml")
@boundary_options
@scheduler_option
@trust_option
@background_option
@json_option
def run(objective: Path, as_json: bool, **options: Any) -> int:
    """Start a search from the last commit.

    OBJECTIVE is autoresearch.toml by default. Ctrl-C stops the run, and `resume` continues it.
    """
    with following(as_json, from_start=True) as progress:
        document = api.run(objective, **options, warn=warn, on_progress=progress.update)
    return conclude(document, as_json)


@click.command()
@run_option
@click.option("--timeout", callback=duration, metavar="TIME", help="Give up after this long, with status 1.")
@json_option
def wait(run: str | None, timeout: float | None, as_json: bool) -> int:
    """Follow a run until it ends. Ctrl-C leaves it running."""
    with following(as_json, from_start=False) as progress:
        document = api.wait(run, timeout=timeout, on_progress=progress.update)
    return conclude(document, as_json, own=False) or int(document["state"] == "running")


@click.command()
@run_option
@click.option("--after", is_flag=True, help="Let the attempts in flight finish first.")
@json_option
def stop(run: str | None, after: bool, as_json: bool) -> None:
    """Stop a run now. The job in flight is ended, and is done again on resume."""
    with following(as_json, from_start=False) as progress:
        document = api.stop(run, after=after, on_progress=progress.update)
    show(document, as_json, terminal.status)


@click.command()
@click.argument("text")
@run_option
@json_option
def steer(text: str, run: str | None, as_json: bool) -> None:
    """Add guidance to every later brief of a run."""
    document = api.steer(text, run)
    later = "" if document["state"] == "running" else f", once the run goes on: it is {document['state']}"
    said = f"Recorded. Every later brief will have it{later}."
    if document["queued"]:
        said = "Queued: the run is busy or suspended, and has not answered. `status` lists it once it is recorded."
    show(document, as_json, lambda _: said)


@click.command()
@click.argument("source", metavar="[REV | PATCH]", required=False)
@run_option
@click.option("-m", "--hypothesis", default="", metavar="TEXT", help="Why it should help.")
@click.option("--prediction", default="", metavar="TEXT", help="What you expect to be measured.")
@click.option(
    "--as-is", is_flag=True, help="Measure exactly these files, without merging them onto the best."
)
@click.option(
    "--override", metavar="REASON", help="Measure it even if the audit refuses it. This is recorded."
)
@json_option
def submit(source: str | None, run: str | None, as_json: bool, **options: Any) -> int:
    """Have your own candidate judged, in a live or an ended run.

    It is a commit, a patch file (- for standard input), or by default the working tree's changes.
    Exits 1 if it is refused or cannot be measured.
    """
    with following(as_json, from_start=False) as progress:
        attempt = api.submit(source, run, **options, warn=warn, on_progress=progress.update)
    show(attempt, as_json, lambda _: f"\n{terminal.attempt(attempt)}")
    return int(attempt["verdict"] in ("refused", "failed"))


@click.command()
@run_option
@click.option("--attempts", type=click.IntRange(1), metavar="N", help="Raise the total of attempts to N.")
@click.option("--time", callback=duration, metavar="TIME", help="Raise the total time, as in 12h.")
@click.option("--tokens", type=click.IntRange(1), metavar="N", help="Raise the total of tokens to N.")
@click.option("--cost", type=click.FloatRange(0, 1e12), metavar="DOLLARS", help="Raise the total cost.")
@click.option("--plateau", type=click.IntRange(1), metavar="N", help="Raise the plateau limit to N.")
@click.option("--finish", is_flag=True, help="Propose nothing more: measure the gain, and finish.")
@scheduler_option
@background_option
@json_option
def resume(
    run: str | None,
    finish: bool,
    scheduler: str | None,
    background: bool,
    as_json: bool,
    **limits: float | None,
) -> int:
    """Continue a run that was stopped, interrupted or halted, or raise its budget."""
    raised = {name: limit for name, limit in limits.items() if limit is not None}
    with following(as_json, from_start=False) as progress:
        document = api.resume(
            run,
            limits=raised,
            finish=finish,
            scheduler=scheduler,
            background=background,
            warn=warn,
            on_progress=progress.update,
        )
    return conclude(document, as_json)


COMMANDS = (check, run, wait, stop, resume, steer, submit)
