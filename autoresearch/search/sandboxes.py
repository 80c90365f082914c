"""Which sandbox each role of a run gets, and what it hides."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.run import RunConfig
from autoresearch.decision import protection
from autoresearch.errors import Halt, InputError
from autoresearch.evaluation.confinement import Confinement, expand, opened
from autoresearch.evaluation.credentials import Credentials
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.evaluation.registry import Registration
from autoresearch.git.repository import Repository
from autoresearch.home import FOLDERS, RunFolder, private_folder
from autoresearch.process.access import Sandbox
from autoresearch.process.detect import advice, detect
from autoresearch.proposers.agent import homes
from autoresearch.record import events
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.search import runs
from autoresearch.search.heuristics import evaluator_texts
from autoresearch.util import files


def where(config: RunConfig, role: str) -> str:
    """Where its settings are. A role is "evaluator", or the `key` of a program."""
    return "the evaluator" if role == "evaluator" else config.programs[role].table


def settings(config: RunConfig) -> dict[str, str]:
    """For each role that runs a process. The tuner and the model's client are the host's own code."""
    given = {"evaluator": config.evaluator.sandbox}
    for role, program in config.programs.items():
        if config.capabilities(role).starts_programs:
            given[role] = program.sandbox
    return {role: setting or "auto" for role, setting in given.items()}


_detected: dict[tuple[str, str | None], Sandbox] = {}


def _detect(run: str, folder: RunFolder) -> Sandbox:
    """The trial starts a Python, so what it found as a run was frozen serves the controller that follows."""
    key = run, os.environ.get("AUTORESEARCH_SANDBOX")
    if key in _detected:
        return _detected.pop(key)
    _detected.clear()
    return _detected.setdefault(key, detect(folder.path))


class Sandboxes:
    def __init__(
        self,
        state: State,
        folder: RunFolder,
        checkout: Path,
        also_hidden: Callable[[], Iterable[str]] = tuple,
        also_gaps: Sequence[str] = (),
    ) -> None:
        """Raises Halt if a sandbox is `required` and this machine has none."""
        self._state, self._checkout = state, checkout
        self._also_hidden, self._also_gaps = also_hidden, also_gaps
        self._settings = state.start.sandbox or {"evaluator": "off"}
        wanted = set(self._settings.values()) != {"off"}
        self._sandbox = _detect(state.start.run, folder) if wanted else Sandbox()
        self._registration = Registration(**state.start.evaluator)
        self.held_out = HeldOut(self._registration, checkout)
        self.places = self.held_out.places(state.start.withheld)
        self._present = list(filter(os.path.exists, self.places.hidden))
        ours = [str(private_folder(name)) for name in FOLDERS] if self._sandbox or state.scheduler else []
        elsewhere = [] if files.within_any(str(folder.path), ours) else [str(folder.path)]
        self._hidden = [*ours, *elsewhere, *self.places.hidden, *also_hidden()]
        self._hidden += [
            runs.followed(path, state.start.checkout, checkout) for path in state.config.hidden_paths
        ]
        repository = Repository.find(checkout) if ours and checkout.is_dir() else None
        self._users = [str(checkout), *([str(repository.common)] if repository else [])]
        for role, sandbox in self._sandboxes().items():
            if lack := self.unmet(role, sandbox):
                raise Halt(
                    "sandbox",
                    f'{where(state.config, role).replace("the ", "The ")} has sandbox = "required", and {lack}. '
                    f'{advice()} Or set sandbox = "auto".',
                )

    def follow_moves(self) -> None:
        """Held-out data that is renamed in the checkout during a run must be hidden under its new name."""
        self._hidden += set(self._also_hidden()).difference(self._hidden)
        if not all(map(os.path.exists, self._present)):
            hidden = self.held_out.places(self._state.start.withheld).hidden
            self._hidden += [path for path in hidden if path not in self._hidden]  # which each role shares
            self._present = list(filter(os.path.exists, hidden))

    def unmet(self, role: str, sandbox: Sandbox, machine: str = "this machine") -> str | None:
        """Why `sandbox` will not do, if the role's is `required`."""
        if self._settings.get(role) != "required":
            return None
        if not sandbox:
            return f"no sandbox is in use on {machine}"
        if role == "evaluator" and "network" in self._gaps({role: sandbox}):
            return f"the sandbox of {machine} cannot cut off the network"
        if not sandbox.namespaces and self._state.start.held_out:
            return f"the sandbox of {machine} cannot fully hide held-out data"
        return None

    def enforced(self, remote: Sandbox | None = None) -> events.Confined:
        """An evaluator on another machine has the `remote` sandbox, and is left out until that is known."""
        sandboxes = self._sandboxes() | ({} if remote is None else {"evaluator": remote})
        kinds = {role: str(sandbox.kind) for role, sandbox in sandboxes.items()}
        return events.Confined(kinds, list(self._gaps(sandboxes)))

    def record(self, tracker: Tracker, remote: Sandbox | None = None) -> bool:
        """Record what is enforced, if that is news. Returns whether it was."""
        history, enforced = self._state.confinements, self.enforced(remote)
        news = protection.is_new(history, enforced) if self._state.scheduler else enforced not in history[-1:]
        if news:
            tracker.append(enforced)
        return news

    def _sandboxes(self) -> dict[str, Sandbox]:
        return {
            role: self._of(role)
            for role in self._settings
            if role != "evaluator" or not self._state.scheduler
        }

    def _gaps(self, sandboxes: dict[str, Sandbox]) -> Iterator[str]:
        used, evaluator = list(filter(None, sandboxes.values())), sandboxes.get("evaluator")
        if any(not sandbox.namespaces for sandbox in used):
            yield "no_namespaces"
        if evaluator and not evaluator.cuts_network and not self._state.config.evaluator.network:
            yield "network"
        if any(sandbox.abi < 9 for sandbox in used):
            yield "sockets"
        if any(sandbox.kind == "landlock" and sandbox.abi < 6 for sandbox in used):
            yield "signals"
        yield from self._also_gaps
        for each in self._state.config.proposers.values():
            if gap := each.can.sandbox_gap:
                yield f"{gap} {each.name}" if gap == "function" and each.name else gap
        if self.held_out.public:
            yield "public"
        if self.places.hard_linked:
            yield "hard_links"

    def _of(self, role: str) -> Sandbox:
        return Sandbox() if self._settings.get(role, "off") == "off" else self._sandbox

    @cached_property
    def _credentials(self) -> Credentials:
        evaluators = self._state.config.environment | self._state.config.evaluator.env
        start = self._state.start
        checkouts = {
            Path(runs.followed(path, start.checkout, self._checkout))
            for path in filter(os.path.isabs, self._state.config.other_checkouts)
        }
        return Credentials(
            [os.environ, evaluators], sorted({self._checkout, *checkouts}), homes.store_globs(os.environ)
        )

    def confinement(self, role: str, own: Iterable[str] = ()) -> Confinement:
        """`own` are the credentials that the role's program needs, beside its `readable`."""
        state = self._state
        for_workers = role == "evaluator" and state.scheduler and self._settings[role] != "off"
        if not (self._of(role) or for_workers):
            return Confinement(settings=where(state.config, role))
        table = state.config.evaluator if role == "evaluator" else state.config.programs[role]
        home = state.config.environment.get("HOME") if role == "evaluator" else None
        writable = [os.path.realpath(expand(path, home)) for path in table.writable]
        asked = [expand(path, home) for path in table.readable]
        readable = opened([*asked, *own], self._hidden, where(state.config, role))
        # The evaluator's file is the host's own word. An objective is not, since a repository can bring one.
        for path in writable:
            for closed in (*self._hidden, *(self._users if role != "evaluator" else ())):
                if files.within(path, closed):
                    what = (
                        "your repository"
                        if closed in self._users
                        else "autoresearch's records or held-out data"
                    )
                    raise InputError(
                        f"`writable` in {where(state.config, role)} names {path}, which is part of {what}. Remove it."
                    )
        commands = table.commands if isinstance(table, Evaluator) else [table.command or []]
        script = " ".join(word for command in commands for word in command)
        if role == "evaluator":
            script += " ".join(["", *evaluator_texts(self._registration).values()])
        words = sorted(set(re.findall(r"\w+", script)))
        guarded = [path for path in self._users if path not in writable]
        return Confinement(
            self._sandbox,
            self._hidden,
            guarded,
            writable,
            words,
            where(state.config, role),
            credentials=self._credentials,
            readable=readable,
        )
