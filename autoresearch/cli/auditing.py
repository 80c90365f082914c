"""The command that judges a candidate without a search."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from autoresearch import api
from autoresearch.audit import summary
from autoresearch.cli.output import boundary_options, json_option, show, warn
from autoresearch.cli.trusting import trust_option


@click.command()
@click.argument("revision", metavar="[REV]", required=False)
@click.option(
    "--base", metavar="REV", help="What it would go into. Default: HEAD, the main line or its parent."
)
@click.option("--objective", type=Path, default="autoresearch.toml", metavar="FILE", help="Gives the gates.")
@boundary_options
@click.option("--require-holdout", is_flag=True, help="Measure it against the base on the holdout too.")
@click.option("--record", is_flag=True, help="Put the decision in the repository's journal.")
@click.option("--override", metavar="REASON", help="Pass it although a gate fails. This is recorded.")
@trust_option
@click.option("--list", "listed", is_flag=True, help="Show the recorded decisions instead.")
@json_option
@click.pass_context
def audit(context: click.Context, /, listed: bool, as_json: bool, **options: Any) -> int:
    """Run every gate on a commit, or on the working tree, without a search.

    Exits 1 if one fails. The objective is the base's, so that a candidate cannot loosen it.
    """
    if not listed:
        found = api.audit(**options, warn=warn)
        show(found, as_json, summary.decision)
        return int(not found["ok"])
    if any(context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in options):
        raise click.UsageError("--list audits nothing. Leave out the other arguments.")
    show(api.audits(warn=warn), as_json, summary.table)
    return 0
