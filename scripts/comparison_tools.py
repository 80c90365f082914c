"""The tools of the comparison. Each is set up in a task's folder, searches for a time, and says what it found."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from comparison_tasks import PROGRAM, Task

_START_UP = 3.0  # seconds before and after the part of a run that its `time` budget counts


class ToolError(Exception):
    pass


class Found(NamedTuple):
    source: str
    claimed: float | None  # None where a tool gives no figure
    low: float | None = None
    high: float | None = None
    proven: bool | None = None  # None where a tool does not speak of proof
    unconfirmed: int = 0  # keeps that it marked as not confirmed


@dataclass
class Tool:
    task: Task
    folder: Path
    url: str
    python: Path  # of OpenEvolve's environment

    def prepare(self, seconds: float) -> None:
        """What a user does once, before the clock starts."""
        self.folder.mkdir(parents=True)
        settings = {  # OpenEvolve's defaults, with the population of its example function_minimization
            "random_seed": self.task.seed,
            "llm": {"primary_model": "mock", "api_base": self.url},
            "prompt": {"system_message": self.task.goal},
            "database": {
                "population_size": 50,
                "archive_size": 20,
                "num_islands": 3,
                "elite_selection_ratio": 0.2,
                "exploitation_ratio": 0.7,
            },
            "evaluator": {"timeout": 60, "cascade_evaluation": False, "parallel_evaluations": 1},
        }
        for name, text in (self.task.files() | {"config.yaml": json.dumps(settings, indent=2)}).items():
            (self.folder / name).write_text(text)

    def search(self, seconds: float) -> None:
        raise NotImplementedError

    def found(self) -> Found:
        raise NotImplementedError

    @property
    def env(self) -> dict[str, str]:
        """Nothing of the user's: no key, no proxy and no settings."""
        home = self.folder.parent
        return {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "AUTORESEARCH_HOME": str(home / "autoresearch"),
            "OPENAI_API_KEY": "made-up",
        }

    def call(self, *command: str | Path, timeout: float = 120) -> str:
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=timeout
        )
        if done.returncode:
            raise ToolError(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[-2000:]}")
        return done.stdout


class KeepIfBetter(Tool):
    """One evaluation for each candidate, in a new process."""

    def search(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._best = (self.folder / PROGRAM).read_text()
        self._first = self._score = self._evaluate(self._best)
        with suppress(TimeoutError):
            while (left := end - time.monotonic()) > 0:
                candidate = apply(self._ask(left), self._best)
                if (score := self._evaluate(candidate)) > self._score:
                    self._best, self._score = candidate, score

    def found(self) -> Found:
        return Found(self._best, self._score - self._first)

    def _ask(self, timeout: float) -> str:
        messages = [{"role": "user", "content": f"{self.task.goal}\n\n{self._best}"}]
        body = json.dumps({"model": "mock", "messages": messages}).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/chat/completions", body, timeout) as answer:
            return str(json.load(answer)["choices"][0]["message"]["content"])

    def _evaluate(self, source: str) -> float:
        (self.folder / "candidate.py").write_text(source)
        code = "import evaluator; print(evaluator.evaluate('candidate.py')['combined_score'])"
        return float(self.call(sys.executable, "-B", "-c", code))


def apply(reply: str, source: str) -> str:
    for old, new in re.findall(r"(?s)<<<<<<< SEARCH\n(.*?)=======\n(.*?)>>>>>>> REPLACE", reply):
        source = source.replace(old, new, 1)
    return source


class OpenEvolve(Tool):
    """It has no limit on time, so it gets the signal on which it saves its best program and ends."""

    def search(self, seconds: float) -> None:
        command = f"-m openevolve.cli {PROGRAM} evaluator.py --config config.yaml --output out".split()
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(
                [self.python, *command], cwd=self.folder, env=self.env, stdout=log, stderr=log
            )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
            process.terminate()
            if process.wait(30):
                raise ToolError(f"OpenEvolve failed:\n{(self.folder / 'log').read_text()[-2000:]}")
        finally:
            process.kill()

    def found(self) -> Found:
        """It reports its best program's score, and logs the initial one's."""
        first = re.findall(r"Evaluated program .*combined_score=([\d.]+)", (self.folder / "log").read_text())[
            0
        ]
        best = json.loads((self.folder / "out/best/best_program_info.json").read_text())
        source = (self.folder / "out/best/best_program.py").read_text()
        return Found(source, best["metrics"]["combined_score"] - float(first))


class Autoresearch(Tool):
    """What `init` writes, with the model, the time and the seed filled in."""

    def answers(self) -> list[str]:
        """To the questions of `init` about the inputs."""
        return {"circles": ["--exact"], "classifier": ["--holdout", ""]}.get(self.task.name, [])

    def prepare(self, seconds: float) -> None:
        super().prepare(seconds)
        for command in ("init -q", "add -A", "-c user.name=A -c user.email=a@b.invalid commit -qm Start"):
            self.call("git", *command.split())
        self._ask("init", "--yes", "--agent", "none", "--no-skill", *self.answers())
        path = self.folder / "autoresearch.toml"
        objective = tomlkit.parse(path.read_text()).unwrap() | {
            "seed": self.task.seed,
            "proposer": {"model": "mock", "base_url": self.url},
            "budget": {"time": seconds - _START_UP},
        }
        path.write_text(tomlkit.dumps(objective))

    def search(self, seconds: float) -> None:
        self._status = self._ask("run", timeout=seconds + 60)

    def found(self) -> Found:
        if not self._status["best"]["attempt"]:
            return Found((self.folder / PROGRAM).read_text(), 0.0, proven=False)
        self._ask("export", "--dir", "../best")
        source, gain = (self.folder.parent / "best" / PROGRAM).read_text(), self._status["gain"]
        unconfirmed = len(self._status["unconfirmed"])
        if gain is None:
            return Found(source, None, proven=False, unconfirmed=unconfirmed)
        return Found(source, gain["estimate"], gain["low"], gain["high"], gain["proven"], unconfirmed)

    def _ask(self, *words: str, timeout: float = 120) -> Any:
        return json.loads(self.call(sys.executable, "-m", "autoresearch", *words, "--json", timeout=timeout))


class WithHoldout(Autoresearch):
    """It searches on a part of the rows that the others get, and holds out the rest."""

    def answers(self) -> list[str]:
        return ["--holdout", "validation.csv"]


TOOLS: dict[str, type[Tool]] = {
    "keep if better": KeepIfBetter,
    "OpenEvolve": OpenEvolve,
    "autoresearch": Autoresearch,
    "autoresearch, holdout": WithHoldout,
}


def tools_for(task: str) -> list[str]:
    return [name for name, tool in TOOLS.items() if tool is not WithHoldout or task == "classifier"]
