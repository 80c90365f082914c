"""Any program as the proposer or the verifier."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import InputError
from autoresearch.evaluation.results import documents
from autoresearch.process.job import Job
from autoresearch.proposers import ranges
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Assignment, Proposal, reason_for
from autoresearch.util import limits
from autoresearch.util.values import Failure

_CRASH = b"Traceback (most recent call last)"  # Python then exits with 1, which also means a veto


class Command(BaseProposer):
    capabilities = Capabilities(reviews=True, reports_in="file")

    def _argv(self) -> list[str]:
        return [word.replace("{python}", sys.executable) for word in self.settings.command or ()]

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        program, role = self._argv()[0], self.settings.role
        if "/" in program and not os.path.isabs(program):
            # The path may lead through a symlink or a `link`, so it is enough that a prefix is committed.
            parts = Path(program).parts
            if not any("/".join(parts[:length]) in paths for length in range(1, len(parts) + 1)):
                raise InputError(
                    f"The {role} {program} is not in the start commit. It runs from the root of a "
                    "worktree, which holds only committed files: commit it."
                )
        elif not shutil.which(program):
            raise InputError(
                f"The {role} {program} is not a program that can be run here. "
                f"Install it, make it executable, or correct `command` under {self.settings.table}."
            )

    def propose(self, assignment: Assignment) -> Proposal:
        brief, report = assignment.scratch / "brief.md", assignment.scratch / "report.json"
        brief.write_text(assignment.brief, encoding="utf-8")
        variables = {
            "AUTORESEARCH_ATTEMPT": str(assignment.run.attempt),
            "AUTORESEARCH_BRIEF": str(brief),
            "AUTORESEARCH_REPORT": str(report),
        }
        job = Job(
            argv=self._argv(),
            cwd=str(assignment.worktree),
            env=assignment.env | variables,
            timeout=self.settings.timeout,
            stdin=str(assignment.stdin or brief),
        )
        outcome = assignment.supervise(job)
        proposal = Proposal(log=outcome.log)
        try:
            _read_report(report, proposal)
        except Failure as failure:  # an edit may be good all the same, but a veto must not get lost
            if assignment.reviewing and outcome.succeeded:
                return Proposal("failed", "proposer_error", failure.detail, log=outcome.log)
            remark = f"\nautoresearch could not use the report. {failure.detail}\n"
            proposal.log += remark.encode(errors="replace")
        exited_1 = (outcome.ending, outcome.status) == ("exited", 1)
        if outcome.try_later:
            proposal.outcome = "unavailable"
        elif assignment.reviewing and exited_1 and _CRASH not in outcome.log:
            proposal.objection = proposal.objection or outcome.with_last_lines("It exited with status 1.")
        elif not outcome.succeeded:
            proposal.outcome, proposal.reason = "failed", reason_for(outcome)
            proposal.detail = outcome.with_last_lines(f"The {self.settings.role} {outcome.explain(job)}.")
        return proposal


def _read_report(path: Path, proposal: Proposal) -> None:
    label = "$AUTORESEARCH_REPORT"
    if source := documents.read_text(path, label, limits.REPORT_BYTES):
        report = documents.parse(source, label)
        if not isinstance(report, dict):
            raise Failure("bad_result", f"{label} must hold a JSON object.")
        proposal.hypothesis = documents.prose(report, "hypothesis")
        proposal.prediction = documents.prose(report, "prediction")
        proposal.notes = documents.prose(report, "notes") or documents.prose(report, "note")
        proposal.addresses = documents.prose(report, "addresses").split()[:100]
        tune = report.get("tune")
        proposal.tune = ranges.parse(tune) if isinstance(tune, str) else tune
        if report.get("veto"):
            proposal.objection = documents.prose(report, "reason") or documents.prose(report, "veto")
        proposal.usage = documents.usage(report, label)
