"""Everything that the commands print goes through here, so no control character gets out raw."""

import json
import os
import select
import shlex
import shutil
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TextIO

import click

from autoresearch.errors import Notice
from autoresearch.util.text import printable
from autoresearch.views.terminal import layout

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Measure on this Dask cluster, or with `none` on this machine."
)
run_option = click.option(
    "--run", metavar="ID", help="A run, or a prefix of it. Default: this repository's latest."
)


def boundary_options(command: Callable[..., Any]) -> Callable[..., Any]:
    surface = partial(click.option, multiple=True, metavar="GLOB[#KEY]")
    for option in (
        click.option("--max-edits", type=click.IntRange(1), metavar="N", help="In place of the objective's."),
        surface("--protected", help="Beside the objective's. May be repeated."),
        surface("--mutable", help="In place of the objective's. May be repeated."),
    ):
        command = option(command)
    return command


def _write(stream: TextIO, text: str) -> bool:
    """False once nobody reads. A closed pipe is no error, and no reason to end a run."""
    safe = "\r\n".join(map(printable, text.split("\r\n")))
    encoding = stream.encoding or "utf-8"  # what stands in for a stream under a live line has none
    try:
        stream.write(safe.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError) and stream is sys.stdout:
            complain(f"Warning: cannot write to standard output: {error.strerror}.")
        return False
    return True


def reader_left(stream: TextIO) -> bool:
    watch = select.poll()
    watch.register(stream, select.POLLERR | select.POLLHUP)
    return bool(watch.poll(0))


def say(text: str, end: str = "\n") -> bool:
    return _write(sys.stdout, text + end)


def complain(text: str, end: str = "\n") -> None:
    _write(sys.stderr, text + end)


def warn(text: str) -> None:
    complain(text if isinstance(text, Notice) else f"Warning: {text}")


def show(document: Any, as_json: bool, render: Callable[[Any], str]) -> None:
    with layout.fitting(layout.width_of(sys.stdout)):
        rendered = json.dumps(document, indent=2).replace("\x7f", "\\u007f") if as_json else render(document)
    if rendered:
        say(rendered, end="" if rendered.endswith("\n") else "\n")


def own_command() -> str:
    """How to call this program again, from any folder."""
    started = os.path.abspath(sys.argv[0])
    if os.path.basename(started) != "autoresearch":
        return f"{shlex.quote(sys.executable)} -m autoresearch"
    on_path = shutil.which("autoresearch")
    return (
        "autoresearch"
        if on_path and os.path.realpath(on_path) == os.path.realpath(started)
        else shlex.quote(started)
    )
