"""Judging a result, and tidying up."""

from pathlib import Path

from autoresearch.api.common import Warn, ignore, log, to_measure
from autoresearch.errors import Declined, InputError
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.record.run import Record
from autoresearch.search import runs as finder
from autoresearch.search.consent import Trust
from autoresearch.views import documents
from autoresearch.views.documents import Document


def compare(
    old: str,
    new: str | None = None,
    *,
    objective: Path,
    evaluator: str | None = None,
    held_out: bool = False,
    scheduler: str | None = None,
    trust: Trust = False,
    warn: Warn = log,
) -> Document:
    """`new`, or the working tree, against `old`. With `evaluator`, no objective file is read."""
    from autoresearch.commands.compare import compare

    with scratch_folder() as path:
        compare(old, new, objective, evaluator, RunFolder(path), warn, scheduler, held_out, trust)
        with Record(RunFolder(path)) as record:
            return {"old": old, "new": new} | documents.comparison(record)


def unseal(
    run: str | None = None,
    *,
    again: bool = False,
    scheduler: str | None = None,
    warn: Warn = log,
) -> Document:
    """`again` allows data that another run has opened."""
    from autoresearch.commands.unseal import unseal

    folder = to_measure(run, scheduler)
    unseal(folder, again, warn)
    with Record(folder) as record:
        return documents.unsealing(record)


def ablate(
    run: str | None = None,
    *,
    pairs: int | None = None,
    tolerance: str = "20%",
    scheduler: str | None = None,
    on_step: Warn = ignore,
) -> Document:
    """`tolerance` is the loss that must be ruled out before a change is dropped: a share of the gain, or a number."""
    from autoresearch.commands.ablate import ablate
    from autoresearch.util.units import Margin
    from autoresearch.views import ablation

    try:
        margin = Margin.parse(tolerance)
    except ValueError as error:
        raise InputError(f"--tolerance: {error}.") from None
    folder = to_measure(run, scheduler)
    ablate(folder, pairs, margin, on_step)
    with Record(folder) as record:
        return ablation.document(record)


def gc(
    run: str | None = None, *, everywhere: bool = False, prune: bool = False, warn: Warn = log
) -> Document:
    """Collect one run, or with `everywhere` every run on this host that is not live, and a worker's cache."""
    from autoresearch.cluster import depot
    from autoresearch.commands import gc

    if run and everywhere:
        raise InputError("Choose one of --run and --all.")
    freed, collected = gc.sweep_drafts(), []
    freed += depot.clear() if everywhere else 0
    for folder in finder.everywhere() if everywhere else [finder.find(run)]:
        try:
            freed += gc.collect(folder, prune)
            collected.append(folder.id)
        except Declined as declined:
            if not everywhere:
                raise
            warn(f"Left out: {declined}")
    return {"runs": collected, "freed": freed, "pruned": prune}
