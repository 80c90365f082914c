"""Taking a result to the user's branch, and back."""

from contextlib import nullcontext
from pathlib import Path

from autoresearch.api import results
from autoresearch.api.common import Place, Warn, log, open_record
from autoresearch.errors import Declined, InputError
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Ablated
from autoresearch.record.run import Record
from autoresearch.search import runs as finder
from autoresearch.views import documents, gain, terminal
from autoresearch.views.documents import Document


class _Offer:
    """The tree that `approve` and `export` are about, and what is known of it."""

    def __init__(self, record: Record, attempt: int | None, ablated: bool, warn: Warn) -> None:
        from autoresearch.promotion.export import choose, smallest

        if ablated and attempt is not None:
            raise InputError("--ablated is a tree of its own. Leave out --attempt.")
        state = self._state = record.state
        self.attempt: Attempt = choose(
            record, None if attempt is None else documents.find_attempt(state, attempt), warn
        )
        self.ablation: Ablated | None = smallest(record, warn) if ablated else None
        self.tree = self.ablation.tree if self.ablation else str(self.attempt.tree)
        self.gain = self._headline = gain.of_run(record)
        self.score, self.unconfirmed = self.attempt.score, documents.unconfirmed(state, self.attempt)
        if self.ablation and self.tree != self.attempt.tree:
            self.gain = gain.of_ablation(state, self.ablation)
            self.score = self.gain["best"] if self.gain else state.attempts[0].score

    @property
    def doubt(self) -> str | None:
        """Why its gain is not proven."""
        own = self.gain if self.gain and self.gain["attempt"] == self.attempt.number else None
        # A smaller tree is measured on dev alone, and cannot undo what held-out data said of the best.
        if own and own["proven"] and self._headline and self._headline["split"] != "dev":
            own = self._headline
        if own and own["remedy"]:
            return f"{terminal.gain(own, False)}, but {own['why_unproven']}. To prove it, {own['remedy']}"
        return None if own and own["proven"] else terminal.gain(own, False)

    def caution(self, warn: Warn) -> None:
        if self.doubt:
            warn(f"{self.doubt}.")
        if self.unconfirmed:
            warn(f"{terminal.unconfirmed(self.unconfirmed).capitalize()}.")
        if flagged := documents.flagged(self._state, self.attempt):
            warn(f"The verifier flagged {terminal.flags(flagged)}.")


def approve(
    run: str | None = None,
    *,
    attempt: int | None = None,
    ablated: bool = False,
    deny: bool = False,
    head: str | None = None,
    comment: str | None = None,
    warn: Warn = log,
) -> Document:
    """`head` is the chain's, from the status or report that the person read. Newer evidence then declines."""
    from autoresearch.promotion import approval

    with open_record(finder.find(run).id, warn) as record:
        offer = _Offer(record, attempt, ablated, warn)
        event = approval.approve(record, offer.attempt, offer.tree, not deny, head, comment)
        if not deny:
            offer.caution(warn)
        return {"run": record.folder.id, "score": offer.score, "gain": offer.gain, **vars(event)}


def export(
    run: str | None = None,
    *,
    attempt: int | None = None,
    branch: str | None = None,
    apply: bool = False,
    patch: Place | None = None,
    folder: Place | None = None,
    artifacts: Place | None = None,
    if_proven: bool = False,
    ablated: bool = False,
    override: str | None = None,
    warn: Warn = log,
) -> results.Export:
    """By default as a new branch. `override` is the reason to export an attempt that a gate stopped."""
    from autoresearch.promotion import approval
    from autoresearch.promotion.export import Export
    from autoresearch.search import requests
    from autoresearch.search.person import person

    if sum((branch is not None, apply, patch is not None, folder is not None)) > 1:
        raise InputError("Choose one of --branch, --apply, --patch and --dir.")
    if ablated and artifacts:
        raise InputError("--ablated is a tree of its own, without artifacts. Leave out --artifacts.")
    owner = person("export a result")
    with open_record(run, warn) as record:
        offer = _Offer(record, attempt, ablated, warn)
        if if_proven and offer.doubt:
            raise Declined(
                f"{offer.doubt}. Leave out --if-proven to export attempt {offer.attempt.number} all the same."
            )
        approval.admit(record, offer.attempt, offer.tree, override, owner, warn)
        offer.caution(warn)
        export = Export(record, offer.attempt, owner, warn, offer.ablation)
        sample = export.check_artifacts(Path(artifacts)) if artifacts else None
        done = []
        # First, since the artifacts may go inside it.
        if folder is not None:
            done.append(export.to_folder(Path(folder)))
        with (
            export.artifacts_to(Path(artifacts), sample) if artifacts and sample else nullcontext() as beside
        ):
            if apply:
                done.append(export.to_checkout())
            elif patch is not None:
                done.append(export.to_patch(Path(patch)))
            elif branch is not None or not (done or beside):
                done.append(export.to_branch(branch))
        done += [beside] if beside else []
    for event in done:
        try:
            if record.damage:
                raise Declined("The record is damaged.")
            requests.report(record.folder, event, warn)
        except (Declined, OSError) as error:
            warn(f"The export is done, but the run's record does not show it. {error}")
    document = {"run": record.folder.id, "score": offer.score, "gain": offer.gain, **vars(done[0])}
    document |= {"unconfirmed": offer.unconfirmed} | {event.form: event.target for event in done}
    return results.Export(document | ({"seed": sample.seed, "score": sample.score} if sample else {}))


def measure(
    revision: str | None = None,
    run: str | None = None,
    *,
    attempt: int | None = None,
    held_out: bool = True,
    scheduler: str | None = None,
    warn: Warn = log,
) -> Document:
    """`revision`, or HEAD, which must hold one of the run's exports, against the run's start commit.

    With `held_out` the gain is measured on the holdout, if the evaluator has one.
    """
    from autoresearch.promotion.measure import measure

    with open_record(finder.find(run).id, warn) as record:
        event, detail = measure(record, revision, attempt, held_out, scheduler, warn, documents.comparison)
        reported = gain.of_run(record)
        return vars(event) | {
            "run": record.folder.id,
            "metric": record.state.config.evaluator.metric,
            "detail": detail,
            "reported": reported if reported and reported["attempt"] == event.attempt else None,
        }


def rollback(
    run: str | None = None, *, attempt: int | None = None, reason: str | None = None, warn: Warn = log
) -> Document:
    from autoresearch.promotion.rollback import rollback

    with open_record(finder.find(run).id, warn) as record:
        event, paths = rollback(record, attempt, reason, warn)
        return {"run": record.folder.id, "paths": paths, **vars(event)}
