import re

from autoresearch import shipped
from autoresearch.config import reasons


def documented():
    """Each reason's verdict, from the table in docs/runs.md."""
    table = shipped.page("runs").read_text().partition("## Verdicts")[2].partition("## States")[0]
    verdicts, verdict = {}, None
    for first, second in re.findall(r"(?m)^\|(.*?)\|(.*?)\|", table):
        verdict = first.strip(" `") or verdict
        verdicts |= dict.fromkeys(re.findall(r"`(\w+)`", second), verdict)
    return verdicts


def test_the_groups_agree_with_the_manual():
    verdicts = documented()
    assert {each for each in verdicts if verdicts[each] == "refused"} == reasons.REFUSALS | {
        "repeat",
        "rolled_back",
    }
    assert {verdicts[each] for each in reasons.CUT_SHORT} == {"failed"}
    assert verdicts.keys() >= reasons.VIOLATIONS
    unanswered = ("verifier_error", "holdout_unusable", "incumbent_failed")
    for each in (*reasons.SUSPICIONS, *reasons.MERELY_NOT_BETTER, *reasons.FAILED_HOLDOUT, *unanswered):
        assert reasons.verdict_for(each) == verdicts[each], each
