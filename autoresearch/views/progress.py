"""A run's progress: a line for each verdict and, on a terminal, a live line below them."""

import json
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.util.text import counted, one_line, printable
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views import documents, terminal
from autoresearch.views.terminal import layout

if TYPE_CHECKING:
    from rich.live import Live

_CAUSES = {
    "try_later": 'it said "try later"',
    "sleep": "the machine slept, or its clock was set",
    "worktree_lost": "its worktree was deleted",
    "supervisor_lost": "its supervisor was killed",
    "worker_lost": "its worker was lost",
}


class Progress:
    def __init__(self, write: Callable[[str], object], *, to_stderr: bool, from_start: bool) -> None:
        self._write, self._to_stderr = write, to_stderr
        self._shown = 0 if from_start else None
        self._since = time.monotonic()  # the last event
        self._live: Live | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()

    def update(self, record: Record) -> None:
        if self._shown is None and not record.state.attempts:  # it has only just begun
            self._shown = 0
        if self._shown != len(record.entries):
            self._since = time.monotonic()
        fresh = record.entries[self._shown :] if self._shown is not None else []
        self._shown = len(record.entries)
        lines = [line for entry in fresh if (line := _line(record, entry))]
        stream = sys.stderr if self._to_stderr else sys.stdout
        with layout.fitting(layout.width_of(stream) if lines else None):
            lines = [_folded(part) for line in lines for part in line.split("\n")]
        # A live line replaces both streams, and in older releases of rich with ones that are no terminal.
        if not (self._live or layout.can_redraw(stream)):
            for line in lines:
                self._write(line)
            return
        with suppress(OSError):  # a terminal that has gone is no reason to halt
            self._draw(record, lines)

    def _draw(self, record: Record, lines: list[str]) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        if self._live is None:
            self._spinner = Spinner("dots")
            console = Console(stderr=self._to_stderr)
            self._live = Live(self._spinner, console=console, auto_refresh=False, transient=True)
            self._live.start()
        for line in lines:
            style = "bold green" if line.split()[2:3] == ["kept"] else ""
            self._live.console.print(Text(printable(line), style), soft_wrap=True)
        self._spinner.update(text=Text(_standing(record, time.monotonic() - self._since)))
        self._live.refresh()


def _folded(line: str) -> str:
    """Its last column is prose, and is wrapped."""
    if layout.fits(line):
        return line
    if columns := re.match(r"(attempt .{4} .{25} .{10} )(.*)", line):
        lead, prose = columns.groups()
        return layout.hanging(lead if layout.fits(lead) else " ".join(lead.split()) + " ", prose).rstrip()
    return layout.hanging("", line)


def _line(record: Record, entry: events.Entry) -> str | None:
    state = record.state
    match event := entry.event:
        case events.RunStarted():
            evaluator = state.config.evaluator
            return f"Run {event.run}: {evaluator.direction} {evaluator.metric}\n{_plan(state)}"
        case events.Measured(purpose="final", index=0, attempt=0):
            return "Measuring the gain afresh, best against baseline."
        case events.MeasuredHeldOut(purpose="holdout_gain", index=0, attempt=0):
            return "Measuring the gain on the holdout."
        case events.Decided():
            # The baseline shows what an evaluation takes, and the first attempt what a proposal does.
            priced = state.best and event.attempt <= 1 and documents.expectation(state)["basis"] != "attempts"
            attempt = documents.summary(record, state.attempts[event.attempt])
            what = (
                terminal.gist(attempt)
                if event.attempt
                else (event.verdict == "baseline" and attempt["detail"]) or ""
            )
            verdict, score = terminal.verdict(attempt), show_score(attempt["score"])
            return f"attempt {event.attempt:<4} {verdict:<25} {score:<10} {what}".rstrip() + (
                f"\n{_plan(state)}" if priced else ""
            )
        case events.InnerEnded():  # without its private gain, since this may be printed to any file
            found = json.loads(record.text(entry, "outcome") or '{"failure": "cut short"}')
            how = (
                f"failed ({found['failure']})"
                if found["failure"]
                else f"gained {found['dev_gain']:.3f} on dev"
            )
            return f"  inner run {event.run}, {event.task}: {how}"
        case events.Merged() if event.tree or event.conflicts:
            merge = {"onto": event.onto, "merged": bool(event.tree), "conflicts": event.conflicts}
            return f"attempt {event.attempt:<4} {terminal.merge(merge)}"
        case events.Deferred() if event.cause in _CAUSES:
            when = f" in {show_seconds(event.wait)}" if event.wait else ""
            why = one_line(record.text(entry, "why") or _CAUSES[event.cause])
            return f"attempt {event.attempt:<4} its {event.stage} will be done again{when}: {why}"
    return None


def _plan(state: State) -> str:
    if not state.config.proposer_can.proposes:
        return "Its candidates come from `autoresearch submit`."
    expected = terminal.plan(documents.expectation(state), state.config.selection.rule)
    if battery := state.start.battery:
        runs = battery["inner"]["seeds"] * sum(not task["left_out"] for task in battery["tasks"])
        return f"{expected} One measurement is {counted(runs, 'inner run')}."
    return expected


def _standing(record: Record, quiet: float) -> str:
    state = record.state
    limit = f" of {state.budget.attempts}" if state.budget.attempts is not None else ""
    parts = [
        f"attempt {each.number}{limit}: {documents.stage(each)}, {show_seconds(int(quiet))}"
        for each in state.in_flight.values()
    ]
    if len(parts) > 1:
        thinking = len(state.unproposed)
        parts = [
            f"{state.used}{limit} attempts done, {thinking} in proposal, {len(parts) - thinking} in evaluation"
        ]
    if state.best:
        parts.append(f"best {show_score(state.best.score)}")
    return " | ".join([*parts, f"{show_seconds(int(state.last.elapsed + quiet))} in all"])
