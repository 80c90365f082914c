"""See a run to its end, and then tell its `on_finish` command."""

import json
from contextlib import suppress

from autoresearch.errors import Error, Halt
from autoresearch.record.run import Record
from autoresearch.search import on_finish
from autoresearch.search.controller import Controller
from autoresearch.views import documents, terminal


def see_through(controller: Controller) -> None:
    """The controller has let go of the run by then, so the command sees it as anyone would."""
    try:
        controller.run()
    except Halt:  # which the tracker could not take
        with suppress(Error, OSError):
            _notify(controller, "halted")
        raise
    if not controller.was_spent:
        _notify(controller, "finished", "halted")


def _notify(controller: Controller, *states: str) -> None:
    folder = controller.folder
    with Record(folder) as record:
        if not record.state.config.on_finish:
            return
        with suppress(OSError):
            folder.on_finish_failure.unlink()
        run = documents.status(folder)
        if run["state"] not in states:
            return
        variables = {
            "AUTORESEARCH_RUN": folder.id,
            "AUTORESEARCH_STATE": run["state"],
            "AUTORESEARCH_SUMMARY": terminal.summary(run),
        }
        if failure := on_finish.run(folder, record.state, json.dumps(run, indent=2) + "\n", variables):
            controller.warn(failure)
