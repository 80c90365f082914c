"""Real agents against a mock of their models. `scripts/agent_trial.py claude codex --cases none` installs them."""

import pytest

import agent_trial


@pytest.mark.parametrize(
    "name, case",
    [("claude", "edit"), ("claude", "try"), ("codex", "edit"), ("codex", "login"), ("codex", "review")],
)
def test_real_agent(name, case):
    if not (agent_trial.programs(name, agent_trial.TOOLS) / name).exists():
        pytest.skip(f"{name} is not installed")
    with agent_trial.started(name) as trial:
        agent_trial.CASES[case](trial)
