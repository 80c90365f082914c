"""Text that several commands and features share: a gain, a verdict, and the status of a run."""

from collections.abc import Callable, Iterable, Iterator

from autoresearch.record import lock
from autoresearch.record.run import Record
from autoresearch.util.text import counted, listing, one_line
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views import proposers
from autoresearch.views.documents import Document
from autoresearch.views.gain import of_run
from autoresearch.views.layout import fields

_TALLY = {"wins": "better", "losses": "worse", "ties": "the same"}
_WHERE = {
    "holdout": " on the holdout",
    "sealed": " on the sealed split",
    "left_out": " on the tasks left out",
}
_SCOPES = {"searched": " on the searched inputs", "exact": " on the exact inputs"}
_ENDINGS = {
    "attempts": "it used all its attempts",
    "time": "it used all its time",
    "cost": "it used all its money",
    "tokens": "it used all its tokens",
    "plateau": "it reached a plateau",
    "target": "it reached its target",
    "exhausted": "the tuner found no untried point",
    "stop": "on request",
    "request": "on request",
    "submit": "after a submission",
    "manual": "it waits for `submit`",
    "signal": "by a signal",
}


def headline(run: Document) -> str:
    return gain(run["gain"], run["state"] != "finished")


def gain(found: Document | None, pending: bool) -> str:
    if found is None and pending:
        return "no proven gain yet: it is measured when the run finishes"
    if found is None:
        return "no proven gain: none was measured"
    if not found["attempt"]:
        return "no proven gain: no attempt was kept"
    where = _WHERE.get(found["split"], "")
    if not found["pairs"]:
        return f"no proven gain: there is no score of both trees{where}"
    if found["failures"]:
        failed = counted(found["failures"], "final evaluation")
        return f"no proven gain: it failed {failed}; the rest gave {figures(found)}"
    lead = "a gain of" if found["proven"] else "no proven gain: the estimate is"
    return f"{lead} {figures(found)}"


def figures(found: Document) -> str:
    """The estimate, where it was measured, and its interval unless that has no width."""
    share = f" ({found['estimate'] / abs(found['baseline']):.1%})" if found["baseline"] else ""
    where = _WHERE.get(found["split"]) or _SCOPES.get(found["scope"], "")
    if found["low"] == found["high"]:
        return f"{show_score(found['estimate'], 4)}{share}{where}"
    interval = f"with a 95% interval of {show_score(found['low'], 4)} to {show_score(found['high'], 4)}"
    return f"{show_score(found['estimate'], 4)}{share}{where}, {interval}"


def result(record: Record) -> str:
    """The `headline`, from the record alone."""
    ending = record.state.ending
    return gain(of_run(record), not ending or ending.state != "finished")


def minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def cause(detail: str | None) -> str:
    """A failure's detail, without what the job printed. Records store the two as one note."""
    return (detail or "").split(" Its last lines:")[0]


def about_gain(found: Document | None) -> list[tuple[str, object]]:
    if not found or not found["pairs"]:
        return []
    dev = found["dev"]
    fixed = "The seed had no visible effect. If the code has a fixed seed, the interval leaves that luck out."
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
        end = (
            "the whole gain is still tested at the end" if made["final_pairs"] else "no gain will be measured"
        )
        return (
            f"{expected}. The budget buys only {counted(made['evaluations'], 'evaluation')}, so some keeps "
            f"will be luck, and each that was not confirmed is marked; {end}."
        )
    more = "" if made["settled"] else ", or more if evaluations turn out to be cheap"
    return f"{expected}, with up to {made['max_pairs']} pairs to confirm a promising one{more}."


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
    title = f"{step['step'].replace('_', ' ')}{owner}, {minute(step['time'])}"
    details = "; ".join(filter(None, about))
    return f"{title}: {details}" if details else title


def adjusted(given: Document) -> str | None:
    if not given:
        return None
    options = [f"--{name} {each}" for name in ("mutable", "protected") for each in given[name]]
    if given["max_edits"]:
        options.append(f"--max-edits {given['max_edits']}")
    return f"{given['owner']} set {' '.join(options)}"


def flags(flagged: list[Document]) -> str:
    named = listing(f"attempt {each['attempt']} ({each['reason']})" for each in flagged)
    return named and f"{named}: read the evidence with `show N` before you trust the gain"


def comparison(verdict: str) -> str:
    """The words between the two things that were compared."""
    words = {"better": "better than", "worse": "worse than", "not_better": "not shown to be better than"}
    return words.get(verdict, "not measurable against")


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
        opened = sealed["attempt"]
        text = "not opened in this run" if opened is None else f"opened for attempt {opened}"
        if opened not in (None, best):
            text += ", which is no longer the best"
        if elsewhere := sealed["queries"] - sealed["in_this_run"]:
            text += f"; asked {counted(elsewhere, 'time')} in other runs"
        yield "Sealed", text
    yield "Warning", found["exposure"]


def verdict(attempt: Document) -> str:
    marks = [
        "unconfirmed" if attempt.get("confirmed") is False else "",
        {"tie_break": "on the tie-break", "constraints": "meets the constraints"}.get(
            attempt.get("won_on") or ""
        ),
        attempt["flags"] and f"flagged: {', '.join(attempt['flags'])}",
    ]
    why = attempt["reason"] or "; ".join(filter(None, marks))
    if attempt.get("kept_with") is not None:
        why += f"; kept with {attempt['kept_with']}"
    return f"{attempt['verdict'] or 'in flight'}" + (f" ({why})" if why else "")


def gist(attempt: Document) -> str:
    """An attempt in one line: why it failed, or else what it tried."""
    if attempt["verdict"] in ("failed", "refused"):
        why, _, printed = (attempt["detail"] or "").partition(" Its last lines:")
        last = printed.rpartition("\n")[2] if attempt["reason"] == "crash" else ""
        return one_line(f"{why} {last}".strip(), 100)
    idea = attempt["hypothesis"] or listing(attempt["paths"])
    if attempt["reason"] == "behind" and attempt["detail"]:
        idea = f"{attempt['detail'].partition('. ')[0]}: {idea}"
    return one_line(f"submitted: {idea}" if attempt["submitted"] else idea, 100)


def merge(onto: int, merged: bool, conflicts: list[str]) -> str:
    if conflicts:
        return f"conflicts with attempt {onto} in {listing(conflicts)}, so it is compared with that unmerged"
    return f"{'merged onto' if merged else 'compared with'} attempt {onto}, the new best"


def reopened(together: list[int]) -> str:
    others = f", together with {'attempts' if together[1:] else 'attempt'} {listing(map(str, together))}"
    return f"is judged again: more pairs have shown it to gain{others if together else ''}"


def flaky(tests: list[str]) -> str:
    return f"{listing(tests)} both passed and failed on the same files" if tests else ""


def readiness(checked: Document, next_step: str) -> str:
    warned = {each["topic"] for each in checked["findings"] if each["level"] == "warning"}
    if not checked["ok"]:
        return "Fix the problems, then check again."
    if {"seed", "proof"} <= warned:
        return "Change the hard-coded seed, commit that, and check again. Until then no gain can be proven."
    if "proof" in warned:
        return f"Ready to search, but not to prove a gain: see above. {next_step}"
    if "smallest_gain" in warned:
        return f"Ready, but the timing is too noisy for gains of a few percent: see above. {next_step}"
    return f"Ready. {next_step}"


def ending(run: Document) -> str | None:
    """Why the run ended."""
    return _ENDINGS.get(run["reason"], run["reason"])


def status(run: Document, more: Iterable[tuple[str, object]] = ()) -> str:
    return fields(facts(run, more))


def facts(run: Document, more: Iterable[tuple[str, object]] = ()) -> list[tuple[str, object]]:
    """The labelled lines of `status`. The report looks them up by their labels."""
    state, budget, best = run["state"], run["budget"], run["best"]
    controller = lock.describe(run["pid"], run["host"])
    why = {"running": controller, "interrupted": "its controller died"}.get(state, ending(run))
    counts = ", ".join(f"{count} {verdict}" for verdict, count in run["verdicts"].items() if count)
    best_text = "no attempt has beaten the baseline" if best["attempt"] == 0 else None
    if best["attempt"]:
        best_text = f"{show_score(best['score'])}, attempt {best['attempt']}"
        if best["attempt"] in run["unconfirmed"]:
            best_text += " (unconfirmed)"
    return [
        ("Result", headline(run)),
        *about_gain(run["gain"]),
        *more,
        ("Run", f"{run['run']}, {state} ({why})"),
        ("Goal", one_line(run["goal"])),
        ("Metric", f"{run['metric']}, to {run['direction']}, by {run['evaluator']['name']}"),
        ("Baseline", show_score(run["baseline"]["score"])),
        ("Best", best_text),
        ("Keeps", unconfirmed(run["unconfirmed"])),
        ("Pairs", run["duet"] and run["duet"]["detail"]),
        ("Flaky", flaky(run["flaky"])),
        ("Caveat", run["caveat"]),
        ("Flagged", flags(run["flagged"])),
        (
            "Promotion",
            "\n".join(f"attempt {each['attempt']} {promotion_step(each)}" for each in run["promotion"][-10:]),
        ),
        ("Boundary", adjusted(run["adjusted"])),
        ("Cluster", run["scheduler"]),
        ("Waiting", run["waiting"]),
        ("Sandbox", run["sandboxes"]["summary"]),
        *held_out(run["held_out"], best["attempt"]),
        ("Attempts", _used(str(run["attempts"]), budget["attempts"]) + (f": {counts}" if counts else "")),
        ("Time", _used(show_seconds(run["elapsed"]), budget["time"] and show_seconds(budget["time"]))),
        *spending(run),
        ("Proposers", proposers.lines(run["proposers"])),
        ("Steering", "\n".join(one_line(each or "") for each in run["steering"])),
        ("Queued", (run["submissions"] and counted(run["submissions"], "submission")) or None),
        ("Plan", plan(run["plan"], run["rule"]) if state == "running" else None),
        ("In flight", ", ".join(map(_in_flight, run["in_flight"]))),
        ("On finish", run["on_finish_failure"]),
    ]


def spending(run: Document) -> list[tuple[str, str | None]]:
    """Of the status document, this needs only `budget`, `usage` and `unknown`."""
    usage = run["usage"]
    return [
        ("Cost", _spent(run, "cost", usage.get("cost"), lambda amount: f"${show_score(round(amount, 6))}")),
        ("Tokens", _spent(run, "tokens", _tokens(usage), lambda amount: f"{amount:,.0f}")),
    ]


def _tokens(usage: Document) -> float | None:
    return usage.get("input_tokens", 0) + usage.get("output_tokens", 0) if usage.keys() - {"cost"} else None


def _spent(run: Document, name: str, known: float | None, spell: Callable[[float], str]) -> str | None:
    limit, unknown = run["budget"][name], run["unknown"][name]
    if known is None and not unknown and limit is None:
        return None
    amount = spell(known) if known or (known == 0 and not unknown) else "unknown"
    if known and unknown:
        return f"at least {_used(amount, limit and spell(limit))}; unknown for {counted(unknown, 'job')}"
    return _used(amount, limit and spell(limit))


def _used(used: str, limit: object) -> str:
    return used if limit is None else f"{used} of {limit}"


def _in_flight(attempt: Document) -> str:
    waiting = f", postponed {counted(attempt['deferrals'], 'time')}" if attempt["deferrals"] else ""
    waiting += f" until {attempt['until']}" if attempt["until"] else ""
    waiting += f" (`max_wait` is {show_seconds(attempt['max_wait'])})" if attempt["max_wait"] else ""
    waiting += f": {one_line(attempt['why'])}" if attempt["why"] else ""
    return f"the {attempt['stage']} of attempt {attempt['attempt']}{waiting}"
