"""A checkpoint and the events after it give the state that the whole chain does, or it is not used."""

import random
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import apsw
import pytest

from autoresearch.home import RunFolder
from autoresearch.record import checkpoint, events
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.record.transitions.rules import IllegalTransition
from autoresearch.record.writer import Tracker
from tests import forked
from tests.harness import value
from tests.record.test_state import OPENING, START, random_event

OFTEN = "from autoresearch.record import writer; writer.CHECKPOINT_EVENTS = 5"


def picture(record):
    state = record.state
    fields = {name: getattr(state, name) for name in vars(State(state.first))}
    assert vars(state).keys() <= {*fields, "_line", "config"}
    return record.head, repr({name: sorted(v) if isinstance(v, set) else v for name, v in fields.items()})


def sql(folder, statement):
    """With apsw, since a second SQLite in this process would not see the tracker's locks."""
    with closing(apsw.Connection(str(folder.tracker))) as database:
        return database.execute(statement).fetchall()


@pytest.fixture
def folder(tmp_path):
    Tracker.create(made := RunFolder(tmp_path), START)
    return made


@pytest.fixture
def saved(folder):
    with Tracker(folder) as tracker:
        for event in OPENING[:6]:
            tracker.append(event)
        tracker.save_checkpoint()
    return folder


@pytest.mark.parametrize("seed", range(2))
def test_a_checkpoint_at_any_event_and_the_rest_are_the_whole_fold(saved, seed):
    pick, cuts, opening = random.Random(seed).choice, [], iter(OPENING[6:] * seed)
    for _ in range(4):  # each writer starts from the last one's checkpoint
        with Tracker(saved) as tracker:
            for goal in range(len(cuts), len(cuts) + 20):
                while len(cuts) == goal:
                    with suppress(IllegalTransition):
                        tracker.append(
                            next(opening, None) or random_event(tracker.state, pick),
                            text="t",
                            request=pick([None, f"{goal}"]),
                        )
                        tracker.save_checkpoint()
                        cuts.append(saved.checkpoint.read_bytes())
            with Record(saved, whole=True) as whole:
                assert whole.bad_checkpoint is None
                assert picture(tracker) == (expected := picture(whole))
    for seq, cut in enumerate(cuts, 8):
        saved.checkpoint.write_bytes(cut)
        with Record(saved) as record:
            assert record._checkpointed == seq and picture(record) == expected
            for attempt in record.state.attempts:
                for sample in attempt.samples:
                    assert any(each.event is sample for each in record.state.attempts[sample.about].entries)


def test_opening_decodes_only_what_is_asked_for_and_checks_it_then(saved, monkeypatch):
    decoded, decode = [], checkpoint.Entries._read
    monkeypatch.setattr(
        checkpoint.Entries, "_read", lambda entries, seq: decoded.append(seq) or decode(entries, seq)
    )
    with Record(saved) as record:
        assert (record.state.used, record.state.best.verdict, decoded) == (0, "baseline", [])
        assert (record.state.best.score, decoded) == (1.0, [3])
        sql(saved, "UPDATE events SET body = replace(body, 't1', 't2') WHERE seq = 6")
        with pytest.raises(Damaged, match="event 6"):
            _ = record.state.attempts[1].proposal


@pytest.mark.parametrize(
    ("statement", "bad"),
    [
        ("UPDATE events SET body = replace(body, '1.0', '2.0') WHERE seq = 3", 3),
        ("UPDATE events SET hash = upper(hash) WHERE seq = 2", 2),
        ("UPDATE events SET body = x'ff00' WHERE seq = 3", 3),
        ("DELETE FROM events WHERE seq = 4", 4),
        ("DELETE FROM events WHERE seq > 5", 6),
        ("INSERT INTO events VALUES (0, '{}', '')", 1),
    ],
)
def test_a_checkpoint_hides_no_damage(saved, statement, bad):
    sql(saved, statement)
    with pytest.raises(Damaged, match=f"event {bad} "):
        Tracker(saved)


@pytest.mark.parametrize("how", ["empty", "cut", "altered", "other code"])
def test_one_that_does_not_fit_is_passed_over(saved, how, monkeypatch):
    content = saved.checkpoint.read_bytes()
    spoilt = {"empty": b"", "cut": content[:-9], "altered": content.replace(b'"baseline"', b'"rejected"')}
    saved.checkpoint.write_bytes(spoilt.get(how, content))
    if how == "other code":
        monkeypatch.setattr(checkpoint, "_LAYOUT", how)
    with Record(saved) as record:
        assert (record._checkpointed, record.damage, record.state.best.verdict) == (0, None, "baseline")


def test_one_is_marked_with_the_code_that_runs_and_not_with_a_later_upgrade(folder, tmp_path):
    shutil.copytree(Path(checkpoint.__file__).parents[1], tmp_path / "site/autoresearch")
    script = """
import pathlib
from autoresearch.home import RunFolder
from autoresearch.record.writer import Tracker
pathlib.Path("autoresearch/record/state.py").write_text("# a later release")
with Tracker(RunFolder(pathlib.Path.cwd().parent)) as tracker:
    tracker.save_checkpoint()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "site", check=True)
    assert checkpoint.read(folder.checkpoint)


def test_a_run_goes_on_from_its_checkpoint_and_verify_names_a_false_one(project):
    project.plan(value(8), value(9), value(9), value(7), budget={"attempts": 2})
    for command in (["run"], ["resume", "--attempts", "4"]):
        assert forked.call(command, project.repo, project.env, prelude=OFTEN)[0] == 0
    assert project.verdicts() == ["kept", "not_better", "repeat", "kept"]
    path, commands = RunFolder(project.folder).checkpoint, ("status", "history", "show 3", "brief", "verify")
    found, seen = checkpoint.read(path), [project.json(*each.split()) for each in commands]
    path.unlink()
    assert [project.json(*each.split()) for each in commands] == seen

    checkpoint.write(
        path, found._replace(lines=[each.replace(b"not_better", b"other") for each in found.lines])
    )
    verified = project.json("verify", status=1)
    assert verified["event"] == found.seq and f"{path} is not the state" in verified["problem"]


def test_briefs_take_little_room_and_come_back_whole(saved):
    page = random.Random(0).randbytes(5000).hex()
    with Tracker(saved) as tracker:
        made = [tracker.append(events.Steered(), text="t", brief=f"{page}{n}") for n in range(60)]
        tracker.append(events.Pruned([]))
        assert [tracker.text(each, "brief") for each in made] == [f"{page}{n}" for n in range(60)]
        assert sql(saved, "SELECT sum(length(content)) FROM notes")[0][0] < 4 * len(page)
        sql(saved, f"UPDATE notes SET content = 'x' WHERE seq = {made[0].seq}")
        assert tracker.text(made[1], "brief") is None
        tracker.drop_pruned_notes()
        assert tracker.text(tracker.append(events.Steered(), text="t", brief=page), "brief") == page


def test_a_tracker_of_the_first_schema_is_read_as_it_is_and_migrated_by_a_writer(saved):
    with Tracker(saved) as tracker:
        entry = tracker.append(events.Steered(), text="Less.")
    sql(saved, "ALTER TABLE notes DROP COLUMN base")
    sql(saved, "PRAGMA user_version = 1")
    saved.anchor.write_text(saved.anchor.read_text().strip())
    with Record(saved) as reader:
        assert reader.text(entry, "text") == "Less." and sql(saved, "PRAGMA user_version") == [(1,)]
        with Tracker(saved) as tracker:
            last = [tracker.append(events.Steered(), text="t", brief="Again.") for _ in range(2)][-1]
        reader.refresh()
        assert (reader.damage, reader.text(last, "brief")) == (None, "Again.")


def test_a_closed_record_does_not_open_itself_again(saved):
    with Record(saved) as record:
        assert record.entries[0].seq == 1
    with pytest.raises(RuntimeError, match="is closed"):
        record.entries[0]


def test_a_run_reads_what_a_checkpointed_earlier_one_rejected(project):
    report = """echo '{"hypothesis": "More is less"}' > $AUTORESEARCH_REPORT"""
    project.plan(f"{value(11)}; {report}", value(12), value(13), budget={"attempts": 3, "failures": 9})
    for _ in range(2):
        assert forked.call(["run"], project.repo, project.env, prelude=OFTEN)[0] == 0
    assert project.verdicts() == ["repeat"] * 3 and "More is less" in project.json("show", 1)["detail"]
