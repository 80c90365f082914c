import csv
import json

import pytest

from autoresearch.errors import Declined
from autoresearch.util import files
from tests.harness import value
from tests.views.test_escaping import cells

HOSTILE = '=HYPERLINK("http://x.invalid") | @team #1 <b>[a](b)</b>\n# `c` \\| \x1b[31m\x07'


def test_history_in_each_format(project):
    project.write({"report": json.dumps({"hypothesis": HOSTILE})}, project.outside)
    project.search(f"{value(-2.5)}; cp {project.outside}/report $AUTORESEARCH_REPORT", "touch ./@x")
    attempts = project.json("history")

    lines = project.call("history", "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == attempts

    project.call("history", "--output", path := project.outside / "h.CSV")
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["parent"], row["score"]) for row in rows] == [("", "10.0"), ("0", "-2.5"), ("1", "")]
    assert rows[1]["hypothesis"].startswith("'=HYPERLINK(") and rows[2]["paths"] == "'@x"
    assert b"\x1b" not in path.read_bytes() and b"\x07" not in path.read_bytes()

    project.call(
        "history", "--last", 2, "--format", "markdown", "--output", page := project.outside / "h.txt"
    )
    shown = ["".join(each.content for each in cell) for cell in cells(page.read_text())]
    assert page.read_text().startswith("Result of the run: no proven gain") and len(shown) == 14
    assert shown[:5] == ["1", "0", "kept (unconfirmed)", "-2.5", "src/value"]
    assert shown[5] == HOSTILE.replace("\n", " ").replace("\x1b[31m\x07", "\\x07")

    assert str(path) in project.error("history", "--output", path, status=1)
    assert "--format" in project.error("history", "--output", "h.xlsx")
    assert "no/h.md" in project.error("history", "--output", "no/h.md")
    assert "--json" in project.error("history", "--format", "csv", "--json")


def test_a_file_that_appears_during_the_writing_is_not_replaced(tmp_path):
    with pytest.raises(Declined), files.new_file(tmp_path / "file") as draft:
        draft.write_text("ours")
        (tmp_path / "file").write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]
