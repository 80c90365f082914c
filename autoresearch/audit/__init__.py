"""Run every gate on one commit or on the working tree, without a search."""

import os
from dataclasses import dataclass
from pathlib import Path

from autoresearch import launch
from autoresearch.audit.base import find_base
from autoresearch.audit.gates import AuditedTree, Gate
from autoresearch.config import secrets
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.evidence.journals import open_journal
from autoresearch.git.checkout import Checkout
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.record.journal_events import Audited
from autoresearch.record.writer import Tracker
from autoresearch.search import consent, freeze, objective_file, preflight, runs
from autoresearch.search.backend import Backend
from autoresearch.search.consent import Trust, permissions
from autoresearch.search.objective_file import Adjustments
from autoresearch.search.person import person, reason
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
    base = find_base(repository, request.name and commit, request.base, request.objective, warn)
    objective, adjusted = objective_file.adjust(base.objective, request.adjustments)
    evaluator, backend = registry.find(objective.evaluator), Backend()
    if request.require_holdout:  # no other gate runs the evaluator
        consent.require(repository, permissions.of_evaluator(evaluator), request.trust)
        backend = launch.choose_backend(None, objective.search.scheduler, evaluator, repository)
    with scratch_folder() as path:
        folder = RunFolder(path)
        name = f"audit-{os.urandom(6).hex()}"  # each one counts as a query in the holdout's ledger
        with Checkout(repository, base.commit, folder.intake) as checkout:
            findings = freeze.freeze(
                evaluator, _rules(objective), request.objective, checkout, folder, name, backend
            )
        topics = ("globs", "keys", "held-out") if request.require_holdout else ("globs", "keys")
        for warning in preflight.warnings(each for each in findings if each.topic in topics):
            warn(warning)
        with Tracker(folder) as tracker:
            if request.require_holdout and not tracker.state.gated:
                raise InputError(
                    f"The evaluator {evaluator.name} has no holdout. Add one under its [splits] and "
                    "register it again, or leave out --require-holdout."
                )
            why = reason(tracker.state, request.override, "--override")
            candidate = AuditedTree(tracker, repository, commit, request.name is None, warn)
            rules = files.digest(objective.model_dump())
            gates = [*candidate.boundary(), candidate.repeat(rules)]
            if request.require_holdout:
                gates.append(candidate.holdout(gates, overriding, backend, warn))
            verdict = _verdict(gates, overriding, warn)
            event = Audited(
                verdict=verdict,
                commit=commit,
                uncommitted=request.name is None,
                tree=candidate.tree,
                base=base.commit,
                objective=rules,
                evaluator=evaluator.digest,
                edit=candidate.fingerprint,
                edits=len(candidate.review.edits),
                gates=[{"gate": each.gate, "result": each.result, "reasons": each.reasons} for each in gates],
                adjusted=adjusted,
                owner=owner,
            )
            redactor = secrets.redactor(tracker.state.config)
    notes = {each.gate: redactor.hide_text(each.detail) for each in gates}
    notes |= {"why": why, "name": request.name or "", "footing": base.description}  # these names are stored
    if not recording:
        return event, notes, None
    with open_journal(repository, write=True) as journal:
        return event, notes, journal.append(event, **notes).seq


def _verdict(gates: list[Gate], overriding: bool, warn: Warn) -> str:
    if any(each.result != "passed" for each in gates):
        return "overridden" if overriding else "refused"
    if overriding:
        warn("Every gate passed, so --override changes nothing.")
    return "passed"


def _rules(objective: Objective) -> dict[str, object]:
    """The keys that an audit uses. It needs no proposer, verifier or budget, and so no API key."""
    rules = objective.model_dump(include={"mutable", "guards", "context", "seed", "selection", "policy"})
    return rules | {
        "protected": [
            *objective.protected,
            *filter(None, (each.template for each in objective.all_proposers)),
        ]
    }
