"""Pick a proposer by name: one of ours, or an installed plug-in."""

from importlib import import_module

from autoresearch.errors import InputError
from autoresearch.proposers.protocol import Proposer
from autoresearch.spec import objective
from autoresearch.spec.fields import nearest

GROUP = "autoresearch.proposers"
_OURS = {"command": "Command", "tune": "Tune", "agent": "Agent", "llm": "Llm", "manual": "Manual"}


def create(settings: objective.Program) -> Proposer:
    assert settings.kind
    if settings.kind in _OURS:
        ours: Proposer = getattr(import_module(f"{__package__}.{settings.kind}"), _OURS[settings.kind])(
            settings
        )
        return ours
    from importlib.metadata import entry_points

    from autoresearch.proposers.plugin import Plugin

    installed = entry_points(group=GROUP)
    if settings.kind not in installed.names:
        known = [*_OURS, *sorted(installed.names)]
        match = nearest(settings.kind, known)
        raise InputError(
            f"There is no proposer of the kind {settings.kind!r}. "
            + (f"Did you mean {match!r}? " if match else "")
            + f"Use one of {', '.join(known)}, or install its plug-in where autoresearch is installed."
        )
    return Plugin(installed[settings.kind], settings)
