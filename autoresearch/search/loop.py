"""The loop. Each turn looks at the recorded state and does the one thing that comes next.

So a resumed run needs no code of its own: it is this loop, on a state that is further along. Nor do
workers: each is this loop, on the same state.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from autoresearch.config.reasons import REFUSALS
from autoresearch.decision import plan, schedule, stopping
from autoresearch.decision.finding import Finding
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.stages import Stage
from autoresearch.decision.verifier import CheckRequest
from autoresearch.process.supervisor import make_room
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.search import halts
from autoresearch.search.turns import Cancelled, OutOfBudget
from autoresearch.search.worker import Worker
from autoresearch.search.workshop import Workshop
from autoresearch.util.values import Decision

_THE_RUN = -1  # claimed in place of an attempt, for the measurements that decide how the run ends


class Search:
    def __init__(self, shop: Workshop, closing: events.RunEnded | None = None) -> None:
        """With `closing` the proposer is not asked: what is in hand is judged, and the run ends like that."""
        self._shop, self._tracker, self._state = shop, shop.tracker, shop.state
        self._closing = closing
        self._claimed: set[int] = set()
        self._left: set[int] = set()  # in flight, without a proposal, for a resume to take up

    def run(self) -> None:
        """Returns, or raises what the first worker to fail met, once every job has ended."""
        turns = self._shop.turns
        workers = [Worker(self._shop, number) for number in range(plan.workers(self._state))]

        make_room(2 * len(workers))

        def work(worker: Worker) -> None:
            with turns.collecting(), turns.turn():
                self._work(worker)

        with suppress(Cancelled), turns.aside(), ExitStack() as started, turns.collecting():
            for worker in workers[1:]:
                thread = threading.Thread(target=work, args=[worker])
                thread.start()
                started.callback(thread.join)
            work(workers[0])
        if turns.failure and not isinstance(turns.failure, Cancelled):
            raise turns.failure

    def _work(self, worker: Worker) -> None:
        state, tracker = self._state, self._tracker
        while state.ending is None:
            self._halt_if_alarmed()
            if _THE_RUN in self._claimed:
                self._shop.turns.wait()
            elif unclaimed := state.in_flight.keys() - self._claimed - self._left:
                withdrawing = self._ending and not state.submissions
                with self._claim(max(unclaimed) if withdrawing else min(unclaimed)) as number:
                    self._see_through(worker, state.attempts[number])
            elif (step := schedule.onward(state, tracker.elapsed, self._ending, len(self._left))) is None:
                self._shop.turns.wait()
            elif isinstance(step, events.AttemptStarted):
                tracker.append(step)
                continue  # no submission may come between this and the choice of its parent
            else:
                with self._claim(_THE_RUN):
                    self._conclude(worker, step)
            self._shop.poll()

    def _see_through(self, worker: Worker, attempt: Attempt) -> None:
        state = self._state
        try:
            while state.in_flight.get(attempt.number) is attempt and attempt.number not in self._left:
                if attempt.tree or attempt.proposal:
                    _advance(worker, attempt)
                elif self._ending and not state.submissions:
                    self._give_up(worker, attempt, "The run finished before it got a proposal.")
                elif worker.back_off(attempt):
                    worker.propose(attempt)
                self._shop.poll()
        except OutOfBudget as spent:
            if attempt.tree or not attempt.deferrals:
                worker.decide(attempt, Decision("failed", "out_of_budget", str(spent)))
            else:  # it was only waiting for the proposer
                self._closing = self._ending or events.RunEnded("finished", spent.limit)
                self._give_up(worker, attempt, str(spent))

    def _give_up(self, worker: Worker, attempt: Attempt, why: str) -> None:
        """Only the latest attempt can hand back its number."""
        if attempt.number == len(self._state.attempts) - 1:
            self._tracker.append(events.Withdrawn(attempt.number))
        elif self._ending and self._ending.state == "stopped":
            self._left.add(attempt.number)
        else:
            worker.decide(attempt, Decision("failed", "withdrawn", why))

    def _conclude(self, worker: Worker, step: events.RunEnded | MeasurementRequest) -> None:
        state = self._state
        with suppress(OutOfBudget):
            if isinstance(step, MeasurementRequest):
                worker.measure(step)
            elif step.state == "finished" and state.best and not state.gain:
                worker.record_gain(state.best, on_holdout=state.gated)
        worker.measuring.leave()
        if isinstance(step, events.RunEnded) and not state.submissions:  # one may have come meanwhile
            self._tracker.append(step, detail=halts.explain(step, self._tracker))

    def _halt_if_alarmed(self) -> None:
        """The other workers' jobs are ended, and are done again on resume."""
        if self._state.in_flight and (halt := stopping.alarm(self._state)):
            self._tracker.append(halt, detail=halts.explain(halt, self._tracker))
            raise Cancelled

    @property
    def _ending(self) -> events.RunEnded | None:
        return self._closing or (events.RunEnded("stopped", "stop") if self._state.stopping else None)

    @contextmanager
    def _claim(self, number: int) -> Iterator[int]:
        self._claimed.add(number)
        self._shop.at_hand.attempt = self._state.in_flight.get(number)
        yield number
        self._claimed.remove(number)
        self._shop.turns.notify()


def _advance(worker: Worker, attempt: Attempt) -> None:
    if attempt.proposal and (reason := attempt.proposal.reason):
        worker.decide(attempt, Decision("refused" if reason in REFUSALS else "failed", reason))
        return
    unmeasured = not (attempt.samples or attempt.stages)
    refusal = worker.audit(attempt) if unmeasured else None
    match step := refusal or schedule.advance(worker.state, attempt, worker.tracker.elapsed, worker.tracker):
        case Decision():
            worker.decide(attempt, step)
        case MeasurementRequest():
            worker.measure(step)
        case Stage():
            worker.back_off(attempt)
            worker.measuring.stage(attempt, step)
        case Finding() | CheckRequest():
            if step.check == "review":
                worker.measuring.leave()
            worker.back_off(attempt)
            worker.check(attempt, step)
        case schedule.Merge():
            worker.merge(attempt, step.trees)
        case None:
            worker.measuring.leave()
            worker.shop.turns.wait()
            worker.shop.poll_in_job()
