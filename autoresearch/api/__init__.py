"""One function for each command. Each returns the document that the command's `--json` prints.

`run` is a run's id or a unique prefix; None is the latest run of the repository around the current
folder. Modules are imported where they are used, so that looking at a run stays quick.
"""

from autoresearch.api.adopting import ablate, compare, gc, unseal
from autoresearch.api.auditing import audit, audits
from autoresearch.api.common import OnProgress, Warn
from autoresearch.api.looking import (
    brief,
    diff,
    export_history,
    follow_logs,
    history,
    logs,
    runs,
    show,
    status,
    watch,
)
from autoresearch.api.meta import meta_compare, meta_init, meta_report, meta_run
from autoresearch.api.promoting import approve, export, measure, rollback
from autoresearch.api.recording import evidence, evidence_summary, record_evidence
from autoresearch.api.registering import add_evaluator, evaluator, evaluators, remove_evaluator
from autoresearch.api.remembering import (
    export_logbook,
    logbook,
    logbook_pattern,
    mark_pattern,
    mine,
    prune_logbook,
    update_logbook,
)
from autoresearch.api.reporting import report, verify, verify_bundle, verify_journal
from autoresearch.api.running import check, demo, resume, run, start, steer, stop, submit, wait
from autoresearch.api.starting import init, schema
from autoresearch.api.trusting import revoke_trust, trust

__all__ = [
    "OnProgress",
    "Warn",
    "ablate",
    "add_evaluator",
    "approve",
    "audit",
    "audits",
    "brief",
    "check",
    "compare",
    "demo",
    "diff",
    "evaluator",
    "evaluators",
    "evidence",
    "evidence_summary",
    "export",
    "export_history",
    "export_logbook",
    "follow_logs",
    "gc",
    "history",
    "init",
    "logbook",
    "logbook_pattern",
    "logs",
    "mark_pattern",
    "measure",
    "meta_compare",
    "meta_init",
    "meta_report",
    "meta_run",
    "mine",
    "prune_logbook",
    "record_evidence",
    "remove_evaluator",
    "report",
    "resume",
    "revoke_trust",
    "rollback",
    "run",
    "runs",
    "schema",
    "show",
    "start",
    "status",
    "steer",
    "stop",
    "submit",
    "trust",
    "unseal",
    "update_logbook",
    "verify",
    "verify_bundle",
    "verify_journal",
    "wait",
    "watch",
]
