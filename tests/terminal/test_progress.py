import subprocess
import sys

import pytest

from tests.harness import value
from tests.terminals import Terminal

WITH_A_LIVE_LINE = """
import sys
from autoresearch.commands.common import open_record
from autoresearch.errors import Notice
from autoresearch.terminal import output
from autoresearch.terminal.progress import Progress

with open_record(None, print) as record, Progress(False) as progress:
    progress.update(record)
    output.warn(Notice("Pair 1 of [5]"))
    output.warn("careful")
    progress.update(record)
    sys.stdin.readline()
"""


def test_a_live_line_shows_the_attempt_in_flight_and_goes_at_the_end(project):
    project.plan(f"{project.gate()}; {value(8)}")
    project.env["TERM"] = "xterm"
    with Terminal(120, 60) as terminal:
        process = project.spawn("run", stdout=terminal.theirs)
        terminal.showing("attempt 1 of 1: proposal")
        project.open()
        assert terminal.ended(process) == 0
        assert "attempt 1    kept" in terminal.text and "attempt 1 of 1" not in terminal.text


@pytest.mark.slow
@pytest.mark.parametrize("redirected", [False, True])
def test_notices_and_warnings_go_above_the_live_line_or_where_standard_error_goes(project, redirected):
    project.search(value(8))
    messages = ["Pair 1 of [5]", "Warning: careful"]
    with Terminal(80, 24) as terminal:
        streams = terminal.streams | ({"stderr": subprocess.PIPE} if redirected else {})
        command, env = [sys.executable, "-P", "-c", WITH_A_LIVE_LINE], project.env | {"TERM": "xterm"}
        project.started.append(
            process := subprocess.Popen(command, cwd=project.repo, env=env, text=True, **streams)
        )
        *above, _ = terminal.showing("best 8", *([] if redirected else messages)).strip().splitlines()
        assert above == ([] if redirected else messages)
        terminal.type("\n")
        assert terminal.ended(process) == 0
        assert not redirected or process.stderr.read().splitlines() == messages


@pytest.mark.slow
def test_a_runs_own_warning_is_shown_on_a_terminal(project):
    project.search(value(8), budget={"attempts": 1, "time": "1h"})
    project.env["TERM"] = "xterm"
    with Terminal(200, 60) as terminal:
        assert terminal.ended(project.spawn("resume", "--time", "2h", **terminal.streams)) == 0
        assert b"\x1b[2K" in terminal.raw and "resume --attempts" in terminal.text
