"""Create a proposer from its `kind`: a built-in one, a caller's function, or an installed plug-in."""

import pkgutil
from importlib.metadata import entry_points

from autoresearch.config import objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.config.fields import nearest
from autoresearch.errors import InputError
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.plugin import Function, Plugin
from autoresearch.proposers.protocol import Assignment, Proposal, Propose

GROUP = "autoresearch.proposers"  # of the entry points
BUILT_IN = {
    "command": "autoresearch.proposers.command:Command",
    "tune": "autoresearch.proposers.tune:Tune",
    "agent": "autoresearch.proposers.agent:Agent",
    "llm": "autoresearch.proposers.llm:Llm",
    "manual": "autoresearch.proposers.kinds:Manual",
}


class Manual(BaseProposer):
    """No proposer. The loop waits for `submit`, and does not call `propose`."""

    capabilities = Capabilities(proposes=False, starts_programs=False, sandbox_gap="manual")

    def propose(self, assignment: Assignment) -> Proposal:
        return Proposal("blocked", detail="The run has no proposer. Use `autoresearch submit`.")


def is_plugin(kind: str | None) -> bool:
    """Whether `kind` names an installed plug-in."""
    return (
        kind is not None and kind.strip().lower() not in BUILT_IN and kind in entry_points(group=GROUP).names
    )


def for_objective(given: objective.Objective, function: Propose | None = None) -> dict[str, BaseProposer]:
    """The proposers and any verifier, by key. Raises InputError if one cannot do what the objective asks."""
    made = {each.key: create(each, function) for each in (*given.all_proposers, given.verifier) if each.kind}
    repairs = False
    for each in given.all_proposers:
        can, kind = made[each.key].capabilities, f'kind = "{each.kind}"'
        if each.tries and not can.starts_programs:
            raise InputError(f"{kind} runs no commands, so `tries` has no use. Remove it from {each.table}.")
        repairs |= can.proposes and can.reads_brief
    if given.search.repairs and not repairs:
        raise InputError(f"{kind} makes no repairs, so `repairs` has no use. Remove it from [search].")
    if "verifier" in made and not made["verifier"].capabilities.reviews:
        reviewers = ", ".join(name for name in BUILT_IN if _built_in(name).capabilities.reviews)
        raise InputError(
            f'kind = "{given.verifier.kind}" cannot review a change. Use one of {reviewers} under [verifier].'
        )
    return made


def create(settings: objective.Program, function: Propose | None = None) -> BaseProposer:
    assert settings.kind
    if settings.kind in BUILT_IN:
        return _built_in(settings.kind)(settings)
    if settings.kind == "function":
        return Function(settings, function)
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
    return Plugin(settings, f"The plug-in {entry.name} ({entry.value})", lambda: entry.load()(settings))


def _built_in(kind: str) -> type[BaseProposer]:
    found: type[BaseProposer] = pkgutil.resolve_name(BUILT_IN[kind])
    return found
