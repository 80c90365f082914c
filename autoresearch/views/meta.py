"""The JSON document of an outer run, and its text: generations, steps and inner runs."""

import dataclasses

from autoresearch.decision import samples, statistics
from autoresearch.home import RunFolder
from autoresearch.meta import battery, outcome
from autoresearch.meta.frozen import FrozenBattery
from autoresearch.proposers.run_view import PUBLIC_METRIC
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.util.text import counted, listing, one_line
from autoresearch.views import documents, gain, phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields, table


def document(folder: RunFolder) -> Document:
    status = documents.status(folder)
    with Record(folder) as record:
        state, frozen = record.state, FrozenBattery.load(record.state.start.battery)
        left_out = battery.left_out(state)
        return status | {
            "battery": {
                "tasks": [task.name for task in frozen.tasks if not task.left_out],
                "left_out": [task.name for task in frozen.tasks if task.left_out],
                "seeds": frozen.inner.seeds,
                "budget": frozen.inner.budget.model_dump(),
            },
            "left_out_gain": left_out and gain.document(state, battery.claim(left_out)),
            "generations": [_generation(record, *each) for each in enumerate(state.accepted)],
            "steps": [_step(record, attempt) for attempt in state.attempts[1:]],
            "inner_runs": _inner_runs(record),
        }


def _step(record: Record, attempt: Attempt) -> Document:
    on_dev = [each.metrics[PUBLIC_METRIC] for each in attempt.samples if each.score is not None]
    return documents.summary(record, attempt) | {
        "dev_gain": statistics.mean(on_dev) if on_dev else None,
        "measurements": len(attempt.samples),
    }


def _generation(record: Record, number: int, attempt: Attempt) -> Document:
    """The means leave out the measurements that selected it, as soon as there are others."""
    seen = samples.unselected(attempt, len(attempt.samples)) or attempt.samples[:1]
    cases = [record.cases(each) for each in seen]
    return _step(record, attempt) | {
        "generation": number,
        "mean": statistics.mean(samples.scores(seen)),
        "tasks": {task: statistics.mean([each[task] for each in cases]) for task in cases[0]},
    }


def _inner_runs(record: Record) -> list[Document]:
    state = record.state
    steps = {tree: each.number for each in reversed(state.attempts) for tree in each.trees}
    return [
        {"run": event.run, "attempt": steps.get(event.researcher), "seed": event.seed}
        | dataclasses.asdict(outcome.stored(record, entry))
        for entries in state.inner_runs.values()
        for entry in entries
        if entry.notes and isinstance(event := entry.event, events.InnerEnded)
    ]


def summary(run: Document) -> str:
    tasks, inner = run["battery"], run["inner_runs"]
    failed = sum(bool(each["failure"]) for each in inner)
    count = f"{len(inner)}, of which {failed} failed and count as no gain" if failed else str(len(inner))
    names = f"{', '.join(tasks['tasks'])}; {counted(tasks['seeds'], 'seed')} a measurement"
    return phrases.status(
        run, [("Left out", listing(tasks["left_out"])), ("Battery", names), ("Inner runs", count)]
    )


def comparison(found: Document) -> str:
    def line(part: Document | None) -> str | None:
        if part is None:
            return None
        return f"{phrases.gain(part, False)}; from {_share(part['baseline'])} to {_share(part['best'])}"

    subject = f"step {found['attempt']} against the first researcher, in {found['gain']['pairs']} fresh pairs"
    return "\n" + fields(
        [("Compared", subject), ("Battery", line(found["gain"])), ("Left out", line(found["left_out_gain"]))]
    )


def report(run: Document, with_runs: bool) -> str:
    tasks = run["battery"]["tasks"]
    generations = [
        [
            each["generation"],
            f"{each['attempt']} (unconfirmed)" if each["confirmed"] is False else each["attempt"],
            _share(each["mean"]),
            *(_share(each["tasks"][task]) for task in tasks),
            one_line(each["hypothesis"] or "", 70),
        ]
        for each in run["generations"]
    ]
    steps = [
        [
            each["attempt"],
            phrases.verdict(each),
            _share(each["score"]),
            _share(each["dev_gain"]),
            each["measurements"],
            phrases.gist(each),
        ]
        for each in run["steps"]
    ]
    inner = [
        [
            *(each[key] for key in ("run", "attempt", "seed", "task")),
            *(_share(each[key]) for key in ("gain", "dev_gain")),
            each["failure"],
        ]
        for each in run["inner_runs"]
    ]
    tables = (
        (["generation", "step", "private", *tasks, "change"], generations),
        (["step", "verdict", "private", "dev", "measurements", "change"], steps),
        (["inner run", "step", "seed", "task", "private", "dev", "failure"], inner if with_runs else []),
    )
    return "\n\n".join([summary(run), *(table(header, rows) for header, rows in tables if rows)])


def _share(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"
