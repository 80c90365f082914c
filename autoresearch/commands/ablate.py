"""Which of the best's changes carry its gain. Each pair is recorded, so an ablation that is cut short goes on."""

import dataclasses
from itertools import pairwise
from typing import Any

from autoresearch import launch
from autoresearch.decision import ablation, plan, samples
from autoresearch.decision.ablation import Effect
from autoresearch.errors import Declined, Warn
from autoresearch.git import merge
from autoresearch.home import RunFolder
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.rules import boundary as audit
from autoresearch.search.controller import between_searches
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.util.units import Margin


def ablate(folder: RunFolder, pairs: int | None, tolerance: Margin, tell: Warn) -> None:
    with between_searches(folder) as (tracker, checkout):
        state, best = tracker.state, tracker.state.best
        if best is None or not best.number:
            raise Declined(
                "No attempt has been kept, so there is no change to revert. See `autoresearch history`."
            )
        with open_measurer(tracker, checkout, launch.backend_of(state), Monitor(tracker, tell)) as measurer:
            measurer.sandboxes.record(tracker)
            done = _Ablation(tracker, measurer, best, pairs or plan.make(state).max_pairs, tell).run(
                tolerance
            )
        if done != state.ablation:
            tracker.append(done)


class _Ablation:
    def __init__(self, tracker: Tracker, measurer: Measurer, best: Attempt, pairs: int, tell: Warn) -> None:
        self._state, self._folder, self._measurer, self._best = tracker.state, tracker.folder, measurer, best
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
            self._tell("Measuring the smallest tree again.")
            loss = self._compare("loss", whole, smallest)
            gain = self._compare("gain", smallest, state.start.tree)
        return events.Ablated(
            self._best.number, smallest, changes[::-1], tolerance, _plain(loss), _plain(gain)
        )

    def _revert(self, tree: str, before: Attempt, after: Attempt) -> str | None:
        """None if that takes more than a merge."""
        store = self._measurer.setup.store
        assert before.tree and after.tree
        scratch = self._folder.work / "merge"
        without, conflicts = merge.merge(store, after.tree, tree, before.tree, scratch)
        boundary = dataclasses.replace(audit.Boundary.of(self._state), max_edits=None)
        # To undo a tightening loosens this tree, and yet leaves it within the baseline's guards.
        starts = (tree, self._state.start.tree)
        refused = all(audit.review(boundary, store, start, without).breaches for start in starts)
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
            unusable = [pair for pair in pairs if trees[0] == self._whole and pair.reasons[0]]
            usable = [pair for pair in pairs if pair not in unusable]
            if ablation.enough(state, usable, self._pairs):
                return ablation.effect(state, usable)
            if sum(pair in unusable for pair in pairs[known:]) >= 2:
                raise Declined(
                    f"Attempt {self._best.number}, the best, fails when measured again ({unusable[-1].reasons[0]}). "
                    f"Look with `autoresearch logs {self._best.number}`, fix that, and `ablate` again."
                )
            self._measurer.measure_pair(self._best, question, trees)


def _plain(effect: Effect | None) -> dict[str, Any] | None:
    return vars(effect) if effect else None
