"""Check the constants that a proposer hands to the tuner. They are untrusted, and a bad one costs only itself."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from autoresearch.config.objective import Parameter
from autoresearch.git.store import Store
from autoresearch.proposers import constants
from autoresearch.rules import boundary
from autoresearch.util import limits
from autoresearch.util.text import one_line
from autoresearch.util.values import EXECUTABLE, FILE, Node

MOST = 8  # constants of one candidate
_CHOICES, _CHARACTERS, _LARGEST, _STEPS = 20, 200, 1e15, 1e9


class _Unusable(ValueError):
    pass


class Handoff:
    """The constants of the candidate `tree`, which is a change to `parent`."""

    def __init__(
        self, rules: boundary.Boundary, store: Store, parent: str, tree: str, redact: Callable[[str], str]
    ) -> None:
        self._rules, self._store, self._parent, self._tree, self._redact = rules, store, parent, tree, redact
        self._ends = [tree, tree]  # with all that were accepted at their lowest, and at their highest
        self.accepted: dict[str, dict[str, Any]] = {}
        self.refusals: list[str] = []

    def take(self, wanted: object) -> None:
        if not isinstance(wanted, dict):
            self._refuse(wanted, "It names no constant with a range.")
            return
        for place, (name, given) in enumerate(wanted.items()):
            if place == MOST:
                self._refuse(name, f"Only the first {MOST} constants are taken.")
                break
            try:
                self._take(str(name), given)
            except ValidationError as error:
                first = error.errors()[0]
                self._refuse(name, " ".join([*map(str, first["loc"][:1]), first["msg"]]))
            except (_Unusable, constants.ConstantError) as error:
                self._refuse(name, str(error))

    def _refuse(self, name: object, why: str) -> None:
        name, why = self._redact(str(name)), self._redact(why.removeprefix("Value error, "))
        self.refusals.append(f"{one_line(name, 100)}: {one_line(why, 300)}")

    def _take(self, name: str, given: object) -> None:
        if isinstance(given, list | tuple) and len(given) == 2:
            given = dict(zip(("low", "high"), given, strict=True))
        if not isinstance(given, dict):
            raise _Unusable("It has no range that can be read. Give the lowest and the highest value.")
        path, key = self._locate(name)
        each = _fitted(
            Parameter.model_validate(given), constants.read(path, self._read(self._tree, path), key)
        )
        for text in (path, key, *(choice for choice in each.choices or () if isinstance(choice, str))):
            if len(text) > _CHARACTERS or not text.isprintable() or self._redact(text) != text:
                raise _Unusable(
                    f"Names and choices are plain text of at most {_CHARACTERS} characters, and no secret."
                )
        lowest, *others = each.choices or (each.low, each.high)
        ends = [self._with(self._ends[0], path, key, lowest)]
        ends += [self._with(self._ends[1], path, key, value) for value in others]
        for tree in ends:
            # From the parent, or the tuner could make the edits that `max_edits` denies the proposer.
            if breaches := boundary.review(self._rules, self._store, self._parent, tree).breaches:
                raise _Unusable(f"Tuning it would break a rule. {breaches[0].detail}")
        self._ends = [ends[0], ends[-1]]
        self.accepted[f"{path}#{key}"] = each.model_dump(exclude_defaults=True)

    def _locate(self, name: str) -> tuple[str, str]:
        """A key alone is looked for in the files that the candidate changed."""
        path, _, key = (part.strip() for part in name.rpartition("#"))
        if path:
            return path.removeprefix("./"), key
        found = []
        for change in self._store.changes(self._parent, self._tree)[:20]:
            with suppress(_Unusable, constants.ConstantError):
                constants.read(change.path, self._read(self._tree, change.path), key)
                found.append(change.path)
        if len(found) != 1:
            raise _Unusable("It is not a constant of exactly one changed file. Name it as in model.py#RATE.")
        return found[0], key

    def _read(self, tree: str, path: str) -> bytes:
        if path not in self._store.paths(self._tree, self._rules.editable):
            raise _Unusable(
                "It is not in a file that may be changed. Give the path from the repository's root."
            )
        node = self._store.file(tree, path)
        if node.mode not in (FILE, EXECUTABLE) or self._store.size(node.id) > limits.KEYED_BYTES:
            raise _Unusable("Its file is a link, or too large.")
        return self._store.read(node.id)

    def _with(self, tree: str, path: str, key: str, value: Any) -> str:
        content = self._store.write(constants.write(path, self._read(tree, path), key, value))
        return self._store.edit(tree, {path: Node(self._store.file(tree, path).mode, content)})


def _fitted(each: Parameter, value: object) -> Parameter:
    """With distinct choices, or with bounds that are integers only if the constant's values are to be."""
    if each.choices:
        if len(each.choices) > _CHOICES:
            raise _Unusable(f"It has more than {_CHOICES} choices.")
        return Parameter(choices=list({(isinstance(c, bool), c): c for c in each.choices}.values()))
    assert each.low is not None and each.high is not None
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise _Unusable("It is not a number, so it needs choices and not a range.")
    if max(-each.low, each.high) > _LARGEST or (each.step and (each.high - each.low) / each.step > _STEPS):
        raise _Unusable("Its range is too wide.")
    if any(isinstance(number, float) for number in (value, each.low, each.high, each.step)):
        return Parameter(low=float(each.low), high=float(each.high), log=each.log, step=each.step)
    return each
