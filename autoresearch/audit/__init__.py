"""Every gate, for one commit or the working tree, without a search."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from autoresearch.audit import footing
from autoresearch.audit.gates import Candidate, Gate
from autoresearch.config.objective import Budget, Objective, Proposer, Verifier
from autoresearch.errors import InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.evidence.journals import open_journal
from autoresearch.git.checkout import Checkout
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.record.journal_events import Audited
from autoresearch.record.writer import Tracker
from autoresearch.search import adjusting, consent, freeze, preflight, runs
from autoresearch.search.adjusting import Adjustments
from autoresearch.search.consent import Trust, permissions
from autoresearch.search.person import person, reason
from autoresearch.search.workshop import Workshop
from autoresearch.util import files


@dataclass(frozen=True)
class Request:
    name: str | None  # None is the working tree
    base: str | None
    objective: Path
    adjustments: Adjustments
    require_holdout: bool
    record: bool
    override: str | None
    trust: Trust


def audit(request: Request, warn: Warn) -> tuple[Audited, dict[str, str], int | None]:
    """The decision, its notes, and its place in the journal if it was recorded."""
    overriding = request.override is not None
    recording = request.record or overriding
    owner = person("override a gate" if overriding else "record an audit") if recording else None
    repository = runs.start_for(request.objective)[0]
    commit = repository.require_commit("HEAD" if request.name is None else request.name)
    found = footing.find(repository, request.name and commit, request.base, request.objective, warn)
    objective, adjusted = adjusting.adjust(found.objective, request.adjustments)
    if request.require_holdout:  # the one gate that runs anything, and that is the evaluator
        needed = permissions.of_evaluator(registry.find(objective.evaluator))
        consent.require(repository, needed, request.trust)
    with scratch_folder() as path:
        folder = RunFolder(path)
        _freeze(objective, request, repository, found.base, folder, warn)
        with Tracker(folder) as tracker, Workshop(tracker, repository.root, warn=warn) as shop:
            if request.require_holdout and not shop.state.gated:
                raise InputError(
                    f"The evaluator {shop.evaluator.name} has no holdout. Add one under its [splits] and "
                    "register it again, or leave out --require-holdout."
                )
            why = reason(tracker.state, request.override, "--override")
            candidate = Candidate(shop, repository, commit, request.name is None, warn)
            rules = files.digest(objective.model_dump())
            gates = [*candidate.boundary(), candidate.repeat(rules)]
            if request.require_holdout:
                gates.append(candidate.holdout(gates, overriding))
            stopped = any(each.result != "passed" for each in gates)
            if overriding and not stopped:
                warn("Every gate passed, so --override changes nothing.")
            event = Audited(
                verdict="passed" if not stopped else "overridden" if overriding else "refused",
                commit=commit,
                uncommitted=request.name is None,
                tree=candidate.tree,
                base=found.base,
                objective=rules,
                evaluator=shop.registration.digest,
                edit=candidate.fingerprint,
                edits=len(candidate.review.edits),
                gates=[_facts(each) for each in gates],
                adjusted=adjusted,
                owner=owner,
            )
            notes = {each.gate: shop.redactor.hide_text(each.detail) for each in gates}
    notes |= {"why": why, "name": request.name or "", "footing": found.why}
    if not recording:
        return event, notes, None
    with open_journal(repository, write=True) as journal:
        return event, notes, journal.append(event, **notes).seq


def _facts(gate: Gate) -> dict[str, object]:
    return {name: value for name, value in asdict(gate).items() if name != "detail"}


def _freeze(
    objective: Objective,
    request: Request,
    repository: Repository,
    base: str,
    folder: RunFolder,
    warn: Warn,
) -> None:
    """A scratch run that starts at the base. It needs no proposer, verifier or budget, and so no key."""
    idle = Proposer(kind="command", command=["true"], sandbox="off")
    unused: dict[str, object] = {
        "proposer": idle,
        "verifier": Verifier(),
        "budget": Budget(attempts=1),
        "protected": [*objective.protected, *filter(None, [objective.proposer.template])],
    }
    topics = ("globs", "keys", *["held-out"] * request.require_holdout)
    with Checkout(repository, base, folder.intake) as checkout:
        findings = freeze.fill(
            objective.model_copy(update=unused),
            request.objective,
            checkout,
            folder,
            f"audit-{os.urandom(6).hex()}",  # each one is a question of its own to the holdout
            None if request.require_holdout else "none",
        )
    for warning in preflight.warnings(each for each in findings if each.topic in topics):
        warn(warning)
