import pytest

from autoresearch.cluster import transfer
from autoresearch.cluster.messages import WorkerError
from autoresearch.util import files


@pytest.fixture
def paths(tmp_path, monkeypatch):
    """Files that are empty, smaller than a batch, exactly one batch, and several."""
    monkeypatch.setattr(transfer, "_BATCH_BYTES", 8)
    (tmp_path / "received").mkdir()
    found = {}
    for size in (8, 0, 3, 21):
        (path := tmp_path / str(size)).write_bytes(bytes(range(size)))
        found[files.digest_file(path)] = path
    return found


def test_files_of_any_size_arrive_whole_in_bounded_batches(tmp_path, paths):
    received = []
    for batch in transfer.batches(paths):
        assert sum(len(chunk.data) for chunk in batch) <= 8
        received += transfer.receive(batch, tmp_path / "received")
    assert {path.name: path.read_bytes() for path in received} == {
        files.hexadecimal(digest): path.read_bytes() for digest, path in paths.items()
    }


def test_a_file_that_changed_after_it_was_hashed_is_refused(tmp_path, paths):
    digest = files.digest_file(tmp_path / "3")
    (tmp_path / "3").write_text("new")
    with pytest.raises(WorkerError):
        for batch in transfer.batches(paths):
            transfer.receive(batch, tmp_path / "received")
    assert not (tmp_path / "received" / files.hexadecimal(digest)).exists()
