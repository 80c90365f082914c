"""Plug-ins by entry point, and the contract that every proposer keeps."""

import re
import sys
from pathlib import Path

import pytest

from autoresearch.testing import ProposerContract
from tests.harness import until
from tests.proposers.model_server import ModelServer

EXAMPLE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/proposers.md").read_text(), re.S
)[1]
UNRULY = """
import time
from autoresearch import Job, Proposal

class Unruly:
    meters = frozenset({"tokens"})

    def __init__(self, settings):
        self.steps = settings.options["steps"]

    def propose(self, a):
        return eval(self.steps[a.run.attempt - 1], globals() | {"a": a})

def spin(a):
    while True:
        try:
            a.poll()
        except Exception:
            pass
        time.sleep(0.02)
"""


def install(folder, name, source):
    """As pip would leave it."""
    metadata = folder / f"{name}-1.dist-info"
    metadata.mkdir(parents=True)
    (folder / f"{name}.py").write_text(source)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[autoresearch.proposers]\n{name} = {name}:{name.title()}\n")
    return str(folder)


@pytest.mark.slow
class TestTheDocumentedExample(ProposerContract):
    @pytest.fixture(autouse=True)
    def installed(self, tmp_path, monkeypatch):
        monkeypatch.setenv("PYTHONPATH", install(tmp_path / "site", "nudge", EXAMPLE), prepend=":")
        monkeypatch.syspath_prepend(tmp_path / "site")

    def settings(self):
        assert len(EXAMPLE.splitlines()) < 30
        return {"kind": "nudge"}


@pytest.mark.usefixtures("forked_contract")
class TestCommand(ProposerContract):
    def settings(self):
        script = """echo RATE = 0.9$AUTORESEARCH_ATTEMPT > model.py; echo '{"hypothesis": "Less"}' > $AUTORESEARCH_REPORT"""
        return {"command": ["sh", "-c", script]}


@pytest.mark.usefixtures("forked_contract")
@pytest.mark.slow
class TestTune(ProposerContract):
    def settings(self):
        return {"parameters": {"model.py#RATE": {"low": 0.0, "high": 2.0}}}


@pytest.mark.usefixtures("forked_contract")
@pytest.mark.slow
class TestLlm(ProposerContract):
    @pytest.fixture(autouse=True)
    def server(self):
        replies = (f"model.py\n```python\nRATE = 0.{n}\n```\n\nHypothesis: Less." for n in (9, 8))
        with ModelServer(*replies) as self.model:
            yield

    def settings(self):
        return self.model.settings()


@pytest.mark.usefixtures("forked_contract")
def test_the_contract_can_fail(tmp_path):
    class Littering(TestCommand):
        def settings(self):
            return {"command": ["sh", "-c", "echo RATE = 0.9 > model.py; touch notes"]}

    with pytest.raises(AssertionError, match="other files"):
        Littering().test_it_edits_its_worktree_and_nothing_else(tmp_path)


def unruly(project, *steps, budget=None, **keys):
    if not (project.root / "site").exists():
        paths = [install(project.root / "site", "unruly", UNRULY), project.env.get("PYTHONPATH")]
        project.env["PYTHONPATH"] = ":".join(filter(None, paths))
    project.plan(
        proposer={"kind": "unruly", "options": {"steps": steps}} | keys,
        budget=budget or {"attempts": len(steps)},
    )


@pytest.mark.slow
def test_a_plug_ins_mistakes_cost_an_attempt_each(project):
    edit = [sys.executable, "-c", "open('src/value', 'w').write('5')"]
    unruly(
        project,
        "1 / 0",
        "'done'",
        "Proposal(usage={'cost': float('nan')})",
        "Proposal(parameters={'x': object()})",
        "spin(a)",
        f"Proposal(notes='Go low.', log=a.supervise(Job({edit}, str(a.worktree), a.env, 60)).log)",
        timeout=1,
    )
    project.call("run")
    assert project.sql("SELECT CAST(content AS TEXT) FROM notes WHERE name = 'notes'") == [("Go low.",)]
    assert project.verdicts() == [*["proposer_error"] * 4, "proposer_timeout", "kept"]
    assert "ZeroDivisionError" in project.json("history")[1]["detail"]


@pytest.mark.slow
def test_a_wait_uses_no_attempt_and_gives_way_to_a_person(project):
    unruly(project, "Proposal('unavailable', detail='Quota used up.', retry_after=3600)", budget={"time": 3})
    run = project.json("run")
    assert (run["state"], run["reason"], run["attempts"], run["in_flight"]) == ("finished", "time", 0, [])
    project.call("resume", "--time", "1h", "--background")
    until(lambda: "Quota used up." in project.call("status").stdout)
    assert [event["kind"] for event in project.events()].count("deferred") == 2
    run = project.json("stop", "--after")
    assert (run["state"], run["attempts"], run["in_flight"]) == ("stopped", 0, [])


def test_what_needs_a_person_is_refused_or_halts_at_once(project):
    unruly(project, "Proposal('blocked', detail='Log in first.')")
    run = project.json("run", status=1)
    assert (run["reason"], run["attempts"]) == ("proposer", 0) and "Log in first." in run["detail"]
    unruly(project, budget={"cost": 5})
    assert "`input_price`" in project.error("run")
    project.plan(proposer={"kind": "unruly"}, budget={"attempts": 1})
    assert "KeyError('steps')" in project.error("run")
    project.plan(proposer={"kind": "unrully"}, budget={"attempts": 1})
    assert "'unruly'" in project.error("run")
