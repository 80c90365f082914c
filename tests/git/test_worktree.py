"""A worktree finds every change that a job made, with or without inotify, and undoes it."""

import errno
import mmap
import os
import random
import shutil
import stat
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from autoresearch.git import watch
from autoresearch.git.bare import create_bare
from autoresearch.git.command import ISOLATED, git
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.util import files
from autoresearch.util.values import EXECUTABLE, FILE, FOLDER, SYMLINK, Node
from tests.harness import fingerprint

NAMES = ["a", "a.b", "a0", "b", os.fsdecode(b"\xff")]  # "." sorts before "/", and "0" after


@pytest.fixture
def store(tmp_path):
    create_bare(tmp_path / "store")
    return Store(tmp_path / "store")


def tree_of(store, contents):
    return store.edit(None, {path: Node(FILE, store.write(data)) for path, data in contents.items()})


def pack(store, tree):
    git(store.path, "pack-objects", "-q", "--revs", "objects/pack/pack", stdin=f"{tree}\n".encode())
    git(store.path, "prune-packed")


def random_path(rng):
    return "/".join(rng.choices(NAMES, k=rng.randint(1, 3)))


def varied(rng, store, tree, model, victim, count):
    """The next tree, by way of the same change to `model`."""
    before = dict(model)
    for _ in range(count):
        path = random_path(rng)
        for each in [each for each in model if files.within(each, path) or files.within(path, each)]:
            del model[each]
        if mode := rng.choice([FILE, FILE, FILE, EXECUTABLE, SYMLINK, None]):
            data = bytes(victim) if mode == SYMLINK else b"%d" % rng.randrange(4)
            model[path] = Node(mode, store.write(data))
    return store.edit(tree, {path: model.get(path) for path in before | model})


def scan(root):
    if root.is_symlink():
        return {}
    return {
        path: (*files.fingerprint(status), status.st_ino)
        for path, status in files.walk(root)
        if path.partition("/")[0] != ".git"
    }


def damage(rng, root, away, victim, held):
    """One act, on something that is there. Many fail, which is fine."""
    there = [root, *sorted(root / path for path, _ in files.walk(root))]
    one, spare = rng.choice(there), away / str(rng.random())
    new = rng.choice([each for each in there if each.is_dir() and not each.is_symlink()]) / rng.choice(NAMES)

    def overwrite(path):
        before = path.lstat()
        with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "wb") as file:
            file.write(b"X")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def through_a_hard_link():
        os.link(one, spare, follow_symlinks=False)
        overwrite(spare)
        spare.unlink()

    def through_a_mapping_that_stays_open():
        with open(os.open(one, os.O_RDWR | os.O_NOFOLLOW), "r+b", buffering=0) as file:
            held.append(mmap.mmap(file.fileno(), 0))
        held[-1][0] = ord("M")

    def while_it_is_away():
        one.rename(spare)
        for path, status in sorted(files.walk(spare))[:2] if not spare.is_symlink() else ():
            if stat.S_ISREG(status.st_mode):
                overwrite(spare / path)
        spare.rename(one)

    def swap_for_a_copy():
        one.rename(spare)
        subprocess.run(["cp", "-a", spare, one], check=True)

    def swap_for_a_link():
        one.rename(spare)
        one.symlink_to(rng.choice([spare, victim]))

    acts = [
        lambda: overwrite(one),
        lambda: os.close(os.open(one, os.O_RDONLY | os.O_NONBLOCK)),
        lambda: one.is_symlink() or one.chmod(0o711),
        lambda: one.is_symlink() or os.truncate(one, 0),
        lambda: os.utime(one, (2**33, 10**10), follow_symlinks=False),
        lambda: files.remove(one),
        lambda: one.rename(new),
        lambda: os.mkfifo(new),
        lambda: (new.mkdir(), (new / "a").mkdir(), (new / "a/b").touch()),
        through_a_hard_link,
        through_a_mapping_that_stays_open,
        while_it_is_away,
        swap_for_a_copy,
        swap_for_a_link,
    ]
    with suppress(OSError, ValueError):
        rng.choice(acts)()


@pytest.mark.parametrize(
    ("seed", "watched"),
    [(0, True), *(pytest.param(*each, marks=pytest.mark.slow) for each in [(1, True), (2, False)])],
)
def test_random_damage_is_found_as_by_a_scan_and_undone(store, tmp_path, monkeypatch, seed, watched):
    monkeypatch.setattr(watch, "MIN_PATHS", 1 if watched else 10**6)
    rng, away, victim = random.Random(seed), tmp_path / "away", tmp_path / "victim"
    for folder in (away, victim, *(victim / name for name in NAMES)):
        folder.mkdir()
    untouched, model = fingerprint(victim), {}
    tree = varied(rng, store, None, model, victim, 60)
    pack(store, tree)
    worktree = Worktree(store, tmp_path / "work/one", {"data/set": victim})
    for turn in range(120):
        tree = varied(rng, store, tree, model, victim, rng.choice([0, 1, 3]))
        worktree.restore(tree)
        assert store.paths(tree) == sorted(model, key=lambda path: path.split("/"))
        assert store.symlinks(tree) == {path: str(victim) for path in model if model[path].mode == SYMLINK}
        found = {path: node for path, node in worktree.nodes.items() if node.mode != FOLDER}
        assert found == model and scan(worktree.path).keys() == {*worktree.nodes, "data", "data/set"}
        assert all(worktree.holds(path, os.lstat(worktree.path / path)) for path in model)
        if turn % 6 == 0:
            assert (
                git(worktree.path, "diff-index", "HEAD", env=ISOLATED) == b""
            )  # which trusts the index's stat
            assert git(worktree.path, "status", "--porcelain", env=ISOLATED) == b""
            git(worktree.path, "fsck", "--strict", env=ISOLATED)
        worktree.restore(tree)  # which watches the files that the last one wrote
        assert worktree.altered() == []
        before, held = scan(worktree.path), []
        for _ in range(rng.randint(1, 3)):
            root = rng.choice([worktree.path] * 4 + [worktree.git])
            if root.is_dir() and not root.is_symlink():
                damage(rng, root, away, victim, held)
            worktree.folder.rename(away / "parked").rename(worktree.folder)
            after = scan(worktree.path)
            expected = {path for path in before | after if before.get(path) != after.get(path)}
            assert {path: bool(status) for path, status in worktree.differing()} == {
                path: path in after for path in expected
            }
            assert dict(worktree.untracked()).keys() == (expected & after.keys()) - worktree.nodes.keys()
        assert set(worktree.altered()) == {
            path
            for path in model
            if path not in after or not worktree.holds(path, os.lstat(worktree.path / path))
        }
        for mapping in held:
            mapping.close()
    assert fingerprint(victim) == untouched
    git(store.path, "fsck", "--strict")


@pytest.fixture
def settled(store, tmp_path, monkeypatch):
    """A worktree of two folders, all of whose files are watched."""
    monkeypatch.setattr(watch, "MIN_PATHS", 1)
    worktree = Worktree(store, tmp_path / "work/one")
    worktree.restore(tree_of(store, {f"d{n % 2}/{n}": b"1" for n in range(200)}))
    worktree.restore(worktree.tree)
    return worktree


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_only_touched_folders_are_scanned_until_events_are_lost(settled, monkeypatch):
    scanned, lstat = set(), os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **keys: scanned.add(path) or lstat(path, **keys))
    (settled.path / "d0/0").write_text("2")
    assert settled.altered() == ["d0/0"] and len(scanned) < 110
    inotify, busy = settled._manifest._watch._inotify, [settled.path / "d0/2", settled.path / "d0/4"]
    for path in busy:  # watches that fire each time, to fill the queue
        inotify.add_watch(path, watch.flags.ATTRIB)
    for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
        for path in busy:
            os.utime(path)
    (settled.path / "d1/1").write_text("2")
    assert settled.altered() == ["d0/0", "d1/1"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_changes_are_still_found_when_the_user_has_no_watches_left(settled, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(watch.INotify, "add_watch", full)
    (settled.path / "d0/0").write_text("2")
    settled.restore(settled.tree)
    (settled.path / "d1/1").write_text("2")
    assert settled.altered() == ["d1/1"]


def test_git_sees_an_edit_of_the_same_size_and_its_commit_is_undone(store, settled):
    tree = store.edit(settled.tree, {"d0/0": Node(FILE, store.write(b"2"))})
    settled.restore(tree)
    for path in ("d0/0", "d1/1"):
        (settled.path / path).write_text("3")
    assert git(settled.path, "diff", "--name-only", env=ISOLATED).split() == [b"d0/0", b"d1/1"]
    git(settled.path, "commit", "-qam", "Edit", env=ISOLATED)
    settled.restore(tree)
    assert git(settled.path, "log", "--format=%T", env=ISOLATED).decode().split() == [tree]
    assert git(settled.path, "status", "--porcelain", env=ISOLATED) == b""


def test_a_fork_does_not_take_its_parents_events(settled):
    (settled.path / "d0/0").write_text("2")
    if not (pid := os.fork()):
        try:
            os._exit(settled.altered() != ["d0/0"])
        finally:
            os._exit(2)
    assert os.waitpid(pid, 0)[1] == 0
    assert settled.altered() == ["d0/0"]


def test_a_read_only_leftover_may_be_removed_as_soon_as_it_is_found(settled):
    (settled.path / "modules").mkdir(0o555)
    for path, _ in settled.untracked():
        files.remove(settled.path / path)
    assert not list(settled.differing())


def test_a_pack_is_whole_for_other_worktrees_while_it_is_copied_again(store, settled, monkeypatch):
    pack(store, settled.tree)
    settled.restore(settled.tree)
    (link,) = settled.git.glob("objects/pack/*.pack")
    os.utime(link)  # as git does, when it is told to write an object that the pack has
    whole, seen, copy = link.read_bytes(), [], shutil.copy
    monkeypatch.setattr(shutil, "copy", lambda *paths: seen.append(link.read_bytes()) or copy(*paths))
    settled.restore(settled.tree)
    assert seen == [whole] and link.read_bytes() == whole


def test_the_git_folder_keeps_nothing_of_earlier_trees(store, settled):
    start, counts = settled.tree, set()
    for n in range(2, 12):
        settled.restore(store.edit(start, {"d0/0": Node(FILE, store.write(b"%d" % n))}))
        counts.add(sum(path.is_file() for path in settled.git.rglob("*")))
    assert len(counts) == 1


def test_a_large_file_is_packed_once_for_all_worktrees_and_never_held_whole(store, tmp_path):
    size = 24 * 2**20
    tree = tree_of(store, {"large": bytes(size)})
    pack(store, tree)
    kept = fingerprint(store.path)
    one, other = (Worktree(store, tmp_path / "work" / name) for name in ("one", "other"))
    tracemalloc.start()
    try:
        one.restore(tree)
        os.utime(one.path / "large")
        assert one.altered() == []
        store.check(tree, set())
        assert tracemalloc.get_traced_memory()[1] < size / 4
    finally:
        tracemalloc.stop()
    other.restore(tree)
    written = (other.path / "large").stat()
    (link,) = one.git.glob("objects/pack/*.pack")
    assert link.resolve() == next(other.git.glob("objects/pack/*.pack")).resolve()
    link.chmod(0o644)
    link.write_bytes(b"ruined")
    other.restore(tree)
    assert git(other.path, "cat-file", "-s", "HEAD:large") == b"%d\n" % size
    assert (other.path / "large").stat().st_ctime_ns == written.st_ctime_ns
    assert fingerprint(store.path) == kept


def test_threads_share_a_store(store, settled, tmp_path):
    def work(name):
        worktree = Worktree(store, tmp_path / "work" / name)
        for n in range(10):
            path = f"d0/{name}{n}"
            tree = store.edit(settled.tree, {path: Node(FILE, store.write(b"%d" % n))})
            worktree.restore(tree)
            assert len(store.paths(tree)) == 201 and path in store.paths(tree)
            (worktree.path / f"d0/{2 * n}").write_text("2")
            assert worktree.altered() == [f"d0/{2 * n}"]
        shutil.rmtree(worktree.folder)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "wxyz"))


def test_folders_nested_past_the_longest_path_in_the_git_folder_are_cleared(store, tmp_path):
    tree, worktree = tree_of(store, {"a": b"1"}), Worktree(store, tmp_path / "work/one")
    worktree.restore(tree)
    nest = "for _ in range(25): os.mkdir('x' * 200); os.chdir('x' * 200)"
    subprocess.run([sys.executable, "-c", f"import os\n{nest}"], cwd=worktree.git, check=True)
    worktree.restore(tree)
    assert not (worktree.git / ("x" * 200)).exists()
    assert git(worktree.path, "status", "--porcelain", env=ISOLATED) == b""


def test_git_takes_a_worktree_for_clean_after_its_dates_were_set(store, tmp_path):
    worktree = Worktree(store, tmp_path / "work/one")
    worktree.restore(tree_of(store, {"a": b"1", "b": b"2"}))
    worktree.set_dates({"a": 10**18})
    assert git(worktree.path, "diff-index", "HEAD", env=ISOLATED) == b""
