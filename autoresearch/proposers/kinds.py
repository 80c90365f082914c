"""Pick a proposer by name."""

from autoresearch.proposers.command import Command
from autoresearch.proposers.protocol import Proposer
from autoresearch.proposers.tune import Tune
from autoresearch.spec import objective


def create(settings: objective.Proposer) -> Proposer:
    return Tune(settings) if settings.kind == "tune" else Command(settings)
