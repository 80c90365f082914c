"""Creating a proposer from its kind, and what an objective may ask of each."""

import pytest

from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.proposers import kinds
from autoresearch.proposers.base import BaseProposer
from autoresearch.proposers.protocol import Proposal

TABLES = {
    "command": {"command": ["true"]},
    "agent": {"agent": "claude"},
    "llm": {"model": "m"},
    "tune": {"parameters": {"m.py#A": {"low": 0, "high": 1}}},
    "manual": {"kind": "manual"},
}


class Halve(BaseProposer):
    def propose(self, assignment):
        return Proposal(hypothesis=f"Divide by {self.settings.options['by']}.")


def create(proposer, **tables):
    given = {"goal": "Less.", "evaluator": "e", "mutable": ["**"], "proposer": proposer}
    return kinds.for_objective(Objective.model_validate(given | tables))


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_has_its_settings(kind):
    made = create(TABLES[kind])
    assert list(made) == ["proposer"] and made["proposer"].settings.kind == kind


@pytest.mark.parametrize("kind", ["llm", "tune", "manual"])
def test_tries_are_refused_for_a_kind_that_runs_no_commands(kind):
    create(TABLES[kind] | {"tries": 0})
    with pytest.raises(InputError, match=rf'"{kind}".*`tries`.*\[proposer\]'):
        create(TABLES[kind] | {"tries": 1})


@pytest.mark.parametrize("kind", ["tune", "manual"])
def test_repairs_are_refused_for_a_kind_that_cannot_make_one(kind):
    create(TABLES[kind], search={"repairs": 0})
    with pytest.raises(InputError, match=rf'"{kind}".*`repairs`.*\[search\]'):
        create(TABLES[kind], search={"repairs": 1})


def test_a_verifier_that_cannot_review_is_refused_with_those_that_can():
    with pytest.raises(InputError, match=r'"manual".*command, agent, llm.*\[verifier\]'):
        create(TABLES["command"], verifier=TABLES["manual"])


@pytest.mark.parametrize(("kind", "tries"), [("command", 1), ("agent", 1), ("llm", 0)])
def test_the_other_kinds_may_try_repair_and_review(kind, tries):
    made = create(TABLES[kind] | {"tries": tries}, search={"repairs": 1}, verifier=TABLES[kind])
    assert [each.settings.role for each in made.values()] == list(made) == ["proposer", "verifier"]


def test_a_new_kind_takes_one_class_and_one_line(monkeypatch):
    monkeypatch.setitem(kinds.BUILT_IN, "halve", f"{__name__}:Halve")
    proposer = create({"kind": "halve", "options": {"by": 2}})["proposer"]
    assert proposer.propose(None).hypothesis == "Divide by 2." and not kinds.is_plugin("halve")
