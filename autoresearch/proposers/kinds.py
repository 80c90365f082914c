"""Pick a proposer by name: one of ours, a caller's function, or an installed plug-in."""

import dataclasses
import pkgutil
from importlib.metadata import entry_points

from autoresearch.config import objective
from autoresearch.config.fields import nearest
from autoresearch.errors import InputError
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.function import Function
from autoresearch.proposers.plugin import Plugin
from autoresearch.proposers.protocol import Propose

GROUP = "autoresearch.proposers"
# By name, since some take a second to import.
BUILT_IN = {
    "command": "autoresearch.proposers.command:Command",
    "tune": "autoresearch.proposers.tune:Tune",
    "agent": "autoresearch.proposers.agent:Agent",
    "llm": "autoresearch.proposers.llm:Llm",
    "manual": "autoresearch.proposers.manual:Manual",
}


def is_plugin(kind: str | None) -> bool:
    """Whether it names one that is installed."""
    return (
        kind is not None and kind.strip().lower() not in BUILT_IN and kind in entry_points(group=GROUP).names
    )


def for_objective(given: objective.Objective, function: Propose | None = None) -> dict[str, BaseProposer]:
    """By role. Raises InputError if the objective asks of one what its kind cannot do."""
    made = {each.role: create(each, function) for each in (given.proposer, given.verifier) if each.kind}
    can, kind = made["proposer"].capabilities, f'kind = "{given.proposer.kind}"'
    if given.proposer.tries and not can.starts_programs:
        raise InputError(f"{kind} runs no commands, so `tries` has no use. Remove it from [proposer].")
    if given.search.repairs and not (can.proposes and can.reads_brief):
        raise InputError(f"{kind} makes no repairs, so `repairs` has no use. Remove it from [search].")
    if "verifier" in made and not made["verifier"].capabilities.reviews:
        raise InputError(
            f'kind = "{given.verifier.kind}" cannot review a change. Use command, agent or llm under [verifier].'
        )
    return made


def create(settings: objective.Program, function: Propose | None = None) -> BaseProposer:
    assert settings.kind
    if settings.kind in BUILT_IN:
        ours: BaseProposer = pkgutil.resolve_name(BUILT_IN[settings.kind])(settings)
        return ours
    if settings.kind == "function":
        name = f"The function {settings.options.get('name')}"
        guarded = Plugin(name, lambda: Function(function, settings), settings.timeout)
        guarded.capabilities = dataclasses.replace(guarded.capabilities, sandbox_gap="function")
        return guarded
    installed = entry_points(group=GROUP)
    if settings.kind not in installed.names:
        known = [*BUILT_IN, *sorted(installed.names)]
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
