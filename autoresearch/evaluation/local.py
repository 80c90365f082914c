"""Runs evaluations on this machine. The executor has slots, and each slot has workspaces."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.caches import Caches
from autoresearch.evaluation.confinement import Confinement
from autoresearch.evaluation.executor import EvaluationJob, WorkspaceKey
from autoresearch.evaluation.machine_faults import raise_if_disk_full
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration
from autoresearch.evaluation.results import Result
from autoresearch.evaluation.workspace import Workspace
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.home import RunFolder, numbered
from autoresearch.process.supervisor import Supervisor
from autoresearch.util import files


@dataclass(frozen=True)
class EvaluatorSetup:
    """What all the slots of one run share on one machine."""

    folder: RunFolder
    store: Store
    registration: Registration
    pins: Pinned  # the evaluator's files
    checkout: Path
    linked: Mapping[str, Path]  # the target of each `link`
    links: Pinned  # the files under those
    redirect_imports: bool  # from the checkout to the worktree, for an editable Python install
    secrets: dict[str, str]
    confinement: Confinement
    on_command: Callable[[list[str]], None] | None = (
        None  # called as each command starts, in its slot's thread
    )


class LocalExecutor:
    """Has one slot for each set of variables in `slots`, which it creates on first use."""

    def __init__(
        self, setup: EvaluatorSetup, slots: Sequence[Mapping[str, str]], poll: Callable[[], object]
    ) -> None:
        self._setup, self._poll = setup, poll
        self._settings = {f"slot {number}": (number, env) for number, env in enumerate(slots)}
        self._slots: dict[str, LocalSlot] = {}

    def __getitem__(self, slot: str) -> "LocalSlot":
        if slot not in self._slots:
            self._slots[slot] = LocalSlot(self._setup, *self._settings[slot], self._poll)
        return self._slots[slot]

    def places(self) -> list[str]:
        return list(self._settings)

    def evaluate(self, slot: str, job: EvaluationJob, live_log: Path | None) -> Result:
        return self[slot].evaluate(job, live_log)

    def outbox(self, slot: str) -> Path:
        return self[slot].outbox

    def save_cache(self, slot: str, key: WorkspaceKey) -> None:
        self[slot].save_cache(key)

    def close(self) -> None:
        for slot in self._slots.values():
            slot.supervisor.close()


class LocalSlot:
    """Runs one evaluation at a time. A cluster's workers use it too."""

    def __init__(
        self, setup: EvaluatorSetup, number: int, env: Mapping[str, str], poll: Callable[[], object]
    ) -> None:
        folder, evaluator = setup.folder, setup.registration.evaluator
        self.outbox = folder.work / numbered("outbox", number)
        self.supervisor = Supervisor(folder.supervisors, poll)
        self._has_cache = bool(evaluator.cache)
        self.workspaces = WorkspacePool(
            lambda: Workspace(
                setup.registration,
                Worktree(setup.store, folder.work / numbered("bench", number), setup.linked),
                # Build output holds absolute paths, so slots never share it.
                Caches(folder.caches / str(number), evaluator.cache),
                Artifacts(folder.artifacts, evaluator.artifacts, self.outbox),
                self.supervisor,
                setup.checkout,
                setup.redirect_imports,
                setup.pins,
                setup.links,
                setup.secrets,
                setup.confinement,
                folder.work / "downloads",
                env,
                setup.on_command,
            )
        )

    def evaluate(self, job: EvaluationJob, live_log: Path | None = None) -> Result:
        workspace = self.workspaces.activate(job.key, job.needed)
        result = workspace.evaluate(job.evaluation, live_log)
        if result.reason and result.reason != "disk":  # after that one, we removed the worktree ourselves
            result.worktree_lost = not workspace.worktree.path.exists()
            raise_if_disk_full(workspace.worktree)
        elif job.accepted and not result.reason:
            self.save_cache(job.key)
        return result

    def save_cache(self, key: WorkspaceKey) -> None:
        if self._has_cache and self.workspaces.is_built(key):
            workspace = self.workspaces.activate(key)
            workspace.caches.save(workspace.worktree)


class WorkspacePool:
    """Keeps several trees built. The active one is at the slot's path, and the others are parked beside it.

    Build output holds absolute paths. At a second path, a copied CMake or virtual environment would
    build or import the tree at the first, and a timing would depend on which path a tree got.
    """

    def __init__(self, create: Callable[[], Workspace]) -> None:
        self._create = create
        self._workspaces = [create()]
        self._numbers: dict[WorkspaceKey, int] = {}  # in that list
        self._active = 0

    @property
    def active(self) -> Workspace:
        return self._workspaces[self._active]

    def is_built(self, key: WorkspaceKey) -> bool:
        return key in self._numbers and self._workspaces[self._numbers[key]].built is not None

    def activate(self, key: WorkspaceKey, needed: Collection[WorkspaceKey] = ()) -> Workspace:
        """Move the workspace for `key` to the slot's path. A new key takes over one that is not `needed`."""
        if key not in self._numbers:
            self._assign(key, needed)
        if (number := self._numbers[key]) != self._active:
            folder = self.active.worktree.folder
            parked, wanted = (Path(f"{folder}.parked-{each}") for each in (self._active, number))
            files.remove(parked)
            for source, target in ((folder, parked), (wanted, folder)):
                with suppress(FileNotFoundError):
                    source.rename(target)
            self._active = number
        if not self.active.worktree.path.exists():
            self.active.built = None
        return self.active

    def _assign(self, key: WorkspaceKey, needed: Collection[WorkspaceKey]) -> None:
        """A workspace never changes its split, so that no held-out data is left where dev is measured."""
        free = [other for other in self._numbers if other not in needed and other.split == key.split]
        number = self._numbers.pop(min(free, key=self._numbers.__getitem__)) if free else len(self._numbers)
        if number == len(self._workspaces):
            self._workspaces.append(self._create())
        self._numbers[key], self._workspaces[number].built = number, None
