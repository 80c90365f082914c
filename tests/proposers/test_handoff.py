import json
import shlex

import pytest

from autoresearch.proposers import replies, tune
from autoresearch.proposers.brief import examples
from autoresearch.proposers.run_view import Past

# The start scores 10. The new structure scores 16 with its guess, and beats the start only from A = 2 to 6.
JUDGE = "awk '/^A/ { a = $3 } END { print a == \"\" ? 10 : (a - 4) ^ 2 }' src/m.py"
RANGE = {"src/m.py#A": {"low": 0, "high": 7}}


def handing(ranges, source="A = 0"):
    report = shlex.quote(json.dumps({"tune": ranges}))
    return f"printf '{source}\\n' > src/m.py; printf %s {report} > $AUTORESEARCH_REPORT"


def plan(project, *steps, attempts, tuning=7, files=None, **keys):
    project.commit({"src/m.py": "\n"} | (files or {}))
    project.judge(JUDGE)
    project.plan(*steps, budget={"attempts": attempts}, search={"tuning": tuning}, **keys)


def test_a_reply_may_have_several_lines_or_a_list():
    reply = "Hypothesis: x\n**Tune:**\n- `m.py#A`: 1 to 2\n- B 3..4\nTune: C 5-6\nNote: D 7 to 8"
    assert list(replies.tune(reply)) == ["m.py#A", "B", "C"] and replies.account(reply)[0] == "x"
    assert replies.tune("Hypothesis: tune the rate from 1 to 2") == {}


def test_only_draws_on_the_same_code_are_fitted():
    def draw(number, parent, *names):
        return Past(number, "rejected", "not_better", 1.0, [], dict.fromkeys(names, 1), parent, drawn=True)

    run = examples.runs("tune")[0]
    rewritten = Past(2, "kept", None, 1.0, [], {"A": 1}, 1)  # a plug-in may report parameters too
    past = [*run.past, draw(1, 0, "A"), rewritten, draw(3, 2, "A"), draw(4, 3, "A"), draw(5, 3, "B")]
    past += [draw(6, 5, "A"), draw(7, 0, "A")]
    for parent, same in {0: [0, 1, 7], 2: [2, 3, 4], 4: [2, 3, 4], 6: [5, 6]}.items():
        view = type(run)(**vars(run) | {"past": past, "parent": parent})
        assert [each.number for each in tune._same_code(view, {"A": None})] == same


@pytest.mark.slow
def test_a_change_that_loses_is_tuned_until_it_wins_and_a_resumed_run_draws_the_same(project):
    plan(project, handing(RANGE), attempts=8, policy={"allow_repeats": True})
    assert project.json("run")["best"]["score"] == 0
    history = project.json("history")
    assert history[1]["reason"] == "not_better" and project.count("proposals") == 1
    assert {(each["proposer"], each["tunes"]) for each in history[2:]} == {("tuner", 1)}
    assert sorted(each["score"] for each in history[1:]) == [0, 1, 1, 4, 4, 9, 9, 16]
    brief = project.call("brief").stdout
    assert "7 attempts" in brief and "A = 4" in brief and '"tune"' in brief

    project.judge(f'[ "$(wc -l < {project.outside}/evaluations)" = {project.count("evaluations") + 5} ] '
                  f"&& {{ {project.gate()}; }}; {JUDGE}")  # fmt: skip
    project.start("run")
    project.at_gate()
    project.kill_controller()
    project.open()
    project.call("resume")
    assert [each["tree"] for each in project.json("history")] == [each["tree"] for each in history]
    project.call("export", "--apply")
    assert (project.repo / "src/m.py").read_text() == "A = 4\n"


@pytest.mark.slow
def test_the_verifier_sees_the_change_that_was_never_kept(project):
    verifier = {"command": ["sh", "-c", "! grep '^+BAD'"], "remeasure": False}
    step = handing({"A": [2, 6]}, "A = 0\\nBAD = 1")
    plan(project, step, "", "true", attempts=3, verifier=verifier)
    assert project.json("run")["best"]["attempt"] == 0
    assert project.verdicts() == ["not_better", "vetoed", "empty"]


@pytest.mark.slow
def test_bad_constants_are_dropped_and_the_next_brief_says_why(project):
    project.env["MY_API_KEY"] = secret = "made-up-key-5f3a9c1e7b2d"
    bad = {
        "src/m.py#MISSING": [1, 2],
        "../m.py#A": [1, 2],
        "src/c.json#closed": [1, 2],
        "src/other.py#B": [1, 2],  # a second file, where `max_edits` is 1
        "src/m.py#N": {"low": 0, "high": 1, "log": True},
        "src/m.py#S": {"choices": ["a", secret]},
        "./src/m.py#N": [1, 10**30],
    }
    files = {"src/c.json": '{"closed": 1}', "src/other.py": "B = 1\n"}
    step = handing(bad | {"A": [2, 6], "\ud800": None}, 'A = 3\\nN = 1\\nS = "a"')
    keys = {"protected": ["src/c.json#closed"], "policy": {"max_edits": 1}}
    plan(project, step, attempts=1, files=files, proposer={"pass_env": ["MY_API_KEY"]}, **keys)
    project.call("run")
    shown = project.json("show", 1)
    assert shown["verdict"] == "kept" and shown["tune"] == {"src/m.py#A": {"low": 2, "high": 6}}
    assert [each.split(": ")[0] for each in shown["untuned"][:-1]] == list(bad)
    assert "protected" in shown["untuned"][2] and "max_edits" in shown["untuned"][3]
    brief = project.call("brief").stdout
    assert "MISSING" in brief and secret not in brief + json.dumps(project.events())
