import hashlib
import json
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from tests.harness import fingerprint, value


@pytest.fixture
def searched(project):
    project.search(value(8), value(9))
    return project


def rehash(project):
    previous = "0" * 64
    for seq, body in project.sql("SELECT seq, body FROM events ORDER BY seq"):
        previous = hashlib.sha256(f"{previous}\n{body}".encode()).hexdigest()
        project.sql("UPDATE events SET hash = ? WHERE seq = ?", previous, seq)
    return previous


def first_bad(project):
    found = project.json("verify", status=1)
    assert not found["ok"] and f"event {found['event']}" in found["problem"]
    return found["event"]


# The run's 18 events: started; confined; three for the baseline; eight for the keep; four for the other; ended.
EDIT = "UPDATE events SET body = replace(body, '\"score\":8.0', '\"score\":7.0') WHERE seq = 8"


def test_an_edited_event_is_named(searched):
    searched.sql(EDIT)
    assert first_bad(searched) == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statements", "bad"),
    [
        (["UPDATE events SET body = x'ff00' WHERE seq = 3"], 3),
        (["DELETE FROM events WHERE seq = 5"], 5),
        (["DELETE FROM events WHERE seq = 1"], 1),
        (["UPDATE events SET seq = 100 WHERE seq = 6", "UPDATE events SET seq = 6 WHERE seq = 7",
          "UPDATE events SET seq = 7 WHERE seq = 100"], 6),
        (["DELETE FROM events WHERE seq > 10"], 11),
        (["DELETE FROM events WHERE seq = 18"], 18),
        (["UPDATE notes SET content = 'x' WHERE seq = 8 AND name = 'log'"], 8),
        (["DELETE FROM notes WHERE seq = 7 AND name = 'brief'"], 7),
    ],
)  # fmt: skip
def test_names_the_first_bad_event(searched, statements, bad):
    for statement in statements:
        searched.sql(statement)
    assert first_bad(searched) == bad


def test_a_chain_that_was_rehashed_does_not_match_its_anchor(searched):
    searched.sql(EDIT)
    rehash(searched)
    assert first_bad(searched) == 18


def test_a_forged_chain_must_still_obey_the_state_machine(searched):
    searched.sql("UPDATE events SET body = replace(body, '\"parent\":0', '\"parent\":1') WHERE seq = 6")
    (searched.folder / "head.json").write_text(json.dumps({"seq": 18, "hash": rehash(searched)}))
    assert first_bad(searched) == 6


def test_a_missing_anchor_fails(searched):
    (searched.folder / "head.json").unlink()
    assert "head.json" in searched.call("verify", status=1).stdout


@pytest.mark.slow
@pytest.mark.parametrize("how", ["missing", "altered", "garbled"])
def test_names_the_attempt_whose_tree_is_damaged(searched, how):
    blob = hashlib.sha1(b"blob 2\x008\n").hexdigest()
    path = searched.folder / "store.git/objects" / blob[:2] / blob[2:]
    path.unlink()
    if how != "missing":
        path.write_bytes(zlib.compress(b"blob 2\x007\n") if how == "altered" else b"junk")
    assert first_bad(searched) == 7
    assert "attempt 1" in searched.call("verify", status=1).stdout
    assert searched.json("resume", "--attempts", 3, status=1)["reason"] == "store_damaged"
    assert searched.count("proposals") == 2


@pytest.mark.slow
def test_a_missing_store_or_a_garbled_tracker_is_reported(searched):
    shutil.rmtree(searched.folder / "store.git")
    assert first_bad(searched) == 1
    (searched.folder / "tracker.db").write_bytes(b"junk" * 2000)
    assert not searched.json("verify", status=1)["ok"]
    assert "damaged" in searched.error("status", status=1)
    assert searched.json("runs")[0]["state"] == "unreadable"


@pytest.mark.slow
def test_a_damaged_record_takes_no_event_but_gives_up_what_came_before(searched):
    searched.sql("DELETE FROM events WHERE seq = 15")
    assert "event 15" in searched.error("resume", "--attempts", 3, status=1)
    assert searched.json("status")["reason"] == "tracker_damaged"
    assert "damaged" in searched.error("export", status=1)
    searched.call("export", "--dir", searched.outside / "saved")
    assert (searched.outside / "saved/src/value").read_text() == "8\n"
    assert len(searched.events()) == 17


@pytest.mark.slow
def test_a_change_to_a_live_runs_tracker_halts_it(project):
    project.plan(f"{project.gate()}; {value(1)}")
    project.start("run")
    project.at_gate()
    project.sql("DELETE FROM events WHERE seq > 3")
    project.open()
    assert project.json("wait", status=1)["reason"] == "tracker_damaged"
    assert project.count("evaluations") == 1


@pytest.mark.slow
def test_a_newer_tracker_is_declined_untouched(searched):
    searched.sql("PRAGMA user_version = 99")
    before = fingerprint(searched.folder)
    for command in ("status", "history", "verify", "export", "stop", "gc --prune", "resume --attempts 5"):
        assert "newer autoresearch" in searched.error(*command.split(), status=1)
    after = fingerprint(searched.folder)
    assert {name: each for name, each in after.items() if not name.endswith(("-wal", "-shm"))} == before


def test_the_documented_script_checks_the_chain_without_this_package(searched):
    page = (Path(__file__).parents[2] / "docs/how-it-works.md").read_text()
    command = [
        sys.executable,
        "-I",
        "-S",
        "-c",
        re.search(r"```python\n(.*?)```", page, re.S)[1],
        searched.folder,
    ]
    assert subprocess.check_output(command, text=True).strip() == searched.json("verify")["head"]
    searched.sql(EDIT)
    assert subprocess.run(command, capture_output=True).returncode == 1
