"""A person's own candidate: made into a tree, handed to the run, and followed to its verdict."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.config import secrets
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.evaluation.registry import Registration
from autoresearch.git import intake
from autoresearch.git.bare import create_bare
from autoresearch.git.command import ISOLATED, GitError, git
from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.repository import Repository
from autoresearch.git.snapshot import snapshot
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.home import RunFolder, scratch_folder
from autoresearch.process.supervisor import in_a_job
from autoresearch.record import events, lock
from autoresearch.record.attempt import Attempt
from autoresearch.record.database import Damaged
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.rules.boundary import Boundary
from autoresearch.search import own_words, requests, runs
from autoresearch.search.controller import Controller
from autoresearch.search.inspector import Inspector
from autoresearch.search.person import person, reason
from autoresearch.util import files, limits, text
from autoresearch.util.text import listing
from autoresearch.util.values import Failure


def submit(
    folder: RunFolder,
    source: str | None,
    as_is: bool,
    words: dict[str, str],
    warn: Warn,
    override: str | None = None,
) -> Path:
    """Returns the request. `source` is a commit or a patch; None is the working tree."""
    # Whoever drives a manual run may submit, and only a person may override.
    owner = None if override is None and in_a_job() else person("override a gate")
    if len(words.get("notes", "")) > limits.NOTE_CHARACTERS:
        raise InputError(f"Give --note a text of at most {limits.NOTE_CHARACTERS} characters.")
    with Record(folder) as record, scratch_folder() as scratch:
        state = record.state
        if record.damage:
            raise Damaged(record.damage[1])
        _check_open(state)
        why = reason(state, override, "--override")
        redactor = secrets.redactor(state.config)
        worktree = Worktree(Store(folder.store), scratch / "worktree")
        if source and _is_patch(source):
            base = _apply(state, worktree, source)
        else:
            repository = runs.repository_to_act_on(folder, state.checkout)
            if source is not None and not _is_commit(repository, source):
                raise InputError(
                    f"{source!r} is neither a commit of the run's repository nor a patch file. Name one, or "
                    "nothing for the working tree's changes."
                )
            base = _check_out(state, worktree, repository, source, warn)
        ignore = IgnoreRules(
            worktree.store,
            state.start.tree,
            scratch / "ignore",
            state.config.evaluator.untracked,
            state.config.evaluator.outputs,
        )
        try:
            tree = snapshot(worktree, ignore, redactor.find).tree
        except Failure as failure:
            raise Declined(f"{failure.detail} Nothing was submitted.") from None
        assert state.best
        if tree == state.best.tree or (tree == base.tree and not as_is):
            raise Declined(
                f"{source or 'The working tree'} holds the same files as attempt "
                f"{state.best.number if tree == state.best.tree else base.number}, so there is nothing to submit."
            )
        event = events.Submitted(
            tree, None if as_is else base.number, source or "the working tree", owner, bool(why)
        )
        inspector = Inspector(record, worktree.store, Registration(**state.start.evaluator))
        notes = own_words.storable(words, redactor, inspector.quotes_held_out, warn)
    with lock.submitting(folder), Record(folder) as record:
        _check_open(record.state)  # another may have taken the last attempt meanwhile
        return requests.send(folder, event, **notes, why=why)


def _is_patch(source: str) -> bool:
    repository = Repository.find(runs.current_folder())
    return source == "-" or (os.path.exists(source) and not (repository and _is_commit(repository, source)))


def _is_commit(repository: Repository, name: str) -> bool:
    return bool(name and not name.startswith("-") and repository.resolve(name))


def _check_open(state: State) -> None:
    if state.best is None and state.ending and state.ending.reason == "baseline":
        raise Declined(
            "The run has halted, since its baseline fails. `autoresearch status` says why, and what to do."
        )
    if state.best is None:
        raise Declined(
            "The run has not measured its baseline yet. Submit once `autoresearch status` shows it."
        )
    ending, most = state.ending, state.budget.attempts
    limit = (
        ending.reason
        if ending and ending.state == "finished" and ending.reason in state.budget.limits
        else None
    )
    if (
        most is not None
        and sum(bool(each.proposal) for each in state.attempts) + len(state.submissions) >= most
    ):
        limit = "attempts"
    # Here the submitter is the proposer, who has no say over the budget.
    if limit and not state.config.proposes:
        raise Declined(
            f"The run has reached its limit on {limit}. To submit more, raise it: `autoresearch resume --{limit} N`."
        )


def _apply(state: State, worktree: Worktree, source: str) -> Attempt:
    """Onto the latest accepted tree that it fits."""
    try:
        with open(0 if source == "-" else source, "rb", closefd=source != "-") as file:
            patch = file.read(limits.CANDIDATE_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read the patch {source}: {error.strerror}. Name a file.") from None
    if text.sniff(patch)[0]:  # it has a byte order mark, as when PowerShell's > wrote it
        patch = text.decode_file(patch, source).replace("\r\n", "\n").encode()
    said = ""
    for attempt in reversed(state.accepted):
        assert attempt.tree
        worktree.restore(attempt.tree)
        for spelling in dict.fromkeys((patch, patch.replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n")):
            try:
                git(worktree.path, "apply", "--whitespace=nowarn", "-", stdin=spelling, env=ISOLATED)
            except GitError as error:
                said = said or error.said
            else:
                return attempt
    raise InputError(
        f"The patch {source} fits neither the best tree nor the baseline:\n{said}\n"
        "Make it with `git diff --binary`, against the run's start commit or an export."
    )


def _check_out(
    state: State, worktree: Worktree, repository: Repository, name: str | None, warn: Warn
) -> Attempt:
    commit = repository.resolve(name or "HEAD") or state.start.commit
    # After an export, the person's change is what they did on top of that.
    exported = (each for each in reversed(state.exports) if each.commit and not each.merged)
    base = state.attempts[
        next((each.attempt for each in exported if repository.descends(commit, str(each.commit))), 0)
    ]
    base = base if state.is_stored(base) else state.attempts[0]
    assert base.tree
    worktree.restore(base.tree)
    path = worktree.folder / "theirs.git"
    create_bare(path)
    withhold = HeldOut(Registration(**state.start.evaluator), repository.root).in_commit
    taken = intake.add(repository, commit, path, withhold, with_changes=name is None)
    store = Store(path)
    ours, theirs = worktree.store.files(base.tree), store.files(taken.tree)
    changed = {each for each in ours.keys() | theirs.keys() if ours.get(each) != theirs.get(each)}
    changed.discard(os.path.relpath(state.start.objective_path, state.start.checkout))
    if name is None:  # a checkout holds notes, logs and patches, which are no part of the idea
        untracked = repository.new_files()
        boundary = Boundary.of(state)
        stray = sorted(each for each in changed.intersection(untracked) if not boundary.editable(each))
        if stray:
            warn(f"Left out, as untracked and not `mutable`: {listing(stray)}.")
        changed.difference_update(stray)
    for each in changed & ours.keys():
        files.remove(worktree.path / each)
    for each in sorted(changed & theirs.keys()):
        files.remove(worktree.path / each)
        (worktree.path / each).parent.mkdir(parents=True, exist_ok=True)
        store.write_out(theirs[each], worktree.path / each)
    return base


def verdict(
    folder: RunFolder,
    request: Path,
    new_controller: Callable[[], Controller],
    on_progress: Callable[[Record], None],
) -> int:
    """Wait for a live controller to judge the submission, or else be that controller. Returns its attempt."""
    in_charge, seq = False, math.inf
    with Record(folder) as record:
        while True:
            alive = lock.controller_pid(folder)
            recorded = seq != math.inf or requests.is_recorded(folder, request)
            record.refresh()
            on_progress(record)
            state = record.state
            if seq == math.inf and request.stem in state.requests:
                seq = next(entry.seq for entry in reversed(record.entries) if entry.request == request.stem)
            for attempt in reversed(state.attempts):
                if attempt.verdict and attempt.proposal and attempt.proposal.submission == seq:
                    return attempt.number
            if alive:
                time.sleep(0.1)
            elif in_charge or _stopped_after(state, seq):
                why = record.text(state.ending_entry, "detail") or "The run was stopped."
                kept = "recorded" if recorded else "queued"
                raise Declined(f"{why}\nThe submission is {kept}, and `autoresearch resume` judges it first.")
            else:
                with suppress(lock.Busy):
                    controller = new_controller()
                    controller.run()
                    if controller.signalled:
                        raise KeyboardInterrupt
                    in_charge = True


def _stopped_after(state: State, seq: float) -> bool:
    """Then somebody wants the run to rest, or it cannot go on."""
    ending, entry = state.ending, state.ending_entry
    return bool(ending and entry and entry.seq > seq and ending.state != "finished")
