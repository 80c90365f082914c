"""Consent: the option, the question, and the command."""

import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from autoresearch import api
from autoresearch.cli.output import complain, json_option, show
from autoresearch.search.consent import Trust
from autoresearch.util.text import counted
from autoresearch.views.documents import Document


def answerer(agreed: bool, as_json: bool) -> Trust:
    """With --json a program is reading, whatever it is attached to."""
    return _ask if not (agreed or as_json) and sys.stdin.isatty() and sys.stderr.isatty() else agreed


def _ask(question: str) -> bool:
    complain(f"{question} [y/N] ", end="")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def trust_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command `trust`, as the API takes it."""

    @click.option("--trust", is_flag=True, help="Agree to the settings that reach outside the sandbox.")
    @wraps(command)
    def with_trust(*arguments: Any, trust: bool, **options: Any) -> Any:
        return command(*arguments, trust=answerer(trust, options["as_json"]), **options)

    return with_trust


@click.command()
@click.argument("file", type=Path, default="autoresearch.toml")
@click.option("--yes", "-y", "--trust", "yes", is_flag=True, help="Agree without a question.")
@click.option("--revoke", is_flag=True, help="Forget all that was agreed to for this repository.")
@json_option
def trust(file: Path, yes: bool, revoke: bool, as_json: bool) -> None:
    """Agree to a file's settings that reach outside the sandbox, and run nothing.

    FILE is an objective or a battery, by default autoresearch.toml. The answer holds for this repository
    until those settings change.
    """

    def render(found: Document) -> str:
        if revoke:
            return (
                f"Forgot the consent for {found['repository']}. Runs that have started keep their settings."
            )
        if not found["allowed"]:
            return f"Nothing in {file} needs consent."
        keys = ", ".join(dict.fromkeys(each["key"] for each in found["allowed"]))
        return f"Allowed {counted(len(found['allowed']), 'setting')} in {found['repository']}: {keys}."

    show(api.revoke_trust(file) if revoke else api.trust(file, trust=answerer(yes, as_json)), as_json, render)
