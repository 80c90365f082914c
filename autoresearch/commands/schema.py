"""`schema`: print a file's JSON Schema."""

import click

from autoresearch.config.schema import schema
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command


@command("schema", example="objective")
@click.argument("kind", type=click.Choice(["objective", "evaluator"]))
@options.as_json
def cli(kind: str, as_json: bool) -> None:
    """Print the JSON Schema of a file, for editors.

    \b
      autoresearch schema objective > .autoresearch/objective.schema.json
    """
    output.show(schema(kind), True, str)
