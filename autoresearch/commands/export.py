"""`export`: take a run's result to a branch, the checkout, a patch or a folder."""

import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from autoresearch.commands.common import StrPath, log, open_record
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.promotion import approval
from autoresearch.promotion.export import Exporter, choose, smallest
from autoresearch.record.run import Record
from autoresearch.search import requests
from autoresearch.search.person import person
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.units import show_score
from autoresearch.views import documents, gain, phrases, results

_EXPORTED = {
    "branch": "to the branch {0}.\nTo make it the new baseline: git merge {0}",
    "apply": "onto the checkout, as commits.\nA new run starts from there.",
    "patch": "to {0}.\nTo apply it, from the repository's root: git apply {0}",
    "dir": "to the folder {0}.",
    "artifacts": "as its artifacts, from the evaluation with seed {1}, to {0}.",
}


class ChosenTree:
    """The tree that `export` or `approve` acts on, with its score and gain."""

    def __init__(self, record: Record, number: int | None, ablated: bool, warn: Warn) -> None:
        if ablated and number is not None:
            raise InputError("--ablated is a tree of its own. Leave out --attempt.")
        state = self._state = record.state
        self.attempt = choose(record, None if number is None else documents.find_attempt(state, number), warn)
        self.ablation = smallest(record, warn) if ablated else None
        self.tree = self.ablation.tree if self.ablation else str(self.attempt.tree)
        self.gain = self._run_gain = gain.of_run(record)
        self.score, self.unconfirmed = self.attempt.score, documents.unconfirmed(state, self.attempt)
        if self.ablation and self.tree != self.attempt.tree:
            self.gain = gain.of_ablation(state, self.ablation)
            self.score = self.gain["best"] if self.gain else state.attempts[0].score

    @property
    def why_unproven(self) -> str | None:
        own = self.gain if self.gain and self.gain["attempt"] == self.attempt.number else None
        # A smaller tree is measured on dev alone, which cannot overrule the best's result on held-out data.
        if own and own["proven"] and self._run_gain and self._run_gain["split"] != "dev":
            own = self._run_gain
        if own and own["remedy"]:
            return f"{phrases.gain(own, False)}, but {own['why_unproven']}. To prove it, {own['remedy']}"
        return None if own and own["proven"] else phrases.gain(own, False)

    def warn_of_doubts(self, warn: Warn) -> None:
        if self.why_unproven:
            warn(f"{self.why_unproven}.")
        if self.unconfirmed:
            warn(f"{phrases.unconfirmed(self.unconfirmed).capitalize()}.")
        if flagged := documents.flagged(self._state, self.attempt):
            warn(f"The verifier flagged {phrases.flags(flagged)}.")


def export(
    run: str | None = None,
    *,
    attempt: int | None = None,
    branch: str | None = None,
    apply: bool = False,
    patch: StrPath | None = None,
    folder: StrPath | None = None,
    artifacts: StrPath | None = None,
    if_proven: bool = False,
    ablated: bool = False,
    override: str | None = None,
    warn: Warn = log,
) -> results.Export:
    """By default as a new branch. `override` is the reason to export an attempt that a gate stopped."""
    if sum((branch is not None, apply, patch is not None, folder is not None)) > 1:
        raise InputError("Choose one of --branch, --apply, --patch and --dir.")
    if ablated and artifacts:
        raise InputError("--ablated is a tree of its own, without artifacts. Leave out --artifacts.")
    owner = person("export a result")
    with open_record(run, warn) as record:
        chosen = ChosenTree(record, attempt, ablated, warn)
        if if_proven and chosen.why_unproven:
            raise Declined(
                f"{chosen.why_unproven}. Leave out --if-proven to export attempt {chosen.attempt.number} anyway."
            )
        approval.admit(record, chosen.attempt, chosen.tree, override, owner, warn)
        chosen.warn_of_doubts(warn)
        export = Exporter(record, chosen.attempt, owner, warn, chosen.ablation)
        sample = export.check_artifacts(Path(artifacts)) if artifacts else None
        done = []
        # First, since the artifacts may go inside it.
        if folder is not None:
            done.append(export.to_folder(Path(folder)))
        with (
            export.artifacts_to(Path(artifacts), sample)
            if artifacts and sample
            else nullcontext() as artifacts_event
        ):
            if apply:
                done.append(export.to_checkout())
            elif patch is not None:
                done.append(export.to_patch(Path(patch)))
            elif branch is not None or not (done or artifacts_event):
                done.append(export.to_branch(branch))
        if artifacts_event:
            done.append(artifacts_event)
    for event in done:
        try:
            if record.damage:
                raise Declined("The record is damaged.")
            requests.report(record.folder, event, warn)
        except (Declined, OSError) as error:
            warn(f"The export is done, but the run's record does not show it. {error}")
    document = {"run": record.folder.id, "score": chosen.score, "gain": chosen.gain, **vars(done[0])}
    document |= {"unconfirmed": chosen.unconfirmed} | {event.form: event.target for event in done}
    return results.Export(document | ({"seed": sample.seed, "score": sample.score} if sample else {}))


ablated_option = click.option("--ablated", is_flag=True, help="The smallest tree that `ablate` found.")


@command("export", example="--if-proven --branch faster")
@options.run
@options.attempt_option("This attempt, instead of the best.")
@click.option("--branch", metavar="NAME", help="As a new branch. Default: autoresearch/RUN-ATTEMPT")
@click.option("--apply", is_flag=True, help="As commits on the checkout's own branch.")
@click.option("--patch", type=options.PATH, metavar="FILE", help="As one patch against the start commit.")
@click.option(
    "--dir", "folder", type=options.PATH, metavar="DIR", help="As a new folder with the whole tree."
)
@click.option(
    "--artifacts", type=options.PATH, metavar="DIR", help="Its artifacts, alone or with one of the above."
)
@ablated_option
@click.option("--if-proven", is_flag=True, help="Decline unless the gain is proven.")
@click.option(
    "--override",
    metavar="REASON",
    help="Even if it was refused, rolled back or failed its holdout. This is recorded.",
)
@options.as_json
def cli(as_json: bool, **arguments: Any) -> None:
    """Export the best tree, by default as a branch with one commit for each kept attempt."""
    done = export(**arguments, warn=output.warn)
    which = f"{done.attempt}, ablated" if arguments["ablated"] else done.attempt
    what = f"Exported attempt {which} (score {show_score(done.score)})"
    lines = [
        f"{what} {how.format(shlex.quote(done[form]), done.get('seed'))}"
        for form, how in _EXPORTED.items()
        if form in done
    ]
    if done.gain and done.gain.proven and done.gain.attempt == done.attempt:
        lines.insert(0, f"Result: {phrases.gain(done.gain, False)}.")
    output.show(done, as_json, "\n".join(lines))
