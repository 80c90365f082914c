"""Make the measurement that a decision wants, and record it."""

from functools import cached_property

from autoresearch import files
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.benches import Benches, Holder
from autoresearch.evaluation.caches import Caches
from autoresearch.evaluation.local import Bench, Evaluation
from autoresearch.evaluation.results import Result
from autoresearch.judge import samples
from autoresearch.judge.samples import Wanted
from autoresearch.search import mishaps
from autoresearch.search.workshop import Workshop
from autoresearch.spec.text import listing
from autoresearch.tracker import events, ledger
from autoresearch.tracker.state import ECHO, FINAL, SEARCH, VERIFY, Attempt

_NOTICEABLE_SLEEP = 5.0


class Measuring:
    def __init__(self, shop: Workshop) -> None:
        self._shop, self._tracker, self._state = shop, shop.tracker, shop.tracker.state
        self.caches = Caches(shop.tracker.folder.caches, shop.evaluator.cache)
        self.artifacts = Artifacts(shop.tracker.folder.artifacts, shop.evaluator.artifacts)

    @cached_property
    def benches(self) -> Benches:
        shop = self._shop
        return Benches(
            lambda: Bench(
                shop.registration,
                shop.worktree("bench"),
                self.caches,
                self.artifacts,
                shop.supervisor,
                shop.checkout,
                self._state.start.redirect_imports,
                shop.pins,
                shop.links,
                shop.secrets,
                shop.sandboxing.confinement("evaluator"),
                shop.tracker.folder.work / "downloads",
            )
        )

    def measure(self, wanted: Wanted) -> None:
        state = self._state
        attempt, about = state.attempts[wanted.attempt], state.attempts[wanted.about]
        assert attempt.tree
        held_out = wanted.split != "dev"
        self._shop.sandboxing.follow_moves()
        bench, evaluation = self._prepare(wanted, attempt, about)
        if held_out:
            ledger.note(state.start.held_out[wanted.split], state.start.run, wanted.split, about.number)
        # A live log is printed by `logs --follow`, and so may end up anywhere.
        result = bench.evaluate(
            evaluation, None if held_out else self._shop.live_log(about.number, "evaluation")
        )
        self._shop.end_live_log()
        if cause := self._cause_to_repeat(result, bench, about):
            stage = wanted.split if held_out else "evaluation"
            self._tracker.append(events.Deferred(about.number, stage, result.usage, cause), log=result.log)
            return
        if result.reason:
            mishaps.blame_the_disk_if_full(bench.worktree)
        if held_out:
            self._record_held_out(wanted, attempt.tree, result)
            return
        if not result.reason and (mismatch := self._unlike_baseline(result)):
            result.score, result.reason, result.detail = None, *mismatch
        self._tracker.append(
            events.Measured(
                **vars(wanted),
                tree=attempt.tree,
                evaluator=self._shop.registration.digest,
                score=result.score,
                reason=result.reason,
                unit=result.unit,
                metrics=result.metrics,
                artifacts=result.artifacts,
                usage=result.usage,
                seconds=result.seconds,
            ),
            log=result.log,
            feedback=result.feedback,
            cases=files.canonical(result.cases) if result.cases else None,
            detail=result.detail,
        )

    def try_out(self, attempt: Attempt, tree: str) -> Result:
        """For a proposer at work. The bench is nobody's, so nothing of it is ever saved or measured again."""
        state = self._state
        bench = self.benches.take(Holder(-1), [Holder(attempt.parent or 0)])
        bench.built = None
        seed = samples.seed(state, "dev", "try", attempt.number, len(attempt.tries))
        return bench.evaluate(Evaluation(tree, seed, ancestors=self._lenders(attempt)))

    def _lenders(self, attempt: Attempt) -> tuple[str, ...]:
        return tuple(each.tree for each in self._state.lineage(attempt)[::-1] if each.tree)

    def _prepare(self, wanted: Wanted, attempt: Attempt, about: Attempt) -> tuple[Bench, Evaluation]:
        state, held_out = self._state, wanted.split != "dev"
        assert attempt.tree
        reported = wanted.purpose in (FINAL, ECHO) or wanted.split == "sealed"
        cold = reported or (wanted.purpose == VERIFY and bool(self._shop.evaluator.cache))
        # Both trees of a pair stay built, and so do the incumbent between candidates and a cache to be saved.
        partners = (about, state.attempts[0] if reported else state.best or about)
        needed = [Holder(each.number, cold, wanted.split) for each in partners]
        needed += [Holder(number) for number in state.in_flight]
        shipped = attempt.with_artifacts if held_out else None
        return self.benches.take(Holder(attempt.number, cold, wanted.split), needed), Evaluation(
            attempt.tree,
            wanted.seed,
            wanted.split,
            ancestors=() if cold else self._lenders(attempt),
            keep_artifacts=wanted.purpose == SEARCH,
            cold=cold or held_out,
            trusted=attempt.number == 0,
            artifacts=shipped.artifacts if shipped else {},
        )

    def _record_held_out(self, wanted: Wanted, tree: str, result: Result) -> None:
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
        )
        shown = ("score", "reason", "detail", "metrics", "cases", "feedback", "remade")
        self._tracker.append(
            event, result=files.canonical({key: getattr(result, key) for key in shown}), log=result.log
        )

    def save_cache(self, attempt: Attempt) -> bool:
        """False if the tree is no longer built, as after a crash."""
        if built := self.benches.holds(Holder(attempt.number)):
            self.caches.save(self.benches.take(Holder(attempt.number)).worktree)
        return built

    def _cause_to_repeat(self, result: Result, bench: Bench, about: Attempt) -> events.Cause | None:
        if result.score is None and result.reason is None:
            return "try_later"
        if result.reason and (mishap := mishaps.taken_away(bench.worktree, about, result.reason)):
            return mishap
        # A benchmark that reads the wall clock would count the sleep, and so flatter its rival.
        return "sleep" if result.paused > _NOTICEABLE_SLEEP and about.deferrals < 3 else None

    def _unlike_baseline(self, result: Result) -> tuple[str, str] | None:
        """Why the score could not be compared with the baseline's."""
        baseline = self._state.attempts[0].sample
        if baseline is None:
            return None
        if result.unit != baseline.unit:
            return "unit_changed", (
                f"The metric came in {result.unit or 'no unit'}, and the baseline's in "
                f"{baseline.unit or 'no unit'}. Have the evaluator always print the same unit."
            )
        if self._shop.evaluator.format and (
            odd := self._tracker.cases(baseline).keys() ^ result.cases.keys()
        ):
            return "cases_changed", (
                f"The metric is a mean over the baseline's benchmarks, and these came or went: {listing(sorted(odd))}."
            )
        return None
