import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from autoresearch.views import escaping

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
