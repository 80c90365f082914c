"""Score what was really applied, today, against the run's baseline."""

from collections.abc import Callable
from typing import Any

from autoresearch import launch
from autoresearch.decision import samples
from autoresearch.errors import InputError, Warn
from autoresearch.evaluation.registry import Registration
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.promotion import applied
from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.search import compare, requests
from autoresearch.search.person import person
from autoresearch.util.text import listing


def measure(
    record: Record,
    revision: str | None,
    attempt: int | None,
    held_out: bool,
    scheduler: str | None,
    warn: Warn,
    describe: Callable[[Record], dict[str, Any]],
) -> tuple[events.AppliedMeasured, str]:
    """Returns the event and its detail. Both commits are measured again, since the machine and the links move on."""
    state, owner = record.state, person("measure an export")
    if state.start.battery:
        raise InputError("An outer run is measured again with `autoresearch meta compare`.")
    candidates = applied.traces(record, attempt)
    repository = candidates[0].repository
    commit = repository.require_commit(revision or "HEAD")
    trace = applied.find(candidates, commit, revision or "HEAD")
    others = trace.others(commit)
    if not revision and (dirty := repository.uncommitted()):
        warn(f"The last commit is measured, without your uncommitted changes to {listing(dirty)}.")
    trace.notice(commit, owner, warn)
    # Seeds that neither the search nor an earlier `measure` has seen.
    seed = samples.seed(state, "applied", len(state.promotions))
    evaluator = Registration(**state.start.evaluator)
    backend = launch.choose_backend(scheduler, state.scheduler, evaluator, repository)
    with scratch_folder() as path:
        folder = RunFolder(path)
        compare.compare(
            repository,
            state.start.commit,
            commit,
            evaluator,
            state.config.selection,
            seed,
            folder,
            backend,
            warn,
            held_out=held_out,
            reserve=state.start.reserved,
        )
        with Record(folder) as pairs:
            old, new = pairs.state.attempts
            detail = (pairs.text(new, "detail") or "").replace("attempt 0", "the baseline")
            taken = [
                {"side": side} | {key: getattr(each, key) for key in ("purpose", "seed", "score", "reason")}
                for side, measured in (("baseline", old), ("applied", new))
                for each in measured.samples
            ]
            found = describe(pairs)
            verdict, figures = found["verdict"], found["gain"]
            for each in filter(None, (figures, figures and figures["dev"])):
                each["attempt"] = trace.export.attempt
    event = events.AppliedMeasured(
        trace.export.attempt, trace.seq, commit, owner, verdict, figures, taken, others
    )
    requests.report(record.folder, event, warn, detail=detail)
    return event, detail
