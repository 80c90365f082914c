"""The text that tells the user what `init` made, and what to do next."""

import shlex

from autoresearch.config import timing
from autoresearch.init.drafts import EVALUATOR, OBJECTIVE
from autoresearch.util.text import one_line
from autoresearch.util.units import show_seconds
from autoresearch.views import phrases
from autoresearch.views.documents import Document
from autoresearch.views.layout import fields


def summary(made: Document) -> str:
    objective, evaluator = made["objective"], made["evaluator"]
    proposer, splits = objective["proposer"], evaluator.get("splits")
    nobody = "you, with `submit`" + ("" if made["agents"] else ", since no coding agent is installed")
    model = " at ".join(filter(None, (proposer.get("model"), proposer.get("base_url"))))
    imported, budget = made["imported"] or {}, objective["budget"]
    limits = [f"{budget['attempts']} attempts" if "attempts" in budget else "", budget.get("time")]
    limits += [f"${budget['cost']:g}"] if "cost" in budget else []
    tests = f"none, so a wrong answer can win: see {EVALUATOR}"
    return fields(
        [
            ("imported", imported.get("source")),
            ("metric", f"{evaluator['metric']}, {evaluator['direction']}"),
            ("may change", " ".join(objective["mutable"])),
            ("frozen", " ".join(evaluator.get("frozen", ()))),
            ("tests", "" if evaluator.get("checks") or imported else tests),
            ("output", _output(evaluator)),
            ("held out", splits and f"{splits['holdout_fraction']:.0%} of {splits['dev']}"),
            ("proposer", proposer.get("agent") or shlex.join(proposer.get("command", ())) or model or nobody),
            (
                "budget",
                ", ".join(show_seconds(each) if isinstance(each, float) else each for each in limits if each),
            ),
            ("not carried over", ", ".join(map(one_line, imported.get("not_carried", ())))),
            *(("note", one_line(each, 1000)) for each in imported.get("notes", ())),
            *(("remains open", each) for each in imported.get("remains_open", ())),
            ("wrote", "\n".join(made["written"])),
            ("registered", made["registered"] and f"the evaluator {evaluator['name']}"),
        ]
    )


def _output(evaluator: Document) -> str:
    if commands := evaluator.get("same_output"):
        return f"must stay the same for {' and '.join(map(shlex.join, commands))}"
    is_timing = evaluator.get("format") or timing.is_likely(evaluator["metric"])
    return f"not compared with the baseline's: see `same_output` in {EVALUATOR}" if is_timing else ""


def next_steps(made: Document, command: str) -> str:
    if "check" not in made:
        return f"Installed the skill: {', '.join(made['written'])}." if made["written"] else "Nothing to add."
    register = f"  {command} evaluator add {EVALUATOR}\n  {command} check"
    if not made["check"] and made["registered"]:
        return f"One evaluation takes long, so nothing was run. Try it with `{command} check`."
    if not made["check"]:
        return f"Nothing is registered yet. Read {EVALUATOR}, then:\n{register}"
    if any(each["topic"] == "consent" for each in made["check"]["findings"]):
        return f"The files are written. To agree, run `{command} check --trust`; or change [proposer] in {OBJECTIVE}."
    if not made["check"]["ok"]:
        return f"Fix the problems in the two files, then:\n{register}"
    ready = phrases.readiness(made["check"], f"Commit the new files, and start with `{command} run`.")
    if made["objective"]["proposer"]["kind"] == "manual":
        return f"{ready}\nThat measures the baseline. Then edit, and `{command} submit` each idea."
    return ready
