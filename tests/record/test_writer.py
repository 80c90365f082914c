"""What a writer appends, and what a reader then finds."""

import random
from contextlib import closing, suppress

import apsw
import pytest

from autoresearch.home import RunFolder
from autoresearch.record import chain, events
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.record.transitions.rules import IllegalTransition
from autoresearch.record.writer import Tracker
from tests.harness import value
from tests.record.test_state import OPENING, START, picture, random_event


def sql(folder, statement):
    """With apsw, since a second SQLite in this process would not see the tracker's locks."""
    with closing(apsw.Connection(str(folder.tracker))) as database:
        return database.execute(statement).fetchall()


@pytest.fixture
def saved(tmp_path):
    Tracker.create(folder := RunFolder(tmp_path), START)
    with Tracker(folder) as tracker:
        for event in OPENING[:6]:
            tracker.append(event)
    return folder


def test_the_writer_a_follower_and_a_new_reader_have_the_same_state(saved):
    pick = random.Random(0).choice
    with Record(saved) as follower:
        for _ in range(4):
            with Tracker(saved) as tracker:
                for _ in range(60):
                    with suppress(IllegalTransition):
                        tracker.append(random_event(tracker.state, pick), text="t")
                follower.refresh()
                with Record(saved) as reader:
                    assert tracker.head == follower.head == reader.head
                    assert picture(tracker.state) == picture(follower.state) == picture(reader.state)
        assert len(follower.entries) > 40


def test_a_follower_decodes_only_the_new_events(saved, monkeypatch):
    with Record(saved) as follower:
        with Tracker(saved) as tracker:
            tracker.append(events.StopRequested())
        decoded, decode = [], chain.decode
        monkeypatch.setattr(chain, "decode", lambda body, kinds: decoded.append(body) or decode(body, kinds))
        follower.refresh()
        assert len(list(follower.follow())) == len(decoded) == 1 and follower.state.stopping


def test_the_checkpoint_file_of_release_0_1_0_is_ignored(saved):
    (saved.path / "checkpoint").write_text("anything")
    with Tracker(saved) as tracker:
        assert (tracker.damage, tracker.state.best.verdict) == (None, "baseline")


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
def test_a_writer_refuses_a_damaged_chain(saved, statement, bad):
    sql(saved, statement)
    with pytest.raises(Damaged, match=f"event {bad} "):
        Tracker(saved)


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
        entry = record.entries[0]
    with pytest.raises(RuntimeError, match="is closed"):
        record.has_note(entry, "links")


@pytest.mark.slow
def test_a_run_reads_what_an_earlier_one_rejected(project):
    report = """echo '{"hypothesis": "More is less"}' > $AUTORESEARCH_REPORT"""
    project.plan(f"{value(11)}; {report}", value(12), value(13), budget={"attempts": 3, "failures": 9})
    for _ in range(2):
        project.call("run")
    assert project.verdicts() == ["repeat"] * 3 and "More is less" in project.json("show", 1)["detail"]
