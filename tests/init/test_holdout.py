"""`init` makes the set-up that can prove a gain the easy one."""

import json
import tomllib

import pytest

from tests.init.test_init import Terminal

FLAGS = ("--metric", "accuracy", "--mutable", "prompt.txt", "--agent", "none", "--goal", "More.")
SCRIPT = """\
import csv, os, sys
rows = list(csv.DictReader(open(SOURCE)))
print("accuracy:", sum(row["word"] in open("prompt.txt").read() for row in rows) / len(rows))
"""


def set_up(project, source):
    rows = "".join(f"q{n},{'abc'[n % 3]}\n" for n in range(200))
    project.commit(
        {"eval.py": SCRIPT.replace("SOURCE", source), "prompt.txt": "a", "cases.csv": f"name,word\n{rows}"}
    )


def written(project):
    return (project.repo / "autoresearch-evaluator.toml").read_text()


@pytest.mark.slow
def test_it_offers_to_hold_out_a_file_that_the_command_names(project):
    set_up(project, "sys.argv[1]")
    terminal = Terminal(
        project, "init", *FLAGS, "--maximize", "--no-skill", "--", "python", "eval.py", "cases.csv"
    )
    terminal.answer("Hold out 40% of the 200 cases in cases.csv?", "\n")
    assert "scope `held_out`" in terminal.read() and terminal.process.wait() == 0
    table = tomllib.loads(written(project))
    assert table["command"] == ["python", "eval.py", "{data}"]
    assert table["splits"] == {"dev": "cases.csv", "holdout_fraction": 0.4, "id": "name"}


@pytest.mark.slow
def test_a_script_gets_a_holdout_only_by_asking_for_it(project):
    set_up(project, 'os.environ.get("AUTORESEARCH_DATA", "cases.csv")')
    done = project.call("init", *FLAGS, "--draft", "--", "python", "eval.py")
    assert "--holdout cases.csv" in done.stdout and "splits" not in tomllib.loads(written(project))
    project.git("clean", "-fdq")
    made = json.loads(
        project.call("init", "--json", *FLAGS, "--holdout", "cases.csv", "--", "python", "eval.py").stdout
    )
    assert made["check"]["scope"] == "held_out"


def test_it_shows_the_line_that_keeps_a_file_from_being_held_out(project):
    set_up(project, '"cases.csv"')
    line = 'eval.py:2: rows = list(csv.DictReader(open("cases.csv")))'
    assert line in project.error("init", *FLAGS, "--holdout", "cases.csv", "--", "python", "eval.py")
    assert line in project.call("init", *FLAGS, "--", "python", "eval.py").stdout
    assert "# holdout_fraction = 0.4" in written(project)


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "scope"), [("y", "exact"), ("", "searched")])
def test_it_asks_about_exact_when_the_score_never_varies(project, answer, scope):
    project.commit({"prompt.txt": "a", "size.sh": 'echo "accuracy: $(wc -c < prompt.txt)"'})
    terminal = Terminal(project, "init", *FLAGS, "--maximize", "--no-skill", "--", "sh", "size.sh")
    terminal.answer("the job itself", f"{answer}\n")
    assert f"scope `{scope}`" in terminal.read() and terminal.process.wait() == 0


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--draft",)])
def test_it_shows_a_hard_coded_seed_in_a_module_that_the_script_imports(project, options):
    script = 'import random, lib.noise\nprint("accuracy:", random.random() + len(open("prompt.txt").read()))'
    contents = {"eval.py": script, "lib/noise.py": "import random\nrandom.seed(42)", "prompt.txt": "a"}
    project.commit(contents | {"unrelated.py": "seed = 1"})
    done = project.call("init", *FLAGS, *options, "--", "python", "eval.py")
    output = done.stdout + done.stderr
    assert (
        "lib/noise.py:2: random.seed(42)" in output
        and "unrelated.py:1" not in output
        and "Ready" not in output
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "held_out"),
    [(("train.csv", "test.csv"), "test.csv"), (("train.csv",), None), (("a.csv", "b.csv"), None)],
)
def test_it_holds_out_only_the_file_that_is_scored_on(project, names, held_out):
    set_up(project, "sys.argv[-1]")
    project.commit(dict.fromkeys(names, (project.repo / "cases.csv").read_text()))
    output = project.call("init", *FLAGS, "--yes", "--draft", "--", "python", "eval.py", *names).stdout
    assert tomllib.loads(written(project)).get("splits", {}).get("dev") == held_out
    assert held_out or "name the file that it is scored on with --holdout" in output


@pytest.mark.slow
def test_a_script_that_divides_its_own_data_must_first_train_on_dev(project):
    set_up(project, "sys.argv[1]")
    project.commit({"eval.py": "train_test_split = None\n" + (project.repo / "eval.py").read_text()})
    output = project.call("init", *FLAGS, "--yes", "--draft", "--", "python", "eval.py", "cases.csv").stdout
    assert "$AUTORESEARCH_DEV_DATA" in output and "splits" not in tomllib.loads(written(project))
