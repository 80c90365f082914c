"""The outer loop."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from autoresearch.api.common import OnProgress, Warn, drive, ignore, log
from autoresearch.launch import controller as make_controller
from autoresearch.meta.onward import find_outer, prepare
from autoresearch.record.run import Record
from autoresearch.search.consent import Trust
from autoresearch.views import documents, gain
from autoresearch.views.documents import Document


def meta_init(
    folder: Path,
    *,
    tasks: Sequence[str] = (),
    left_out: Sequence[str] = (),
    agent: str | None = None,
    model: str | None = None,
) -> Document:
    """A task is a demo's name or an objective's path. Without `agent` and `model` the researcher is the tuner."""
    from autoresearch.meta.init import BATTERY, init

    battery, folder = init(folder, tasks, left_out, agent, model), folder.resolve()
    names = [{"name": task.label, "left_out": task.left_out} for task in battery.tasks]
    return {"repository": str(folder), "battery": str(folder / BATTERY), "tasks": names}


def meta_run(
    battery: Path,
    *,
    bounds: Mapping[str, float | None] = {},
    seeds: int | None = None,
    new: bool = False,
    trust: Trust = False,
    background: bool = False,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Document:
    """Go on with the repository's outer run, or start one. `bounds` are keys of [budget], and count from now."""
    folder, resuming = prepare(battery, bounds, seeds, new, warn, trust)
    drive(make_controller(folder, resuming, warn=warn, on_progress=on_progress), background)
    return meta_report(folder.id)


def meta_compare(
    step: int,
    run: str | None = None,
    *,
    pairs: int = 5,
    warn: Warn = log,
    on_progress: OnProgress = ignore,
) -> Document:
    """One step's researcher against the first, on fresh seeds. It decides nothing."""
    from autoresearch.meta.compare import compare

    folder = find_outer(run)
    with Record(folder) as record:
        documents.find_attempt(record.state, step)
        claims = compare(folder, step, pairs, warn, on_progress)
        whole, left_out = (each and gain.document(record.state, each) for each in claims)
    return {"run": folder.id, "attempt": step, "gain": whole, "left_out_gain": left_out}


def meta_report(run: str | None = None) -> Document:
    from autoresearch.meta import report

    return report.document(find_outer(run))
