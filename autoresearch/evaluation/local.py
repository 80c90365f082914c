"""Runs evaluations on this machine. The executor has slots, and each slot has workspaces."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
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
from autoresearch.process import system
from autoresearch.process.supervisor import Supervisor
from autoresearch.util import files

_SIDES = ("bench", "extra")  # the folders of a duet's two trees; their names must be equally long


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

    def machine(self, slot: str) -> str:
        return ""

    def evaluate(self, slot: str, job: EvaluationJob, live_log: Path | None) -> Result:
        return self[slot].evaluate(job, live_log)

    def evaluate_duet(self, slot: str, jobs: Sequence[EvaluationJob]) -> list[Result]:
        return self[slot].evaluate_duet(jobs)

    def outbox(self, slot: str) -> Path:
        return self[slot].outbox

    def save_cache(self, slot: str, key: WorkspaceKey) -> None:
        self[slot].save_cache(key)

    def close(self) -> None:
        for slot in self._slots.values():
            slot.close()


class LocalSlot:
    """Runs one evaluation at a time, or the two of a duet. A cluster's workers use it too.

    A build can be lucky every time, through its path or through where its files lie in memory. So a timed
    comparison moves on to new builds at a new path, as often as that takes only a third of its time.
    """

    def __init__(
        self, setup: EvaluatorSetup, number: int, env: Mapping[str, str], poll: Callable[[], object]
    ) -> None:
        self._setup, self._number, self._env = setup, number, env
        self.outbox = setup.folder.work / numbered("outbox", number)
        self._supervisors = [Supervisor(setup.folder.supervisors, poll) for _ in _SIDES]
        self._homes = [self._new_pool(side) for side in range(len(_SIDES))]
        self.workspaces = self._homes[0]
        self._pools = self._homes  # where the current comparison is
        self._pair: tuple[str, int] | None = None
        self._moves = 0
        self._measuring = self._building = 0.0  # seconds since the last move, and of the slowest build

    def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.close()

    def evaluate(self, job: EvaluationJob, live_log: Path | None = None) -> Result:
        pool = self._pools_for(job)[0]
        (result,) = self._when_warm(lambda: [self._evaluate(pool, job, live_log)])
        if pool is not self.workspaces and (result.reason == "setup" or (result.reason and self._moves == 1)):
            self._building = math.inf  # something may depend on the path, so it never moves again
            self._move(self._homes)
            return result.followed_by(self.evaluate(job, live_log))
        return result

    def evaluate_duet(self, jobs: Sequence[EvaluationJob]) -> list[Result]:
        """Run both commands at once, on one core. The trees keep changing sides, in case one side is luckier."""
        seed, cores = jobs[0].evaluation.seed, system.cores()
        pools = self._pools_for(jobs[0])
        index = jobs[0].pair[1] if jobs[0].pair else 0
        # A hopeless candidate is gone after three pairs, and so is spared a second build.
        swapped = index > 2 and index % 2 if pools is self._homes else self._moves % 2
        pools = pools[::-1] if swapped else pools
        builds = [
            pool.activate(job.key, job.needed).build(job.evaluation, None)
            for pool, job in zip(pools, jobs, strict=True)
        ]
        if any(each.reason or each.try_later for each in builds):
            return builds
        core = cores[seed // 2 % len(cores)]
        jobs = [replace(job, evaluation=replace(job.evaluation, core=core)) for job in jobs]

        def together() -> list[Result]:
            with ThreadPoolExecutor(2) as threads:
                started = {
                    side: threads.submit(copy_context().run, self._evaluate, pools[side], jobs[side], None)
                    for side in (seed % 2, 1 - seed % 2)
                }
            results = [started[side].result() for side in range(2)]
            for each in results:  # so that the two add up to the time that has passed
                each.seconds = round(each.seconds / 2, 3)
            return results

        return list(map(Result.followed_by, builds, self._when_warm(together)))

    def save_cache(self, key: WorkspaceKey, pool: "WorkspacePool | None" = None) -> None:
        pool = pool or self.workspaces
        if self._setup.registration.evaluator.cache and pool.is_built(key):
            workspace = pool.activate(key)
            workspace.caches.save(workspace.worktree)

    def _evaluate(self, pool: "WorkspacePool", job: EvaluationJob, live_log: Path | None) -> Result:
        workspace = pool.activate(job.key, job.needed)
        result = workspace.evaluate(job.evaluation, live_log)
        warm_up = result.wall if result.warmed_up else 0
        self._building = max(self._building, workspace.preparation_seconds + warm_up)
        if result.reason and result.reason != "disk":  # after that one, we removed the worktree ourselves
            result.worktree_lost = not workspace.worktree.path.exists()
            raise_if_disk_full(workspace.worktree)
        elif job.accepted and not (result.reason or result.try_later) and pool in self._homes:
            self.save_cache(job.key, pool)
        return result

    def _when_warm(self, measure: Callable[[], list[Result]]) -> list[Result]:
        """A run that fills a cache is made again, and only the second counts."""
        results = measure()
        if any(each.warmed_up for each in results) and all(each.score is not None for each in results):
            results = list(map(Result.followed_by, results, measure()))
        self._measuring += max(each.wall for each in results)
        return results

    def _pools_for(self, job: EvaluationJob) -> list["WorkspacePool"]:
        if job.pair is None:
            return self._homes
        if not self._pair or job.pair[0] != self._pair[0]:
            self._move(self._homes)
        elif job.pair != self._pair and self._measuring > 4 * self._building:
            self._moves += 1
            suffix = f".{self._moves}{'x' * (job.evaluation.seed % 32)}"
            self._move([self._new_pool(side, suffix) for side in range(len(_SIDES))])
        self._pair = job.pair
        return self._pools

    def _move(self, pools: list["WorkspacePool"]) -> None:
        if self._pools is not self._homes:
            for pool in self._pools:
                pool.discard()
        self._pools, self._measuring = pools, 0.0

    def _new_pool(self, side: int, suffix: str = "") -> "WorkspacePool":
        setup, folder, evaluator = self._setup, self._setup.folder, self._setup.registration.evaluator
        name = numbered(_SIDES[side], self._number) + suffix
        return WorkspacePool(
            lambda: Workspace(
                setup.registration,
                Worktree(setup.store, folder.work / name, setup.linked),
                # Build output holds absolute paths, so each path has its own.
                Caches(folder.caches / (name if side or suffix else str(self._number)), evaluator.cache),
                Artifacts(folder.artifacts, evaluator.artifacts, self.outbox),
                self._supervisors[side],
                setup.checkout,
                setup.redirect_imports,
                setup.pins,
                setup.links,
                setup.secrets,
                setup.confinement,
                folder.work / "downloads",
                self._env,
                setup.on_command,
            )
        )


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

    def discard(self) -> None:
        folder = self.active.worktree.folder
        for path in (folder, *folder.parent.glob(f"{folder.name}.parked-*")):
            files.remove(path)

    def _assign(self, key: WorkspaceKey, needed: Collection[WorkspaceKey]) -> None:
        """A workspace never changes its split, so that no held-out data is left where dev is measured."""
        free = [other for other in self._numbers if other not in needed and other.split == key.split]
        number = self._numbers.pop(min(free, key=self._numbers.__getitem__)) if free else len(self._numbers)
        if number == len(self._workspaces):
            self._workspaces.append(self._create())
        self._numbers[key], self._workspaces[number].built = number, None
