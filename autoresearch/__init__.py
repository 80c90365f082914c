"""Improves code overnight, and keeps a record that can be checked. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autoresearch.api import (
        add_evaluator,
        approve,
        check,
        diff,
        export,
        history,
        measure,
        report,
        resume,
        rollback,
        run,
        runs,
        show,
        start,
        status,
        steer,
        stop,
        submit,
        verify,
        wait,
    )
    from autoresearch.api.results import Attempt, Export, Gain, Status
    from autoresearch.errors import Declined, Error, InputError
    from autoresearch.process.job import Job
    from autoresearch.proposers.protocol import Assignment, Proposal, Proposer
else:
    _HOMES = ("errors", "api", "api.results", "process.job", "proposers.protocol")  # the lightest first

    def __getattr__(name):
        """Imported on first use, so that the command starts quickly."""
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


__version__ = "0.2.0.dev0"
__all__ = [
    "Assignment",
    "Attempt",
    "Declined",
    "Error",
    "Export",
    "Gain",
    "InputError",
    "Job",
    "Proposal",
    "Proposer",
    "Status",
    "__version__",
    "add_evaluator",
    "approve",
    "check",
    "diff",
    "export",
    "history",
    "measure",
    "report",
    "resume",
    "rollback",
    "run",
    "runs",
    "show",
    "start",
    "status",
    "steer",
    "stop",
    "submit",
    "verify",
    "wait",
]
