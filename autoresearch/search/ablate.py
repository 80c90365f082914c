"""Which of the best's changes carry its gain. Each pair is recorded, so an ablation that is cut short goes on."""

import dataclasses
from itertools import pairwise
from typing import Any

from autoresearch.decision import ablation, plan, samples
from autoresearch.decision.ablation import Effect
from autoresearch.errors import Declined, Warn
from autoresearch.git import merge
from autoresearch.home import RunFolder
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.rules import boundary as audit
from autoresearch.search.worker import Worker, between_searches
from autoresearch.util.units import Margin


def ablate(folder: RunFolder, pairs: int | None, tolerance: Margin, tell: Warn) -> None:
    with between_searches(folder, tell) as worker:
        best = worker.state.best
        if best is None or not best.number:
            raise Declined(
                "No attempt has been kept, so there is no change to revert. See `autoresearch history`."
            )
        worker.shop.record_sandbox()
        done = _Ablation(worker, best, pairs or plan.make(worker.state).max_pairs, tell).run(tolerance)
        if done != worker.state.ablation:
            worker.tracker.append(done)


class _Ablation:
    def __init__(self, worker: Worker, best: Attempt, pairs: int, tell: Warn) -> None:
        self._worker, self._state, self._best = worker, worker.state, best
        self._pairs, self._tell = pairs, tell
        self._whole = str(best.tree)

    def run(self, margin: Margin) -> events.Ablated:
        state, whole = self._state, self._whole
        # A change that failed counts as one with its repair.
        line = [each for each in state.lineage(self._best) if each.score is not None]
        seen = samples.gain(state, line[-1].score or 0, line[0].score or 0)
        tolerance = margin.of(state.gain.estimate if state.gain else seen)
        smallest, changes = whole, []
        # From the last, since a later change may be all that needs an earlier one.
        for before, after in reversed(list(pairwise(line))):
            self._tell(f"Reverting attempt {after.number}.")
            change = self._weigh(self._revert(whole, before, after), tolerance)
            # Of two changes that do the same job, each is idle alone. So every drop is measured with those before it.
            without = self._revert(smallest, before, after)
            needless = change["finding"] not in ("carries", "unclear") and (
                self._weigh(without, tolerance)["finding"] in ("idle", "undone")
            )
            smallest = without if without and needless else smallest
            changes.append({"attempt": after.number, **change, "dropped": needless})
        loss = gain = None
        if smallest not in (whole, state.start.tree):
            self._tell("Measuring the smallest tree afresh.")
            loss = self._compare("loss", whole, smallest)
            gain = self._compare("gain", smallest, state.start.tree)
        return events.Ablated(
            self._best.number, smallest, changes[::-1], tolerance, _plain(loss), _plain(gain)
        )

    def _revert(self, tree: str, before: Attempt, after: Attempt) -> str | None:
        """None if that takes more than a merge."""
        shop = self._worker.shop
        assert before.tree and after.tree
        scratch = shop.tracker.folder.work / "merge"
        without, conflicts = merge.merge(shop.store, after.tree, tree, before.tree, scratch)
        boundary = dataclasses.replace(shop.boundary, max_edits=None)
        # To undo a tightening loosens the tree at hand, and yet leaves it within the baseline's guards.
        starts = (tree, self._state.start.tree)
        refused = all(audit.review(boundary, shop.store, start, without).breaches for start in starts)
        return None if conflicts or refused else without

    def _weigh(self, without: str | None, tolerance: float) -> dict[str, Any]:
        if without is None or without == self._whole:
            return {"finding": "undone" if without else "entangled", "effect": None}
        found = self._compare("effect", self._whole, without)
        return {"finding": ablation.finding(found, tolerance), "effect": _plain(found)}

    def _compare(self, purpose: str, *trees: str) -> Effect | None:
        state, question = self._state, " ".join([purpose, *trees])
        known = len(state.comparisons.get(question, ()))
        while True:
            pairs = state.comparisons.get(question, [])
            # A failure of the best says nothing about the other tree, and must not block a later try.
            spoilt = [pair for pair in pairs if trees[0] == self._whole and pair.reasons[0]]
            usable = [pair for pair in pairs if pair not in spoilt]
            if ablation.enough(state, usable, self._pairs):
                return ablation.effect(state, usable)
            if sum(pair in spoilt for pair in pairs[known:]) >= 2:
                raise Declined(
                    f"Attempt {self._best.number}, the best, fails when measured afresh ({spoilt[-1].reasons[0]}). "
                    f"Look with `autoresearch logs {self._best.number}`, mend that, and `ablate` again."
                )
            self._worker.back_off(self._best)
            self._worker.measuring.compare(self._best, question, trees)


def _plain(effect: Effect | None) -> dict[str, Any] | None:
    return vars(effect) if effect else None
