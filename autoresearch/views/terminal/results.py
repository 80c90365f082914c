"""What `check`, `compare`, `measure` and `unseal` found."""

from autoresearch.util.text import listing
from autoresearch.util.units import show_score
from autoresearch.views.documents import Document
from autoresearch.views.terminal.layout import fields, hanging
from autoresearch.views.terminal.phrases import about_gain, gain, held_out

_VERDICTS = {"better": "better than", "worse": "worse than", "not_better": "not shown to be better than"}


def finding(finding: Document) -> str:
    return hanging(f"{finding['level']:<9}", finding["message"])


def readiness(checked: Document, next_step: str) -> str:
    warned = {each["topic"] for each in checked["findings"] if each["level"] == "warning"}
    if not checked["ok"]:
        return "Fix the problems, then check again."
    if {"seed", "proof"} <= warned:
        return "Change the hard-coded seed, commit that, and check again. Until then no gain can be proven."
    return (
        f"Ready to search, but not to prove a gain: see above. {next_step}"
        if "proof" in warned
        else f"Ready. {next_step}"
    )


def comparison(found: Document) -> str:
    new = found["new"] or "the working tree"
    return fields(
        [
            ("Result", gain(found["gain"], False)),
            ("Verdict", f"{new} is {_VERDICTS[found['verdict']]} {found['old']} in {found['metric']}"),
            ("Detail", found["detail"].replace("attempt 0", found["old"])),
            *about_gain(found["gain"]),
        ]
    )


def measurement(found: Document) -> str:
    verdict = _VERDICTS.get(found["verdict"], "not measurable against")
    others = found["others"] and f"{listing(found['others'])}, so the figure is not the export's alone"
    return fields(
        [
            ("Result", gain(found["gain"], False)),
            ("Verdict", f"commit {found['commit'][:12]} is {verdict} the baseline in {found['metric']}"),
            ("Detail", found["detail"]),
            *about_gain(found["gain"]),
            ("The run found", found["reported"] and gain(found["reported"], False)),
            ("Export", f"attempt {found['attempt']} of run {found['run']}"),
            ("Also changed", others or None),
        ]
    )


def unsealing(found: Document) -> str:
    model = "the kept ones were at hand, and came through unchanged" if found["artifacts"] else None
    if found["remade"]:
        model = f"the evaluator replaced {listing(found['remade'])}, so this is NOT the score of what ships"
    several = found["gain"] and found["gain"]["pairs"] > 1
    where = "on the sealed split" + ", in one evaluation of all of it" * bool(several)
    return fields(
        [
            ("Result", gain(found["gain"], False)),
            *about_gain(found["gain"]),
            ("Score", f"{found['metric']} is {show_score(found['score'])} {where}"),
            ("Attempt", f"{found['attempt']}, which scored {show_score(found['dev_score'])} on dev"),
            ("Baseline", f"{show_score(found['baseline'])} {where}"),
            ("Artifacts", model),
            *held_out(found["held_out"], found["attempt"]),
        ]
    )
