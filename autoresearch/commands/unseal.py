"""`unseal`: measure a run's gain on the sealed split."""

import click

from autoresearch.commands import control
from autoresearch.record.run import Record
from autoresearch.search.unseal import unseal
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import listing
from autoresearch.util.units import show_score
from autoresearch.views import documents, gain, terminal
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields


@command("unseal", example="--baseline")
@options.run
@click.option(
    "--baseline", is_flag=True, expose_value=False, help="No effect: the baseline is always scored."
)
@click.option("--again", is_flag=True, help="Even if another run has opened the same data.")
@options.scheduler
@options.as_json
def cli(run: str | None, again: bool, scheduler: str | None, as_json: bool) -> None:
    """Measure the gain on the sealed split, and make that the run's result.

    This can be done once, so do it when the search is over.
    """
    folder = control.find_to_measure(run, scheduler)
    unseal(folder, again, output.warn)
    with Record(folder) as record:
        output.show(_document(record), as_json, _render)


def _document(record: Record) -> Document:
    state, attempt = record.state, record.state.unsealed
    assert attempt
    samples = documents.held_out_samples(record, attempt)
    scored = {each["attempt"]: each for each in samples if each["purpose"] == "sealed"}
    own = scored[attempt.number]
    return {
        "run": record.folder.id,
        "metric": state.config.evaluator.metric,
        **{key: own[key] for key in ("attempt", "score", "seed", "metrics", "cases", "feedback", "remade")},
        "dev_score": attempt.score,
        "baseline": scored[0]["score"],
        "gain": gain.of_run(record),
        "artifacts": attempt.with_artifacts.artifacts if attempt.with_artifacts else {},
        "held_out": documents.held_out(state),
    }


def _render(found: Document) -> str:
    artifacts = (
        "the stored ones were used, and the evaluator left them unchanged" if found["artifacts"] else None
    )
    if found["remade"]:
        artifacts = (
            f"the evaluator replaced {listing(found['remade'])}, so this is NOT the score of what ships"
        )
    where = "on the sealed split"
    if found["gain"] and found["gain"]["pairs"] > 1:
        where += ", in one evaluation of all of it"
    return fields(
        [
            ("Result", terminal.gain(found["gain"], False)),
            *terminal.about_gain(found["gain"]),
            ("Score", f"{found['metric']} is {show_score(found['score'])} {where}"),
            ("Attempt", f"{found['attempt']}, which scored {show_score(found['dev_score'])} on dev"),
            ("Baseline", f"{show_score(found['baseline'])} {where}"),
            ("Artifacts", artifacts),
            *terminal.held_out(found["held_out"], found["attempt"]),
        ]
    )
