"""A rejected candidate is not measured twice."""

from tests.harness import value

JUDGE = """echo "score: $(($(cat src/value) + $(python -S -c 'exec(open("src/m.py").read()); print(X)')))" """


def test_layout_is_not_new_but_a_changed_file_is(project):
    project.commit({"src/m.py": "X = 1\nY = 1\n"})
    project.judge(JUDGE)
    worse = "sed -i 's/X = 1/X = 2/' src/m.py"
    project.search(
        f"""{worse}; echo '{{"hypothesis": "Two is better"}}' > $AUTORESEARCH_REPORT""",
        worse,
        "sed -i 's/X = 1/# now!\\nX=(2)/' src/m.py",
        f"cp $AUTORESEARCH_BRIEF {project.outside}/brief; {value(9)}",
        worse,
        f"{value(8)}; sed -i 's/Y = 1/Y = 2/' src/m.py",
        worse,
    )
    assert project.verdicts() == ["not_better", "repeat", "repeat", "kept", "repeat", "kept", "not_better"]
    assert project.count("evaluations") == 5
    assert "repeats attempt 1" in (project.outside / "brief").read_text()
    assert "Two is better" in project.json("show", 5)["detail"]


def test_earlier_runs_count_with_the_same_evaluator_parent_and_settings(project):
    def search(*steps, **keys):
        """Without committing the objective, so that each run starts from the same tree."""
        project.plan(*steps, **keys)
        project.git("reset", "-q", start)
        project.call("run")
        return project.verdicts()

    start, steps = project.git("rev-parse", "HEAD"), (value(11), value(12), value(9.9))
    assert search(*steps, selection={"min_gain": 1}) == ["not_better", "not_better", "below_min_gain"]
    first = project.json("status")["run"]
    assert search(*steps, budget={"attempts": 3, "failures": 1}) == ["repeat", "repeat", "kept"]
    assert project.json("show", 2)["repeats"] == {
        "run": first,
        "attempt": 2,
        "score": 12,
        "reason": "not_better",
    }
    assert search(value(11), policy={"allow_repeats": True}) == ["not_better"]
    assert search(f"touch src/other; {value(9)}", value(11)) == ["kept", "not_better"]
    project.judge(timeout=100)
    assert search(value(11)) == ["not_better"]


def test_a_proposer_that_keeps_repeating_itself_halts_the_run(project):
    run = project.search(*[value(11)] * 4, budget={"attempts": 4, "failures": 2}, status=1)
    assert (run["reason"], run["attempts"]) == ("failures", 3) and "repeats attempt 1" in run["detail"]


def test_a_tuner_that_has_tried_every_point_finishes(project):
    project.commit({"src/m.py": "X = 3\n"})
    project.judge(JUDGE)
    tuner = {"kind": "tune", "parameters": {"src/m.py#X": {"choices": [1, 2, 3]}}}
    run = project.search(proposer=tuner, budget={"attempts": 20, "failures": 3})
    assert (run["state"], run["reason"], run["best"]["score"]) == ("finished", "exhausted", 11)
