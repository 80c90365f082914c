"""`run`: start a search."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from autoresearch.commands import control
from autoresearch.commands.common import OnProgress, StrPath, ignore, log
from autoresearch.commands.status import print_outcome
from autoresearch.errors import Warn
from autoresearch.launch import start as create_run
from autoresearch.proposers.protocol import Propose
from autoresearch.search.consent import Trust
from autoresearch.search.objective_file import Adjustments
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.terminal.progress import Progress
from autoresearch.views.results import Status


def run(
    objective: StrPath = "autoresearch.toml",
    *,
    proposer: Propose | None = None,
    mutable: Sequence[str] = (),
    protected: Sequence[str] = (),
    max_edits: int | None = None,
    scheduler: str | None = None,
    trust: Trust = False,
    background: bool = False,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Status:
    """Search from the last commit, until the run ends or, with `background`, until it is safely started.

    For this run `proposer`, `mutable` and `max_edits` replace the objective's, and `protected` adds to its.
    `trust=True` agrees to the settings that reach outside the sandbox.
    """
    adjustments = Adjustments(mutable, protected, max_edits)
    folder = create_run(Path(objective), warn, scheduler, adjustments, proposer, trust)
    return control.drive(folder, proposer=proposer, background=background, warn=warn, on_progress=on_progress)


def start(
    objective: StrPath = "autoresearch.toml",
    *,
    proposer: Propose | None = None,
    trust: Trust = False,
    warn: Warn = log,
) -> Status:
    """`run`, in the background. That is a process of its own, or with a `proposer` a thread of this one."""
    return run(objective, proposer=proposer, trust=trust, background=True, warn=warn)


@command("run", example="--background")
@options.objective
@options.boundary
@options.scheduler
@options.trust
@options.background
@options.as_json
def cli(as_json: bool, **arguments: Any) -> int:
    """Start a search from the last commit.

    OBJECTIVE is autoresearch.toml by default. Ctrl-C stops the run, and `resume` continues it.
    """
    with Progress(as_json, from_start=True) as progress:
        status = run(**arguments, warn=output.warn, on_progress=progress.update)
    return print_outcome(status, as_json)
