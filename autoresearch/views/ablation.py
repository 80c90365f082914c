"""An ablation, as JSON and as text."""

from autoresearch.decision import scope
from autoresearch.record.run import Record
from autoresearch.util.text import counted, listing, one_line
from autoresearch.util.units import show_score
from autoresearch.views import gain, terminal
from autoresearch.views.documents import Document

_FINDINGS = {
    "carries": "carries gain",
    "needed": "needed: the rest fails without it",
    "idle": "idle",
    "unclear": "unclear",
    "entangled": "entangled: later changes edit its lines",
    "undone": "undone by a later change",
}


def document(record: Record) -> Document:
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


def text(found: Document, command: str) -> str:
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
    table = terminal.table(("ATTEMPT", "FINDING", "LOST WITHOUT IT (95%)", "SMALLEST", "WHAT"), rows)
    unclear = any(each["finding"] == "unclear" for each in found["changes"])
    advice = (
        f"\nUnclear: a loss of {show_score(found['tolerance'])} could not be ruled out. "
        "Add pairs with --pairs, or raise --tolerance."
    )
    searched = (
        "\nThese effects are on the searched inputs, and so none is proven."
        if found["scope"] == "searched"
        else ""
    )
    return f"{table}{searched}\n\n{_conclusion(found, command)}{advice * unclear}"


def _effect(effect: Document | None) -> str | None:
    if effect and effect["low"] == effect["high"]:
        return f"{effect['estimate']:.4g}"
    return "{estimate:.4g} ({low:.4g} to {high:.4g})".format(**effect) if effect else None


def _conclusion(found: Document, command: str) -> str:
    smallest = found["smallest"]
    if smallest["is"] == "best":
        return f"Nothing can be left out: attempt {found['attempt']} is the smallest tree known to keep the gain."
    if smallest["is"] == "baseline":
        return "No change carries a gain: the baseline measures as well as the best."
    if not (smallest["gain"] and smallest["loss"]):
        return "The smallest tree failed when it was measured afresh, so keep to the best."
    return terminal.fields(
        [
            ("Smallest tree", f"{len(smallest['attempts'])} of {counted(len(found['changes']), 'change')}"),
            ("On the baseline", terminal.gain(smallest["gain"], False)),
            ("To prove it", smallest["gain"]["remedy"]),
            ("Behind the best", _effect(smallest["loss"])),
            ("To take it", f"{command} export --ablated"),
        ]
    )
