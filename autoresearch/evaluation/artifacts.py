"""Stores the files that an evaluator lists under `artifacts`, such as a trained model, by hash."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from autoresearch.git.objects import StoreDamaged
from autoresearch.git.worktree import Worktree
from autoresearch.record.state import State
from autoresearch.util import files, limits
from autoresearch.util.globs import Globs
from autoresearch.util.redaction import Redactor
from autoresearch.util.units import show_bytes
from autoresearch.util.values import Failure

Manifest = dict[str, dict[str, Any]]  # path -> digest, executable
_OVERLAP = 64 * limits.KIB  # so that a secret across two reads is still seen


class Artifacts:
    def __init__(self, folder: Path, patterns: Sequence[str] = (), outbox: Path | None = None) -> None:
        """`collect` writes to `outbox`, so that `keep_only` cannot delete a file before it is recorded."""
        self._folder, self._patterns, self.outbox = folder, patterns, outbox or folder

    def clear(self, worktree: Worktree) -> None:
        """Delete those that came with a parent's cache, which would be mistaken for this tree's."""
        for path in self._matching(worktree):
            (worktree.path / path).unlink()

    def collect(self, worktree: Worktree, redactor: Redactor) -> Manifest:
        found = self._matching(worktree)
        size = sum(status.st_size for status in found.values())
        if len(found) > limits.ARTIFACT_FILES or size > limits.ARTIFACT_BYTES:
            raise Failure(
                "bad_result",
                f"`artifacts` match {len(found):,} files of {show_bytes(size)}; the limit is "
                f"{limits.ARTIFACT_FILES:,} files and {show_bytes(limits.ARTIFACT_BYTES)}.",
            )
        return {
            path: {
                "digest": self._store(worktree, path, redactor),
                "executable": bool(status.st_mode & 0o100),
            }
            for path, status in sorted(found.items())
        }

    def adopt(self, manifest: Manifest, outbox: Path) -> None:
        """Move collected files from `outbox` into the store."""
        if manifest:
            self._folder.mkdir(exist_ok=True)
            for path in set(map(self.path, manifest.values())):
                (outbox / path.name).replace(path)
            files.sync(self._folder)

    def keep_only(self, state: State) -> None:
        """Drop all but those of accepted attempts, and of attempts in flight."""
        if self._folder.is_dir():
            samples = (each.with_artifacts for each in (*state.accepted, *state.in_flight.values()))
            kept = {each["digest"] for sample in samples if sample for each in sample.artifacts.values()}
            for name in os.listdir(self._folder):
                if f"sha256:{name}" not in kept:
                    (self._folder / name).unlink()

    def damaged(self, manifest: Manifest) -> list[str]:
        return [path for path, each in manifest.items() if not _is_intact(self.path(each), each)]

    def check(self, manifest: Manifest) -> None:
        if damaged := self.damaged(manifest):
            raise StoreDamaged(f"the artifact {damaged[0]} is missing or altered")

    def copy_out(self, manifest: Manifest, target: Path) -> None:
        for path, each in manifest.items():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (target / path).touch(0o777 if each["executable"] else 0o666)
            shutil.copyfile(self.path(each), target / path)

    def restore(self, manifest: Manifest, worktree: Worktree) -> None:
        """Put them where the evaluation that found them left them."""
        self.check(manifest)
        for path in manifest:
            for file in (worktree.path / each for each in [*reversed(Path(path).parents[:-1]), Path(path)]):
                if file.is_symlink() or not file.is_dir() or file == worktree.path / path:
                    files.remove(file)
        self.copy_out(manifest, worktree.path)

    def changed(self, manifest: Manifest, worktree: Worktree) -> list[str]:
        return [path for path, each in manifest.items() if not _is_intact(worktree.path / path, each)]

    def path(self, artifact: Mapping[str, Any]) -> Path:
        return self._folder / files.hexadecimal(artifact["digest"])

    def _matching(self, worktree: Worktree) -> dict[str, os.stat_result]:
        if not self._patterns:
            return {}
        globs = Globs(self._patterns)
        found = {}
        for path, _ in worktree.untracked():
            if path in globs:
                file = worktree.path / path
                # A symlink such as model/best is stored as the file that it leads to.
                if os.path.isfile(file) and file.resolve().is_relative_to(worktree.path):
                    found[path] = file.stat()
                    files.make_readable(file, found[path])
        return found

    def _store(self, worktree: Worktree, path: str, redactor: Redactor) -> str:
        self.outbox.mkdir(exist_ok=True)
        draft, hasher, before = self.outbox / "draft", hashlib.sha256(), b""
        with open(worktree.path / path, "rb") as source, draft.open("wb") as copy:
            while chunk := source.read(4 * limits.MIB):
                if secrets := redactor.find(before + chunk):
                    draft.unlink()
                    raise Failure(
                        "secret",
                        f"The artifact {path} holds the value of {min(secrets)}, and was not stored.",
                    )
                before = chunk[-_OVERLAP:]
                hasher.update(chunk)
                copy.write(chunk)
        files.sync(draft)
        draft.replace(self.outbox / hasher.hexdigest())
        return "sha256:" + hasher.hexdigest()


def _is_intact(file: Path, artifact: Mapping[str, Any]) -> bool:
    return file.is_file() and bool(files.digest_file(file) == artifact["digest"])
