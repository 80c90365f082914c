"""Commands that judge a run's result, and tidy up after it."""

from pathlib import Path

import click

from autoresearch import api
from autoresearch.cli.output import (
    complain,
    json_option,
    own_command,
    run_option,
    scheduler_option,
    show,
    warn,
)
from autoresearch.cli.trusting import trust_option
from autoresearch.search.consent import Trust
from autoresearch.util.text import counted
from autoresearch.util.units import show_bytes
from autoresearch.views import ablation, terminal


@click.command()
@run_option
@click.option(
    "--all", "everywhere", is_flag=True, help="Every run on this host that is not live, and a worker's cache."
)
@click.option("--prune", is_flag=True, help="Also drop logs, briefs and the trees that were not kept.")
@json_option
def gc(run: str | None, everywhere: bool, prune: bool, as_json: bool) -> None:
    """Remove a run's worktrees and caches. Events and kept trees always stay."""
    done = api.gc(run, everywhere=everywhere, prune=prune, warn=warn)
    show(
        done, as_json, lambda _: f"Freed {show_bytes(done['freed'])} in {counted(len(done['runs']), 'run')}."
    )


@click.command()
@click.argument("old", metavar="REV")
@click.argument("new", metavar="[REV]", required=False)
@click.option(
    "--objective",
    type=Path,
    default="autoresearch.toml",
    metavar="FILE",
    help="Gives the evaluator and [selection].",
)
@click.option("--evaluator", metavar="NAME", help="Use this evaluator, and no objective.")
@click.option("--not-worse", is_flag=True, help="Exit 1 only if the second is shown to be worse.")
@click.option(
    "--held-out", is_flag=True, help="Measure the gain on the holdout. This counts as a query of it."
)
@scheduler_option
@trust_option
@json_option
def compare(
    old: str,
    new: str | None,
    objective: Path,
    evaluator: str | None,
    not_worse: bool,
    held_out: bool,
    scheduler: str | None,
    trust: Trust,
    as_json: bool,
) -> int:
    """Is the second commit, or the working tree, better than the first?

    Measures them in pairs, as a run would, and exits 0 if its gain is proven.
    """
    found = api.compare(
        old,
        new,
        objective=objective,
        evaluator=evaluator,
        held_out=held_out,
        scheduler=scheduler,
        trust=trust,
        warn=warn,
    )
    show(found, as_json, terminal.comparison)
    return int(found["verdict"] == "worse" if not_worse else found["verdict"] != "better")


@click.command()
@run_option
@click.option(
    "--pairs", type=click.IntRange(2), metavar="N", help="For each change. Default: the run's `max_pairs`"
)
@click.option(
    "--tolerance",
    default="20%",
    metavar="LOSS",
    help="The loss to rule out before a change is dropped: a share of the gain, or a number. Default: 20%",
)
@scheduler_option
@json_option
def ablate(run: str | None, pairs: int | None, tolerance: str, scheduler: str | None, as_json: bool) -> None:
    """Find which of the best's changes carry its gain, and the smallest tree that keeps it.

    Reverts each change in turn, and measures that in pairs with the best. No pair is measured twice, so
    after Ctrl-C it goes on from where it was.
    """
    found = api.ablate(run, pairs=pairs, tolerance=tolerance, scheduler=scheduler, on_step=complain)
    show(found, as_json, lambda _: ablation.text(found, own_command()))


@click.command()
@run_option
@click.option(
    "--baseline", is_flag=True, expose_value=False, help="Score the baseline too, as it always does."
)
@click.option("--again", is_flag=True, help="Even if another run has opened the same data.")
@scheduler_option
@json_option
def unseal(run: str | None, again: bool, scheduler: str | None, as_json: bool) -> None:
    """Measure the gain on the sealed split, and make that the run's result.

    This can be done once, so do it when the search is over.
    """
    show(
        api.unseal(run, again=again, scheduler=scheduler, warn=warn),
        as_json,
        terminal.unsealing,
    )


COMMANDS = (compare, ablate, unseal, gc)
