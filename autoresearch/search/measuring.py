"""Make the measurement that a decision wants, and record it."""

import os
import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from autoresearch.decision import samples
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.selection import broken_constraint
from autoresearch.decision.stages import Stage
from autoresearch.errors import Halt
from autoresearch.evaluation import machine_faults
from autoresearch.evaluation.executor import EvaluationJob, SlotLost
from autoresearch.evaluation.results import Result, unit_in_log
from autoresearch.evaluation.workspace import Evaluation
from autoresearch.evaluation.workspaces import WorkspaceKey
from autoresearch.record import events, ledger
from autoresearch.record.attempt import ECHO, FINAL, GAIN_ON, SEARCH, VERIFY, Attempt
from autoresearch.search.workshop import Workshop
from autoresearch.util import files
from autoresearch.util.text import listing

_NOTICEABLE_SLEEP = 5.0
_LENDERS = 50


class Measuring:
    """One worker's. It stays at its place from one measurement to the next, until it is told to leave."""

    def __init__(self, shop: Workshop) -> None:
        self._shop, self._tracker, self._state = shop, shop.tracker, shop.state

    def leave(self) -> None:
        self._shop.slots.leave(self)

    def measure(self, wanted: MeasurementRequest) -> None:
        state = self._state
        attempt, about = state.attempts[wanted.attempt], state.attempts[wanted.about]
        assert attempt.tree
        held_out = wanted.split != "dev"
        half = samples.first_half(state, wanted)
        place = self._shop.slots.take(self, half.place if half else None)
        if half and half.place not in (place, ""):
            self._tracker.append(events.Unpaired(half.attempt, wanted.purpose, wanted.about))
            return
        if held_out:
            ledger.add_query(state.start.held_out[wanted.split], state.start.run, wanted.split, about.number)
        if (result := self._evaluate(place, self._order(wanted, attempt, about), about)) is None:
            return
        if held_out:
            self._record_held_out(wanted, attempt.tree, result, place)
            return
        if not result.reason and (mismatch := self._unlike_baseline(result)):
            result.score, result.reason, result.detail = None, *mismatch
        self._tracker.append(
            events.Measured(
                **wanted.position,
                tree=attempt.tree,
                evaluator=self._shop.registration.digest,
                score=result.score,
                reason=result.reason,
                unit=result.unit,
                metrics=result.metrics,
                artifacts=result.artifacts,
                usage=result.usage,
                seconds=result.seconds,
                place=place,
            ),
            log=result.log,
            feedback=result.feedback,
            cases=files.canonical(result.cases) if result.cases else None,
            detail=result.detail,
        )

    def stage(self, attempt: Attempt, stage: Stage) -> None:
        assert attempt.tree
        evaluation = Evaluation(
            attempt.tree,
            stage.seed,
            ancestors=self._lenders(attempt),
            trusted=attempt.number == 0,
            stage=stage.number,
        )
        place = self._shop.slots.take(self)
        if result := self._evaluate(
            place, EvaluationJob(evaluation, WorkspaceKey(attempt.number), self._in_use()), attempt
        ):
            event = events.Staged(
                attempt.number,
                stage.name,
                attempt.tree,
                stage.seed,
                result.score,
                result.reason,
                result.usage,
                result.seconds,
                place,
            )
            detail = result.detail and f"In the stage {stage.name}: {result.detail}"
            self._tracker.append(event, log=result.log, feedback=result.feedback, detail=detail)

    def compare(self, best: Attempt, question: str, trees: Sequence[str]) -> None:
        """One pair of an ablation. Both trees are built from nothing, as for the reported gain."""
        state, results = self._state, dict[int, Result]()
        seed = samples.seed(state, "ablation", question, len(state.comparisons.get(question, ())))
        place = self._shop.slots.take(self)
        holders = tuple(WorkspaceKey(-1 - side, cold=True) for side in range(2))
        for side in (seed % 2, 1 - seed % 2):
            order = EvaluationJob(Evaluation(trees[side], seed, cold=True), holders[side], holders)
            if (result := self._evaluate(place, order, best, list(results.values()))) is None:
                return
            if not result.reason and (mismatch := self._unlike_baseline(result)):
                result.score, result.reason, result.detail = None, *mismatch
            elif not result.reason and broken_constraint(state, result.metrics):
                result.reason = "constraint"
            results[side] = result
        pair = [results[0], results[1]]
        event = events.Compared(
            best.number,
            question,
            list(trees),
            seed,
            [each.score for each in pair],
            [each.reason for each in pair],
            _total(*(each.usage for each in pair)),
            sum(each.seconds for each in pair),
        )
        self._tracker.append(event, log=pair[0].log + pair[1].log, detail=pair[0].detail or pair[1].detail)

    def try_out(self, attempt: Attempt, tree: str, until: float) -> Result:
        """For a proposer at work. The bench is nobody's, so nothing of it is ever saved or measured again."""
        shop = self._shop
        seed = samples.seed(self._state, "dev", "try", attempt.number, len(attempt.tries))
        evaluation = Evaluation(tree, seed, ancestors=self._lenders(attempt))
        nobody = WorkspaceKey(-1 - seed)
        try:
            place, order = (
                shop.slots.take(self, until=until),
                EvaluationJob(evaluation, nobody, self._in_use()),
            )
            if shop.cluster:
                shop.record_sandbox(place)
            with shop.turns.aside():
                return shop.executor.evaluate(place, order, None)
        except SlotLost:
            return Result()
        finally:
            self.leave()

    def save_cache(self, attempt: Attempt) -> None:
        shop = self._shop
        if shop.evaluator.cache and attempt.sample:
            place = shop.slots.take(self, attempt.sample.place)
            with shop.turns.aside(), suppress(SlotLost):
                shop.executor.save_cache(place, WorkspaceKey(attempt.number))

    def _evaluate(
        self, place: str, order: EvaluationJob, about: Attempt, unrecorded: Sequence[Result] = ()
    ) -> Result | None:
        """None if it is to be done again. What the `unrecorded` half of its pair cost is then recorded too."""
        shop, split = self._shop, order.evaluation.split
        paid = [each.usage for each in unrecorded]
        stage = "evaluation" if split == "dev" else split
        shop.sandboxing.follow_moves()
        if shop.cluster:
            shop.record_sandbox(place)
        try:
            # A live log is printed by `logs --follow`, and so may end up anywhere.
            with (
                shop.live_log(about.number, stage) if split == "dev" else nullcontext() as log,
                shop.turns.aside(),
            ):
                result = shop.executor.evaluate(place, order, log)
        except SlotLost as lost:
            event = events.Deferred(about.number, stage, _total(lost.usage, *paid), "worker_lost")
            self._tracker.append(event, why=str(lost))
            return None
        if cause := _cause_to_repeat(result, about):
            event = events.Deferred(about.number, stage, _total(result.usage, *paid), cause)
            self._tracker.append(event, log=result.log)
            return None
        if (
            result.reason
            and about.number
            and not shop.cluster
            and (name := _unset(shop.evaluator.pass_env, result))
        ):
            self._tracker.append(events.Deferred(about.number, stage, _total(result.usage, *paid), "blocked"))
            raise Halt(
                "variable",
                f"The evaluator failed and mentioned {name}, which is in its `pass_env` and is not set here. "
                "No attempt was used. Export it, then `autoresearch resume`.",
            )
        shop.artifacts.adopt(result.artifacts, shop.executor.outbox(place))
        return result

    def _lenders(self, attempt: Attempt) -> tuple[str, ...]:
        """A place keeps the build output of whichever tree was the best when it last saw one."""
        trees = (attempt.tree, *(each.tree for each in self._state.accepted[: -_LENDERS - 1 : -1]))
        return tuple(filter(None, trees)) if self._shop.evaluator.cache else ()

    def _in_use(self) -> tuple[WorkspaceKey, ...]:
        """The incumbent stays built between candidates, and so does a cache that may be saved."""
        best = self._state.best
        return tuple(map(WorkspaceKey, (*self._state.in_flight, best.number if best else 0)))

    def _order(self, wanted: MeasurementRequest, attempt: Attempt, about: Attempt) -> EvaluationJob:
        state, held_out = self._state, wanted.split != "dev"
        assert attempt.tree
        reported = wanted.purpose in (FINAL, ECHO, "sealed", *GAIN_ON.values())
        cold = reported or (wanted.purpose == VERIFY and bool(self._shop.evaluator.cache))
        # Both trees of a pair stay built.
        partners = (about, state.attempts[0] if reported else state.rival(about) or about)
        needed = [WorkspaceKey(each.number, cold, wanted.split) for each in partners]
        shipped = attempt.with_artifacts if held_out else None
        evaluation = Evaluation(
            attempt.tree,
            wanted.seed,
            wanted.split,
            ancestors=() if cold else self._lenders(attempt),
            keep_artifacts=wanted.purpose == SEARCH,
            cold=cold or held_out,
            trusted=attempt.number == 0,
            artifacts=shipped.artifacts if shipped else {},
            part=wanted.part,
        )
        return EvaluationJob(
            evaluation,
            WorkspaceKey(attempt.number, cold, wanted.split),
            (*needed, *map(WorkspaceKey, state.in_flight)),
            accepted=attempt is state.best and not evaluation.cold,
            reported=reported,
        )

    def _record_held_out(self, wanted: MeasurementRequest, tree: str, result: Result, place: str) -> None:
        event = events.MeasuredHeldOut(
            wanted.attempt,
            tree,
            self._shop.registration.digest,
            wanted.split,
            wanted.seed,
            wanted.index,
            wanted.about,
            result.usage,
            result.seconds,
            place,
            "" if wanted.purpose == wanted.split else wanted.purpose,
            wanted.part,
        )
        shown = ("score", "unit", "reason", "detail", "metrics", "cases", "feedback", "remade")
        self._tracker.append(
            event, result=files.canonical({key: getattr(result, key) for key in shown}), log=result.log
        )

    def _unlike_baseline(self, result: Result) -> tuple[str, str] | None:
        """Why the score could not be compared with the baseline's."""
        baseline = self._state.attempts[0].sample
        if baseline is None:
            return None
        unit: str | None = baseline.unit
        # That release stored no unit from outside a pattern's group.
        if not unit and self._state.start.version == "0.1.0":
            entry = next(each for each in self._state.attempts[0].entries if each.event is baseline)
            unit = unit_in_log(self._shop.evaluator, self._tracker.text(entry, "log") or "")
        if unit not in (None, result.unit):
            return "unit_changed", (
                f"The metric came in {result.unit or 'no unit'}, and the baseline's in "
                f"{unit or 'no unit'}. Have the evaluator always print the same unit."
            )
        if self._shop.evaluator.format and (
            odd := self._tracker.cases(baseline).keys() ^ result.cases.keys()
        ):
            return "cases_changed", (
                f"The metric is a mean over the baseline's benchmarks, and these came or went: {listing(sorted(odd))}."
            )
        return None


def _total(*usages: dict[str, float]) -> dict[str, float]:
    return {name: sum(each.get(name, 0) for each in usages) for usage in usages for name in usage}


def _unset(names: Sequence[str], result: Result) -> str | None:
    return next(
        (name for name in names if name not in os.environ and os.fsencode(name) in _printed(result)), None
    )


def _printed(result: Result) -> bytes:
    """Without the commands themselves, which the log has as headings."""
    return re.sub(rb"(?m)^\$ .*", b"", result.log)


def _cause_to_repeat(result: Result, about: Attempt) -> events.Cause | None:
    if result.score is None and result.reason is None:
        return "try_later"
    if result.reason and (mishap := machine_faults.taken_away(about, result.reason, result.worktree_lost)):
        return mishap
    # A benchmark that reads the wall clock would count the sleep, and so flatter its rival.
    return "sleep" if result.paused > _NOTICEABLE_SLEEP and about.deferrals < 3 else None
