"""The command line: parse, call `api`, render. `main` is the one error boundary."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

import click

import autoresearch
from autoresearch.cli import (
    adopting,
    auditing,
    completion,
    evaluators,
    evidence,
    help,
    logbook,
    looking,
    meta,
    promoting,
    reporting,
    running,
    starting,
    trusting,
)
from autoresearch.cli.output import complain, reader_left
from autoresearch.errors import Error, StorageError

_BUG, _INTERRUPTED = 3, 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(autoresearch.__version__, prog_name="autoresearch")
def cli() -> None:
    """Improve code overnight, with a record that can be checked. Try `autoresearch demo`."""


for _command in (
    running.demo,
    starting.init,
    evaluators.evaluator,
    trusting.trust,
    *running.COMMANDS,
    *looking.COMMANDS,
    *reporting.COMMANDS,
    auditing.audit,
    *adopting.COMMANDS,
    *promoting.COMMANDS,
    evidence.evidence,
    logbook.logbook,
    meta.meta,
    starting.schema,
    completion.completion,
):
    cli.add_command(_command)
for _path, _command in help.walk(cli):
    _command.context_class = help.Context
    completion.teach(_path, _command)


def main() -> NoReturn:
    gc.set_threshold(20_000)  # by default a tenth of the start goes on looking for garbage among new classes
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        status = cli.main(prog_name="autoresearch", standalone_mode=False)
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        complain(usage.getvalue().removesuffix("\n"))
        status = error.exit_code
    except SystemExit as ended:  # click's way out of a completion, and of help that met a closed pipe
        status = 0 if reader_left(sys.stdout) else ended.code
    except (click.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except (Error, OSError) as caught:
        failure = caught if isinstance(caught, Error) else StorageError(caught)
        complain(f"Error: {failure}")
        status = failure.exit_status
    except Exception:
        import traceback

        complain(f"{traceback.format_exc()}\nThis is a bug in autoresearch. Please report the lines above.")
        complain("Nothing recorded is lost: a run continues with `autoresearch resume`.")
        status = _BUG
    sys.exit(status or 0)
