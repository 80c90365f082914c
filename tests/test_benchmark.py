"""The benchmark at tiny sizes, so that it cannot rot. Its figures are not looked at."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[1] / "scripts/benchmark.py"


@pytest.mark.parametrize(
    ("arguments", "last_row"),
    [
        ("candidate --files 60 --attempts 2 --keeps 50 --rounds 1", r"\| 60 \| .+ ms \| .+ ms \| [\d.]+x \|"),
        ("disk --megabytes 1 --attempts 1", r"\| 1 \| .+ MB \| 1\.\d MB \|"),
    ],
)
def test_prints_its_table(arguments, last_row):
    done = subprocess.run([sys.executable, SCRIPT, *arguments.split()], capture_output=True, text=True)
    if "sandbox" in done.stderr and "required" in done.stderr:
        pytest.skip("needs a sandbox")
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(last_row, done.stdout.splitlines()[-1])
