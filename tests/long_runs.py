"""Lengthens a real run with made-up attempts, without a process for any."""

from dataclasses import replace

from autoresearch.record import events


def lengthen(tracker, count):
    """Each has a hypothesis and a note of its own, and is rejected."""
    state = tracker.state
    if state.ending:
        tracker.append(events.BudgetRaised({"attempts": 10**6}))
        tracker.append(events.RunResumed("", state.checkout))
    best, first = state.best, len(state.attempts)
    for n in range(first, first + count):
        tracker.append(events.AttemptStarted(n, best.number))
        tracker.append(
            events.Proposed(n, tree=best.tree, paths=[f"src/part{n % 7}.py"]),
            hypothesis=f"Idea{n}: caching what the inner loop looks up should save most of its time. " * 2,
            notes=f"Lesson{n}: the lookups are not what is slow here, so look at the allocations instead. "
            * 2,
        )
        tracker.append(replace(best.sample, attempt=n, about=n, score=100.0 + n))
        tracker.append(events.Decided(n, "rejected", "not_better", best.number), detail="It is no better.")
