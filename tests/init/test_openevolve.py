"""`init` in the folder of an OpenEvolve task."""

import subprocess
import tomllib

import pytest

from autoresearch.errors import InputError
from autoresearch.init.layouts import openevolve_config

PROGRAM = "# EVOLVE-BLOCK-START\ndef size(): return 5\n# EVOLVE-BLOCK-END\n"
EVALUATOR = """
import importlib.util
from openevolve.evaluation_result import EvaluationResult

def size(path):
    spec = importlib.util.spec_from_file_location("program", path)
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    return program.size()

def evaluate_stage1(path):
    return {"combined_score": 1.0 if size(path) < 100 else 0.4}

def evaluate(path):
    try:
        value = size(path)
        if value == 2:
            return {"combined_score": 0.0}
        return EvaluationResult({"combined_score": -value, "cost": 7}, {"advice": f"{value} is too large"})
    except Exception as error:
        return {"combined_score": 0.0, "error": str(error)}

evaluate_stage2 = evaluate
"""
CONFIG = """
max_iterations: 4
llm:
  primary_model: small
  api_base: https://models.example.invalid/v1
  api_key: made-up-key-12345
  temperature: 0.3
prompt:
  system_message: |
    Make it small.
    Keep it "right".
database:
  num_islands: 3
evaluator:
  timeout: 60
  cascade_thresholds: [0.5]
"""
TASK = {"task/initial_program.py": PROGRAM, "task/evaluator.py": EVALUATOR, "task/config.yaml": CONFIG}


@pytest.mark.slow
def test_a_task_is_set_up_unchanged_and_only_a_real_gain_wins(project):
    folder = project.repo / "task"
    project.write(TASK | {"task/.env": "KEY=made-up"})
    command = project.error("init", "--yes", cwd=folder).splitlines()[-1]
    subprocess.run(command, shell=True, cwd=folder, env=project.env, check=True)
    assert project.git("ls-files", "task").split() == sorted(TASK)

    made = project.json("init", "--yes", cwd=folder, status=1)
    assert [each["topic"] for each in made["check"]["findings"]] == ["consent"]
    assert not project.git("status", "--porcelain", "--untracked-files=no")
    assert {"database", "llm.api_key"} <= set(made["imported"]["not_carried"])
    assert "NOT isolated" not in str(made["imported"]) and "made-up-key" not in str(made)
    assert made["evaluator"]["frozen"] == ["task/evaluator.py", "task/config.yaml"]
    written = (folder / "autoresearch.toml").read_text()
    assert tomllib.loads(written) == {
        "goal": 'Make it small.\nKeep it "right".',
        "evaluator": "task",
        "mutable": ["task/initial_program.py"],
        "proposer": {
            "model": "small",
            "base_url": "https://models.example.invalid/v1",
            "api_key_env": "OPENAI_API_KEY",
            "options": {"temperature": 0.3},
        },
        "budget": {"attempts": 4},
    }

    # True scores are negative, so the failure's 0 and the first stage's 0.4 would both be gains.
    edits = (f"sed -i 's/return 5/return {value}/' task/initial_program.py" for value in (2, 200, 3))
    project.search(*edits, evaluator="task", mutable=["task/initial_program.py"])
    assert project.verdicts() == ["crash", "stage", "kept"]
    assert "exactly 0" in project.call("history").stdout
    shown = project.json("show", "3")
    assert shown["score"] == -3 and "3 is too large" in str(shown) and "task_cost" in str(shown)


@pytest.mark.slow
def test_a_program_that_is_run_is_said_not_to_be_isolated(project):
    evaluator = "import subprocess, timeit\ndef evaluate(path): return {'a': 1, 'b': int(subprocess.check_output(['sh', path]))}"
    project.commit({"evaluator.py": evaluator, "initial_program.sh": "echo 3"})
    made = project.json("init", "--yes", "--draft", "--agent", "none")
    assert "NOT isolated" in made["imported"]["remains_open"][0] and made["evaluator"]["timed"]
    assert made["imported"]["source"].endswith(" 2") and made["objective"]["mutable"] == [
        "initial_program.sh"
    ]


@pytest.mark.slow
def test_an_evaluator_that_needs_the_real_objects_gets_them_and_that_is_said(project):
    evaluator = EVALUATOR.replace("program.size()", "program.Five() + 0")
    project.commit({"evaluator.py": evaluator, "initial_program.py": "class Five:\n  __add__ = lambda *_: 5"})
    made = project.json("init", "--yes", "--draft", "--agent", "none")
    assert "NOT isolated" in made["imported"]["remains_open"][0]
    assert "--in-process" in made["evaluator"]["command"]


@pytest.mark.slow
def test_a_missing_package_names_the_next_step(project):
    project.commit(TASK | {"task/initial_program.py": "import not_installed", "task/requirements.txt": "x"})
    said = project.error("init", "--yes", cwd=project.repo / "task", status=1)
    assert "not_installed" in said and "-r requirements.txt" in said
    assert not (project.repo / "task/autoresearch.toml").exists()


def config(folder, text, wanted=None):
    (folder / "initial_program.py").touch()
    (folder / "config.yaml").write_text(text)
    return openevolve_config.read(folder, wanted)


@pytest.mark.parametrize(
    ("llm", "expected"),
    [
        ("{models: [{name: a, weight: 0.2}, {name: b}]}", {"model": "b", "api_key_env": "OPENAI_API_KEY"}),
        (
            "{primary_model: a, api_base: 'http://localhost:9/v1', api_key: k}",
            {"model": "a", "base_url": "http://localhost:9/v1"},
        ),
        ("{primary_model: a, api_key: '${MY_KEY}', top_p: null}", {"model": "a", "api_key_env": "MY_KEY"}),
        ("{primary_model: a, api_base: 'https://me:key@example.invalid'}", {}),
        ("{temperature: 1}", {}),
    ],
)
def test_the_model_becomes_the_proposer(tmp_path, llm, expected):
    proposer = config(tmp_path, f"llm: {llm}").proposer or {}
    assert {key: value for key, value in proposer.items() if value} == expected


def test_of_several_configs_the_plain_one_is_taken_unless_another_is_named(tmp_path):
    (tmp_path / "config_b.yml").write_bytes("max_iterations: 7\r\n".encode("utf-8-sig"))
    chosen = config(tmp_path, "max_iterations: 3")
    assert chosen.budget["attempts"] == 3 and "config_b.yml" in chosen.notes[0]
    assert config(tmp_path, "", "config_b.yml").budget["attempts"] == 7


@pytest.mark.parametrize(
    ("text", "named"),
    [("a: 1\nb: [", "line"), ("evaluator: {timeout: soon}", "evaluator.timeout"), ("- 1", "top level")],
)
def test_a_bad_config_names_the_place(tmp_path, text, named):
    with pytest.raises(InputError, match=named):
        config(tmp_path, text)
