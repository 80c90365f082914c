"""How a run stands, and what to do next."""

from collections.abc import Callable, Iterable

from autoresearch.util.text import counted, one_line
from autoresearch.util.units import show_score, show_seconds
from autoresearch.views.documents import Document
from autoresearch.views.terminal.layout import fields, fits, hanging, table
from autoresearch.views.terminal.phrases import (
    about_gain,
    adjusted,
    flags,
    headline,
    held_out,
    minute,
    plan,
    promotion_step,
    unconfirmed,
)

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


def summary(run: Document) -> str:
    """An ended run in one line. No word of it is a proposer's or an evaluator's."""
    why = _ENDINGS.get(run["reason"], run["reason"])
    return f"Run {run['run']} {run['state']} after {counted(run['attempts'], 'attempt')} ({why}): {headline(run)}"


def status(run: Document, more: Iterable[tuple[str, object]] = ()) -> str:
    return fields(facts(run, more))


def facts(run: Document, more: Iterable[tuple[str, object]] = ()) -> list[tuple[str, object]]:
    """A report picks from these by their labels."""
    state, budget, best = run["state"], run["budget"], run["best"]
    why = _ENDINGS.get(run["reason"], run["reason"])
    why = {"running": f"pid {run['pid']}", "interrupted": "its controller died"}.get(state, why)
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
        ("Steering", "\n".join(one_line(each or "") for each in run["steering"])),
        ("Queued", (run["submissions"] and counted(run["submissions"], "submission")) or None),
        ("Plan", plan(run["plan"], run["rule"]) if state == "running" else None),
        ("In flight", ", ".join(map(_in_flight, run["in_flight"]))),
        ("On finish", run["on_finish_failure"]),
    ]


def spending(run: Document) -> list[tuple[str, str | None]]:
    """It reads `budget`, `usage` and `unknown`."""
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
    waiting = f", put off {counted(attempt['deferrals'], 'time')}" if attempt["deferrals"] else ""
    waiting += f" until {attempt['until']}" if attempt["until"] else ""
    waiting += f" (`max_wait` is {show_seconds(attempt['max_wait'])})" if attempt["max_wait"] else ""
    waiting += f": {one_line(attempt['why'])}" if attempt["why"] else ""
    return f"the {attempt['stage']} of attempt {attempt['attempt']}{waiting}"


def next_steps(run: Document, command: str) -> str:
    steps = {
        "running": {"wait": "follow it to its end", "status": "see where it stands", "stop": "end it"},
        "interrupted": {"resume": "go on from where it was"},
        "stopped": {"resume": "go on from where it was"},
    }.get(run["state"], {})
    if run["reason"] == "manual":
        steps = {"brief": "see what to do", "submit": "have the working tree's changes judged"}
        steps["resume --finish"] = "end the search, and measure its gain"
    if run["state"] != "running" and run["attempts"]:
        steps |= {"meta report": "see the generations"} if run["outer"] else {"history": "list every attempt"}
        if run["best"]["attempt"]:
            steps |= {"diff": "see what the best changed", "verify": "check the record"}
            if (run["held_out"] or {}).get("sealed", {}).get("attempt", 0) is None:
                steps["unseal"] = "measure the gain on the sealed split, once"
            steps |= _promoting(run)
    width = max([8, *map(len, steps)])
    beside = "\n".join(f"  {command} {name:<{width}} # {purpose}" for name, purpose in steps.items())
    above = (f"{hanging('  # ', purpose)}\n  {command} {name}" for name, purpose in steps.items())
    return beside if fits(beside) else "\n".join(above)


def _promoting(run: Document) -> dict[str, str]:
    taken = [each["step"] for each in run["promotion"] if each["attempt"] == run["best"]["attempt"]]
    if taken[-1:] in (["applied"], ["measured"]):
        return {"measure": "score what was applied against the baseline", "rollback": "revert it"}
    status = run["approval"]["status"]
    waits = status == "denied" or (run["approval"]["required"] and status != "approved")
    return ({"approve": "allow its export"} if waits else {}) | {"export": "make a branch of the best"}


def runs(documents: list[Document], with_checkout: bool) -> str:
    def row(run: Document) -> list[object]:
        if "started" not in run:
            return [run["run"], None, run["state"], None, None, None, None, one_line(run["detail"])]
        scores = [show_score(run[key]["score"]) for key in ("baseline", "best")]
        gain = run["gain"]
        proven = gain and gain["proven"]
        scores.insert(0, f"{show_score(gain['estimate'])} ({gain['scope']})" if proven else "no proven gain")
        about = run["checkout"] if with_checkout else one_line(run["goal"], 50)
        about += " (held-out data not protected)" * bool(run["held_out"] and run["held_out"]["exposure"])
        return [
            run["run"],
            minute(run["started"]),
            run["state"],
            run["attempts"],
            *scores,
            about,
        ]

    last = "CHECKOUT" if with_checkout else "GOAL"
    return table(
        ("RUN", "STARTED (UTC)", "STATE", "ATTEMPTS", "GAIN", "BASELINE", "BEST", last), map(row, documents)
    )
