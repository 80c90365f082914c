"""The Markdown page that tells a proposer what to do. docs/brief.md gives its sections and bounds."""

from collections.abc import Callable
from typing import Any

from autoresearch.config import objective
from autoresearch.errors import InputError
from autoresearch.proposers.brief import examples, quoting, remembered, templates, variables
from autoresearch.proposers.memory import Memory
from autoresearch.proposers.run_view import RunView
from autoresearch.util import text

CHARACTERS = templates.CHARACTERS
_DIFF_CHARACTERS = 100_000


def build(run: RunView) -> str:
    """At most CHARACTERS long. A user's template that fails gives way to the built-in one."""
    values = variables.of(run)
    page = _render(run, values)
    if len(page) >= CHARACTERS:  # what other runs have shown gives way first
        page = _render(run, values | remembered.of(Memory()))
    return page


def _render(run: RunView, values: dict[str, Any]) -> str:
    if not run.template:
        return templates.render(templates.BUILTIN, values)
    try:
        return templates.render_users(run.template, run.read_template, values)
    except templates.Broken as error:
        why = quoting.inline(str(error), 500)
        return f"{templates.render(templates.BUILTIN, values)}\nThe run's own template failed: {why}\n"


def check_template(settings: objective.Proposer, read: Callable[[str], bytes]) -> None:
    """Raise InputError unless the user's template, if there is one, works early in a run and late."""
    if not settings.template:
        return
    try:
        for run in examples.runs(settings.kind):
            templates.render_users(settings.template, read, variables.of(run), strict=True)
    except templates.Broken as error:
        raise InputError(
            f"The brief's template cannot be used: {error}\n"
            "Mend it and commit it, or remove `template` under [proposer]."
        ) from None


def for_review(run: RunView, score: float | None, diff: bytes) -> str:
    """For the verifier. The proposer's own account of the change is left out, since it could be a plea."""
    # Escape sequences are spelled out and not dropped, since code could hide in one.
    change = text.printable(text.decode(diff)[: _DIFF_CHARACTERS + 1])
    values = {
        "before": run.find(run.parent).score,
        "after": score,
        "change": quoting.fenced(change[:_DIFF_CHARACTERS]),
        "cut": len(change) > _DIFF_CHARACTERS,
    }
    return templates.render("review", variables.aim(run) | values)
