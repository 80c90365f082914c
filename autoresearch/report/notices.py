"""What a reader must know before trusting the result, the gravest first."""

from collections.abc import Iterator
from typing import NamedTuple

from autoresearch.record.state import State
from autoresearch.util.text import counted, listing
from autoresearch.views import terminal
from autoresearch.views.documents import Document


class Notice(NamedTuple):
    grave: bool
    title: str
    words: str  # ours
    quote: str | None = None  # anybody's


def notices(run: Document, state: State, damage: str | None, evidence: str) -> Iterator[Notice]:
    """`evidence` is that of the last flag on the way to the best."""
    best, gain = run["best"]["attempt"], run["gain"]
    if damage:
        yield Notice(True, "The record is damaged", "Only what came before the damage is shown.", damage)
    elif run["state"] == "halted":
        why = "There is no baseline to compare with." if best is None else "It did not reach its end."
        yield Notice(True, "The run halted", why, run["detail"] or run["reason"])
    elif run["state"] != "finished":
        title = {"running": "The run is still going", "stopped": "The run was stopped"}
        yield Notice(
            False, title.get(run["state"], "The run was interrupted"), "These are its attempts so far."
        )
    if gain and gain["why_unproven"]:
        yield Notice(False, "Why it is not proven", f"To prove it, {gain['remedy']}.", gain["why_unproven"])
    yield from _later_doubts(run)
    if exposure := (run["held_out"] or {}).get("exposure"):
        title, _, why = exposure.partition(": ")
        yield Notice(True, title, f"{why[0].upper()}{why[1:]}. The diffs and logs here may hold some of it.")
    elif bare := [role for role, kind in run["sandboxes"]["roles"].items() if kind == "none"]:
        words = f"The {' and the '.join(bare)} ran without one, and could have reached the evaluator or the record."
        yield Notice(True, "No sandbox", words)
    if run["flagged"]:
        named = listing(f"{each['attempt']} ({each['reason']})" for each in run["flagged"])
        yield Notice(
            True, "Flagged", f"Read the checks of attempt {named} before you trust the gain.", evidence
        )
    if run["unconfirmed"]:
        yield Notice(
            False, "Keeps are unconfirmed", f"{terminal.unconfirmed(run['unconfirmed']).capitalize()}."
        )
    if run["caveat"]:
        yield Notice(False, "A caveat", "It is about the baseline.", run["caveat"])
    if run["outer"]:
        runs = counted(len(state.inner_runs), "inner run")
        words = f"Its scores, from {runs}, sum up its tasks' holdouts: keep this report from proposers."
        yield Notice(False, "An outer run", f"{words} What its evaluator said is left out.")
    if state.pruned_before:
        yield Notice(False, "Pruned", "Earlier logs, and the diffs of attempts that were not kept, are gone.")


def _later_doubts(run: Document) -> Iterator[Notice]:
    latest = {each["step"]: each for each in run["promotion"] if each["attempt"] == run["best"]["attempt"]}
    if undone := latest.get("rolled_back"):
        yield Notice(
            True, "Rolled back", "The best attempt was applied, and then reverted.", undone["comment"]
        )
    if run["approval"]["status"] == "denied":
        yield Notice(True, "Denied", "A person denied the export of the best attempt.")
    if latest.get("measured", {}).get("verdict", "better") != "better":
        yield Notice(True, "Not borne out", "Once applied, it was not shown to be better than the baseline.")
