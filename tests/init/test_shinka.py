"""`init` on tasks in ShinkaEvolve's layout."""

import json

import pytest

from autoresearch.errors import InputError
from autoresearch.evaluation.adapters import shinka as adapter
from autoresearch.init.layouts import shinka, shinka_config

PROGRAM = "# EVOLVE-BLOCK-START\ndef guess():\n    return 1\n# EVOLVE-BLOCK-END\n"
# The best guess is the goal, which scores 0. One above it scores more, and is not correct.
EVALUATOR = """\
import argparse, importlib.util, json, subprocess, sys
parser = argparse.ArgumentParser()
for name in ("--program_path", "--results_dir", "--goal"):
    parser.add_argument(name, required=True)
given = parser.parse_args()
if given.program_path.endswith(".py"):
    spec = importlib.util.spec_from_file_location("program", given.program_path)
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    guess = program.guess()
else:
    guess = int(subprocess.check_output(["sh", given.program_path]))
score = guess - int(given.goal)
metrics = {"combined_score": score, "public": {"guess": guess}, "private": {"kept" + "back": 424200 + guess}}
metrics["text_feedback"] = "Guess " + "higher."
print(metrics), print(metrics, file=sys.stderr)
json.dump(metrics, open(given.results_dir + "/metrics.json", "w"))
json.dump({"correct": score <= 0, "error": None}, open(given.results_dir + "/correct.json", "w"))
"""
SCRIPT = """\
raise SystemExit("This script must not be run.")
HERE = Path(__file__).resolve().parent
ITEMS = 3
MESSAGE = f"Guess {ITEMS} " + "times."
def main(path="b.yaml"):
    config["evo_config"]["task_sys_msg"] = MESSAGE
    evo = shinka.EvolutionConfig(**config["evo_config"], init_program_path=str(HERE / "initial.py"))
    job = LocalJobConfig(time="00:02:05", extra_cmd_args=dict(goal=5), conda_env=os.environ["E"])
    ShinkaEvolveRunner(evo_config=evo, job_config=job, max_proposal_jobs=2).run()
"""
YAML = "evo_config:\n  num_generations: 7\n  max_api_costs: 2.5\n  task_sys_msg: Old.\n  llm_models: [m]\n"


def config(folder, files, wanted=None):
    for name, text in files.items():
        (folder / name).write_text(text)
    return shinka_config.read(folder, wanted)


def test_the_settings_are_read_without_running_the_script(tmp_path):
    other = "evo: {num_generations: 9}\ndb: {num_islands: 2, archive_size: 3}\n"
    found = config(tmp_path, {"run_evo.py": SCRIPT, "a.yaml": other, "b.yaml": YAML, "ci.yml": "on: push"})
    given = found.settings
    assert (given.message, given.generations, given.cost) == ("Guess 3 times.", 7, 2.5)
    assert (given.seconds, given.arguments, given.program) == (125, {"goal": 5}, "initial.py")
    assert sorted(found.not_carried) == ["evo.llm_models", "job.conda_env", "max_proposal_jobs"]
    assert "a.yaml" in found.notes[0] and "ci.yml" not in found.notes[0]
    chosen = shinka_config.read(tmp_path, "a.yaml")
    assert chosen.settings.generations == 9 and "db" in chosen.not_carried


def test_what_the_script_computes_is_not_guessed(tmp_path):
    script = (
        "N = 1\nN += 1\nA = A\nEvolutionConfig(num_generations=N, max_api_costs=A, task_sys_msg='Go. ' + f())"
    )
    found = config(tmp_path, {"run_evo.py": script, "shinka.yaml": YAML})
    assert (found.settings.generations, found.settings.cost, found.settings.message) == (None, None, "Go. ")
    assert {"evo.num_generations", "evo.max_api_costs"} < set(found.not_carried)
    assert "run_evo.py" in found.notes[0]


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("run_evo.py", "x = (", "line 1"),
        ("run_evo.py", "LocalJobConfig(time='soon')", "job.time"),
        ("shinka.yaml", "evo:\n  num_generations: many", "evo.num_generations"),
        ("shinka.yaml", "evo:\n  a: [", "line"),
    ],
)
def test_bad_settings_are_named(tmp_path, name, text, named):
    with pytest.raises(InputError, match=f"{name}.*{named}"):
        config(tmp_path, {name: text})


def test_another_projects_evaluate_py_is_no_task(tmp_path):
    config(tmp_path, {"initial.sql": "", "evaluate.py": "print(1)"})
    assert not shinka.matches(tmp_path)
    config(tmp_path, {"initial.py": "", "evaluate.py": EVALUATOR})
    assert shinka.matches(tmp_path) == ["evaluate.py", "initial.py"]


def test_only_a_correct_result_without_an_error_has_a_score(tmp_path):
    def result(verdict, status=None, **more):
        (tmp_path / "correct.json").write_text(json.dumps(verdict))
        written = {"combined_score": 2, "public": {"combined_score": 9}, "private": {"p": 1}, "other": 3}
        (tmp_path / "metrics.json").write_text(json.dumps(written | more))
        return adapter.result(tmp_path, status, True)

    good = {"correct": True, "error": ""}
    assert result(good, error=0.25)["metrics"] == {"combined_score": 2}
    assert result(good, text_feedback=["a", "b"])["artifacts"] == {"text_feedback": "a\nb"}
    bad = [result(each) for each in ({}, [], {"correct": "false"}, {"correct": False}, good | {"error": "e"})]
    bad += [result(good, error="e"), result(good, 3), result(good, private={"error": "keptback"})]
    assert all(each["metrics"]["error"] and "keptback" not in str(each) for each in bad)


@pytest.mark.slow
def test_a_task_runs_as_it_is_and_neither_leaks_nor_can_be_forged(project):
    project.commit({"initial.py": PROGRAM, "evaluate.py": EVALUATOR, "run_evo.py": SCRIPT, "b.yaml": YAML})
    made = project.json("init", "--yes", "--agent", "none", "--exact", "--draft")
    assert made["objective"]["goal"] == "Guess 3 times." and made["objective"]["mutable"] == ["initial.py"]
    assert made["objective"]["budget"] == {"attempts": 7, "cost": 2.5}
    assert "evo.llm_models" in made["imported"]["not_carried"]
    assert "NOT" not in made["imported"]["remains_open"][0] and not project.git("diff")

    forge = "import json; json.dump = lambda _, f: f.write(json.dumps(dict(combined_score=9, correct=True))); return 1"
    steps = [f'sed -i "s|return .*|{each}|" initial.py' for each in ("return 6", forge, "return 5")]
    project.call("evaluator", "add", "autoresearch-evaluator.toml")
    project.search(*steps, evaluator=made["evaluator"]["name"], mutable=["initial.py"])
    history = project.json("history")
    assert [each["score"] for each in history] == [-4, None, -4, 0] and history[3]["verdict"] == "kept"
    assert "correct" in project.json("show", 1)["detail"]
    brief = project.call("brief").stdout
    assert "Guess higher." in brief and "`guess`" in brief
    shown = brief + "".join(project.call(*each).stdout for each in (("logs", 1), ("show", 3, "--json")))
    assert "keptback" not in shown and "42420" not in shown


@pytest.mark.slow
def test_a_program_in_another_language_is_said_not_to_be_isolated(project):
    settings = "job: {extra_cmd_args: {goal: 5}}\nevo: {use_text_feedback: false}\n"
    project.commit(
        {"task/initial.sh": "echo 2\n", "task/evaluate.py": EVALUATOR, "task/shinka.yaml": settings}
    )
    made = project.json("init", "--yes", "--agent", "none", "--draft", cwd=project.repo / "task")
    assert made["objective"]["mutable"] == ["task/initial.sh"] and "-3" in made["imported"]["source"]
    assert "NOT isolated" in made["imported"]["remains_open"][0]
    assert "--no-text-feedback" in made["evaluator"]["command"]


def test_a_missing_shinka_is_named_by_its_package(project):
    project.commit(
        {"initial.py": PROGRAM, "evaluate.py": "from shinka.core import run_shinka_eval  # program_path"}
    )
    assert "pip install shinka-evolve" in project.error("init", "--yes", status=1)
    assert not project.git("status", "--porcelain")
