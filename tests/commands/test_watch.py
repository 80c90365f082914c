import json

import pytest
from rich.cells import cell_len

from autoresearch.home import RunFolder
from autoresearch.record.run import Record
from autoresearch.terminal import curve
from autoresearch.terminal.board import Board
from tests.harness import value
from tests.terminals import Terminal

HOSTILE = "[red]x[/] \x1b]0;title\x07\x1b[2J:smile: 速い \x9b"


@pytest.fixture
def live(project):
    """A run that has kept attempt 1 and failed attempt 2, and waits in the proposal of 3."""
    project.write({"report": json.dumps({"hypothesis": HOSTILE, "cost": 0.25})}, project.outside)
    reporting = f'cp {project.outside}/report "$AUTORESEARCH_REPORT"'
    steps = f"{value(8)}; {reporting}", f"{reporting}; exit 1", f"{project.gate()}; {value(7)}; {reporting}"
    project.plan(*steps, budget={"attempts": 3, "cost": 5})
    project.start("run")
    project.at_gate()
    for name in ("NO_COLOR", "COLUMNS", "LINES"):
        project.env.pop(name, None)
    project.env |= {"TERM": "xterm", "PYTHONUTF8": "1"}
    return project


@pytest.mark.slow
def test_it_shows_the_run_follows_a_resize_and_leaves_all_as_it_was(live):
    with Terminal(100, 30) as terminal:
        modes = terminal.modes
        watching = live.spawn("status", "--watch", **terminal.streams)
        shown = terminal.showing("q leaves", "2 of 3, 1 left", "$0.5 of $5", "3     proposal, ", "10 │●──")
        assert "8 (unproven), attempt 1, from 10" in shown and "failed (proposer_error)" in shown
        assert "[red]x[/] :smile: 速い \\x9b" in shown and terminal.screen.title == ""
        assert b"\x1b[32mkept" in terminal.raw
        terminal.resize(40, 12)
        terminal.showing("2     failed   -", "q leaves")
        terminal.type("q")
        assert terminal.ended(watching) == 0 and terminal.modes == modes
        after = terminal.raw.rpartition(b"\x1b[?1049l")[2].decode()
        assert "running (pid" in after and not terminal.screen.cursor.hidden
        assert max(len(line) for line in after.splitlines()[1:] if "autoresearch" not in line) <= 40

    live.env["NO_COLOR"] = "1"
    with Terminal(80, 24) as terminal:
        watching = live.spawn("status", "--watch", **terminal.streams)
        terminal.showing("q leaves")
        assert {cell.fg for row in terminal.screen.buffer.values() for cell in row.values()} == {"default"}
        terminal.type("\x03")
        assert terminal.ended(watching) == 130 and terminal.modes == modes and b"\x1b[?1049l" in terminal.raw
    assert live.json("status")["state"] == "running" and live.verdicts()[:2] == ["kept", "proposer_error"]


@pytest.mark.slow
def test_it_ends_with_the_run_wherever_it_prints(live):
    with Terminal(80, 24) as viewer, Terminal(80, 60) as dumb:
        as_json = live.spawn("status", "--watch", "--json", stderr=viewer.theirs)
        live.env["TERM"] = "dumb"
        plain = live.spawn("status", "--watch", **dumb.streams)
        left = live.spawn("status", "--watch")
        assert left.stdout.readline().startswith("Result")
        left.stdout.close()
        assert (left.wait(60), left.stderr.read()) == (0, "")
        viewer.showing("q leaves")
        dumb.showing("running (pid")
        live.open()
        assert viewer.ended(as_json) == dumb.ended(plain) == 0
        assert json.load(as_json.stdout)["state"] == "finished"
        assert "attempt 3    kept" in dumb.text and "finished (" in dumb.text and b"\x1b" not in dumb.raw


def test_the_board_fits_any_size_and_estimates_the_time_to_go(live):
    with Record(RunFolder(live.folder)) as record:
        board, state = Board(record), record.state
        for width in (1, 9, 20, 40, 61, 200):
            for height in (1, 2, 7, 10, 13, 24, 90):
                lines = board.lines(width, height, state.last.time)
                assert len(lines) == height and max(cell_len(line.plain) for line in lines) <= width

        def text(board, later=0):
            return "\n".join(line.plain for line in board.lines(90, 30, state.last.time + later))

        assert text(Board(record, ascii_only=True)).isascii()
        assert "proposal, 2m" in text(board, 120)
        pace = state.attempts[2].own_entries[-1].elapsed / 2
        state.changed_limits |= {"attempts": round(36_000 / pace), "cost": None}
        assert "To go     about 9h, at the pace" in text(board, 3590 - state.last.elapsed)
        state.changed_limits["time"] = 7200
        assert "To go     at most about 1h\n" in text(board, 3590 - state.last.elapsed)


def test_the_curve_steps_at_each_keep_and_is_not_flattened_by_an_outlier():
    scores = {0: 10, 1: 9, 2: 1e9, 3: 10, 4: 8, 5: 9}
    assert curve.draw(scores, {0: 10, 1: 9, 4: 8}, 5, 15, 4) == [
        "10 │●─  ^ ·",
        "   │  ●─────  ·",
        " 8 │        ●──",
        "    0         5",
    ]
    assert "●" in "".join(curve.draw({0: 1e308, 1: -1e308}, {0: 1e308, 1: -1e308}, 1, 40, 5))
    assert curve.draw({0: 3}, {0: 3}, 0, 12, 3)[1] == "3 │●────────"
