"""Gathers an evaluator's files and data from where its author keeps them, and computes its digest."""

import importlib.util
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.config.evaluator import Evaluator
from autoresearch.datasets import cases
from autoresearch.errors import InputError
from autoresearch.evaluation.pins import Pins
from autoresearch.git.repository import Repository
from autoresearch.home import home
from autoresearch.util import files, limits
from autoresearch.util.values import HELD_OUT

HELPER = "dir/autoresearch_eval.py"
ADAPTER = "dir/autoresearch_eval_"  # and a name in the package `adapters`


@dataclass
class Sources:
    contents: dict[str, Path | bytes] = field(default_factory=dict)  # by name in the version's folder
    pins: Pins = field(default_factory=dict)
    digest: str = ""
    # Where held-out data came from. A file that was split has its size and digest, which identify its copies.
    # One inside a repository has its `path` there and a `commit`, which identify other checkouts.
    originals: dict[str, dict[str, Any]] = field(default_factory=dict)


def split_name(split: str, source: str) -> str:
    return f"splits/{split}/{Path(source).name.strip('.') or 'data'}"


def helper() -> Path:
    found = importlib.util.find_spec("autoresearch_eval")
    return Path(found.origin if found and found.origin else Path(__file__).parents[2] / Path(HELPER).name)


def adapters(words: Iterable[str]) -> dict[str, Path]:
    """Those that these words name, directly or through another, by name in the version's folder."""
    found: dict[str, Path] = {}
    texts = list(words)
    for text in texts:
        for name in re.findall(r"autoresearch_eval_(\w+)", text):
            path = Path(__file__).with_name("adapters") / f"{name}.py"
            if path.is_file() and path not in found.values():
                found[f"{ADAPTER}{name}.py"] = path
                texts.append(path.read_text())
    return found


def gather(evaluator: Evaluator, base: Path) -> Sources:
    """Relative paths start from `base`. Nothing is copied yet."""
    splits, sources = evaluator.splits, Sources()
    own = [name for name in evaluator.files if f"dir/{name}" != HELPER or (base / name).exists()]
    found = dict(pair for name in own for pair in _walk(f"dir/{name}", base / name, base))
    held_out: dict[Path, str] = {}  # each file's split
    for split in filter(splits.source, ("dev", *HELD_OUT)):
        source = str(splits.source(split))
        root = base / os.path.expanduser(source)
        inner = dict(_walk(split_name(split, source), root, base))
        found |= inner
        if split == "dev":
            continue
        if not inner:
            raise InputError(f"The {split} split, {root}, is empty. Put its data there, or remove it.")
        root, paths = root.resolve(), {path.resolve() for path in inner.values()}
        sources.originals[str(root)] = _in_its_repository(root)
        sources.originals |= {str(path): {} for path in paths if not path.is_relative_to(root)}
        held_out |= dict.fromkeys(paths, split)
    for name, path in found.items():
        owner = held_out.get(path.resolve())
        if owner and not any(name.startswith(f"splits/{each}/") for each in _sharing(evaluator, owner)):
            key = "`files`" if name.startswith("dir/") else f"the {name.split('/')[1]} split"
            raise InputError(
                f"{path} is in the {owner} split and also in {key}, so it would not be held out. "
                "Keep it in one of them."
            )
    sources.contents |= adapters(evaluator.words) | found
    if splits.fractions:
        _divide(evaluator, base, sources)
    # An evaluator that does not use the helper keeps its digest when a release changes the helper.
    if HELPER not in found and _uses_helper(evaluator, found):
        sources.contents[HELPER] = helper()
    for name, content in sources.contents.items():
        sources.pins[name] = (
            files.digest_file(content) if isinstance(content, Path) else files.digest_bytes(content)
        )
    sources.digest = identity(evaluator, sources.pins)
    return sources


def identity(evaluator: Evaluator, pins: Pins) -> str:
    """Defaults are left out, so that a release that adds a key keeps every digest."""
    return files.digest({"spec": evaluator.model_dump(exclude_defaults=True), "files": pins})


def _in_its_repository(path: Path) -> dict[str, Any]:
    repository = Repository.find(path.parent)
    commit = repository and repository.head()
    return {"commit": commit, "path": os.path.relpath(path, repository.root)} if repository and commit else {}


def _sharing(evaluator: Evaluator, split: str) -> list[str]:
    """The splits that come from the same file as `split`."""
    fractions = evaluator.splits.fractions
    return ["dev", *fractions] if split in fractions else [split]


def _walk(name: str, path: Path, base: Path) -> Iterator[tuple[str, Path]]:
    """Symlinks are followed."""
    pending = [(name, path)]
    while pending:
        name, path = pending.pop()
        if path.is_dir() and os.access(path, os.R_OK) and not home().is_relative_to(path.resolve()):
            inner = (each for each in path.iterdir() if each.name not in ("__pycache__", ".git", ".DS_Store"))
            pending += [(f"{name}/{each.name}", each) for each in inner]
        elif path.is_file() and os.access(path, os.R_OK):
            yield name, path
        else:
            raise InputError(
                f"The evaluator lists {path}, which is not a file or folder that can be copied. "
                f"Paths in `files` and [splits] start from {base}."
            )


def _divide(evaluator: Evaluator, base: Path, sources: Sources) -> None:
    splits = evaluator.splits
    assert splits.dev
    path = base / os.path.expanduser(splits.dev)
    if path.is_dir():
        raise InputError(
            f"A fraction splits one file of cases, and {path} is a folder. "
            "Name a file, or divide the folder yourself and name its parts as `dev` and `holdout`."
        )
    whole = path.read_bytes()
    for split, content in cases.split(whole, str(path), splits.fractions, splits.id).items():
        sources.contents[split_name(split, splits.dev)] = content
    sources.originals[str(path.resolve())] |= {"size": len(whole), "digest": files.digest_bytes(whole)}


def _uses_helper(evaluator: Evaluator, found: dict[str, Path]) -> bool:
    def mentions(path: Path) -> bool:
        with path.open("rb") as file:
            return b"autoresearch_eval" in file.read(limits.MIB)

    named = any(
        "autoresearch_eval" in word or word.endswith("{dir}") for word in (*evaluator.words, *evaluator.files)
    )
    return named or any(mentions(path) for name, path in found.items() if name.startswith("dir/"))
