"""The public names, used from a program of its own."""

import importlib
import inspect
import json
import subprocess
import sys
import textwrap
from typing import get_type_hints

import pytest
from pydantic import ConfigDict, TypeAdapter

import autoresearch
from autoresearch.commands.common import log
from autoresearch.errors import Notice
from autoresearch.views.results import TypedDocument
from tests.harness import value
from tests.pages import ROOT, blocks

FOLLOWING, PROPOSING = blocks("docs/python.md", "python")


def python(project, source, status=0):
    command = [sys.executable, "-P", "-c", textwrap.dedent(source)]
    done = subprocess.run(
        command, cwd=project.repo, env=project.env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stderr
    return done


def check_types(result):
    for name, hint in get_type_hints(type(result)).items():
        found = getattr(result, name)
        TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(found, strict=True)
        if isinstance(found, TypedDocument):
            check_types(found)


def test_the_docs_start_wait_and_export_and_results_have_their_declared_types(project):
    project.judge(exact=True)
    project.plan(value(8), value(11), selection={"final_pairs": 2})
    *lines, branch = python(project, FOLLOWING).stdout.splitlines()
    assert lines == ["0 baseline 10.0", "1 kept 8.0", "2 rejected 11.0", "Better by 2.0 to 2.0"]
    assert project.git("show", f"{branch}:src/value") == "8"
    check_types(autoresearch.Status(project.json("status")))
    check_types(autoresearch.Export(project.json("export", "--patch", "p")))
    for attempt in project.json("history"):
        check_types(autoresearch.Attempt(attempt))
    with pytest.raises(AttributeError, match="Status has no 'gian'"):
        autoresearch.Status(project.json("status")).gian  # noqa: B018


@pytest.mark.slow
def test_a_function_proposes_where_the_objective_has_no_proposer(project):
    project.write({"dev": "a\n", "holdout": "b\n"}, project.root / "data")
    project.judge(splits={name: str(project.root / "data" / name) for name in ("dev", "holdout")})
    project.commit(
        {"autoresearch.toml": 'goal = "g"\nevaluator = "judge"\nmutable = "src"\nbudget.attempts = 2\n'}
    )
    python(project, PROPOSING)
    assert project.verdicts() == ["kept", "kept"]
    last = project.json("show", 2)
    assert last["hypothesis"] == f"Lower it by {last['incumbent_score'] - last['score']:.0f}."
    assert last["promotion"][0]["owner"] == "function"
    status = project.json("status")
    assert not status["held_out"]["protected"] and status["sandbox"] == "none"


@pytest.mark.slow
def test_a_run_in_a_thread_dies_with_its_program_and_resumes_only_with_the_function(project):
    project.plan("exit 1", budget={"attempts": 3})
    functions = """
        import json, threading, time, autoresearch as ar
        waiting = threading.Event()
        def propose(assignment):
            number = assignment.run.attempt
            if number == 1:
                raise KeyError("oops")
            while number == 3 and stuck:
                waiting.set(), assignment.poll(), time.sleep(0.01)
            (assignment.worktree / "src/value").write_text(f"{10 - number}")
    """
    python(project, functions + """
        stuck = True
        run = ar.start(proposer=propose).run
        waiting.wait()
        assert ar.wait(run, timeout=0).state == "running" and ar.stop(run).state == "stopped"
        waiting.clear()
        assert ar.resume(run, proposer=propose, background=True).state == "running"
        waiting.wait()
    """)  # fmt: skip
    assert project.json("status")["state"] == "interrupted"
    assert "__main__.propose" in project.error("resume", status=1)
    done = python(project, functions + """
        stuck = False
        print(json.dumps(ar.resume(proposer=propose)))
    """)  # fmt: skip
    assert json.loads(done.stdout)["best"] == {"attempt": 3, "score": 7} and not done.stderr
    assert project.verdicts() == ["proposer_error", "kept", "kept"]
    assert "KeyError('oops')" in project.json("show", 1)["detail"]


@pytest.mark.slow
def test_mistakes_raise_the_public_errors_and_warnings_are_not_lost(project):
    project.plan(value(11))
    project.write(
        {
            "src/value": "5\n",
            "named.toml": (project.repo / "autoresearch.toml")
            .read_text()
            .replace('kind = "command"', 'kind = "function"'),
        }
    )
    done = python(project, """
        import autoresearch as ar
        ar.run(mutable="src/value", max_edits=1)
        ar.resume(limits={"attempts": 2})
        for call in (ar.export, lambda: ar.run(proposer="claude"), lambda: ar.resume(proposer=print), lambda: ar.run("named.toml"), lambda: ar.resume(limits={"bogus": 1}), lambda: ar.history(last=-1)):
            try:
                call()
            except ar.Error as error:
                print(type(error).__name__, error)
    """)  # fmt: skip
    printed = done.stdout.splitlines()
    assert [each.split()[0] for each in printed] == ["Declined", *["InputError"] * 5]
    assert "nothing to export" in printed[0] and "cannot be named in a file" in printed[3]
    assert "src/value" in done.stderr and "has changed" not in done.stderr


def test_a_notice_is_logged_as_information(caplog):
    with caplog.at_level("INFO", "autoresearch"):
        log(Notice("50% done"))
        log("careful")
    assert [(each.levelname, each.message) for each in caplog.records] == [
        ("INFO", "50% done"),
        ("WARNING", "careful"),
    ]


def test_a_subpackage_does_not_hide_the_public_function_of_its_name():
    for name in ("check", "report"):
        importlib.import_module(f"autoresearch.commands.{name}")
        assert inspect.isfunction(getattr(autoresearch, name))


def test_every_public_name_is_there_and_documented():
    text = "".join((ROOT / "docs" / page).read_text() for page in ("python.md", "proposers.md"))
    for name in set(autoresearch.__all__) - {"__version__"}:
        assert getattr(autoresearch, name).__name__ == name and name in text
