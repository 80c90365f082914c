"""The output of `verify` and `report`."""

import shlex

from autoresearch.decision import protection
from autoresearch.record.run import Record
from autoresearch.util.text import counted, one_line
from autoresearch.util.units import show_bytes
from autoresearch.views import documents, gain, phrases
from autoresearch.views import steps as promotion_steps
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields

_UNSIGNED = (
    "A bundle is not signed, so someone could have made it up or cut it short. To rule that out, get the head "
    "(the hash of the last event) from its author separately, and add --head HASH."
)


def document(record: Record) -> Document:
    """What an intact bundle shows. Numbers are formatted here, while a malformed one is still caught."""
    state, start, ending = record.state, record.state.start, record.state.ending
    steps = documents.dated(promotion_steps.by_people(record))
    return {
        "goal": state.config.goal,
        "state": ending.state if ending else "not ended",
        "attempts": state.used,
        "commit": start.commit,
        "objective": {"digest": start.objective_digest},
        "evaluator": {"digest": state.config.evaluator_digest}
        | state.config.evaluator.model_dump(include={"name", "metric", "direction"}),
        "best": state.best and {"attempt": state.best.number, "tree": state.best.tree},
        "gain": gain.of_run(record),
        "result": phrases.result(record),
        "unconfirmed": documents.unconfirmed(state, state.best),
        "flagged": documents.flagged(state, state.best),
        "sandbox": protection.overall(state.confinements),
        "held_out": dict(start.held_out),
        "exposure": documents.exposure(state),
        "inner_runs": len(state.inner_runs),
        "approval": promotion_steps.approval(record),
        "promotion": [each | {"summary": phrases.promotion_step(each)} for each in steps],
    }


def _size(found: Document) -> str:
    return f"{counted(found['events'], 'event')} and {counted(found['trees'], 'version')} of the code"


def written(found: Document) -> str:
    return "\n\n".join(
        say(found) for key, say in (("output", _reported), ("bundle", _bundled)) if key in found
    )


def _reported(found: Document) -> str:
    size = show_bytes(found["output_bytes"])
    return f"Run {found['run']}: {found['result']}.\nWrote {found['output']} ({size})"


def _bundled(found: Document) -> str:
    return (
        f"Wrote {found['bundle']} ({show_bytes(found['bytes'])}): {_size(found)} of run {found['run']}.\n"
        f"Head: {found['head']}\n\n"
        "The head is the hash of the last event. Publish it separately from the file, "
        "so that anyone can check the file with\n"
        f"  autoresearch verify {shlex.quote(found['bundle'].rpartition('/')[2])} --head {found['head']}"
    )


def of_journal(found: Document) -> str:
    if not found["ok"]:
        return f"The journal is damaged: {found['problem']}."
    if not found["journal"]:
        return "This repository has no journal yet."
    return f"The journal in {found['journal']} is intact: {counted(found['events'], 'event')}.\nHead: {found['head']}"


def of_run(found: Document) -> str:
    if not found["ok"]:
        verdict = "does not verify" if found["published"] else "is damaged"
        return f"Run {found['run']} {verdict}: {found['problem']}."
    return f"Run {found['run']} is intact: {_size(found)}.\nHead: {found['head']}"


def of_bundle(found: Document) -> str:
    """Each value is cut to one line, so that a forged one cannot imitate another line."""
    if not found["ok"]:
        problem = one_line(found["problem"], 1000)
        return f"{found['bundle']} does not verify: {problem}. Ask its author for a new copy."
    shows = found["shows"]
    evaluator, best = shows["evaluator"], shows["best"]
    pairs = [
        ("Run", f"{found['run']}, {shows['state']} after {counted(shows['attempts'], 'attempt')}"),
        ("Goal", shows["goal"]),
        ("Start commit", shows["commit"]),
        ("Evaluator", f"{evaluator['name']}@{evaluator['digest']}"),
        ("Metric", f"{evaluator['direction']} {evaluator['metric']}"),
        ("Best", best and f"attempt {best['attempt']}, git tree {best['tree']}"),
        ("Result", shows["result"]),
        *phrases.about_gain(shows["gain"]),
        ("Caution", phrases.unconfirmed(shows["unconfirmed"])),
        *(("Flagged", f"attempt {each['attempt']}: {each['reason']}") for each in shows["flagged"]),
        ("Sandbox", shows["sandbox"]),
        *(("Held-out data", f"{split}, {digest}") for split, digest in shows["held_out"].items()),
        ("Warning", shows["exposure"]),
        ("Inner runs", shows["inner_runs"]),
        *(("Review", f"attempt {step['attempt']} {step['summary']}") for step in shows["promotion"]),
        ("Review", None if shows["promotion"] else "nothing was approved or exported"),
        ("Head", found["head"]),
    ]
    lines = fields((label, one_line(str(value), 300)) for label, value in pairs if value)
    trust = "The head matches the one that you gave." if found["published"] else _UNSIGNED
    return f"{found['bundle']} is intact: {_size(found)}.\n\n{lines}\n\n{trust}"
