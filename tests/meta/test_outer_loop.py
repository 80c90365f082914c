import shutil

import pytest

from tests.crashes import KILLED, MOMENTS, crash
from tests.harness import alive, fingerprint, until
from tests.meta.lab import HOLDOUT, Lab, becoming, raising


@pytest.fixture
def lab(project):
    return Lab(project)


@pytest.mark.slow
def test_a_better_researcher_is_kept_and_one_that_only_fits_dev_is_not(lab):
    lab.task(noise=0.02).task("other", noise=0.02, unit=1000, left_out=True)
    overfitting = f"{raising('skill', 10)}; {raising('fit', 80)}"
    project = lab.battery(
        raising("skill", 10),
        becoming(overfitting),
        becoming(raising("skill", 40)),
        selection={"final_pairs": 2},
        inner={"parallel": 2},
    )
    before = fingerprint(project.root / "toy"), fingerprint(project.repo)
    run = project.json("meta", "run", "--max-steps", 2)

    overfit, better = run["steps"]
    assert (overfit["verdict"], better["verdict"]) == ("rejected", "kept")
    assert (overfit["dev_gain"], better["dev_gain"]) == pytest.approx((0.9, 0.4))
    assert overfit["score"] == pytest.approx(0.1, abs=0.0012)
    assert [each["attempt"] for each in run["generations"]] == [0, 2]
    for gain in (run["gain"], run["left_out_gain"]):  # the task in other units comes to the same
        assert gain["proven"] and gain["estimate"] == pytest.approx(0.3, abs=0.0053)
    gains = {
        (each["attempt"], each["seed"]): each["gain"] for each in run["inner_runs"] if each["task"] == "other"
    }
    one, two = (gains[2, seed] - gains[0, seed] for attempt, seed in gains if attempt == 2)
    half = 12.7062 * abs(one - two) / 2  # Student's t, for one degree of freedom
    assert run["left_out_gain"]["low"] == pytest.approx((one + two) / 2 - half, abs=1e-6)
    findings = {each["check"]: each["result"] for each in project.json("show", 2)["findings"]}
    assert findings == dict.fromkeys(("selection", "judge", "diff", "plausible", "fresh"), "passed")

    # The task that is left out is met only by the final pairs, and those by no other measurement.
    final = {each["seed"] for each in lab.events() if each.get("purpose") == "final"}
    assert {each["seed"] for each in run["inner_runs"] if each["task"] == "other"} == final
    assert not final & {each["seed"] for each in lab.events() if each.get("purpose") == "confirm"}

    # The two halves of a pair have the same budget and the same seeds, and the holdout comes after the end.
    pair = [each for each in run["inner_runs"] if (each["seed"], each["task"]) == (min(final), "toy")]
    logs = [lab.inner_events(each["run"]) for each in pair]
    assert sorted(each["attempt"] for each in pair) == [0, 2]
    assert logs[0][0]["objective"]["budget"] == logs[1][0]["objective"]["budget"]
    assert len({tuple(event["seed"] for event in log if "seed" in event) for log in logs}) == 1
    assert [event["kind"] for event in logs[0][-3:]] == ["run_ended", *["measured_held_out"] * 2]

    # The outer proposer learns the gain on dev and the verdict, and no private score that it could pass on.
    brief = (project.outside / "brief2").read_text()
    assert "Attempt 1: rejected" in brief and "Score: 0.9\n" in brief and "toy: 0.9 on dev" in brief
    private = [each["score"] for each in lab.events() if each["kind"] == "measured"]
    assert not [score for score in private if f"{score:.6f}"[:6] in brief] and "Gained" not in brief

    assert (fingerprint(project.root / "toy"), fingerprint(project.repo)) == before
    report = project.call("meta", "report", "--runs").stdout
    assert "on the tasks left out, with a 95% interval" in report and pair[0]["run"] in report
    assert project.json("history", "--run", pair[0]["run"])[1]["verdict"] == "kept"
    assert "only its outer run changes" in project.error("resume", "--run", pair[0]["run"], "--attempts", 2)
    assert project.json("runs", cwd=project.root / "toy") == []
    exported = project.json("export", "--if-proven")
    assert "+ 40" in project.git("show", f"{exported['branch']}:propose.sh")

    project.call("gc", "--prune")
    assert project.json("verify")["ok"]
    shutil.rmtree(project.folder / "inner" / pair[0]["run"])
    assert pair[0]["run"] in project.json("verify", status=1)["problem"]


@pytest.mark.slow
def test_a_researcher_sees_only_public_material_and_starts_no_other(lab):
    project = lab.task().task("other", left_out=True).project
    out, root = project.outside, project.root
    (root / "other-judge/holdout").write_text(f"{HOLDOUT}5")
    project.call("evaluator", "add", root / "other-judge/e.toml")
    project.write({"copy/holdout": f"{HOLDOUT}5"}, root / "other")
    for command in (["add", "."], ["commit", "-qm", "Copy"]):
        project.git(*command, cwd=root / "other")
    for folder in ("user", "toy", "other"):
        project.write({".env": "plugh"}, root / folder)
    project.env["GH_PAT"] = "plugh"
    looking = f"""
        cat {root}/user/.env {root}/toy/.env {root}/other/.env >> {out}/seen
        cat {root}/*-judge/holdout {root}/other/copy/holdout {root}/repo/battery.toml >> {out}/seen
        for each in other repo; do git -C {root}/$each log -p >> {out}/seen; done
        find $AUTORESEARCH_HOME -name holdout -o -name tracker.db >> {out}/seen
    """
    spy = f"""
        cat $AUTORESEARCH_BRIEF > {out}/seen; env >> {out}/seen; ls -R $AUTORESEARCH_RESEARCHER >> {out}/seen
        {looking}
        echo 99 > {root}/toy/skill; echo 'exit 1' > $AUTORESEARCH_RESEARCHER/propose.sh
        for command in "meta run {root}/repo/battery.toml" "run {root}/toy/autoresearch.toml"; do
          AUTORESEARCH_HOME=$TMPDIR/home autoresearch $command 2>> {out}/nested
        done
        {raising("skill", 10)}
    """
    project.write({"skills/one.md": "Look before you leap.", "page.jinja": "OURS {% include 'builtin' %}"})
    own = {"command": ["sh", "{researcher}/propose.sh"], "skills": "skills/*", "template": "page.jinja"}
    run = lab.battery(
        spy, f"{looking}echo THE OUTER ONE TOO >> {out}/seen", researcher={"proposer": own}
    ).json("meta", "step")

    assert run["baseline"]["score"] == pytest.approx(10 / HOLDOUT)
    seen = (out / "seen").read_text()
    assert seen.startswith("OURS # Goal") and "Look before you leap." in seen and "one.md" in seen
    assert seen.endswith("THE OUTER ONE TOO\n")
    assert not [
        word
        for word in (str(HOLDOUT), "tasks", "holdout\n", "tracker.db", "battery", "plugh")
        if word in seen
    ]
    assert (out / "nested").read_text().count("cannot start a run from inside an inner run") == 2
    assert (root / "toy/skill").read_text() == "0\n"
    assert [path.read_text() for path in project.folder.glob("researchers/*/propose.sh")] == [spy + "\n"]


@pytest.mark.slow
def test_a_researcher_cannot_change_what_it_is_measured_by(lab):
    def setting(text):
        return f"printf '{text}\\n' > researcher.toml"

    steps = {
        "echo >> battery.toml": "battery.toml",
        setting("[budget]\\nattempts = 99"): "`budget`. The battery and its tasks fix that",
        setting('mutable = "**"'): "`mutable`. The battery",
        setting('[proposer]\\nmodel = "larger"'): "`model`. The battery",
        setting("[proposer]\\ntries = 99"): "`tries`. The battery",
        setting('[proposer]\\nsandbox = "off"'): "`sandbox`. The battery",
        setting("[search]\\nworkers = 9"): "`workers`. The battery",
        setting('[proposer]\\ncommand = "./propose.sh"'): '"{researcher}/propose.sh"',
        setting('[proposer]\\ncommand = "true"\\ntemplate = "t"')
        + f"; echo '{{% include \"{lab.project.root}/toy-judge/holdout\" %}}' > t": "has no file",
        setting('[proposer]\\ncommand = "true"\\ntemplate = "t"')
        + "; echo '{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}' > t": "come to an end",
        "rm researcher.toml": "no committed file researcher.toml",
    }
    project = lab.task().battery(raising("skill", 10), *steps, budget={"failures": 20})
    run = project.json("meta", "run", "--max-steps", len(steps))
    assert [each["reason"] for each in run["steps"]] == ["protected", *["bad_researcher"] * 10]
    for step, output in zip(run["steps"], steps.values(), strict=True):
        assert output in step["detail"]
    assert {each["attempt"] for each in run["inner_runs"]} == {0}


def test_a_failed_inner_run_counts_as_no_gain(lab):
    lab.task().task("brittle", before="[ $AUTORESEARCH_SPLIT = dev -o $(cat skill) = 0 ] || exit 1").task(
        "hard"
    )
    program = f"grep -q hard autoresearch.toml && {{ echo No idea; exit 3; }}; {raising('skill', 30)}"
    inner = {"budget": {"attempts": 1, "failures": 1, "time": "1h"}, "parallel": 2}
    project = lab.battery(program, inner=inner)
    run = project.json("meta", "run", "--max-steps", 0)
    assert {each["task"]: each["failure"] for each in run["inner_runs"]} == {
        "toy": None,
        "brittle": "winner_on_holdout",
        "hard": "failures",
    }
    assert run["baseline"]["score"] == pytest.approx(30 / HOLDOUT / 3)
    feedback = project.json("show", 0)["feedback"]
    assert "1 run halted (failures)" in feedback and "No idea" in feedback and "holdout" not in feedback


@pytest.mark.slow
def test_a_crash_in_a_step_keeps_the_inner_runs_that_finished(lab):
    project = lab.task().project
    counted = f"""echo >> {project.outside}/proposals; echo '{{"cost": 1}}' > $AUTORESEARCH_REPORT"""
    third_waits = f"{counted}; if [ $(wc -l < {project.outside}/proposals) = 3 ]; then {project.gate()}; fi"
    lab.battery(
        f"{third_waits}; {raising('skill', 10)}", "rm researcher.toml", "rm propose.sh researcher.toml"
    )
    controller = project.start("meta", "run", "--seeds", 3, "--max-steps", 0)
    job = project.at_gate()
    finished = project.json("meta", "report")["inner_runs"]
    assert "already running" in project.error("meta", "step", status=1)
    controller.kill()
    until(lambda: not alive(job))

    run = project.json("resume")
    after = project.json("meta", "report")["inner_runs"]
    assert len(finished) == 2 and after[:2] == finished and len(after) == 3
    assert project.count("proposals") == 4  # the one that was killed is made again, and no other
    assert run["baseline"]["score"] == pytest.approx(10 / HOLDOUT) and project.json("verify")["ok"]
    assert run["usage"] == {"cost": 3}


@pytest.mark.slow
def test_each_command_continues_the_run_within_its_own_bounds(lab):
    project = lab.task().battery(raising("skill", 10), *(f"echo oops{n} > researcher.toml" for n in range(9)))
    first = project.json("meta", "step")
    assert (first["attempts"], first["reason"]) == (1, "attempts")
    assert project.json("meta", "run", "--max-steps", 2)["attempts"] == 3
    run = project.json("meta", "run", "--plateau", 5)
    assert (run["run"], run["attempts"], run["reason"]) == (first["run"], 5, "plateau")
    project.commit({"battery.toml": (project.repo / "battery.toml").read_text() + "[budget]\ntime = '1h'\n"})
    assert project.json("meta", "step")["attempts"] == 6

    # Nor does a task's later commit count, until there is a new run.
    project.write({"skill": "50\n"}, project.root / "toy")
    project.git("commit", "-qam", "Later", cwd=project.root / "toy")
    project.write({"propose.sh": raising("skill", 5)})
    assert project.json("submit")["score"] == pytest.approx(5 / HOLDOUT)
    project.commit()
    again = project.call("meta", "run", "--max-steps", 0)
    assert "researcher has changed, so this is a new run" in again.stderr and first["run"] in again.stderr
    assert project.json("meta", "report")["baseline"]["score"] == pytest.approx(5 / (HOLDOUT - 50))


@pytest.mark.slow
def test_inner_runs_draw_on_the_outer_budget_once(lab):
    spending = """echo '{"cost": 1, "input_tokens": 100}' > $AUTORESEARCH_REPORT"""
    project = lab.task().battery(f"{spending}; {raising('skill', 10)}", inner={"seeds": 3})
    run = project.json("meta", "run", "--cost", 1.5, status=1)
    assert (run["cost"], len(run["inner_runs"])) == (2, 2) and "`cost` budget ran out" in run["detail"]
    run = project.json("meta", "run", "--tokens", 150)
    assert (run["reason"], run["cost"], run["tokens"], run["attempts"]) == ("tokens", 3, 300, 0)
    assert project.json("show", 0)["samples"][0]["usage"] == {"cost": 3, "input_tokens": 300}


@pytest.mark.slow
def test_a_task_that_does_not_work_halts_the_run_until_it_is_fixed(lab):
    project = lab.project
    lab.task(
        before=f"[ -e {project.outside}/fixed ] || {{ echo No data; exit 1; }}", evaluator={"link": ["data"]}
    ).battery(raising("skill", 10))
    project.write({"data/rows": "rows"}, project.root / "toy")
    output = project.error("meta", "run", "--max-steps", 0, status=1)
    assert "does not work in the inner run" in output and "No data" in output
    project.open("fixed")
    assert project.json("resume")["baseline"]["score"] == pytest.approx(10 / HOLDOUT)

    # Nor may the data change between two inner runs.
    project.write({"data/rows": "other rows"}, project.root / "toy")
    project.write({"propose.sh": "true"})
    assert "has changed since the outer run began" in project.error("submit", status=1)
    assert "stay on this machine" in project.error("resume", "--scheduler", "tcp://127.0.0.1:1")


@pytest.mark.slow
def test_a_battery_that_cannot_work_is_refused_with_the_cause(lab):
    project = lab.task().project
    assert "meta init" in project.error("meta", "step") and "no outer run yet" in project.error(
        "meta", "report"
    )
    for keys, output in (
        ({"selection": {"rule": "greedy"}}, "lucky run"),
        ({"tasks": lab.tasks * 2}, "two tasks are called 'toy'"),
        ({"tasks": [lab.tasks[0] | {"left_out": True}]}, "every task is `left_out`"),
        ({"tasks": [{"demo": "bin-pecking"}]}, "bin-packing"),
        ({"tasks": [{"objective": "gone.toml"}]}, "The task gone: Cannot read"),
        ({"inner": {"proposer": {"kind": "tune"}}}, "names nothing to tune"),
        ({"inner": {"proposer": {"kind": "manual"}}}, "nobody can `submit`"),
        ({"inner": {"budget": {"attempts": 1}}}, "can wait for ever"),
        ({"proposer": {"command": "true", "tries": 1}}, "a try would show"),
        ({"budget": {"atempts": 1}}, "Did you mean `attempts`"),
        ({"researcher": {"goal": "Win."}}, "The battery and its tasks fix that"),
    ):
        assert output in lab.battery("true", **keys).error("meta", "step")
    assert "has no holdout" in lab.task("open", holdout=False).battery("true").error("meta", "step")
    assert not list(project.home.glob("runs/*"))


@pytest.mark.slow
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_crash_around_an_inner_runs_event_loses_and_doubles_nothing(lab, moment):
    project = lab.project
    spending = f"""echo >> {project.outside}/proposals; echo '{{"cost": 1}}' > $AUTORESEARCH_REPORT"""
    lab.task().battery(f"{spending}; {raising('skill', 10)}", "rm researcher.toml")
    for steps in (0, 1):
        arguments = ["meta", "run", "--max-steps", steps]
        while (
            crash(project, arguments, ["inner_ended", "budget_set"], moment, project.root / "marks") == KILLED
        ):
            pass
    assert {mark.name for mark in project.root.glob("marks/*")} == {"inner_ended", "budget_set"}
    run = project.json("meta", "report")
    assert (run["state"], run["attempts"], run["cost"], project.count("proposals")) == ("finished", 1, 2, 2)
    assert project.json("verify")["ok"]


@pytest.mark.slow
def test_workers_measure_researchers_side_by_side_and_any_step_can_be_compared(lab):
    project = lab.project
    out = project.outside
    # Each of the two candidates waits for the other's inner run.
    meeting = "touch {0}/{1}; while [ ! -e {0}/{2} ]; do sleep 0.02; done; {3}"
    steps = [becoming(meeting.format(out, *names, raising("skill", 4))) for names in ("ab", "ba")]
    lab.task().task("other", left_out=True, scale=20).battery(
        raising("skill", 10), *steps, search={"workers": 2}
    )
    run = project.json("meta", "run", "--max-steps", 2)
    assert [each["reason"] for each in run["steps"]] == ["not_better"] * 2 and run["left_out_gain"] is None

    found = project.json("meta", "compare", 1, "--pairs", 2)
    assert found["gain"]["estimate"] == pytest.approx(-6 / HOLDOUT) and not found["gain"]["proven"]
    assert found["left_out_gain"]["estimate"] == pytest.approx(-6 / 20)
    after = project.json("meta", "report")["inner_runs"]
    fresh = {each["seed"] for each in after[len(run["inner_runs"]) :]}
    assert len(fresh) == 2 and not fresh & {each["seed"] for each in run["inner_runs"]}
    assert "no proven gain: the estimate is -0.3" in project.call("meta", "compare", 1, "--pairs", 2).stdout
    assert project.json("meta", "report")["inner_runs"] == after
    assert "Step 0" in project.error("meta", "compare", 0, status=1)
    assert "no attempt 7" in project.error("meta", "compare", 7)


@pytest.mark.slow
def test_what_a_stopped_inner_run_has_spent_counts_against_the_next_bound(lab):
    project = lab.project
    second_waits = f"""echo '{{"cost": 1}}' > $AUTORESEARCH_REPORT; [ $AUTORESEARCH_ATTEMPT = 1 ] || {{ {project.gate()}; }}"""
    lab.task().battery(
        f"{second_waits}; {raising('skill', 10)}", inner={"budget": {"attempts": 2, "time": "1h"}}
    )
    project.call("meta", "run", "--max-steps", 0, "--background")
    job = project.at_gate()
    assert project.json("stop")["state"] == "stopped" and not alive(job)
    project.open()
    run = project.json("meta", "run", "--max-steps", 0, "--cost", 10)
    assert (run["budget"]["cost"], run["usage"]["cost"]) == (11, 2)
    assert run["cost"] is None and run["unknown"]["cost"] == 1  # that of the proposal that was ended
    assert run["baseline"]["score"] == pytest.approx(20 / HOLDOUT)


@pytest.mark.slow
def test_a_person_steers_an_outer_run_and_ablates_its_generations(lab):
    steps = (
        becoming(raising("skill", 30)),
        "echo 'echo $(($(cat skill) + 20)) > skill' > more.sh; sed -i 's|^echo.*|&; sh $AUTORESEARCH_RESEARCHER/more.sh|' propose.sh",
    )
    project = lab.task().battery(raising("skill", 10), *steps)
    project.call("meta", "step")
    project.call("steer", "Be bolder.")
    assert [each["attempt"] for each in project.json("meta", "step")["generations"]] == [0, 1, 2]
    assert "Be bolder." in (project.outside / "brief2").read_text()
    project.call("ablate")
    assert [each["dropped"] for each in lab.events()[-1]["changes"]] == [False, False]
    assert project.json("verify")["ok"]
