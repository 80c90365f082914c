"""`ablate`: find which of the best attempt's changes its gain comes from."""

import click

from autoresearch.commands import control
from autoresearch.decision import scope
from autoresearch.errors import InputError
from autoresearch.record.run import Record
from autoresearch.search.ablate import ablate
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import counted, listing, one_line
from autoresearch.util.units import Margin, show_score
from autoresearch.views import gain, terminal
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields, table

_FINDINGS = {
    "carries": "carries gain",
    "needed": "needed: the rest fails without it",
    "idle": "idle",
    "unclear": "unclear",
    "entangled": "entangled: later changes edit its lines",
    "undone": "undone by a later change",
}


@command("ablate", example="--pairs 5")
@options.run
@click.option(
    "--pairs", type=click.IntRange(2), metavar="N", help="For each change. Default: the run's `max_pairs`"
)
@click.option(
    "--tolerance",
    default="20%",
    metavar="LOSS",
    help="The loss to rule out before a change is dropped: a share of the gain, or a number. Default: 20%",
)
@options.scheduler
@options.as_json
def cli(run: str | None, pairs: int | None, tolerance: str, scheduler: str | None, as_json: bool) -> None:
    """Find which changes the gain comes from, and the smallest tree that keeps it.

    Reverts each of the best's changes in turn, and measures that in pairs with the best. No pair is measured
    twice, so after Ctrl-C it continues where it stopped.
    """
    try:
        margin = Margin.parse(tolerance)
    except ValueError as error:
        raise InputError(f"--tolerance: {error}.") from None
    folder = control.find_to_measure(run, scheduler)
    ablate(folder, pairs, margin, output.print_err)
    with Record(folder) as record:
        output.show(_document(record), as_json, _render)


def _document(record: Record) -> Document:
    state, ablation = record.state, record.state.ablation
    assert ablation
    described = (
        {"paths": attempt.paths, "hypothesis": record.text(attempt, "hypothesis")}
        for attempt in (state.attempts[each["attempt"]] for each in ablation.changes)
    )
    return {
        "run": record.folder.id,
        "attempt": ablation.attempt,
        "metric": state.config.evaluator.metric,
        "tolerance": ablation.tolerance,
        "scope": scope.of_best(state).name,
        "changes": [each | more for each, more in zip(ablation.changes, described, strict=True)],
        "smallest": {
            "tree": ablation.tree,
            "is": {state.attempts[ablation.attempt].tree: "best", state.start.tree: "baseline"}.get(
                ablation.tree, "new"
            ),
            "attempts": [each["attempt"] for each in ablation.changes if not each["dropped"]],
            "loss": ablation.loss,
            "gain": gain.of_ablation(state, ablation),
        },
    }


def _render(found: Document) -> str:
    rows = (
        (
            each["attempt"],
            _FINDINGS[each["finding"]],
            _effect(each["effect"]),
            "dropped" if each["dropped"] else "stays",
            one_line(each["hypothesis"] or listing(each["paths"]), 60),
        )
        for each in found["changes"]
    )
    text = table(("ATTEMPT", "FINDING", "LOST WITHOUT IT (95%)", "SMALLEST", "WHAT"), rows)
    if found["scope"] == "searched":
        text += "\nThese effects are on the searched inputs, and so none is proven."
    text += f"\n\n{_conclusion(found)}"
    if any(each["finding"] == "unclear" for each in found["changes"]):
        text += f"\nUnclear: a loss of {show_score(found['tolerance'])} could not be ruled out. "
        text += "Add pairs with --pairs, or raise --tolerance."
    return text


def _effect(effect: Document | None) -> str | None:
    if effect and effect["low"] == effect["high"]:
        return f"{effect['estimate']:.4g}"
    return "{estimate:.4g} ({low:.4g} to {high:.4g})".format(**effect) if effect else None


def _conclusion(found: Document) -> str:
    smallest = found["smallest"]
    if smallest["is"] == "best":
        return f"Nothing can be left out: attempt {found['attempt']} is the smallest tree known to keep the gain."
    if smallest["is"] == "baseline":
        return "No change carries a gain: the baseline measures as well as the best."
    if not (smallest["gain"] and smallest["loss"]):
        return "The smallest tree failed when it was measured again, so use the best."
    return fields(
        [
            ("Smallest tree", f"{len(smallest['attempts'])} of {counted(len(found['changes']), 'change')}"),
            ("On the baseline", terminal.gain(smallest["gain"], False)),
            ("To prove it", smallest["gain"]["remedy"]),
            ("Behind the best", _effect(smallest["loss"])),
            ("To take it", f"{output.own_command()} export --ablated"),
        ]
    )
