"""One researcher, and the objective that it makes of a task."""

from pathlib import Path
from typing import Any

from autoresearch.config import battery
from autoresearch.config.load import parse, validate
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.git.store import Store
from autoresearch.proposers import brief, kinds
from autoresearch.proposers.run_view import read_researcher
from autoresearch.record.state import State
from autoresearch.search import runs
from autoresearch.util import files
from autoresearch.util.globs import Globs
from autoresearch.util.values import EXECUTABLE, FILE

_PLACEHOLDER = "{researcher}"


class Researcher:
    def __init__(self, state: State, store: Store, tree: str, folder: Path, checkout: Path) -> None:
        """Lays its files out in `folder`. Raises InputError if it cannot work, whatever the task."""
        self.tree, self._folder, self._battery = tree, folder, state.start.battery
        self._started_at, self._checkout = state.start.checkout, checkout
        # The host reads them, so none may lead elsewhere. The battery file would name the other tasks.
        nodes = {
            path: node
            for path, node in store.files(tree).items()
            if node.mode in (FILE, EXECUTABLE) and path != self._battery["path"]
        }
        if battery.RESEARCHER not in nodes:
            raise InputError(
                f"There is no committed file {battery.RESEARCHER} at the repository's root. "
                "`autoresearch meta init` makes a repository that has one."
            )
        if not folder.exists():
            with files.staged(folder) as draft:
                for path, node in nodes.items():
                    (draft / path).parent.mkdir(parents=True, exist_ok=True)
                    store.write_out(node, draft / path)
        self._file = parse(battery.Researcher, self._read(battery.RESEARCHER), Path(battery.RESEARCHER))
        self._skills = sorted(Globs(self._file.proposer.skills).among(nodes))
        proposer = [self._objective(task, 0) for task in self._battery["tasks"]][-1].proposer
        brief.check_template(proposer, self._read)
        if proposer.command:
            if "/" in proposer.command[0] and not Path(proposer.command[0]).is_absolute():
                raise InputError(
                    f"{battery.RESEARCHER}: `command` runs in the task's worktree. "
                    f'Name a program of the researcher as "{_PLACEHOLDER}/{proposer.command[0].removeprefix("./")}".'
                )
            kinds.create(proposer).check([], [], self._read)

    def order(self, task: dict[str, Any], seed: int, of: int, outer: Path) -> dict[str, Any]:
        """All that `inner` needs to start it on a task, for the measurement `of` that seed in the `outer` folder."""
        checkout = Path(self._today(outer / task["checkout"]))  # that of a user's task is absolute
        return {key: task[key] for key in ("commit", "evaluator", "links")} | {
            "objective": self._objective(task, seed).model_dump(),
            "path": str(checkout / task["path"]),
            "checkout": str(checkout),
            "inner": {
                "about": {"researcher": self.tree, "task": task["name"], "seed": of},
                "researcher": str(self._folder),
                "skills": self._skills,
                "hidden": list(map(self._today, self._battery["hidden"])),
                "checkouts": [
                    str(self._checkout),
                    *(self._today(outer / each["checkout"]) for each in self._battery["tasks"]),
                ],
            },
        }

    def _today(self, path: str | Path) -> str:
        return runs.followed(path, self._started_at, self._checkout)

    def _objective(self, task: dict[str, Any], seed: int) -> Objective:
        fixed, given = self._battery["inner"], task["objective"]
        own = self._file.model_dump(exclude_none=True, exclude={"proposer": {"skills"}})
        proposer = own["proposer"] | fixed["proposer"]
        if command := proposer.get("command"):
            proposer["command"] = [word.replace(_PLACEHOLDER, str(self._folder)) for word in command]
        if is_tuner(fixed["proposer"]):
            proposer["parameters"] = given["proposer"]["parameters"]
        # What the task asks of a keep stands. How much evidence is gathered for one is the researcher's say.
        asked = ("min_gain", "max_case_loss", "max_regressions", "must_pass")
        selection = {key: value for key, value in given["selection"].items() if key in asked}
        table = given | {
            "seed": seed,
            "proposer": proposer,
            "budget": fixed["budget"],
            "search": own["search"],
            "selection": selection | own["selection"] | {"final_pairs": 0},
        }
        return validate(Objective, table, f"{battery.RESEARCHER}, with the battery's [inner.proposer]")

    def _read(self, path: str) -> bytes:
        return read_researcher(self._folder, path)


def is_tuner(proposer: dict[str, Any]) -> bool:
    return str(proposer["kind"]).strip().lower() == "tune"
