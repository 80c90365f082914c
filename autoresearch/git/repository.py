"""The user's repository, which is only ever read here."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoresearch.errors import InputError
from autoresearch.git.command import GitError, fields, git, line
from autoresearch.util.values import Node

# For an index of our own making, whatever shape the user's has.
PLAIN_INDEX = (
    *("-c", "core.sparseCheckout=false", "-c", "index.sparse=false"),
    *("-c", "core.splitIndex=false", "-c", "submodule.recurse=false"),
)


@dataclass(frozen=True)
class Repository:
    root: Path  # of the checkout
    common: Path  # the git folder that all of its worktrees share
    own: Path  # the git folder of this checkout

    @classmethod
    def find(cls, start: Path) -> "Repository | None":
        try:
            found = git(start, "rev-parse", "--show-toplevel", "--git-common-dir", "--absolute-git-dir")
        except GitError as error:
            if "dubious ownership" in error.said:
                raise InputError(error.said) from None
            return None
        root, common, own = line(found).split("\n")
        return cls(Path(root).resolve(), (start / common).resolve(), Path(own))

    @classmethod
    def around(cls, start: Path) -> "Repository":
        if repository := cls.find(start):
            return repository
        raise _needs_a_commit(start, "is not in a git repository")

    @classmethod
    def require(cls, start: Path) -> "Repository":
        repository = cls.around(start)
        repository.require_head()
        return repository

    def require_head(self) -> str:
        if commit := self.head():
            return commit
        raise _needs_a_commit(self.root, "has no commit")

    def git(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        return git(self.root, *arguments, stdin=stdin, env=env)

    def resolve(self, name: str) -> str | None:
        found = git(self.root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", ok=(0, 1))
        return line(found) or None

    def is_same_repository(self, common: str, commit: str | None) -> bool:
        """Whether this is the repository whose git folder was `common`. One that has moved is known by `commit`."""
        if common == str(self.common):
            return True
        return bool(commit and not os.path.exists(common) and self.resolve(commit))

    def head(self) -> str | None:
        return self.resolve("HEAD")

    def branch(self) -> str | None:
        name = line(git(self.root, "symbolic-ref", "--quiet", "HEAD", ok=(0, 1)))
        return name.removeprefix("refs/heads/") or None

    def descends(self, commit: str, ancestor: str) -> bool:
        return bool(self.resolve(ancestor)) and not self.git("rev-list", "-1", ancestor, f"^{commit}", "--")

    def find_commit(self, tip: str, *patterns: str) -> str | None:
        """The latest in the history of `tip` whose message matches all these regular expressions."""
        greps = (f"--grep={each}" for each in patterns)
        return line(self.git("rev-list", "-1", "--extended-regexp", "--all-match", *greps, tip, "--")) or None

    def require_commit(self, name: str) -> str:
        if name.startswith("-") or not (commit := self.resolve(name)):
            raise InputError(
                f"{name!r} is not a commit of {self.root}. Name a branch, a tag or a commit's id."
            )
        return commit

    def uncommitted(self, *, untracked: bool = False) -> list[str]:
        """Tracked paths that differ from HEAD, and perhaps the untracked ones that are not ignored."""
        status = self.git(
            "status", "--porcelain", "-z", "--no-renames", f"--untracked-files={'all' if untracked else 'no'}"
        )
        return [entry[3:] for entry in fields(status)]

    def new_files(self) -> list[str]:
        """Those that are neither tracked nor ignored."""
        return fields(self.git("ls-files", "-z", "--others", "--exclude-standard"))

    def untracked(self) -> list[str]:
        """Ignored paths too. A folder with nothing tracked in it stands for its content."""
        listed = self.git("ls-files", "-z", "--others", "--directory")
        return [path.rstrip("/") for path in fields(listed)]

    def files(self, commit: str, env: Mapping[str, str] = {}) -> dict[str, Node]:
        nodes = {}
        for entry in fields(self.git("ls-tree", "-r", "-z", commit, env=env)):
            description, _, path = entry.partition("\t")
            mode, _, id = description.split()
            nodes[path] = Node(int(mode, 8), id)
        return nodes

    def worktrees(self) -> list[Path]:
        entries = os.fsdecode(self.git("worktree", "list", "--porcelain")).split("\n")
        return [Path(each.removeprefix("worktree ")) for each in entries if each.startswith("worktree ")]

    def relatives(self) -> tuple[set[Path], set[Path]]:
        """The git folders and the checkouts on this host that are known to hold this repository's files."""
        git_folders, checkouts = {self.common}, {self.root, *self.worktrees()}
        urls = [entry.partition("\n")[2] for entry in self._settings(r"^remote\..*\.(url|pushurl)$")]
        others = [self.root / os.path.expanduser(url.removeprefix("file://")) for url in urls]
        with suppress(OSError):
            alternates = os.fsdecode((self.common / "objects/info/alternates").read_bytes()).splitlines()
            others += [(self.common / "objects" / each).parent for each in alternates if each]
        for other in (each.resolve() for each in others):
            other = other.parent if other.name == ".git" else other
            if os.path.lexists(other / ".git"):
                checkouts.add(other)
                git_folders.add((Repository.find(other) or self).common)
            elif (other / "objects").is_dir():
                git_folders.add(other)
        return git_folders, checkouts

    def _settings(self, pattern: str) -> list[str]:
        return fields(git(self.root, "config", "-z", "--get-regexp", pattern, ok=(0, 1)))

    def filters_from_root(self) -> list[str]:
        """Settings under which filters run in the checkout, where their relative paths lead somewhere."""
        listed = self._settings(r"^filter\..*\.(clean|smudge|process)$")
        folder = shlex.quote(str(self.root)).replace("%", "%%")
        return [
            word
            for key, _, command in (entry.partition("\n") for entry in listed)
            if command and not key.startswith("filter.lfs.")
            for word in ("-c", f"{key}=cd {folder} && {{ {command}\n}}")
        ]

    def read_only_env(self, scratch: Path) -> dict[str, str]:
        """An environment in which git reads this repository, and writes its index and objects to `scratch`."""
        (scratch / "objects/info").mkdir(parents=True)
        (scratch / "objects/info/alternates").write_bytes(os.fsencode(self.common / "objects") + b"\n")
        return {"GIT_OBJECT_DIRECTORY": str(scratch / "objects"), "GIT_INDEX_FILE": str(scratch / "index")}


def _needs_a_commit(folder: Path, lack: str) -> InputError:
    return InputError(
        f"{shlex.quote(str(folder))} {lack}, and a run starts from a commit. There, run:\n"
        '  git init && git add -A\n  git commit -m "Baseline"'
    )
