"""Run the git program, which opens repositories that libgit2 cannot."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from autoresearch.errors import Declined, InputError, StorageError

# For repositories of ours, which no setting of the user's may reach.
ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
# So that git holds no large file in memory, neither whole nor as a part of a pack.
STREAMING = (
    *("-c", "core.bigFileThreshold=8m"),
    *("-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m"),
)
_INHERITED = (
    "GIT_CONFIG",
    "GIT_AUTHOR",
    "GIT_COMMITTER",
    "GIT_SSH",
    "GIT_SSL",
    "GIT_ASKPASS",
    "GIT_EXEC",
    "GIT_LFS",
)
_SPECIAL = re.compile(rb'["\\\n]')
_DISK_FAILURE = re.compile(
    "No space left|Out of diskspace|Input/output error|Read-only file|Disk quota|(couldn't|unable to) (write|set)"
)


class GitError(Declined):
    def __init__(self, arguments: Iterable[str], stderr: bytes) -> None:
        self.said = stderr.decode(errors="replace").strip()
        name = next(word for word in arguments if word[0] != "-" and "=" not in word)
        super().__init__(f"git {name} failed: {self.said}")


def start(cwd: Path, *arguments: str, env: Mapping[str, str] = {}) -> subprocess.Popen[bytes]:
    # Inside a hook, GIT_DIR and similar variables point at whichever repository ran the hook.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_INHERITED)}
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    settings = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
    try:
        return subprocess.Popen(
            ["git", "-C", str(cwd), *(word for each in settings for word in ("-c", each)), *arguments],
            env=inherited | quiet | dict(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for us, and must not cut git off in mid-write
        )
    except FileNotFoundError:
        raise InputError("git is not on PATH. Install it, then try again.") from None


def git(
    cwd: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)
) -> bytes:
    with start(cwd, *arguments, env=env) as process:
        return finish(process, arguments, stdin, ok)


def finish(
    process: subprocess.Popen[bytes], arguments: Iterable[str], stdin: bytes = b"", ok: tuple[int, ...] = (0,)
) -> bytes:
    output, stderr = process.communicate(stdin)
    # git goes on with the unfiltered content when a filter that is not `required` fails.
    if process.returncode not in ok or b"error: external filter" in stderr:
        raise failure(arguments, stderr or output)
    return output


def failure(arguments: Iterable[str], stderr: bytes) -> Declined:
    """A failing disk must never pass for an answer, such as "no such commit" or "conflict"."""
    error = GitError(arguments, stderr)
    return StorageError(error) if _DISK_FAILURE.search(error.said) else error


def line(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def fields(output: bytes) -> list[str]:
    """Split the output of a command's -z form."""
    return os.fsdecode(output).split("\0")[:-1]


def quoted(path: str) -> bytes:
    """For the commands that have no -z form."""
    return b'"%s"' % _SPECIAL.sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(path))


def joined(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(item + "\0" for item in items))
