"""Read a failed job's output for what the sandbox denied it. The kernel tells only the job itself."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from autoresearch.files import within
from autoresearch.process.sandbox.access import SHARED_MEMORY, Access, Level, level_of
from autoresearch.spec import text

_DENIED = re.compile(
    r"permission denied|read-only file system|operation not permitted|EACCES|EROFS|unable to open database",
    re.I,
)
_MISSING = re.compile(r"no such file|not found|nonexistent|ENOENT", re.I)
_OFFLINE = re.compile(
    r"network is unreachable|connection refused|name resolution|could ?n.t (resolve|connect)|dns error"
    r"|name or service not known|ENETUNREACH|ECONNREFUSED|EAI_AGAIN|offline mode|--offline|OFFLINE"
    r"|network (was|connectivity is) disabled|outgoing traffic has been disabled",
    re.I,
)
_HELPERS_OWN = "Candidate() denied that"  # autoresearch_eval has a sandbox of its own, with other settings
_QUOTES = "'\"`\u2018\u2019"
_PATH = re.compile(
    rf"(?<=[{_QUOTES}])(?![ ,:])[^{_QUOTES}\n]*/[^{_QUOTES}\n]*(?=[{_QUOTES}])"  # in quotes, perhaps with spaces
    rf"|[^\s{_QUOTES}:(]*/[^\s{_QUOTES}:,)]+"
)


def explain(log: bytes, access: Access, cwd: str) -> str:
    """A sentence or two, or nothing."""
    lines, where = text.last_lines(log[-20_000:], 60).splitlines(), access.settings
    if any(_HELPERS_OWN in line for line in lines):
        return ""
    if not any(pattern.search(line) for pattern in (_DENIED, _MISSING, _OFFLINE) for line in lines):
        return ""
    rules = {SHARED_MEMORY: Level.WRITE} | access.rules()
    said = []
    for path, denied in _paths(lines, cwd):
        level = level_of(path, rules)
        if level == Level.HIDDEN:
            said.append(
                f"The sandbox hides {path}, with all held-out data and records; no setting allows it."
            )
        elif level == Level.READ and denied:
            if any(within(path, each) for each in access.read):
                said.append(
                    f"The sandbox keeps {path} from being changed; write elsewhere, such as to $TMPDIR."
                )
            else:
                said.append(
                    f"The sandbox denied {path}. To allow it, list {_folder(path)} under `writable` in {where}."
                )
        if said:
            break
    if not said and any(map(_DENIED.search, lines)):
        said.append(f"The sandbox may have denied that. If so, list the path under `writable` in {where}.")
    if not access.network and any(map(_OFFLINE.search, lines)):
        said.append(
            f"The sandbox has no network but its own loopback. To allow it, set `network = true` in {where}."
        )
    return " ".join(said)


def _folder(path: str) -> str:
    """A name that does not exist may be made up anew each time."""
    nearest = next(each for each in (Path(path), *Path(path).parents) if each.exists())
    return "it" if str(nearest) == path or len(nearest.parts) < 2 else f"it or {nearest}"


def _paths(lines: list[str], cwd: str) -> Iterator[tuple[str, bool]]:
    """The paths that errors name, the last first, and whether each error is a denial."""
    for number in reversed(range(len(lines))):
        denied = bool(_DENIED.search(lines[number]))
        if denied or _MISSING.search(lines[number]):
            # A line often starts with the program's own name, and Rust's tools give the cause a line of its own.
            bare = re.fullmatch(r"[\w :-]+\(os error \d+\)", lines[number])
            for path in reversed(
                _PATH.findall("\n".join(lines[max(number - 3 * bool(bare), 0) : number + 1]))
            ):
                yield os.path.realpath(os.path.join(cwd, re.sub("^/+", "/", path))), denied
