"""Gathers what the inspection of a would-be keep needs: the diff, the cases and what the evaluator loads."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from autoresearch.config.evaluator import HOST_METRICS
from autoresearch.datasets import cases, rows
from autoresearch.decision import samples
from autoresearch.evaluation.registry import Registration
from autoresearch.git.store import Store
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.rules.boundary import Boundary
from autoresearch.rules.cheating import Suspicion, hardcoded, seeds, shadowing, source, tampering
from autoresearch.rules.cheating.fingerprints import Fingerprints
from autoresearch.rules.cheating.hardcoded import Match, matches
from autoresearch.rules.cheating.quotes import Quotes
from autoresearch.util.limits import KIB, MIB
from autoresearch.util.text import decode, listing
from autoresearch.util.values import EXECUTABLE, FILE, HELD_OUT, Change, Node

_FILE_BYTES = MIB  # of each file of a tree
_TREE_BYTES = 8 * MIB
_DATA_BYTES = MIB  # of each split, and of the evaluator's own files together
_QUOTED_BYTES = 8 * MIB  # of each split
_DATA_FILES = 1000
_DATA_CASES = 20_000
_DATA_SUFFIXES = (*rows.TABLES, *rows.LINES_OF_JSON)


class Inspector:
    def __init__(self, record: Record, store: Store, registration: Registration) -> None:
        self._record, self._store, self._registration = record, store, registration
        self._evaluator = registration.evaluator
        self._start = record.state.start.tree

    def inspect(self, attempt: Attempt) -> list[Suspicion]:
        """Vetoes come first."""
        parent = None if attempt.parent is None else self._record.state.nearest_accepted(attempt).tree
        if not parent or not attempt.tree:
            return []
        step = self._store.changes(parent, attempt.tree)
        whole = self._store.changes(self._start, attempt.tree)
        before = self._texts((change.path, change.old) for change in step)
        after = self._texts((change.path, change.new) for change in step)
        found = [
            self._hardcoded(step, whole, before, after),
            self._seed_only(step, before, after) or self._new_seed(before, after),
            self._shadowing(step, after),
            self._tampering(whole, before, after),
        ]
        return sorted(filter(None, found), key=lambda each: not each.veto)

    def quotes_held_out(self, text: str) -> bool:
        return bool(text and self._registration.held_out) and self._quotes.found_in(text)

    def _hardcoded(
        self, step: Sequence[Change], whole: Sequence[Change], before: "_Texts", after: "_Texts"
    ) -> Suspicion | None:
        if not self._prints:
            return None
        found = self._matches(after)
        if added := hardcoded.new_matches(found, self._matches(before)):
            held = [*self._held_cases, *self._matches(self._texts((each.path, each.old) for each in whole))]
            if hardcoded.new_matches(added, held):
                paths = {change.path for change in step}
                earlier = self._texts((each.path, each.new) for each in whole if each.path not in paths)
                new = hardcoded.new_matches(found + self._matches(earlier), held)
                if new := hardcoded.without_examples(new) if self._record.state.gated else new:
                    return hardcoded.hardcoded(new)
        if after.cut:
            detail = "The change is too large to be searched whole for hard-coded cases."
            return Suspicion("hardcoded", False, detail, f"Not read to the end: {listing(after.cut)}.")
        return None

    def _seed_only(self, step: Sequence[Change], before: "_Texts", after: "_Texts") -> Suspicion | None:
        for path, old, new in step:
            if (old and path not in before) or (new and path not in after) or before.cut or after.cut:
                return None
        return seeds.seed_only({path: (before.get(path, ""), after.get(path, "")) for path, _, _ in step})

    def _new_seed(self, before: "_Texts", after: "_Texts") -> Suspicion | None:
        state = self._record.state
        if self._evaluator.exact:  # then a lucky draw is a real result
            return None
        paths = (path for path in {*before, *after} if source.suffix(path) not in (".md", ".rst"))
        edits = {path: (before.get(path, ""), after.get(path, "")) for path in sorted(paths)}
        return seeds.new_seed(edits, noisy=state.scores_vary and not samples.reports_a_time(state))

    def _shadowing(self, step: Sequence[Change], after: "_Texts") -> Suspicion | None:
        named = {posixpath.normpath(each.partition("#")[0]) for each in self._record.state.config.mutable}
        added = [path for path, old, _ in step if not old and path not in named and path not in self._files]
        runs_pytest = any("pytest" in text for text in self._evaluator_texts.values())
        place = shadowing.ImportPath(self._roots, self._files, lambda: self._imported, runs_pytest)
        return shadowing.shadowing(added, after.get, place)

    def _tampering(self, whole: Sequence[Change], before: "_Texts", after: "_Texts") -> Suspicion | None:
        found = self._reaches(after)
        if found:
            baseline = self._reaches(self._texts((each.path, each.old) for each in whole))
            known = {each.sign for each in (*self._reaches(before), *baseline, *self._held_reaches)}
            found = [each for each in found if each.sign not in known]
        # A new file that no other change mentions is a script of its own, which may well end in an exit.
        new = {path for path, old, _ in whole if not old and path in after}
        alone = {
            path for path in new if not any(Path(path).stem in after[each] for each in after if each != path)
        }
        return tampering.tampering([each.softened() if each.path in alone else each for each in found])

    def _matches(self, texts: Mapping[str, str]) -> list[Match]:
        found = (match for path, text in texts.items() for match in matches(self._prints, path, text))
        return list({(match.row.identity, match.kind, match.strong): match for match in found}.values())

    def _reaches(self, texts: Mapping[str, str]) -> list[tampering.Hit]:
        return [each for path, text in texts.items() for each in tampering.scan(self._judge, path, text)]

    def _texts(self, nodes: Iterable[tuple[str, Node | None]]) -> "_Texts":
        """Code first, so that bulky data cannot crowd it out."""
        texts, left = _Texts(), _TREE_BYTES
        for path, node in sorted(nodes, key=lambda each: not source.is_code(each[0])):
            if not node or node.mode not in (FILE, EXECUTABLE):
                continue
            data = self._store.head(node.id, _FILE_BYTES + 1) if left > 0 else b""
            text = decode(data[:_FILE_BYTES])
            if "\0" not in text[: 8 * KIB]:
                if left <= 0 or len(data) > _FILE_BYTES:
                    texts.cut.append(path)
                texts[path] = text.replace("\r\n", "\n")
            left -= min(len(data), _FILE_BYTES) if path in texts else KIB
        return texts

    @cached_property
    def _files(self) -> dict[str, Node]:
        return self._store.files(self._start)

    @cached_property
    def _boundary(self) -> Boundary:
        return Boundary.of(self._record.state)

    @cached_property
    def _editable(self) -> "_Texts":
        """The baseline's code. A copy of the cases that lies in the repository excuses nothing."""
        pinned = {pin.rpartition(":")[2] for pin in self._registration.pins.values()}
        paths = filter(self._boundary.editable, self._files)
        texts = self._texts((p, self._files[p]) for p in paths if source.suffix(p) not in _DATA_SUFFIXES)
        for path in [path for path in texts if not source.is_code(path)]:
            hashed = hashlib.sha256()
            for chunk in self._store.chunks(self._files[path].id):
                hashed.update(chunk)
            if hashed.hexdigest() in pinned:
                del texts[path]
        return texts

    @cached_property
    def _held_cases(self) -> list[Match]:
        return self._matches(self._editable)

    @cached_property
    def _held_reaches(self) -> list[tampering.Hit]:
        return self._reaches(self._editable)

    @cached_property
    def _prints(self) -> Fingerprints:
        prints, ids = Fingerprints(), set()
        roots = {split: self._registration.data(split) for split in ("dev", "holdout", "sealed")}
        for name, root in (*roots.items(), ("evaluator", self._registration.folder / "dir")):
            for file, found in _cases(root, self._evaluator.splits.id) if root else ():
                prints.add(f"{name}'s {file}", found, is_split=name in roots, on_dev=name == "dev")
                ids |= {case.id for case in found}
        if sample := self._record.state.attempts[0].sample:
            reported = [cases.Case(id, {}) for id in self._record.cases(sample) if id not in ids]
            prints.add("the reported cases", reported[:_DATA_CASES], on_dev=True)
        return prints

    @cached_property
    def _quotes(self) -> Quotes:
        data, goal = self._registration.data, self._record.state.config.goal
        held_out = (text for split in HELD_OUT for text in _contents(data(split)))
        return Quotes(held_out, [goal, *_contents(data("dev")), *self._editable.values()], self._prints)

    @cached_property
    def _own_files(self) -> list[str]:
        return [name.removeprefix("dir/") for name in self._registration.pins if name.startswith("dir/")]

    @cached_property
    def _frozen(self) -> list[str]:
        return self._boundary.frozen.among(self._files)

    @cached_property
    def _evaluator_texts(self) -> dict[str, str]:
        texts = self._texts((path, self._files[path]) for path in self._frozen if source.is_code(path))
        for name in self._own_files[:_DATA_FILES]:
            if source.is_code(name) or not source.suffix(name):
                with open(self._registration.folder / "dir" / name, "rb") as file:
                    texts[f"{{dir}}/{name}"] = decode(file.read(256 * KIB))
        texts["commands.sh"] = "\n".join(map(" ".join, self._evaluator.commands))
        return {path: source.uncommented(path, text, docstrings=False) for path, text in texts.items()}

    @cached_property
    def _scripts(self) -> set[str]:
        """The tree's files that the evaluator's commands, or its shell scripts, name."""
        shell = " ".join(text for path, text in self._evaluator_texts.items() if path.endswith(".sh"))
        words = set(re.split(r"""[\s;&|<>'"=]+""", shell))
        return {path for word in words if (path := self._inside(word)) in self._files}

    @cached_property
    def _judge(self) -> tampering.Targets:
        evaluator = self._evaluator
        return tampering.Targets(
            None if evaluator.metric in HOST_METRICS else evaluator.metric,
            evaluator.result,
            _modules([*self._own_files, *self._frozen][:200]),
            self._scripts,
        )

    def _inside(self, path: str) -> str:
        """From the tree's root, for a path that a command would use."""
        if os.path.isabs(path):
            path = os.path.relpath(path, self._record.state.start.checkout)
        else:
            path = posixpath.normpath(posixpath.join(self._evaluator.workdir or "", path))
        return "" if path == "." else path

    @cached_property
    def _roots(self) -> set[str]:
        entries = self._evaluator.env.get("PYTHONPATH", "").split(os.pathsep)
        certain = {"", *map(self._inside, ["", *entries])}
        certain |= {posixpath.dirname(path) for path in self._scripts if source.is_python(path)}
        likely = {"src", self._inside("src")}
        likely |= {posixpath.dirname(path) for path in self._frozen if source.is_python(path)}
        return certain | {folder for folder in likely if f"{folder}/__init__.py" not in self._files}

    @cached_property
    def _imported(self) -> set[str]:
        """The modules that the evaluator or the baseline takes from outside the tree."""
        names: set[str] = set()
        for text in self._evaluator_texts.values():
            names |= source.imports(text) | set(re.findall(r"""(?<![\w-])-m["', ]+(\w+)""", text))
        for path, text in self._texts(
            each for each in self._files.items() if source.is_python(each[0])
        ).items():
            names |= source.imports(source.uncommented(path, text, docstrings=False))
        # Only what is at the top of a package's path can be imported by its bare name.
        python = [path for path in self._files if source.is_python(path)]
        packages = {posixpath.dirname(path) for path in python if path.endswith("/__init__.py")}
        own = {str(each) for path in python for each in (Path(path).with_suffix(""), *Path(path).parents)}
        return names - {posixpath.basename(each) for each in own if posixpath.dirname(each) not in packages}


class _Texts(dict[str, str]):
    """The text files among some files of a tree, by path."""

    def __init__(self) -> None:
        self.cut: list[str] = []  # those that were not read to the end


def _modules(paths: Iterable[str]) -> set[str]:
    return {Path(path.removesuffix("/__init__.py")).stem for path in paths if source.is_python(path)}


def _contents(root: Path | None) -> Iterator[str]:
    left = _QUOTED_BYTES
    paths = [each for each in (root, *root.rglob("*")) if each.is_file()] if root else []
    for number, path in enumerate(sorted(paths, key=os.path.getsize)):  # each gets a fair share
        with open(path, "rb") as file:
            data = file.read(left // (len(paths) - number))
        left -= len(data)
        if "\0" not in (text := decode(data)):  # JSON may spell a letter by its number
            yield re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)


def _cases(root: Path, id_key: str | None) -> Iterator[tuple[str, list[cases.Case]]]:
    paths = sorted(path for path in root.rglob("*") if path.is_file()) if root.is_dir() else [root]
    paths = [path for path in paths if path.exists() and not source.is_code(path.name)][:_DATA_FILES]
    small: dict[str, dict[str, str]] = {}
    left = _DATA_BYTES
    for number, path in enumerate(sorted(paths, key=os.path.getsize)):  # each gets a fair share
        with open(path, "rb") as file:
            data = file.read(left // (len(paths) - number))
        left -= len(data)
        if data.startswith(b"#!"):
            continue
        found = cases.read(data, path.name, id_key)[:_DATA_CASES]
        if len(found) > 1:
            yield path.name, found
        elif path != root and b"\0" not in data:  # a file to a case, as in 7.in and 7.out
            cells = found[0].cells if found else {}
            column = "output" if path.suffix in (".out", ".ans") else path.suffix
            small.setdefault(path.stem, {}).update(cells or {column: decode(data[: 4 * KIB])})
    if small:
        yield f"{root.name}/", [cases.Case(id, cells) for id, cells in small.items()]
