"""What `status --watch` shows: a live run, in as many lines as there is room for."""

from collections.abc import Callable
from functools import cache
from itertools import islice

from rich.text import Text

from autoresearch.decision.budget import amounts, make_plan, workers
from autoresearch.record import events, lock
from autoresearch.record.attempt import CONFIRM, FINAL, Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.terminal import curve
from autoresearch.util.text import counted, one_line
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views import documents, phrases

_DOTS = 500  # at most, so that a long run's attempts need not all be read
_BAR = 20
_STYLES = {"kept": "green", "failed": "yellow", "refused": "red"}
_ASCII = str.maketrans({curve.KEPT: "*", curve.LINE: "-", curve.DOT: ".", "│": "|", "█": "#", "░": "."})


class Board:
    """Draws one run. An attempt that has its verdict never changes, so it is read only once."""

    def __init__(self, record: Record, *, ascii_only: bool = False) -> None:
        self._record, self._state, self._ascii_only = record, record.state, ascii_only
        self._score = cache(lambda number: self._state.attempts[number].score)
        self._summary = cache(lambda number: documents.summary(record, self._state.attempts[number]))

    def lines(self, width: int, height: int, now: float) -> list[Text]:
        state = self._state
        latest = list(islice((each for each in reversed(state.attempts) if each.verdict), height))
        elapsed = state.last.elapsed + max(now - state.last.time, 0)
        head, in_flight = self._head(width, elapsed, latest), self._in_flight(now)
        room = height - len(head) - 1  # each part below has a heading, and the last line has the keys
        if len(in_flight) > (most := max(room // 3, 2)):
            in_flight[most - 1 :] = [Text(f"  and {len(in_flight) - most + 1} more")]
        room -= len(in_flight) + 1
        drawn = self._curve(width, min(max(room * 3 // 5, room - len(latest) - 1), 20) - 1)
        room -= len(drawn)
        verdicts = [self._verdict(each, width) for each in latest[: max(room - 1, 0)]]
        lines = [*head, *drawn, *_part("In flight", in_flight), *_part("Latest", verdicts)][:height]
        if len(lines) < height:
            lines += [Text()] * (height - len(lines) - 1) + [Text("q leaves, and the run goes on", "dim")]
        for line in lines:
            if self._ascii_only:
                line.plain = line.plain.translate(_ASCII).encode("ascii", "replace").decode()
            line.truncate(width, overflow="crop" if self._ascii_only else "ellipsis")
        return lines

    def _head(self, width: int, elapsed: float, latest: list[Attempt]) -> list[Text]:
        state, budget = self._state, self._state.budget
        used = amounts(state.usage, elapsed) | {
            "attempts": state.used,
            "plateau": state.since_keep,
        }
        spent = phrases.spending(
            {"budget": budget.model_dump(), "usage": state.usage, "unknown": state.unknown}
        )
        rows = {
            "attempts": _left(state.used, budget.attempts, str),
            "time": _left(int(elapsed), budget.time, _clock),
            "plateau": budget.plateau and _left(state.since_keep, budget.plateau, str),
        }
        rows |= {label.lower(): text for label, text in spent}
        title = f"Run {state.start.run}: {state.config.evaluator.direction} {state.config.evaluator.metric}"
        lines = [Text(one_line(title), "bold"), Text(f"Best      {self._best()}")]
        for name, text in rows.items():
            if text:
                limit = budget.limits.get(name)
                bar = _bar(used[name], limit) if limit and width >= 3 * _BAR else ""
                lines.append(Text.assemble(f"{name.capitalize():<10}", (bar, "cyan"), text))
        return [*lines, Text(f"To go     {_time_left(state, elapsed, latest)}")]

    def _best(self) -> str:
        if not (best := self._state.best):
            return "the baseline is being measured"
        if not best.number:
            return f"{show_score(best.score)}, the baseline"
        return (
            f"{show_score(best.score)} (unproven), attempt {best.number}, from {show_score(self._score(0))}"
        )

    def _curve(self, width: int, height: int) -> list[Text]:
        state = self._state
        if not state.best or height < 3:
            return []
        stride = 1 << (len(state.attempts) // _DOTS).bit_length()  # so that the dots stay as the run grows
        decided = [
            number for number in range(0, len(state.attempts), stride) if number not in state.in_flight
        ]
        scores, keeps = (
            {number: score for number in numbers if (score := self._score(number)) is not None}
            for numbers in (decided, [each.number for each in state.accepted])
        )
        lines = list(map(Text, curve.draw(scores, keeps, len(state.attempts) - 1, width, height)))
        for line in lines:
            line.highlight_regex(f"[{curve.KEPT}{curve.LINE}]+", "green")
        return lines and [Text(), *lines]

    def _in_flight(self, now: float) -> list[Text]:
        state, last = self._state, self._state.last.event
        parts = [f"{each.number:<5} {_stage(each, now)}" for each in state.in_flight.values()]
        if not parts and isinstance(last, events.Measured) and last.purpose == FINAL:
            parts.append(f"the final measurement, pair {last.index + 1}")
        if waiting := lock.read_controller_status(self._record.folder).get("waiting"):
            parts.insert(0, one_line(waiting))
        return [Text(f"  {each}") for each in parts]

    def _verdict(self, attempt: Attempt, width: int) -> Text:
        found = self._summary(attempt.number)
        verdict = f"{phrases.verdict(found):<25}" if width >= 80 else f"{found['verdict']:<8}"
        return Text.assemble(
            f"  {attempt.number:<5} ",
            (verdict, _STYLES.get(found["verdict"], "")),
            f" {show_score(found['score']):<9} {phrases.gist(found)}".rstrip(),
        )


def _part(heading: str, lines: list[Text]) -> list[Text]:
    return lines and [Text(heading, "bold"), *lines]


def _clock(seconds: float) -> str:
    return show_seconds(int(max(seconds, 0)))


def _left(used: float, limit: float | None, format_: Callable[[float], str]) -> str:
    return format_(used) + (
        "" if limit is None else f" of {format_(limit)}, {format_(max(limit - used, 0))} left"
    )


def _bar(used: float, limit: float) -> str:
    return ("█" * round(min(used / limit, 1) * _BAR)).ljust(_BAR, "░") + " "


def _stage(attempt: Attempt, now: float) -> str:
    began = (entry for entry in attempt.entries if isinstance(entry.event, events.Proposed))
    text = f"{documents.stage(attempt)}, {_clock(now - next(began, attempt.entries[0]).time)}"
    if pairs := len(attempt.samples_for(CONFIRM, attempt.number)):
        text += f", {counted(pairs, 'pair')} to confirm it"
    if attempt.waits_at(now):
        text += f", postponed for {_clock(attempt.entries[-1].time + attempt.backoff - now)} more"
    return text


def _time_left(state: State, elapsed: float, latest: list[Attempt]) -> str:
    """The time until the first limit is reached, at the pace up to the latest verdict."""
    if state.stopping:
        return "it stops after what is in flight"
    budget, ends = state.budget, []
    if state.used and latest:
        then = max(each.own_entries[-1].elapsed for each in latest[: workers(state)])
        made = make_plan(state)
        final = 2 * made.final_pairs * made.price["time"] if state.best and state.best.number else 0
        used = amounts(state.usage, then) | {"attempts": state.used}
        paced = (name for name in ("attempts", "cost", "tokens") if budget.limits.get(name) and used[name])
        ends = [then * max(budget.limits[name] / used[name], 1) + final for name in paced]
    if budget.time is not None and budget.time <= min(ends, default=budget.time):
        return f"at most about {_clock(budget.time - elapsed)}"
    if not ends:
        return "not known yet"
    if min(ends) - elapsed < 1:
        return "not long, at the pace so far"
    sooner = budget.plateau or state.config.target is not None
    return f"about {_clock(min(ends) - elapsed)}{' or less' if sooner else ''}, at the pace so far"
