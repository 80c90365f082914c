"""The objective's `on_finish` command. It is told of a run's end, and has no part in the run."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from autoresearch.config import secrets
from autoresearch.config.objective import OnFinish
from autoresearch.errors import Error
from autoresearch.git.command import GitError
from autoresearch.git.store import Store
from autoresearch.home import RunFolder, home, scratch_folder
from autoresearch.process.job import Job
from autoresearch.process.supervisor import Supervisor
from autoresearch.record.state import State
from autoresearch.search.preflight import Finding
from autoresearch.util.values import EXECUTABLE, SYMLINK


def _argv(settings: OnFinish) -> list[str]:
    return [word.replace("{python}", sys.executable) for word in settings.command]


def findings(state: State, store: Store) -> Iterator[Finding]:
    if not state.config.on_finish:
        return
    program = _argv(state.config.on_finish)[0]
    if os.path.isabs(program) or "/" not in program:
        lack = not shutil.which(program) and "is not a program that can be run here. Install it"
    elif node := store.node(state.start.tree, os.path.normpath(program)):
        runs = node.mode in (EXECUTABLE, SYMLINK)
        lack = not runs and "is not executable in the start commit. Commit it after `chmod +x`"
    else:
        lack = "is not in the start commit, from whose root it runs. Commit it"
    if lack:
        message = f"No notification would be sent: {program} {lack}, or correct `on_finish`."
        yield Finding("on_finish", "problem", message)
    else:
        yield Finding("on_finish", "ok", f"{program} in `on_finish` is there. It has not been tried.")


def run(folder: RunFolder, state: State, document: str, variables: Mapping[str, str]) -> str | None:
    """Returns what went wrong, if anything did, which also stays in the run's folder."""
    hidden, settings = secrets.of_run(state.config), state.config.on_finish
    assert settings
    try:
        with scratch_folder() as scratch, Supervisor(scratch / "supervisors") as supervisor:
            # Never the checkout or a worktree: either may hold a candidate's files.
            start = _copy_of_start(Store(folder.store), state, scratch / "start")
            (scratch / "status.json").write_text(document)
            env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
            env |= {"AUTORESEARCH_HOME": str(home()), "PWD": str(start), **variables}
            job = Job(
                _argv(settings),
                str(start),
                env,
                settings.timeout,
                stdin=f"{scratch}/status.json",
                secrets=hidden,
            )
            outcome = supervisor.run(job)
        if outcome.succeeded:
            return None
        failure = outcome.with_last_lines(f"The `on_finish` command {outcome.explain(job)}.")
    except (Error, GitError, OSError) as error:
        failure = f"The `on_finish` command could not be started: {error}"
    with suppress(OSError):
        folder.on_finish_failure.write_text(failure, "utf-8", "backslashreplace")
    return failure


def _copy_of_start(store: Store, state: State, path: Path) -> Path:
    store.check(state.start.tree, set())
    path.mkdir()
    store.write_tree(state.start.tree, path)
    return path
