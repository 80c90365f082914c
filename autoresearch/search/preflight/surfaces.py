"""Before a run: do the key paths, guards and markers fit what the start tree holds?"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from autoresearch import shipped
from autoresearch.config import keypaths
from autoresearch.config.fields import nearest
from autoresearch.config.guards import Guard
from autoresearch.errors import InputError
from autoresearch.git.store import Store
from autoresearch.proposers import constants
from autoresearch.record.state import State
from autoresearch.rules import blocks
from autoresearch.rules.boundary import Boundary
from autoresearch.rules.keys import guards, matching, reading, review
from autoresearch.rules.keys.values import ABSENT, Scalar, UnreadableKeys, Value
from autoresearch.search.preflight import Finding
from autoresearch.util.globs import Globs
from autoresearch.util.text import listing
from autoresearch.util.values import FILE, Change, Node

_KEYS_SEARCHED = 2000


def findings(state: State, store: Store) -> Iterator[Finding]:
    """Raises InputError where the run could not do what the objective says."""
    config, tree = state.config, state.start.tree
    for where, patterns in (("mutable", config.mutable), ("protected", config.protected)):
        for file, key in map(keypaths.split, patterns):
            if key:
                yield _key(file, key, f"`{where}`", _documents(store, tree, file))
    for guard in state.config.guards:
        documents = _documents(store, tree, guard.file)
        for path, each in documents.items():
            _check_limits(guard, path, each)
            _check_parents(state, store, guard, path, each)
        if guard.preset:
            yield from _preset(guard, documents)
        else:
            yield from (_key(guard.file, rule.key, "a guard", documents) for rule in guard.rules)
    if marked := state.start.marked:
        yield Finding("keys", "ok", f"{listing(marked)} may change only between EVOLVE-BLOCK markers.")
    yield from _parameters(state, store)


def marked(state: State, store: Store) -> list[str]:
    """The editable files that have EVOLVE-BLOCK markers. Raises InputError unless those come in pairs."""
    found, tree = [], state.start.tree
    for path in store.paths(tree, Boundary.of(state).editable):
        layout = blocks.layout(blocks.content(store.file(tree, path), store))
        if layout.unpaired:
            raise InputError(
                f"The marker at {path}:{min(layout.unpaired)} has no partner: each EVOLVE-BLOCK-START needs an "
                "EVOLVE-BLOCK-END below it. Add that, remove the marker or put it in quotes, and commit; "
                "or take the file out of `mutable`."
            )
        found += [path] if layout.blocks else []
    return found


def _documents(store: Store, tree: str, file: str) -> dict[str, list[Value]]:
    paths = filter(reading.knows, Globs([file]).among(store.paths(tree)))
    return {path: _read(store, tree, path) for path in paths}


def _read(store: Store, tree: str, path: str) -> list[Value]:
    try:
        return review.read_file(path, store.file(tree, path), store).documents
    except UnreadableKeys as error:
        raise InputError(
            f"{path} {error}, so its keys cannot be judged. Fix it and commit, or correct the objective."
        ) from None


def _present(key: str, documents: Sequence[Value]) -> list[str]:
    patterns = keypaths.patterns(key)
    return [matching.spell(path) for each in documents for path in matching.present(patterns, each)]


def _key(file: str, key: str, where: str, files: Mapping[str, list[Value]]) -> Finding:
    entry, documents = f"{file}#{key} in {where}", [each for found in files.values() for each in found]
    if not files:
        return Finding(
            "keys", "warning", f"{entry} matches no committed file. Globs start at the repository's root."
        )
    if found := _present(key, documents):
        return Finding("keys", "ok", f"{entry} matches {listing(dict.fromkeys(found))}.")
    leaves = [path for each in documents for path in matching.edits(each, ABSENT)][:_KEYS_SEARCHED]
    known = {matching.spell(path[:end]): True for path in leaves for end in range(1, len(path) + 1)}
    other = next((each for each in known if each.endswith(f".{key}")), None) or nearest(key, known)
    advice = f"; did you mean {other}?" if other else "."
    return Finding(
        "keys", "warning", f"{entry} matches no key, and so applies only to one that is added{advice}"
    )


def _preset(guard: Guard, files: Mapping[str, list[Value]]) -> Iterator[Finding]:
    name = f"The preset {guard.preset}"
    listed = [each for each in guard.rules if each.only != "edit"]
    found = {
        path: dict.fromkeys(key for rule in listed for key in _present(rule.key, documents))
        for path, documents in files.items()
    }
    if not any(found.values()):
        why = f"knows no key of {listing(files)}" if files else f"has no committed file {guard.file}"
        raise InputError(
            f"{name} {why}, so it would guard nothing. Correct `file`, write out a setting that it knows, "
            f"or give guards of your own; {shipped.page('objective')} lists both."
        )
    for path, keys in found.items():
        if keys:
            yield Finding("keys", "ok", f"{name} guards these keys of {path}: {listing(keys, 30)}.")
        else:
            yield Finding("keys", "warning", f"{name} knows no key of {path}.")


def _check_limits(guard: Guard, path: str, documents: Sequence[Value]) -> None:
    try:
        for each in documents:
            if guard.limits:
                list(guards.exceeded_limits(guard.limits, each, each))
    except UnreadableKeys as error:
        raise InputError(f"{path} {error}. Fix it and commit.") from None


def _check_parents(state: State, store: Store, guard: Guard, path: str, documents: Sequence[Value]) -> None:
    """A guard reads one file at a time, so a file that it inherits from must not be a way round it."""
    boundary, guarded, own = Boundary.of(state), Globs([guard.file]), _limits_set(guard, documents)
    pending = list(_parents(guard, path, documents))
    for parent in pending:
        if boundary.editable(parent) and not (reading.knows(parent) and parent in guarded):
            raise InputError(
                f"{path} inherits from {parent}, which a candidate could write, and so get round the guards. "
                f"Add {parent} to `protected`."
            )
        if reading.knows(parent) and store.node(state.start.tree, parent):
            theirs = _read(store, state.start.tree, parent)
            if lacking := [key for kind, key in _limits_set(guard, theirs).items() if kind not in own]:
                raise InputError(
                    f"{path} inherits {listing(lacking)} from {parent}, and the audit reads such limits only "
                    f"from the file itself. Write them out in {path} too, and commit."
                )
            pending += [each for each in _parents(guard, parent, theirs) if each not in pending]


def _parents(guard: Guard, path: str, documents: Sequence[Value]) -> Iterator[str]:
    """Also one that is not there: a file of that name would take the place of a built-in template."""
    for key in sorted({rule.inherits for rule in guard.rules if rule.inherits}):
        for document in documents:
            for place in matching.changed(keypaths.patterns(key), document, ABSENT):
                if isinstance(place.old, Scalar) and place.old.kind == "str":
                    name = place.old.text.strip()
                    parent = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                    if name and not (name.startswith("~") or parent.startswith(("/", "../"))):
                        yield parent


def _limits_set(guard: Guard, documents: Sequence[Value]) -> dict[str, str]:
    return {
        kind: key
        for kind in guards.LIMIT_KINDS
        if guard.limits
        for each in documents
        for key in guards.declared_limits(guard.limits, kind, each)
    }


class _Blobs:
    """Holds bytes under their own name, so that a trial edit need not be stored."""

    def __init__(self, **blobs: bytes) -> None:
        self._blobs = blobs

    def size(self, id: str) -> int:
        return len(self._blobs[id])

    def read(self, id: str) -> bytes:
        return self._blobs[id]


def _parameters(state: State, store: Store) -> Iterator[Finding]:
    """Try the ends of each of the tuner's ranges on the audit."""
    boundary = Boundary.of(state)
    proposers = state.config.proposers.values()
    for address, parameter in (pair for each in proposers for pair in each.settings.parameters.items()):
        path, _, key = address.rpartition("#")
        change, refused = Change(path, Node(FILE, "old"), Node(FILE, "new")), dict[str, list[str]]()
        for value in parameter.choices or (parameter.low or 0, parameter.high or 0):
            with suppress(KeyError, constants.ConstantError):  # the tuner's own check tells of these
                old = store.content(state.start.tree, path)
                blobs = _Blobs(old=old, new=constants.write(path, old, key, value))
                offenders = boundary.keys.review(change, blobs, whole=path in boundary.mutable).offenders
                refused |= {reason: found for reason, found in offenders.items() if found}
                if fault := blocks.review(change, blobs):
                    raise InputError(
                        f"The parameter {address} changes {fault}. Move the constant between the file's "
                        "EVOLVE-BLOCK markers and commit, or drop the parameter."
                    )
        if closed := refused.get("protected") or refused.get("outside_mutable"):
            raise InputError(
                f"The parameter {address} changes {listing(closed)}, which is protected or not `mutable`. "
                "Correct one or the other."
            )
        if "guard" in refused:
            message = (
                f"The tuner will draw values that a guard refuses: {refused['guard'][0]}. Narrow {address}."
            )
            yield Finding("keys", "warning", message)
