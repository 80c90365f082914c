"""A cloned file is not the user's word, so what it opens beyond the sandbox needs their consent, once."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from autoresearch.errors import InputError
from autoresearch.git.repository import Repository
from autoresearch.home import home, private_folder
from autoresearch.search.person import person
from autoresearch.util import files
from autoresearch.util.text import counted, listing, one_line

# True agrees and False does not. A function is given the question, and asks a person.
Trust = bool | Callable[[str], bool]


class ConsentNeeded(InputError):
    """Nobody could be asked."""


@dataclass(frozen=True)
class Permission:
    file: Path
    key: str
    value: object
    allows: str
    along_with: Mapping[str, object] = field(default_factory=dict)  # what else is agreed to with it

    @property
    def id(self) -> str:
        return _name([self.key, self.value, dict(self.along_with)])


def require(repository: Repository, permissions: Iterable[Permission], trust: Trust) -> None:
    """Raises InputError unless the user has agreed to each for this repository, before or now."""
    folder = _folder(repository)
    missing = [each for each in permissions if not os.path.exists(folder / each.id)]
    if not missing:
        return
    if trust:
        person("agree to settings that reach outside the sandbox")
    listed = f"These settings reach outside the sandbox, and need your consent:\n{describe(missing)}\n\n"
    if callable(trust):
        # The keys come again, since a long value can push the start of the list off the screen.
        keys = listing(dict.fromkeys(each.key for each in missing), 30)
        if not trust(f"{listed}Allow {counted(len(missing), 'setting')} in this repository ({keys})?"):
            raise InputError("Nothing was run. Remove the settings that you do not want, and try again.")
    elif trust is not True:
        raise ConsentNeeded(
            f"{listed}Nothing was run. To allow them in this repository, run the command at a terminal, or add "
            "--trust (in Python, trust=True). Otherwise remove them."
        )
    grant(repository, missing)


def grant(repository: Repository, permissions: Iterable[Permission]) -> None:
    """An empty file for each, so that no value is stored and two commands cannot undo each other's."""
    for each in permissions:
        private_folder("consent")
        _folder(repository).mkdir(exist_ok=True)
        files.write_bytes(_folder(repository) / each.id, b"")


def revoke(repository: Repository) -> None:
    files.remove(_folder(repository))


def describe(permissions: Iterable[Permission]) -> str:
    """Values are quoted in ASCII, so that none can steer the terminal, pass for a line of ours, or hide a letter."""
    lines, file = [], None
    for each in permissions:
        if each.file != file:
            lines += ["", f"In {one_line(str(file := each.file), 1000)}:"]
        lines += [f"  {each.key} = {json.dumps(each.value)}", f"    {each.allows}"]
        lines += [f"    {name}: {json.dumps(value)}" for name, value in each.along_with.items()]
    return "\n".join(lines)


def _folder(repository: Repository) -> Path:
    """By its place alone. Any clone can have another's commits, so they say nothing of whose it is."""
    return home() / "consent" / _name(str(repository.common))


def _name(value: object) -> str:
    return files.hexadecimal(files.digest_bytes(json.dumps(value, sort_keys=True).encode()))
