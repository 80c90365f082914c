from autoresearch.cluster import worker_disk
from autoresearch.util import files, limits
from tests.harness import until


def test_a_workers_cache_drops_the_longest_unused_of_what_no_run_holds(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_HOME", str(tmp_path))
    monkeypatch.setattr(limits, "WORKER_CACHE_BYTES", 10)
    cache = tmp_path / "cluster/files"
    cache.mkdir(parents=True)
    digests = {}
    for text in ("held", "used", "idle", "last"):
        (tmp_path / text).write_text(text)
        digests[text] = files.digest_file(tmp_path / text)
        worker_disk.add_to_cache((tmp_path / text).rename(tmp_path / files.hexadecimal(digests[text])))
    for text in ("used", "idle", "last"):
        (tmp_path / files.hexadecimal(digests[text])).unlink()
    idle = (cache / files.hexadecimal(digests["idle"])).stat().st_ctime
    until(lambda: (tmp_path / "clock").touch() or (tmp_path / "clock").stat().st_ctime > idle)
    for text in ("used", "last"):
        assert worker_disk.link_from_cache(digests[text], tmp_path / "linked")
    (tmp_path / "linked").unlink()
    worker_disk.trim_cache()
    assert {path.read_text() for path in cache.iterdir()} == {"held", "used", "last"}


def test_only_the_folders_of_dead_sessions_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_HOME", str(tmp_path))
    (live, lock), (dead, dead_lock) = worker_disk.create_run_folder(), worker_disk.create_run_folder()
    dead_lock.close()
    with lock:
        worker_disk.clear()
        assert live.path.exists() and not dead.path.exists()
