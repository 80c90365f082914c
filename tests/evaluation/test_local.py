from types import SimpleNamespace

import pytest

from autoresearch.evaluation.executor import WorkspaceKey
from autoresearch.evaluation.local import WorkspacePool

BEST, FIRST, SECOND = map(WorkspaceKey, range(3))


@pytest.fixture
def pool(tmp_path):
    worktree = SimpleNamespace(folder=tmp_path / "slot", path=tmp_path / "slot/tree")
    return WorkspacePool(lambda: SimpleNamespace(worktree=worktree, built=None))


def build(pool, key, needed=()):
    workspace = pool.activate(key, needed)
    assert workspace.built is None
    workspace.worktree.path.mkdir(parents=True, exist_ok=True)
    (workspace.worktree.path / "output").write_text(str(key))
    workspace.built = str(key)
    return workspace


def test_needed_trees_stay_built_and_come_back_to_the_same_path(pool):
    for key in (BEST, FIRST):
        build(pool, key, needed=[BEST])
    for key in (BEST, FIRST, BEST):
        workspace = pool.activate(key)
        assert workspace.built == (workspace.worktree.path / "output").read_text() == str(key)


def test_a_workspace_that_is_not_needed_is_reused(pool):
    build(pool, BEST)
    assert build(pool, FIRST, needed=[BEST]) is build(pool, SECOND, needed=[BEST])
    assert [pool.is_built(key) for key in (BEST, FIRST, SECOND)] == [True, False, True]


def test_dev_never_gets_a_workspace_that_saw_held_out_data(pool):
    held_out = build(pool, WorkspaceKey(0, split="holdout"))
    dev = pool.activate(BEST)
    assert dev is not held_out and not dev.worktree.path.exists()


def test_a_worktree_that_was_deleted_is_built_again(pool, tmp_path):
    build(pool, BEST).worktree.folder.rename(tmp_path / "gone")
    assert pool.activate(BEST).built is None
