"""Reads the metric as a training run prints it, and says when that is clearly behind the best's curve.

None of Optuna's pruners fits. The median, percentile and halving pruners rank a trial among all the others at
the very same step, with no margin, so they stop a fixed share of good slow starters too. Wilcoxon's needs
independent cases, and the threshold and patient pruners know no rival. scripts/curves_trial.py measures this rule.
"""

import math
import re
import statistics
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from autoresearch.config.evaluator import Evaluator
from autoresearch.evaluation.results import numbers, patterns, printed
from autoresearch.util import text
from autoresearch.util.units import show_score

# A candidate may idle for the warm-up, and then has to get as far as the best at this share of its pace.
_WARM_UP, _PACE = 0.1, 0.8
_NEARLY_DONE = 0.9  # like the warm-up, a share of the best's steps
_NOISE = 2  # standard deviations of the best's last value, within which nothing is behind
_SPACING = 1.02  # the least ratio of two points' steps, which bounds their number
_LONGEST_LINE = 4096
FEWEST_POINTS = 4

_COUNTER = re.compile(
    r"""(?<![\w/.-])(?:global_)?(step|iter|iteration|epoch)["']?[\s:=#\[]+
    (\d{1,3}(?:,\d{3}){1,4}|\d{1,15}(?:\.\d+)?)(?:\s*(?:/|of)\s*(\d[\d,]{0,18}))?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


@dataclass
class Curve:
    counter: str  # such as step or epoch
    total: float = 0  # as in `step 5/200`
    points: list[tuple[float, float]] = field(default_factory=list)  # each step's first value

    def at(self, step: float) -> float:
        return self.points[max(bisect_right(self.points, step, key=lambda point: point[0]) - 1, 0)][1]


class Rival(NamedTuple):
    """The best attempt, with its curves from several evaluations."""

    attempt: int
    curves: Sequence[Curve]


class Watcher:
    """Is sent to the supervisor with a job, and comes back with the outcome. Without a rival it only reads."""

    def __init__(self, evaluator: Evaluator, rival: Rival | None = None) -> None:
        self._metric, self._pattern, self._rival = evaluator.metric, evaluator.pattern, rival
        self._sign = 1 if evaluator.direction == "minimize" else -1
        self._unfinished = {True: b"", False: b""}  # each stream's last line
        self._counters: dict[str, tuple[float, float]] = {}  # the latest step and total of each
        self._curves: dict[str, Curve] = {}
        self._reports: dict[str, int] = {}
        self._restarted: set[str] = set()  # counters that have gone back, as for a new epoch or fold
        self.objection = ""

    @property
    def curve(self) -> Curve | None:
        """By the counter that covers most of the run, and then by the finest."""
        finite = [
            Curve(each.counter, each.total, [point for point in each.points if math.isfinite(point[1])])
            for each in self._curves.values()
        ]
        usable = (each for each in finite if len(each.points) >= FEWEST_POINTS)
        return max(usable, key=lambda each: (self._reports[each.counter], len(each.points)), default=None)

    def feed(self, chunk: bytes, is_stdout: bool) -> None:
        """An empty chunk ends its stream. Only the latest point is judged, so a late flush stops nothing."""
        *lines, rest = re.split(rb"[\r\n]", self._unfinished[is_stdout] + (chunk or b"\n"))
        self._unfinished[is_stdout] = rest[: _LONGEST_LINE + 1]
        added = [
            self._read(text.plain(text.decode(line))) for line in lines if 0 < len(line) <= _LONGEST_LINE
        ]
        if self._rival and any(added):
            self.objection = self._behind(self._rival)

    def _read(self, line: str) -> bool:
        """Whether it changes a curve. The step may be on an earlier line, as in Keras's log."""
        for name, *figures in reversed(_COUNTER.findall(line)):
            step, total = (float(each.replace(",", "") or 0) for each in figures)
            self._counters[name.lower()] = step, total
        if (value := self._value(line)) is None:
            return False
        for name, (step, total) in self._counters.items():
            points = self._curves.setdefault(name, Curve(name, total)).points
            if points and step < points[-1][0]:
                self._restarted.add(name)
            if name not in self._restarted:
                self._reports[name] = self._reports.get(name, 0) + 1
                if not points or step - points[0][0] > _SPACING * (points[-1][0] - points[0][0]):
                    points.append((step, value))
        return True

    def _value(self, line: str) -> float | None:
        """A run that has diverged has the worst value there is."""
        if self._pattern:
            found = patterns.matches(self._pattern, line)
        else:
            named = printed.named_values(printed.with_colon(line, self._metric), [self._metric])
            found = named.get(self._metric, [])
        if found and numbers.is_number(found[-1]):
            return numbers.read(found[-1], self._metric).value
        last = getattr(found[-1], "text", found[-1]) if found else ""
        return self._sign * math.inf if re.match(r"(?i)-?nan\b", str(last)) else None

    def _behind(self, rival: Rival) -> str:
        """Why the run should be stopped, if it should."""
        theirs, sign = rival.curves[0], self._sign
        own = self._curves.get(theirs.counter)
        if not own or own.counter in self._restarted:
            return ""
        steps = [step for step, _ in theirs.points]
        start, step = max(2 * steps[0] - steps[1], 0), own.points[-1][0]  # it may go on from a checkpoint
        # A longer run stretches its schedule, so it is compared at the same share of its steps.
        same = step * theirs.total / own.total if own.total > theirs.total > 0 else step
        length = steps[-1] - start
        earlier = start + _PACE * (same - start - _WARM_UP * length)
        if earlier < steps[0] or same - start > _NEARLY_DONE * length:
            return ""

        def usual(step: float) -> float:
            return sum(sign * each.at(step) for each in rival.curves) / len(rival.curves)

        ends = [each.points[-1][1] for each in rival.curves]
        noise = statistics.stdev(ends) if len(ends) > 1 else 0
        # The best's worst value from then on, since its own curve may be rough, or rise again.
        bar = max(usual(each) for each in (earlier, *steps) if each >= earlier)
        reached = min(sign * value for _, value in own.points)
        if reached <= max(bar, usual(math.inf) + _NOISE * noise):
            return ""
        return (
            f"Stopped at {own.counter} {step:.12g}, {show_score(reached - usual(same), 3)} behind attempt "
            f"{rival.attempt}. Its best {self._metric} so far was {show_score(sign * reached)}, where that "
            f"attempt had {show_score(sign * usual(same))}."
        )
