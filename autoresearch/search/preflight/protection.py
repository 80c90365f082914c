"""What a run that starts now would be protected by."""

import os
from collections.abc import Iterator

from autoresearch.decision import protection
from autoresearch.errors import InputError
from autoresearch.git.repository import Repository
from autoresearch.process import detect
from autoresearch.record import events, ledger
from autoresearch.record.state import State
from autoresearch.search.preflight import Finding
from autoresearch.search.sandboxes import Sandboxes, where
from autoresearch.util import files
from autoresearch.util.text import counted, listing


def _summary(enforced: events.Confined, state: State) -> Finding:
    said = f"Sandbox: {protection.describe([enforced], each_role=True)}."
    off = [role for role in enforced.sandbox if state.start.sandbox[role] == "off"]
    for role, program in state.config.programs.items():
        can = state.config.capabilities(role)
        if not program.kind:
            continue
        if not can.proposes:
            said += f" The {role} works outside it."
        elif not can.starts_programs:
            said += f" The {role} starts no program, and needs none."
        elif can.runs_outside_code:
            said += f" The {role}'s own Python runs outside it, with your rights."
    if off:
        said += (
            f' With sandbox = "off" in {" and ".join(where(state.config, role) for role in off)}, '
            "a job has all your rights, and can read your credentials."
        )
    return Finding("sandbox", "warning" if off or "network" in enforced.gaps else "ok", said)


def findings(state: State, sandboxes: Sandboxes, repository: Repository) -> Iterator[Finding]:
    """Raises InputError if the run may not start."""
    confinements = {role: sandboxes.confinement(role) for role in state.start.sandbox}
    writable = {role: each.writable for role, each in confinements.items()}
    enforced, start = sandboxes.enforced(), state.start
    if missing := [
        role for role, kind in enforced.sandbox.items() if kind == "none" and start.sandbox[role] != "off"
    ]:
        yield Finding(
            "sandbox",
            "warning",
            f"No sandbox is in use, so the {' and the '.join(missing)} will run "
            f"with all your rights. {detect.advice()}",
        )
    elif enforced.sandbox:
        yield _summary(enforced, state)
    stores = [each.path for each in confinements["evaluator"].hidden_credentials()]
    for link in start.links:
        if files.within_any(path := os.path.realpath(repository.root / link), stores):
            yield Finding(
                "sandbox",
                "warning",
                f"The `link` {link} may hold credentials, so no job can read it. If the evaluator needs it, "
                f"list {path} under `readable` there, and register it again.",
            )
    for path in (path for role, paths in writable.items() if role.startswith("proposer") for path in paths):
        if any(files.within(path, each) or files.within(each, path) for each in writable["evaluator"]):
            message = f"The proposer and the evaluator can both write to {path}, a way around the audit."
            yield Finding("sandbox", "note", message)
    if missing := sandboxes.held_out.missing:
        yield Finding(
            "held-out",
            "warning",
            f"The held-out data was registered from {listing(missing)}, which is gone. If it was moved out of your "
            "checkout, register the evaluator again from there, or a proposer can read it.",
        )
    if start.withheld:
        yield Finding(
            "held-out",
            "note",
            f"The held-out {listing(start.withheld)} is left out of every worktree, and your git history is hidden. "
            "A proposer has the network, so it could still fetch that from a remote that it can reach.",
        )
    if start.held_out and (exposure := protection.exposure([enforced])):
        linked = f" ({listing(sandboxes.places.hard_linked)})" if sandboxes.places.hard_linked else ""
        yield Finding("held-out", "warning", f"{exposure}{linked}.")
    if "holdout" in start.held_out:
        asked = len(ledger.querying_runs(start.held_out["holdout"]))
        yield Finding(
            "held-out",
            "note" if asked else "ok",
            f"Earlier runs asked this holdout {counted(asked, 'time')}.",
        )
    elif state.config.selection.holdout_gate == "better":
        raise InputError(
            "`holdout_gate` is set, and the evaluator has no holdout. Add `holdout` or `holdout_fraction` "
            "under its [splits] and register it again, or remove the key."
        )
