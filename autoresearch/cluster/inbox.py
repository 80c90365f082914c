"""Where files arrive on a worker, and how they get from there to their places in the run's folder."""

from collections.abc import Iterable
from pathlib import Path

from autoresearch.cluster import depot, packs
from autoresearch.cluster.messages import Parcel, Piece, Trouble
from autoresearch.git.bare import create_bare
from autoresearch.git.command import GitError
from autoresearch.home import RunFolder
from autoresearch.util import files


class Inbox:
    """Every step may be repeated, since the job that it was for may be cancelled half-way."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._path = folder, folder.path / "inbox"
        self._path.mkdir()

    def _arrived(self, digest: str) -> Path:
        return self._path / files.hexadecimal(digest)

    def lacking_files(self, digests: Iterable[str]) -> list[str]:
        return [digest for digest in digests if not depot.lend(digest, self._arrived(digest))]

    def receive(self, pieces: list[Piece]) -> None:
        for digest, offset, data, last in pieces:
            draft = self._arrived(digest).with_suffix(".part")
            with draft.open("ab" if offset else "wb") as file:
                file.write(data)
            if last:
                if files.digest_file(draft) != digest:
                    raise Trouble("a file was damaged on its way there, or changed while it was being sent")
                draft.chmod(0o700)  # any file may be run, as in the registry
                draft.replace(self._arrived(digest))

    def lay_out(self, parcel: Parcel) -> None:
        root = self._folder.path
        for path in (
            *parcel.folders,
            *{str(Path(each).parent) for each in (*parcel.digests, *parcel.symlinks)},
        ):
            (root / path).mkdir(parents=True, exist_ok=True)
        for path, digest in parcel.digests.items():
            depot.link(self._arrived(digest), root / path)
        for path, target in parcel.symlinks.items():
            files.remove(root / path)
            (root / path).symlink_to(target)
        for arrived in map(self._arrived, set(parcel.digests.values())):
            if parcel.cached:
                depot.keep(arrived)
            arrived.unlink()

    def lacking_objects(self, ids: list[str]) -> list[str]:
        with depot.objects() as cache:
            try:
                return packs.lacking(cache, ids)
            except GitError:
                files.remove(cache)
                return ids

    def make_store(self, ids: list[str], pack: str | None) -> str | None:
        """Jobs can read the run's store, so it gets a copy of the start tree's objects and of no others.

        If git cannot do that, the cache is emptied, and what git said is returned.
        """
        store = self._folder.store
        files.remove(store)
        create_bare(store)
        with depot.objects() as cache:
            try:
                if pack:
                    packs.add(cache, self._arrived(pack), loose=False)
                    self._arrived(pack).unlink()
                packs.write(cache, ids, store / "objects/pack")
            except GitError as error:
                files.remove(cache)
                return str(error)
        (store / "refs/start").write_text(f"{ids[0]}\n")
        return None

    def add_objects(self, pack: str) -> None:
        packs.add(self._folder.store, self._arrived(pack), loose=True)
        self._arrived(pack).unlink()
