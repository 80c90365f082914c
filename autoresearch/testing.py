"""The tests that every proposer must pass, ours and a plug-in's. Subclass ProposerContract in a pytest file."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import tomlkit

from autoresearch.config.objective import Proposer
from autoresearch.git.command import ISOLATED, git
from autoresearch.proposers import kinds
from autoresearch.util import files

_MODEL = "RATE = 1.0  # the score is its distance from 0.5\n"
_EVALUATOR = "import runpy; print('distance:', abs(runpy.run_path('model.py')['RATE'] - 0.5))"


class ProposerContract:
    """The task is a repository with one mutable file, model.py, which holds `RATE = 1.0`."""

    def settings(self) -> dict[str, Any]:
        """The [proposer] table. With it, the proposer must give RATE a new value in each attempt."""
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        """More variables for the run."""
        return {}

    def test_it_edits_its_worktree_and_nothing_else(self, tmp_path: Path) -> None:
        task = _ContractTask(tmp_path, self)
        before = task.checkout()
        task.call("run")
        attempt = task.call("show", "1")
        assert attempt["score"] is not None, attempt["detail"]
        assert attempt["paths"] == ["model.py"], "it left other files in the worktree"
        assert task.checkout() == before, "it wrote to the user's checkout"
        assert attempt["hypothesis"], "it gave no hypothesis"
        meters = kinds.create(Proposer.model_validate(self.settings())).meters or ()
        assert "tokens" not in meters or attempt["usage"].get("input_tokens"), "`meters` promises tokens"
        assert "cost" not in meters or "cost" in attempt["usage"], "`meters` promises a cost"

    def test_a_new_process_goes_on_where_it_left_off(self, tmp_path: Path) -> None:
        task = _ContractTask(tmp_path, self)
        task.call("run")
        task.call("resume", "--attempts", "2")
        attempts = task.call("history")
        assert [each["verdict"] in ("kept", "rejected") for each in attempts[1:]] == [True, True], attempts
        assert task.call("verify")["ok"]


class _ContractTask:
    def __init__(self, root: Path, contract: ProposerContract) -> None:
        self._repository = root / "repository"
        self._repository.mkdir()
        self._env = os.environ | {"AUTORESEARCH_HOME": str(root / "home")} | contract.environment()
        objective = {
            "goal": "Bring RATE in model.py close to 0.5.",
            "evaluator": "distance",
            "mutable": ["**"],
            "proposer": contract.settings(),
            "budget": {"attempts": 1},
            "selection": {"rule": "greedy", "final_pairs": 0},
        }
        (self._repository / "model.py").write_text(_MODEL)
        (self._repository / "autoresearch.toml").write_text(tomlkit.dumps(objective))
        identity = ("-c", "user.name=contract", "-c", "user.email=contract@localhost")
        for command in (("init",), ("add", "-A"), (*identity, "commit", "-m", "Baseline")):
            git(self._repository, *command, env=ISOLATED)
        options = ("--metric", "distance", "--minimize", "--json", "--", sys.executable, "-c", _EVALUATOR)
        self.call("evaluator", "add", "distance", *options)
        self.call("trust", "--yes")  # the settings are the test's own

    def call(self, *arguments: str) -> Any:
        words = arguments if "--json" in arguments else (*arguments, "--json")
        command = [sys.executable, "-P", "-m", "autoresearch", *words]
        done = subprocess.run(command, cwd=self._repository, env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def checkout(self) -> dict[str, tuple[int, ...]]:
        return {path: files.fingerprint(status) for path, status in files.walk(self._repository)}
