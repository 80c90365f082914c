"""What neither a run's report nor its bundle may reveal: its credentials, and copies of its held-out files."""

import os
import re
from collections.abc import Iterator

from autoresearch.config import secrets
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Proposer
from autoresearch.evaluation.registry import Registration
from autoresearch.record.config import stored
from autoresearch.record.state import State

_DISTINCTIVE = 64  # bytes; a smaller file counts as a copy only if its name matches too
_VARIABLE = re.compile(r"/(?:env|slots/\d+)/([^/]+)$")


def secret_values(state: State) -> dict[str, str]:
    """The values that the run or its inner runs would hide from their logs now, by name."""
    values, inner = secrets.of_run(state.config), state.start.battery.get("inner", {})
    for task in state.start.battery.get("tasks", ()):
        evaluator = stored(Evaluator, task["evaluator"]["spec"])
        tables = [each.get(role) for each in (task["objective"], inner) for role in ("proposer", "verifier")]
        values |= secrets.of_programs(evaluator, [stored(Proposer, table) for table in tables if table])
    return values


def credential_settings(state: State) -> dict[str, str]:
    """The credentials that the run's settings spell out, by name."""
    found = strings_in("", vars(state.start))
    return {name: text for place, text in found if (name := credential_name(place, text))}


def credential_name(place: str, text: str) -> str | None:
    """The variable's name, if `place` is a variable in `env` or `slots` that is named like a credential."""
    variable = _VARIABLE.search(place)
    return variable[1] if variable and secrets.looks_secret(variable[1], text) else None


def strings_in(place: str, value: object) -> Iterator[tuple[str, str]]:
    """Each string in a JSON value, keys too, with its path below `place`."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict):
        for key, each in value.items():
            yield place, key
            yield from strings_in(f"{place}/{key}", each)
    elif isinstance(value, list):
        if all(isinstance(each, str) for each in value):  # a command's option and its value stay side by side
            yield place, " ".join(value)
        else:
            for number, each in enumerate(value):
                yield from strings_in(f"{place}/{number}", each)


class HeldOutFiles:
    def __init__(self, state: State) -> None:
        self._names: dict[str, set[str]] = {}  # by digest
        tasks = state.start.battery.get("tasks", ())
        for frozen in (state.start.evaluator, *(task["evaluator"] for task in tasks)):
            self._add(Registration(**frozen))

    def _add(self, evaluator: Registration) -> None:
        public = {pin for name, pin in evaluator.pins.items() if name.startswith(("dir/", "splits/dev/"))}
        undivided = {
            path: about["digest"] for path, about in evaluator.originals.items() if "digest" in about
        }
        for name, pin in (evaluator.pins | undivided).items():
            if pin not in public:
                self._names.setdefault(pin, set()).add(os.path.basename(name))

    def has(self, path: str, digest: str, size: int) -> bool:
        """Whether this file is a copy of held-out data."""
        names = self._names.get(digest, ())
        return bool(names and size and (size >= _DISTINCTIVE or os.path.basename(path) in names))
