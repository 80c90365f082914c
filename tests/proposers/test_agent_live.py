"""Real agents against a mock of their models. `scripts/agent_trial.py claude codex --cases none` installs them."""

import pytest

import agent_trial
from autoresearch.testing import ProposerContract

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name, case",
    [("claude", "edit"), ("claude", "try"), ("codex", "edit"), ("codex", "login"), ("codex", "review")]
    + [(name, case) for name in ("claude", "codex") for case in ("workers", "account")],
)
def test_real_agent(name, case):
    if not (agent_trial.programs(name, agent_trial.TOOLS) / name).exists():
        pytest.skip(f"{name} is not installed")
    with agent_trial.started(name) as trial:
        agent_trial.CASES[case](trial)


@pytest.mark.usefixtures("forked_contract")
class TestAgent(ProposerContract):
    @pytest.fixture(autouse=True)
    def codex(self):
        if not (agent_trial.programs("codex", agent_trial.TOOLS) / "codex").exists():
            pytest.skip("codex is not installed")
        with agent_trial.started("codex") as self.trial:
            edit = self.trial.setup.shell("echo RATE = 0.$(date +%s%N | rev) > model.py")
            self.trial.model.turns = [edit, self.trial.setup.finish(agent_trial.WORDS)]
            yield

    def settings(self):
        return {"agent": "codex", "model": self.trial.setup.model}

    def environment(self):
        return self.trial.env
