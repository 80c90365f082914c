"""The search loop. Each turn reads the recorded state, and does the one thing that comes next.

An attempt is proposed, audited, measured and verified, and then gets its verdict. `schedule` says which of
those steps is due. So a resumed run needs no code of its own: it is this loop on a later state. Neither do
several workers: each is this loop, in a thread of its own, on the same state.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from autoresearch.config.reasons import REFUSALS
from autoresearch.decision import schedule, stopping
from autoresearch.decision.checks import ChecksRequest
from autoresearch.decision.close_calls import SecondLook
from autoresearch.decision.keep_checks import CheckRequest, CheckResult
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.selection import StageRequest
from autoresearch.proposers.base import Exhausted
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.search import halts
from autoresearch.search.audit import Auditor
from autoresearch.search.measure import Measurer
from autoresearch.search.monitor import Monitor
from autoresearch.search.propose import ProposalStep
from autoresearch.search.second_look import SecondLooks
from autoresearch.search.threads import Cancelled, OutOfBudget
from autoresearch.search.verify import VerificationStep
from autoresearch.util.values import Decision

# Claimed in place of an attempt's number: for the measurements that end the run, and for a second look.
_THE_RUN, _LOOK = -1, -2


class Worker(NamedTuple):
    """The steps that each thread has for itself, since they need a worktree of their own."""

    proposers: dict[str, ProposalStep]  # by name
    verifier: VerificationStep


class Loop:
    def __init__(
        self,
        tracker: Tracker,
        monitor: Monitor,
        auditor: Auditor,
        measurer: Measurer,
        ending: events.RunEnded | None = None,
    ) -> None:
        """Given an `ending`, the loop asks for no proposals: it decides what it has, and then ends that way."""
        self._tracker, self._state = tracker, tracker.state
        self._monitor, self._auditor, self._measurer = monitor, auditor, measurer
        self._second_looks = SecondLooks(tracker, measurer)
        self._given_ending = ending
        self._claimed: set[int] = set()  # the attempts that a worker is busy with
        self._postponed: set[int] = set()  # those without a proposal that are left for `resume`
        self._exhausted_at: Attempt | None = None  # the best when no proposer had anything left to try

    def work(self, worker: Worker) -> None:
        """Run one worker until the run has ended."""
        state, tracker = self._state, self._tracker
        while state.ending is None:
            self._halt_if_alarmed()
            if _THE_RUN in self._claimed:
                self._monitor.lock.wait()
            elif waiting := state.in_flight.keys() - self._claimed - self._postponed:
                # Only the latest attempt can be withdrawn, so a run that is ending takes those first.
                with self._claim(max(waiting) if self._is_closing else min(waiting)) as number:
                    self._complete(state.attempts[number], worker)
            elif (
                step := schedule.onward(
                    state,
                    tracker.elapsed,
                    self._ending,
                    len(self._postponed),
                    self._exhausted_at,
                    tracker.cases,
                )
            ) is None:
                self._monitor.lock.wait()
            elif isinstance(step, events.AttemptStarted):
                tracker.append(step)
                continue  # no submission may arrive between the choice of its parent and its proposal
            elif self._claimed - state.in_flight.keys():  # a second look, or the work that follows a verdict
                self._monitor.lock.wait()
            elif isinstance(step, events.Reopened):
                self._second_looks.reopen(step)
            elif isinstance(step, SecondLook):
                self._look_again(step)
            else:
                with self._claim(_THE_RUN):
                    self._end_run(step)
            self._monitor.poll()

    def use_spare_time(self) -> None:
        """Measure close calls while the proposers think, until the run has ended. It has a thread of its own."""
        while self._state.ending is None:
            idle = self._claimed == self._state.in_flight.keys() and not self._given_ending
            if idle and (look := schedule.meanwhile(self._state, self._tracker.elapsed)):
                self._look_again(look)
            else:
                self._monitor.lock.wait()

    def _look_again(self, look: SecondLook) -> None:
        with self._claim(_LOOK), suppress(OutOfBudget):
            self._second_looks.measure(look)
        self._measurer.release_slot()

    def _complete(self, attempt: Attempt, worker: Worker) -> None:
        """Take one attempt from wherever it is to its verdict."""
        state = self._state
        try:
            while state.in_flight.get(attempt.number) is attempt and attempt.number not in self._postponed:
                if attempt.tree or attempt.proposal:
                    self._advance(attempt, worker)
                elif self._is_closing:
                    self._withdraw(attempt, "The run finished before it got a proposal.")
                elif self._measurer.back_off(attempt):
                    worker.proposers[state.proposer_of(attempt).name].propose(attempt)
                self._monitor.poll()
        except Exhausted as why:
            self._exhausted_at = state.best
            self._withdraw(attempt, str(why))
        except OutOfBudget as spent:
            if attempt.tree or not attempt.deferrals:
                self._measurer.decide(attempt, Decision("failed", "out_of_budget", str(spent)))
            else:  # it was only waiting for the proposer
                self._given_ending = self._ending or events.RunEnded("finished", spent.limit)
                self._withdraw(attempt, str(spent))

    def _advance(self, attempt: Attempt, worker: Worker) -> None:
        """Take the next step of an attempt that has had its proposal."""
        tracker, measurer = self._tracker, self._measurer
        if attempt.proposal and (reason := attempt.proposal.reason):
            measurer.decide(attempt, Decision("refused" if reason in REFUSALS else "failed", reason))
            return
        begun = attempt.samples or attempt.stages or attempt.check_runs
        refusal = None if begun else self._auditor.audit(attempt)
        match step := refusal or schedule.advance(self._state, attempt, tracker.elapsed, tracker):
            case ChecksRequest():
                measurer.run_checks(step)
            case StageRequest():
                measurer.measure_stage(attempt, step)
            case MeasurementRequest():
                measurer.measure(step)
            case CheckResult() | CheckRequest():
                if step.check == "review":  # it takes long, and another attempt can use the slot meanwhile
                    measurer.release_slot()
                measurer.back_off(attempt)
                worker.verifier.check(attempt, step)
            case schedule.Merge():
                if superseded := self._auditor.merge_onto_best(attempt, step.trees):
                    measurer.decide(attempt, superseded)
            case Decision():
                measurer.decide(attempt, step)
            case None:  # another winner is being merged first
                measurer.release_slot()
                self._monitor.lock.wait()
                self._monitor.poll_in_job()

    def _end_run(self, step: events.RunEnded | MeasurementRequest) -> None:
        """Measure whether the target is reached; or measure the final gain, and record the end."""
        state = self._state
        with suppress(OutOfBudget):
            if isinstance(step, MeasurementRequest):
                self._measurer.measure(step)
            elif step.state == "finished" and state.best and not state.gain:
                self._measurer.measure_gain(state.best, on_holdout=state.gated)
        self._measurer.release_slot()
        if isinstance(step, events.RunEnded) and not state.submissions:  # one may have arrived meanwhile
            self._tracker.append(step, detail=halts.explain(step, self._tracker))

    def _withdraw(self, attempt: Attempt, why: str) -> None:
        """Give up on an attempt without a proposal. Only the latest one can hand back its number."""
        if attempt.number == len(self._state.attempts) - 1:
            self._tracker.append(events.Withdrawn(attempt.number))
        elif self._ending and self._ending.state == "stopped":
            self._postponed.add(attempt.number)
        else:
            self._measurer.decide(attempt, Decision("failed", "withdrawn", why))

    def _halt_if_alarmed(self) -> None:
        """This ends the other workers' jobs too. `resume` does them again."""
        if self._state.in_flight and (halt := stopping.urgent_halt(self._state)):
            self._tracker.append(halt, detail=halts.explain(halt, self._tracker))
            raise Cancelled

    @property
    def _ending(self) -> events.RunEnded | None:
        return self._given_ending or (events.RunEnded("stopped", "stop") if self._state.stopping else None)

    @property
    def _is_closing(self) -> bool:
        return bool(self._ending and not self._state.submissions)

    @contextmanager
    def _claim(self, number: int) -> Iterator[int]:
        self._claimed.add(number)
        self._monitor.work_on(self._state.in_flight.get(number))
        yield number
        self._monitor.work_on(None)
        self._claimed.remove(number)
        self._monitor.lock.notify()
