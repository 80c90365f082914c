"""A run's progress: a line for each verdict and, on a terminal, a live status line below them."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from autoresearch.decision import duet
from autoresearch.decision.budget import make_plan
from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.terminal import output
from autoresearch.util.text import counted, one_line, printable
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views import documents, layout, phrases

_CAUSES = {
    "try_later": 'it said "try later"',
    "sleep": "the machine slept, or its clock was set",
    "worktree_lost": "its worktree was deleted",
    "supervisor_lost": "its supervisor was killed",
    "worker_lost": "its worker was lost",
    "duet": "it failed while both trees ran at once, so they will run in turn",
}


class _ProgressLine(NamedTuple):
    columns: str
    prose: str  # wrapped beside the columns
    style: str = ""

    def fitted(self) -> str:
        if layout.fits(self.columns + self.prose):
            return (self.columns + self.prose).rstrip()
        columns = self.columns if layout.fits(self.columns) else " ".join(self.columns.split()) + " "
        return layout.hanging(columns, self.prose).rstrip()


class Progress:
    """Pass `update` as `on_progress`. With --json it prints to standard error."""

    def __init__(self, as_json: bool, *, from_start: bool = False) -> None:
        self._to_stderr = as_json
        self._shown = 0 if from_start else None  # how many of the record's entries
        self._last_event = time.monotonic()
        self._flaky: set[str] = set()  # the tests that have been named
        self._spinner = Spinner("dots")
        self._live: Live | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()

    def update(self, record: Record) -> None:
        if self._shown is None:  # skip the past, unless the run has only just begun
            self._shown = len(record.entries) if record.state.attempts else 0
        entries, self._shown = record.entries[self._shown :], len(record.entries)
        if entries:
            self._last_event = time.monotonic()
        stream = sys.stderr if self._to_stderr else sys.stdout
        with layout.fitting(layout.width_of(stream)):
            lines = [(line.fitted(), line.style) for entry in entries for line in _lines(record, entry)]
            if flaky := [name for name in record.state.flaky if name not in self._flaky]:
                self._flaky.update(flaky)
                lines.append((_ProgressLine("", f"Flaky: {phrases.flaky(flaky)}.").fitted(), "yellow"))
        # A live line replaces both streams, and older releases of rich with ones that are not terminals.
        if self._live or layout.can_redraw(stream):
            with suppress(OSError):  # a closed terminal must not halt the run
                self._draw(record, lines)
        else:
            for text, _ in lines:
                (output.print_err if self._to_stderr else output.print_out)(text)

    def _draw(self, record: Record, lines: list[tuple[str, str]]) -> None:
        if self._live is None:
            self._live = Live(
                self._spinner,
                console=Console(stderr=self._to_stderr),
                auto_refresh=False,
                transient=True,
                redirect_stderr=sys.stderr.isatty(),  # so that warnings and notices appear above the line
            )
            self._live.start()
        for text, style in lines:
            self._live.console.print(Text(printable(text), style), soft_wrap=True)
        self._spinner.update(text=Text(_status_line(record, time.monotonic() - self._last_event)))
        self._live.refresh()


def _lines(record: Record, entry: events.Entry) -> Iterator[_ProgressLine]:
    state, event = record.state, entry.event
    if isinstance(event, events.Decided):
        attempt = documents.summary(record, state.attempts[event.attempt])
        attempt |= {"verdict": event.verdict, "reason": event.reason}  # it may have been reopened since
        caveat = attempt["detail"] if event.verdict == "baseline" else None
        yield _ProgressLine(
            f"attempt {event.attempt:<4} {phrases.verdict(attempt):<25} {show_score(attempt['score']):<10} ",
            phrases.gist(attempt) if event.attempt else caveat or "",
            "bold green" if event.verdict == "kept" else "",
        )
        # The baseline shows how long an evaluation takes, and the first attempt how long a proposal does.
        made = documents.expectation(state) if state.best and event.attempt <= 1 else None
        priced = event.attempt == 1 and state.config.proposes and make_plan(state).patient
        if made and (made["basis"] != "attempts" or priced):
            yield _ProgressLine("", _plan(state))
    elif message := _message(record, entry):
        yield _ProgressLine("", message)


def _message(record: Record, entry: events.Entry) -> str | None:
    match event := entry.event:
        case events.RunStarted():
            evaluator = record.state.config.evaluator
            return f"Run {event.run}: {evaluator.direction} {evaluator.metric}\n{_plan(record.state)}"
        case events.Measured(purpose="final", index=0, attempt=0):
            return "Measuring the gain with new evaluations, best against baseline."
        case events.MeasuredHeldOut(purpose="holdout_gain", index=0, attempt=0):
            return "Measuring the gain on the holdout."
        case events.InnerEnded():  # without its held-out gain, since this may be printed to any file
            found = json.loads(record.text(entry, "outcome") or '{"failure": "cut short"}')
            failure = found["failure"]
            how = f"failed ({failure})" if failure else f"gained {found['dev_gain']:.3f} on dev"
            return f"  inner run {event.run}, {event.task}: {how}"
        case events.Merged() if event.tree or event.conflicts:
            return (
                f"attempt {event.attempt:<4} {phrases.merge(event.onto, bool(event.tree), event.conflicts)}"
            )
        case events.DuetTried():
            return duet.describe(record.state, event)
        case events.Reopened():
            return f"attempt {event.attempt:<4} {phrases.reopened(event.together)}"
        case events.Deferred() if event.cause in _CAUSES:
            when = f" in {show_seconds(event.wait)}" if event.wait else ""
            why = one_line(record.text(entry, "why") or _CAUSES[event.cause])
            return f"attempt {event.attempt:<4} its {event.stage} will be done again{when}: {why}"
    return None


def _plan(state: State) -> str:
    if not state.config.proposes:
        return "Its candidates come from `autoresearch submit`."
    expected = phrases.plan(documents.expectation(state), state.config.selection.rule)
    if battery := state.start.battery:
        runs = battery["inner"]["seeds"] * sum(not task["left_out"] for task in battery["tasks"])
        return f"{expected} One measurement is {counted(runs, 'inner run')}."
    return expected


def _status_line(record: Record, since_event: float) -> str:
    state = record.state
    limit = f" of {state.budget.attempts}" if state.budget.attempts is not None else ""
    parts = [
        f"attempt {each.number}{limit}: {documents.stage(each)}, {show_seconds(int(since_event))}"
        for each in state.in_flight.values()
    ]
    if len(parts) > 1:
        proposing = len(state.unproposed)
        parts = [
            f"{state.used}{limit} attempts done, {proposing} in proposal, {len(parts) - proposing} in evaluation"
        ]
    if state.best:
        parts.append(f"best {show_score(state.best.score)}")
    return " | ".join([*parts, f"{show_seconds(int(state.last.elapsed + since_event))} in all"])
