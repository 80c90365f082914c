"""A real repository, a real home and the real command, for tests that act as a user."""

import hashlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import tomlkit

from tests import forked

SCORE = 'echo "score: $(cat src/value)"'
ASKING = (("run",), ("check",), ("compare",), ("meta", "run"), ("meta", "step"))  # for consent


def long(case):
    return pytest.param(case, marks=pytest.mark.long)


def until(condition, what="the condition", patience=60):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def fingerprint(folder):
    """Every name, mode and byte below a folder."""
    found = {}
    for path in Path(folder).rglob("*"):
        content = (
            os.fsencode(os.readlink(path))
            if path.is_symlink()
            else path.read_bytes()
            if path.is_file()
            else b""
        )
        found[str(path.relative_to(folder))] = (path.lstat().st_mode, hashlib.sha256(content).hexdigest())
    return found


def value(number):
    """A proposal that makes the default judge give this score."""
    return f"echo {number} > src/value"


class Project:
    """By default the score is the number in src/value, which starts at 10, and lower is better."""

    def __init__(self, root):
        self.root = root
        self.repo, self.home, self.outside = root / "repo", root / "home", root / "outside"
        self.outside.mkdir()
        self.repo.mkdir()
        (root / "user").mkdir()
        (root / "user/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.env = {
            name: v for name, v in os.environ.items() if not name.startswith(("GIT_", "XDG_", "AUTORESEARCH"))
        }
        self.env |= {
            "AUTORESEARCH_HOME": str(self.home),
            "HOME": str(root / "user"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        self.started = []
        self.launcher = []
        self.trusting = True  # as a user who agrees to every setting

    def drop_privileges(self):
        """Make permissions count for root too."""
        if os.geteuid() == 0:
            self.launcher = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]

    def init(self, *options):
        self.git("init", "-q", "-b", "main", *options)
        self.commit({"src/value": "10\n", "README": "hello\n", ".gitignore": "*.log\nbuild/\n"})
        return self

    def git(self, *arguments, cwd=None):
        done = subprocess.run(
            ["git", *map(str, arguments)], cwd=cwd or self.repo, env=self.env, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def write(self, contents, folder=None):
        for name, content in contents.items():
            path = (folder or self.repo) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, contents=None, message="Change"):
        self.write(contents or {})
        self.git("add", "-A")
        self.git("commit", "-qm", message, "--allow-empty")
        return self.git("rev-parse", "HEAD")

    def judge(self, script=SCORE, **keys):
        self.write({"judge.sh": f"echo >> {self.outside}/evaluations\n{script}\n"}, self.outside)
        table = {"name": "judge", "command": ["sh", "{dir}/judge.sh"], "files": ["judge.sh"]}
        table |= {"metric": "score", "direction": "minimize", "writable": [str(self.outside)]} | keys
        (self.outside / "judge.toml").write_text(tomlkit.dumps(table))
        return self.json("evaluator", "add", self.outside / "judge.toml")

    def plan(self, *steps, **keys):
        """Commit an objective whose proposer runs one of these shell lines in each attempt, and agree to it."""
        self._write_objective(*steps, **keys)
        self.trust()

    def _write_objective(self, *steps, proposer=None, budget=None, **keys):
        if not (self.outside / "judge.toml").exists():
            self.judge()
        self.write({f"step{number}.sh": step + "\n" for number, step in enumerate(steps, 1)}, self.outside)
        script = f"echo >> {self.outside}/proposals; . {self.outside}/step$AUTORESEARCH_ATTEMPT.sh"
        command = (
            {"kind": "command", "command": ["sh", "-c", script]} if "kind" not in (proposer or {}) else {}
        )
        table = {"goal": "Lower the score.", "evaluator": "judge", "mutable": ["src/**"]} | keys
        # One evaluation an attempt, unless the test names a rule, or asks for the defaults with rule=None.
        selection = keys.get("selection", {})
        selection = selection if "rule" in selection else {"rule": "greedy", "final_pairs": 0} | selection
        table["selection"] = {key: each for key, each in selection.items() if each is not None}
        once = {"remeasure": False} if selection["rule"] == "greedy" else {}
        table["verifier"] = keys.get("verifier", once)
        command |= {"writable": [str(self.outside)]}
        table |= {"proposer": command | (proposer or {}), "budget": budget or {"attempts": len(steps)}}
        self.write({"autoresearch.toml": tomlkit.dumps(table)})
        if selection["rule"] == "greedy":
            self.git("add", "--force", "autoresearch.toml")
            self.git("commit", "-qm", "Objective", "--allow-empty")
        else:  # seeds come from the tree, and this file has temporary paths
            self.write({".git/info/exclude": "autoresearch.toml\n"})

    def trust(self, file="autoresearch.toml"):
        """For a run that is not started by `call`, `start` or `spawn`. A file that is wrong fails there."""
        if self.trusting:
            forked.call(["trust", "--yes", file], self.repo, self.env)

    def _agreeing(self, arguments):
        for command in ASKING if self.trusting else ():
            if arguments[: len(command)] == command:
                return (*command, "--trust", *arguments[len(command) :])
        return arguments

    def search(self, *steps, status=0, **keys):
        self._write_objective(*steps, **keys)
        return self.json("run", status=status)

    def start(self, *arguments):
        """The command, under way."""
        if self.launcher or not forked.serves(self.env):
            return self.spawn(*arguments)
        self.started.append(forked.Started(self._agreeing(arguments), self.repo, self.env))
        return self.started[-1]

    def spawn(self, *arguments, cwd=None, **options):
        """As `start`, in a new Python, which takes a second to load."""
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "stdin": subprocess.DEVNULL,
        } | options
        command = [
            *self.launcher,
            sys.executable,
            "-P",
            "-m",
            "autoresearch",
            *map(str, self._agreeing(arguments)),
        ]
        self.started.append(
            subprocess.Popen(command, cwd=cwd or self.repo, env=self.env, text=True, **options)
        )
        return self.started[-1]

    def call(self, *arguments, status=0, cwd=None):
        if self.launcher or not forked.serves(self.env):
            process = self.spawn(*arguments, cwd=cwd)
            out, err = process.communicate(timeout=180)
            ended = process.returncode
        else:
            ended, out, err = forked.call(self._agreeing(arguments), cwd or self.repo, self.env)
        assert ended == status and "Traceback" not in err, (ended, out, err)
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.call(*arguments, "--json", **options).stdout)

    def error(self, *arguments, status=2, **options):
        return self.call(*arguments, status=status, **options).stderr

    def verdicts(self):
        """Of the candidates: the reason, or the verdict where there is none."""
        return [each["reason"] or each["verdict"] for each in self.json("history")[1:]]

    def count(self, what):
        path = self.outside / what
        return len(path.read_text()) if path.exists() else 0

    def gate(self, name="gate"):
        """A shell line that leaves its pid and waits, until the test opens the gate."""
        path = self.outside / name
        return f"echo $$ > {path}.new; mv {path}.new {path}.pid; while [ ! -e {path} ]; do sleep 0.02; done"

    def at_gate(self, name="gate"):
        path = self.outside / f"{name}.pid"
        until(path.exists, f"a process at the {name}")
        pid = int(path.read_text())
        path.unlink()
        return pid

    def open(self, name="gate"):
        (self.outside / name).touch()

    def kill_controller(self):
        pid = self.json("status")["pid"]
        os.kill(pid, signal.SIGKILL)
        until(lambda: not alive(pid))

    @property
    def folder(self):
        (only,) = self.home.glob("runs/[!.]*")
        return only

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.folder / "tracker.db")) as database, database:
            return database.execute(statement, values).fetchall()

    def events(self):
        return [json.loads(body) for (body,) in self.sql("SELECT body FROM events ORDER BY seq")]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdout, process.stderr)):
                stream.close()
        from autoresearch.home import RunFolder
        from autoresearch.record.lock import controller_pid

        for path in self.home.glob("runs/[!.]*"):
            if pid := controller_pid(RunFolder(path)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
