"""Finds the credentials on this machine that a job must not read."""

import fnmatch
import glob
import os
import pwd
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from autoresearch.config import credentials, secrets
from autoresearch.evaluation.credential_stores import FOLDERS, IN_CHECKOUT, STORES, CredentialStore
from autoresearch.git.repository import Repository
from autoresearch.util import files, limits

_IN_CHECKOUT = re.compile("|".join(fnmatch.translate(store.path) for store in IN_CHECKOUT))
_NOT_ENTERED = (".git", "node_modules", "site-packages", "__pycache__")
_LARGEST_KEY = 64 * limits.KIB
_PUBLIC = ("/usr", "/etc/ssl/certs", "/etc/pki", "/nix/store", "/dev", "/proc")


class Credential(NamedTuple):
    """A file, folder or socket to hide."""

    path: str  # without symlinks
    names: tuple[str, ...]  # that lead to it
    variable: str = ""  # that sends its tool to another file
    replacement: bytes | None = None  # its content without the secrets, if a job gets that instead


class _Checkout:
    def __init__(self, root: Path) -> None:
        self.root = root

    def present(self) -> Iterator[tuple[str, CredentialStore]]:
        folders, committed = self._scan
        for folder in folders:
            for path in _named_in(folder):
                if path not in committed:
                    name = os.path.basename(path)
                    yield path, next(each for each in IN_CHECKOUT if fnmatch.fnmatch(name, each.path))
        for parent in self.root.parents:  # direnv and dotenv look there too
            for path in filter(os.path.isfile, (f"{parent}/.env", f"{parent}/.envrc")):
                yield path, CredentialStore(path)
        if self._repository:  # a remote's URL, or the header that a CI job's checkout leaves
            yield (
                str(self._repository.common / "config"),
                CredentialStore("config", mixed=True, replaced=True),
            )

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.find(self.root) if self.root.is_dir() else None

    @cached_property
    def _scan(self) -> tuple[list[str], set[str]]:
        """The folders to look in, and the files there that are as they were committed."""
        folders, pending = set(), [str(self.root)]
        while pending:
            folder = pending.pop()
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name not in _NOT_ENTERED:
                            pending.append(entry.path)
                    elif _IN_CHECKOUT.match(entry.name):
                        folders.add(folder)
        committed, changed = set[str](), set[str]()
        if folders and (repository := self._repository):
            patterns = [f":(glob)**/{store.path}" for store in IN_CHECKOUT]
            listed = repository.git("ls-files", "-zvcm", "--", *patterns, env={"GIT_LITERAL_PATHSPECS": "0"})
            for line in filter(None, os.fsdecode(listed).split("\0")):
                (committed if line[0] == "H" else changed).add(str(repository.root / line[2:]))
        return sorted({*folders, str(self.root)}), committed - changed


class Credentials:
    def __init__(
        self,
        envs: Sequence[Mapping[str, str]],
        checkouts: Iterable[Path],
        more: Iterable[str] = (),
    ) -> None:
        """A tool may run in any of `envs`: the host's, and the evaluator's. `more` are globs of other stores."""
        self._envs = envs
        roots = (each for checkout in checkouts for each in (checkout, *_worktrees(checkout)))
        self._checkouts = list(map(_Checkout, dict.fromkeys(roots)))
        self._homes = {env["HOME"] for env in envs if env.get("HOME")} or {os.path.expanduser("~")}
        places = dict.fromkeys([*self._usual_places(), *((each, CredentialStore(each)) for each in more)])
        self._places = [(_fixed_part(pattern), pattern, store) for pattern, store in places]

    def find(self, opened: Collection[str] = ()) -> list[Credential]:
        """Search again each time, since the user may log in during a run. Those within `opened` are left out."""
        found: dict[str, Credential] = {}
        left_out = set()
        for name, store in self._present():
            for each in self._examine(name, store):
                found.setdefault(each.path, each)
                if any(files.within_any(path, opened) for path in (each.path, *each.names)):
                    left_out.add(each.path)
        return [each for path, each in found.items() if path not in left_out]

    def _usual_places(self) -> Iterator[tuple[str, CredentialStore]]:
        """Glob patterns. A file stays hidden in its usual place even if a variable names another."""
        for store in STORES:
            if store.path[0] == "/":
                yield store.path.format(uid=os.getuid()), store
                continue
            for env in self._envs:
                moved = env.get(store.variable) or env.get(store.variable.lower(), "")
                for path in filter(None, moved.split(os.pathsep)):
                    yield glob.escape(os.path.expanduser(path)), store
                for folder, variable in FOLDERS.items():
                    if env.get(variable) and files.within(store.path, folder):
                        yield glob.escape(env[variable]) + store.path.removeprefix(folder), store
            for home in sorted(self._homes):
                yield f"{glob.escape(home)}/{store.path}", store
        with suppress(KeyError):  # ssh uses the account's home, whatever HOME says
            if (account := pwd.getpwuid(os.getuid()).pw_dir) not in self._homes:
                for store in STORES:
                    if store.path[0] != "/" and not store.mixed:
                        yield f"{glob.escape(account)}/{store.path}", CredentialStore(store.path)
        for env in self._envs:  # as GOOGLE_APPLICATION_CREDENTIALS does, a variable may name a key's file
            for name, value in env.items():
                if credentials.is_name(name) and _is_private_file(value):
                    yield glob.escape(value), CredentialStore(value)

    def _present(self) -> Iterator[tuple[str, CredentialStore]]:
        for fixed_part, pattern, store in self._places:
            if os.access(fixed_part, os.F_OK):  # most do not exist, and this says so far sooner than `glob`
                paths = (path for path in glob.glob(pattern, include_hidden=True) if os.path.isabs(path))
                yield from ((path, store) for path in paths if not path.endswith(".lock"))
        for checkout in self._checkouts:
            yield from checkout.present()

    def _examine(self, name: str, store: CredentialStore) -> Iterator[Credential]:
        path, name = os.path.realpath(name), place(name)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            text = secrets.read_settings(path) if store.mixed else ""
            cleaned = credentials.without_any(text)
            if cleaned != text or not store.mixed:
                replacement = cleaned.encode(errors="surrogateescape") if store.replaced else None
                yield Credential(path, (name,), store.variable, replacement)
        elif os.access(path, os.W_OK) and Path(path).is_socket():
            yield Credential(path, (name,))
        elif (
            os.path.isdir(path)
            and os.access(path, os.X_OK)
            and not (store.mixed or self._has_other_uses(path))
        ):
            yield Credential(path, (name,))
            # Tools that manage dotfiles fill such a folder with symlinks.
            for link in (*glob.glob(f"{glob.escape(path)}/*"), *glob.glob(f"{glob.escape(path)}/*/*")):
                if os.path.islink(link) and _is_private_file(target := os.path.realpath(link)):
                    yield Credential(target, (link, name))

    def _has_other_uses(self, folder: str) -> bool:
        """A store may be moved to a folder that has other uses. A `.env` may be a virtual environment."""
        around = map(os.path.realpath, (*self._homes, *(str(each.root) for each in self._checkouts), "/tmp"))
        return (
            folder == "/"
            or any(files.within(each, folder) for each in around)
            or os.path.exists(f"{folder}/bin/python")
        )


def _fixed_part(pattern: str) -> str:
    """The path up to the first folder or file whose name has a wildcard."""
    return re.sub(r"/[^/]*[*?[].*", "", pattern, flags=re.S) or "/"


def place(path: str) -> str:
    """Resolve the symlinks in the path's folders, but not in its last part."""
    folder, name = os.path.split(os.path.normpath(path))
    return os.path.join(os.path.realpath(folder), name)


def _worktrees(checkout: Path) -> list[Path]:
    """All the worktrees of the checkout's repository."""
    repository = Repository.find(checkout) if checkout.is_dir() else None
    return repository.worktrees() if repository else []


def _named_in(folder: str) -> list[str]:
    try:
        paths = [os.path.join(folder, name) for name in os.listdir(folder) if _IN_CHECKOUT.match(name)]
    except OSError:
        return []
    return sorted(filter(os.path.isfile, paths))


def _is_private_file(path: str) -> bool:
    """Not a program, a data set, or a part of the system such as its list of certificates."""
    if not (os.path.isabs(path) and os.path.isfile(path)) or files.within_any(path, _PUBLIC):
        return False
    return not os.access(path, os.X_OK) and os.path.getsize(path) <= _LARGEST_KEY
