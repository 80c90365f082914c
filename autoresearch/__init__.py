"""Improves code overnight, and keeps a record that can be checked. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autoresearch.commands.approve import approve
    from autoresearch.commands.check import check
    from autoresearch.commands.diff import diff
    from autoresearch.commands.evaluator import add_evaluator
    from autoresearch.commands.export import export
    from autoresearch.commands.history import history
    from autoresearch.commands.measure import measure
    from autoresearch.commands.report import report
    from autoresearch.commands.resume import resume
    from autoresearch.commands.rollback import rollback
    from autoresearch.commands.run import run, start
    from autoresearch.commands.runs import runs
    from autoresearch.commands.show import show
    from autoresearch.commands.status import status
    from autoresearch.commands.steer import steer
    from autoresearch.commands.stop import stop
    from autoresearch.commands.submit import submit
    from autoresearch.commands.verify import verify
    from autoresearch.commands.wait import wait
    from autoresearch.errors import Declined, Error, InputError
    from autoresearch.process.job import Job
    from autoresearch.proposers.protocol import Assignment, Proposal, Proposer
    from autoresearch.views.results import Attempt, Export, Gain, Status
else:
    # Any other public name is a function in the module commands/NAME.py.
    _MODULES = {
        "add_evaluator": "commands.evaluator",
        "start": "commands.run",
        "Job": "process.job",
        **dict.fromkeys(("Declined", "Error", "InputError"), "errors"),
        **dict.fromkeys(("Assignment", "Proposal", "Proposer"), "proposers.protocol"),
        **dict.fromkeys(("Attempt", "Export", "Gain", "Status"), "views.results"),
    }

    def __getattr__(name):
        """Import a public name on first use, since every job's supervisor imports this package too."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, f'commands.{name}')}"), name)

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
