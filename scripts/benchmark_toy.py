"""The benchmark's toy task, and the two ways to search it: autoresearch, and a bare shell loop.

The proposer and the evaluator are `sh` scripts that use only builtins, so nearly all time is overhead.
Every candidate is distinct. The objective leaves the selection rule, the verifier and the sandbox
at their defaults.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

START = 1_000_000
PROPOSER = """\
n=$AUTORESEARCH_ATTEMPT
read score _ < src/value
if [ $((n * {keeps} / 100)) = $(((n - 1) * {keeps} / 100)) ]; then change=$n; else change=$((-1 - n % 7)); fi
echo "$((score + change)) $n" > src/value
"""
ADDING_PROPOSER = ": > src/win$AUTORESEARCH_ATTEMPT\n"
EVALUATOR = """\
[ -e {stamp} ] || : > {stamp}
{pause}
read score _ < src/value
set -- src/*
echo "score: $((score - $#))"
"""
BARE_LOOP = """\
set -e
best=$(sh {evaluator}); best=${{best#score: }}
n=$1
while [ $n -le $2 ]; do
  AUTORESEARCH_ATTEMPT=$n sh {propose}
  git commit -qam "Attempt $n"
  score=$(sh {evaluator}); score=${{score#score: }}
  if [ $score -lt $best ]; then best=$score; git reset -q --hard; else git reset -q --hard HEAD~; fi
  git clean -qfdx
  n=$((n + 1))
done
"""


class Call(NamedTuple):
    seconds: float
    to_first_evaluation: float
    peak_bytes: int  # of the largest process, which is the controller


class Toy:
    """A packed repository, a registered evaluator and a home of their own.

    `keeps` is the percentage of candidates that win. With `adding`, each wins with a file of its own.
    """

    command = str(Path(sys.executable).with_name("autoresearch"))

    def __init__(
        self,
        root: Path,
        *,
        files: int = 20,
        keeps: int = 5,
        wait: float = 0,
        adding: bool = False,
        megabytes: int = 0,
    ) -> None:
        self.root, self.repo, self.home = root, root / "repo", root / "home"
        self.evaluator, self.propose = root / "evaluate.sh", root / "propose.sh"
        self._stamp = root / "stamps/evaluated"
        self._stamp.parent.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        self.env |= {"AUTORESEARCH_HOME": str(self.home), "GIT_CONFIG_GLOBAL": os.devnull}
        self.evaluator.write_text(EVALUATOR.format(stamp=self._stamp, pause=f"sleep {wait}" if wait else ""))
        self.propose.write_text(ADDING_PROPOSER if adding else PROPOSER.format(keeps=keeps))
        (root / "evaluator.toml").write_text(
            'name = "toy"\ncommand = ["sh", "{dir}/evaluate.sh"]\nfiles = ["evaluate.sh"]\nmetric = "score"\n'
            f'direction = "minimize"\nsandbox = "required"\nwritable = ["{self._stamp.parent}"]\n'
        )
        self._make_repository(files, megabytes)
        self.call("evaluator", "add", str(root / "evaluator.toml"))
        self._bare_attempts, self._waits = 0, bool(wait)

    def _make_repository(self, files: int, megabytes: int) -> None:
        self.repo.mkdir()
        self.git("init", "-qb", "main")
        for setting in ("user.name Toy", "user.email toy@example.invalid", "maintenance.auto false"):
            self.git("config", *setting.split())
        stream = b"commit refs/heads/main\ncommitter Toy <toy@example.invalid> 0 +0000\ndata 0\n"
        with subprocess.Popen(
            ["git", "fast-import", "--quiet"], cwd=self.repo, env=self.env, stdin=subprocess.PIPE
        ) as git:
            assert git.stdin
            git.stdin.write(stream + f"M 644 inline src/value\ndata <<E\n{START} 0\nE\n".encode())
            for n in range(1, files):  # 50 to a folder, of about 400 bytes each
                path = f"lib/{n // 2500}/{n // 50 % 50}/{n}.txt"
                git.stdin.write(f"M 644 inline {path}\ndata <<E\n{f'line of file {n}. ' * 20}\nE\n".encode())
            if megabytes:
                git.stdin.write(f"M 644 inline weights.bin\ndata {megabytes * 10**6}\n".encode())
                git.stdin.writelines(os.urandom(10**6) for _ in range(megabytes))
        self.git("reset", "-q", "--hard")

    def git(self, *arguments: str) -> None:
        subprocess.run(["git", *arguments], cwd=self.repo, env=self.env, check=True)

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with open(self.root / "output", "wb") as output:
            return subprocess.Popen(
                [self.command, *arguments], cwd=self.repo, env=self.env, stdout=output, stderr=output
            )

    def require_success(self, process: subprocess.Popen[bytes]) -> None:
        if process.wait():
            sys.exit(f"{process.args!r} failed:\n{(self.root / 'output').read_text()[-2000:]}")

    def call(self, *arguments: str) -> Call:
        self._stamp.unlink(missing_ok=True)
        began = time.time()
        process = self.start(*arguments)
        _, status, usage = os.wait4(process.pid, 0)
        ended, process.returncode = time.time(), os.waitstatus_to_exitcode(status)
        self.require_success(process)
        evaluated = self._stamp.stat().st_mtime if self._stamp.exists() else ended
        return Call(ended - began, evaluated - began, usage.ru_maxrss * 1024)

    def objective(self, attempts: int, workers: int = 1) -> str:
        """Earlier runs are forgotten, or their candidates would be refused as repeats."""
        subprocess.run(["chmod", "-fR", "u+w", self.home / "runs"], check=False)
        shutil.rmtree(self.home / "runs", ignore_errors=True)
        path = self.root / "objective.toml"
        text = 'goal = "Lower the score."\nevaluator = "toy"\nmutable = ["src/**"]\n'
        text += f"budget.attempts = {attempts}\nsearch.workers = {workers}\n"
        if self._waits:
            text += "selection.final_pairs = 0\n"  # they come after the last verdict, and are not timed
        path.write_text(text + f'[proposer]\ncommand = ["sh", "{self.propose}"]\nsandbox = "required"\n')
        return str(path)

    def run(self, attempts: int, workers: int = 1) -> Call:
        return self.call("run", self.objective(attempts, workers))

    def verdicts(self) -> list[dict[str, Any]]:
        """In the order of the run's log, each with its `time`. The first is the baseline's."""
        (tracker,) = self.home.glob("runs/[!.]*/tracker.db")
        with closing(sqlite3.connect(tracker)) as database:
            rows = database.execute("SELECT body FROM events WHERE body ->> 'kind' = 'decided' ORDER BY seq")
            found = [(body := json.loads(text))["data"] | {"time": body["time"]} for (text,) in rows]
        if odd := [each for each in found if each["verdict"] in ("failed", "refused")]:
            sys.exit(f"Every candidate should have been measured, but the log has {odd[0]}.")
        return found

    def pace(self, last: int) -> float:
        """Seconds for each of the run's last candidates, from verdict to verdict."""
        verdicts = self.verdicts()
        return float(verdicts[-1]["time"] - verdicts[-1 - last]["time"]) / last

    def bare_pace(self, attempts: int) -> float:
        """Seconds for each candidate of the bare loop, which has a worktree of its own."""
        worktree, script = (
            self.root / "worktree",
            BARE_LOOP.format(evaluator=self.evaluator, propose=self.propose),
        )
        if not worktree.exists():
            self.git("worktree", "add", "-q", "--detach", str(worktree))
            time.sleep(1.1)  # git reads every file that is as young as its index
            self.git("-C", str(worktree), "update-index", "-q", "--really-refresh", "--force-write-index")
        first, self._bare_attempts = self._bare_attempts + 1, self._bare_attempts + attempts
        command = ["sh", "-c", script, "loop", str(first), str(self._bare_attempts)]
        began = time.perf_counter()
        subprocess.run(command, cwd=worktree, env=self.env, check=True)
        return (time.perf_counter() - began) / attempts
