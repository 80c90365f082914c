"""Commands for the host's registry of evaluators."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

import click

from autoresearch import api
from autoresearch.cli.output import json_option, show, warn
from autoresearch.views import terminal
from autoresearch.views.documents import Document


@click.group()
def evaluator() -> None:
    """Register and inspect the judges on this host."""


@evaluator.command()
@click.argument("source", metavar="FILE | NAME")
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--metric", metavar="NAME", help="What the command reports, or @wall, @cpu or @rss.")
@click.option("--minimize", "--minimise", is_flag=True, help="Lower is better.")
@click.option("--maximize", "--maximise", is_flag=True, help="Higher is better.")
@click.option("--file", "files", multiple=True, metavar="PATH", help="Copy into {dir}, and pin.")
@click.option("--workdir", metavar="DIR", help="Where in the worktree the commands run.")
@click.option("--timeout", metavar="TIME", help="For each command. Default: 15m")
@click.option("--memory", metavar="SIZE", help="For each command's whole process tree.")
@click.option("--pick", metavar="only|last", help="What to do with several printed values.")
@click.option("--pattern", metavar="REGEX", help="Finds the metric in output of no known form.")
@click.option("--result", metavar="PATH", help="A file that the command writes.")
@click.option("--key", metavar="JMESPATH", help="Where the metric is in that JSON.")
@click.option("--format", metavar="TOOL", help="Read a known benchmark tool's results.")
@click.option("--setup", multiple=True, metavar="COMMAND", help="Run first, once for each tree, untimed.")
@click.option("--check", "checks", multiple=True, metavar="COMMAND", help="Must exit 0.")
@click.option("--frozen", multiple=True, metavar="GLOB", help="Repository files that are the judge's.")
@click.option("--link", multiple=True, metavar="PATH", help="An ignored path that the worktree needs.")
@click.option("--cache", multiple=True, metavar="PATH", help="Build output to carry from tree to tree.")
@click.option("--artifact", "artifacts", multiple=True, metavar="GLOB", help="Output to keep with a keep.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable.")
@click.option("--pass-env", multiple=True, metavar="NAME", help="Take a variable from the host, unrecorded.")
@click.option("--sandbox", metavar="MODE", help="off, auto or required. Default: auto")
@click.option("--network", is_flag=True, help="Give the command and the checks the network.")
@click.option("--writable", multiple=True, metavar="PATH", help="Let it write there too.")
@click.option("--readable", multiple=True, metavar="PATH", help="Let it read the credentials there.")
@click.option("--bound", metavar="SCORE", help="A better score than this is too good to be true.")
@click.option("--exact", is_flag=True, help="Its inputs are the job itself, and not a sample of it.")
@click.option(
    "--refresh", is_flag=True, help="Take today's PATH, HOME and LANG even if nothing else changed."
)
@json_option
def add(
    source: str,
    command: tuple[str, ...],
    minimize: bool,
    maximize: bool,
    refresh: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """Register an evaluator, or a new version of one, from a file or a command.

    \b
      autoresearch evaluator add bench.toml
      autoresearch evaluator add loss --metric val_bpb --minimize -- uv run train.py

    Each option is a key of the evaluator file. Those that take lists can be repeated.
    """
    from autoresearch.config.fields import split_command

    table = {key: list(value) if isinstance(value, tuple) else value for key, value in keys.items() if value}
    if not command:
        if table or minimize or maximize:
            raise click.UsageError(
                "Put the command after `--`; or, with a file, put these settings in the file."
            )
        added = api.add_evaluator(Path(source), refresh=refresh, warn=warn)
    else:
        if minimize == maximize or "metric" not in table:
            raise click.UsageError("Give --metric NAME, and one of --minimize and --maximize.")
        if any("=" not in pair for pair in keys["env"]):
            raise click.UsageError("--env takes NAME=VALUE. To take a value from the host, use --pass-env.")
        table |= {
            "name": source,
            "command": command[0] if len(command) == 1 and not os.path.exists(command[0]) else list(command),
            "direction": "minimize" if minimize else "maximize",
            "env": dict(pair.split("=", 1) for pair in keys["env"]),
        }
        try:
            table |= {key: [split_command(line) for line in keys[key]] for key in ("setup", "checks")}
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        added = api.add_evaluator(table, refresh=refresh, warn=warn)
    did = "Registered" if added["added"] else "Unchanged:"
    show(added, as_json, lambda _: f"{did} {added['name']}, version {added['version']} ({added['digest']}).")


@evaluator.command("list")
@json_option
def list_evaluators(as_json: bool) -> None:
    """List the latest version of each evaluator."""

    def render(found: list[Document]) -> str:
        rows = [
            (e["name"], e["version"], e["metric"], e["direction"], shlex.join(e["command"])) for e in found
        ]
        none = "No evaluators yet. Register one with `autoresearch evaluator add`."
        return terminal.table(("NAME", "VERSION", "METRIC", "DIRECTION", "COMMAND"), rows) if rows else none

    show(api.evaluators(), as_json, render)


@evaluator.command("show")
@click.argument("name")
@json_option
def show_evaluator(name: str, as_json: bool) -> None:
    """Show an evaluator: NAME, NAME@VERSION or NAME@sha256:..."""

    def spell(value: Any) -> object:
        if isinstance(value, dict):
            return "\n".join(f"{key} = {spell(each)}" for key, each in value.items() if each is not None)
        if isinstance(value, list):
            return json.dumps(value, ensure_ascii=False) if value else None
        return value

    def render(found: Document) -> str:
        found = found | {"versions": {each["version"]: each["digest"] for each in found["versions"]}}
        return terminal.fields(
            (key, spell(value)) for key, value in sorted(found.items(), key=lambda f: f[0] != "name")
        )

    show(api.evaluator(name), as_json, render)


@evaluator.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Forget an evaluator. Runs keep the version that they started with."""
    removed = api.remove_evaluator(name)
    kept = " Its files stay for the runs that use it." if removed["kept_for_runs"] else ""
    show(removed, as_json, lambda _: f"Removed {name}.{kept}")
