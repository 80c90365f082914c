"""`unseal`: measure a run's gain on the sealed split."""

import click

from autoresearch import launch
from autoresearch.commands import control
from autoresearch.decision import final_gain
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.home import RunFolder
from autoresearch.record import events, ledger
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.search.controller import between_searches
from autoresearch.search.measure import Measurer, open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import listing
from autoresearch.util.units import show_score
from autoresearch.views import documents, gain, phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields


@command("unseal", example="--run 3f")
@options.run
@click.option(
    "--baseline", is_flag=True, expose_value=False, help="Score the baseline too, which is the default."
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
            ("Result", phrases.gain(found["gain"], False)),
            *phrases.about_gain(found["gain"]),
            ("Score", f"{found['metric']} is {show_score(found['score'])} {where}"),
            ("Attempt", f"{found['attempt']}, which scored {show_score(found['dev_score'])} on dev"),
            ("Baseline", f"{show_score(found['baseline'])} {where}"),
            ("Artifacts", artifacts),
            *phrases.held_out(found["held_out"], found["attempt"]),
        ]
    )


def unseal(folder: RunFolder, again: bool, warn: Warn) -> None:
    """An opening that was cut short goes on, and one that gave no score does not count."""
    with between_searches(folder) as (tracker, checkout):
        state, chosen = tracker.state, _choose(tracker, again)
        with open_measurer(tracker, checkout, launch.backend_of(state), Monitor(tracker, warn)) as measurer:
            measurer.sandboxes.record(tracker)
            if state.unsealed is not chosen:
                tracker.append(events.Unsealed(chosen.number))
            for attempt in (state.attempts[0], chosen):
                _score(tracker, measurer, attempt, chosen)
            if chosen.number:
                tracker.append(measurer.measure_until(lambda: final_gain.on_sealed(state, chosen, tracker)))


def _choose(tracker: Tracker, again: bool) -> Attempt:
    state = tracker.state
    if state.start.battery:
        raise InputError(
            "An outer run has no sealed data. `autoresearch meta report` shows the tasks left out."
        )
    if "sealed" not in state.start.held_out:
        raise InputError(
            "The run's evaluator has no sealed split. Add `sealed` or `sealed_fraction` under its [splits], "
            "register it again, and start a new run."
        )
    if state.best is None:
        raise Declined("The run has not measured its baseline, so there is nothing to score.")
    unfinished = state.unsealed is state.best and state.best.number and "sealed" not in state.held_out_gains
    if state.unsealed and _scored(tracker, state.unsealed, state.unsealed) and not unfinished:
        number = state.unsealed.number
        raise Declined(
            f"The sealed split is scored once, and that was done for attempt {number}. "
            f"`autoresearch show {number} --held-out` has the result."
        )
    others = sorted(set(ledger.querying_runs(state.start.held_out["sealed"])) - {state.start.run})
    if others and not again and not state.unsealed:
        raise Declined(
            f"This data was already opened by run {listing(others)}, so a choice between the results would "
            "flatter the winner. Register new sealed data, or add --again to score it all the same."
        )
    return state.best


def _scored(tracker: Tracker, attempt: Attempt, about: Attempt) -> bool:
    return any(
        tracker.held_out(each)["score"] is not None for each in attempt.held_out_for("sealed", about.number)
    )


def _score(tracker: Tracker, measurer: Measurer, attempt: Attempt, about: Attempt) -> None:
    if _scored(tracker, attempt, about):
        return
    assert about.sample
    # On the seed that made the artifacts, an evaluator that trains again makes the model that ships.
    sample = measurer.measure_held_out(attempt, about, "sealed", about.sample.seed)
    if (result := tracker.held_out(sample))["score"] is None:
        raise Declined(
            f"Attempt {attempt.number} could not be measured on the sealed split ({result['reason']}). Look with "
            f"`autoresearch logs {about.number} --held-out`. No score was given, so `unseal` may be tried again."
        )
