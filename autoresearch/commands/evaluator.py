"""`evaluator`: the host's registry of evaluators."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

import click

from autoresearch.commands.common import StrPath, log
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.fields import split_command
from autoresearch.config.load import load, validate
from autoresearch.errors import Warn
from autoresearch.evaluation import registry
from autoresearch.evaluation.registry import Registration
from autoresearch.search import runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import group
from autoresearch.views import documents
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields, table


def add_evaluator(source: StrPath | dict[str, Any], *, refresh: bool = False, warn: Warn = log) -> Document:
    """Register from a file, or from a table whose paths start at the current folder."""
    if isinstance(source, dict):
        evaluator, path = validate(Evaluator, source, "The evaluator"), None
    else:
        evaluator, path = load(Evaluator, Path(source)), Path(source).absolute()
    base = path.parent if path else runs.current_folder()
    registration, added = registry.add(evaluator, base, path, refresh=refresh)
    for script in registry.unpinned_scripts(evaluator):
        warn(
            f"{script} is not pinned, so a change to it would go unnoticed. "
            "List it in `files` (--file), and use {dir}."
        )
    if registration.environment != registry.host_environment():
        warn(
            "PATH, HOME or LANG differs from when it was registered. To use the current values, add --refresh."
        )
    return _document(registration) | {"added": added}


def _document(registration: Registration) -> Document:
    return registration.spec | {
        "version": registration.version,
        "digest": registration.digest,
        "dir": str(registration.folder / "dir"),
        "pins": registration.pins,
        "environment": registration.environment,
        "source": registration.source,
        "registered": documents.timestamp(registration.time),
    }


@group("evaluator")
def cli() -> None:
    """Register and inspect the evaluators on this host."""


@cli.command("add", example="bench.toml")
@click.argument("source", type=options.PATH_TEXT, metavar="FILE | NAME")
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--metric", metavar="NAME", help="What the command reports, or @wall, @cpu or @rss.")
@click.option("--minimize", "--minimise", is_flag=True, help="Lower is better.")
@click.option("--maximize", "--maximise", is_flag=True, help="Higher is better.")
@click.option("--file", "files", multiple=True, type=options.PATH_TEXT, help="Copy into {dir}, and pin.")
@click.option(
    "--workdir", type=options.PATH_TEXT, metavar="DIR", help="Where in the worktree the commands run."
)
@click.option("--timeout", metavar="TIME", help="For each command. Default: 15m")
@click.option("--memory", metavar="SIZE", help="For each command's whole process tree.")
@click.option("--pick", metavar="only|last", help="What to do with several printed values.")
@click.option("--pattern", metavar="REGEX", help="Finds the metric in output of no known form.")
@click.option("--result", type=options.PATH_TEXT, help="A file that the command writes.")
@click.option("--key", metavar="JMESPATH", help="Where the metric is in that JSON.")
@click.option("--format", metavar="TOOL", help="Read a known benchmark tool's results.")
@click.option("--setup", multiple=True, metavar="COMMAND", help="Run first, once for each tree, untimed.")
@click.option("--check", "checks", multiple=True, metavar="COMMAND", help="Must exit 0.")
@click.option(
    "--same-output", multiple=True, metavar="COMMAND", help="Must print what it does for the baseline."
)
@click.option("--frozen", multiple=True, metavar="GLOB", help="The evaluator's own files in the repository.")
@click.option(
    "--link", multiple=True, type=options.PATH_TEXT, help="An ignored path that the worktree needs."
)
@click.option("--cache", multiple=True, type=options.PATH_TEXT, help="Build output to reuse between trees.")
@click.option(
    "--artifact", "artifacts", multiple=True, metavar="GLOB", help="Output to store with a kept attempt."
)
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable.")
@click.option("--pass-env", multiple=True, metavar="NAME", help="Take a variable from the host, unrecorded.")
@click.option("--sandbox", metavar="MODE", help="off, auto or required. Default: auto")
@click.option("--network", is_flag=True, help="Give the command and the checks the network.")
@click.option("--writable", multiple=True, type=options.PATH_TEXT, help="Let it write there too.")
@click.option("--readable", multiple=True, type=options.PATH_TEXT, help="Let it read the credentials there.")
@click.option("--bound", metavar="SCORE", help="A better score than this is too good to be true.")
@click.option("--exact", is_flag=True, help="Its inputs are the job itself, and not a sample of it.")
@click.option("--stop-early", is_flag=True, help="Stop a candidate whose training curve is clearly behind.")
@click.option("--refresh", is_flag=True, help="Record the current PATH, HOME and LANG in any case.")
@options.as_json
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
    given = {key: list(value) if isinstance(value, tuple) else value for key, value in keys.items() if value}
    if command:
        if minimize == maximize or "metric" not in given:
            raise click.UsageError("Give --metric NAME, and one of --minimize and --maximize.")
        if any("=" not in pair for pair in keys["env"]):
            raise click.UsageError("--env takes NAME=VALUE. To take a value from the host, use --pass-env.")
        given |= {
            "name": source,
            "command": command[0] if len(command) == 1 and not os.path.exists(command[0]) else list(command),
            "direction": "minimize" if minimize else "maximize",
            "env": dict(pair.split("=", 1) for pair in keys["env"]),
        }
        try:
            given |= {
                key: [split_command(line) for line in keys[key]] for key in ("setup", "checks", "same_output")
            }
        except ValueError as error:
            raise click.UsageError(str(error)) from None
    elif given or minimize or maximize:
        raise click.UsageError("Put the command after `--`; or, with a file, put these settings in the file.")
    added = add_evaluator(given or source, refresh=refresh, warn=output.warn)
    verb = "Registered" if added["added"] else "Unchanged:"
    output.show(added, as_json, f"{verb} {added['name']}, version {added['version']} ({added['digest']}).")


@cli.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the latest version of each evaluator."""
    found = [_document(registry.find(name)) for name in registry.names()]
    header = "NAME", "VERSION", "METRIC", "DIRECTION", "COMMAND"
    rows = [(e["name"], e["version"], e["metric"], e["direction"], shlex.join(e["command"])) for e in found]
    none = "No evaluators yet. Register one with `autoresearch evaluator add`."
    output.show(found, as_json, lambda _: table(header, rows) if rows else none)


@cli.command("show", example="parser-bench@2")
@click.argument("name", shell_complete=options.complete_evaluator)
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Show an evaluator: NAME, NAME@VERSION or NAME@sha256:..."""
    found = registry.find(name)
    versions = {each.version: each.digest for each in registry.versions(found.name)}
    document = _document(found) | {"versions": [{"version": v, "digest": d} for v, d in versions.items()]}
    shown = {"name": found.name} | document | {"versions": versions}
    output.show(document, as_json, lambda _: fields((key, _as_text(value)) for key, value in shown.items()))


def _as_text(value: Any) -> object:
    if isinstance(value, dict):
        return "\n".join(f"{key} = {_as_text(each)}" for key, each in value.items() if each is not None)
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False) if value else None
    return value


@cli.command("remove", example="parser-bench")
@click.argument("name", shell_complete=options.complete_evaluator)
@options.as_json
def remove(name: str, as_json: bool) -> None:
    """Remove an evaluator. Runs keep the version that they started with."""
    origins = map(runs.origin, runs.everywhere())
    in_use = {digest for each in origins for digest in (each.get("evaluator", ""), *each.get("tasks", ()))}
    kept = [each.digest for each in registry.remove(name, in_use)]
    note = " Its files stay for the runs that use it." if kept else ""
    output.show({"name": name, "kept_for_runs": kept}, as_json, f"Removed {name}.{note}")
