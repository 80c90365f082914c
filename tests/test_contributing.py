"""The three recipes of CONTRIBUTING.md, followed in a copy of the package."""

import re
import shutil

import pytest

import autoresearch
from tests.pages import ROOT

pytestmark = pytest.mark.slow

RECIPE = re.compile(r"Write `(\S+)`, and add `([^`]+)` to `(\w+)` in\s+`(\S+)`.*?```python\n(.*?)```", re.S)


def test_a_command_a_proposer_and_a_format_each_take_one_file_and_one_line(project):
    site = project.root / "site"
    shutil.copytree(
        ROOT / "autoresearch", site / "autoresearch", ignore=shutil.ignore_patterns("__pycache__")
    )
    recipes = RECIPE.findall((ROOT / "CONTRIBUTING.md").read_text())
    assert len(recipes) == 3
    for new, line, table, registry, code in recipes:
        (site / new).write_text(code)
        entry = line if line.endswith(",") else f'"New": [{line}],'
        text, count = re.subn(
            rf"(?m)^{table}\b.* = \{{\n", rf"\g<0>    {entry}\n", (site / registry).read_text()
        )
        assert count == 1
        (site / registry).write_text(text)
    project.env["PYTHONPATH"] = str(site)
    project.launcher, project.trusting = ["env"], False  # a new Python, and not a fork of this package

    project.judge('echo "parse took $(cat src/value) ms"', format="my-tool")
    project.plan(proposer={"kind": "halve", "options": {"file": "src/value"}}, budget={"attempts": 2})
    assert project.json("run", "--trust")["best"]["score"] == pytest.approx(0.0025)
    assert project.json("hello") == {"goal": "Lower the score."}


def test_no_module_hides_a_public_name():
    modules = {path.stem for path in (ROOT / "autoresearch").iterdir()}
    assert not modules & set(autoresearch.__all__)
