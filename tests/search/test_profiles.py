"""When the evaluator's `profile` runs, and where its output goes."""

from types import SimpleNamespace

import pytest

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.load import validate
from autoresearch.errors import InputError
from autoresearch.evaluation import sources
from autoresearch.record import events
from autoresearch.search.profiles import Profiles
from autoresearch.util import files
from tests.crashes import KILLED, crash
from tests.decision.states import Run
from tests.harness import SCORE, until, value
from tests.search.test_second_look_end_to_end import CLOSE, PATIENT, PATTERNED

PROFILE = 'echo "$PWD/src/value holds $(cat src/value) on $AUTORESEARCH_SPLIT"'
KEYS = {"name": "a", "command": ["true"], "metric": "@wall", "direction": "minimize"}


def profiled(project):
    return [event["data"]["attempt"] for event in project.events() if event["kind"] == "profiled"]


def marking(project, script, **keys):
    """An evaluator whose command and profile note when they start and end."""

    def marked(name, work):
        return f"echo +{name} >> {project.outside}/marks\n{work}\necho -{name} >> {project.outside}/marks"

    profile = marked("profile", f"sleep 0.2; {PROFILE}")
    project.judge(marked("timing", script), profile=["sh", "-c", profile], **keys)


def most_at_once(project):
    """Fails if anything ran beside a profile."""
    running, most = [], 0
    for mark in (project.outside / "marks").read_text().split():
        (running.append if mark[0] == "+" else running.remove)(mark[1:])
        assert "profile" not in running or running == ["profile"]
        most = max(most, len(running))
    return most


def until_kept(project):
    until(lambda: "kept" in [each["data"].get("verdict") for each in project.events()], "the keep")


def test_an_evaluator_without_it_keeps_its_digest():
    assert sources.identity(validate(Evaluator, KEYS, "It"), {}) == files.digest({"spec": KEYS, "files": {}})


@pytest.mark.parametrize(
    "profile", [["nice", "{profiler}"], ["sh", "-c", "{profiler} | head"], ["{dir}/a.sh"], []]
)
def test_a_profile_that_cannot_run_is_refused(profile):
    with pytest.raises(InputError, match=r"profile|files"):
        validate(Evaluator, KEYS | {"profile": profile}, "It")


@pytest.mark.slow
def test_each_brief_has_the_best_trees_profile_bounded_redacted_and_quoted(project):
    project.env["API_TOKEN"] = secret = "made-up-0123456789abcdef"
    script = f"{PROFILE}; echo $API_TOKEN; echo '```'; seq 5000; test $(cat src/value) != 7"
    project.judge(profile=["sh", "-c", script], pass_env=["API_TOKEN"])
    project.plan(*map(value, (8, 9, 7, 6)))
    assert "profile of attempt 3" in project.call("run").stderr
    assert project.verdicts() == ["kept", "not_better", "kept", "kept"] and profiled(project) == [0, 1, 3, 4]
    briefs = [project.json("brief", number)["brief"] for number in (1, 3, 4)]
    assert "````\nsrc/value holds 10 on dev\n" in briefs[0] and "src/value holds 8 " in briefs[1]
    assert "src/value holds" not in briefs[2]  # neither what the failure printed, nor an earlier tree's
    assert "\n500\n" in briefs[0] and "\n2000\n" not in briefs[0]
    assert "src/value holds 8 " in project.call("show", 1).stdout
    assert "status 1" in project.json("show", 3)["profile"]["detail"]
    assert not project.sql("SELECT name FROM notes WHERE instr(content, ?)", secret.encode())


@pytest.mark.slow
def test_it_has_the_machine_to_itself(project):
    """Attempt 1 is kept while 2 is being measured, 3 waits to try its work, and two more are to start."""

    def after(name):
        return f"while [ ! -e {project.outside}/{name} ]; do sleep 0.02; done"

    held = (
        f"if [ $(cat src/value) = 12 ]; then touch {project.outside}/second; {project.gate()}; sleep 0.3; fi"
    )
    marking(project, f"{held}; {SCORE}", slots=3)
    steps = (
        f"{after('second')}; {value(8)}",
        value(12),
        f"{after('kept')}; {value(11)}; $AUTORESEARCH_TRY; true",
    )
    project.plan(*steps, value(7), value(13), search={"workers": 3}, proposer={"tries": 1})
    run = project.start("run")
    project.at_gate()
    until_kept(project)
    project.open("kept")
    until(lambda: list(project.folder.glob("work/**/try.????????")), "the try")
    assert profiled(project) == [0]
    project.open()
    assert run.wait(60) == 0
    assert most_at_once(project) > 1 and profiled(project) == [0, 1, 4]
    assert project.json("show", 3)["tries"] == [{"score": 11, "reason": None}]
    assert "src/value holds 8 " in project.json("brief", 4)["brief"]


@pytest.mark.slow
def test_it_waits_for_a_second_look(project):
    held = f"if [ -e src/a ] && rm {project.outside}/thinking; then {project.gate()}; sleep 0.3; fi\n"
    marking(project, held + PATTERNED.format(outside=project.outside), slots=2)
    think = f"touch {project.outside}/thinking; {project.gate('proposer')}; echo -50 > src/b"
    project.plan(CLOSE.format("a"), think, selection=PATIENT)
    project.start("run")
    project.at_gate()
    project.open("proposer")
    until_kept(project)
    project.open()
    until(lambda: 2 in profiled(project), "the profile")
    assert most_at_once(project) == 2


@pytest.mark.slow
def test_a_manual_run_has_it_once_for_each_best_despite_crashes(project):
    project.judge(profile=["sh", "-c", PROFILE])
    project.plan(proposer={"kind": "manual"}, budget={"attempts": 5}, search={"workers": 2})
    for command, moment in (("run", "before"), ("resume", "after")):
        assert crash(project, [command], ["profiled"], moment, project.root / moment) == KILLED
    assert "src/value holds 10 " in project.call("brief").stdout
    project.write({"src/value": "8\n"})
    project.call("submit", "-m", "Less.")
    assert profiled(project) == [0, 1] and "src/value holds 8 " in project.call("brief").stdout


def test_none_is_due_after_one_has_hung():
    run = Run({"profile": ["none"]}).baseline(1)
    tracker, monitor = SimpleNamespace(state=run.state, elapsed=0), SimpleNamespace(searching=True)
    profiles = Profiles(tracker, None, None, None, monitor)
    for score, reason in ((2, "crash"), (3, "timeout")):
        run.add(events.Profiled(run.state.best.number, reason))
        assert profiles._is_due(run.keep(score)) == (reason == "crash")


@pytest.mark.slow
def test_it_is_not_taken_where_nobody_reads_a_brief(project):
    project.judge("echo score: 1", profile=["touch", str(project.outside / "taken")])
    project.commit({"src/a.py": "A = 1\n"})
    project.search(
        proposer={"kind": "tune", "parameters": {"src/a.py#A": {"low": 1, "high": 2}}}, budget={"attempts": 1}
    )
    project.call("compare", "HEAD~2", "HEAD", status=1)
    assert not (project.outside / "taken").exists()
