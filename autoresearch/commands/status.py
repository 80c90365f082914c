"""`status`, and the summary with next steps that other commands print when a run ends."""

import sys
from collections.abc import Callable, Sequence

import click

from autoresearch.home import RunFolder
from autoresearch.record import lock
from autoresearch.record.run import Record
from autoresearch.search import runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.terminal.progress import Progress
from autoresearch.terminal.screen import Screen
from autoresearch.views import documents, layout, phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import fits, hanging
from autoresearch.views.results import Status


def status(run: str | None = None) -> Status:
    return Status(documents.status(runs.find(run, to_read=True)))


@command("status", example="--watch")
@options.run
@click.option("-w", "--watch", is_flag=True, help="Show the run live first, until it ends or you press q.")
@options.as_json
def cli(run: str | None, watch: bool, as_json: bool) -> None:
    """Show a run's state and its result so far."""

    def render(found: Document) -> str:
        return "\n\n".join(filter(None, (phrases.status(found), found["detail"], _next_steps(found))))

    folder = runs.find(run, to_read=True)
    if watch and lock.controller_pid(folder):
        _watch(folder, as_json)
    output.show(documents.status(folder), as_json, render)


def _watch(folder: RunFolder, as_json: bool) -> None:
    """Fill the screen, or where that is not possible print a line for each verdict."""
    stream = sys.stderr if as_json else sys.stdout
    if layout.can_redraw(stream):
        with Record(folder) as record, Screen(stream, record) as screen:
            for _ in record.follow():
                if not screen.update():
                    return
        return
    if not as_json:
        output.show(documents.status(folder), False, lambda found: phrases.status(found) + "\n\n")
    with Record(folder) as record, Progress(as_json) as progress:
        for _ in record.follow():
            progress.update(record)
            if output.pipe_closed(sys.stdout):
                return


def print_outcome(
    run: Document,
    as_json: bool,
    *,
    ran_here: bool = True,
    first_steps: Sequence[str] = (),
    render: Callable[[Document], str] = phrases.status,
) -> int:
    """Print the status after a run's progress lines, and return the exit status."""
    output.show(run, as_json, lambda _: f"\n{render(run)}\n\n{_next_steps(run, first_steps)}".rstrip())
    if run["state"] == "halted":
        output.print_err(f"\nThe run halted. {run['detail']}")
    if ran_here and run["reason"] == "signal":
        return 130
    return int(run["state"] in ("halted", "interrupted"))


def _next_steps(run: Document, first_steps: Sequence[str] = ()) -> str:
    steps, program = _useful_commands(run), output.own_command()
    width = max([8, *map(len, steps)])
    lines = [f"  {program} {name:<{width}} # {purpose}" for name, purpose in steps.items()]
    if not all(map(fits, lines)):
        lines = [f"{hanging('  # ', purpose)}\n  {program} {name}" for name, purpose in steps.items()]
    lines[:0] = (f"  {step}" for step in first_steps)
    return "\n".join(["Next:", *lines]) if lines else ""


def _useful_commands(run: Document) -> dict[str, str]:
    if run["state"] == "running":
        return {"wait": "follow it to its end", "status": "see its state", "stop": "end it"}
    steps = {}
    if run["reason"] == "manual":
        steps["brief"] = "see what to do"
        steps["submit"] = "have the working tree's changes evaluated"
        steps["resume --finish"] = "end the search, and measure its gain"
    elif run["state"] in ("interrupted", "stopped"):
        steps["resume"] = "continue it"
    if not run["attempts"]:
        return steps
    steps |= {"meta report": "see the generations"} if run["outer"] else {"history": "list every attempt"}
    if not run["best"]["attempt"]:
        return steps
    steps |= {"diff": "see what the best changed", "verify": "check the record"}
    if (run["held_out"] or {}).get("sealed", {}).get("attempt", 0) is None:
        steps["unseal"] = "measure the gain on the sealed split, once"
    taken = [each["step"] for each in run["promotion"] if each["attempt"] == run["best"]["attempt"]]
    if taken[-1:] in (["applied"], ["measured"]):
        return steps | {"measure": "score what was applied against the baseline", "rollback": "revert it"}
    approval = run["approval"]
    if approval["status"] == "denied" or (approval["required"] and approval["status"] != "approved"):
        steps["approve"] = "allow its export"
    return steps | {"export": "make a branch of the best"}
