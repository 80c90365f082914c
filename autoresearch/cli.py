"""The `autoresearch` program: the list of commands, and `main`, which turns every error into an exit status."""

import gc
import io
import os
import signal
import sys
import traceback
from collections import UserDict
from importlib import import_module
from typing import Any, NoReturn

import click

import autoresearch
from autoresearch.errors import Error, StorageError
from autoresearch.terminal import output
from autoresearch.terminal.help import CliGroup

# Every command, under its heading in `--help`. A name stands for `cli` in the module commands/NAME.py.
SECTIONS = {
    "Start here, in this order": ["init", "check", "run", "status", "report", "export"],
    "Set up": ["demo", "evaluator", "trust", "schema", "completion"],
    "Control a run": ["wait", "stop", "resume", "steer", "submit"],
    "Look at a run": ["runs", "history", "show", "diff", "logs", "brief", "verify"],
    "Test a result": ["compare", "audit", "ablate", "unseal"],
    "Adopt a result and clean up": ["approve", "measure", "rollback", "gc"],
    "Learn across runs": ["notes", "evidence", "logbook", "meta"],
}
_BUG, _INTERRUPTED = 3, 130


class _LazyCommands(UserDict[str, Any]):
    """Imports a command's module when it is looked up, so that no command waits for the others' imports."""

    def __getitem__(self, name: str) -> Any:
        return import_module(self.data[name]).cli


@click.group(
    cls=CliGroup,
    sections=SECTIONS,
    commands=_LazyCommands(
        {name: f"autoresearch.commands.{name}" for names in SECTIONS.values() for name in names}
    ),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(autoresearch.__version__, prog_name="autoresearch")
def cli() -> None:
    """Improve code overnight, with a record that can be checked. Try `autoresearch demo`."""


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        status = cli.main(prog_name="autoresearch", standalone_mode=False)
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        output.print_err(usage.getvalue().removesuffix("\n"))
        status = error.exit_code
    except SystemExit as ended:  # how click ends a completion, or help that was written to a closed pipe
        status = 0 if output.pipe_closed(sys.stdout) else ended.code
    except (click.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except (Error, OSError) as caught:
        failure = caught if isinstance(caught, Error) else StorageError(caught)
        output.print_err(f"Error: {failure}")
        status = failure.exit_status
    except Exception:
        output.print_err(
            f"{traceback.format_exc()}\nThis is a bug in autoresearch. Please report the lines above."
        )
        output.print_err("Nothing recorded is lost: a run continues with `autoresearch resume`.")
        status = _BUG
    gc.freeze()  # collecting every module on the way out would be a quarter of a short command
    sys.exit(status or 0)
