"""Every gate, for one commit or the working tree, without a search."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from autoresearch import launch
from autoresearch.audit import footing
from autoresearch.audit.gates import Candidate, Gate
from autoresearch.config import secrets
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.evidence.journals import open_journal
from autoresearch.git.checkout import Checkout
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.record.journal_events import Audited
from autoresearch.record.writer import Tracker
from autoresearch.search import adjusting, consent, freeze, preflight, runs
from autoresearch.search.adjusting import Adjustments
from autoresearch.search.backend import Backend
from autoresearch.search.consent import Trust, permissions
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
    found = footing.find(repository, request.name and commit, request.base, request.objective, warn)
    objective, adjusted = adjusting.adjust(found.objective, request.adjustments)
    evaluator, backend = registry.find(objective.evaluator), Backend()
    if request.require_holdout:  # the one gate that runs anything, and that is the evaluator
        consent.require(repository, permissions.of_evaluator(evaluator), request.trust)
        backend = launch.choose_backend(None, objective.search.scheduler, evaluator, repository)
    with scratch_folder() as path:
        folder = RunFolder(path)
        name = f"audit-{os.urandom(6).hex()}"  # each one counts as a query in the holdout's ledger
        with Checkout(repository, found.base, folder.intake) as checkout:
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
            candidate = Candidate(tracker, repository, commit, request.name is None, warn)
            rules = files.digest(objective.model_dump())
            gates = [*candidate.boundary(), candidate.repeat(rules)]
            if request.require_holdout:
                gates.append(candidate.holdout(gates, overriding, backend, warn))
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
                evaluator=evaluator.digest,
                edit=candidate.fingerprint,
                edits=len(candidate.review.edits),
                gates=[_facts(each) for each in gates],
                adjusted=adjusted,
                owner=owner,
            )
            notes = {
                each.gate: secrets.redactor(tracker.state.config).hide_text(each.detail) for each in gates
            }
    notes |= {"why": why, "name": request.name or "", "footing": found.why}
    if not recording:
        return event, notes, None
    with open_journal(repository, write=True) as journal:
        return event, notes, journal.append(event, **notes).seq


def _facts(gate: Gate) -> dict[str, object]:
    return {name: value for name, value in asdict(gate).items() if name != "detail"}


def _rules(objective: Objective) -> dict[str, object]:
    """The keys that an audit goes by. It needs no proposer, verifier or budget, and so no API key."""
    rules = objective.model_dump(include={"mutable", "guards", "context", "seed", "selection", "policy"})
    return rules | {"protected": [*objective.protected, *filter(None, [objective.proposer.template])]}
