"""Stores the curves for `stop_early`, and finds the ones that a candidate is held to."""

import json

from autoresearch.evaluation.curves import Curve, Rival
from autoresearch.evaluation.results import Result
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.util import files

_CURVES = 7  # the best's latest


def note(result: Result) -> str | None:
    return files.canonical(result.curve) if result.curve and result.score is not None else None


def rival(tracker: Tracker, attempt: Attempt) -> Rival | None:
    """None if the attempt that it has to beat has printed no curve."""
    best = tracker.state.rival(attempt)
    assert best
    notes = (tracker.text(tracker.entry_of(each), "curve") for each in reversed(best.samples[-_CURVES:]))
    curves = [Curve(**json.loads(each)) for each in notes if each]
    curves = [each for each in curves if each.counter == curves[0].counter]
    return Rival(best.number, curves) if curves else None
