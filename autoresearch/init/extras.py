"""The files that go beside the two: schemas for editors, and the skill for coding agents."""

import json
import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from autoresearch.config.schema import MODELS, schema
from autoresearch.errors import Warn
from autoresearch.init import drafts

_SKILL = "skills/autoresearch/SKILL.md"
_AGENTS_LOOK_IN = (".agents", ".claude")  # Claude Code reads the second; most others, the first


def schemas(folder: Path) -> dict[Path, bytes]:
    return {
        folder / drafts.SCHEMA.format(kind): f"{json.dumps(schema(kind), indent=2)}\n".encode()
        for kind in MODELS
    }


def skill(root: Path) -> dict[Path, bytes]:
    content = files("autoresearch").joinpath(_SKILL).read_bytes()
    return {root / folder / _SKILL: content for folder in _AGENTS_LOOK_IN}


def lacking(contents: Mapping[Path, bytes], root: Path, warn: Warn) -> dict[Path, bytes]:
    """Those that can be written without replacing a file, or following a link out of the repository."""
    new = {}
    for path, content in contents.items():
        real, shown = Path(os.path.realpath(path)), os.path.relpath(path)
        if not real.is_relative_to(root):
            warn(f"{shown} was not written, since a link leads it out of the repository.")
        elif any(folder.exists() and not folder.is_dir() for folder in real.parents):
            warn(f"{shown} was not written, since a file is in the way.")
        elif not os.path.lexists(real):
            new[real] = content
        elif not real.is_file() or real.read_bytes() != content:
            warn(f"{shown} differs from this release's, and was kept. To renew it, remove it first.")
    return new
