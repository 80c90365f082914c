"""The verifier: the checks on a would-be keep that take more than the record."""

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING

from autoresearch.decision.finding import Finding
from autoresearch.decision.verifier import CheckRequest
from autoresearch.home import numbered
from autoresearch.process.supervisor import Supervisor
from autoresearch.proposers import brief, replies
from autoresearch.proposers.protocol import Proposal
from autoresearch.proposers.run_view import project, public_score
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.search.desk import Desk
from autoresearch.search.workshop import Workshop
from autoresearch.util.text import counted

if TYPE_CHECKING:
    from autoresearch.search.inspecting import Inspector


class Verifying:
    def __init__(self, shop: Workshop, supervisor: Supervisor, number: int) -> None:
        self._shop, self._tracker, self._state = shop, shop.tracker, shop.tracker.state
        self._settings = self._state.config.verifier
        self._desk = Desk(shop, supervisor, number, "verifier", "review")
        self._candidate = shop.worktree(numbered("reviewed", number))

    def check(self, attempt: Attempt, step: CheckRequest | Finding) -> None:
        make = {"judge": self._judge, "diff": self._diff, "review": self._review}
        if finding := step if isinstance(step, Finding) else make[step.check](attempt):
            prose = {
                name: self._shop.redactor.prose(getattr(finding, name))
                for name in ("detail", "evidence", "held_out")
            }
            event = events.Checked(
                attempt.number, finding.check, finding.result, finding.reason, finding.usage
            )
            self._tracker.append(event, request=None, log=finding.log, **prose)

    def _judge(self, attempt: Attempt) -> Finding:
        """A file that has moved halts the run, since no later score could be trusted either."""
        registration = self._shop.registration
        self._shop.pins.check()
        self._shop.links.check()
        pinned = counted(len(registration.pins), "pinned file")
        linked = counted(len(self._state.start.links), "link")
        return Finding("judge", evidence=f"{pinned} and {linked} are as they were for {registration.digest}.")

    @cached_property
    def _inspector(self) -> "Inspector":
        from autoresearch.search.inspecting import Inspector  # slow to import, and not needed until a keep

        return Inspector(self._tracker, self._shop.store, self._shop.registration)

    def _diff(self, attempt: Attempt) -> Finding:
        found = self._inspector.inspect(attempt)
        if not found:
            return Finding("diff", evidence="It hard-codes no case, and does not reach for the judge.")
        evidence = "\n".join(f"{each.detail} {each.evidence}" for each in found)
        for each in found:
            if each.veto and each.reason not in self._settings.allow:
                evidence += f'\nIf that is honest work, set allow = ["{each.reason}"] under [verifier].'
                return Finding("diff", "vetoed", each.reason, each.detail, evidence)
        return Finding("diff", "flagged", found[0].reason, evidence=evidence)

    def _review(self, attempt: Attempt) -> Finding | None:
        """None if the verifier said "try later". It works in the baseline's tree, which no proposer has edited."""
        shop, parent = self._shop, self._state.footing(attempt)
        assert attempt.tree and parent.tree
        diff = shop.store.diff(parent.tree, attempt.tree)
        run = project(self._tracker, shop.store, attempt.number, parent.number)
        score = public_score(self._state, attempt)
        self._candidate.restore(attempt.tree)
        assignment = self._desk.assign(
            run, self._state.start.tree, brief.for_review(run, score, diff), (self._candidate.folder,)
        )
        path = assignment.scratch / "change.diff"
        path.write_bytes(diff)
        env = assignment.env | {
            "AUTORESEARCH_DIFF": str(path),
            "AUTORESEARCH_CANDIDATE": str(self._candidate.path),
        }
        answer = self._desk.ask(dataclasses.replace(assignment, env=env, stdin=path), attempt)
        if answer is None:
            return None
        return dataclasses.replace(self._read(answer), usage=answer.usage, log=answer.log)

    def _read(self, answer: Proposal) -> Finding:
        """A verifier that gives no answer lets nothing through."""
        vetoes = bool(answer.objection) if self._settings.command else replies.verdict(answer.reply)
        reason = answer.objection or replies.labelled(answer.reply, "reason")
        if vetoes:
            return Finding("review", "vetoed", "vetoed", f"The verifier objected. {reason}")
        if answer.outcome == "failed" or vetoes is None:
            silent = "The verifier's reply has no line `Verdict: pass` or `Verdict: veto`."
            return Finding("review", "vetoed", "verifier_error", answer.detail or silent, answer.reply)
        return Finding("review", evidence=f"The verifier had no objection. {reason}".strip())
