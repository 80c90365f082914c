import pytest
from rich.cells import cell_len

from autoresearch.views import layout
from autoresearch.views.layout import fields, table

HEADER = "ATTEMPT", "PARENT", "VERDICT", "SCORE", "WHAT"
ROWS = [
    (1, 0, "kept", 2.5, "Cache the tokens of each line, so that none is read twice"),
    (2, None, "rejected (not_better)", 3, "表を一度だけ作る" * 6),
]


def at(width, render, *arguments):
    with layout.fitting(width):
        return render(*arguments)


def test_nothing_is_wrapped_for_a_pipe_or_where_it_fits():
    assert len(table(HEADER, ROWS).splitlines()) == 3
    assert at(200, table, HEADER, ROWS) == table(HEADER, ROWS)
    pairs = [("Goal", "word " * 30), ("Steering", "one\n  two"), ("Empty", None)]
    assert (
        at(200, fields, pairs)
        == fields(pairs)
        == f"Goal      {'word ' * 29}word\nSteering  one\n            two"
    )


@pytest.mark.parametrize("width", [20, 33, 40, 50, 60, 72, 80])
def test_everything_fits_and_nothing_is_lost(width):
    pairs = [("Tree", "f" * 64), ("A label that is long", ROWS[0][-1]), ("Wide", ROWS[1][-1] + "\x1b")]
    for render, arguments in ((table, (HEADER, ROWS)), (fields, (pairs,))):
        fitted = at(width, render, *arguments)
        assert max(map(cell_len, fitted.splitlines())) <= width
        whole = render(*arguments).replace("\x1b", "\\x1b")
        assert all(fitted.count(letter) >= whole.count(letter) for letter in set(whole) - set(" \n"))


def test_a_table_wraps_and_then_stacks_as_the_terminal_narrows():
    assert at(70, table, HEADER, ROWS[:1]).splitlines()[1:] == [
        "1        0       kept     2.5    Cache the tokens of each line, so",
        "                                 that none is read twice",
    ]
    assert at(40, table, HEADER, ROWS[:1]).splitlines()[2:] == [
        "1        0       kept     2.5",
        "    Cache the tokens of each line, so",
        "    that none is read twice",
    ]
    assert at(24, table, HEADER, ROWS[:1]).splitlines()[:2] == ["ATTEMPT  1", "PARENT   0"]
