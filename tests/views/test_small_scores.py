import re

import pytest

from tests.harness import value

pytestmark = pytest.mark.slow


def test_no_command_prints_a_small_score_or_gain_with_an_exponent(project):
    project.judge('echo "score: $(cat src/value).$((AUTORESEARCH_SEED % 10 + $$ % 10))e-8"')
    project.plan(value(2), selection={"rule": None})
    commands = [
        ["check", "--time", "1s"],
        ["run"],
        ["status"],
        ["history"],
        ["show", 1],
        ["brief"],
        ["runs"],
        ["ablate"],
    ]
    printed = "".join(project.call(*command).stdout for command in commands)
    project.call("report", "--output", report := project.outside / "report.md")
    printed += report.read_text()
    assert "0.0000000" in printed and not re.findall(r".*\b\d[\d.]*e-0\d\b.*", printed)
