"""Several attempts in flight. Gates and marks decide the order, never the clock."""

import os
from itertools import pairwise

import pytest

from tests.crashes import KILLED, crash
from tests.harness import alive, until, value

pytestmark = pytest.mark.slow

SUM = "echo score: $(cat src/* | awk '{ sum += $1 } END { print sum }')"


def after(project, attempt):
    """A shell line that waits for that attempt's verdict."""
    project.write({"verdict.py": VERDICT}, project.outside)
    return f"python -I {project.outside}/verdict.py {project.home} {attempt}"


VERDICT = """\
import glob, json, sqlite3, sys, time
(path,) = glob.glob(sys.argv[1] + "/runs/*/tracker.db")
rows = lambda: (json.loads(body) for (body,) in sqlite3.connect(path).execute("SELECT body FROM events"))
while not any(row["kind"] == "decided" and row["data"]["attempt"] == int(sys.argv[2]) for row in rows()):
    time.sleep(0.02)
"""
OPEN = {"sandbox": "off"}  # so that a proposer can watch the record


def meet(project, name, count):
    """A shell line that goes on only once so many have come to it."""
    folder = project.outside / name
    return f"mkdir -p {folder}; mktemp -p {folder} >/dev/null; while [ $(ls {folder} | wc -l) -lt {count} ]; do sleep 0.02; done"


def data(project, kind):
    return [event["data"] for event in project.events() if event["kind"] == kind]


def test_parallel_gains_add_up_and_export_as_one_commit_each(project):
    project.judge(SUM)
    steps = [f"{meet(project, 'all', 4)}; echo -{n} > src/{n}" for n in (1, 2, 3)]
    run = project.search(
        *steps,
        f"{meet(project, 'all', 4)}; echo 5 > src/worse",
        search={"workers": 4},
        selection={"rule": None},
    )
    assert (run["best"]["score"], run["gain"]["estimate"], run["attempts"], run["workers"]) == (4, 6, 4, 4)
    assert project.verdicts() == ["kept", "kept", "kept", "not_better"]
    history = project.json("history")
    kept = [each["attempt"] for each in data(project, "decided") if each["verdict"] in ("baseline", "kept")]
    for before, later in pairwise(kept[1:]):
        assert history[later]["parent"] == before and history[later]["merges"][-1]["merged"]
        assert project.json("diff", later)["paths"] == [f"src/{later}"]
    assert not history[4]["merges"] and "merged onto attempt" in project.call("show", kept[-1]).stdout
    project.call("gc", "--prune")
    project.call("export", "--apply")
    assert project.git("log", "--format=%s", "-3").split("\n") == [
        f"Attempt {n}: change score" for n in kept[:0:-1]
    ]
    assert project.json("verify")["ok"] and len(list(project.repo.glob("src/*"))) == 4


def test_two_gains_that_are_worse_together_are_not_both_kept(project):
    project.judge(f"test -e src/1 -a -e src/2 && echo score: 99 || {SUM}")
    run = project.search(
        "echo -1 > src/1", f"{after(project, 1)}; echo -2 > src/2", search={"workers": 2}, proposer=OPEN
    )
    assert project.verdicts() == ["kept", "not_better"] and run["best"]["score"] == 9
    assert [each["score"] for each in project.json("show", 2)["samples"]] == [8, 99]


def test_a_conflict_is_recorded_and_goes_to_the_next_brief(project):
    project.plan(
        value(7),
        f"{after(project, 1)}; {value(8)}",
        f"{after(project, 2)}; {value(7)}",
        f"{after(project, 3)}; {value(5)}",
        value(11),
        search={"workers": 4},
        proposer=OPEN,
        budget={"attempts": 4},
    )
    assert "conflicts with attempt 1 in src/value" in project.call("run").stdout
    project.call("resume", "--attempts", 5)
    assert project.verdicts() == ["kept", "conflict", "superseded", "kept", "not_better"]
    assert project.json("show", 2)["merges"] == [{"onto": 1, "merged": False, "conflicts": ["src/value"]}]
    brief = project.json("brief", 5)["brief"]
    assert "Attempt 2 conflicts with attempt 1 in `src/value`, and is not in the best" in brief
    assert "Attempt 4 conflicts with attempt 1 in `src/value`, and took its place" in brief
    assert "Other attempts" in project.json("brief", 2)["brief"]


def test_a_file_and_a_folder_of_one_name_conflict(project):
    project.judge("echo score: $((10 - $(find src -type f | wc -l)))")
    project.search(
        "touch src/x",
        f"{after(project, 1)}; mkdir src/x; touch src/x/y",
        search={"workers": 2},
        proposer=OPEN,
    )
    assert project.verdicts() == ["kept", "conflict"]


def test_each_slot_has_its_own_variables_and_both_halves_of_a_pair(project):
    together = f'test "$(cat src/value)" = 10 -o -e src/alone || {{ {meet(project, "both", 2)}; }}'
    lock = f"{project.outside}/gpu$GPU"
    score = 'echo "score: $(($(cat src/value) * 100 + GPU * 3 + AUTORESEARCH_SEED % 7))"; echo "on $GPU"'
    project.judge(
        f"mkdir {lock} || exit 1; {together}; {score}; rmdir {lock}", slots=[{"GPU": 0}, {"GPU": "1"}]
    )
    project.search(
        *map(value, (8, 6, 12, 4)), search={"workers": 4}, selection={"rule": None, "final_pairs": 2}
    )
    samples = data(project, "measured")
    assert {each["place"] for each in samples} == {"slot 0", "slot 1"}
    assert all(each["score"] % 100 - each["seed"] % 7 == 3 * int(each["place"][-1]) for each in samples)
    places = {}
    for each in (each for each in samples if each["purpose"] in ("confirm", "final")):
        places.setdefault((each["about"], each["seed"]), set()).add(each["place"])
    assert places and all(len(each) == 1 for each in places.values())
    assert project.json("status")["best"]["attempt"] == 4


def test_many_think_at_once_while_a_timing_is_alone(project):
    lock = project.outside / "alone"
    project.judge(f"mkdir {lock} || exit 1; sleep 0.05; rmdir {lock}", metric="@wall")
    steps = [f"{meet(project, 'all', 4)}; {value(n)}; $AUTORESEARCH_TRY" for n in range(4)]
    project.search(*steps, search={"workers": 4})
    assert {each["place"] for each in data(project, "measured")} == {"slot 0"}
    assert all(each["score"] for each in data(project, "measured") + data(project, "tried"))
    assert len(data(project, "tried")) == 4


def test_one_thinks_at_a_time_while_many_are_measured(project):
    lock = project.outside / "alone"
    project.judge(f'test "$(cat src/value)" = 10 || {{ {meet(project, "all", 3)}; }}; {SUM}')
    steps = [f"mkdir {lock} || exit 1; sleep 0.05; {value(n)}; rmdir {lock}" for n in (11, 12, 13)]
    project.search(*steps, search={"workers": 3, "proposals": 1})
    assert project.verdicts() == ["not_better"] * 3


@pytest.mark.parametrize(
    ("budget", "attempts"),
    [({"attempts": 6}, 6), ({"attempts": 20, "plateau": 3}, 3), ({"cost": 2.0}, 4)],
    ids=str,
)
def test_no_budget_is_overshot(project, budget, attempts):
    project.judge('echo "{\\"score\\": $(cat src/value), \\"cost\\": 0.1}" > $AUTORESEARCH_RESULT')
    report = """echo '{"cost": 0.3}' > $AUTORESEARCH_REPORT"""
    run = project.search(
        *(f"{value(n)}; {report}" for n in range(11, 31)), search={"workers": 4}, budget=budget
    )
    assert (run["reason"], run["attempts"], project.count("proposals")) == ([*budget][-1], attempts, attempts)
    assert run["cost"] <= budget.get("cost", 99)


def test_the_time_budget_ends_every_job(project):
    run = project.search(*(project.gate(n) for n in "abc"), search={"workers": 3}, budget={"time": 4})
    assert (run["reason"], project.verdicts()) == ("time", ["out_of_budget"] * 3)
    assert not any(alive(project.at_gate(n)) for n in "abc")


@pytest.mark.parametrize("how", ["stop", "kill", "violation"])
def test_every_job_ends_with_the_run_and_is_done_again_on_resume(project, how):
    project.judge(f"test ! -e src/b || {{ {project.gate('b')}; }}; {SUM}")
    third = f"{project.gate('c')}; {'touch README.new' if how == 'violation' else 'echo 1 > src/c'}"
    project.plan(
        f"{project.gate('a')}; echo -1 > src/a", "echo -2 > src/b", third,
        search={"workers": 3}, policy={"halt_on_violation": True},
    )  # fmt: skip
    project.start("run")
    jobs = [project.at_gate(name) for name in "abc"]
    assert [each["stage"] for each in project.json("status")["in_flight"]] == [
        "proposal",
        "evaluation",
        "proposal",
    ]
    {
        "stop": lambda: project.call("stop"),
        "kill": project.kill_controller,
        "violation": lambda: project.open("c"),
    }[how]()
    until(lambda: not any(map(alive, jobs)) and not project.json("status")["pid"])
    run = project.json("status")
    assert run["state"] == {"stop": "stopped", "kill": "interrupted", "violation": "halted"}[how]
    assert how != "violation" or "autoresearch show 3" in run["detail"]
    for name in "abc":
        project.open(name)
    run = project.json("resume")
    assert (run["state"], run["attempts"], run["best"]["score"]) == ("finished", 3, 7)


def test_stop_after_lets_every_attempt_finish_and_starts_no_other(project):
    project.plan(*(f"{project.gate(n)}; {value(n)}" for n in ("11", "12", "13")), search={"workers": 2})
    project.start("run")
    project.at_gate("11"), project.at_gate("12")
    stop = project.start("stop", "--after")
    until(lambda: project.json("status")["stopping"])
    project.open("11"), project.open("12")
    assert stop.wait(60) == 0 and project.verdicts() == ["not_better"] * 2


def test_each_slot_builds_on_its_own_cache_and_keeps_its_artifacts(project):
    build = (
        'mkdir -p build; test "$(cat build/where 2>/dev/null || pwd)" = "$(pwd)" || exit 1; pwd > build/where'
    )
    wait = f'test "$(ls src | wc -l)" = 1 || {{ {meet(project, "all", 3)}; }}'
    project.judge(f"{build}; {wait}; {SUM} | tee build/model", cache=["build"], artifacts=["build/model"])
    project.search(*(f"echo {n} > src/{n}x" for n in (1, 2, -1, 3, -2, 4)), search={"workers": 3})
    assert sorted(project.verdicts()) == ["kept"] * 2 + ["not_better"] * 4
    project.call("export", "--artifacts", project.outside / "out")
    assert (project.outside / "out/build/model").read_text() == "score: 7\n" and project.json("verify")["ok"]
    assert len(os.listdir(project.folder / "artifacts")) == 3


def test_the_tuners_points_are_never_merged(project):
    project.commit({"src/c.json": '{\n"x": 50,\n"pad": 0,\n"y": 50\n}'})
    project.judge(
        "sleep 0.1; echo score: $(tr -dc '0-9\\n' < src/c.json | awk '{ s += $1 } END { print s }')"
    )
    ranges = {f"src/c.json#{key}": {"low": 0, "high": 40} for key in "xy"}
    run = project.search(
        proposer={"kind": "tune", "parameters": ranges}, search={"workers": 4}, budget={"attempts": 8}
    )
    drawn = {each["attempt"]: sum(each["parameters"].values()) for each in data(project, "proposed")}
    assert {each["attempt"]: each["score"] for each in project.json("history")[1:]} == drawn
    assert run["best"]["score"] == min(drawn.values())
    assert data(project, "merged") and not any(
        each["tree"] or each["conflicts"] for each in data(project, "merged")
    )


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_crash_around_a_merge_loses_neither_gain(project, moment):
    project.judge(SUM)
    project.plan(
        "echo -1 > src/1", f"{after(project, 1)}; echo -2 > src/2", search={"workers": 2}, proposer=OPEN
    )
    assert crash(project, ["run"], ["merged"], moment) == KILLED
    assert project.json("resume")["best"] == {"attempt": 2, "score": 7}
    assert (project.count("proposals"), project.count("evaluations")) == (2, 4) and project.json("verify")[
        "ok"
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"slots": 0}, "a number from 1"),
        ({"slots": ["0", "1"]}, "CUDA_VISIBLE_DEVICES"),
        ({"slots": [{"TMPDIR": "x"}]}, "set by autoresearch"),
    ],
    ids=str,
)
def test_bad_slots_are_explained(project, keys, message):
    with pytest.raises(AssertionError, match=message):
        project.judge(**keys)


def test_what_looks_like_a_timing_gets_a_warning_unless_its_slots_are_set(project):
    for slots, warned in (({}, True), ({"slots": 2}, False)):
        project.judge("echo latency_ms: 1", metric="latency_ms", **slots)
        project.plan(value(1), search={"workers": 2})
        assert ("slots = 1" in project.call("run").stderr) == warned


def test_an_objective_cannot_set_the_evaluators_variables(project):
    project.plan(value(1), search={"slots": [{"LD_PRELOAD": "x"}]})
    assert "belongs at the top of the evaluator file" in project.error("run")


def test_a_submission_is_free_of_the_budget_and_frees_nobody_else(project):
    project.judge(f"test ! -e src/mine || {{ {project.gate()}; }}; {SUM}")
    paid = """echo '{"cost": 1}' > $AUTORESEARCH_REPORT"""
    project.plan(
        *(
            f"test $AUTORESEARCH_ATTEMPT = 1 || {{ {project.gate('go')}; }}; {value(n)}; {paid}"
            for n in range(11, 30)
        ),
        search={"workers": 3},
        budget={"cost": 5},
    )
    project.start("run")
    until(lambda: project.count("proposals") == 4)
    project.write({"src/mine": "-1"})
    submit = project.start("submit")
    until(lambda: project.json("status")["submissions"])
    project.open("go")
    project.at_gate()
    until(lambda: len(project.json("status")["in_flight"]) == 1)
    project.open()
    assert submit.wait(60) == 0 and project.json("wait")["cost"] == 5


def test_a_first_proposal_that_fails_has_shown_no_price(project):
    paid = [f"""{value(n)}; echo '{{"cost": 1}}' > $AUTORESEARCH_REPORT""" for n in range(11, 20)]
    assert project.search("exit 1", *paid, search={"workers": 6}, budget={"cost": 2})["usage"]["cost"] == 2


def test_a_submission_to_a_stopped_run_uses_up_no_other_attempt(project):
    project.plan(*(f"{project.gate(str(n))}; {value(10 + n)}" for n in (1, 2, 3)), search={"workers": 3})
    project.start("run")
    for name in "123":
        project.at_gate(name)
    project.call("stop")
    project.write({"src/value": "5"})
    assert project.json("submit")["attempt"] == 1
    for name in "123":
        project.open(name)
    project.call("resume")
    assert project.verdicts() == ["kept", "not_better", "not_better"]


def test_an_attempt_that_waits_for_its_proposer_is_left_for_resume_or_withdrawn_at_the_finish(project):
    project.plan("exit 75", value(8), search={"workers": 2})
    project.start("run")
    until(lambda: project.count("proposals") and project.json("status")["attempts"])
    run = project.json("stop", "--after")
    assert (run["state"], [each["attempt"] for each in run["in_flight"]]) == ("stopped", [1])
    assert project.json("brief", 1)["attempt"] == 1
    assert project.json("resume", "--finish")["state"] == "finished" and project.verdicts() == [
        "withdrawn",
        "kept",
    ]


def test_a_try_does_not_queue_until_its_proposer_times_out(project):
    project.judge(f'test "$(cat src/value)" != 8 || {{ {project.gate()}; }}; {SUM}', slots=1)
    wait = f"while [ ! -e {project.outside}/gate.pid ]; do sleep 0.02; done"
    project.search(
        value(8),
        f"{wait}; {value(11)}; $AUTORESEARCH_TRY; touch {project.outside}/gate",
        search={"workers": 2},
        proposer={"timeout": 10},
    )
    assert project.verdicts() == ["kept", "not_better"] and "is busy" in project.call("logs", 2).stdout


def test_follow_says_whose_lines_it_prints(project):
    first = f"echo one; {project.gate('a')}; echo three; {value(11)}"
    project.plan(first, f"{project.gate('b')}; echo two; {value(12)}", search={"workers": 2})
    project.start("run")
    project.at_gate("a"), project.at_gate("b")
    follow, said = project.start("logs", "--follow"), {}
    for line in follow.stdout:
        if line.startswith("=="):
            heading = line.split()[2]
        elif not line.startswith(("$", "score")):
            said[line.strip()] = heading
            project.open("b" if line == "one\n" else "a")
    assert said == {"one": "1,", "two": "2,", "three": "1,"}
