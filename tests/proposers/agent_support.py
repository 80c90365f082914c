"""What the agent proposer's tests share."""

import json
from pathlib import Path
from types import SimpleNamespace

from autoresearch.config.objective import Proposer
from autoresearch.process.job import Outcome
from autoresearch.proposers.agent import Agent, presets
from autoresearch.proposers.protocol import Assignment

SAMPLES = Path(__file__).with_name("agent_samples")


class FakeAgent:
    """Runs the agent proposer with the function `work` in place of the agent's program."""

    def __init__(self, root):
        self.user, self.worktree, self.scratch, self.bin = (
            root / name for name in ("user", "tree", "scratch", "bin")
        )
        for folder in (self.user, self.worktree, self.scratch, self.bin):
            folder.mkdir()
        for name in presets.every():
            (self.bin / name).touch(0o755)
        self.env = {"HOME": str(self.user), "PATH": str(self.bin)}
        self.tree = {"src/value": b"10\n"}

    def ask(self, name, work=lambda job: None, *, sandboxed=True, brief="# Goal", **settings):
        def supervise(job):
            self.job = job
            return work(job) or Outcome("exited")

        run = SimpleNamespace(attempt=1, paths=list(self.tree), editable=["src/value"], read=self.tree.get)
        run.size = lambda path: len(self.tree[path])
        assignment = Assignment(run, brief, 0, self.worktree, self.scratch, self.env, supervise, sandboxed)
        return Agent(Proposer(**{"agent": name, "model": "m"} | settings)).propose(assignment)

    def replay(self, sample, **changes):
        kept = json.loads((SAMPLES / f"{sample}.json").read_text()) | changes
        write(self.scratch, kept["files"])
        stdout, log = kept["stdout"].encode(), (kept["log"] or kept["stdout"]).encode()
        outcome = Outcome(kept["ending"], kept["status"], stdout=stdout, log=log)
        return self.ask(sample.split("-")[0], lambda job: outcome)


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def grant(number):
    return json.dumps({"claudeAiOauth": {"accessToken": f"a{number}", "refreshToken": f"r{number}"}})
