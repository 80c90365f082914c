"""The Markdown page that tells a proposer what to do. docs/proposers.md gives its sections and bounds."""

from collections.abc import Callable
from typing import Any

from autoresearch.config import objective
from autoresearch.errors import InputError
from autoresearch.proposers.brief import examples, history, quoting, templates, variables
from autoresearch.proposers.memory import Memory
from autoresearch.proposers.run_view import RunView
from autoresearch.util import text

CHARACTERS = templates.CHARACTERS
_DIFF_CHARACTERS = 100_000


def build(run: RunView) -> str:
    """At most CHARACTERS long. If a user's template fails, the built-in one is used."""
    values = variables.of(run)
    page = _render(run, values)
    if len(page) >= CHARACTERS:  # drop what comes from earlier runs before cutting anything else
        page = _render(run, values | history.of_earlier_runs(Memory()) | {"notes": [], "dead_ends": []})
    return page


def _render(run: RunView, values: dict[str, Any]) -> str:
    if not run.template:
        return templates.render(templates.BUILTIN, values)
    try:
        return templates.render_custom(run.template, run.read_template, values)
    except templates.BrokenTemplate as error:
        why = quoting.inline(str(error), 500)
        return f"{templates.render(templates.BUILTIN, values)}\nThe run's own template failed: {why}\n"


def check_template(settings: objective.Proposer, read: Callable[[str], bytes]) -> None:
    """Raise InputError unless the user's template, if there is one, works early in a run and late."""
    if not settings.template:
        return
    try:
        for run in examples.runs(settings.kind):
            templates.render_custom(settings.template, read, variables.of(run), strict=True)
    except templates.BrokenTemplate as error:
        raise InputError(
            f"The brief's template cannot be used: {error}\n"
            "Fix it and commit it, or remove `template` under [proposer]."
        ) from None


def for_review(run: RunView, score: float | None, diff: bytes) -> str:
    """The verifier's brief. It leaves out the proposer's own explanation, which could sway the verifier."""
    # Escape sequences are spelled out and not dropped, since code could hide in one.
    change = text.printable(text.decode(diff)[: _DIFF_CHARACTERS + 1])
    values = {
        "before": run.find(run.parent).score,
        "after": score,
        "change": quoting.fenced(change[:_DIFF_CHARACTERS]),
        "cut": len(change) > _DIFF_CHARACTERS,
    }
    return templates.render("review", variables.of_goal(run) | values)
