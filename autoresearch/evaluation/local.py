"""One slot: its benches, its build caches and its supervisor. And the executor that is made of this machine's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.caches import Caches
from autoresearch.evaluation.confinement import Confinement
from autoresearch.evaluation.executor import EvaluationJob
from autoresearch.evaluation.machine_faults import blame_the_disk_if_full
from autoresearch.evaluation.pins import Pinned
from autoresearch.evaluation.registry import Registration
from autoresearch.evaluation.results import Result
from autoresearch.evaluation.workspace import Workspace
from autoresearch.evaluation.workspaces import WorkspaceKey, Workspaces
from autoresearch.git.store import Store
from autoresearch.git.worktree import Worktree
from autoresearch.home import RunFolder, numbered
from autoresearch.process.supervisor import Supervisor


@dataclass(frozen=True)
class EvaluatorSetup:
    """What all the stations of one run share on one machine."""

    folder: RunFolder
    store: Store
    registration: Registration
    pins: Pinned
    checkout: Path
    linked: Mapping[str, Path]
    links: Pinned
    redirect_imports: bool
    secrets: dict[str, str]
    confinement: Confinement


class LocalSlot:
    def __init__(
        self, site: EvaluatorSetup, number: int, env: Mapping[str, str], poll: Callable[[], object]
    ) -> None:
        folder, evaluator = site.folder, site.registration.evaluator
        self.outbox = folder.work / numbered("outbox", number)
        self.supervisor = Supervisor(folder.supervisors, poll)
        self.supervisor.start()  # it loads while the first worktree is filled
        # Build output holds absolute paths, so it is never lent to another station.
        self._caches = Caches(folder.caches / str(number), evaluator.cache)
        self.benches = Workspaces(
            lambda: Workspace(
                site.registration,
                Worktree(site.store, folder.work / numbered("bench", number), site.linked),
                self._caches,
                Artifacts(folder.artifacts, evaluator.artifacts, self.outbox),
                self.supervisor,
                site.checkout,
                site.redirect_imports,
                site.pins,
                site.links,
                site.secrets,
                site.confinement,
                folder.work / "downloads",
                env,
            )
        )

    def evaluate(self, order: EvaluationJob, live_log: Path | None = None) -> Result:
        self.supervisor.start()  # it loads while the worktree is made
        bench = self.benches.take(order.holder, order.needed)
        result = bench.evaluate(order.evaluation, live_log)
        if result.reason and result.reason != "disk":  # which has removed the worktree itself
            result.worktree_lost = not bench.worktree.path.exists()
            blame_the_disk_if_full(bench.worktree)
        elif order.accepted and not result.reason:
            self.save_cache(order.holder)
        return result

    def save_cache(self, holder: WorkspaceKey) -> None:
        if self._caches and self.benches.holds(holder):
            self._caches.save(self.benches.take(holder).worktree)


class LocalExecutor:
    def __init__(
        self, site: EvaluatorSetup, slots: Sequence[Mapping[str, str]], poll: Callable[[], object]
    ) -> None:
        self._site, self._poll = site, poll
        self._slots = {f"slot {number}": (number, env) for number, env in enumerate(slots)}
        self._made: dict[str, LocalSlot] = {}

    def __getitem__(self, place: str) -> LocalSlot:
        if place not in self._made:
            self._made[place] = LocalSlot(self._site, *self._slots[place], self._poll)
        return self._made[place]

    def places(self) -> list[str]:
        return list(self._slots)

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        return self[place].evaluate(order, live_log)

    def outbox(self, place: str) -> Path:
        return self[place].outbox

    def save_cache(self, place: str, holder: WorkspaceKey) -> None:
        self[place].save_cache(holder)

    def close(self) -> None:
        for station in self._made.values():
            station.supervisor.close()
