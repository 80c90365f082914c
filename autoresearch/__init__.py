"""Improves code overnight, and keeps a record that can be checked."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autoresearch.errors import InputError
    from autoresearch.process.job import Job
    from autoresearch.proposers.protocol import Assignment, Proposal, Proposer

__version__ = "0.1.0"
__all__ = ["Assignment", "InputError", "Job", "Proposal", "Proposer", "__version__"]

_HOMES = {
    "Assignment": "proposers.protocol",
    "Proposal": "proposers.protocol",
    "Proposer": "proposers.protocol",
    "Job": "process.job",
    "InputError": "errors",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that the command starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
