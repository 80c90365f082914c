import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from autoresearch.evidence.journals import open_journal
from autoresearch.git.repository import Repository
from autoresearch.record import events, journal_events
from autoresearch.record.journal import JournalDamaged
from autoresearch.record.journal_events import EvidenceRecorded


@pytest.fixture
def repository(project, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    return Repository.around(project.repo)


def add(repository, *ids):
    with open_journal(repository, write=True) as journal:
        for id in ids:
            journal.append(EvidenceRecorded(id, "", {}), remark=f"about {id}")
        return journal.folder


def ids(repository):
    with open_journal(repository) as journal:
        return [event.id for _, event in journal.of_kind(EvidenceRecorded)]


def test_a_journal_that_does_not_exist_is_empty_and_reading_makes_nothing(project, repository):
    with open_journal(repository) as journal:
        assert (list(journal.entries), journal.damage) == ([], None)
    assert not project.home.exists()


def test_events_and_notes_are_read_back_and_are_no_events_of_a_run(repository):
    add(repository, "a", "b")
    with open_journal(repository) as journal:
        assert [journal.text(entry, "remark") for entry in journal.entries] == ["about a", "about b"]
    assert not set(journal_events.KINDS.values()) & set(events.KINDS.values())


def test_many_first_writers_make_one_journal_and_lose_nothing(project, repository):
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda number: add(repository, str(number)), range(16)))
    assert len(folders) == 1 and sorted(map(int, ids(repository))) == list(range(16))


def test_a_transaction_that_fails_stores_nothing(repository):
    add(repository, "a")
    with (
        pytest.raises(KeyboardInterrupt),
        open_journal(repository, write=True) as journal,
        journal.transaction(),
    ):
        journal.append(EvidenceRecorded("b", "", {}))
        raise KeyboardInterrupt
    add(repository, "c")
    assert ids(repository) == ["a", "c"]


def test_it_follows_a_move_and_worktrees_share_it_but_a_clone_has_its_own(project, repository):
    add(repository, "a")
    project.git("clone", "-q", ".", project.root / "clone")
    project.git("worktree", "add", "-q", project.root / "tree")
    clone = Repository.around(project.root / "clone")
    assert (ids(clone), ids(Repository.around(project.root / "tree"))) == ([], ["a"])
    add(clone, "of the clone")
    shutil.move(project.repo, project.root / "moved")
    moved = Repository.around(project.root / "moved")
    assert (ids(moved), ids(clone)) == (["a"], ["of the clone"])
    add(moved, "b")
    os.makedirs(repository.common)
    assert ids(moved) == ["a", "b"]


@pytest.mark.parametrize(
    "sql", ["UPDATE events SET body = replace(body, '\"b\"', '\"c\"')", "DELETE FROM events WHERE seq = 2"]
)
def test_a_damaged_journal_is_read_up_to_the_damage_and_takes_nothing_more(repository, sql):
    with closing(sqlite3.connect(add(repository, "a", "b").tracker)) as database, database:
        database.execute(sql)
    with open_journal(repository) as journal:
        assert len(journal.entries) == 1 and journal.damage[0] == 2
    with pytest.raises(JournalDamaged, match="event 2 "):
        add(repository, "c")


def test_verify_checks_the_notes_and_that_a_published_head_is_still_there(project, repository):
    assert project.json("verify", "--journal")["events"] == 0
    add(repository, "a")
    head = project.json("verify", "--journal")["head"]
    folder = add(repository, "b")
    assert project.json("verify", "--journal", "--head", head)["events"] == 2
    assert not project.json("verify", "--journal", "--head", "a" * 64, status=1)["ok"]
    with closing(sqlite3.connect(folder.tracker)) as database, database:
        database.execute("UPDATE notes SET content = 'other' WHERE seq = 2")
    assert project.json("verify", "--journal", status=1)["event"] == 2
    folder.tracker.write_bytes(b"no database" * 100)
    assert not project.json("verify", "--journal", status=1)["ok"]
    assert str(folder.path) in project.error("evidence", "list", status=1)
