"""What the llm proposer's tests share: a worktree, a server, and the proposer between them."""

import os
from types import SimpleNamespace

import pytest

from autoresearch.config import objective
from autoresearch.proposers.llm import Llm, chat
from autoresearch.proposers.protocol import Assignment
from autoresearch.util.globs import Globs
from tests.harness import fingerprint
from tests.proposers.model_server import ModelServer


class LlmUnderTest:
    def __init__(self, root, server):
        self.root, self.tree, self.server = root, root / "tree", server
        self.tree.mkdir()
        self.env, self.settings, self.run, self.assignment = {}, {}, {}, {}
        self.proposer = None

    def write(self, files):
        for name, content in files.items():
            (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
            (self.tree / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.tree / name).read_bytes()

    def propose(self, *steps, again=False):
        """Whatever is not proposed must leave every file as it was. `again` asks the same proposer."""
        self.server.script(*steps)
        before = fingerprint(self.root)
        files = (path for path in sorted(self.tree.rglob("*")) if path.is_symlink() or path.is_file())
        paths = [os.path.relpath(path, self.tree) for path in files]
        run = {"mutable": ["src/**"], "off_limits": ["src/locked*"], "past": [], "max_edits": None} | self.run
        run.setdefault("marked", [])
        editable = [
            p for p in Globs(run["mutable"]).among(paths) if p not in Globs(run["off_limits"], wide=True)
        ]
        assignment = {"brief": "The brief.", "seed": 0, "scratch": None, "supervise": None} | self.assignment
        table = objective.Verifier if assignment.get("reviewing") else objective.Proposer
        run = SimpleNamespace(paths=paths, editable=editable, **run)
        if not again:
            self.proposer = Llm(table(**self.server.settings(**self.settings)))
        proposal = self.proposer.propose(Assignment(run=run, worktree=self.tree, env=self.env, **assignment))
        assert proposal.outcome == "proposed" or fingerprint(self.root) == before
        return proposal


@pytest.fixture(name="llm")
def llm_fixture(tmp_path, monkeypatch):
    monkeypatch.setattr(chat, "BACKOFF", (0, 0, 0))
    with ModelServer() as server:
        yield LlmUnderTest(tmp_path, server)
