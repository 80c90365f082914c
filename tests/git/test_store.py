import random
from pathlib import Path

import pytest

from autoresearch.git.bare import create_bare
from autoresearch.git.command import git
from autoresearch.git.objects import StoreDamaged, loose_name
from autoresearch.git.store import Store
from autoresearch.util import files
from autoresearch.util.values import FILE, Failure, Node
from tests.git.test_worktree import tree_of


@pytest.fixture
def store(tmp_path):
    create_bare(tmp_path / "store")
    return Store(tmp_path / "store")


def loose_path(store, id):
    return store.path / loose_name(id)


def test_changes_in_a_folder_of_many_files(store):
    rng, blobs = random.Random(0), [Node(FILE, store.write(b"%d" % n)) for n in range(2)]
    model = {str(n): blobs[0] for n in range(400)}
    tree = store.edit(None, model)
    for _ in range(40):
        edits = {str(rng.randrange(500)): rng.choice([*blobs, None]) for _ in range(rng.randint(1, 3))}
        old, tree = tree, store.edit(tree, edits)
        expected = [(path, model.get(path), new) for path, new in edits.items() if model.get(path) != new]
        assert store.changes(old, tree) == sorted(expected)
        model |= edits


def test_damage_to_a_large_object_is_found(store):
    wanted, other = (store.write(byte * 9 * 2**20) for byte in (b"a", b"b"))
    loose_path(store, other).replace(loose_path(store, wanted))
    with pytest.raises(StoreDamaged, match=wanted):
        list(store.chunks(wanted))


def test_a_file_and_a_folder_replace_each_other(store):
    tree = tree_of(store, {"0": b"1", "a": b"1", "a.b": b"1", "b/c/d": b"1", "b0": b"1"})
    node = store.file(tree, "a")
    edited = store.edit(tree, {"a/x/y": node, "b": node, "absent": None})
    assert store.paths(edited) == ["0", "a/x/y", "a.b", "b", "b0"]
    git(store.path, "fsck", "--strict")


def test_a_path_that_git_refuses_fails_the_candidate(store):
    with pytest.raises(Failure) as raised:
        tree_of(store, {"git~1/a": b"1"})
    assert raised.value.reason == "bad_name"


def test_an_altered_tree_is_found(store):
    wanted, other = tree_of(store, {"a": b"1"}), tree_of(store, {"b": b"1"})
    loose_path(store, other).replace(loose_path(store, wanted))
    with pytest.raises(StoreDamaged, match=wanted):
        Store(store.path).paths(wanted)


def test_a_tree_and_its_blobs_are_synced_before_it_is_named(store, monkeypatch):
    synced, sync = set(), files.sync
    monkeypatch.setattr(files, "sync", lambda path: synced.add(Path(path)) or sync(path))
    store.check(tree_of(store, {"a/b": b"1", "c": b"2"}), written := set())
    paths = {loose_path(store, id) for id in written}
    assert len(paths) == 4 and synced == {*paths, *(path.parent for path in paths), store.path / "objects"}


def test_a_torn_object_is_repaired_when_it_is_written_again(store):
    path = loose_path(store, id := store.write(b"content"))
    path.unlink()
    path.touch()
    again = Store(store.path)
    assert again.write(b"content") == id and again.read(id) == b"content"
