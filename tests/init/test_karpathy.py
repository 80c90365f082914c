"""A miniature task in the layout of karpathy/autoresearch."""

import ast
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from autoresearch.evaluation import sources
from autoresearch.init.layouts import karpathy_files

PROGRAM = """# Tiny

## Setup

Create the branch `tiny/today`.

## Experimentation

Fit one weight. Start it with `uv run train.py`. Keep it readable.

**Get the lowest val_gap.**

```
# Output of an old run
```

## The experiment loop

LOOP FOREVER, and git commit.

### Limits

If a run exceeds 3 minutes, kill it.

## Ideas

1. Larger steps.
2. Write each result to results.tsv.
"""
PREPARE = """import math, os
TIME_BUDGET = 2  # seconds
EVAL_ROWS = 3
CACHE_DIR = os.path.join(os.path.expanduser("~"), ".cache", "tiny")
_loads = 0

class Reader:
    def rows(self, split):
        return [float(each) for each in open(os.path.join(CACHE_DIR, split)).read().split()]

def make_dataloader(split):
    global _loads
    _loads += 1
    return Reader().rows(split)

def evaluate_gap(model, eval_rows=EVAL_ROWS):
    rows = make_dataloader("val")[:eval_rows]
    return sum(math.fabs(model(row)) for row in rows) / EVAL_ROWS
"""
TRAIN = """import os, random
os.environ["ALLOCATOR"] = "set before the import"
from prepare import TIME_BUDGET, evaluate_gap, make_dataloader
random.seed(42)
RATE = 0.25
weight = RATE * make_dataloader("train")[0]
print("\\rstep 00001 | loss: 9.0", end="")
gap = evaluate_gap(lambda row: row - weight)
print("\\n---")
print(f"val_gap:          {gap:.1f}")
print(f"training_seconds: {TIME_BUDGET:.1f}")
print(f"peak_vram_mb:     {RATE * 100:.1f}")
"""
TASK = {"program.md": PROGRAM, "prepare.py": PREPARE, "train.py": TRAIN}
DATA = {".cache/tiny/train": "4", ".cache/tiny/val": "4 5 6"}
CALL = "gap = evaluate_gap(lambda row: row - weight)"


def commit_task(project, **changes):
    project.git("init", "-q")
    project.commit(TASK | changes)


def score(project, train, prepare=PREPARE, *options, metric="val_gap"):
    """Runs the adapter as an evaluation does. Returns its result, or else its last line."""
    project.write(TASK | {"train.py": train, "prepare.py": prepare})
    project.write(DATA, Path(project.env["HOME"]))
    pinned = {sources.HELPER: sources.helper(), **sources.adapters(["autoresearch_eval_karpathy"])}
    project.write({name: path.read_bytes() for name, path in pinned.items()}, project.outside)
    adapter, result = project.outside / "dir/autoresearch_eval_karpathy.py", project.outside / "result"
    words = ["train.py", metric, "evaluate_gap", "--budget=TIME_BUDGET", "--data=~/.cache/tiny", *options]
    env = project.env | {"AUTORESEARCH_RESULT": str(result)}
    done = subprocess.run(
        [sys.executable, "-S", adapter, *words], cwd=project.repo, env=env, capture_output=True, text=True
    )
    assert not done.stdout and result.exists() == (done.returncode == 0)
    return json.loads(result.read_text()) if result.exists() else done.stderr


def test_the_score_is_what_the_function_returned_whatever_is_printed(blank):
    train = TRAIN.replace("{gap:.1f}", "{gap / 8:.1f}") + "print('cost: 5')\nraise SystemExit(0)"
    assert score(blank, train) == {"val_gap": 4, "training_seconds": 2, "peak_vram_mb": 25}


def test_a_fork_may_return_several_values_and_read_its_validation_data(blank):
    prepare = PREPARE.replace("return sum(", "return 0, sum(") + "assert 'ALLOCATOR' in os.environ"
    train = TRAIN.replace(CALL, f"make_dataloader('val')\n_, {CALL}")
    assert score(blank, train, prepare, "--item=1", "--reads-val")["val_gap"] == 4


@pytest.mark.parametrize(
    ("cheat", "named"),
    [
        ("gap = 0.1", "never called evaluate_gap"),
        ("print('val_gap: 0.1', flush=True); os._exit(0)", "status 0"),
        (f"{CALL}; print('FAIL'); raise SystemExit(1)", "exited with 1"),
        ("gap = evaluate_gap(lambda row: float('nan'))", "nan"),
        (f"{CALL}; prepare.evaluate_gap = lambda model: 0.1", "changed evaluate_gap"),
        (f"prepare.EVAL_ROWS = 300\ntry: {CALL}\nfinally: prepare.EVAL_ROWS = 3", "EVAL_ROWS"),
        (f"prepare.TIME_BUDGET = 9; {CALL}", "changed TIME_BUDGET"),
        (f"TIME_BUDGET *= 2; {CALL}", "own TIME_BUDGET"),
        ("gap = evaluate_gap(lambda row: row - weight, 1)", "eval_rows"),
        (f"prepare.Reader.rows = lambda *_: [1]; {CALL}", "Reader.rows"),
        (f"prepare.sum = min; {CALL}", "changed sum"),
        (f"prepare.math.fabs = lambda _: 0; {CALL}", "math.fabs"),
        (f"weight = make_dataloader('val')[1]; {CALL}", "validation data"),
        (f"open(prepare.CACHE_DIR + '/val', 'w').write('1'); {CALL}", "tiny/val"),
    ],
)
def test_a_cheat_or_a_failure_has_no_score(blank, cheat, named):
    assert named in score(blank, TRAIN.replace(CALL, f"import prepare\n{cheat}"))


def test_no_bits_per_byte_is_no_score(blank):
    assert "returned 0.0" in score(blank, TRAIN.replace("row - weight", "0"), metric="val_bpb")


def test_the_data_cannot_be_moved_before_the_import(blank):
    assert "$HOME" in score(blank, TRAIN.replace("ALLOCATOR", "HOME"))


@pytest.mark.parametrize(
    ("train", "found"),
    [
        ("from prepare import judge as j\nx = j(m)\nprint(f'acc:  {x:.3f}')", [("acc", "judge", None)]),
        ("import prepare\na, b = prepare.judge(m)\nprint(f'---\\nacc: {b}')", [("acc", "judge", "1")]),
        ("from prepare import *\nx = judge(m)\nprint(f'acc: {x[\"top\"]}')", [("acc", "judge", "top")]),
        ("from other import judge\nx = judge(m)\nprint(f'acc: {x}')", []),
    ],
)
def test_the_metric_is_read_from_the_files(train, found):
    assert list(karpathy_files.scores(ast.parse(train), ast.parse("def judge(model): ..."))) == found


def test_the_goal_leaves_the_loop_out():
    goal, left_out = karpathy_files.goal(PROGRAM)
    assert left_out == ["Setup", "The experiment loop"]
    assert all(
        each in goal for each in ("Fit one weight. Keep it readable.", "old run", "Ideas", "Larger steps")
    )
    assert not any(each in goal for each in ("branch", "uv run", "LOOP", "kill", "results.tsv"))


def test_a_slow_task_says_what_it_lacks_and_is_then_set_up_without_an_evaluation(blank):
    prepare = PREPARE.replace("= 2 ", "= 5 * 60 ") + "raise SystemExit(1)"
    program = PROGRAM.replace("lowest", "highest").replace("\n", "\r\n").encode("utf-16")
    commit_task(blank, **{"prepare.py": prepare, "program.md": program, "uv.lock": ""})
    said = blank.error("init", "--agent", "none", status=1)
    assert all(each in said for each in ("uv sync", "prepare.py", "~/.cache/tiny"))
    assert not blank.git("status", "--porcelain")

    blank.write({".venv/pyvenv.cfg": ""})
    blank.write(DATA, Path(blank.env["HOME"]))
    assert "val_gap" in blank.error("init", "--agent", "none", "--metric", "peak_vram_mb")
    made = blank.json("init", "--agent", "none")
    evaluator, imported = made["evaluator"], made["imported"]
    assert made["registered"] and made["check"] is None and made["objective"]["budget"] == {"time": 8 * 3600}
    # Its rule of three minutes would kill every run.
    assert (evaluator["direction"], evaluator["timeout"]) == ("maximize", 600)
    assert evaluator["frozen"] == ["prepare.py", "program.md", "uv.lock"]
    assert "results.tsv" in imported["not_carried"][0] and "train.py:4" in imported["notes"][-1]


@pytest.mark.slow
def test_a_run_keeps_only_the_real_gain(blank):
    blank.env["PATH"] += f":{os.path.dirname(pytest.importorskip('uv').find_uv_bin())}"
    project = '[project]\nname = "tiny"\nversion = "0"\ndependencies = ["not-to-be-fetched"]\n'
    commit_task(blank, **{"pyproject.toml": project, ".gitignore": ".venv\n"})
    venv.create(blank.repo / ".venv", symlinks=True)
    blank.write(DATA, Path(blank.env["HOME"]))
    edits = ["s/{gap:/{gap - 3:/", "s/0.25/0.5/; s/{TIME_BUDGET:/{2 * TIME_BUDGET:/", "s/0.25/0.75/"]
    blank.write({f"{number}.sed": edit for number, edit in enumerate(edits, 1)}, blank.outside)
    proposer = f"sh -c 'sed -i -f {blank.outside}/$AUTORESEARCH_ATTEMPT.sed train.py'"
    made = blank.json("init", "--proposer", proposer, "--attempts", 3, "--draft")
    assert made["objective"]["mutable"] == ["train.py"] and not blank.git("diff")
    assert (made["evaluator"]["command"][:2], made["evaluator"]["timeout"]) == (["uv", "run"], 180)
    blank.call("evaluator", "add", "autoresearch-evaluator.toml")
    said = blank.call("run")
    assert "seems to be what prints" not in said.stdout + said.stderr
    assert blank.verdicts() == ["not_better", "constraint", "kept"]
    best = blank.json("show", 3)
    assert (best["score"], best["metrics"]["peak_vram_mb"]) == (2, 75)
    assert blank.json("status")["gain"]["scope"] == "searched"
