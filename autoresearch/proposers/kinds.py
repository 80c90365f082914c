"""Pick a proposer by name: one of ours, a caller's function, or an installed plug-in."""

from importlib import import_module

from autoresearch.errors import InputError
from autoresearch.proposers.protocol import Propose, Proposer
from autoresearch.spec import objective
from autoresearch.spec.fields import nearest

GROUP = "autoresearch.proposers"
_OURS = {"command": "Command", "tune": "Tune", "agent": "Agent", "llm": "Llm", "manual": "Manual"}


def is_plugin(kind: str | None) -> bool:
    """Whether it names one that is installed."""
    if kind is None or kind.strip().lower() in _OURS or kind == "function":
        return False
    from importlib.metadata import entry_points

    return kind in entry_points(group=GROUP).names


def create(settings: objective.Program, function: Propose | None = None) -> Proposer:
    assert settings.kind
    if settings.kind in _OURS:
        module = import_module(f"{__package__}.{settings.kind}")  # some are slow to load
        ours: Proposer = getattr(module, _OURS[settings.kind])(settings)
        return ours
    from importlib.metadata import entry_points

    from autoresearch.proposers.function import Function
    from autoresearch.proposers.plugin import Plugin

    if settings.kind == "function":
        name = f"The function {settings.options.get('name')}"
        return Plugin(name, lambda: Function(function, settings), settings.timeout)
    installed = entry_points(group=GROUP)
    if settings.kind not in installed.names:
        known = [*_OURS, *sorted(installed.names)]
        match = nearest(settings.kind, known)
        raise InputError(
            f"There is no proposer of the kind {settings.kind!r}. "
            + (f"Did you mean {match!r}? " if match else "")
            + f"Use one of {', '.join(known)}, or install its plug-in where autoresearch is installed."
        )
    entry = installed[settings.kind]
    return Plugin(
        f"The plug-in {entry.name} ({entry.value})", lambda: entry.load()(settings), settings.timeout
    )
