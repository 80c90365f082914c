"""The phrases that several views share."""

from collections.abc import Iterator

from autoresearch.record.run import Record
from autoresearch.util.text import counted, listing, one_line
from autoresearch.util.units import show_score
from autoresearch.views.documents import Document
from autoresearch.views.gain import of_run

_TALLY = {"wins": "better", "losses": "worse", "ties": "the same"}
_WHERE = {
    "holdout": " on the holdout",
    "sealed": " on the sealed split",
    "left_out": " on the tasks left out",
}
_SCOPES = {"searched": " on the searched inputs", "exact": " on the exact inputs"}


def headline(run: Document) -> str:
    return gain(run["gain"], run["state"] != "finished")


def gain(found: Document | None, pending: bool) -> str:
    if found is None:
        return "no proven gain" + (
            " yet: it is measured when the run finishes" if pending else ": none was measured"
        )
    if not found["attempt"]:
        return "no proven gain: no attempt was kept"
    where = _WHERE.get(found["split"], "")
    if not found["pairs"]:
        return f"no proven gain: there is no score of both trees{where}"
    if found["failures"]:
        failed = counted(found["failures"], "final evaluation")
        return f"no proven gain: it failed {failed}; the rest gave {figures(found)}"
    return (
        f"a gain of {figures(found)}"
        if found["proven"]
        else f"no proven gain: the estimate is {figures(found)}"
    )


def figures(found: Document) -> str:
    """An interval of no width is never printed."""
    share = f" ({found['estimate'] / abs(found['baseline']):.1%})" if found["baseline"] else ""
    where = _WHERE.get(found["split"]) or _SCOPES.get(found["scope"], "")
    if found["low"] == found["high"]:
        return f"{found['estimate']:.4g}{share}{where}"
    interval = f"with a 95% interval of {found['low']:.4g} to {found['high']:.4g}"
    return f"{found['estimate']:.4g}{share}{where}, {interval}"


def result(record: Record) -> str:
    """The `headline`, from the record alone."""
    ending = record.state.ending
    return gain(of_run(record), not ending or ending.state != "finished")


def minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def cause(detail: str | None) -> str:
    """A failure's detail, without what the job printed."""
    return (detail or "").split(" Its last lines:")[0]


def about_gain(found: Document | None) -> list[tuple[str, object]]:
    if not found or not found["pairs"]:
        return []
    dev = found["dev"]
    fixed = "The seed made no difference that could be seen, so luck with a fixed seed is not covered."
    return [
        ("Scope", f"{found['scope']}: {found['rests_on']}"),
        ("Measured", None if found["best"] is None else _scores(found)),
        ("Cases", tally(found["cases"])),
        ("Why not", found["why_unproven"]),
        ("To prove", found["remedy"]),
        ("Seed", fixed if found["scope"] == "repeats" and not found["seed_matters"] else None),
        ("On dev", dev and f"a gain of {figures(dev)}, {_scores(dev)}"),
    ]


def _scores(found: Document) -> str:
    return f"from {show_score(found['baseline'])} to {show_score(found['best'])}"


def unconfirmed(numbers: list[int]) -> str:
    if not numbers:
        return ""
    named = f"attempts {listing(map(str, numbers))} are" if numbers[1:] else f"attempt {numbers[0]} is"
    return f"{named} unconfirmed: kept without the full test against the noise, and so perhaps by luck"


def tally(cases: dict[str, int]) -> str:
    return ", ".join(f"{cases[name]} {word}" for name, word in _TALLY.items() if name in cases)


def plan(made: Document, rule: str) -> str:
    if made["attempts"] is None:
        return "The first measurements will show how many attempts to expect."
    roughly = {"attempts": "", "evaluations": "at most ", "both": "about "}[made["basis"]]
    expected = f"Expect {roughly}{counted(made['attempts'], 'attempt')}"
    if rule == "greedy":
        return f"{expected}. Their keeps are unconfirmed: the greedy rule ignores the noise."
    if made["thrifty"]:
        return (
            f"{expected}. The budget buys only {counted(made['evaluations'], 'evaluation')}, so some keeps "
            "will be luck, and each that was not confirmed is marked; "
            + (
                "the whole gain is still tested at the end."
                if made["final_pairs"]
                else "no gain will be measured."
            )
        )
    return f"{expected}, with up to {made['max_pairs']} pairs to confirm a promising one."


def promotion_step(step: Document) -> str:
    about = [
        step.get("void") and "since void",
        step.get("verdict", "").replace("_", " "),
        "on the searched inputs, so not proven" if step.get("scope") == "searched" else "",
        listing(step.get("gates", ())),
        step["step"] == "exported" and f"{step['form']} {step['target']}",
        step.get("commit", "")[:12],
        one_line(step["comment"] or ""),
    ]
    owner = f" by {step['owner'].partition('@sha256')[0]}" if step["owner"] else ""
    said = "; ".join(filter(None, about))
    return f"{step['step'].replace('_', ' ')}{owner}, {minute(step['time'])}" + f": {said}" * bool(said)


def adjusted(given: Document) -> str | None:
    if not given:
        return None
    options = [f"--{name} {each}" for name in ("mutable", "protected") for each in given[name]]
    options += [f"--max-edits {given['max_edits']}"] * bool(given["max_edits"])
    return f"{given['owner']} set {' '.join(options)}"


def flags(flagged: list[Document]) -> str:
    named = listing(f"attempt {each['attempt']} ({each['reason']})" for each in flagged)
    return named and f"{named}: read the evidence with `show N` before you trust the gain"


def held_out(found: Document | None, best: int | None) -> Iterator[tuple[str, object]]:
    if not found:
        return
    if holdout := found.get("holdout"):
        asked = (
            f"asked {counted(holdout['in_this_run'], 'time')} in this run, {holdout['queries']} in all runs"
        )
        use = f"gates each keep ({holdout['gate']})" if holdout["gate"] else "scores only the winner"
        yield "Holdout", f"{use}; {asked}"
    if sealed := found.get("sealed"):
        elsewhere = sealed["queries"] - sealed["in_this_run"]
        said = (
            "not opened in this run"
            if sealed["attempt"] is None
            else f"opened for attempt {sealed['attempt']}"
        )
        said += ", which is no longer the best" * (sealed["attempt"] not in (None, best))
        yield "Sealed", said + f"; asked {counted(elsewhere, 'time')} in other runs" * bool(elsewhere)
    yield "Warning", found["exposure"]
