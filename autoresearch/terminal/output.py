"""Everything that the commands print goes through here, so that control characters are always escaped."""

import json
import os
import select
import shlex
import shutil
import sys
from collections.abc import Callable
from typing import Any, TextIO

from autoresearch.errors import Notice
from autoresearch.util.text import printable
from autoresearch.views import layout


def _write(stream: TextIO, text: str) -> bool:
    """Return False if the stream cannot be written. A closed pipe is not an error, and must not end a run."""
    encoding = stream.encoding or "utf-8"  # rich's replacement stream, under a live line, has none
    try:
        stream.write(escaped(text).encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError) and stream is sys.stdout:
            warn(f"cannot write to standard output: {error.strerror}.")
        return False
    return True


def escaped(text: str) -> str:
    """The text as it is printed: with control characters spelled out, except in a CRLF line ending."""
    return "\r\n".join(map(printable, text.split("\r\n")))


def pipe_closed(stream: TextIO) -> bool:
    watch = select.poll()
    watch.register(stream, select.POLLERR | select.POLLHUP)
    return bool(watch.poll(0))


def print_out(text: str, end: str = "\n") -> bool:
    return _write(sys.stdout, text + end)


def print_err(text: str, end: str = "\n") -> None:
    _write(sys.stderr, text + end)


def warn(text: str) -> None:
    print_err(text if isinstance(text, Notice) else f"Warning: {text}")


def show(document: Any, as_json: bool, render: Callable[[Any], str] | str) -> None:
    """Print a command's result, as JSON or as text. Tables that `render` makes are fitted to the terminal."""
    if as_json:
        text = json.dumps(document, indent=2).replace("\x7f", "\\u007f")
    else:
        with layout.fitting(layout.width_of(sys.stdout)):
            text = render(document) if callable(render) else render
    if text:
        print_out(text.removesuffix("\n"))


def own_command() -> str:
    """The shell words that start this program again, from any folder."""
    started = os.path.abspath(sys.argv[0])
    if os.path.basename(started) != "autoresearch":
        return f"{shlex.quote(sys.executable)} -m autoresearch"
    on_path = shutil.which("autoresearch")
    if on_path and os.path.realpath(on_path) == os.path.realpath(started):
        return "autoresearch"
    return shlex.quote(started)
