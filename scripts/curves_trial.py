"""What `stop_early` saves and loses, on the MLP of digits_mlp.py.

    export OPENBLAS_NUM_THREADS=1
    python scripts/curves_trial.py replay 200 220   # searches 200 to 219, replayed through the rule
    python scripts/curves_trial.py run 300          # a real run, and the same candidates with the key

A replay trains each candidate to the end on several seeds. It is a true gain if its mean beats the best's,
and each of its seeds then stands for a first evaluation that the rule could have stopped.
"""

import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import numpy as np
import optuna
import tomlkit
from sklearn.datasets import load_digits

import autoresearch
import digits_mlp
from autoresearch.config.evaluator import Evaluator
from autoresearch.evaluation.curves import Rival, Watcher
from autoresearch.home import RunFolder
from autoresearch.process.job import Job, Outcome
from autoresearch.process.supervisor import Supervisor
from autoresearch.proposers import constants
from autoresearch.record.run import Record

ATTEMPTS, SEEDS, STEPS = 40, 4, 400
EVALUATOR: dict[str, Any] = {
    "name": "digits",
    "command": ["{python}", "train.py"],
    "metric": "val_loss",
    "direction": "minimize",
    "pattern": r"val_loss (\S+)",  # which only the run without `stop_early` needs, like `pick`
    "pick": "last",
    "env": {"OPENBLAS_NUM_THREADS": "1"},
}
SPACE: dict[str, dict[str, Any]] = {
    "rate": {"low": 0.003, "high": 1.0, "log": True},
    "momentum": {"low": 0.0, "high": 0.95},
    "decay": {"low": 1e-5, "high": 0.03, "log": True},
    "dropout": {"low": 0.0, "high": 0.5},
    "warm_up": {"low": 0.0, "high": 0.5},
    "width": {"choices": [12, 24, 48, 96]},
    "batch": {"choices": [8, 16, 32]},
    "schedule": {"choices": list(digits_mlp.SCHEDULES)},
}
Logs = list[list[str]]  # a tree's lines on each seed
Points = list[dict[str, Any]]  # each attempt's settings


def digits() -> Any:
    return np.random.default_rng(0).permutation(np.column_stack(load_digits(return_X_y=True)))


def score(logs: Logs) -> float:
    found = mean(float(lines[-1].split()[-1]) for lines in logs)
    return math.inf if math.isnan(found) else found


def search(number: int) -> Iterator[tuple[Logs, Logs]]:
    """Each candidate with the best of its time. Even searches use TPE; odd ones redraw two of the best's settings."""
    data, draw, settings = digits(), random.Random(number), digits_mlp.SETTINGS
    sampler = optuna.samplers.RandomSampler if number % 2 else optuna.samplers.TPESampler
    study = optuna.create_study(sampler=sampler(seed=number))

    def trained(settings: dict[str, Any]) -> Logs:
        return [list(digits_mlp.train(data, number * SEEDS + n, STEPS, settings)) for n in range(SEEDS)]

    best = trained(settings)
    for _ in range(ATTEMPTS):
        trial = study.ask()
        drawn = {
            name: (trial.suggest_categorical if "choices" in keys else trial.suggest_float)(name, **keys)
            for name, keys in SPACE.items()
        }
        if number % 2:
            drawn = settings | {name: drawn[name] for name in draw.sample(list(SPACE), 2)}
        logs = trained(drawn)
        study.tell(trial, score(logs))
        yield best, logs
        if score(logs) < score(best):
            best, settings = logs, drawn


def stopped_after(best: Logs, lines: list[str]) -> int:
    """How many of its lines a run prints."""
    evaluator = Evaluator.model_validate(EVALUATOR | {"stop_early": True})
    readers = [Watcher(evaluator) for _ in best]
    for reader, each in zip(readers, best, strict=True):
        reader.feed("\n".join([*each, ""]).encode(), True)
    watcher = Watcher(evaluator, Rival(0, [each.curve for each in readers if each.curve]))
    for count, line in enumerate(lines, 1):
        watcher.feed(f"{line}\n".encode(), True)
        if watcher.objection:
            return count
    return len(lines)


def replay(first: int, last: int) -> None:
    for name, start in (("TPE", first + first % 2), ("edits", first + 1 - first % 2)):
        runs = [  # the share of its steps that was saved, and its tree's true gain
            (1 - stopped_after(best, lines) / len(lines), score(best) - score(logs))
            for number in range(start, last, 2)
            for best, logs in search(number)
            for lines in logs
        ]
        gains = [(saved > 0, gain) for saved, gain in runs if gain > 0]
        print(
            f"{name}: {len(runs)} first evaluations, {mean(saved for saved, _ in runs):.1%} of their steps saved; "
            f"{sum(lost for lost, _ in gains)} of the {len(gains)} of true gains stopped, with "
            f"{sum(gain for lost, gain in gains if lost) / sum(gain for _, gain in gains):.2%} of their size"
        )


def run(seed: int, root: Path, points: Points) -> Points:
    """The tuner without stopping, or else its points with it. Every evaluation counts, whatever it was for."""
    (repo := root / "repo").mkdir()
    os.environ |= {"AUTORESEARCH_HOME": str(root / "home"), "GIT_CONFIG_GLOBAL": os.devnull}
    shutil.copy(digits_mlp.__file__, repo / "train.py")
    np.save(repo / "digits.npy", digits())
    parameters = {f"train.py#SETTINGS.{name}": keys for name, keys in SPACE.items()}
    objective = {"goal": "Lower the loss.", "evaluator": "digits", "mutable": ["train.py"], "seed": seed}
    objective["budget"] = {"attempts": ATTEMPTS}
    objective |= {} if points else {"proposer": {"kind": "tune", "parameters": parameters}}
    (repo / "autoresearch.toml").write_text(tomlkit.dumps(objective))
    (repo / ".gitignore").write_text("*.toml\n")  # the seeds depend on the start tree
    for command in ("init -qb main", "add -A", "-c user.name=A -c user.email=a@b.invalid commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=repo, check=True)
    autoresearch.add_evaluator(EVALUATOR | {"stop_early": bool(points)})
    outcomes, supervise = list[Outcome](), Supervisor.run

    def metered(self: Supervisor, job: Job, *more: Any) -> Outcome:
        outcomes.append(supervise(self, job, *more))
        return outcomes[-1]

    def again(assignment: autoresearch.Assignment) -> None:
        file = assignment.worktree / "train.py"
        for name, value in points[assignment.run.attempt].items():
            file.write_bytes(constants.write(file.name, file.read_bytes(), f"SETTINGS.{name}", value))

    with patch.object(Supervisor, "run", metered):
        autoresearch.run(repo / "autoresearch.toml", proposer=again if points else None)
    lines = sum(each.log.count(b"val_loss") for each in outcomes)
    with Record(RunFolder(next((root / "home").glob("runs/[!.]*")))) as record:
        attempts = record.state.attempts
    drawn = [getattr(each.proposal, "parameters", {}).items() for each in attempts]
    made = points or [{name.rpartition(".")[2]: value for name, value in each} for each in drawn]

    @cache
    def in_full(number: int) -> float:
        settings = digits_mlp.SETTINGS | made[number]
        return score([list(digits_mlp.train(digits(), n, digits_mlp.STEPS, settings)) for n in range(3)])

    kept = [each.number for each in attempts if each.accepted]
    stopped = [each for each in attempts if each.reason == "behind"]
    print(
        f"stop_early = {bool(points)}: {lines * digits_mlp.STEPS // 25:,} steps,",
        f"{sum(each.cpu for each in outcomes):.1f} s of CPU. Kept: {kept}.",
        f"On 3 new seeds the best scores {in_full(max(kept)):.4f},",
        f"and {sum(in_full(each.number) < in_full(each.incumbent) for each in stopped)} of the",
        f"{len(stopped)} stopped attempts beat the best of their time.",
        flush=True,
    )
    return made


if __name__ == "__main__":
    np.seterr(all="ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if sys.argv[1] == "replay":
        replay(*map(int, sys.argv[2:]))
    else:
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            run(int(sys.argv[2]), Path(other), run(int(sys.argv[2]), Path(one), []))
