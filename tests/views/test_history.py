import csv
import io
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from autoresearch.errors import Declined
from autoresearch.util import files
from autoresearch.views import escaping
from tests.harness import value

HOSTILE = '=HYPERLINK("http://x.invalid") | @team #1 <b>[a](b)</b>\n# `c` \\| \x1b[31m\x07'
PIECES = [*'`|\\*_<>&#@[]()!~ a\n\t;=+-",', "``", "&amp;", "<b>", "www.x.invalid"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def cells(markdown):
    """The parsed content of each cell in the table's body."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [tokens[n + 1].children for n, token in enumerate(tokens) if token.type == "td_open"]


@given(texts)
@example("a\\|b")
@example("` a | ` | | ``")
def test_markdown_shows_the_text_and_nothing_else(text):
    ours, beside = cells(f"| a | b |\n|---|---|\n| {escaping.markdown(text)} | end |\n")
    assert "".join(each.content for each in ours) == " ".join(text.split())
    assert all(
        each.type == "code_inline" or (each.type == "text" and not each.content.strip("| ")) for each in ours
    )
    assert [each.content for each in beside] == ["end"]


@given(texts)
@example('a;"=1')
def test_no_cell_is_a_formula_whichever_delimiter_a_spreadsheet_expects(text):
    csv.writer(written := io.StringIO()).writerow([1, escaping.spreadsheet(text)])
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(written.getvalue()), delimiter=delimiter):
            assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for cell in row)
    assert escaping.spreadsheet(text).replace("'", "") == text


def test_ordinary_text_is_left_alone_in_a_spreadsheet():
    assert escaping.spreadsheet("a = -1, b+c; d@e") == "a = -1, b+c; d@e"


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

    assert "already exists" in project.error("history", "--output", path, status=1)
    assert ".md, .csv or .jsonl" in project.error("history", "--output", "h.xlsx")
    assert "Cannot write" in project.error("history", "--output", "no/h.md")
    assert "Choose one" in project.error("history", "--format", "csv", "--json")


def test_a_file_that_appears_during_the_writing_is_not_replaced(tmp_path):
    with pytest.raises(Declined, match="already exists"), files.new_file(tmp_path / "file") as draft:
        draft.write_text("ours")
        (tmp_path / "file").write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]
