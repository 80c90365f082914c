"""A researcher's files, and the objective that they give each task's inner run."""

from pathlib import Path

from autoresearch.config.load import parse, validate
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.git.store import Store
from autoresearch.meta.frozen import FrozenBattery, FrozenTask, InnerOrder
from autoresearch.meta.settings import RESEARCHER, Researcher
from autoresearch.proposers import brief, kinds
from autoresearch.proposers.run_view import read_researcher
from autoresearch.record.state import State
from autoresearch.search import runs
from autoresearch.util import files
from autoresearch.util.globs import Globs
from autoresearch.util.values import EXECUTABLE, FILE

_PLACEHOLDER = "{researcher}"
# The task decides what a candidate must achieve. The researcher decides how much evidence is gathered.
_TASKS_SELECTION_KEYS = ("min_gain", "max_case_loss", "max_regressions", "must_pass", "tie_break")


class ResearcherTree:
    """One candidate of the outer run, written out to `folder`. Raises InputError if it could not run on any task."""

    def __init__(self, state: State, store: Store, tree: str, folder: Path, checkout: Path) -> None:
        self.tree, self._folder, self._battery = tree, folder, FrozenBattery.load(state.start.battery)
        self._started_at, self._checkout = state.start.checkout, checkout
        # The host reads these files, so symlinks are left out. The battery file would name the other tasks.
        nodes = {
            path: node
            for path, node in store.files(tree).items()
            if node.mode in (FILE, EXECUTABLE) and path != self._battery.path
        }
        if RESEARCHER not in nodes:
            raise InputError(
                f"There is no committed file {RESEARCHER} at the repository's root. "
                "`autoresearch meta init` makes a repository that has one."
            )
        if not folder.exists():
            with files.staged(folder) as draft:
                for path, node in nodes.items():
                    (draft / path).parent.mkdir(parents=True, exist_ok=True)
                    store.write_out(node, draft / path)
        self._settings = parse(Researcher, self._read(RESEARCHER), Path(RESEARCHER))
        self._skills = sorted(Globs(self._settings.proposer.skills).among(nodes))
        objectives = [self.objective(task, 0) for task in self._battery.tasks]  # which validates each
        proposer = objectives[-1].all_proposers[0]
        brief.check_template(proposer, self._read)
        if proposer.command:
            program = proposer.command[0]
            if "/" in program and not Path(program).is_absolute():
                raise InputError(
                    f"{RESEARCHER}: `command` runs in the task's worktree. "
                    f'Name a program of the researcher as "{_PLACEHOLDER}/{program.removeprefix("./")}".'
                )
            kinds.create(proposer).check([], [], self._read)

    def objective(self, task: FrozenTask, seed: int) -> Objective:
        """The task's objective, with the researcher's settings and the battery's [inner] laid over it."""
        inner = self._battery.inner
        own = self._settings.model_dump(exclude_none=True, exclude={"proposer": {"skills"}})
        proposer = own["proposer"] | inner.proposer.model_dump()
        if command := self._settings.proposer.command:
            proposer["command"] = [word.replace(_PLACEHOLDER, str(self._folder)) for word in command]
        if inner.proposer.is_tuner:
            proposer["parameters"] = task.objective["proposer"]["parameters"]
        selection = {key: task.objective["selection"].get(key) for key in _TASKS_SELECTION_KEYS}
        table = task.objective | {
            "seed": seed,
            "proposer": proposer,
            "budget": inner.budget.model_dump(),
            "search": own["search"],
            "selection": selection | own["selection"] | {"final_pairs": 0},
        }
        return validate(Objective, table, f"{RESEARCHER}, with the battery's [inner.proposer]")

    def order(self, task: FrozenTask, seed: int, outer_seed: int, outer_folder: Path) -> InnerOrder:
        """`outer_seed` is the seed of the outer measurement that this inner run belongs to."""
        checkout = self._current_path(outer_folder / task.checkout)
        checkouts = [self._current_path(outer_folder / each.checkout) for each in self._battery.tasks]
        return InnerOrder(
            objective=self.objective(task, seed).model_dump(),
            path=str(Path(checkout, task.path)),
            checkout=checkout,
            commit=task.commit,
            evaluator=task.evaluator,
            links=task.links,
            inner={
                "about": {"researcher": self.tree, "task": task.name, "seed": outer_seed},
                "researcher": str(self._folder),
                "skills": self._skills,
                "hidden": [self._current_path(path) for path in self._battery.hidden],
                "checkouts": [str(self._checkout), *checkouts],
            },
        )

    def _current_path(self, path: str | Path) -> str:
        """Where `path` is now, if it has moved together with the researcher's repository."""
        return runs.followed(path, self._started_at, self._checkout)

    def _read(self, path: str) -> bytes:
        return read_researcher(self._folder, path)
