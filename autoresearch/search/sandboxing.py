"""Which sandbox each role of a run gets, and what it hides."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from autoresearch import shipped
from autoresearch.cluster import address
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
from autoresearch.process.sandbox.access import Sandbox
from autoresearch.process.sandbox.detect import detect
from autoresearch.proposers.agent import homes
from autoresearch.record import events, ledger
from autoresearch.record.state import State
from autoresearch.search import runs
from autoresearch.search.preflight import Finding
from autoresearch.search.preflight.clues import judge_texts
from autoresearch.util import files
from autoresearch.util.text import counted, listing

WHERE = {"evaluator": "the evaluator", "proposer": "[proposer]", "verifier": "[verifier]"}


def settings(config: RunConfig) -> dict[str, str]:
    """For each role that runs a process. The tuner and the model's client are the host's own code."""
    given = {"evaluator": config.evaluator.sandbox}
    for role in ("proposer", "verifier"):
        if config.capabilities(role).starts_programs:
            given[role] = config.program(role).sandbox
    return {role: setting or "auto" for role, setting in given.items()}


# By run: what was worked out as it was frozen, for the controller that follows at once in this process.
_frozen: dict[str, "Sandboxing"] = {}


class Sandboxing:
    @classmethod
    def of(cls, state: State, folder: RunFolder, checkout: Path) -> "Sandboxing":
        known = _frozen.pop(folder.id, None)
        if known and state.last.seq == 1 and known._checkout == checkout:
            return known
        return cls(state, folder, checkout)

    def __init__(self, state: State, folder: RunFolder, checkout: Path) -> None:
        """Raises Halt if a sandbox is `required` and this machine has none."""
        self._state, self._checkout = state, checkout
        self._settings = state.start.sandbox or {"evaluator": "off"}
        wanted = set(self._settings.values()) != {"off"}
        self._sandbox = detect(folder.path) if wanted else Sandbox()
        self.held_out = HeldOut(Registration(**state.start.evaluator), checkout)
        self.places = self.held_out.places(state.start.withheld)
        self._present = list(filter(os.path.exists, self.places.hidden))
        ours = [str(private_folder(name)) for name in FOLDERS] if self._sandbox or state.scheduler else []
        elsewhere = [] if files.within_any(str(folder.path), ours) else [str(folder.path)]
        self._keys = address.key_files() if state.scheduler else []
        self._hidden = [*ours, *elsewhere, *self.places.hidden, *(self._keys or ())]
        self._hidden += [
            runs.followed(path, state.start.checkout, checkout) for path in state.config.hidden_paths
        ]
        # What to hide of a cluster's, should it be in sight.
        self.of_workers: Callable[[], Iterable[str]] = tuple
        repository = Repository.find(checkout) if ours and checkout.is_dir() else None
        self._users = [str(checkout), *([str(repository.common)] if repository else [])]
        for role, sandbox in self._sandboxes().items():
            if lack := self.unmet(role, sandbox):
                raise Halt(
                    "sandbox",
                    f'{WHERE[role].replace("the", "The")} has sandbox = "required", and {lack}. '
                    'Install bubblewrap, allow user namespaces, or set sandbox = "auto"; '
                    f"see {shipped.page('trust')}.",
                )

    def follow_moves(self) -> None:
        """Held-out data that is renamed in the checkout during a run must be hidden under its new name."""
        self._hidden += set(self.of_workers()).difference(self._hidden)
        if not all(map(os.path.exists, self._present)):
            hidden = self.held_out.places(self._state.start.withheld).hidden
            self._hidden += [path for path in hidden if path not in self._hidden]  # which each role shares
            self._present = list(filter(os.path.exists, hidden))

    def unmet(self, role: str, sandbox: Sandbox) -> str | None:
        """Why `sandbox` will not do, if the role's is `required`."""
        if self._settings.get(role) != "required":
            return None
        if not sandbox:
            return "neither Landlock nor bubblewrap works on this machine"
        if role == "evaluator" and "network" in self._gaps({role: sandbox}):
            return "this machine's cannot cut off the network"
        if not sandbox.namespaces and self._state.start.held_out:
            return "this machine's cannot fully hide held-out data"
        return None

    def enforced(self, worker: Sandbox | None = None) -> events.Confined:
        """On a cluster the evaluator has the sandbox of a `worker`, and is left out until there is one."""
        sandboxes = self._sandboxes() | ({} if worker is None else {"evaluator": worker})
        kinds = {role: str(sandbox.kind) for role, sandbox in sandboxes.items()}
        return events.Confined(kinds, list(self._gaps(sandboxes)))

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
        if self._state.scheduler and not (self._state.scheduler.startswith("tls://") and self._keys):
            yield "scheduler"
        if gap := self._state.config.proposer_can.sandbox_gap:
            yield gap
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
            [os.environ, evaluators], sorted({self._checkout, *checkouts}), lambda: homes.stores(os.environ)
        )

    def confinement(self, role: str, own: Iterable[str] = ()) -> Confinement:
        """`own` are the credentials that the role's program needs, beside its `readable`."""
        state = self._state
        for_workers = role == "evaluator" and state.scheduler and self._settings[role] != "off"
        if not (self._of(role) or for_workers):
            return Confinement(settings=WHERE[role])
        table = state.config.evaluator if role == "evaluator" else state.config.program(role)
        home = state.config.environment.get("HOME") if role == "evaluator" else None
        writable = [os.path.realpath(expand(path, home)) for path in table.writable]
        asked = [expand(path, home) for path in table.readable]
        readable = opened([*asked, *own], self._hidden, WHERE[role])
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
                        f"`writable` in {WHERE[role]} names {path}, which is part of {what}. Remove it."
                    )
        commands = table.commands if isinstance(table, Evaluator) else [table.command or []]
        script = " ".join(word for command in commands for word in command)
        if role == "evaluator":
            script += " ".join(["", *judge_texts(Registration(**state.start.evaluator)).values()])
        words = sorted(set(re.findall(r"\w+", script)))
        guarded = [path for path in self._users if path not in writable]
        return Confinement(
            self._sandbox,
            self._hidden,
            guarded,
            writable,
            words,
            WHERE[role],
            credentials=self._credentials,
            readable=readable,
        )


def _summary(enforced: events.Confined, state: State) -> Finding:
    said = f"Sandbox: {protection.describe([enforced], each_role=True)}."
    off = [role for role in enforced.sandbox if state.start.sandbox[role] == "off"]
    for role in ("proposer", "verifier"):
        can = state.config.capabilities(role)
        if not state.config.program(role).kind:
            continue
        if not can.proposes:
            said += f" The {role} works outside it."
        elif not can.starts_programs:
            said += f" The {role} starts no program, and needs none."
        elif can.runs_outside_code:
            said += f" The {role}'s own Python runs outside it, with your rights."
    if off:
        said += (
            f' With sandbox = "off" in {" and ".join(WHERE[role] for role in off)}, '
            "a job has all your rights, and can read your credentials."
        )
    return Finding("sandbox", "warning" if off or "network" in enforced.gaps else "ok", said)


def findings(state: State, folder: RunFolder, repository: Repository) -> Iterator[Finding]:
    """What a run that starts now would be protected by. Raises InputError if it may not start."""
    try:
        sandboxing = Sandboxing(state, folder, repository.root)
    except Halt as halt:
        if halt.reason != "sandbox":
            raise
        raise InputError(str(halt)) from None
    _frozen.clear()
    _frozen[state.start.run] = sandboxing
    confinements = {role: sandboxing.confinement(role) for role in state.start.sandbox}
    writable = {role: each.writable for role, each in confinements.items()}
    enforced, start = sandboxing.enforced(), state.start
    if missing := [
        role for role, kind in enforced.sandbox.items() if kind == "none" and start.sandbox[role] != "off"
    ]:
        yield Finding(
            "sandbox",
            "warning",
            f"Neither Landlock nor bubblewrap works on this machine, so the {' and the '.join(missing)} will run "
            "with all your rights. To confine them, install bubblewrap or use Linux 5.19 or later.",
        )
    elif enforced.sandbox:
        yield _summary(enforced, state)
    stores = [each.path for each in confinements["evaluator"].hidden_credentials()]
    for link in start.links:
        if files.within_any(path := os.path.realpath(repository.root / link), stores):
            yield Finding(
                "sandbox",
                "warning",
                f"The `link` {link} may hold credentials, so no job can read it. If the evaluator needs it, "
                f"list {path} under `readable` there, and register it again.",
            )
    for path in writable.get("proposer", ()):
        if any(files.within(path, each) or files.within(each, path) for each in writable["evaluator"]):
            message = f"The proposer and the evaluator can both write to {path}, a way around the audit."
            yield Finding("sandbox", "note", message)
    if missing := sandboxing.held_out.missing:
        yield Finding(
            "held-out",
            "warning",
            f"The held-out data was registered from {listing(missing)}, which is gone. If it was moved out of your "
            "checkout, register the evaluator again from there, or a proposer can read it.",
        )
    if start.withheld:
        yield Finding(
            "held-out",
            "note",
            f"The held-out {listing(start.withheld)} is left out of every worktree, and your git history is hidden. "
            "A proposer has the network, so it could still fetch that from a remote that it can reach.",
        )
    if start.held_out and (exposure := protection.exposure([enforced])):
        linked = f" ({listing(sandboxing.places.hard_linked)})" * bool(sandboxing.places.hard_linked)
        yield Finding("held-out", "warning", f"{exposure}{linked}.")
    if "holdout" in start.held_out:
        asked = len(ledger.askers(start.held_out["holdout"]))
        yield Finding(
            "held-out",
            "note" if asked else "ok",
            f"Earlier runs asked this holdout {counted(asked, 'time')}.",
        )
    elif state.config.selection.holdout_gate == "better":
        raise InputError(
            "`holdout_gate` is set, and the evaluator has no holdout. Add `holdout` or `holdout_fraction` "
            "under its [splits] and register it again, or remove the key."
        )
